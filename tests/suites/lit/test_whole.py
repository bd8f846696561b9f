"""`--whole` runs every test exactly as it is written."""

import json

import pytest

from sycl_e2e.model.spec import RunSpec
from sycl_e2e.suites.lit import splitting

# Only a process's second call fails.
SOURCE = """// RUN: gcc -xc %s -o %t && %t
#include <assert.h>
int once(void);
void check(int n) { assert(once()); }
int main() { check(1); check(2); }
int once(void) { static int calls; return !calls++; }
"""
STATEMENT = "s :: a.cpp::check(2)"
IN_SHARDS = "import sycl_e2e.lit\nsycl_e2e.lit.run_in_shards(config, lit_config)"


@pytest.mark.parametrize("how", ["cut", "comment", "rule"])
def test_a_bug_that_needs_two_calls_shows_only_in_the_whole(cli, how):
    source = SOURCE
    if how == "comment":
        source += "// SPLIT: check"
    cli.lit_suite({"a.cpp": source})
    if how == "rule":
        cli.write("s/shard_config.yaml", "tests: [{match: a.cpp, split: check}]")
    if how == "cut":
        cut = splitting.cuts(cli / "s/a.cpp")[0]
        entry = {"function": cut.function, "digest": cut.digest}
        cli.write("s/shard_config.yaml", json.dumps({"cuts": {"s :: a.cpp": entry}}))
    assert STATEMENT in cli("run", "s", "-j1", "--record=split.json")
    output = cli("run", "s", "-j1", "--whole", "--record=whole.json", code=1)
    assert "FAIL: s :: a.cpp (1 of 1)" in output
    assert "--whole" in cli.json("whole.json")["cases"][0]["reproducer"]
    settings = [cli.json(name)["identity"]["settings"] for name in ("split.json", "whole.json")]
    assert settings[0] != settings[1]


def test_list_and_plan_take_the_flag(cli):
    cli.lit_suite({"a.cpp": SOURCE + "// SPLIT: check"})
    assert cli("list", "s", "--whole") == "s :: a.cpp\n"
    assert "1 case" in cli("plan", "s", "--whole")
    assert not RunSpec(whole=True).lists_like(RunSpec())


def test_the_other_front_ends_take_the_flag(cli):
    cli.lit_suite({"a.cpp": SOURCE + "// SPLIT: check"}, IN_SHARDS)
    assert "1 failed" in cli.call("pytest", "s", "--sycl-whole", code=1)
    assert "FAIL: s :: a.cpp (1 of 1)" in cli.call("lit", "s", "-j1", "-Dwhole", code=1)
    assert "must be 0 or 1" in cli.call("lit", "s", "-Dwhole=maybe", code=2)


def test_what_names_a_statement_does_not_excuse_the_whole(cli):
    cli.lit_suite({"a.cpp": SOURCE + "// SPLIT: check"})
    assert "so --xfail has no effect" in cli("run", "s", "--whole", f"--xfail={STATEMENT}", code=1)
    cli("run", "s", "-j1", "--record=r.json")
    cli("baseline", "r.json", "-o", "base.txt")
    assert "which is now whole" in cli("run", "s", "--whole", "--baseline=base.txt", code=1)
    cli.write("s/shard_config.yaml", "known_failures: [{case: '*a.cpp::check(2)', reason: bug}]")
    assert "entry 'bug' has no effect" in cli("run", "s", "--whole", code=1)
