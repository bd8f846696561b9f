"""JUnit output stays within what Jenkins's xUnit plugin accepts."""

import re
from xml.etree import ElementTree

from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.reports.junit import junit
from sycl_e2e.results.record import Attempt, CaseResult, Record

# For each element: the attributes that it needs, those that it may have, and its children in order.
OUTCOME, RERUN = ("", "type message", ""), ("type", "message", "(stackTrace )?")
RULES = {
    "testsuites": ("", "name time tests failures errors", "(testsuite )*"),
    "testsuite": ("name tests failures errors", "time skipped", "(testcase )*"),
    "testcase": ("name", "classname time", "(failure |error |skipped )?((flaky|rerun)Failure )*"),
    **dict.fromkeys(("failure", "error", "skipped"), OUTCOME),
    **dict.fromkeys(("flakyFailure", "rerunFailure"), RERUN),
    "stackTrace": ("", "", ""),
}


def report(cases, **fields):
    record = Record(run="r", started=0, suite=".", wall_seconds=1234.56789, cases=cases, **fields)
    return ElementTree.fromstring(junit(record))


def every_outcome():
    retried = (Verdict.FLAKYPASS, Verdict.FAIL, Verdict.QUARANTINED)
    earlier = (Attempt(Verdict.TIMEOUT, 2, "hung \x1b"), Attempt(Verdict.FAIL, 1, "<wrong>"))
    return [
        CaseResult(CaseId(f"test_a.py::t/{v}"), "test_a.py::t", v, 1 / 3, output="\0", earlier=earlier * (v in retried))
        for v in Verdict
    ]  # fmt: skip


def test_every_outcome_uses_only_what_the_schema_allows():
    root = report(every_outcome(), problems=["missing: a", "duplicated: b"])
    assert {element.tag for element in root.iter()} == set(RULES)
    for element in root.iter():
        needed, optional, children = RULES[element.tag]
        assert set(needed.split()) <= set(element.attrib) <= {*needed.split(), *optional.split()}
        assert re.fullmatch(children, "".join(f"{child.tag} " for child in element))
        assert re.fullmatch(r"\d+(\.\d{1,3})?", element.get("time", "0"))


def test_counts_attempts_and_problems_are_reported():
    root = report(every_outcome(), problems=["missing: a", "duplicated: b"])
    counts = [[e.get(n) for n in ("tests", "failures", "errors", "skipped")] for e in (root, *root)]
    assert counts == [["11", "4", "2", None], ["10", "4", "1", "2"], ["1", "0", "1", "0"]]
    flaky = root.findall(".//flakyFailure")
    assert [(e.get("message"), e[0].text) for e in flaky] == [
        ("TIMEOUT after 2.000 s", r"hung \x1b"),
        ("FAIL after 1.000 s", "<wrong>"),
    ]
    assert len(root.findall(".//rerunFailure")) == 4
    assert root[1].findtext(".//error") == "missing: a\nduplicated: b"


def test_what_follows_the_last_dot_of_a_class_names_the_file_or_the_suite():
    ids = ["e2e/test_a.py::t/x=1.5", "test_v1.2.py::t", "llvm-19.1 :: Sub/a.cpp::f(1)"]
    root = report([CaseResult(CaseId(name), name, Verdict.PASS, 1) for name in ids])
    assert [(case.get("classname"), case.get("name")) for case in root.iter("testcase")] == [
        ("e2e.test_a", "t/x=1.5"),
        ("llvm-19_1", "Sub/a.cpp::f(1)"),
        ("test_v1_2", "t"),
    ]


def test_a_file_that_is_too_large_loses_the_middle_of_its_longest_texts():
    outputs = {"long": "start" + "<é>" * 20_000 + "end", "short": "all of this"}
    cases = [
        CaseResult(CaseId(f"a.py::{name}"), "a.py", Verdict.FAIL, 1, output=output)
        for name, output in outputs.items()
    ]
    document = junit(Record(run="r", started=0, suite=".", cases=cases), most_bytes=10_000)
    long, short = (failure.text for failure in ElementTree.fromstring(document).iter("failure"))
    assert len(document) <= 10_000
    assert long.startswith("start") and long.endswith("end") and short == "all of this"


def test_a_tests_own_properties_are_where_pytest_puts_them():
    case = CaseResult(CaseId("a.py::t"), "a.py::t", Verdict.PASS, 1, properties=(("size", "<3"),))
    (found,) = report([case]).findall("testsuite/testcase/properties/property")
    assert found.attrib == {"name": "size", "value": "<3"}
