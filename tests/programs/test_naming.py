"""Globs, arguments and labels for the programs that a flag or the config names."""

import shlex

from programs.steps import install


def test_a_glob_in_the_config_names_each_executable_file(cli):
    install(cli, "google")
    cli.write("build/google.o", "")
    cli.write("shard_config.yaml", "gtest: ['**/goo*']")
    assert cli("list", "--filter=a1") == "build/google::A.a1\n"
    cli.write("shard_config.yaml", "gtest: [build/test_*]")
    assert "'gtest' names build/test_*; build it first" in cli("list", code=2)


def test_arguments_follow_a_program_and_are_part_of_its_ids(cli):
    install(cli, "google")
    flag = "--gtest=build/google --gtest_filter='B.*'"
    cli("run", flag, "--record=r.json", env={"DO_b2": "fail"}, code=1)
    cases = sorted(cli.json("r.json")["cases"], key=lambda case: case["id"])
    assert [case["id"] for case in cases] == [f"google '--gtest_filter=B.*'::B.b{n}" for n in "123"]
    assert "Testing: 1 case" in cli.call(*shlex.split(cases[1]["reproducer"]))
    cli("rebalance")
    assert "B.b2" in (cli / "build/shard_costs.json").read_text()


def test_labels_select_by_catch2s_tags(cli):
    flag = install(cli, "catch")
    env = {"MORE_CASES": "x@[gpu][slow]|y@[gpu]|z@[slow]"}

    def listed(*flags):
        return cli("list", flag, *flags, env=env).replace("catch::", "").split()

    assert listed("-L", "gpu") == ["x", "y"]
    assert listed("-L", "gpu", "-L", "^sl") == ["x"]
    assert listed("-L", "gpu|slow", "-LE", "gpu", "-LE", "slow") == ["y", "z"]
    assert "whose labels are: gpu, slow, tag" in cli("list", flag, "-L", "GPU", env=env, code=2)
