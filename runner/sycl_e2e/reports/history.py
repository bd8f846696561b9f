"""Each case's verdict and time in many runs, kept small enough for millions of results."""

from array import array
from collections.abc import Iterator
from typing import NamedTuple

from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.results.record import CaseResult, Record, result_name

VERDICTS = list(Verdict)
ABSENT = 255  # in place of a verdict's number, if a run lacks the case
_NUMBERS = {verdict: number for number, verdict in enumerate(VERDICTS)}


class PastRun(NamedTuple):
    """One run of a history. The arrays have an entry for each case of the reported run."""

    started: float
    commit: str
    compiler: str
    driver: str
    results: int  # how many cases it ran, with those that the reported run lacks
    verdicts: bytearray  # each verdict's place in VERDICTS
    seconds: "array[float]"
    retries: dict[int, int]  # the failed attempts before the last, where there were any


class History:
    """The runs that are on the same device as the reported one, and have its parameters."""

    def __init__(self, subject: Record) -> None:
        self.subject = subject
        self._several_devices = subject.several_devices
        self.numbers = {name: n for n, (name, _) in enumerate(subject.named_cases())}
        self.reproducers: dict[int, str] = {}  # of each case's newest failure
        self._newest_first: list[PastRun] = []
        self.add(subject)

    @property
    def runs(self) -> list[PastRun]:
        """Return the runs, oldest first. The last one is the reported run."""
        return self._newest_first[::-1]

    def add(self, record: Record) -> None:
        """Add a run that is older than all so far, unless its verdicts cannot be compared."""
        if record is not self.subject and not is_comparable(record, self.subject):
            return
        count = len(self.subject.cases)
        verdicts, seconds = bytearray([ABSENT]) * count, array("f", bytes(4 * count))
        retries = {}
        for number, case in self._numbered(record):
            verdicts[number] = _NUMBERS[case.verdict]
            seconds[number] = case.seconds
            if case.earlier:
                retries[number] = len(case.earlier)
            if case.reproducer:
                self.reproducers.setdefault(number, case.reproducer)
        if verdicts.count(ABSENT) == count and record is not self.subject:
            return
        software = commit_of(record), software_of(record, "compiler"), software_of(record, "driver")
        ran = sum(case.verdict is not Verdict.SKIPPED for case in record.cases)
        run = PastRun(record.started, *software, ran, verdicts, seconds, retries)
        self._newest_first.append(run)

    def _numbered(self, record: Record) -> Iterator[tuple[int, CaseResult]]:
        """Yield each result that the reported run has too, with its place in that run."""
        cases = record.cases
        if record.several_devices and not self._several_devices and not record.pooled:
            wanted = {"", *(case.device for case in self.subject.cases)}
            cases = [case for case in cases if case.device in wanted]
        for case in cases:
            name = result_name(case, True) if self._several_devices else case.id
            if (number := self.numbers.get(name)) is not None:
                yield number, case


def is_comparable(then: Record, now: Record) -> bool:
    """Return whether two runs would give the same verdicts, but for a change of software."""
    old, new = ({device.model for device in run.devices} for run in (then, now))
    shares_a_device = bool(old & new) or old == new
    modes = {(run.params.get("test-mode"), run.sanitize) for run in (then, now)}
    return shares_a_device and len(modes) == 1 and not then.subcase


def commit_of(record: Record) -> str:
    return record.identity.get("commit", {}).get("", "")


def software_of(record: Record, part: str) -> str:
    """Return the versions of the `compiler`, `runtime` or `driver` that a run's devices had."""
    return "; ".join(sorted({getattr(device, part) for device in record.devices} - {""}))
