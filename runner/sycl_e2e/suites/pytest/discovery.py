"""Has pytest collect some paths, and groups its items into tests."""

import functools
import re
import tempfile
from collections import defaultdict
from collections.abc import Callable

from msgspec.structs import replace

from sycl_e2e.errors import UsageError
from sycl_e2e.model.cases import Case, CaseProcess, Test, Traits
from sycl_e2e.model.config import Config
from sycl_e2e.model.ids import CaseId
from sycl_e2e.process.peers import PeerEndedError
from sycl_e2e.store.files import warn
from sycl_e2e.suites.pytest.kind import PytestKind
from sycl_e2e.suites.pytest.messages import Entry, Invocation, Listing
from sycl_e2e.suites.pytest.session import start_pytest
from sycl_e2e.text import shortened

TRAITS = Traits(
    name="pytest",
    kind=PytestKind.name,
    timeout=1200,
    case_guess=0.05,
    launch_guess=0.01,
    ordered=True,
    times_itself=True,
    process=CaseProcess.SHARED,
)
_PATIENCE = 10  # seconds for pytest to end once it has listed
_NO_RULE = (None, None, (), None, None, None)


def collect(invocation: Invocation) -> Listing:
    with tempfile.TemporaryFile() as log:
        process, patience = start_pytest(invocation._replace(listing=True), {}, log), 0
        try:
            reply: tuple[Listing, list[str]] = process.receive()
            patience = _PATIENCE
        except PeerEndedError as error:
            log.seek(0)
            output = shortened(log.read().decode(errors="replace")).strip()
            raise UsageError(
                f"{error.ending.sentence('pytest')} before it had listed the tests:\n{output}"
            ) from None
        finally:
            process.close(patience)
    listing, warnings = reply
    for warning in warnings:
        warn(warning)
    outcomes = [(entry.id, entry.outcome) for entry in listing.entries if entry.outcome]
    broken = [_cause(name, o.output) for name, o in outcomes if o.verdict.failed]
    if broken and not listing.lenient:
        cure = "To run the other tests all the same, add `-- --continue-on-collection-errors`."
        raise UsageError("\n".join(["pytest could not collect:", *broken, cure]))
    return listing


def _cause(name: CaseId, report: str) -> str:
    place = re.search(r"^(.+:\d+): in <module>$", report, re.MULTILINE)
    marked = [line[1:].strip() for line in report.splitlines() if line.startswith("E ")]
    return f"{place[1] if place else name}: " + "\n  ".join(marked or report.splitlines())


def as_tests(listing: Listing, config: Config, runtime: str) -> list[list[Case]]:
    @functools.cache
    def rule(name: CaseId) -> object:
        found = config.rule(name)
        return (
            found.shards,
            found.alone,
            tuple(found.tags),
            found.isolate,
            found.timeout,
            found.retries,
        )

    @functools.cache
    def test_name(function: str, own_class: str) -> CaseId:
        return _test_name(CaseId(function), CaseId(own_class), rule)

    grouped: dict[CaseId, list[Entry]] = defaultdict(list)
    for entry in listing.entries:
        file, separator, selector = entry.id.partition("::")
        function = file + separator + selector.partition("[")[0]
        together = listing.whole_files or entry.group
        grouped[test_name(function, "" if together else entry.own_class)].append(entry)
    tests = []
    for name, entries in grouped.items():
        groups = sorted({entry.group for entry in entries} - {""})
        traits = replace(TRAITS, whole=listing.whole_files or bool(groups))
        limits = tuple((f"xdist_group {group}", 1) for group in groups)
        test = Test(name, entries[0].path, traits, runtime, limits)
        tests.append(
            [Case(e.id, test, tuple(m for m in e.marks if m in config.opt_in)) for e in entries]
        )
    return tests


def _test_name(function: CaseId, own_class: CaseId, rule: Callable[[CaseId], object]) -> CaseId:
    """What shares its set-up, unless the config has a rule for a smaller part."""
    name = CaseId(function.file)
    if own_class and rule(own_class) == rule(name):
        name = own_class
    for part in (CaseId(function.rpartition("::")[0]), function):
        if part.is_under(name) and rule(part) not in (_NO_RULE, rule(name)):
            name = part
    return name
