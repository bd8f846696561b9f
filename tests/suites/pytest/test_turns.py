"""Many quick cases: workers collect beside the listing, and run several cases for one request."""

import textwrap
from collections import Counter

import pytest

QUICK = """
import os, time, pytest

def note(text):
    with open(os.environ["TEST_FOLDER"] + "/log", "a") as log:
        log.write(f"{text}\\n")

@pytest.mark.parametrize("n", range(600))
def test_it(n):
    note(n)
    print("from", n)
"""
# The pytest that lists can end only when both workers have started.
WAITS_FOR_WORKERS = """
import os, pathlib, time

def pytest_collection_finish(session):
    log = pathlib.Path("started")
    if not session.config.option.collectonly:
        with log.open("a") as file:
            file.write(os.environ.get("PYTEST_XDIST_WORKER", "only") + "\\n")
    elif os.getenv("WAIT"):
        deadline = time.monotonic() + 60
        while not (log.exists() and len(log.read_text().split()) == 2):
            assert time.monotonic() < deadline
            time.sleep(0.05)
"""


def quick_suite(cli, more=""):
    cli.write("test_a.py", QUICK + textwrap.indent(textwrap.dedent(more), "    "))


def times_run(cli):
    return Counter(map(int, (cli / "log").read_text().split()))


def test_a_fault_in_the_middle_of_a_turn_costs_only_its_own_case(cli):
    faults = """
        assert n != 100
        if n == 200: os.abort()
        if n == 300: time.sleep(100)
        if n == 400: pytest.skip()
    """
    quick_suite(cli, faults)
    results = cli.results("-j1", "--timeout=3", ".", code=1)
    unpassed = {int(name[-4:-1]): one for name, one in results.items() if one["code"] != "PASS"}
    verdicts = {n: one["code"] for n, one in unpassed.items()}
    assert verdicts == {100: "FAIL", 200: "FAIL", 300: "TIMEOUT", 400: "UNSUPPORTED"}
    assert "from 200\n" in unpassed[200]["output"] and "from 199" not in unpassed[200]["output"]
    assert "Fatal Python error" in unpassed[200]["output"]
    assert times_run(cli) == Counter(range(600))


def test_without_capture_each_case_keeps_its_own_output(cli):
    quick_suite(cli)
    cli("run", "-j1", ".", "--max-tests=40", "--record=r.json", "--", "-s")
    assert [case["output"] for case in cli.json("r.json")["cases"]] == [
        f"from {n}\n" for n in range(40)
    ]


def test_workers_collect_while_the_tests_are_listed(cli):
    quick_suite(cli)
    cli.write("conftest.py", WAITS_FOR_WORKERS)
    cli("run", "-j2", ".", env={"WAIT": "1"})
    assert sorted((cli / "started").read_text().split()) == ["gw0", "gw1"]  # and no third
    assert times_run(cli) == Counter(range(600)) and not cli.processes()


@pytest.mark.parametrize("words", [["--filter=it.599"], ["--", "-k599"]])
def test_one_case_of_many_starts_one_worker(cli, words):
    quick_suite(cli)
    cli.write("conftest.py", WAITS_FOR_WORKERS)
    cli("run", "-j4", ".", *words)
    assert (cli / "started").read_text() == "gw0\n"


def test_early_workers_end_with_a_listing_that_fails(cli):
    quick_suite(cli)
    cli.write("conftest.py", WAITS_FOR_WORKERS)
    cli.write("test_b.py", "import absent")
    assert "could not collect" in cli("run", "-j2", ".", env={"WAIT": "1"}, code=2)
    assert not cli.processes()
