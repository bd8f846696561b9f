"""The schema of shard_config.yaml, and what its entries mean for a case."""

import datetime
from collections.abc import Container, Sequence
from typing import Annotated, Literal, TypeVar

from msgspec import Meta, Struct
from msgspec.structs import replace

from sycl_e2e.model.cases import Device, Limit
from sycl_e2e.model.cuts import Cut
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Reason
from sycl_e2e.text import is_wild, matches

CONFIG_FILE = "shard_config.yaml"
PROGRAM_KEYS = ("gtest", "catch2")  # each is also a flag, which sets the param of that name
PYTEST_ARGUMENTS = "pytest"  # the param that holds what follows -- on the command line
Count = Annotated[int, Meta(ge=1, le=1_000_000)]
Text = Annotated[str, Meta(min_length=1)]
Failure = Literal["wrong result", "build error", "crash", "timeout"]


class Rule(Struct, frozen=True):
    """Settings for the tests whose name fits `match`."""

    match: Text
    shards: Count | None = None
    alone: bool | None = None
    split: Text | None = None
    tags: list[Text] = []


class Excuse(Struct, frozen=True, kw_only=True):
    """The cases, devices and failures that an entry is about."""

    case: Text | list[Text]
    exact: bool = False  # `case` holds ids, in which * and { mean themselves
    device: Text = "*"
    driver: Text = "*"
    subcase: Text | None = None
    failure: Failure | list[Failure] | None = None
    reason: Text

    @property
    def reasons(self) -> set[Reason | None]:
        named = [self.failure] if isinstance(self.failure, str) else self.failure
        return set(map(Reason, named) if named else self._usual_reasons())

    def _usual_reasons(self) -> list[Reason]:
        return [Reason.WRONG_RESULT, Reason.CRASH, Reason.TIMEOUT]

    @property
    def patterns(self) -> list[str]:
        return [self.case] if isinstance(self.case, str) else self.case

    def names(self, case_id: str) -> bool:
        return any(p == case_id if self.exact else matches(p, case_id) for p in self.patterns)

    def covers(self, case_id: str, devices: Sequence[Device]) -> bool:
        return self.names(case_id) and (
            self.device == self.driver == "*"
            or any(is_device(self.device, d) and matches(self.driver, d.driver) for d in devices)
        )


class KnownFailure(Excuse, frozen=True, kw_only=True):
    """A failure that is expected until somebody mends it."""

    compiles: bool = True  # false is short for `failure: build error`
    always: bool = True  # if not, as with a read of stale memory, a pass proves no cure
    output: Text | None = None  # a failure that lacks this text is another failure
    compiler: Text = "*"

    def covers(self, case_id: str, devices: Sequence[Device]) -> bool:
        if self.compiler == "*":
            return super().covers(case_id, devices)
        built_by_it = [device for device in devices if matches(self.compiler, device.compiler)]
        return bool(built_by_it) and super().covers(case_id, built_by_it)

    def _usual_reasons(self) -> list[Reason]:
        """A hang has to be named, if only by its output."""
        reasons = [Reason.WRONG_RESULT, Reason.CRASH] if self.compiles else [Reason.BUILD_ERROR]
        return [*reasons, Reason.TIMEOUT] if self.output else reasons


class Quarantine(Excuse, frozen=True, kw_only=True):
    """A rare failure, with the rate that clean runs must disprove."""

    tracker: Text
    date: datetime.date
    rate: Annotated[float, Meta(ge=1e-12, le=1)]
    clean_runs: Annotated[int, Meta(ge=0)] = 0


_Entry = TypeVar("_Entry", bound=Excuse)


class Balanced(Struct, frozen=True):
    """What `rebalance` last chose."""

    workers: Count
    shards: dict[str, Count] = {}


class Config(Struct, frozen=True):
    """The whole file."""

    version: Literal[1] = 1
    suites: list[Text] = []
    gtest: list[Text] = []
    catch2: list[Text] = []
    builtin: bool = False
    opt_in: list[Text] = []
    timeout: Annotated[float, Meta(ge=0, le=1e6)] | None = None
    dpcpp_compiler: Text | None = None
    include: list[Text] = []
    margin: Annotated[float, Meta(ge=0, le=1)] = 0.05
    quarantine_days: Count = 30
    max_shards: dict[str, Count] = {}
    tests: list[Rule] = []
    known_failures: list[KnownFailure] = []
    quarantine: list[Quarantine] = []
    balanced: Balanced | None = None
    cuts: dict[str, Cut] = {}  # by test

    @property
    def programs(self) -> list[tuple[str, str]]:
        """Each test program's key and path."""
        return [(key, path) for key in PROGRAM_KEYS for path in getattr(self, key)]

    def rule(self, test: CaseId) -> Rule:
        """All the rules for a test as one; a later rule wins."""
        merged = _NO_RULE
        for rule in self.tests:
            if matches(rule.match, test) or matches(rule.match, test.in_suite):
                merged = Rule(
                    test,
                    rule.shards or merged.shards,
                    merged.alone if rule.alone is None else rule.alone,
                    rule.split or merged.split,
                    merged.tags + rule.tags,
                )
        return merged

    def knowing(self, ids: Container[str]) -> "Config":
        """An entry that spells out cases means only those, even if their ids hold a `*`."""

        def bound(entry: _Entry) -> _Entry:
            wild = [pattern for pattern in entry.patterns if is_wild(pattern)]
            return replace(entry, exact=True) if wild and all(p in ids for p in wild) else entry

        known, quarantine = list(map(bound, self.known_failures)), list(map(bound, self.quarantine))
        return replace(self, known_failures=known, quarantine=quarantine)

    def overdue(self, today: datetime.date) -> list[Quarantine]:
        return [e for e in self.quarantine if (today - e.date).days > self.quarantine_days]

    def device_limits(self, devices: Sequence[Device]) -> list[Limit]:
        return [
            (device.id, min(sizes))
            for device in devices
            if (sizes := [n for name, n in self.max_shards.items() if is_device(name, device)])
        ]


_NO_RULE = Rule("*")


def is_device(pattern: str, device: Device) -> bool:
    """Whether a pattern fits a device's platform, its name or some of its filter string."""
    return f":{pattern}:" in f":{device.id}:" or any(
        matches(pattern, text) for text in (device.id, device.name, device.platform, device.model)
    )
