"""Random cases, and what the manual says must become of them. It imports nothing of the product."""

import random
from dataclasses import dataclass

REASONS = {
    "wrong": "wrong result",
    "flaky": "wrong result",  # only the first time
    "crash": "crash",
    "hang": "timeout",
    "unbuildable": "build error",
}
SUBCASES = ("n=0", "n=1", "n=2")
_WEIGHTS = {
    "pass": 60,
    "skip": 8,
    "wrong": 10,
    "flaky": 8,
    "crash": 6,
    "unbuildable": 6,
    "hang": 0.3,
}


@dataclass(frozen=True)
class Excuse:
    """An entry of the config, for one case."""

    key: str  # known_failures or quarantine
    failure: str | None
    subcase: str | None

    def covers(self, reason: str, subcase: str | None) -> bool:
        usual = ["wrong result", "crash"] + ["timeout"] * (self.key == "quarantine")
        return reason in ([self.failure] if self.failure else usual) and self.subcase in (
            None,
            subcase,
        )


@dataclass(frozen=True)
class Planted:
    """A case whose behaviour is known. A kernel case misbehaves in the subcases `bad`."""

    name: str
    kind: str  # whole, split or kernel
    behaviour: str
    bad: tuple[str, ...]
    excuse: Excuse | None


def plant(rng: random.Random, name: str, kind: str) -> Planted:
    (behaviour,) = rng.choices(list(_WEIGHTS), list(_WEIGHTS.values()))
    if kind == "split" and behaviour == "skip":  # a whole file is unsupported, or none of it
        behaviour = "pass"
    twice = behaviour == "wrong" and rng.random() < 0.5
    bad = tuple(sorted(rng.sample(SUBCASES, 1 + twice))) if kind == "kernel" else ()
    excuse = None
    if rng.random() < (0.8 if behaviour in REASONS else 0.04):
        failure = rng.choice(
            [None, *[REASONS.get(behaviour)] * 4, rng.choice(list(REASONS.values()))]
        )
        subcase = rng.choice([None, None, bad[0], rng.choice(SUBCASES)]) if bad else None
        excuse = Excuse(rng.choice(["known_failures", "quarantine"]), failure, subcase)
    return Planted(name, kind, behaviour, bad, excuse)


def is_green(case: Planted, retries: int) -> bool:
    known = case.excuse is not None and case.excuse.key == "known_failures"
    if case.behaviour not in REASONS:
        return case.behaviour == "skip" or not known
    if all(_excused(case, subcase) for subcase in _failing(case)):
        return True
    return case.behaviour == "flaky" and retries > 0 and not known


def attempts(case: Planted, retries: int) -> int:
    """How often the case gets to where it misbehaves first, or would."""
    if case.behaviour in ("skip", "unbuildable"):
        return 0
    known = case.excuse is not None and case.excuse.key == "known_failures"
    never_retried = case.behaviour == "pass" or (case.behaviour == "hang" and case.kind != "kernel")
    if never_retried or (known and _excused(case, _failing(case)[0])):
        return 1
    return 1 + (min(retries, 1) if case.behaviour == "flaky" else retries)


def _failing(case: Planted) -> tuple[str | None, ...]:
    return case.bad if case.bad and case.behaviour != "unbuildable" else (None,)


def _excused(case: Planted, subcase: str | None) -> bool:
    return case.excuse is not None and case.excuse.covers(REASONS[case.behaviour], subcase)
