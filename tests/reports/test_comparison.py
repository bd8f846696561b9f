"""A run beside earlier ones, through `sycl-e2e report`."""

import contextlib

import pytest

from made_records import case, cases, device, run
from sycl_e2e.cli import report as command
from sycl_e2e.cli.flags import parser
from sycl_e2e.errors import UsageError
from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.results.merge import merge
from sycl_e2e.results.record import Build
from sycl_e2e.store import records


@pytest.fixture
def report(tmp_path, capsys):
    """Records among the arguments are saved first. Gives the output, by its headings."""

    def saved(record):
        (tmp_path / record.run).write_bytes(records.encode(record))
        return record.run

    def call(*args, code=0):
        words = [arg if isinstance(arg, str) else saved(arg) for arg in args]
        with contextlib.chdir(tmp_path):
            assert command.main(parser().parse_args(["report", *words])) == code
        found = {}
        for part in capsys.readouterr().out.split("\n\n"):
            title, *rows = part.splitlines()
            if title.startswith("Cases:"):
                found |= {line[:12].strip(": "): line[13:] for line in (title, *rows)}
            else:
                found[title.rstrip(":")] = [row.split() for row in rows[1:]]
        return found

    return call


def suite(build=2.0, a=0.1, b=0.1, more=(), **fields):
    return run([cases("a", 20, a), cases("b", 20, b), *more], build=build, **fields)


def test_it_names_what_newly_fails_what_was_mended_and_what_is_no_longer_run(report):
    def verdicts(**given):
        return run([[case(name, verdict=Verdict(word)) for name, word in given.items()]])

    then = verdicts(broke="PASS", mended="FAIL", still="FAIL", gone="PASS", dropped="FAIL")
    now = verdicts(broke="TIMEOUT", mended="PASS", still="FAIL", dropped="UNSUPPORTED", new="PASS")
    found = report(now, "--against", then)
    assert (found["Newly failing"], found["Mended"]) == ([["broke"]], [["mended"]])
    assert found["No longer run"] == [["dropped"], ["gone"]]


def test_compiling_and_running_change_apart(report):
    then, now = suite(), suite(build=6, b=0.02)
    found = report(now, "--against", then)
    assert ["compile", "2.00", "6.00", "3.00x", "a"] in found["Slower"]
    assert {row[0] for row in found["Slower"]} == {"compile"}
    assert ["run", "2.00", "0.40", "0.20x", "b"] in found["Faster"]


def test_fewer_workers_and_added_tests_are_no_slowdown_and_keep_the_trend(report):
    many = run(*([cases(test, 20)] for test in "ab"), build=2)
    added = suite(more=[cases("c", 500), [case("a/new", 9)]])
    found = report(added, "--against", many, "--fail-if-slower=1.1")
    assert not any(title.startswith(("Slower", "Faster")) for title in found)
    assert "over 40 shared cases." in found["Times"]
    assert "The runs differ in workers (2, now 1)." in found["Times"]
    trend = found["Trend, in seconds spent on 40 shared cases"]
    assert [(row[0], *row[2:4]) for row in trend] == [("1", "4.00", "4.00"), ("2", "4.00", "4.00")]


def test_another_cut_of_the_same_test_is_no_slowdown(report):
    def cut(count):
        members = cases("a", 24)
        return run([members[n::count] for n in range(count)], build=2, each=0.05)

    report(cut(8), "--against", cut(1), "--fail-if-slower=1.1")


def test_the_history_is_the_default_and_like_runs_are_preferred(report, tmp_path):
    (tmp_path / records.HISTORY).mkdir(parents=True)
    gpu, cpu = {"devices": [device()]}, {"devices": [device("cpu")]}
    for record in (suite(**gpu), suite(a=0.5, **cpu), run([cases("a", 1)], **gpu)):
        (tmp_path / records.HISTORY / f"{record.run}.json").write_bytes(records.encode(record))
    found = report(suite(a=0.5, **gpu), "--fail-if-slower=2", code=1)
    assert ["run", "2.00", "10.00", "5.00x", "a"] in found["More than 2 times as slow"]
    assert "differ" not in found["Times"] and "0 no longer run" in found["Verdicts"]


