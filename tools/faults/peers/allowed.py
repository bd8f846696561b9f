"""The only ways in which sycl-e2e may differ from a suite's own runner. Any other is a bug.

Each rule says whether it explains one difference. No rule lets a run be green in silence where
the own runner is red.
"""

import math
import re
from collections.abc import Callable

from faults.peers.differences import ABSENT, Difference, Round
from faults.peers.own import RED

# The catalogs name their cases so that these patterns tell each case's role.
PREREQUISITE = re.compile("prerequisite|set_up")
FIXTURE_TEST = re.compile("^(set_up|clean_up)")
DISCOVERED = re.compile("^(Inst/)?Found")

_NEEDS_STATE = {"needs_set", "needs_clean"}
_FAILS_ON_FLAKY = "pytest exited with code 7"  # pytest-rerunfailures, under --fail-on-flaky
_SPOILS_ITS_PROCESS = {"leak", "fail_at_exit"}


def goes_on_after_a_death(game: Round, difference: Difference) -> bool:
    """The own runner dies or stops early. We are red too, and go on in a new process."""
    truth = game.rest
    if difference.what == "more runs" and difference.case in game.suite.namesakes:
        # The own runner has stopped between the two, and its next run counts for neither.
        most = 2 * _most_attempts(game, difference.case)
        if game.whole.stopped_at and game.run.counts[difference.case] <= most:
            return True
    if game.run.code == 0 or not difference.case:
        return False
    if truth.died_outside and difference.case not in truth.verdicts:
        return True
    if {"stops early", "stops outside"} & set(game.suite.traits) and not truth.is_green:
        if game.our_verdict(difference.case) == "SKIPPED":
            return True
        if truth.failed_outside and not truth.counts[difference.case]:
            return True
    return bool(truth.stopped_at and game.acts_of(difference.case) & _NEEDS_STATE)


def refused_by_name(game: Round, difference: Difference) -> bool:
    """We exit 2, or call a case UNRESOLVED, and name the option, hook or property."""
    if game.run.code == 2:
        return _names_a_refusable(game, game.run.output)
    refused = _refused_cases(game)
    if difference.what == "false red":
        return bool(refused)
    if refused and "no-printer" in game.suite.features:  # A case's output may name another case.
        return game.our_verdict(difference.case) in ("FAIL", "UNRESOLVED")
    return game.run.code == 1 and difference.case in refused


def retried(game: Round, difference: Difference) -> bool:
    """A case that fails runs again, once for each retry."""
    name = difference.case
    # Under WILL_FAIL, the flake that the own runner was spared is a pass of a known failure.
    flaky = [other for other in game.plan.excused if "flaky" in game.acts_of(other)]
    cured = [other for other in flaky if game.our_verdict(other) == "XPASS"]
    if game.plan.retries and cured and (difference.what == "false red" or name in cured):
        return True
    if difference.what == "false red" and game.plan.retries:  # The own runner was spared the flake.
        return "FLAKYPASS" in game.run.output and _FAILS_ON_FLAKY in game.run.output
    if difference.what != "more runs" or not game.plan.retries:
        return False
    # lit's own --max-retries-per-test, too, retries a test that is expected to fail.
    is_lits_xfail = game.suite.kind == "lit" and game.own_verdict(name) == "xfail"
    is_blamed = _failed_outside(game) and game.our_verdict(name) == "FAIL"  # for a teardown
    if not (is_lits_xfail or is_blamed or _failed_once(game, name)):
        return False
    return game.run.counts[name] <= max(game.own_count(name), 1) * _most_attempts(game, name)


def known_failure_not_retried(game: Round, difference: Difference) -> bool:
    """A failure that is expected gets none of the retries that lit would give it."""
    if difference.what != "fewer runs" or game.suite.kind != "lit":
        return False
    name = difference.case
    is_expected = name in game.plan.excused and game.our_verdict(name) == "XFAIL"
    return is_expected and game.run.counts[name] == 1


def confirmed_alone(game: Round, difference: Difference) -> bool:
    """A failure in a process that CTest would not share runs again alone."""
    name = difference.case
    if difference.what != "more runs" or not _is_discovered(game, name):
        return False
    has_lost_a_case = any(_is_discovered(game, other) for other in _refused_cases(game))
    is_suspect = _failed_once(game, name) or _failed_outside(game) or has_lost_a_case
    return is_suspect and game.run.counts[name] <= game.own_count(name) * _most_attempts(game, name)


