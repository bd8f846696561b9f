"""A baseline excuses what it lists, and every other difference is red."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from conftest import ROOT
from made_records import case, run
from sycl_e2e.errors import UsageError
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Reason, Verdict
from sycl_e2e.results.baseline import baseline_of, compare_record, without_baseline
from sycl_e2e.results.record import Doubt
from sycl_e2e.store import baseline_file

HEADER = "# sycl-e2e baseline, version 1\n"
ENDINGS = {
    "pass": {},
    "flaky": {"verdict": Verdict.FLAKYPASS},
    "quarantined": {"verdict": Verdict.QUARANTINED, "excuse": "Quarantined (BUG-1): a race"},
    "known": {"verdict": Verdict.XFAIL, "excuse": "Known failure: a bug"},
    "xfail": {"verdict": Verdict.XFAIL},
    "skip": {"verdict": Verdict.UNSUPPORTED, "output": "no fp64"},
    "fail": {"verdict": Verdict.FAIL, "reason": Reason.WRONG_RESULT, "output": "got 3"},
    "crash": {"verdict": Verdict.FAIL, "reason": Reason.CRASH},
    "build": {"verdict": Verdict.FAIL, "reason": Reason.BUILD_ERROR},
    "hang": {"verdict": Verdict.TIMEOUT, "reason": Reason.TIMEOUT},
    "broken": {"verdict": Verdict.UNRESOLVED, "reason": Reason.BROKEN_TEST},
    "xpass": {"verdict": Verdict.XPASS},
    "lost": {"verdict": Verdict.UNRESOLVED, "reason": Reason.NO_DEVICE},
    "unrun": {"verdict": Verdict.SKIPPED},
}
FAILED_ONCE = {"flaky", "quarantined", "known"}
LIKE_A_PASS = {"pass", *FAILED_ONCE}
AGREEING = {
    **dict.fromkeys([*LIKE_A_PASS, "lost"], LIKE_A_PASS),
    **{way: {way, *FAILED_ONCE} for way in ("fail", "crash", "build", "hang", "broken", "xpass")},
    "xfail": {"xfail", *LIKE_A_PASS},
    "skip": {"skip"},
}


def record(*results, **fields):
    return run([list(results)], **fields)


def ended(way, name="a.py::t", device="cuda:gpu:0"):
    return case(name, device=device, **ENDINGS[way])


def is_green(before, after):
    return compare_record(baseline_of(before), after).green


@pytest.mark.parametrize("before", sorted(AGREEING))
def test_only_the_same_ending_is_green_and_a_comparison_can_be_undone(before):
    baseline = baseline_of(record(ended(before)))
    green = set()
    for way in ENDINGS:
        compared = compare_record(baseline, record(ended(way)))
        assert without_baseline(compared).cases == record(ended(way)).cases
        if compared.green:
            green.add(way)
    assert green == AGREEING[before]


def test_a_new_case_is_no_difference_and_cannot_stand_in_for_a_vanished_one():
    kept, gone, new = (ended("pass", f"a.py::{name}") for name in ("kept", "gone", "new"))
    assert is_green(record(kept, gone), record(kept, gone, new))
    assert not is_green(record(kept, gone), record(kept, new))
    assert not is_green(record(kept, ended("skip", "b.py::t")), record(kept))
    assert is_green(record(kept, gone), record(kept, left_out=[gone.id]))


def test_a_case_is_missed_only_where_the_run_has_searched():
    kept = ended("pass", "s :: a/1.test")
    before = record(kept, ended("pass", "s :: b/2.test"))
    for folder, green in {"s :: a": True, "t :: .": True, "s :: b": False, "s :: .": False}.items():
        assert is_green(before, record(kept, searched=[CaseId(folder)])) == green, folder


def test_an_entry_is_for_its_kind_of_device_unless_two_devices_are_alike():
    first, second, cpu = "cuda:gpu:0", "cuda:gpu:1", "opencl:cpu:0"
    on_first, on_second, on_cpu = (ended("fail", device=name) for name in (first, second, cpu))
    assert is_green(record(on_first), record(on_second))
    assert not is_green(record(on_first), record(on_cpu))
    assert not is_green(record(ended("pass")), record(ended("pass", device=cpu)))
    both = record(on_first, ended("pass", device=second))
    assert is_green(both, both)
    assert not is_green(both, record(on_first, on_second))
    mixed_pool = record(on_first, ended("pass", "b.py::t", cpu), pooled=True)
    assert is_green(mixed_pool, record(on_cpu, ended("pass", "b.py::t", first)))


def test_problems_doubts_and_stops_are_not_excused():
    failed = ended("fail")
    doubt = Doubt("the program exited with code 1", failed.device, [failed.id])
    for fields in ({"problems": ["a leak"]}, {"stopped": "interrupted"}, {"doubts": [doubt]}):
        before = record(failed, **fields)
        compared = compare_record(baseline_of(before), before)
        assert not compared.green
    assert "give --baseline to run as well" in compared.problems[0]


@given(st.dictionaries(st.text(min_size=1), st.sampled_from(sorted(AGREEING)), min_size=1))
def test_any_id_survives_the_file(tmp_path_factory, endings):
    path = tmp_path_factory.getbasetemp() / "any.txt"
    baseline = baseline_of(record(*(ended(way, name) for name, way in endings.items())))
    path.write_bytes(baseline_file.encode(baseline))
    assert baseline_file.load(path) == baseline
    lines = path.read_text().splitlines()
    assert lines == sorted(lines)


@pytest.mark.parametrize(
    ("encoding", "line_end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-8", " \t\n\n")]
)
def test_a_file_of_version_1_is_read_however_an_editor_has_saved_it(tmp_path, encoding, line_end):
    frozen = (ROOT / "tests/formats/v1/baseline.txt").read_bytes()
    (tmp_path / "b.txt").write_bytes(frozen.decode().replace("\n", line_end).encode(encoding))
    baseline = baseline_file.load(tmp_path / "b.txt")
    assert baseline.entry_for(CaseId("e2e :: Basic/größe.cpp"), "opencl:cpu:0") == "FAIL"
    assert baseline_file.encode(baseline) == frozen


def test_a_new_case_in_a_large_file_changes_one_short_line():
    results = [ended("pass", f"a.py::t{number}") for number in range(1000)]
    old, new = (baseline_file.encode(baseline_of(record(*some))) for some in (results[1:], results))
    (changed,) = set(new.splitlines()) - set(old.splitlines())
    assert len(changed) < 200


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("FAIL * a", ":1: this is not a baseline"),
        (HEADER.replace("1", "2"), ":1: .*upgrade"),
        (HEADER + "\nFailed * a", ":3: .*'Failed'; use one of FAIL"),
        (HEADER + "FAIL a.py::t", ":2: expected 'FAIL DEVICE ID'"),
        (HEADER + "FAIL s :: a.test", ":2: 's' is not a device"),
        (HEADER + "FAIL * a\nCRASH * a", ":3: an earlier line lists a as FAIL"),
        (HEADER + 'FAIL * "a', ":2: .*JSON string"),
        (HEADER + "passed 12 a.py", ":2: '12' is not a digest"),
        (HEADER + "device gpu", ":2: expected one kind of device"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(tmp_path, text, error):
    (tmp_path / "b.txt").write_text(text)
    with pytest.raises(UsageError, match="b.txt" + error):
        baseline_file.load(tmp_path / "b.txt")


def test_a_device_is_written_only_if_it_can_be_read_again(tmp_path):
    alike = [f"level_zero:gpu:arch-intel_gpu_{name}" for name in ("pvc", "dg2")]
    failures = [case("a.py::t", verdict=Verdict.FAIL, device=name) for name in (*alike, "a card")]
    baseline = baseline_of(run([failures[:2]]))
    (tmp_path / "b.txt").write_bytes(baseline_file.encode(baseline))
    assert baseline_file.load(tmp_path / "b.txt") == baseline
    with pytest.raises(UsageError, match="cannot name the device 'a card'"):
        baseline_file.encode(baseline_of(run([failures])))


def test_the_commands_hold_a_lit_suite_to_its_baseline(cli):
    tests = {"a/1.test": "RUN: true", "a/2.test": "RUN: false", "b/3.test": "RUN: true"}
    cli.lit_suite(tests | {"b/4.test": "REQUIRES: absent\nRUN: true"})
    cli("run", "s", "-j1", "--record=first.json", code=1)
    assert "is an input" in cli("baseline", "first.json", "-o", "first.json", code=2)
    cli("baseline", "first.json", "-o", "b.txt")
    held = ("-j1", "--baseline=b.txt")
    assert "is an input" in cli("run", "s", *held, "-o", "b.txt", code=2)
    cli("merge", "first.json", "--baseline=b.txt")
    for part in (1, 2):
        cli("run", "s", *held, f"--partition={part}/2", f"--record={part}.json")
    cli("merge", "1.json", "2.json")
    assert "all partitions" in cli("baseline", "1.json", "-o", "again.txt", code=2)
    cli("baseline", "1.json", "2.json", "-o", "again.txt")
    assert (cli / "again.txt").read_text() == (cli / "b.txt").read_text()
    cli("run", "s", *held, "--filter=2.test")
    (cli / "s/b/3.test").unlink()
    cli("run", "s/a", *held)
    assert "1 passing case vanished from s :: b/" in cli("run", "s/b", *held, code=1)
    cli("run", "s", "-j1", "--max-failures=1", "--record=stopped.json", code=1)
    assert "stopped" in cli("baseline", "stopped.json", "-o", "b.txt", code=2)


def test_an_excused_failure_does_not_hide_a_failed_exit(cli):
    source = """
        import atexit, os
        def test_bad(): assert False
        def test_good():
            if os.getenv("LEAK"): atexit.register(os._exit, 1)
        """
    cli.write("t/test_a.py", source)
    cli("run", "t", "-j1", "--record=first.json", code=1)
    cli("baseline", "first.json", "-o", "b.txt")
    held = ("t", "-j1", "--baseline=b.txt")
    assert sorted(cli.verdicts(*held).values()) == ["PASS", "XFAIL"]
    cli("run", *held, env={"LEAK": "1"}, code=1)
    cli.write("t/test_a.py", source.replace("test_good", "test_renamed"))
    assert "vanished" in cli("run", *held, code=1)
