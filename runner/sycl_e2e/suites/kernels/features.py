"""Compares what a case requires with what a device has."""

import difflib
import re
from collections.abc import Sequence

from sycl_e2e.model.features import ASPECTS, BACKENDS
from sycl_e2e.queues.base import NEEDS_COMPILER, NEEDS_DPCTL
from sycl_e2e.store.files import warn
from sycl_e2e.suites.kernels.definition import Point

_OPEN_ENDED = re.compile(r"sg-\d+|(cl|cles|ext|__opencl_c)_\w+|(atomic|fence|arch)[-_].+")


def obstacle(point: Point, features: Sequence[str], has_compiler: bool) -> str | None:
    if point.definition.skipped:
        return point.definition.skipped
    if point.definition.language == ("python" if has_compiler else "host"):
        return NEEDS_DPCTL if has_compiler else NEEDS_COMPILER
    lacking = [name for name in point.needs if name not in features]
    for name in lacking:
        if not (name in ASPECTS or name in BACKENDS or _OPEN_ENDED.fullmatch(name)):
            near = difflib.get_close_matches(name.lower(), [*ASPECTS, *features], 1, 0)
            warn(f"a test requires '{name}', which is no feature that we know; is it '{near[0]}'?")
    if "opencl" in lacking:
        lacking = ["opencl"]  # and so all of OpenCL's own features
    return f"the device lacks {', '.join(lacking)}" if lacking else None