def searched_for_a_death(game: Round, difference: Difference) -> bool:
    """A program has died without naming a case, so halves of its cases run again."""
    name = difference.case
    if difference.what != "more runs" or name not in game.run.results:
        return False
    if "died without naming a case" not in game.run.results[name].output:
        return False
    halvings = math.ceil(math.log2(len(game.run.results)))
    forgiven = sum(_was_forgiven(game, other) for other in game.run.results)
    return game.run.counts[name] <= _most_attempts(game, name) + halvings + forgiven


def blamed_for_closing_the_output(game: Round, difference: Difference) -> bool:
    """A case has closed the standard output, and is blamed for the crash of a later case."""
    muted = [name for name in game.run.results if "mute" in game.acts_of(name)]
    blames = ["FAIL", "TIMEOUT"]
    if game.plan.excuse == "baseline":  # which was written from a run that had the same blame
        blames.append("XFAIL")
    is_blamed = any(game.our_verdict(name) in blames for name in muted)
    has_died = game.whole.stopped_at or game.whole.failed_outside
    if not (is_blamed and has_died and game.run.code == 1):
        return False
    return difference.what in ("false red", "more runs") or difference.case in muted


def run_again_without_a_failure(game: Round, difference: Difference) -> bool:
    """A failure was excused, or passed later, so the other cases of its process run again."""
    name = difference.case
    if difference.what != "more runs":
        return False
    processes = {act.process for act in game.run.log if act.name == name}
    neighbours = {act.name for act in game.run.log if act.process in processes}
    if game.suite.kind == "pytest":  # A case that fails in its set-up is not in the log.
        neighbours |= {other for other in game.plan.excused if not game.run.counts[other]}
    forgiven = [other for other in neighbours - {name} if _was_forgiven(game, other)]
    most = game.own_count(name) * (_most_attempts(game, name) + len(forgiven))
    if not _failed_once(game, name):
        most = game.own_count(name) * (1 + len(forgiven))
    return bool(forgiven) and game.run.counts[name] <= most


def prerequisite_in_a_new_process(game: Round, difference: Difference) -> bool:
    """A prerequisite runs again for a dependent case that needs a new process."""
    if difference.what != "more runs" or not PREREQUISITE.search(difference.case):
        return False
    has_failure = any(_failed_once(game, name) for name in game.run.results)
    return bool(game.plan.isolate) or has_failure


def fixture_test_runs_unselected(game: Round, difference: Difference) -> bool:
    """A set-up or clean-up test of a CTest fixture runs for each partition or retry."""
    if difference.what != "more runs" or not FIXTURE_TEST.search(difference.case):
        return False
    needs_more = game.plan.partitions > 1 or game.plan.retries > 0 or bool(game.plan.isolate)
    return game.suite.kind == "ctest" and needs_more


def failure_outside_the_cases(game: Round, difference: Difference) -> bool:
    """A failed set-up, a failed teardown or a leak is red for both, but is shown elsewhere."""
    if game.run.code == 0 or game.whole.is_green:
        return False
    # A case's failure can keep the own runner from a check that our other processes reach.
    if not (_failed_outside(game) or _logged_outside(game)):
        return False
    name = difference.case
    if difference.what in ("false red", "refusal"):
        return difference.what == "false red" or not game.run.log or _logged_outside(game)
    if difference.what.endswith("runs") and "rerunfailures" in game.suite.plugins:
        return True  # That plugin reruns whichever case is blamed.
    if difference.what == "more runs" and game.own_verdict(name) == "beside":
        return game.run.counts[name] == 1  # pytest gave this case the error, and never ran it.
    if not name or difference.what == "more runs":
        return False
    if game.own_verdict(name) == "beside" or game.acts_of(name) & _SPOILS_ITS_PROCESS:
        return True
    ours = game.our_verdict(name)
    if game.suite.kind == "pytest" and ours == "FAIL":  # pytest, too, blames the case before.
        died_outside = any(game.whole.verdicts[case] == "beside" for case in game.whole.stopped_at)
        return died_outside or "OutsideTheCases" in game.run.results[name].output
    if "no-printer" in game.suite.features and ours == "FAIL":  # Nothing says where it has died.
        return _logged_outside(game)
    if game.suite.kind == "catch2" and ours == "FAIL":  # The same, before its first line.
        return _logged_outside(game) and not game.run.counts
    return ours == "UNRESOLVED"


