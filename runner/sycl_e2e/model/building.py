"""Building a project's programs during a run: what a kind of test offers, and what is stored."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from msgspec import Struct, field

from sycl_e2e.model.cases import Case, Test
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Seconds


class Step(Struct, gc=False):
    """One command of the build tool, such as the compilation of a translation unit."""

    name: str  # what it made, from the build folder
    target: str  # "" if that is not known
    start: Seconds  # since the run began
    seconds: Seconds

    @property
    def is_translation_unit(self) -> bool:
        return self.name.endswith((".o", ".obj"))


class TargetInputs(NamedTuple):
    """The project's files that one target of the build reads."""

    files: frozenset[str]  # from the top of the sources
    digest: str  # of the target's settings and of those files' preprocessor lines


class _PackedInputs(Struct):
    files: str  # positions in a list, as in "0-7 12"
    digest: str


class Inputs(Struct):
    """The `TargetInputs` of many targets, which mostly share their files."""

    files: list[str] = []
    targets: dict[str, _PackedInputs] = {}

    def __post_init__(self) -> None:
        for packed in self.targets.values():
            for span in _spans(packed.files):
                if span.stop > len(self.files):
                    raise ValueError(f"there is no file number {span.stop - 1}")

    @classmethod
    def of(cls, by_target: Mapping[str, TargetInputs]) -> "Inputs":
        files = sorted({file for inputs in by_target.values() for file in inputs.files})
        positions = {file: position for position, file in enumerate(files)}
        targets = {}
        for name, inputs in sorted(by_target.items()):
            own = sorted(positions[file] for file in inputs.files)
            targets[name] = _PackedInputs(" ".join(_as_spans(own)), inputs.digest)
        return cls(files, targets)

    def by_target(self) -> dict[str, TargetInputs]:
        found = {}
        for name, packed in self.targets.items():
            files = [self.files[position] for span in _spans(packed.files) for position in span]
            found[name] = TargetInputs(frozenset(files), packed.digest)
        return found


def _as_spans(positions: list[int]) -> Iterator[str]:
    # In a run of consecutive numbers, each is equally far from its own place in the list.
    for _, run in itertools.groupby(enumerate(positions), lambda pair: pair[1] - pair[0]):
        numbers = [number for _, number in run]
        if len(numbers) == 1:
            yield str(numbers[0])
        else:
            yield f"{numbers[0]}-{numbers[-1]}"


def _spans(text: str) -> Iterator[range]:
    for word in text.split():
        first, _, last = word.partition("-")
        yield range(int(first), int(last or first) + 1)


class BuildCosts(Struct):
    """The measured times and the input files of a project's targets, from earlier runs."""

    steps: dict[str, dict[str, Seconds]] = {}  # by target, and by what each step makes
    promises: dict[str, Seconds] = {}  # how long all the cases of each promise ran
    inputs: Inputs = field(default_factory=Inputs)


class Built(NamedTuple):
    """Some tests whose build is over."""

    tests: list[CaseId]
    error: str = ""  # what the compiler said, if the build failed
    lends_a_slot: bool = False  # the build runs one command less, until `return_slot` is called


class RunningBuild(Protocol):
    """The build tool at work. Use it in the thread that started it, but for `return_slot`."""

    def built_tests(self, stop_descriptor: int) -> Iterator[Built]:
        """Yield each test once, when its build is over. End early if the descriptor is readable."""

    def return_slot(self) -> None:
        """Let the build use a slot again that it has lent."""

    def close(self, started_at: float) -> list[Step]:
        """End the build tool, and return its steps. The build began at the second `started_at`."""


class Builder(Protocol):
    """Builds what the tests of one suite need.

    A *promise* is a test that stands for cases which are known only once its program is built.
    """

    def is_promise(self, test: CaseId) -> bool:
        """Return whether the test's one case is to be replaced by those of `cases_of`."""

    def has_its_labels(self, promise: CaseId) -> bool:
        """Return whether a promise's cases will have just the labels of the promise."""

    def targets_of(self, test: CaseId) -> frozenset[str]:
        """Return all the targets that must be built before the test runs, however indirectly."""

    def source_count(self, target: str) -> int:
        """Return how many translation units a target has."""

    def start(
        self, tests: Sequence[CaseId], slots: int, runs_alone: Callable[[Test], bool]
    ) -> RunningBuild:
        """Start to build for the tests, in their order, with at most `slots` commands at once.

        A test that `runs_alone` is not yielded before the end of the build.
        """

    def fail(self, test: CaseId, error: str) -> None:
        """Make each case of the test fail with this message, in the workers that start from now."""

    def refuse(self, test: CaseId, why: str) -> None:
        """Make each case of the test UNRESOLVED, in the workers that start from now."""

    def cases_of(self, promise: CaseId) -> tuple[list[list[Case]], Sequence[str]]:
        """Return the tests that replace a built promise, and the ids that the suite deselects.

        Raise `UsageError` if those cases cannot join the run.
        """

    def new_tests(self) -> list[str]:
        """Return the names of tests that the build has added, and that no promise stands for."""

    def inputs(self, tests: Sequence[CaseId]) -> Inputs:
        """Return the files that the targets of these tests have read, as far as that is known."""
