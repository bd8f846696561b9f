"""Draws the statements of a kernel, so that none has undefined behaviour.

Each variable has a level, which says which work-items agree on its value. So has each place in
the kernel: which work-items reach it together. Nothing flows from a level to a lower one, and a
collective stands only where its whole scope arrives.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import TypeVar

import numpy as np

import syntax as s
from elements import CORE, ELEMENTS, NARROW

T = TypeVar("T")
_DEEPEST = 4
_OPERATORS = ("+", "+", "-", "*", "^", "^", "&", "|", ">>", "%", "<")
_ALGORITHMS = ("reduce", "inclusive_scan", "exclusive_scan")


class Level(IntEnum):
    """Who agrees."""

    GROUP = 0
    SUB_GROUP = 1
    ITEM = 2


_SCOPES: dict[Level, s.Scope] = {Level.GROUP: "work_group", Level.SUB_GROUP: "sub_group"}
_VARIABLES = {Level.GROUP: ("g",), Level.SUB_GROUP: ("s",), Level.ITEM: ("a", "b", "c")}
_CONSTANTS = {Level.GROUP: ("u", "group"), Level.SUB_GROUP: ("sub",), Level.ITEM: ("id", "lane")}


@dataclass(frozen=True)
class _Place:
    level: Level = Level.GROUP
    depth: int = 0
    counters: tuple[tuple[str, Level], ...] = ()
    loop: Level | None = None  # of the loop that a jump would leave
    atomic: str | None = None  # the operator of the `Share` that this is in


class Composer:
    """Each kernel leaves out some kinds of statement, so that the others come thick."""

    def __init__(self, rng: np.random.Generator, *, every_op: bool, narrow: bool) -> None:
        self._rng, self._every_op = rng, every_op
        self._elements = [name for name in ELEMENTS if narrow or name not in NARROW]
        self._left = int(rng.integers(4, 14))
        self._scopes = self._pick([[Level.GROUP], [Level.SUB_GROUP], [*_SCOPES]])
        optional = (self._fetch, self._vote, self._barrier, self._atomic, self._share, self._jump)
        self._kinds: list[Callable[[_Place], s.Block]] = [
            *(self._assign, self._if, self._loop, self._collective) * 2,
            *(kind for kind in optional * 2 if rng.random() < 0.5),
        ]

    def kernel(self) -> s.Block:
        body: s.Block = ()
        while self._left > 0:
            body += self._statement(_Place())
        return (*body, s.Log(s.Binary("^", self._state(), s.Binary("+", "g", "s")), "plain code"))

    def _statement(self, place: _Place) -> s.Block:
        """Each kind gives nothing where it may not stand."""
        self._left -= 1
        while not (made := self._pick(self._kinds)(place)):
            pass
        return made

    def _block(self, place: _Place) -> s.Block:
        inner, count = replace(place, depth=place.depth + 1), self._rng.integers(1, 4)
        return tuple(one for _ in range(count) for one in self._statement(inner))

    def _assign(self, place: _Place) -> s.Block:
        level = self._pick([Level.ITEM, self._level(place.level)])
        target = self._pick(_VARIABLES[level])
        return (s.Assign(target, s.Binary(self._pick("+^-"), target, self._value(place, level))),)

    def _if(self, place: _Place) -> s.Block:
        if place.depth >= _DEEPEST or self._left <= 0:
            return ()
        inner = replace(place, level=self._level(place.level))
        condition, body = self._condition(place, inner.level), self._block(inner)
        otherwise = self._block(inner) if self._rng.random() < 0.4 else ()
        return s.If(condition, body, otherwise), *self._sometimes_log("a branch")

    def _loop(self, place: _Place) -> s.Block:
        if place.depth >= _DEEPEST or self._left <= 0 or len(place.counters) == 3:
            return ()
        level, counter = self._level(place.level), "ijk"[len(place.counters)]
        turns = self._pick([2, 3, self._value(place, level), self._value(place, level)])
        turns = turns % (s.MOST_TURNS + 1) if isinstance(turns, int) else turns
        counters = (*place.counters, (counter, level))
        body = self._block(replace(place, level=level, loop=level, counters=counters))
        return s.Loop(counter, turns, body), *self._sometimes_log("a loop")

    def _jump(self, place: _Place) -> s.Block:
        """All who entered a loop together leave it together. All of a group return together."""
        if place.loop == place.level:
            word = self._pick(("break", "continue"))
        elif place.level == Level.GROUP and place.depth and not place.atomic:
            word = "return"
        else:
            return ()
        return (s.If(self._condition(place, place.level), (s.Jump(word),), ()),)

    def _share(self, place: _Place) -> s.Block:
        if place.level != Level.GROUP or place.atomic or place.depth >= _DEEPEST:
            return ()
        inner = replace(place, loop=None, atomic=self._pick(s.ATOMICS))
        body = self._block(inner) if self._rng.random() < 0.6 else ()
        value, source = (self._value(place, Level.ITEM) for _ in range(2))
        target = self._pick(_VARIABLES[Level.ITEM])
        return s.Share(value, body, target, source), s.Log(target, "local memory")

    def _atomic(self, place: _Place) -> s.Block:
        value = self._value(place, Level.ITEM)
        if place.atomic:
            return (s.Atomic(place.atomic, value, self._value(place, self._level(Level.GROUP))),)
        return (s.Atomic(self._pick(s.ATOMICS), value, None),)

    def _barrier(self, place: _Place) -> s.Block:
        scope = self._scope(place)
        return () if scope is None else (s.Barrier(_SCOPES[scope]),)

    def _collective(self, place: _Place) -> s.Block:
        if (scope := self._scope(place)) is None:
            return ()
        element = self._pick(["unsigned", self._pick(self._elements)])
        op = self._pick([op for op in ELEMENTS[element].ops if self._every_op or op in CORE])
        algorithm, value = self._pick(_ALGORITHMS), self._value(place, Level.ITEM)
        if op == "multiplies":  # even factors soon make any product 0
            value = s.Binary("|", value, 1)
        target = self._target(scope if algorithm == "reduce" else Level.ITEM)
        call = s.Collective(target, _SCOPES[scope], algorithm, op, element, value)
        return call, s.Log(target, f"{op} over a {call.scope}")

    def _fetch(self, place: _Place) -> s.Block:
        if (scope := self._scope(place)) is None:
            return ()
        level = scope if scope == Level.GROUP else self._level(scope)
        algorithm = "shuffle" if level == Level.ITEM else "broadcast"
        value, source = self._value(place, Level.ITEM), self._value(place, level)
        call = s.Fetch(self._target(level), _SCOPES[scope], algorithm, value, source)
        return call, s.Log(call.target, f"a {algorithm} in a {call.scope}")

    def _vote(self, place: _Place) -> s.Block:
        if (scope := self._scope(place)) is None:
            return ()
        algorithm = self._pick(("any", "all"))
        # Few items dissent, or the answer would always be the same.
        rare = s.Binary("%", self._value(place, Level.ITEM), self._pick((7, 31, 127)))
        condition = s.Binary("<", rare, 1) if algorithm == "any" else rare
        call = s.Vote(self._target(scope), _SCOPES[scope], algorithm, condition)
        return call, s.Log(call.target, f"a vote in a {call.scope}")

    def _sometimes_log(self, after: str) -> s.Block:
        return (s.Log(self._state(), after),) if self._rng.random() < 0.5 else ()

    def _state(self) -> s.Expression:
        return s.Binary("+", "a", s.Binary("^", "b", "c"))

    def _scope(self, place: _Place) -> Level | None:
        arriving = [level for level in self._scopes if level >= place.level]
        return self._pick(arriving) if arriving else None

    def _target(self, level: Level) -> str:
        return self._pick(_VARIABLES[self._level(level)])

    def _level(self, lowest: Level) -> Level:
        return self._pick([lowest, *(level for level in Level if level >= lowest)])

    def _condition(self, place: _Place, level: Level) -> s.Expression:
        value, modulus = self._value(place, level), self._pick((2, 3, 5))
        return self._pick(
            [
                s.Binary("%", value, modulus),
                s.Binary("<", s.Binary("%", value, modulus), 1),
                s.Binary("<", self._name(place, level), self._name(place, level)),
                s.Binary("<", self._pick(_CONSTANTS[level]), self._pick((1, 2, 3, 5, 9))),
            ]
        )

    def _value(self, place: _Place, level: Level, depth: int = 2) -> s.Expression:
        if not depth or self._rng.random() < 0.35:
            return self._name(place, level)
        op, left = self._pick(_OPERATORS), self._value(place, level, depth - 1)
        if op in (">>", "%") or self._rng.random() < 0.3:
            return s.Binary(op, left, int(self._rng.integers(1, 32)))
        return s.Binary(op, left, self._value(place, self._pick([*Level][: level + 1]), depth - 1))

    def _name(self, place: _Place, level: Level) -> str:
        counters = [name for name, own in place.counters if own <= level]
        return self._pick([*_VARIABLES[level] * 2, *_CONSTANTS[level], *counters])

    def _pick(self, choices: Sequence[T]) -> T:
        return choices[int(self._rng.integers(len(choices)))]
