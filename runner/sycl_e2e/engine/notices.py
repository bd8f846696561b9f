"""What a user is told before a run: options with no effect, and how processes are shared."""

from collections.abc import Iterator, Sequence

from sycl_e2e.engine.workload import Workload
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.model.cases import Case, CaseProcess
from sycl_e2e.model.config import Config
from sycl_e2e.model.spec import Isolation, RunSpec, isolation_of
from sycl_e2e.results.record import Record
from sycl_e2e.scheduling.builds import BuildPlan
from sycl_e2e.scheduling.partitions import Share
from sycl_e2e.scheduling.planner import Plan
from sycl_e2e.store.files import warn
from sycl_e2e.text import counted, is_wild

_SHARED = (
    "Processes are shared, where the suite's own runner has one for each case. A failure is "
    "confirmed alone, and a pass is not; --isolate case shares none"
)
_JOINED = "Small tests share builds. A failure is confirmed alone; --whole shares none"
_SPREAD = "Cases may run in different processes, so none should need what another has left behind"


def on_processes(
    workload: Workload, config: Config, spec: RunSpec, share: Share, plan: Plan
) -> list[str]:
    """Return lines for the run's header that say how the cases are divided among processes.

    There is a line only where that differs from what the tests' usual runner, such as pytest or
    ctest, would do.
    """
    lines: dict[str, None] = {}
    # The cases after a crash get a new process, and the run may be green if the crash is excused.
    has_excuses = bool(spec.baseline or config.known_failures or config.quarantine)
    workers = max(plan.workers, spec.workers)  # pytest is told of all, even if fewer are used
    is_spread = workers > 1 or share.partition[1] > 1 or spec.retries > 0 or has_excuses
    for work in workload.works:
        traits = work.test.traits
        if work.is_unit:
            lines[_JOINED] = None
        if traits.process is not CaseProcess.SHARED:
            continue
        rule = config.rule(work.test.name)
        isolation = isolation_of(spec, rule)
        if traits.confirms_alone:
            if len(work.cases) > 1:
                lines[_SHARED] = None
        elif is_spread or rule.retries or rule.shards or isolation is not Isolation.NONE:
            lines[_SPREAD] = None
        if traits.whole and isolation is Isolation.CASE and len(work.cases) > 1:
            warn(f"the cases of {work.test.name} may depend on each other, so they share a process")
    return list(lines)


def on_building(plan: BuildPlan, record: Record) -> list[str]:
    """Return lines for the run's header that say what is built."""
    targets = set[str]().union(*(bundle.targets for bundle in plan.bundles))
    lines = [f"Building what is out of date in up to {counted(len(targets), 'target')}"]
    if record.promised:
        lines.append("More cases may come as programs are built, and may share processes")
    return lines


def warn_of_idle_options(catalog: Catalog, cases: Sequence[Case], workload: Workload) -> None:
    """Warn of each option that can have no effect on the selected cases."""
    if cases:
        for warning in _idle_options(catalog, cases, workload):
            warn(warning)


def _idle_options(catalog: Catalog, cases: Sequence[Case], workload: Workload) -> Iterator[str]:
    spec = catalog.spec
    devices = [device for some in workload.devices.values() for device in some]
    if spec.subcase and not any(case.test.traits.has_subcases for case in cases):
        yield "--subcase has no effect: only kernel cases have subcases"
    if (spec.devices or spec.pool) and not devices:
        yield "--device and --pool have no effect: no selected case uses a device"
    yield from _entries_without_their_prefix(catalog.project.config, cases)
    unread = set(spec.params)
    for kind in catalog.kinds:
        own_cases = [case for case in cases if case.test.traits.kind == kind.name]
        yield from kind.idle_options(spec, own_cases, devices)
        unread = {name for name in unread if not kind.reads_param(name, own_cases)}
    if unread:
        yield f"-D {min(unread)} has no effect: it is for lit tests, and none is selected"


def _entries_without_their_prefix(config: Config, cases: Sequence[Case]) -> Iterator[str]:
    """Yield a warning for each known failure that spells only the end of a case's id."""
    ids = {case.id for case in cases} if config.known_failures else set()
    for entry in config.known_failures:
        for name in entry.patterns:
            if is_wild(name) or name in ids:
                continue
            if meant := next(
                (one for one in ids if one.endswith((f"::{name}", f":: {name}"))), None
            ):
                yield f"the known failure '{name}' matches no case; did you mean '{meant}'?"
