"""The flags and the XML reporter of Catch2 2, which can have only one reporter at a time."""

import re
from collections.abc import Sequence
from pathlib import Path

from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.process.commands import Command
from sycl_e2e.programs import catch2_filters, framework
from sycl_e2e.programs.catch2_filters import ListedCase, Selector
from sycl_e2e.programs.framework import Framework
from sycl_e2e.programs.marks import Event, Mark

_ELEMENTS = (
    "TestCase|Section|Expression|Original|Expanded|Info|Warning|Failure|Exception|"
    "FatalErrorCondition|OverallResults?(?:Cases)?|StdOut|StdErr|Group|Catch"
)
_TAG = re.compile(
    rf'\s*<(?P<slash>/?)(?P<element>{_ELEMENTS})(?P<attributes>(?: [\w-]+="[^"]*")*)/?>\s*'
)
# In --list-tests, a name has two spaces before it, its further lines four, and its tags six.
_LISTED_CASE = re.compile(r"(?m)^  \S.*\n(?:    \S.*\n)*((?:      \S.*\n)*)")
_SOME_MATCH = re.compile(r"(?m)^[1-9]\d* matching test case")
_ESCAPES = {"&lt;": "<", "&gt;": ">", "&quot;": '"', "&amp;": "&"}  # Catch2 writes no others
_BREAK = "\0"  # stands for a line break, so that those of neighbouring tags can be joined


class Catch2Version2(Framework):
    """The XML shares a stream with `printf`, so each case keeps its own output.

    This version's seed is the same in every run, so the program keeps its own.
    """

    marks = re.compile(
        rb'<(?:TestCase name="(?P<BEGIN>[^"]*)"(?: [\w-]+="[^"]*")*>'
        rb"|OverallResult (?P<END>[^>]*)>"
        rb"|(?P<CRASH>FatalErrorCondition) "
        rb"|/(?P<FINISH>Catch)>)"
    )

    def __init__(self, selectors: dict[str, Selector]) -> None:
        self._selectors = selectors
        self._tags: dict[str, list[str]] = {}  # by case, once they have been asked for

    def pattern(self, name: str) -> str:
        return self._selectors[name].pattern

    def labels(self, program: Command, name: str) -> Sequence[str]:
        if not self._tags:
            listing = framework.ask(program, "--list-tests")
            entries = _LISTED_CASE.findall(listing.output)
            if len(entries) != len(self._selectors):
                raise framework.not_listed(program, "Catch2", listing)
            for own_name, tag_lines in zip(self._selectors, entries, strict=True):
                self._tags[own_name] = re.findall(r"\[(.*?)\]", " ".join(tag_lines.split()))
        return self._tags[name]

    def command(self, program: Command, names: Sequence[str], report: Path, seed: int) -> Command:
        wanted = ",".join(map(self.pattern, names))
        return program.with_arguments([wanted, "--reporter=xml", "--durations=yes"])

    def mark(self, match: re.Match[bytes]) -> Mark:
        group = str(match.lastgroup)
        event = Event[group]
        text = match[group].decode(errors="replace")
        if event is not Event.END:
            return Mark(event, _unescaped(text), is_shown=True)
        attributes = _attributes(text)
        verdict = Verdict.FAIL
        if attributes.get("success") == "true":
            verdict = Verdict.PASS
        seconds = 0.0
        if number := re.match(r"\d{1,9}(\.\d+)?(e-\d+)?", attributes.get("durationInSeconds", "")):
            seconds = float(number[0])
        return Mark(event, "", verdict, seconds)

    def readable(self, output: str) -> str:
        text = _TAG.sub(_in_words, output)
        return _unescaped(re.sub(f"{_BREAK}+", "\n", text).strip())

    def failure_codes(self) -> Sequence[int]:
        return range(1, 256)  # the number of failed assertions


def is_version_2(program: Command) -> bool:
    """Return whether a program is written in Catch2 2."""
    identity = framework.ask(program, "--libidentify").output
    return bool(re.search(r"framework: +Catch.*\nversion: +2\.", identity))


def load(program: Command) -> tuple[Framework, list[str]]:
    """Ask a program that uses version 2 of Catch2 for its cases.

    Return the `Framework` that runs them, and the names of the cases that the program would run
    with only its own arguments.
    """
    none = framework.ask(program, "--list-tests", framework.NO_SUCH_CASE)
    if _SOME_MATCH.search(none.output):
        raise framework.ignores_filters(program, "give it no filter of its own that has a comma")
    banner = {line.strip() for line in none.output.split("\n")}  # what `main` itself prints
    hidden = set(_listed_lines(program, f"[{catch2_filters.HIDDEN}]"))  # its filter may select them
    cases = []
    for line in _listed_lines(program):
        name = line
        if name.startswith('"#'):  # quoted, so that a file of names does not take it for a comment
            name = name[1:-1]
        if line not in banner:
            cases.append(ListedCase(name, (catch2_filters.HIDDEN,) if line in hidden else ()))
    selectors = catch2_filters.selectors(program, cases)
    return Catch2Version2(selectors), list(selectors)


def _listed_lines(program: Command, *filters: str) -> list[str]:
    listing = framework.ask(program, "--list-test-names-only", *filters)
    if listing.ending.signalled:  # an exit code is the number of the cases
        raise framework.not_listed(program, "Catch2", listing)
    return [line.strip() for line in listing.output.split("\n") if line.strip()]


def _unescaped(text: str) -> str:
    return re.sub("|".join(_ESCAPES), lambda escape: _ESCAPES[escape[0]], text)


def _attributes(text: str) -> dict[str, str]:
    return dict(re.findall(r'([\w-]+)="([^"]*)"', text))


def _in_words(tag: re.Match[str]) -> str:
    """Return the text that a reader is shown in place of an XML tag."""
    element = tag["element"]
    attributes = _attributes(tag["attributes"])
    if element == "Section" and attributes:
        return f"{_BREAK}in section {attributes.get('name')}{_BREAK}"
    if "line" in attributes and element != "TestCase":
        place = f"{attributes.get('filename')}:{attributes['line']}"
        return f"{_BREAK}{place}: {attributes.get('type', element)}{_BREAK}"
    if element == "Expanded" and not tag["slash"]:
        return f"{_BREAK}with expansion: "
    return _BREAK
