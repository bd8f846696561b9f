"""What a suite is expected to do on its devices, and how a run is judged against that."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import PurePosixPath

from msgspec.structs import replace

from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Reason, Verdict
from sycl_e2e.results.record import CaseResult, Record
from sycl_e2e.text import counted, one_line

ANY_DEVICE = "*"
DIGEST_DIGITS = 8
_PREFIX = "baseline: "  # begins each problem and note that a baseline adds to a record
_DIGESTS_SHOWN = 8


class Listed(StrEnum):
    """The ways in which a baseline can say that a case does not pass."""

    FAIL = "FAIL"
    CRASH = "CRASH"
    BUILD_ERROR = "BUILD_ERROR"
    TIMEOUT = "TIMEOUT"
    UNRESOLVED = "UNRESOLVED"
    XPASS = "XPASS"
    XFAIL = "XFAIL"  # by the suite's own mark
    UNSUPPORTED = "UNSUPPORTED"

    @property
    def is_failure(self) -> bool:
        return self not in (Listed.XFAIL, Listed.UNSUPPORTED)


@dataclass
class Baseline:
    """The cases that do not pass, and a digest of the id of every other case."""

    listed: dict[tuple[CaseId, str], Listed] = field(default_factory=dict)  # by case and device
    passed: dict[CaseId, set[str]] = field(default_factory=dict)  # digests, by file or folder
    devices: set[str] = field(default_factory=set)  # the kinds of device that it was made on

    def entry_for(self, case_id: CaseId, device: str) -> Listed | None:
        """Return the failure or skip that the baseline file lists for a case on a device, if any.

        An entry for the exact device wins over one for its kind, and that over one for any device.
        """
        for name in (device, _kind_of(device), ANY_DEVICE):
            if entry := self.listed.get((case_id, name)):
                return entry
        return None

    def digest(self) -> str:
        """Return a short hash of the content, by which `merge` tells two baselines apart."""
        passed = sorted((group, sorted(digests)) for group, digests in self.passed.items())
        content = (sorted(self.listed.items()), passed, sorted(self.devices))
        return hashlib.sha256(ascii(content).encode()).hexdigest()[:16]


def listed_as(verdict: Verdict, reason: Reason | None) -> Listed | None:
    """Return how a baseline file lists a case with this verdict and reason, such as a crash.

    Return None for a result that is never listed, such as a pass.
    """
    if verdict is Verdict.UNSUPPORTED:
        return Listed.UNSUPPORTED
    if verdict.failed and reason is Reason.NO_DEVICE:  # that says nothing about the case
        return None
    if verdict is Verdict.FAIL and reason is Reason.CRASH:
        return Listed.CRASH
    if verdict is Verdict.FAIL and reason is Reason.BUILD_ERROR:
        return Listed.BUILD_ERROR
    if verdict.failed or verdict is Verdict.XFAIL:
        return Listed(verdict)
    return None


def _listed_as(result: CaseResult) -> Listed | None:
    # The config answers for what it excuses, and some of those cases fail only now and then.
    if result.excuse:
        return None
    return listed_as(result.verdict, result.reason)


def baseline_of(record: Record) -> Baseline:
    """Return a baseline, the list of expected results, that expects just what a run gave.

    Any baseline that the run itself was given is ignored.
    """
    results = without_baseline(record).cases
    baseline = Baseline(devices=_kinds_in(results))
    is_mixed_pool = record.pooled and len(baseline.devices) > 1
    on_kind = Counter((result.id, _kind_of(result.device)) for result in results)
    for result in results:
        entry = _listed_as(result)
        if not entry:
            baseline.passed.setdefault(_group_of(result.id), set()).add(_digest_of(result.id))
            continue
        # A device's number differs between machines, so name it only to tell two devices apart.
        device = _kind_of(result.device)
        if is_mixed_pool or not device:
            device = ANY_DEVICE
        elif on_kind[result.id, device] > 1:
            device = result.device
        baseline.listed[result.id, device] = entry
    return baseline


def compare_case(baseline: Baseline, result: CaseResult) -> CaseResult:
    """Return the result as the baseline judges it: a listed failure is green, a difference red."""
    expected = baseline.entry_for(result.id, result.device)
    actual = _listed_as(result)
    if actual is expected:
        if expected and expected.is_failure:
            return _overruled(result, Verdict.XFAIL, f"Listed in the baseline as {expected}.")
        return result
    if actual is Listed.UNSUPPORTED:
        return _overruled(result, Verdict.FAIL, "A skip that the baseline does not list.")
    if actual is Listed.XFAIL:
        return _overruled(result, Verdict.FAIL, "An XFAIL that the baseline does not list.")
    if expected is None or result.verdict is Verdict.SKIPPED:
        return result
    if result.verdict.failed:
        line = f"The baseline lists another ending, {expected}."
        return _overruled(result, result.verdict, line)
    if expected is Listed.UNSUPPORTED:
        line = "The baseline lists a skip, but the case ran; remove its line."
        return _overruled(result, Verdict.XPASS, line)
    # The suite's own tool says whether an XFAIL may pass. Any other green verdict has failed once.
    if expected.is_failure and result.verdict is Verdict.PASS:
        line = f"The baseline lists {expected}, but the case passed; remove its line."
        return _overruled(result, Verdict.XPASS, line)
    return result


def _overruled(result: CaseResult, verdict: Verdict, line: str) -> CaseResult:
    """Return a copy of a result with the `verdict` that the comparison with a baseline gives.

    The copy remembers the original verdict, and its output starts with the explaining `line`.
    """
    changed = replace(result, verdict=verdict, without_baseline=result.verdict)
    changed.output = f"{line}\n{result.output}"
    if verdict.green:
        changed.excuse = line
    else:
        changed.message = f"{line} {result.message}".rstrip()
    return changed


def _restored(result: CaseResult) -> CaseResult:
    """Return a result as it was before a baseline changed its verdict and its output."""
    if result.without_baseline is None:
        return result
    line, _, output = result.output.partition("\n")
    return replace(
        result,
        verdict=result.without_baseline,
        without_baseline=None,
        output=output,
        excuse=result.excuse.removeprefix(line),
        message=result.message.removeprefix(line).removeprefix(" "),
    )


def without_baseline(record: Record) -> Record:
    """Return a copy of a record from which all that a baseline has changed is taken out."""
    identity = dict(record.identity)
    if "settings" in identity:
        identity["settings"] = identity["settings"] | identity_of(None)
    return replace(
        record,
        identity=identity,
        cases=[_restored(result) for result in record.cases],
        problems=[text for text in record.problems if not text.startswith(_PREFIX)],
        notes=[text for text in record.notes if not text.startswith(_PREFIX)],
    )


def identity_of(baseline: Baseline | None) -> dict[str, str]:
    """Return the baseline's digest, or "none", as a setting that `merge` compares."""
    if baseline is None:
        return {"baseline": "none"}
    return {"baseline": baseline.digest()}


