"""Says when an option can have no effect on the selected cases, so that none misleads."""

from collections.abc import Sequence

from sycl_e2e.engine.survey import Survey
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.model.cases import Case
from sycl_e2e.model.config import PROGRAM_KEYS, PYTEST_ARGUMENTS
from sycl_e2e.model.settings import Settings
from sycl_e2e.store.files import warn


def warn_of_idle_options(
    catalog: Catalog, asked: Settings, cases: Sequence[Case], found: Survey
) -> None:
    if not cases:
        return
    devices = [device for some in found.devices.values() for device in some]
    built_in = {device.compiler for device in devices if device.runtime}  # kernel tests' compilers
    not_lits = {*asked.as_params(), "config_map", *PROGRAM_KEYS, PYTEST_ARGUMENTS}
    params = catalog.options.params.keys() - not_lits
    if PYTEST_ARGUMENTS in catalog.options.params and not any(
        case.test.traits.has_session for case in cases
    ):
        warn("what follows -- has no effect: it is for ordinary pytest tests, and none is selected")
    if asked.subcase and not any(case.test.traits.in_worker for case in cases):
        warn("--subcase has no effect: only kernel cases have subcases")
    if (asked.devices or asked.pool) and not devices:
        warn("--device and --pool have no effect: no selected case uses a device")
    if built_in and not asked.compiler and "dpcpp_compiler" in params:
        warn(
            "dpcpp_compiler builds only tests with RUN: lines. Kernel tests use the "
            f"{min(built_in)}; to use yours, pass --compiler (-D compiler= under lit, "
            "--sycl-compiler under pytest)"
        )
    elif params and not any(case.id.suite for case in cases):
        warn(f"-D {min(params)} has no effect: it is for lit tests, and none is selected")