def teardown_is_not_rerun(game: Round, difference: Difference) -> bool:
    """pytest-rerunfailures runs a case again for a shared fixture's failed teardown. We are red."""
    if "rerunfailures" not in game.suite.plugins or game.run.code != 1:
        return False
    if not _logged_outside(game) or "a fixture's teardown failed" not in game.run.output:
        return False
    return difference.what == "false red" or game.own_verdict(difference.case) == "flaky"


def state_of_another_process(game: Round, difference: Difference) -> bool:
    """A verdict depends on what another case left, and our header tells of other processes."""
    if "processes" not in game.run.header.lower():
        return False
    end_may_differ = "stateful end" in game.suite.traits and _is_spread(game)
    if difference.what == "false green":
        if _is_red_outside_the_cases(game) and not end_may_differ:
            return False
        if game.rest.code == 0 or not (game.rest.red_cases or end_may_differ):
            return False
        blamed = [name for name in game.rest.red_cases if game.own_verdict(name) != "beside"]
        return all(_depends_on_process(game, name) for name in blamed)
    if difference.own == "beside":
        return end_may_differ
    if difference.what == "false red":
        red_cases = game.our_red_cases
        return bool(red_cases) and all(_depends_on_process(game, name) for name in red_cases)
    if difference.what == "fewer runs" and "rerunfailures" in game.suite.plugins:
        has_run = game.run.counts[difference.case] > 0  # Only the own runner had to run it again.
        return has_run and _depends_on_process(game, difference.case)
    return difference.what == "verdict" and _depends_on_process(game, difference.case)


def spoiled_by_an_excused_case(game: Round, difference: Difference) -> bool:
    """A case fails for what an excused case has left, as it does in the own runner's whole run."""
    if not game.plan.excused or difference.what not in ("verdict", "false red"):
        return False
    names = _cases_in_question(game, difference)
    for name in names:
        fails_in_both = game.whole.verdicts.get(name) == "fail" and game.our_verdict(name) == "FAIL"
        if not (fails_in_both and "needs_clean" in game.acts_of(name)):
            return False
    return bool(names)


def passed_too_late(game: Round, difference: Difference) -> bool:
    """A test exits with 0 while lit kills it. lit calls that a pass, and we call it a timeout."""
    if game.suite.kind != "lit" or difference.what not in ("verdict", "false red"):
        return False
    names = _cases_in_question(game, difference)
    for name in names:
        if "hang" not in game.acts_of(name) or game.our_verdict(name) != "TIMEOUT":
            return False
    return bool(names)


def nothing_but_skips(game: Round, difference: Difference) -> bool:
    """We exit 2 if every case was skipped, unless --allow-empty-runs is given."""
    if not game.whole.only_skipped or game.whole.failed_outside:
        return False
    if difference.what == "false green":  # Catch2 and pytest have an exit code for an empty run.
        return game.plan.allow_empty and bool(game.whole.verdicts)
    # `merge` is not given the flag.
    return difference.what == "refusal" and (not game.plan.allow_empty or game.plan.partitions > 1)


def only_excused_deaths(game: Round, difference: Difference) -> bool:
    """Every selected case kills its process and is excused, so no process reaches its end."""
    if difference.what != "false green" or game.rest.verdicts or not game.rest.failed_outside:
        return False
    return bool(game.run.results) and set(game.run.results) <= set(game.whole.stopped_at)


def gate_under_partitions(game: Round, difference: Difference) -> bool:
    """No partition sees the whole run, so a gate on the whole run is refused or red."""
    is_gated = "gate" in game.suite.traits and game.plan.partitions > 1
    return is_gated and difference.what in ("refusal", "false red")


def baseline_only_at_merge(game: Round, difference: Difference) -> bool:
    """`merge` cannot know that a failure which it excuses explains the exit code of its process."""
    if difference.what != "false red" or game.plan.excuse != "baseline at merge":
        return False
    if game.suite.kind in ("pytest", "gtest", "catch2"):
        return bool(game.plan.excused)
    return any(_is_discovered(game, name) or "Tests/" in name for name in game.plan.excused)


