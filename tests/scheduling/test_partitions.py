"""Partitions, merge, plan and rebalance, through the command line."""

import json

import pytest

QUICK = {f"{n}.test": "RUN: true" for n in range(5)}


def run_partitions(cli, count, *flags, code=0):
    for k in range(1, count + 1):
        cli("run", "s", f"--partition={k}/{count}", f"--record={k}.json", *flags, code=code)


def test_merge_is_green_only_if_every_case_ran_exactly_once(cli):
    cli.lit_suite({**QUICK, "off.test": "REQUIRES: absent\nRUN: false"})
    run_partitions(cli, 7)  # one is surplus, and one wholly UNSUPPORTED
    parts = [f"{k}.json" for k in range(7, 0, -1)]
    said = cli("merge", *parts, "1.json", "-o", "all.json", "--record=whole.json")
    assert "Each of 5 cases ran exactly once and is green. That leaves 1 unsupported case." in said
    assert len(cli.json("all.json")["tests"]) == 6
    cli("merge", "whole.json")
    assert "1 unsupported, 5 passed" in cli("report", *parts)
    first = cli.json("1.json")["cases"][0]["id"]
    said = cli("merge", *parts[:-1], "--record=bad.json", code=1)
    assert f"missing: {first}" in said and "no record of partition 1/7\n" in said
    cli("merge", "bad.json", code=1)
    cli("run", "s", "--record=again.json", env={"LIT_NUM_SHARDS": "7", "LIT_RUN_SHARD": "1"})
    assert f"duplicated: {first}" in cli("merge", *parts, "again.json", code=1)


def test_a_run_with_a_partition_missing_leaves_nothing_green(cli):
    cli.lit_suite(QUICK)
    run_partitions(cli, 2)
    cli("merge", "1.json", "2.json", "--xunit-xml-output=j.xml")
    cli("merge", "1.json", "lost.json", "--xunit-xml-output=j.xml", code=2)
    assert not (cli / "j.xml").exists()
    cli("report", "1.json", "--markdown=r.md")
    assert "not green" in (cli / "r.md").read_text()


def test_merge_refuses_other_plans_and_names_failures(cli):
    cli.lit_suite({"a.test": "RUN: false", "b.test": "RUN: false"})
    run_partitions(cli, 2, code=1)
    assert "Failed Tests (2)" in cli("merge", "1.json", "2.json", code=1)
    cli("run", "s", "--record=other.json", code=1)
    assert "different plans" in cli("merge", "1.json", "other.json", code=1)


def test_membership_ignores_history_workers_and_working_directory(cli):
    cli.lit_suite({**QUICK, "slow.test": "RUN: sleep 0.5"})
    before = cli("list", "s", "--partition=1/2")
    cli("run", "s")
    cli.call("lit", "s")
    assert cli("list", "s", "--partition=1/2") == before == cli("list", "--partition=1/2", cwd="s")
    planned = json.loads(cli("plan", "s", "--num-shards=2", "--workers=9", "--json"))
    assert sorted(planned["partitions"][0]["cases"]) == before.splitlines()
    cli("rebalance")
    assert cli("list", "s", "--partition=1/2") == "s :: slow.test\n"


def scaled(cli, name, factor):
    record = cli.json("r.json")
    record["run"] = name
    for case in record["cases"]:
        case["seconds"] = factor * (10 if "<5>" in case["id"] or "Counted" in case["id"] else 1)
    cli.write(name, json.dumps(record))
    return name


def test_rebalance_stores_splits_keeps_comments_and_ignores_noise(cli):
    cli.suite("split")
    text = "# top\nmargin: 0.05  # inline\n\n# about tests\ntests: []\n# end\n"
    config = cli.write("split/shard_config.yaml", text)
    cli("run", "split", "-j1", "--record=r.json")
    cli("rebalance", scaled(cli, "a.json", 1), "--workers=3", "--check", code=1)
    assert config.read_text() == text and not (cli / "split/shard_costs.json").exists()
    assert "s before" in cli("rebalance", "a.json", "--workers=3")
    assert (
        config.read_text()
        == text + "balanced:\n  workers: 3\n  shards:\n    'split :: calls.cpp': 3\n"
    )
    stored = [path.read_bytes() for path in (config, cli / "split/shard_costs.json")]
    cli("rebalance", scaled(cli, "b.json", 1.03), "--check")
    assert "no file was written" in cli("rebalance", "b.json")
    assert stored == [path.read_bytes() for path in (config, cli / "split/shard_costs.json")]


def test_rebalance_takes_lits_timings_and_creates_the_config(cli):
    cli.lit_suite({**QUICK, "sub/slow.test": "RUN: sleep 0.3"})
    cli.call("lit", "s", "-o", "lit.json", "--xunit-xml-output=lit.xml")
    for timings in ("s/.lit_test_times.txt", "lit.json", "lit.xml"):
        assert "6 of 6 ids matched" in cli("rebalance", timings, "--suite=s")
    assert (cli / "s/shard_config.yaml").exists()
    assert "Bottleneck: s :: sub/slow.test" in cli("plan", "s")


TIMINGS = {
    "times.txt": "3.0e+00 a b\n-1.0e+00 c\n\n2 d\n",
    "lit.json": '{"tests": [{"name": "a b", "elapsed": 3}, {"name": "c", "elapsed": 1}, {"name": "d", "elapsed": null}]}',
    "durations.json": '{"a b": 3, "c": 1, "d": 2}',
    "pairs.json": '[["a b", 3], ["c", 1], ["d", 2]]',
    "junit.xml": '<a><testcase name="a b" time="2"/><testcase name="a b" time="1"/><testcase name="c" time="1"/><testcase name="d"/></a>',
}


@pytest.mark.parametrize("name", TIMINGS)
def test_plan_reads_other_tools_timings_as_windows_saves_them(cli, name):
    (cli / name).write_text(TIMINGS[name], encoding="utf-8-sig", newline="\r\n")
    partitions = json.loads(cli("plan", "--timings", name, "--num-shards=2", "--json"))[
        "partitions"
    ]
    assert [(p["cases"], p["predicted_seconds"]) for p in partitions] == [
        (["a b"], 3),
        (["d", "c"], 3),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no timings"),
        ("1,5 a", "line 1"),
        ('{"a": -1}', "not a number of seconds"),
        ('{"a": NaN}', "not a number of seconds"),
        ('{"a": 1', "Expected"),
        ("[" * 100_000, "nested"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><a/>', "entities"),
    ],
    ids=lambda value: value[:12],
)
def test_bad_timings_name_the_file_and_the_cause(cli, text, message):
    cli.write("bad", text)
    output = cli("plan", "--timings=bad", code=2)
    assert "bad" in output and message in output


def test_a_bad_record_is_skipped_in_the_history_and_refused_by_name(cli):
    cli.lit_suite(QUICK)
    cli("run", "s", "--record=r.json")
    whole = (cli / "r.json").read_text()
    for name, text in {
        "cut": whole[:-40],
        "foreign": "{}",
        "later": whole.replace('"version":3', '"version":99'),
    }.items():
        path = cli.write(f".sycl-e2e/runs/{name}.json", text)
        assert f"{name}.json" in cli("merge", path, code=2)
    assert cli("report").count("warning: skipping") == 3
    damaged = cli.json("r.json") | {"run": "other", "started": 1, "cases": 7}
    cli.write(".sycl-e2e/runs/0.json", json.dumps(damaged))
    assert cli("report").count("warning: skipping") == 4
    cli("rebalance")
