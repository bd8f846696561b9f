"""Plays one round: makes a suite, runs it both ways, and judges the differences."""

import os
import random
import shutil
import tempfile
import traceback
from dataclasses import dataclass, field
from pathlib import Path

from faults.peers import allowed, differences, ours, own
from faults.peers.suite import KINDS, Suite, generate

# A case with one of these acts may pass in another process, so it gets no excuse.
_UNSTEADY = {"needs_set", "needs_clean", "leak", "fail_at_exit"}


@dataclass(frozen=True)
class Options:
    kind: str | None
    features: list[str]
    keep: Path | None
    run_help: str  # the product's `run --help`, which says what flags it has


@dataclass
class Outcome:
    seed: int
    kind: str
    about: str = ""
    was_green: bool = False
    rules: set[str] = field(default_factory=set)
    bugs: list[str] = field(default_factory=list)
    cpu_seconds: float = 0


def play(seed: int, options: Options) -> Outcome:
    """Play the round of this seed. Its kind, if given, changes nothing else about the round."""
    started = sum(os.times()[:4])
    rng = random.Random(seed)
    drawn_kind = rng.choices(list(KINDS), list(KINDS.values()))[0]
    outcome = Outcome(seed, options.kind or drawn_kind)
    suite = generate(outcome.kind, rng, options.features)
    outcome.about = f"{', '.join(suite.features)}; planted {suite.planted}"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        try:
            _judge(_run_both(suite, folder / "suite", rng, options), outcome)
        except Exception:
            outcome.bugs.append(f"the round itself failed: {traceback.format_exc()}")
        if outcome.bugs and options.keep:
            kept = options.keep / f"{outcome.kind}-{seed}"
            shutil.rmtree(kept, ignore_errors=True)
            shutil.copytree(folder, kept, symlinks=True)
        if bytecode := os.getenv("PYTHONPYCACHEPREFIX"):
            shutil.rmtree(f"{bytecode}{folder}", ignore_errors=True)
    outcome.cpu_seconds = sum(os.times()[:4]) - started
    return outcome


def _run_both(suite: Suite, root: Path, rng: random.Random, options: Options) -> differences.Round:
    plan = _draw_plan(suite, rng, options)
    whole = rest = own.ask(suite, root, [], flakes_spent=plan.retries > 0)
    if whole.only_skipped:
        plan.allow_empty = rng.random() < 0.5
    excusable = [name for name in whole.red_cases if _is_excusable(whole, name)]
    excusable = [name for name in excusable if name not in suite.namesakes]
    if plan.excuse.startswith("baseline"):
        knows_each_failure = excusable == whole.red_cases and not whole.died_outside
        if not knows_each_failure or _has_unsteady_case(whole) or whole.only_skipped:
            plan.excuse = "quarantine"
        elif not ours.make_baseline(suite, root, plan):
            plan.excuse = "quarantine"
            if not whole.failed_outside and not suite.refusable and whole.verdicts:
                raise RuntimeError("sycl-e2e could not write a baseline")
        else:
            skipped = [name for name, verdict in whole.verdicts.items() if verdict == "skip"]
            dropped = ours.drop_unresolved(root, skipped, suite)
            plan.excused = [name for name in excusable if name not in dropped]
    if plan.excuse in ("known_failures", "quarantine"):
        plan.excused = [name for name in excusable if rng.random() < 0.9]
    if plan.excused:
        rest = own.ask(suite, root, plan.excused, flakes_spent=plan.retries > 0)
    elif not plan.excuse.startswith("baseline"):
        plan.excuse = ""
    run = ours.run(suite, root, plan, list(whole.verdicts))
    return differences.Round(suite, plan, whole, rest, run)


def _draw_plan(suite: Suite, rng: random.Random, options: Options) -> ours.Plan:
    plan = ours.Plan(
        workers=rng.choice([1, 1, 1, 2, 2, 3]),
        partitions=rng.choice([1, 1, 1, 1, 1, 1, 2, 2, 3]),
        retries=rng.choice([0, 0, 0, 0, 1, 2]),
        isolate=rng.choice([""] * 18 + ["case", "test"]),
        allow_empty=rng.random() < 0.1,
        excuse=rng.choice(["", "", "known_failures", "known_failures", "quarantine", "quarantine"]),
    )
    baseline = rng.choice([""] * 21 + ["baseline", "baseline", "baseline at merge"])
    if any("flaky" in text for text in suite.files.values()):
        plan.retries = rng.choice([0, 1, 1, 2])
    if suite.kind == "pytest":  # Each of its processes takes long to start.
        plan.workers = min(plan.workers, 2)
        plan.partitions = min(plan.partitions, 2)
    if "hang" in suite.planted:
        plan.retries = 0  # Each attempt would wait for the timeout.
    if baseline and "--baseline" in options.run_help:
        plan.excuse = baseline
    if "--isolate" not in options.run_help:
        plan.isolate = ""
    return plan


def _is_excusable(truth: own.Truth, name: str) -> bool:
    """Return whether the case fails, whatever its process, in a way that an excuse can name."""
    acts = {act.what for act in truth.log if act.name == name}
    if "flaky" in acts and allowed.DISCOVERED.search(name):
        return False
    if "pass" in acts or acts & _UNSTEADY or name in truth.repeated:
        return False
    return truth.verdicts[name] == "fail"


def _has_unsteady_case(truth: own.Truth) -> bool:
    return any(act.what in _UNSTEADY for act in truth.log)


def _judge(game: differences.Round, outcome: Outcome) -> None:
    outcome.was_green = game.rest.is_green
    settings = [f"{name}={value}" for name, value in vars(game.plan).items() if value]
    outcome.about += f"; {' '.join(settings)}"
    if game.whole.stopped_at:
        outcome.rules.add("goes on after a death")
    for difference in differences.find(game):
        rule = allowed.rule_for(game, difference)
        if rule:
            outcome.rules.add(rule)
        else:
            outcome.bugs.append(str(difference))
