"""The baseline: the same cases as parametrised tests, in one xdist group for each test.

Under `--dist loadgroup` each test is then compiled once, by the one worker that runs it.
It is spared the unsupported cases and the known failures, some of which it could not survive.
"""

import functools
import os
import re
from typing import Any

import pytest

from sycl_e2e.errors import UnsupportedError
from sycl_e2e.listing.selection import Selection, select
from sycl_e2e.model.cases import Case, Target
from sycl_e2e.model.spec import Conditions, RunSpec
from sycl_e2e.queues import opening
from sycl_e2e.suites.kernels.compilation import Code, compile_source
from sycl_e2e.suites.kernels.context import Context

QUEUE = opening.open_queue(os.getenv("BENCH_DEVICE", ""), Conditions())
CATALOG, SELECTED = select(Selection(["e2e"]), RunSpec())
KNOWN = CATALOG.project.config.known_failures
CASES = [c for c in SELECTED if not any(known.covers(c.id, [QUEUE.device]) for known in KNOWN)]
CASES = [
    c for c in CASES if not CATALOG.suite_of(c.test.name).obstacle(c, Target("", (QUEUE.device,)))
]


def parts(case: Case) -> tuple[Any, Any, list[str], tuple[str, ...]]:
    suite: Any = CATALOG.suite_of(case.test.name)
    point = suite.points[case.id]
    return point.definition, point.values, point.kernels, point.options


@functools.cache
def kernels_of(test: str) -> Code:
    alike = [parts(case) for case in CASES if case.test.name == test]
    names = dict.fromkeys(name for _, _, kernels, _ in alike for name in kernels)
    return compile_source(QUEUE, alike[0][0], list(names), alike[0][3])


def grouped(case: Case) -> Any:
    group = re.sub(r"\W", "_", case.test.name)
    return pytest.param(case, id=case.id, marks=pytest.mark.xdist_group(group))


@pytest.mark.parametrize("case", [grouped(case) for case in CASES])
def test_case(case: Case) -> None:
    definition, point, names, _ = parts(case)
    built = kernels_of(case.test.name)
    context = Context(QUEUE, [(name, built[name]) for name in names], case.id, None, len)
    try:
        definition.function(context, **vars(point))
    except UnsupportedError as error:
        pytest.skip(str(error))
    context._finish()
