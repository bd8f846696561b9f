"""Bisects the passes of an LLVM optimiser, with its option -opt-bisect-limit."""

import dataclasses
import re
from typing import NamedTuple

from sycl_e2e.bisecting.bisector import Bisector, Failure
from sycl_e2e.bisecting.odds import MOST_DOUBT, runs_needed
from sycl_e2e.bisecting.search import Finding, Search
from sycl_e2e.bisecting.steps import Step
from sycl_e2e.bisecting.versions import Answer, how_sure

_NO_LIMIT = 2**30  # with this, every pass runs and is still listed
_RUNNING = re.compile(r"BISECT: running pass \((\d+)\) (.*?) on ")


class Optimiser(NamedTuple):
    """An optimiser whose passes a variable can limit."""

    owner: str
    variable: str
    value: str  # with a place for the limit
    reachable: str  # says where the variable works

    def limited(self, base: Step, limit: int) -> Step:
        """Return the step in which only the optimiser's first `limit` optional passes run."""
        name = f"{self.owner} with {'all' if limit == _NO_LIMIT else limit} passes"
        return base.with_variables(name, {self.variable: self.value.format(limit)})


DRIVER = Optimiser(
    "the driver", "CL_CONFIG_LLVM_OPTIONS", "-opt-bisect-limit={}", "in Intel's CPU runtime"
)
COMPILER = Optimiser(
    "the SYCL compiler",
    "CCC_OVERRIDE_OPTIONS",  # clang appends each word that follows a +
    "# +-Xarch_device +-mllvm=-opt-bisect-limit={}",
    "with --compiler or in RUN: lines",
)


def bad_pass(bisector: Bisector, base: Step, failure: Failure) -> Answer:
    """Name the first pass, of the driver or else of the compiler, with which the failure comes."""
    # The optimiser's list of passes is in the output, and may end up in the failure's message.
    failure = dataclasses.replace(failure, by_reason_only=True)
    obstacles = []
    for optimiser in (DRIVER, COMPILER):
        answer = _bad_pass_of(optimiser, bisector, base, failure)
        if answer.is_found:
            return answer
        obstacles += answer.lines
    return Answer([f"No pass can be named: {'; '.join(obstacles)}."], is_found=False)


def _bad_pass_of(optimiser: Optimiser, bisector: Bisector, base: Step, failure: Failure) -> Answer:
    owner, with_all = optimiser.owner, optimiser.limited(base, _NO_LIMIT)
    if bisector.judge(with_all, failure, runs_needed(failure.odds, MOST_DOUBT)) is not Finding.BAD:
        return Answer([f"the failure does not come while {owner} lists its passes"], is_found=False)
    outputs = "".join(one.output for one in bisector.seen[with_all.name].failures)
    names = {int(number): name for number, name in _RUNNING.findall(outputs)}
    if not names:
        why = f"the passes of {owner} cannot be reached, except {optimiser.reachable}"
        return Answer([why], is_found=False)
    search = Search(max(names), failure.odds)
    bisector.search(lambda limit: optimiser.limited(base, limit), search, failure)
    if search.good is None:
        return Answer([f"it fails with no optional pass of {owner}"], is_found=False)
    setting = f"{optimiser.variable}='{optimiser.value.format(search.good)}'"
    lines = [f"The case passes with {setting}.", how_sure(search)]
    if search.bad - search.good > 1:
        lines.append(f"It may be one of the skipped passes from {search.good + 1} on instead.")
    name = names.get(search.bad, "a pass whose name was not printed")
    return Answer([*lines, f"The first bad pass is {name}, number {search.bad} of {owner}"])