def compare_record(baseline: Baseline, record: Record) -> Record:
    """Return a copy of a finished record, judged as if its run had been given the baseline."""
    record = without_baseline(record)
    record.identity["settings"] = record.identity.get("settings", {}) | identity_of(baseline)
    record.cases = [compare_case(baseline, result) for result in record.cases]
    problems, notes = compare_listing(baseline, record)
    record.problems += problems + _unsettled_doubts(record)
    record.notes += notes
    if record.stopped and record.green:
        record.problems.append(f"{_PREFIX}it excuses no run that has stopped ({record.stopped})")
    return record


def _unsettled_doubts(record: Record) -> list[str]:
    """Return a problem for each process that ended badly, if none of its failed cases is still red.

    Once a baseline has excused those failures, the bad end may hide another failure.
    """
    red = {(result.id, result.device) for result in record.cases if not result.verdict.green}
    problems = []
    for doubt in record.doubts:
        if not any((case_id, doubt.device) in red for case_id in doubt.failures):
            problems.append(
                f"{_PREFIX}{doubt.how}, which may hide a failure behind the excused "
                f"{one_line(', '.join(doubt.failures[:3]))}; give --baseline to run as well"
            )
    return problems


def compare_listing(baseline: Baseline, record: Record) -> tuple[list[str], list[str]]:
    """Compare the cases and devices in the baseline with those that the recorded run found.

    Return the problems, such as a case that no longer exists, and the notes for the user.
    """
    existing = {*record.selected, *record.left_out, *(result.id for result in record.cases)}
    problems = []
    unsearched = 0
    now_whole = set()  # the tests that the baseline knows by their statements
    for case_id in sorted({case_id for case_id, _ in baseline.listed} - existing):
        if _group_of(case_id) in existing:
            now_whole.add(_group_of(case_id))
        elif _was_searched(case_id, record):
            problems.append(f"{one_line(case_id)} has vanished; if that is meant, remove its line")
        else:
            unsearched += 1
    for group, gone in sorted(_missing_passes(baseline, existing).items()):
        if group in existing:
            now_whole.add(group)
        elif _was_searched(group, record):
            problems.append(
                f"{counted(len(gone), 'passing case')} vanished from {one_line(group)} "
                f"({', '.join(gone[:_DIGESTS_SHOWN])}); if that is meant, write the baseline again"
            )
        else:
            unsearched += len(gone)
    for test in sorted(now_whole):
        problems.append(
            f"it has the parts of {one_line(test)}, which is now whole; write the baseline again. "
            "A run with --whole needs a baseline of its own"
        )
    if baseline.devices:
        known = ", ".join(sorted(baseline.devices))
        for kind in sorted(_kinds_in(record.cases) - baseline.devices):
            problems.append(f"it was made on {known}, and says nothing of {kind}")
    notes = []
    where = "in programs not built" if record.open_promises else "outside the paths"
    if unsearched:
        notes.append(f"{_PREFIX}not looked for, {where}: {counted(unsearched, 'case')}")
    size = len({case_id for case_id, _ in baseline.listed}) + sum(
        map(len, baseline.passed.values())
    )
    if unsearched and unsearched >= size and not record.open_promises:
        notes.append(
            f"{_PREFIX}it has none of this run's cases. Ids begin at the folder of the config, or "
            "else at that of the paths, so make it from the same paths as the run"
        )
    return [_PREFIX + problem for problem in problems], notes


