"""The one layer that starts, watches, drains and kills children."""

import os
import sys

import psutil
import pytest

from conftest import eventually
from sycl_e2e.process import own
from sycl_e2e.process.commands import UNTIL_OUTPUT_CLOSES, Command, RunningCommand, run_tool


def run(script, timeout=0, **options):
    process = RunningCommand(Command(["sh", "-c", script], os.environ), timeout, **options)
    return b"".join(process.output()).decode(), process.ending


@pytest.mark.parametrize(
    ("script", "sentence"),
    [
        ("exit 3", "it exited with code 3"),
        ("kill -SEGV $$", "it was killed by SIGSEGV (Segmentation fault)"),
        ("exec sleep 1000", "it timed out after 2 s"),
    ],
)
def test_an_ending_has_one_wording(script, sentence):
    assert run(script, 2)[1].sentence("it") == sentence
    assert run_tool(["sh", "-c", script], timeout=2).ending.sentence("it") == sentence


def test_a_child_that_is_left_behind_is_waited_for_only_if_asked():
    assert (
        run("(sleep 0.3; echo late) & echo early", linger=UNTIL_OUTPUT_CLOSES)[0] == "early\nlate\n"
    )
    output, ending = run("sleep 1000 & echo $!")
    psutil.Process(int(output)).kill()
    assert ending.succeeded


def test_a_timeout_kills_the_children_that_hold_the_output():
    output, ending = run("sleep 1000 & echo $!", 2, linger=UNTIL_OUTPUT_CLOSES)
    assert ending.timed_out and not ending.succeeded

    def is_dead():
        try:
            return psutil.Process(int(output)).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    eventually(is_dead)


def test_all_the_output_of_a_program_arrives():
    assert len(run(f"{sys.executable} -c 'print(3_000_000 * \"x\")'")[0]) == 3_000_001


@pytest.mark.parametrize("given", [{}, {"OPENBLAS_NUM_THREADS": "4"}])
def test_a_test_inherits_only_what_the_user_has_set(monkeypatch, given):
    monkeypatch.setattr(os, "environ", dict(given))
    own.use_one_blas_thread()
    assert "OPENBLAS_NUM_THREADS" in os.environ and own.users_environment() == given
