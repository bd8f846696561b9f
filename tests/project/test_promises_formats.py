"""The files that release 0.2 wrote still open whole. The samples in tests/formats never change."""

import json
import shutil

import pytest
from ruamel.yaml import YAML

from conftest import ROOT, program

V2 = ROOT / "tests/formats/v2"
TEST = "test_faults.py::group_sum"


def contains(new, old):
    """Return whether the new JSON has every value of the old. It may have more keys."""
    if isinstance(old, dict):
        return all(key in new and contains(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(contains, new, old))
    return new == old


def sample(name):
    return json.loads((V2 / name).read_text())


@pytest.mark.parametrize(("name", "code"), [("whole.json", 0), ("failures.json", 1)])
def test_a_record_loses_nothing_in_a_merge(cli, name, code):
    cli("merge", V2 / name, "--record=new.json", code=code)
    old, new = sample(name), cli.json("new.json")
    for key in old.keys() - {"version", "run"}:
        assert contains(new[key], old[key]), key


def test_partitions_merge_only_when_all_are_there(cli):
    first, second = V2 / "partition-1.json", V2 / "partition-2.json"
    assert "Each of 4 cases ran exactly once" in cli("merge", first, second)
    assert "missing" in cli("merge", first, code=1)


def test_a_killed_run_keeps_its_cases_and_is_red(cli):
    cli("merge", V2 / "killed.json", "-o", "out.json", code=1)
    verdicts = {test["name"]: test["code"] for test in cli.json("out.json")["tests"]}
    expected = {"first": "PASS", "between": "PASS", "hang": "SKIPPED"}
    assert verdicts == {f"{TEST}/{case}": verdict for case, verdict in expected.items()}
    assert "incomplete" in cli("report", V2 / "killed.json")


def test_a_report_shows_each_failure_and_its_attempts(cli):
    files = "--html=r.html", "--markdown=r.md"
    output = cli("report", "-v", V2 / "failures.json", "--against", V2 / "whole.json", *files)
    for text in (output, (cli / "r.html").read_text(), (cli / "r.md").read_text()):
        for shown in ("first wrong index", "SIGSEGV", "timed out", "undeclared", "attempt 2"):
            assert shown in text


def test_rebalance_learns_the_same_costs_from_a_record(cli):
    cli.suite("faults")
    cli("rebalance", V2 / "whole.json", "-j2")
    assert contains(
        cli.json("faults/shard_costs.json")["devices"], sample("shard_costs.json")["devices"]
    )


def test_a_plan_uses_the_stored_costs(cli):
    shutil.copy(V2 / "shard_costs.json", cli.suite("faults"))
    plan = json.loads(cli("plan", "faults", "--filter=first|last", "-j1", "--json"))
    assert plan["partitions"][0]["predicted_seconds"] == pytest.approx(0.05 + 0.265 + 0.209)


def test_a_config_with_every_key_opens_and_survives_a_rewrite(cli):
    (cli.suite("faults") / "shard_config.yaml").unlink()
    shutil.copy(V2 / "shard_config.yaml", cli.path)
    (cli / "include").mkdir()
    (cli / "build").mkdir()
    for name in ("google", "catch"):
        shutil.copy(program(name), cli / "build")
    new = "*/first", "--tracker=BUG-2", "--reason=rare", "--rate=0.5"
    assert "BUG-1" in cli("quarantine", "list", "--suite=faults")
    cli("quarantine", "add", *new, "--suite=faults")
    text = (cli / "shard_config.yaml").read_text()
    rewritten = YAML(typ="safe").load(text)
    assert rewritten["quarantine"].pop()["tracker"] == "BUG-2"
    assert rewritten == YAML(typ="safe").load(V2 / "shard_config.yaml")
    assert "# on purpose" in text


def test_a_config_for_the_built_in_suite_opens(cli):
    shutil.copy(V2 / "builtin_config.yaml", cli / "shard_config.yaml")
    assert "e2e/test_group.py::work_group/" in cli("list", "--filter=work_group/reduce/plus")


def test_a_plan_keeps_its_json_keys(cli):
    cli.suite("faults")
    plan = json.loads(cli("plan", "faults", "--json"))
    assert plan["worth_splitting"] == []


def test_a_split_keeps_its_json_keys(cli):
    source = """
        // RUN: g++ %s -o %t
        // RUN: %t
        extern "C" int usleep(unsigned), printf(const char *, ...);
        template <int N> void check() { usleep(700000); printf("checked %d\\n", N); }
        int main() {
          check<1>();
          check<2>();
          check<3>();
          check<4>();
        }
    """
    cli.lit_suite({"a.cpp": source.rstrip()})
    proof = json.loads(cli("split", "s/a.cpp", "--json").splitlines()[-1])["s :: a.cpp"]
    assert proof.keys() >= {"cut", "cases", "evidence", "clock", "whole_seconds", "piece_seconds"}
    assert proof["cut"].keys() >= {"function", "digest"}
