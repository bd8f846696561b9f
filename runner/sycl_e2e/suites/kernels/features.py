"""Compares what a case requires with what a device has."""

import difflib
import re
from collections.abc import Sequence

from sycl_e2e.model.features import ASPECTS, BACKENDS
from sycl_e2e.queues.base import NEEDS_COMPILER, NEEDS_DPCTL
from sycl_e2e.store.files import warn
from sycl_e2e.suites.kernels.definition import Point

# Families of features whose members cannot all be listed.
_OPEN_ENDED = re.compile(r"sg-\d+|(cl|cles|ext|__opencl_c)_\w+|(atomic|fence|arch|matrix)[-_].+")


def obstacle(point: Point, features: Sequence[str], has_compiler: bool) -> str | None:
    """Return why the case cannot run on a device with these features, or None if it can."""
    definition = point.definition
    if definition.skipped:
        return definition.skipped
    if definition.language == "python" and has_compiler:
        return NEEDS_DPCTL
    if definition.language == "host" and not has_compiler:
        return NEEDS_COMPILER
    needs = (*point.needs, "usm_device_allocations")  # every buffer is in such memory
    lacking = [name for name in dict.fromkeys(needs) if name not in features]
    if not lacking:
        return None
    for name in lacking:
        _warn_if_unknown(name, features)
    if "opencl" in lacking:
        lacking = ["opencl"]  # which implies that the device lacks all of OpenCL's own features
    return f"the device lacks {', '.join(lacking)}"


def _warn_if_unknown(name: str, features: Sequence[str]) -> None:
    """Warn if no device could have a feature of this name, and suggest the closest real one."""
    if name in ASPECTS or name in BACKENDS or _OPEN_ENDED.fullmatch(name):
        return
    (closest,) = difflib.get_close_matches(name.lower(), [*ASPECTS, *features], n=1, cutoff=0)
    warn(f"a test requires '{name}', which is no feature that we know; is it '{closest}'?")
