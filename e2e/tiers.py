"""Which points of the large cross products run by default."""

from collections.abc import Callable, Sequence
from typing import Any

from sycl_e2e.dtypes import BOOL, FLOATS, INTEGERS, OPS

TYPES = (BOOL, *INTEGERS, *FLOATS)
_TURN = {
    (op.name, dtype.name): 3 * o + t for o, op in enumerate(OPS) for t, dtype in enumerate(TYPES)
}


def legal(point: Any) -> bool:
    return bool(point.op.accepts(point.dtype))


def one_of(
    choices: Sequence[Any], chosen: Callable[[Any], tuple[int, Any]]
) -> Callable[[Any], list[str]]:
    """Tags all points but one of the choices for each operator and type, taking them in turn."""

    def tags(point: Any) -> list[str]:
        offset, choice = chosen(point)
        turn = _TURN[point.op.name, point.dtype.name] + offset
        return [] if choices[turn % len(choices)] == choice else ["exhaustive"]

    return tags