def test_a_change_of_compiler_is_said_and_gated(report):
    then, now = suite(devices=[device()]), suite(2.6, devices=[device(compiler="cc 2")])
    assert "compiler (cc 1, now cc 2)" in report(now, "--against", then)["Times"]
    report(now, "--against", then, "--fail-if-slower=1.4")
    found = report(now, "--against", then, "--fail-if-slower=1.2", code=1)
    assert found["More than 1.2 times as slow, with a change of compiler"]


def test_noise_is_neither_slower_nor_faster(report):
    noisy = [suite(a=seconds) for seconds in (0.05, 0.1, 0.2)]
    report(suite(a=0.2), "--against", *noisy, "--fail-if-slower=1.5")
    report(suite(a=0.5), "--against", *noisy, "--fail-if-slower=1.5", code=1)
    report(suite(b=0.01), "--against", suite(b=0.001), "--fail-if-slower=1.5")


def test_a_small_slowdown_of_every_test_fails_the_gate(report):
    then, now = (run([[case(f"t{n}", seconds)] for n in range(50)]) for seconds in (0.1, 0.2))
    found = report(now, "--against", then, "--fail-if-slower=1.5", code=1)
    assert [" ".join(row) for row in found["Slower"]] == ["run 5.00 10.00 2.00x all shared cases"]


def test_a_test_speaks_for_its_cases_but_hides_none_from_the_gate(report):
    def one_test(first, others):
        return run([[case("a/first", first), *cases("a", 9, others)]])

    then = one_test(1, 1)
    assert [row[-1] for row in report(one_test(2, 2), then)["Slower"]] == ["a"]
    assert [row[-1] for row in report(one_test(20, 2), then)["Slower"]] == ["a", "a/first"]
    found = report(one_test(4, 2), then, "--fail-if-slower=3", code=1)
    assert [row[-1] for row in found["More than 3 times as slow"]] == ["a/first"]


def test_a_killed_run_has_no_builds_and_so_is_no_baseline(report):
    whole = run([cases("a", 20)], [cases("b", 20)], build=2)
    killed = suite(shards=[], wall_seconds=None)
    report(suite(build=9), "--against", killed, whole, "--fail-if-slower=2", code=1)


def test_partitions_are_joined_on_both_sides(report):
    def parts(seconds):
        return [run([cases(t, 9, seconds)], partition=(n, 2)) for n, t in enumerate("ab", 1)]

    then, now = parts(0.1), parts(0.3)
    assert "18 shared cases" in report(*now, "--against", *then)["Times"]


def test_a_gate_with_nothing_to_compare_is_an_error(report):
    now = suite()
    for against in ([], ["--against", now], ["--against", run([cases("other", 3)])]):
        with pytest.raises(UsageError, match="--against"):
            report(now, *against, "--fail-if-slower=2")


def test_a_verdict_that_follows_the_device_is_no_flake(report):
    def runs(other):
        sides = [(other, Verdict.FAIL), (device(), Verdict.PASS)] * 2
        return [run([[case("a", verdict=v)]], devices=[d]) for d, v in sides]

    assert "Flaky in the history" in report(*runs(device()))
    assert "Flaky in the history" not in report(*runs(device("cpu")))


def night(failing=(), names="abcd", **fields):
    members = [
        [case(name, verdict=Verdict.FAIL if name in failing else Verdict.PASS)] for name in names
    ]
    return run(members, **{"devices": [device()], "selection": names} | fields)


@pytest.mark.parametrize(
    "now", [{"devices": [device("cpu")]}, {"names": "abc"}, {"wall_seconds": None}]
)
def test_another_device_a_rerun_or_a_killed_run_has_mended_and_dropped_nothing(report, now):
    then = night(failing="a")
    found = report(night(**now), "--against", then)
    assert not {"Mended", "No longer run", "Added"} & found.keys()
    assert "mended" not in found["Verdicts"]


