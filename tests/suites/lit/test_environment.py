"""A lit test gets the environment that lit would give it, and the run gets lit's exit code."""

from pathlib import Path


def test_a_run_has_a_temporary_folder_of_its_own_that_it_removes(cli):
    config = "import os; assert 'OPENBLAS_NUM_THREADS' not in os.environ"
    cli.env.pop("OPENBLAS_NUM_THREADS", None)
    cli.lit_suite({"a.test": f"RUN: mktemp > {cli / 'made'}"}, config)
    (cli / "tmp").mkdir()
    env = {"TMPDIR": str(cli / "tmp")}
    cli("run", "s", "-j1", env=env)
    made = Path((cli / "made").read_text().strip())
    assert made.parent.parent == cli / "tmp" and not made.parent.exists()
    cli("run", "s", "-j1", env=env | {"LIT_PRESERVES_TMP": "1"})
    assert len(list((cli / "tmp").glob("tmp.*"))) == 1


def test_a_run_of_nothing_but_skips_is_green_only_if_that_is_allowed(cli):
    cli.lit_suite({"a.test": "REQUIRES: absent\nRUN: true"})
    assert "--allow-empty-runs" in cli("run", "s", "-j1", code=2)
    cli("run", "s", "-j1", "--allow-empty-runs")


def test_a_test_that_reaches_its_timeout_has_not_passed_whatever_its_exit_code(cli):
    cli.lit_suite({"a.test": "RUN: ! sleep 100"})
    assert cli.verdicts("s", "-j1", "--timeout=1", code=1) == {"s :: a.test": "TIMEOUT"}
