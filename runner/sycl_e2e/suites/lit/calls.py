"""Finds the calls of a C++ test that look independent. Only a proof can say that they are."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from tree_sitter import Node

from sycl_e2e.suites.lit.syntax import Function, Source, descendants, field, last_name, names, text

_PIECES = 8  # that a cut is judged for
_LAUNCH = re.compile(r"parallel_for\w*|single_task|nd_launch")
_CHECK = re.compile(r"(?i)assert|abort|exit|throw|err|fail|pass|check|verif|expect|valid")
_AROUND = re.compile(r"(compound|if|for|while|do|try)_statement|for_range_loop|else_.*|preproc_.*")


@dataclass(frozen=True)
class Candidate:
    """Statements of one function, each of which could be a case."""

    name: str
    function: Function
    cases: list[Node]
    share: float  # of the whole's work, that the longest piece is guessed to have


class Program:
    """Who calls whom in a test and its own headers, judged by names alone."""

    def __init__(self, sources: list[Source]) -> None:
        self.sources = sources
        self.functions = [function for source in sources for function in source.functions()]
        self._named: dict[str, list[Function]] = {}
        for function in self.functions:
            self._named.setdefault(function.name, []).append(function)
        self._calls = {function: list(self._called(function.body)) for function in self.functions}
        self._weights: dict[str, float] = {}

    def candidates(self) -> list[Candidate]:
        """The most promising first."""
        times, depth = self._times_called()
        whole, found = self._weight(["main"]), []
        for name in times:
            for number, function in enumerate(self._named[name], 1):
                cases = list(self._cases(function.body))
                weights = [times[name] * self._work(case) / whole for case in cases]
                # A case that called its own function would switch off the cases in there.
                if len(cases) < 2 or function in self.reached(cases):
                    continue
                shared = max(1 - sum(weights), 0)
                if shared + max(weights) < 0.8:
                    sure = sum(not _may_be_discarded(case, function) for case in cases)
                    share = shared + max(*weights, sum(weights) / min(sure or 1, _PIECES))
                    label = name if number == 1 else f"{name} #{number}"
                    # Calls that are deeper down share more of what is compiled.
                    found.append(Candidate(label, function, cases, share * 1.2 ** depth[name]))
        return sorted(found, key=lambda candidate: candidate.share)

    def reached(self, nodes: Iterable[Node]) -> list[Function]:
        """The functions that the code calls, however indirectly."""
        called = list(dict.fromkeys(name for node in nodes for name in self._called(node)))
        found: list[Function] = []
        for name in called:
            for function in self._named.get(name, ()):
                found.append(function)
                called += sorted(set(self._calls[function]).difference(called))
        return found

    def _cases(self, parent: Node) -> Iterator[Node]:
        for node in self._live(parent):
            if node.type == "expression_statement":
                if _keeps_no_result(node) and self._is_test(node) and self.reached([node]):
                    yield node
            elif _AROUND.fullmatch(node.type):
                inner = list(self._cases(node))
                block = node.type == parent.type == "compound_statement"
                if inner or not (block and self._is_test(node)):
                    yield from inner
                else:
                    yield node

    def _is_test(self, node: Node) -> bool:
        """One that checks nothing may prepare data for the others, so it stays in every piece."""
        if not self._work(node) or any(n.type.startswith("preproc") for n in descendants(node)):
            return False
        code = [node, *(function.body for function in self.reached([node]))]
        return any(n.type == "assignment_expression" for n in node.named_children) or any(
            _CHECK.search(text(part)) for part in code
        )

    def _live(self, parent: Node) -> list[Node]:
        """The children, but for those under an #ifdef that is plainly off."""
        children = parent.named_children
        if parent.type != "preproc_ifdef" or self._may_be_defined(field(parent, "name")):
            return children
        otherwise, negated = parent.child_by_field_name("alternative"), parent.children[0].type
        return [child for child in children if (child == otherwise) != (negated == "#ifndef")]

    def _may_be_defined(self, macro: str) -> bool:
        definition = re.compile(rb"(define\s+|-D\s*)%s\b" % re.escape(macro.encode()))
        return macro.startswith(("_", "SYCL_")) or any(
            definition.search(source.text) for source in self.sources
        )

    def _called(self, root: Node) -> Iterator[str]:
        pending = [root]
        while pending:
            node = pending.pop()
            if node.type == "call_expression":
                yield last_name(node.child_by_field_name("function"))
            value = node.child_by_field_name("value") if node.type == "init_declarator" else None
            if not (value and value.type == "lambda_expression"):  # that is a function of its own
                pending += self._live(node)

    @cached_property
    def _launches(self) -> bool:
        return any(_LAUNCH.fullmatch(name) for calls in self._calls.values() for name in calls)

    def _work(self, node: Node) -> float:
        return self._weight(list(self._called(node)))

    def _weight(self, called: list[str]) -> float:
        """How many launches the calls come to. In a test with no kernel, how many calls."""
        for name in called:
            if name in self._named and name not in self._weights:
                self._weights[name] = 0  # in case it is recursive
                inner = max(self._weight(self._calls[function]) for function in self._named[name])
                self._weights[name] = inner or float(not self._launches)
        return sum(self._weights.get(name) or bool(_LAUNCH.fullmatch(name)) for name in called)

    def _times_called(self) -> tuple[dict[str, float], dict[str, int]]:
        """For each function that does work: by how many paths main calls it, and the shortest."""
        times: dict[str, float] = {}
        depth: dict[str, int] = {}
        level, paths = {"main": 1.0}, 0
        while level and paths < 12:
            below: dict[str, float] = {}
            for name, count in level.items():
                if name in self._named and self._weight([name]):
                    times[name] = times.get(name, 0) + count
                    depth.setdefault(name, paths)
                    for called in max((self._calls[f] for f in self._named[name]), key=len):
                        if called != name:
                            below[called] = below.get(called, 0) + count
            level, paths = below, paths + 1
        return times, depth


def _keeps_no_result(statement: Node) -> bool:
    """A result may only go into a verdict, as in `errors += test()` or `ok = test() && ok`."""
    for node in descendants(statement):
        if node.type == "assignment_expression" and node.parent == statement:
            right = node.child_by_field_name("right")
            again = field(node, "left") in names(right) and right and field(right, "operator")
            return field(node, "operator") in ("+=", "|=", "&=") or again in ("&&", "||", "+")
    return True


def _may_be_discarded(node: Node, function: Function) -> bool:
    while node.parent and node != function.body:
        node = node.parent
        if node.type == "if_statement" and node.children[1].type == "constexpr":
            return True
    return False