def test_the_overall_ratio_is_said_and_added_tests_are_marked(report):
    then, now = (
        run([[case(f"t{n}", s)] for n in range(count)]) for s, count in ((1, 9), (1.4, 10))
    )
    found = report(now, "--against", then)
    assert found["Times"].startswith("1.40 times as long in all") and found["Added"] == [["t9"]]
    then, now = (run([[case("a", seconds)], [case("b", 0.1)]]) for seconds in (1, 3))
    assert " 1 slower and 0 faster" in report(now, "--against", then)["Times"]


def test_the_gate_sees_start_up_fixtures_and_new_timeouts(report):
    then = suite(build=0, startup=0.5)
    slow_fixture, hanging = suite(build=0, startup=0.5), suite(build=0, startup=0.5)
    slow_fixture.shards[0].builds.append(Build("a", "pytest", [], 3))
    hanging.cases[0].verdict = Verdict.TIMEOUT
    for now in (suite(build=0, startup=3.5), slow_fixture, hanging):
        report(now, "--against", then, "--fail-if-slower=1.3", code=1)
    report(suite(build=0, startup=1), "--against", then, "--fail-if-slower=1.3")


def test_a_red_run_stays_in_the_trend(report):
    runs = night(), night(failing="abc"), night()
    trend = report(*runs)["Trend, in seconds spent on 4 shared cases"]
    assert [row[4] for row in trend] == ["0", "3", "0"]


def test_a_folder_of_downloaded_records_is_a_history(report, tmp_path):
    for number, failing in enumerate(["", "a", "a"]):
        commit = {"commit": {"": f"c{number}"}}
        parts = [
            night(failing, names, partition=(k, 2), identity=commit, selected=list("abcd"))
            for k, names in enumerate(("ab", "cd"), 1)
        ]
        # The second night has lost a partition, and the third has its merged record too.
        for place, record in enumerate([parts, parts[:1], [*parts, merge(parts)]][number]):
            (tmp_path / f"jobs/{number}").mkdir(parents=True, exist_ok=True)
            (tmp_path / f"jobs/{number}/{place}.json").write_bytes(records.encode(record))
    (tmp_path / "jobs/other.json").write_text("{}")
    found = report("jobs")
    assert found["Cases"] == "3 passed, 1 failed" and found["Commit"] == "c2"
    assert len(found["Trend, in seconds spent on 3 shared cases"]) == 3


def test_advice_on_a_stopped_run_names_what_was_running(report):
    stopped = run([[case("long", 0, Verdict.SKIPPED)]], [cases("b", 2)], stopped="--max-time")
    stopped.shards[0].wall_seconds = stopped.wall_seconds = 30
    found = report(stopped)
    assert "long (30.0 s)" in found["Bottleneck"] and "too short" not in found["What to do"]
    killed = night(names="ab", selected=list("abc"), assigned=3, wall_seconds=None)
    killed.problems = [f"problem {n}" for n in range(14)]
    found = report(killed)
    assert found["No result"] == [["c"]] and "and 4 more" in found["Problems"]


def test_the_shard_that_overran_is_named_and_a_failed_case_can_be_the_longest(report):
    found = report(run([[case("a", 9), case("a/2", 9)]], [[case("b", 1)]], [[case("c", 1)]]))
    assert found["Overran"] == "a took 18.0 s in place of 1.0 s"
    found = report(run([[case("a", 9, Verdict.TIMEOUT)], [case("b", 1)]]))
    assert found["Longest"] == "a, 9.00 s (TIMEOUT)"


@pytest.mark.parametrize("count", [1, 2])
def test_a_merged_record_is_not_compared_with_its_own_parts(cli, count):
    cli.lit_suite({"a.test": "RUN: true", "b.test": "RUN: true"})
    parts = [f"{number}.json" for number in range(1, count + 1)]
    for number, part in enumerate(parts, 1):
        cli("run", "s", f"--partition={number}/{count}", f"--record={part}")
    cli("merge", *parts, "--record=all.json")
    assert "nothing to compare" in cli("report", "all.json", "--fail-if-slower=2", code=2)
