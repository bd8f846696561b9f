"""A record as JUnit XML, within the schema that Jenkins's xUnit plugin checks (junit-10.xsd).

A test's own properties are written where pytest writes them, although that schema has none there.
"""

from collections import defaultdict
from xml.etree.ElementTree import Element, SubElement, tostring

from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.model.spellings import class_and_name
from sycl_e2e.reports.formats import details
from sycl_e2e.results.record import CaseResult, Record
from sycl_e2e.text import printable

_SKIPPED = (Verdict.UNSUPPORTED, Verdict.QUARANTINED)
_COUNTED_TAGS = {"tests": "testcase", "failures": "failure", "errors": "error"}
_MOST_BYTES = 29_000_000  # GitLab refuses a file of 30 MB
_SHORTEST_MESSAGE = 60
_CUT = "\n[... cut; the record has it all ...]\n"


def junit(record: Record, most_bytes: int = _MOST_BYTES) -> bytes:
    """Write a <testsuite> for each Python file or lit suite, and one for the record's problems."""
    by_title: dict[str, list[tuple[str, CaseResult]]] = defaultdict(list)
    for name, case in sorted(record.named_cases(), key=lambda named: named[0]):
        by_title[printable(case.id.suite or case.id.file)].append((printable(name), case))
    root = Element("testsuites", time=f"{record.wall_seconds or 0:.3f}")
    for title, members in by_title.items():
        seconds = sum(case.seconds for _, case in members)
        suite = SubElement(root, "testsuite", name=title, time=f"{seconds:.3f}")
        suite.extend([_testcase(name, case) for name, case in members])
    if record.problems:
        root.append(_suite_of_problems(record.problems))
    for suite in root:  # the schema has no such count on the root
        suite.set("skipped", str(len(suite.findall(".//skipped"))))
    for element in (root, *root):
        for count, tag in _COUNTED_TAGS.items():
            element.set(count, str(len(element.findall(f".//{tag}"))))
    return _encode_within(root, most_bytes)


def _suite_of_problems(problems: list[str]) -> Element:
    suite = Element("testsuite", name="sycl-e2e")
    testcase = SubElement(suite, "testcase", classname="sycl-e2e", name="merge")
    text = printable("\n".join(problems))
    SubElement(testcase, "error", message=text.partition("\n")[0]).text = text
    return suite


def _testcase(full_name: str, case: CaseResult) -> Element:
    classname, name = class_and_name(CaseId(full_name))
    element = Element("testcase", classname=classname, name=name, time=f"{case.seconds:.3f}")
    if case.properties:
        properties = SubElement(element, "properties")
        for key, value in case.properties:
            SubElement(properties, "property", name=printable(key), value=printable(value))
    if case.verdict is Verdict.SKIPPED:  # a case left unrun must not look green
        SubElement(element, "error", message="the case was selected but did not run")
    elif case.verdict.failed:
        SubElement(element, "failure", type=case.verdict, message=case.verdict).text = details(case)
    elif case.verdict in _SKIPPED:
        reason = printable(case.excuse or case.message)
        SubElement(element, "skipped", message=reason).text = details(case)
    # Maven Surefire's names, which CI systems know. The schema gives them no time.
    tag = "rerunFailure"
    if case.verdict is Verdict.FLAKYPASS:
        tag = "flakyFailure"
    for attempt in case.earlier:
        message = f"{attempt.verdict} after {attempt.seconds:.3f} s"
        rerun = SubElement(element, tag, type=attempt.verdict, message=message)
        SubElement(rerun, "stackTrace").text = printable(attempt.output)
    return element


def _encode_within(root: Element, most_bytes: int) -> bytes:
    """Encode the document, and shorten its longest texts until it fits. No element is dropped."""
    texts = {element: element.text for element in root.iter() if element.text}
    messages = {element: element.attrib["message"] for element in root.findall(".//*[@message]")}
    lengths = [len(text) for text in texts.values()]
    limit = max(map(len, [*texts.values(), *messages.values()]), default=0)
    while True:
        # Encoding is slow, so first reach a limit at which the characters alone would fit.
        if sum(min(length, limit) for length in lengths) <= most_bytes:
            for element, text in texts.items():
                element.text = _shortened(text, limit)
            for element, message in messages.items():
                element.set("message", message[: max(limit, _SHORTEST_MESSAGE)])
            document = bytes(tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"
            if len(document) <= most_bytes or limit == 0:
                return document
        limit //= 2


def _shortened(text: str, limit: int) -> str:
    """Return at most `limit` characters of a text: its start, and its end with `reproduce:`."""
    if len(text) <= limit:
        return text
    half = (limit - len(_CUT)) // 2
    if half <= 0:
        return ""
    return text[:half] + _CUT + text[-half:]
