"""Finds the calls of a C++ test that look independent. Only a proof can say that they are."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from tree_sitter import Node

from sycl_e2e.suites.lit.syntax import (
    Function,
    Source,
    field_text,
    has_directive,
    identifiers,
    last_name,
    named_lambda,
    text,
)

_ASSUMED_PIECES = 8  # a candidate is judged as if the test were built in at most so many pieces
_LARGEST_USEFUL_SHARE = 0.8  # a split gains too little if one case has this much of the work
_PENALTY_PER_LEVEL = 1.2  # calls that are further from `main` share more of what is compiled
_DEEPEST_LEVEL = 12  # of calls below `main`

LAUNCH_FUNCTION = re.compile(r"parallel_for\w*|single_task|nd_launch")
_SIGN_OF_A_CHECK = re.compile(r"(?i)assert|abort|exit|throw|err|fail|pass|check|verif|expect|valid")
# The types of syntax node that may hold statements.
_HOLDS_STATEMENTS = re.compile(
    r"(compound|if|for|while|do|try)_statement|for_range_loop|else_.*|preproc_.*"
)


@dataclass(frozen=True)
class Candidate:
    """Statements of one function, each of which could be a case."""

    name: str
    function: Function
    cases: list[Node]
    share: float  # a guess at the longest piece's share of the whole test's work


class CallGraph:
    """Which function calls which, in a test and its own headers. It goes by names alone.

    A stored cut holds only while the same cases are found. So this class must keep its rules for
    the cuts that have the first form of digest, and `IndirectCallGraph` has the later rules.
    """

    def __init__(self, sources: list[Source], functions: list[Function]) -> None:
        self.sources = sources
        self.functions = functions
        self._overloads: dict[str, list[Function]] = {}  # by name
        self._calls: dict[Function, list[str]] = {}
        for function in self.functions:
            self._overloads.setdefault(function.name, []).append(function)
            self._calls[function] = list(self._called_names(function.body))
        self._work_by_name: dict[str, float] = {}

    def candidates(self) -> list[Candidate]:
        """Return the functions whose statements could become cases, the best split first."""
        times_called, depths = self._calls_from_main()
        whole_work = self._work_of_calls(["main"])
        found = []
        for name, times in times_called.items():
            for number, function in enumerate(self._overloads[name], 1):
                cases = list(self._cases(function.body))
                shares = [times * self._work_of(case) / whole_work for case in cases]
                # A case that called its own function would switch off the cases in there.
                if len(cases) < 2 or function in self.reached(cases):
                    continue
                common_share = max(1 - sum(shares), 0)  # the work that every piece would repeat
                if common_share + max(shares) >= _LARGEST_USEFUL_SHARE:
                    continue
                certain = [case for case in cases if not _is_under_if_constexpr(case, function)]
                pieces = min(len(certain) or 1, _ASSUMED_PIECES)
                longest_piece = common_share + max(*shares, sum(shares) / pieces)
                label = name
                if number > 1:
                    label = f"{name} #{number}"
                penalty = _PENALTY_PER_LEVEL ** depths[name]
                found.append(Candidate(label, function, cases, longest_piece * penalty))
        return sorted(found, key=lambda candidate: candidate.share)

    def reached(self, nodes: Iterable[Node]) -> list[Function]:
        """Return the test's own functions that this code calls, directly or through others."""
        names: list[str] = []
        for node in nodes:
            names += self._called_names(node)
        names = list(dict.fromkeys(names))
        found: list[Function] = []
        for name in names:  # the list grows during the loop
            for function in self._overloads.get(name, ()):
                found.append(function)
                names += sorted(set(self._calls[function]).difference(names))
        return found

    def _cases(self, parent: Node) -> Iterator[Node]:
        """Yield the statements under `parent`, also in loops and branches, that could be cases."""
        for node in self._compiled_children(parent):
            if self._is_case(node):
                yield node
            elif _HOLDS_STATEMENTS.fullmatch(node.type):
                inner_cases = list(self._cases(node))
                is_bare_block = node.type == parent.type == "compound_statement"
                if inner_cases:
                    yield from inner_cases
                elif is_bare_block and self._looks_like_test(node):
                    yield node

    def _is_case(self, statement: Node) -> bool:
        """Return whether a statement is a call of the test's own code that could be a case."""
        if statement.type != "expression_statement" or not _keeps_no_result(statement):
            return False
        return self._looks_like_test(statement) and bool(self.reached([statement]))

    def _looks_like_test(self, statement: Node) -> bool:
        """Return whether a statement does some work, and also seems to check or report a result.

        A statement that checks nothing may prepare data for the others, so it stays in every piece.
        """
        if not self._work_of(statement) or has_directive(statement):
            return False
        if any(child.type == "assignment_expression" for child in statement.named_children):
            return True
        code = [statement, *(function.body for function in self.reached([statement]))]
        return any(_SIGN_OF_A_CHECK.search(text(part)) for part in code)

    def _compiled_children(self, parent: Node) -> list[Node]:
        """Return a node's children, without the branch of an #ifdef that is surely not compiled."""
        children = parent.named_children
        if parent.type != "preproc_ifdef" or self._may_be_defined(field_text(parent, "name")):
            return children
        else_branch = parent.child_by_field_name("alternative")
        if parent.children[0].type == "#ifndef":
            return [child for child in children if child != else_branch]
        return [child for child in children if child == else_branch]

    def _may_be_defined(self, macro: str) -> bool:
        """Return whether the compiler, a #define or a -D in the test may define the macro."""
        if macro.startswith(("_", "SYCL_")):
            return True
        definition = re.compile(rb"(define\s+|-D\s*)%s\b" % re.escape(macro.encode()))
        return any(definition.search(source.text) for source in self.sources)

    def _called_names(self, root: Node) -> Iterator[str]:
        """Yield the name of the called function for each call that is written under `root`."""
        for call in self._call_expressions(root):
            yield last_name(call.child_by_field_name("function"))

    def _call_expressions(self, root: Node) -> Iterator[Node]:
        """Yield the calls that are written under `root`, and that may be compiled."""
        pending = [root]
        while pending:
            node = pending.pop()
            if node.type == "call_expression":
                yield node
            if not named_lambda(node):  # which counts as a function of its own
                pending += self._compiled_children(node)

    @cached_property
    def _launches_kernels(self) -> bool:
        """Return whether any function of the test launches a kernel."""
        for names in self._calls.values():
            if any(LAUNCH_FUNCTION.fullmatch(name) for name in names):
                return True
        return False

    def _work_of(self, node: Node) -> float:
        """Estimate the work that a statement does, as the number of kernels that it launches."""
        return self._work_of_calls(list(self._called_names(node)))

    def _work_of_calls(self, names: list[str]) -> float:
        """Estimate how many kernel launches result from calling each of the named functions.

        In a test with no kernel, count the calls of the test's own innermost functions instead.
        """
        for name in names:
            if name in self._overloads and name not in self._work_by_name:
                self._work_by_name[name] = 0  # in case the function is recursive
                work = max(self._work_of_calls(self._calls[one]) for one in self._overloads[name])
                if not work and not self._launches_kernels:
                    work = 1
                self._work_by_name[name] = work
        total = 0.0
        for name in names:
            if self._work_by_name.get(name):
                total += self._work_by_name[name]
            elif LAUNCH_FUNCTION.fullmatch(name):
                total += 1
        return total

    def _calls_from_main(self) -> tuple[dict[str, float], dict[str, int]]:
        """Return how often `main` calls each function, and at what least depth, both by name.

        Count indirect calls too. Leave out the functions that do no work.
        """
        times_called: dict[str, float] = {}
        depths: dict[str, int] = {}
        level = {"main": 1.0}
        for depth in range(_DEEPEST_LEVEL):
            next_level: dict[str, float] = {}
            for name, count in level.items():
                if name not in self._overloads or not self._work_of_calls([name]):
                    continue
                times_called[name] = times_called.get(name, 0) + count
                depths.setdefault(name, depth)
                # Of several overloads, assume the one that makes the most calls.
                calls = max((self._calls[one] for one in self._overloads[name]), key=len)
                for called in calls:
                    if called != name:
                        next_level[called] = next_level.get(called, 0) + count
            level = next_level
        return times_called, depths


def _keeps_no_result(statement: Node) -> bool:
    """Return whether a statement assigns nothing, or only adds its result to a verdict.

    `errors += test()` and `ok = test() && ok` add to a verdict, but `x = test()` does not.
    """
    for node in statement.named_children:
        if node.type != "assignment_expression":
            continue
        if field_text(node, "operator") in ("+=", "|=", "&="):
            return True
        right = node.child_by_field_name("right")
        if not right or field_text(node, "left") not in identifiers(right):
            return False
        return field_text(right, "operator") in ("&&", "||", "+")
    return True


def _is_under_if_constexpr(node: Node, function: Function) -> bool:
    """Return whether the node lies inside an `if constexpr` of the function."""
    while node.parent and node != function.body:
        node = node.parent
        if node.type == "if_statement" and node.children[1].type == "constexpr":
            return True
    return False
