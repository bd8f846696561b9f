"""The steps by which `sycl-e2e shrink` makes a generated kernel smaller, the boldest first."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import syntax as s

_EXPRESSIONS = ("value", "condition", "source", "index", "turns")


def smaller_launches(launch: s.Launch, width: int) -> Iterator[s.Launch]:
    groups, size, values = launch.groups, launch.size, launch.values
    for group in range(groups * (groups > 1)):
        yield replace(launch, groups=1, values=values[group * size :][:size])
    # Whole sub-groups stay whole, or the failure could turn into one of partial sub-groups.
    sizes = range(width, size, width) if size % width == 0 else (2, 3, size % width, size - width)
    for fewer in dict.fromkeys(n for n in sizes if 0 < n < size):
        rows = (values[group * size :][size - fewer : size] for group in range(groups))
        yield replace(launch, size=fewer, values=sum(rows, ()))
    if launch.argument > 3:
        yield from (replace(launch, argument=argument) for argument in range(4))
    plain = tuple(range(1, len(values) + 1))
    if values != plain:
        yield replace(launch, values=plain)
        if max(values) > 0xFFF:
            yield replace(launch, values=tuple(value & 0xFFF for value in values))


def smaller_blocks(block: s.Block) -> Iterator[s.Block]:
    """Only those that still have a result."""
    for smaller in (*_without_statements(block), *_with_simpler_statements(block)):
        if s.most_logs(smaller) or any(isinstance(node, s.Atomic) for node in s.parts(smaller)):
            yield smaller


def _without_statements(block: s.Block) -> Iterator[s.Block]:
    run = len(block)
    while run:
        yield from (block[:at] + block[at + run :] for at in reversed(range(0, len(block), run)))
        run //= 2
    for at, statement in enumerate(block):
        for contents in _unwrapped(statement):
            yield block[:at] + contents + block[at + 1 :]
    for at, statement in enumerate(block):
        for field in ("body", "otherwise"):
            for inner in _without_statements(getattr(statement, field, ())):
                yield (*block[:at], _with(statement, field, inner), *block[at + 1 :])


def _unwrapped(statement: s.Statement) -> Iterator[s.Block]:
    inner = s.parts(statement)
    match statement:
        case s.If(_, body, otherwise):
            yield from filter(None, (body, otherwise))
        case s.Loop(counter, _, body) if not any(isinstance(node, s.Jump) for node in inner):
            yield _without_name(body, counter)
        case s.Share(_, body) if not any(isinstance(node, s.Atomic) for node in inner):
            yield body


def _with_simpler_statements(block: s.Block) -> Iterator[s.Block]:
    for at, statement in enumerate(block):
        for simpler in _simpler_statements(statement):
            yield (*block[:at], simpler, *block[at + 1 :])


def _simpler_statements(statement: s.Statement) -> Iterator[s.Statement]:
    if isinstance(statement, s.Collective) and statement.element != "unsigned":
        yield replace(statement, element="unsigned")
    for field, old in vars(statement).items():
        if field in _EXPRESSIONS and old is not None:
            for new in _simpler_expressions(old):
                turns = field == "turns" and isinstance(new, int)
                yield _with(statement, field, 2 if turns else new)
        elif isinstance(old, tuple):
            yield from (_with(statement, field, new) for new in _with_simpler_statements(old))


def _simpler_expressions(expression: s.Expression) -> Iterator[s.Expression]:
    """None varies among more work-items than the expression does."""
    if not isinstance(expression, int):
        yield 1
    if isinstance(expression, s.Binary):
        yield from (side for side in (expression.left, expression.right) if isinstance(side, str))
        for field in ("left", "right"):
            side = getattr(expression, field)
            if isinstance(side, s.Binary):
                yield side
                yield from (_with(expression, field, new) for new in _simpler_expressions(side))


def _without_name(node: Any, name: str) -> Any:
    if isinstance(node, tuple):
        return tuple(_without_name(child, name) for child in node)
    if hasattr(node, "__dict__"):
        return type(node)(*(_without_name(child, name) for child in vars(node).values()))
    return 0 if node == name else node


def _with(node: Any, field: str, value: object) -> Any:
    return replace(node, **{field: value})
