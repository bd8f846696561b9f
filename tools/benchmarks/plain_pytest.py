"""The baseline: the same cases as parametrised tests, in xdist groups.

Under `--dist loadgroup` each group is compiled once, by the one worker that runs it.
BENCH_GROUP says whether a group is a `test`, or all tests of one `source`.
The baseline is spared the unsupported cases and the known failures, as some would end its process.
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


def group_of(case: Case) -> str:
    source = parts(case)[0].source
    if source and os.environ["BENCH_GROUP"] == "source":
        return re.sub(r"\W", "_", str(source))
    return re.sub(r"\W", "_", case.test.name)


@functools.cache
def kernels_of(group: str, options: tuple[str, ...]) -> Code:
    members = [parts(case) for case in CASES if group_of(case) == group]
    names = [name for _, _, kernels, own in members if own == options for name in kernels]
    return compile_source(QUEUE, members[0][0], list(dict.fromkeys(names)), options)


def grouped(case: Case) -> Any:
    return pytest.param(case, id=case.id, marks=pytest.mark.xdist_group(group_of(case)))


@pytest.mark.parametrize("case", [grouped(case) for case in CASES])
def test_case(case: Case) -> None:
    definition, point, names, options = parts(case)
    built = kernels_of(group_of(case), options)
    context = Context(QUEUE, [(name, built[name]) for name in names], case.id, None, len)
    try:
        definition.function(context, **vars(point))
    except UnsupportedError as error:
        pytest.skip(str(error))
    context._finish()
