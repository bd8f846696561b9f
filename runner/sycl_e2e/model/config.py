"""The schema of shard_config.yaml, and what its entries mean for a case."""

import datetime
from collections.abc import Container, Sequence
from typing import Annotated, Literal, TypeVar

from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from sycl_e2e.model.cases import Device, Limit
from sycl_e2e.model.changes import ChangeRule
from sycl_e2e.model.cuts import Cut
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.joins import Join
from sycl_e2e.model.outcomes import Reason
from sycl_e2e.text import is_wild, matches

CONFIG_FILE = "shard_config.yaml"
Count = Annotated[int, Meta(ge=1, le=1_000_000)]
Text = Annotated[str, Meta(min_length=1)]
Timeout = Annotated[float, Meta(ge=0, le=1e6)]
Failure = Literal["wrong result", "build error", "crash", "timeout", "sanitizer"]


class Rule(Struct, frozen=True):
    """Settings for the tests whose name fits `match`."""

    match: Text
    shards: Count | None = None
    alone: bool | None = None
    split: Text | None = None
    tags: list[Text] = []
    isolate: Literal["none", "test", "case"] | None = None
    timeout: Timeout | None = None
    retries: Annotated[int, Meta(ge=0, le=1_000_000)] | None = None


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
        """Return the ways of failing that this entry excuses."""
        if not self.failure:
            return set(self._usual_reasons())
        if isinstance(self.failure, str):
            return {Reason(self.failure)}
        return set(map(Reason, self.failure))

    def _usual_reasons(self) -> list[Reason]:
        return [Reason.WRONG_RESULT, Reason.CRASH, Reason.TIMEOUT]

    @property
    def patterns(self) -> list[str]:
        if isinstance(self.case, str):
            return [self.case]
        return self.case

    def names(self, case_id: str) -> bool:
        """Return whether one of this entry's patterns fits the id."""
        if self.exact:
            return case_id in self.patterns
        return any(matches(pattern, case_id) for pattern in self.patterns)

    def names_only_parts_of(self, test: str) -> bool:
        """Return whether this entry names single cases, as `TEST::PART`, and not the whole test."""
        for pattern in map(CaseId, self.patterns):
            head = CaseId.of(pattern.suite, pattern.file)
            # A head of only wildcards, as in `*::sum/half`, is not about any test in particular.
            if pattern.selector and pattern.file.strip("*") and matches(head, test):
                return not self.names(test)
        return False

    def covers(self, case_id: str, devices: Sequence[Device]) -> bool:
        """Return whether this entry applies to the case when the case runs on these devices."""
        if not self.names(case_id):
            return False
        if self.device == self.driver == "*":
            return True
        return any(is_device(self.device, d) and matches(self.driver, d.driver) for d in devices)


class KnownFailure(Excuse, frozen=True, kw_only=True):
    """A failure that is expected until somebody mends it."""

    compiles: bool = True  # false is short for `failure: build error`
    always: bool = True  # if not, as with a read of stale memory, a pass proves no cure
    output: Text | None = None  # a failure that lacks this text is another failure
    compiler: Text = "*"

    def covers(self, case_id: str, devices: Sequence[Device]) -> bool:
        if self.compiler == "*":
            return super().covers(case_id, devices)
        with_compiler = [device for device in devices if matches(self.compiler, device.compiler)]
        return bool(with_compiler) and super().covers(case_id, with_compiler)

    def _usual_reasons(self) -> list[Reason]:
        """Return the ways of failing that the entry excuses if it has no `failure` key."""
        reasons = [Reason.BUILD_ERROR]
        if self.compiles:
            reasons = [Reason.WRONG_RESULT, Reason.CRASH]
        if self.output:  # a hang has to be named, if only by its output
            reasons.append(Reason.TIMEOUT)
        return reasons


class Quarantine(Excuse, frozen=True, kw_only=True):
    """A rare failure, with the rate that clean runs must disprove."""

    tracker: Text
    date: datetime.date
    rate: Annotated[float, Meta(ge=1e-12, le=1)]
    clean_runs: Annotated[int, Meta(ge=0)] = 0


_Entry = TypeVar("_Entry", bound=Excuse)
_Keys = TypeVar("_Keys")


class Balanced(Struct, frozen=True):
    """What `rebalance` last chose."""

    workers: Count
    shards: dict[str, Count] = {}


class Config(Struct, frozen=True):
    """The whole file."""

    version: Literal[1] = 1
    suites: list[Text] = []
    builtin: bool = False
    opt_in: list[Text] = []
    timeout: Timeout | None = None
    margin: Annotated[float, Meta(ge=0, le=1)] = 0.05
    quarantine_days: Count = 30
    max_shards: dict[str, Count] = {}
    device_check: Text | None = None
    device_check_timeout: Annotated[float, Meta(gt=0, le=1e6)] | None = None
    device_reset: Text | None = None
    tests: list[Rule] = []
    changes: list[ChangeRule] = []
    known_failures: list[KnownFailure] = []
    quarantine: list[Quarantine] = []
    balanced: Balanced | None = None
    cuts: dict[str, Cut] = {}  # by test
    joins: dict[str, Join] = {}  # by test
    of_kinds: tuple[object, ...] = ()  # the keys that kinds of test add; see `Kind.config_keys`

    def keys_of(self, wanted: type[_Keys]) -> _Keys:
        """Return the values of the keys that one kind of test has added to the config."""
        for keys in self.of_kinds:
            if isinstance(keys, wanted):
                return keys
        return wanted()

    def rule(self, test: CaseId) -> Rule:
        """Merge all the rules whose pattern fits a test into one. A later rule wins."""
        merged = _NO_RULE
        for rule in self.tests:
            if matches(rule.match, test) or matches(rule.match, test.in_suite):
                given = {name: value for name, value in asdict(rule).items() if value is not None}
                merged = replace(merged, **given | {"match": test, "tags": merged.tags + rule.tags})
        return merged

    def knowing(self, ids: Container[str]) -> "Config":
        """Return a copy of the config in which entries that spell out existing `ids` match exactly.

        Otherwise a known failure or a quarantine entry would read a `*` or braces in such an id as
        a pattern.
        """

        def bound(entry: _Entry) -> _Entry:
            wild = [pattern for pattern in entry.patterns if is_wild(pattern)]
            if wild and all(pattern in ids for pattern in wild):
                return replace(entry, exact=True)
            return entry

        return replace(
            self,
            known_failures=list(map(bound, self.known_failures)),
            quarantine=list(map(bound, self.quarantine)),
        )

    def overdue(self, today: datetime.date) -> list[Quarantine]:
        """Return the quarantine entries that are older than `quarantine_days`."""
        return [e for e in self.quarantine if (today - e.date).days > self.quarantine_days]

    def device_limits(self, devices: Sequence[Device]) -> list[Limit]:
        """Return how many shards may run at once on each of the devices that has a limit."""
        limits = []
        for device in devices:
            sizes = [size for name, size in self.max_shards.items() if is_device(name, device)]
            if sizes:
                limits.append((device.id, min(sizes)))
        return limits


_NO_RULE = Rule("*")


def is_device(pattern: str, device: Device) -> bool:
    """Return whether a pattern fits a device's platform, its name or part of its filter string."""
    if f":{pattern}:" in f":{device.id}:":
        return True
    names = (device.id, device.name, device.platform, device.model)
    return any(matches(pattern, name) for name in names)
