"""Writes a kernel as SYCL C++ or as OpenCL C."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar

import syntax as s
from elements import ELEMENTS

_FIRST_VALUES = {
    "a": "in[{global_id}]",
    "b": "in[{global_id}] >> 7",
    "c": "{id}",
    "g": "u",
    "s": "u",
    **{name: f"{{{name}}}" for name in ("id", "group", "sub", "lane")},
}


def parameters(body: s.Block) -> list[str]:
    """Those that the kernel uses, in order."""
    nodes = s.parts(body)
    used = {
        "in": "a" in nodes or "b" in nodes,
        "out": True,
        "totals": any(isinstance(node, s.Atomic) and node.index is None for node in nodes),
        "u": any(name in nodes for name in "ugs"),
        "cells": any(isinstance(node, s.Share) for node in nodes),
    }
    return [name for name in used if used[name]]


class Writer(ABC):
    """What the two languages share, which is C."""

    words: ClassVar[dict[str, str]]  # how each query, parameter and barrier is spelled

    def kernel(self, name: str, body: s.Block, width: int) -> str:
        head = self.words["head"].format(width=width)
        declared = ", ".join(self.words[f"parameter {one}"] for one in parameters(body))
        nodes = s.parts(body)
        first = [f"{one} = {value}" for one, value in _FIRST_VALUES.items() if one in nodes]
        lines = [self.words["start"].format_map(self.words)]
        pairs = (", ".join(first[at : at + 2]) for at in range(0, len(first), 2))
        lines += [f"unsigned {pair.format_map(self.words)};" for pair in pairs]
        lines = "\n".join([*lines, *self._block(body)]).splitlines()
        return "\n".join([head, f"void {name}({declared}) {{", *_indented(lines), "}\n"])

    @abstractmethod
    def call(self, node: s.Collective | s.Fetch | s.Vote, *arguments: str) -> str:
        """The call of a group function."""

    @abstractmethod
    def atomic(self, op: str, place: str, value: str, *, local: bool) -> str:
        """The call of an atomic operation."""

    def _block(self, block: s.Block) -> list[str]:
        return [line for statement in block for line in self._lines(statement)]

    def _lines(self, statement: s.Statement) -> Iterator[str]:
        words = self.words
        match statement:
            case s.Assign(target, value):
                yield f"{target} = {_bare(value)};"
            case s.Log(value):
                yield f"*out = {_bare(value)}, out += {words['items']};"
            case s.Collective(target, _, _, _, name, value):
                element = ELEMENTS[name]
                call = self.call(statement, element.enter_text.format(_text(value)))
                yield f"{target} = {element.leave_text.format(call)};"
            case s.Fetch(target, scope, _, value, source):
                call = self.call(statement, _text(value), self._index(source, scope))
                yield f"{target} = {call};"
            case s.Vote(target, _, _, condition):
                yield f"{target} = {self.call(statement, f'{_text(condition)} != 0')};"
            case s.Barrier(scope):
                yield words[f"{scope} barrier"]
            case s.Atomic(op, value, None):
                yield self.atomic(op, f"totals[{s.ATOMICS.index(op)}]", _text(value), local=False)
            case s.Atomic(op, value, index) if index is not None:
                cell = f"cells[{self._index(index, 'work_group')}]"
                yield self.atomic(op, cell, _text(value), local=True)
            case s.Share(value, body, target, source):
                barrier = words["work_group barrier"]
                yield from (f"cells[{words['id']}] = {_bare(value)};", barrier)
                yield from [*self._block(body), barrier] if body else []
                yield from (f"{target} = cells[{self._index(source, 'work_group')}];", barrier)
            case s.Jump(word):
                yield f"{word};"
            case s.If(condition, body, otherwise):
                yield f"if ({_bare(condition)}) {{"
                yield from _indented(self._block(body))
                yield from ["} else {", *_indented(self._block(otherwise))] if otherwise else []
                yield "}"
            case s.Loop(i, turns, body):
                end = turns if isinstance(turns, int) else f"{_text(turns)} % {s.MOST_TURNS + 1}"
                yield f"for (unsigned {i} = 0; {i} < {end}; ++{i}) {{"
                yield from (*_indented(self._block(body)), "}")

    def _index(self, expression: s.Expression, scope: s.Scope) -> str:
        return "0u" if expression == 0 else f"{_text(expression)} % {self.words[f'{scope} size']}"


class Sycl(Writer):
    words: ClassVar = {
        "head": "SUB_GROUP_SIZE({width}) KERNEL(1)",
        "start": "auto item = get_nd_item<1>();\nout += {global_id};",
        "parameter in": "const unsigned *in",
        "parameter out": "unsigned *out",
        "parameter totals": "unsigned *totals",
        "parameter u": "unsigned u",
        "parameter cells": "syclex::work_group_memory<unsigned[]> cells",
        "global_id": "item.get_global_id(0)",
        "items": "item.get_global_range(0)",
        "id": "item.get_local_id(0)",
        "group": "item.get_group(0)",
        "sub": "item.get_sub_group().get_group_linear_id()",
        "lane": "item.get_sub_group().get_local_linear_id()",
        "work_group size": "unsigned(item.get_local_range(0))",
        "sub_group size": "item.get_sub_group().get_local_linear_range()",
        "work_group barrier": "sycl::group_barrier(item.get_group());",
        "sub_group barrier": "sycl::group_barrier(item.get_sub_group());",
    }

    def call(self, node: s.Collective | s.Fetch | s.Vote, *arguments: str) -> str:
        if isinstance(node, s.Collective):
            function = f"{node.algorithm}_over_group"
            arguments += (f"sycl::{node.op}<{node.element}>()",)
        else:
            fetches = {"broadcast": "group_broadcast", "shuffle": "select_from_group"}
            function = fetches.get(node.algorithm, f"{node.algorithm}_of_group")
        scope = node.scope.removeprefix("work_")
        return f"sycl::{function}(item.get_{scope}(), {', '.join(arguments)})"

    def atomic(self, op: str, place: str, value: str, *, local: bool) -> str:
        return f"{'local' if local else 'global'}_atomic({place}).fetch_{op}({value});"


class OpenCL(Writer):
    words: ClassVar = {
        "head": "__attribute__((intel_reqd_sub_group_size({width}))) kernel",
        "start": "out += {global_id};",
        "parameter in": "global const unsigned *in",
        "parameter out": "global unsigned *out",
        "parameter totals": "global unsigned *totals",
        "parameter u": "unsigned u",
        "parameter cells": "local unsigned *cells",
        "global_id": "get_global_id(0)",
        "items": "get_global_size(0)",
        "id": "get_local_id(0)",
        "group": "get_group_id(0)",
        "sub": "get_sub_group_id()",
        "lane": "get_sub_group_local_id()",
        "work_group size": "(unsigned)get_local_size(0)",
        "sub_group size": "get_sub_group_size()",
        "work_group barrier": "barrier(CLK_LOCAL_MEM_FENCE);",
        "sub_group barrier": "sub_group_barrier(CLK_LOCAL_MEM_FENCE);",
    }

    def call(self, node: s.Collective | s.Fetch | s.Vote, *arguments: str) -> str:
        function = "_".join(reversed(node.algorithm.split("_")))  # scan_inclusive
        if isinstance(node, s.Collective):
            function += "_add" if node.op == "plus" else f"_{node.op[:3]}"
        call = f"{node.scope}_{function}({', '.join(arguments)})"
        return f"{call} != 0" if isinstance(node, s.Vote) else call  # true is any other number

    def atomic(self, op: str, place: str, value: str, *, local: bool) -> str:
        return f"atomic_{op}(&{place}, {value});"


def _text(expression: s.Expression) -> str:
    """An operand whose type is unsigned."""
    if isinstance(expression, s.Binary):
        return f"{'(unsigned)' * (expression.op == '<')}({_bare(expression)})"
    return f"{expression}u" if isinstance(expression, int) else expression


def _bare(expression: s.Expression) -> str:
    if isinstance(expression, s.Binary):
        return f"{_text(expression.left)} {expression.op} {_text(expression.right)}"
    return _text(expression)


def _indented(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]
