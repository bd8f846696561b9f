"""Learning that more workers do not help."""

import json

import pytest

from sycl_e2e.process import machine
from sycl_e2e.scheduling.worker_count import Timing, faster_with_fewer

MOST = machine.default_workers()
needs_two_cores = pytest.mark.skipif(MOST < 2, reason="the default is one worker here")


@pytest.mark.parametrize(
    ("timings", "expected"),
    [
        ([(16, 50), (16, 52), (8, 30), (4, 40)], 8),
        ([(16, 50), (16, 52), (8, 30), (8, 60), (8, 61), (4, 40)], 4),
        ([(16, 50), (8, 30)], None),  # one run may have met a cold cache
        ([(16, 50), (16, 20), (8, 30)], None),
        ([(16, 50), (16, 52), (8, 46)], None),
        ([(16, 2), (16, 2), (8, 1.1)], None),
        ([(16, 50), (16, 52), (32, 10)], None),
        ([], None),
    ],
)
def test_fewer_workers_must_be_clearly_faster(timings, expected):
    assert faster_with_fewer([Timing(*timing) for timing in timings], 16) == expected


def run_with_slow_defaults(cli, *one_worker_flags, env=None):
    """Make a history in which one worker has taken 10 s, and the default number 100 s."""
    cli("run", "s", "-j1", *one_worker_flags, env=env)
    cli("run", "s")
    cli("run", "s")
    for path in cli.path.glob(".sycl-e2e/runs/*.json"):
        record = json.loads(path.read_text())
        record["wall_seconds"] = 10 if record["workers"] == 1 else 100
        path.write_text(json.dumps(record))


@needs_two_cores
def test_a_run_takes_the_number_that_was_faster_unless_told(cli):
    cli.lit_suite({f"{n}.test": f"RUN: echo {n} >> %S/log" for n in range(6)})
    run_with_slow_defaults(cli)
    (cli / "s/log").unlink()
    assert f"using 1 worker, since {MOST} were slower" in cli("run", "s")
    assert sorted((cli / "s/log").read_text().split()) == list("012345")
    latest = cli.history()[-1]
    assert latest["workers"] == 1
    assert {shard["worker"] for shard in latest["shards"]} == {0}
    assert "were slower" not in cli("run", "s", f"-j{MOST}")
    assert cli.history()[-1]["workers"] == MOST
    assert "were slower" not in cli("run", "s", "--filter=[0-4].test")


@needs_two_cores
@pytest.mark.parametrize(
    ("flags", "env"),
    [(["--filter=0.test"], None), (["--whole"], None), ([], {"SKIP": "1"})],
    ids=["fewer cases", "other settings", "more unsupported"],
)
def test_a_run_of_other_work_teaches_nothing(cli, flags, env):
    config = "import os\nif 'SKIP' in os.environ: config.available_features.add('skip')"
    cli.lit_suite({"0.test": "RUN: true", "1.test": "UNSUPPORTED: skip\nRUN: true"}, config)
    run_with_slow_defaults(cli, *flags, env=env)
    assert "were slower" not in cli("run", "s")
    assert cli.history()[-1]["workers"] == MOST


@needs_two_cores
def test_workers_that_started_early_and_are_not_needed_run_nothing(cli):
    cli.write(
        "s/test_many.py",
        """
        import os, pytest

        @pytest.mark.parametrize("n", range(600))
        def test_it(n):
            with open("log", "a") as log:
                print(n, os.getpid(), file=log)
        """,
    )
    run_with_slow_defaults(cli)
    (cli / "log").unlink()
    said = cli("run", "s")
    assert "using 1 worker" in said and "Cases may run in different processes" in said
    numbers, processes = zip(*map(str.split, (cli / "log").read_text().splitlines()), strict=True)
    assert list(map(int, numbers)) == list(range(600))  # in pytest's own order
    assert len(set(processes)) == 1 and not cli.processes()