def _missing_passes(baseline: Baseline, existing: Iterable[CaseId]) -> dict[CaseId, list[str]]:
    """Return the cases that passed in the baseline, but are not among the `existing` ids.

    A baseline stores only a short hash of each such id, so return those, by file or folder.
    """
    found = defaultdict(set)
    for case_id in existing:
        found[_group_of(case_id)].add(_digest_of(case_id))
    missing = {}
    for group, digests in baseline.passed.items():
        if gone := digests - found[group]:
            missing[group] = sorted(gone)
    return missing


def _was_searched(name: CaseId, record: Record) -> bool:
    """Return whether the run looked for tests in all of the file or folder that `name` is in."""
    if record.open_promises:  # the case may be in a program that was not built
        return False
    if record.searched is None:
        return True
    path = PurePosixPath(name.file)
    return any(
        searched.suite == name.suite and path.is_relative_to(searched.file)
        for searched in record.searched
    )


def _group_of(case_id: CaseId) -> CaseId:
    """Return the name of the case's file, or that of its folder if the case is a whole file."""
    if case_id.selector:
        return CaseId.of(case_id.suite, case_id.file)
    folder = case_id.file.rpartition("/")[0] or "."
    return CaseId.of(case_id.suite, f"{folder}/")


def _digest_of(case_id: CaseId) -> str:
    return hashlib.sha256(case_id.encode(errors="backslashreplace")).hexdigest()[:DIGEST_DIGITS]


def _kind_of(device: str) -> str:
    """Return a device's id without its number, such as `cuda:gpu`."""
    return ":".join(device.split(":")[:2])


def _kinds_in(results: Iterable[CaseResult]) -> set[str]:
    return {_kind_of(result.device) for result in results if result.device}
