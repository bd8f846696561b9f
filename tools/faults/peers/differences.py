"""Lists the differences between what the own runner said and what sycl-e2e said."""

from collections.abc import Iterator
from dataclasses import dataclass

from faults.peers.commands import Act
from faults.peers.ours import GREEN, Plan, Run
from faults.peers.own import Truth
from faults.peers.suite import Suite

ABSENT = "nothing"
_AGREEING = {
    ABSENT: (ABSENT, "UNSUPPORTED"),  # Neither ran it, as with a case that is disabled.
    "pass": ("PASS", "FLAKYPASS"),
    "flaky": ("FLAKYPASS",),
    "skip": ("UNSUPPORTED",),
    "xfail": ("XFAIL",),
    "tolerated": ("PASS", "XFAIL"),
    "fail": ("FAIL", "TIMEOUT", "XPASS"),
    "beside": ("FAIL", "UNRESOLVED"),
    "broken": ("FAIL", "XPASS", "UNRESOLVED", "SKIPPED"),
    "uncollected": ("FAIL", "UNRESOLVED"),
    "excused": ("XFAIL", "QUARANTINED"),
}


@dataclass
class Round:
    """Both sides of a round. `whole` is of every case, and `rest` is without the excused ones."""

    suite: Suite
    plan: Plan
    whole: Truth
    rest: Truth
    run: Run

    def own_verdict(self, name: str) -> str:
        if name not in self.plan.excused:
            return self.rest.verdicts.get(name, ABSENT)
        if self.plan.excuse == "baseline at merge":
            return "fail"
        return "excused"

    def our_verdict(self, name: str) -> str:
        if name in self.run.results:
            return self.run.results[name].verdict
        return ABSENT

    def own_count(self, name: str) -> int:
        if name in self.plan.excused:
            return self.whole.counts[name]
        return self.rest.counts[name]

    def acts_of(self, name: str) -> set[str]:
        """Return what the case did, under either runner."""
        return {act.what for act in self.whole.log + self.run.log if act.name == name}

    @property
    def our_red_cases(self) -> list[str]:
        red = [name for name, result in self.run.results.items() if result.verdict not in GREEN]
        return [name for name in red if name not in self.plan.excused or self.differs(name)]

    def differs(self, name: str) -> bool:
        return self.our_verdict(name) not in _AGREEING[self.own_verdict(name)]


@dataclass
class Difference:
    """`what` is `verdict`, `more runs` or `fewer runs` of a case, or else is about the whole run:

    `false green`, `false red`, `refusal` (exit code 2), `exit code` (any other), `order`,
    `output`.
    """

    what: str
    case: str
    own: str
    ours: str

    def __str__(self) -> str:
        return f"{self.what} {self.case}: its own runner has {self.own}, and we have {self.ours}"


def find(game: Round) -> Iterator[Difference]:
    """Yield each difference, whether or not it is allowed."""
    yield from _of_exit_codes(game)
    if game.run.code == 2 and not game.run.results:
        return
    for name in dict.fromkeys([*game.rest.verdicts, *game.plan.excused, *game.run.results]):
        if game.differs(name):
            yield Difference("verdict", name, game.own_verdict(name), game.our_verdict(name))
    for name in game.whole.counts | game.rest.counts | game.run.counts:
        own, ours = game.own_count(name), game.run.counts[name]
        if ours > own:
            yield Difference("more runs", name, str(own), str(ours))
        if ours < own:
            yield Difference("fewer runs", name, str(own), str(ours))
    our_output = game.run.output + "".join(result.output for result in game.run.results.values())
    for text in game.suite.shown:
        if text in game.rest.output and text not in our_output and not game.run.left_cases_unrun:
            yield Difference("output", "", text, ABSENT)
    if _must_keep_order(game):
        own_order = _order(game.whole.log, game.run.log)
        our_order = _order(game.run.log, game.whole.log)
        if own_order != our_order:
            yield Difference("order", "", str(own_order), str(our_order))


def _of_exit_codes(game: Round) -> Iterator[Difference]:
    truth, run = game.rest, game.run
    own = f"exit code {truth.code} and red cases {truth.red_cases}"
    ours = f"exit code {run.code} after {run.codes}"
    own_refused = truth.code != 0 and set(truth.verdicts.values()) <= {"skip", "uncollected"}
    if run.code not in (0, 1, 2):
        yield Difference("exit code", "", own, ours)
    elif run.code == 2 and not own_refused:
        yield Difference("refusal", "", own, ours)
    elif run.code == 1 and truth.is_green:
        yield Difference("false red", "", own, ours)
    elif run.code == 0 and not truth.is_green:
        yield Difference("false green", "", own, ours)
    elif run.code == 0 and any(run.codes) and game.plan.excuse != "baseline at merge":
        yield Difference("exit code", "", own, ours)


def _must_keep_order(game: Round) -> bool:
    plan = game.plan
    if game.suite.kind != "pytest" or "unordered" in game.suite.traits or game.whole.stopped_at:
        return False
    return plan.workers == plan.partitions == 1 and not plan.excused


def _order(log: list[Act], other_log: list[Act]) -> list[str]:
    """Return the cases that are in both logs, in the order in which they first ran in `log`."""
    in_other = {act.name for act in other_log if act.what != "outside"}
    return list(dict.fromkeys(act.name for act in log if act.name in in_other))