RULES: list[Callable[[Round, Difference], bool]] = [
    refused_by_name,
    retried,
    known_failure_not_retried,
    confirmed_alone,
    searched_for_a_death,
    run_again_without_a_failure,
    prerequisite_in_a_new_process,
    fixture_test_runs_unselected,
    goes_on_after_a_death,
    failure_outside_the_cases,
    teardown_is_not_rerun,
    state_of_another_process,
    spoiled_by_an_excused_case,
    passed_too_late,
    nothing_but_skips,
    only_excused_deaths,
    gate_under_partitions,
    baseline_only_at_merge,
    blamed_for_closing_the_output,
]


def rule_for(game: Round, difference: Difference) -> str | None:
    """Return the name of the first rule that allows the difference, or None if it is a bug."""
    for rule in RULES:
        if rule(game, difference):
            return rule.__name__.replace("_", " ")
    return None


def _cases_in_question(game: Round, difference: Difference) -> list[str]:
    """Return the difference's case, or all our red cases if it is about the whole run."""
    if difference.case:
        return [difference.case]
    return game.our_red_cases


def _names_a_refusable(game: Round, text: str) -> bool:
    return any(name.lower() in text.lower() for name in game.suite.refusable)


def _refused_cases(game: Round) -> list[str]:
    return [
        name
        for name, result in game.run.results.items()
        if result.verdict == "UNRESOLVED" and _names_a_refusable(game, result.output)
    ]


def _is_discovered(game: Round, name: str) -> bool:
    return game.suite.kind == "ctest" and bool(DISCOVERED.search(name))


def _most_attempts(game: Round, name: str) -> int:
    attempts = 1 + game.plan.retries
    if _is_discovered(game, name):
        attempts += 1
    return attempts


def _failed_once(game: Round, name: str) -> bool:
    """Return whether the case had a reason to fail under sycl-e2e."""
    if game.whole.verdicts.get(name, ABSENT) in RED or game.own_verdict(name) in RED:
        return True
    acts = game.acts_of(name)
    # CTest sees only the exit code, and the text that stands for a skip.
    if _is_discovered(game, name) and acts & {"exit0", "quit0", "fail_and_print_skipped"}:
        return True
    return "flaky" in acts or bool(acts & _NEEDS_STATE)


def _was_forgiven(game: Round, name: str) -> bool:
    """Return whether the case failed under sycl-e2e, and yet does not make the run red."""
    verdict = game.our_verdict(name)
    if name in game.plan.excused or verdict == "FLAKYPASS":
        return True
    is_green_alone = _is_discovered(game, name) and verdict in ("PASS", "UNSUPPORTED")
    return is_green_alone and _failed_once(game, name)


def _logged_outside(game: Round) -> bool:
    return any(act.what == "outside" for act in game.run.log)


def _failed_outside(game: Round) -> bool:
    return game.whole.failed_outside or game.rest.failed_outside


def _is_red_outside_the_cases(game: Round) -> bool:
    if game.suite.kind == "ctest":  # It may call such a failure a skip, or not notice a leak.
        return "beside" in game.rest.verdicts.values()
    return game.rest.failed_outside


def _is_spread(game: Round) -> bool:
    plan = game.plan
    return plan.workers > 1 or plan.partitions > 1 or bool(plan.isolate) or plan.retries > 0


def _passed_only_alone(game: Round, name: str) -> bool:
    """Return whether the run warned of a flake, which looks like a case that needs clean state."""
    warning = f"{name} failed in a shared process, and not alone"
    return "flaky" in game.acts_of(name) and warning in game.run.output


def _passed_only_in_company(game: Round, name: str) -> bool:
    """Return whether the case found the state that it needs, in a process that may be shared."""
    setters = {act.process for act in game.run.log if act.what == "set"}
    own = {act.process for act in game.run.log if act.name == name and act.what == "needs_set"}
    return bool(own & setters) and game.plan.isolate != "case"


def _depends_on_process(game: Round, name: str) -> bool:
    acts = game.acts_of(name)
    if _is_discovered(game, name):
        return _passed_only_alone(game, name) or _passed_only_in_company(game, name)
    has_new_process = _is_spread(game) or bool(game.whole.stopped_at)
    return bool(acts & _NEEDS_STATE) and has_new_process
