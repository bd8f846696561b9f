"""A record as JUnit XML, within the schema that Jenkins's xUnit plugin checks (junit-10.xsd)."""

from collections import defaultdict
from xml.etree.ElementTree import Element, SubElement, tostring

from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.model.spellings import class_and_name
from sycl_e2e.reports.formats import details
from sycl_e2e.results.record import CaseResult, Record
from sycl_e2e.text import printable

_SKIPPED = (Verdict.UNSUPPORTED, Verdict.QUARANTINED)


def junit(record: Record) -> bytes:
    """Write a <testsuite> for each Python file or lit suite, and one for the record's problems."""
    suites: dict[str, list[tuple[str, CaseResult]]] = defaultdict(list)
    for name, case in sorted(record.named_cases(), key=lambda pair: pair[0]):
        suites[printable(case.id.suite or case.id.file)].append((printable(name), case))
    root = Element("testsuites", time=f"{record.wall_seconds or 0:.3f}")
    for title, members in suites.items():
        seconds = sum(case.seconds for _, case in members)
        suite = SubElement(root, "testsuite", name=title, time=f"{seconds:.3f}")
        suite.extend([_testcase(name, case) for name, case in members])
    if record.problems:
        suite = SubElement(root, "testsuite", name="sycl-e2e")
        check = SubElement(suite, "testcase", classname="sycl-e2e", name="merge")
        problems = printable("\n".join(record.problems))
        SubElement(check, "error", message=problems.partition("\n")[0]).text = problems
    for suite in root:  # the schema has no such count on the root
        suite.set("skipped", str(len(suite.findall(".//skipped"))))
    for element in (root, *root):
        for count, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(count, str(len(element.findall(f".//{tag}"))))
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"


def _testcase(full_name: str, case: CaseResult) -> Element:
    classname, name = class_and_name(CaseId(full_name))
    element = Element("testcase", classname=classname, name=name, time=f"{case.seconds:.3f}")
    if case.verdict is Verdict.SKIPPED:  # a case left unrun must not look green
        SubElement(element, "error", message="the case was selected but did not run")
    elif case.verdict.failed:
        SubElement(element, "failure", type=case.verdict, message=case.verdict).text = details(case)
    elif case.verdict in _SKIPPED:
        reason = printable(case.excuse or case.message)
        SubElement(element, "skipped", message=reason).text = details(case)
    # Maven Surefire's names, which CI systems know. The schema gives them no time.
    tag = "flakyFailure" if case.verdict is Verdict.FLAKYPASS else "rerunFailure"
    for attempt in case.earlier:
        message = f"{attempt.verdict} after {attempt.seconds:.3f} s"
        rerun = SubElement(element, tag, type=attempt.verdict, message=message)
        SubElement(rerun, "stackTrace").text = printable(attempt.output)
    return element
