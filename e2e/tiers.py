"""Which points of the large cross products run by default."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from sycl_e2e.dtypes import BOOL, FLOATS, INTEGERS, OPS

T = TypeVar("T")
TYPES = (BOOL, *INTEGERS, *FLOATS)
# The host pass is most of a compilation, and it is the device code that optimisers break.
HOST_OPTIONS = "-O0 -Xarch_device -O2 -Wno-deprecated-declarations"
_TURN = {
    (op.name, dtype.name): 5 * o + t for o, op in enumerate(OPS) for t, dtype in enumerate(TYPES)
}


def legal(point: Any) -> bool:
    return bool(point.op.accepts(point.dtype))


def bool_arithmetic(point: Any) -> bool:
    """Legal, but DPC++ refuses it, and each refusal takes a compilation of its own."""
    return point.dtype is BOOL and not point.op.name.startswith("logical")


def in_turn(choices: Sequence[T], point: Any, offset: int) -> T:
    """The choice whose turn it is for a point's operator and type."""
    turn = 7 * (_TURN[point.op.name, point.dtype.name] + offset)  # 7 divides no length here
    return choices[turn % len(choices)]


def one_of(
    choices: Sequence[Any], chosen: Callable[[Any], tuple[int, Any]]
) -> Callable[[Any], list[str]]:
    """Tags all points but one of the choices for each operator and type, taking them in turn."""

    def tags(point: Any) -> list[str]:
        offset, choice = chosen(point)
        return [] if in_turn(choices, point, offset) == choice else ["exhaustive"]

    return tags
