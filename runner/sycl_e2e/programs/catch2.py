"""The flags and the XML reporter of Catch2, versions 2 and 3."""

import re
from collections.abc import Sequence
from pathlib import Path

from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.process.commands import Command
from sycl_e2e.programs.framework import Event, Mark, listing, unlisted

_ALL_SKIPPED = 4  # an exit code
_ENTITIES = {"lt": "<", "gt": ">", "quot": '"', "apos": "'", "amp": "&"}
_ELEMENTS = (
    "TestCase|Section|Expression|Original|Expanded|Info|Warning|Failure|Exception|Skip|"
    "FatalErrorCondition|OverallResults?(?:Cases)?|StdOut|StdErr|Group|Catch|Catch2TestRun"
)
_TAG = re.compile(rf'\s*<(/?)({_ELEMENTS})((?: [\w-]+="[^"]*")*)/?>\s*')


class Catch2:
    """A `Framework`. The XML shares a stream with `printf`, so each case keeps its own output."""

    marks = re.compile(
        rb'<(?:TestCase name="(?P<BEGIN>[^"]*)"(?: [\w-]+="[^"]*")*>'
        rb"|OverallResult (?P<END>[^>]*)>"
        rb"|(?P<CRASH>FatalErrorCondition) "
        rb"|/(?P<FINISH>Catch|Catch2TestRun)>)"
    )

    def names(self, program: Command) -> list[str]:
        output, ending = listing(program, "--list-tests", "--reporter=xml", "--order=decl")
        if "</MatchingTests>" in output and not ending.code:
            names = list(map(_unescaped, re.findall(r"(?s)<Name>(.*?)</Name>", output)))
        elif output.rstrip().endswith((" test case", " test cases")):  # version 2 knows no XML here
            lines = listing(program, "--list-test-names-only")[0].splitlines()
            names = [line[1:-1] if line.startswith('"#') else line for line in lines]
        else:
            raise unlisted(program, "Catch2", output, ending)
        return list(dict.fromkeys(name.strip() for name in names))

    def is_disabled(self, name: str) -> bool:
        return False  # hidden cases are not listed

    def arguments(self, names: Sequence[str], report: Path) -> list[str]:
        wanted = ",".join(re.sub(r'([\\,\[\]"]|^[-~])', r"\\\1", name) for name in names)
        return [wanted, "--reporter=xml", "--durations=yes", "--order=decl"]

    def mark(self, match: re.Match[bytes]) -> Mark:
        event = Event[str(match.lastgroup)]
        if event is not Event.END:
            return Mark(event, _unescaped((match["BEGIN"] or b"").decode(errors="replace")))
        said = _attributes(match["END"].decode(errors="replace"))
        verdict = Verdict.PASS if said.get("skips", "0") == "0" else Verdict.UNSUPPORTED
        verdict = verdict if said.get("success") == "true" else Verdict.FAIL
        seconds = re.match(r"\d{1,9}(\.\d+)?(e-\d+)?", said.get("durationInSeconds", ""))
        return Mark(event, "", verdict, float(seconds[0]) if seconds else 0.0)

    def reported(self, report: Path) -> dict[str, tuple[Mark, str]]:
        return {}

    def readable(self, output: str) -> str:
        return _unescaped(re.sub("\0+", "\n", _TAG.sub(_in_words, output)).strip())

    def exit_codes(self, verdicts: set[Verdict]) -> Sequence[int]:
        if Verdict.FAIL in verdicts:
            return range(256)  # some versions count the failures
        return (0, _ALL_SKIPPED) if verdicts == {Verdict.UNSUPPORTED} else (0,)


def _attributes(text: str) -> dict[str, str]:
    return dict(re.findall(r'([\w-]+)="([^"]*)"', text))


def _in_words(tag: re.Match[str]) -> str:
    """With a NUL for each line break, so that those of neighbouring tags can be joined."""
    said = _attributes(tag[3])
    if tag[2] == "Section" and said:
        return f"\0in section {said.get('name')}\0"
    if "line" in said and tag[2] != "TestCase":
        return f"\0{said.get('filename')}:{said['line']}: {said.get('type', tag[2])}\0"
    return "\0with expansion: " if (tag[1], tag[2]) == ("", "Expanded") else "\0"


def _unescaped(text: str) -> str:
    return re.sub(rf"&({'|'.join(_ENTITIES)});", lambda match: _ENTITIES[match[1]], text)
