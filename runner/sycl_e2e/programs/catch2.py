"""The flags and the output of Catch2 3.

Its XML reporter keeps what a case writes to `std::cout` and `std::cerr` until the case ends, so a
crash would lose that. The console reporter keeps nothing, and the Automake reporter adds verdicts.
"""

import html
import re
from collections.abc import Sequence
from pathlib import Path

from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.process.commands import Command
from sycl_e2e.programs import catch2_filters, catch2_v2, environment, framework
from sycl_e2e.programs.catch2_filters import ListedCase, Selector
from sycl_e2e.programs.framework import Framework, Listing
from sycl_e2e.programs.harness import ReportedCase
from sycl_e2e.programs.marks import Event, Mark

_SEEDS = 2**32
_REPORTERS = (
    "--reporter=console::out=%stdout::colour-mode=none",
    "--reporter=Automake::out=/dev/stdout",  # opened anew, so no case can redirect the verdicts
)
_VERDICTS = {
    b"PASS": Verdict.PASS,
    b"XFAIL": Verdict.PASS,  # a failure that the case's tags allow
    b"SKIP": Verdict.UNSUPPORTED,
    b"FAIL": Verdict.FAIL,
}
_LISTED_CASE = re.compile(r"(?s)<Name>(.*?)</Name>.*?<Tags(?:/>|>(.*?)</Tags>)")
_REPEATED_FLAG = re.compile(r"Unrecognised token: (--[\w-]+)")
_PREAMBLE = re.compile(r'Filters: .*".*\n|~{20,}\n.* host application\.\nRun with .*\n')
_SUMMARY = re.compile(r"(?m)^(={20,}|(test cases|assertions): .*)$")


class Catch2(Framework):
    """One program's cases, and the flags that the program has not set for itself."""

    announces_cases = False
    marks = re.compile(
        rb":test-result: (?P<verdict>PASS|XFAIL|SKIP|FAIL) (?P<END>.*)\n"
        rb"|(?P<seconds>\d{1,9}\.\d{3}) s: (?P<TIMED>.*)\n"
        rb"|(?P<SEED>Randomness seeded to: \d+)\n"
        rb"|(?P<CRASH>due to a fatal error condition):"
    )

    def __init__(self, selectors: dict[str, Selector], flags: dict[str, str]) -> None:
        self._selectors = selectors
        self._flags = flags

    def pattern(self, name: str) -> str:
        return self._selectors[name].pattern

    def printed_name(self, name: str) -> str:
        return self._selectors[name].printed_name

    def labels(self, program: Command, name: str) -> Sequence[str]:
        return self._selectors[name].tags

    def command(self, program: Command, names: Sequence[str], report: Path, seed: int) -> Command:
        flags = dict(self._flags)
        if "--rng-seed" in flags:
            flags["--rng-seed"] = f"={seed % _SEEDS}"
        wanted = ",".join(map(self.pattern, names))
        return program.with_arguments([wanted, *_REPORTERS, *_words(flags)])

    def mark(self, match: re.Match[bytes]) -> Mark:
        group = str(match.lastgroup)
        event = Event[group]
        text = match[group].decode(errors="replace").strip()
        if event is Event.END:
            return Mark(event, text, _VERDICTS[match["verdict"]])
        if event is Event.TIMED:
            return Mark(event, text, seconds=float(match["seconds"]))
        return Mark(event, text, is_shown=event is Event.CRASH)

    def readable(self, output: str) -> str:
        return _PREAMBLE.sub("", output).strip("\n")

    def failure_codes(self) -> Sequence[int]:
        return range(1, 256)  # some versions count the failures

    def skipped_itself(self, output: str, reported: ReportedCase | None) -> bool:
        return "SKIPPED" in output  # the console says nothing of a case that --abort leaves out

    def without_summary(self, output: str) -> str:
        return _SUMMARY.sub("", output).strip()


def load(program: Command, seed: int) -> tuple[Framework, list[str]]:
    """Ask a Catch2 program for its cases.

    Return the `Framework` that runs them with this random `seed`, and the names of the cases that
    the program would run with only its own arguments.
    """
    flags = {"--durations": "=yes", "--allow-running-no-tests": ""}  # each with its value
    if not _has_own_seed(program):
        flags |= {"--rng-seed": f"={seed % _SEEDS}", "--order": "=decl"}
    listing = _list(program, *_words(flags))
    # Catch2 takes each flag only once, and a script may have given some of these already.
    while (repeated := _REPEATED_FLAG.search(listing.output)) and repeated[1] in flags:
        del flags[repeated[1]]
        listing = _list(program, *_words(flags))
    if "<MatchingTests" not in listing.output and catch2_v2.is_version_2(program):
        return catch2_v2.load(program)
    if "<MatchingTests" not in listing.output or not listing.ending.succeeded:
        raise framework.not_listed(program, "Catch2", listing)
    if _cases(_list(environment.for_a_batch(program), framework.NO_SUCH_CASE)):
        raise framework.ignores_filters(program, "give it no filter of its own that has a comma")
    selectors = catch2_filters.selectors(program, _cases(listing))
    return Catch2(selectors, flags), list(selectors)


def _has_own_seed(program: Command) -> bool:
    """Return whether a Catch2 program reports the same random seed each time that it starts.

    Before version 3.5, Catch2 does not report its seed.
    """
    seeds = set()
    for _ in range(2):
        flags = "--list-tests", "--reporter=JSON::out=%stdout", framework.NO_SUCH_CASE
        seed = re.search(r'"rng-seed": (\d+)', framework.ask(program, *flags).output)
        if not seed:
            return False
        seeds.add(seed[1])
    return len(seeds) == 1


def _list(program: Command, *arguments: str) -> Listing:
    return framework.ask(program, "--list-tests", "--reporter=XML::out=%stdout", *arguments)


def _cases(listing: Listing) -> list[ListedCase]:
    cases = []
    for name, tags in _LISTED_CASE.findall(listing.output):
        each_tag = re.findall(r"\[(.*?)\]", html.unescape(tags))
        cases.append(ListedCase(html.unescape(name).strip(), tuple(each_tag)))
    return cases


def _words(flags: dict[str, str]) -> list[str]:
    return [flag + value for flag, value in flags.items()]
