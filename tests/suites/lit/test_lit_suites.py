"""Existing lit suites, under our runner."""

import json

from conftest import eventually

TESTS = {
    "pass.test": "RUN: true",
    "fail.test": "RUN: false",
    "xfail.test": "XFAIL: *\nRUN: false",
    "xpass.test": "XFAIL: *\nRUN: true",
    "needs.test": "REQUIRES: absent\nRUN: false",
    "empty.test": "nothing to run",
    "missing.test": "RUN: no-such-program",
    "param.test": "RUN: test %word = given",
    "flaky.test": "ALLOW_RETRIES: 1\nRUN: sh -c 'rm %t || { touch %t; false; }'",
    "pipe.test": "RUN: echo needle | grep needle",
    "off/lit.local.cfg": "config.unsupported = True",
    "off/any.test": "RUN: false",
    "test_data.py": "raise SystemExit('not one of ours')",
}
EXCLUSIVE = "RUN: mkdir %S/held\nRUN: sleep 0.2\nRUN: rmdir %S/held"


def test_names_and_verdicts_are_lits(cli):
    cli.lit_suite(TESTS, "config.substitutions.append(('%word', lit_config.params['word']))")
    cli.call("lit", "s", "-Dword=given", "-o", "lit.json", code=1)
    theirs = {test["name"]: test["code"] for test in cli.json("lit.json")["tests"]}
    no_device = {"ONEAPI_DEVICE_SELECTOR": "level_zero:fpga"}
    assert cli.verdicts("s", "--param", "word=given", code=1, env=no_device) == theirs
    assert len(set(theirs.values())) == 7
    assert cli("list", "s", "s :: pass.test", "-Dword=") == "s :: pass.test\n"


def test_every_named_path_counts(cli):
    cli.lit_suite({"a.test": "RUN: true", "b.test": "RUN: true", "empty/note": ""})
    assert cli("list", "s/a.test", "--filter=.", "s/b.test", "s :: b.test").count("\n") == 2
    assert "no tests in s/empty" in cli("list", "s/a.test", "s/empty", code=2)
    assert "the built-in one is used" in cli("list")


def test_a_custom_format_is_used(cli):
    config = """
        import lit.Test
        class Named(lit.formats.FileBasedTest):
            def execute(self, test, lit_config):
                return lit.Test.Result(getattr(lit.Test, test.path_in_suite[0][:4]))
        config.test_format = Named()
    """
    cli.lit_suite({"PASS.test": "", "FAIL.test": ""}, config)
    assert cli.verdicts("s", code=1) == {"s :: PASS.test": "PASS", "s :: FAIL.test": "FAIL"}


def test_parallelism_groups_and_alone_are_obeyed(cli):
    group = "lit_config.parallelism_groups['one'] = 1\nconfig.parallelism_group = 'one'"
    cli.lit_suite({f"{n}.test": EXCLUSIVE for n in range(4)}, group)

    def check_that_they_take_turns():
        cli("run", "s", "-j4")
        wall, shards = cli.planned_seconds("s", "-j4")
        assert len(shards) == 4 and wall >= 0.99 * sum(shards.values())

    check_that_they_take_turns()
    cli.lit_suite({})
    wall, shards = cli.planned_seconds("s", "-j4")
    assert wall < sum(shards.values())
    cli.write("s/shard_config.yaml", "tests: [{match: '*.test', alone: true}]")
    check_that_they_take_turns()


def test_a_timeout_kills_the_whole_tree_and_endless_output_is_cut(cli):
    cli.lit_suite(
        {
            "tree.test": "RUN: sh -c '(setsid sleep 1000 &); sleep 1000'",
            "endless.test": "RUN: yes",
            "flood.test": "RUN: sh -c 'yes | head -c 400000000; false'",
        }
    )
    results = cli.results("s", "--timeout=6", "--record=r.json", "-j3", code=1)
    assert [results[f"s :: {name}.test"]["code"] for name in ("tree", "endless", "flood")] == [
        "TIMEOUT",
        "TIMEOUT",
        "FAIL",
    ]
    assert "command reached timeout" in results["s :: endless.test"]["output"]
    assert max(shard["peak_memory_mb"] for shard in cli.json("r.json")["shards"]) < 200
    assert not cli.processes()


def test_a_killed_runner_takes_the_commands_with_it(cli):
    cli.lit_suite({"tree.test": "RUN: sh -c '(setsid sleep 1000 &); touch %S/up; sleep 1000'"})
    runner = cli.start("sycl-e2e", "run", "s")
    eventually((cli / "s/up").exists)
    runner.kill()
    eventually(lambda: not cli.processes())


def test_a_closed_pipe_changes_nothing(cli):
    cli.lit_suite({f"{n}.test": "RUN: true" for n in range(5)})
    runner = cli.start("sycl-e2e", "run", "s", "-o", "out.json")
    runner.stdout.close()
    assert runner.wait(60) == 0 and len(cli.json("out.json")["tests"]) == 5


def test_eight_runs_at_once_leave_eight_whole_records_and_the_history_is_bounded(cli):
    cli.lit_suite({"a.test": "RUN: true"})
    runners = [cli.start("sycl-e2e", "run", "s") for _ in range(8)]
    assert [runner.wait(120) for runner in runners] == [0] * 8
    assert [len(record["cases"]) for record in cli.history()] == [1] * 8
    for number in range(60):
        cli.write(f".sycl-e2e/runs/{number:04}.json", json.dumps(cli.history()[-1]))
    cli("run", "s")
    assert len(cli.history()) == 50
