"""CMake build folders. Where CTest has a verdict of its own, ours is compared with it."""

import json
import re
import shlex
import textwrap
from xml.etree import ElementTree

import pytest

from conftest import CMAKE_HEAD, program, tool

# t(NAME SCRIPT PROPERTY VALUE...) logs its start and its end.
MACRO = """
function(t name script)
  set(log "${CMAKE_SOURCE_DIR}/log")
  add_test(NAME ${name} COMMAND sh -c "echo +${name} >>${log}; trap 'echo -${name} >>${log}' 0; ${script}")
  cmake_parse_arguments(PARSE_ARGV 2 given "" "" "")
  set_tests_properties(${name} PROPERTIES COST 0 ${given_UNPARSED_ARGUMENTS})
endfunction()
"""
RULES = r"""
t(env [[test "$A $B" = "1 x=y"]] ENVIRONMENT "A=1;B=x=y")
t(changed [[test "$A ${HOME-none} $B $C" = "0:1:2 none b cd"]] ENVIRONMENT "A=1;B=b" ENVIRONMENT_MODIFICATION
  "A=path_list_append:2;A=path_list_prepend:0;HOME=unset:;B=set:x;B=reset:;C=string_append:d;C=string_prepend:c")
t(bad_change true ENVIRONMENT_MODIFICATION "A=shout:1")
t(folder "test -f CMakeLists.txt" WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})
t(no_folder true WORKING_DIRECTORY /absent)
t(will_fail false WILL_FAIL ON)
t(will_not_fail true WILL_FAIL ON)
t(will_crash "kill -SEGV $$" WILL_FAIL ON)
t(found "echo fine; false" PASS_REGULAR_EXPRESSION "nothing;fi+ne")
t(not_found "echo 1" PASS_REGULAR_EXPRESSION [=[\d]=])
t(braces "echo 'a{2}'; echo b" PASS_REGULAR_EXPRESSION "^a{2}.b.$")
t(not_at_the_end "printf b" PASS_REGULAR_EXPRESSION "b$")
t(in_brackets [[printf '\\']] PASS_REGULAR_EXPRESSION [=[[\n]]=])
t(in_a_flood "seq 99999; echo bad; seq 99999" FAIL_REGULAR_EXPRESSION bad)
t(inverted "echo bad" FAIL_REGULAR_EXPRESSION bad WILL_FAIL ON)
t(skip_text "echo no GPU; false" SKIP_REGULAR_EXPRESSION "no GPU")
t(skip_code "exit 3" SKIP_RETURN_CODE 3 WILL_FAIL ON)
t(disabled false DISABLED ON)
t(needs_file true REQUIRED_FILES absent)
t(has_file true REQUIRED_FILES CMakeCache.txt)
t(late "sleep 100" TIMEOUT 0.2 WILL_FAIL ON)
t(broken_up false FIXTURES_SETUP broken)
t(broken_use true FIXTURES_REQUIRED broken)
t(broken_down true FIXTURES_CLEANUP broken)
t(after true DEPENDS "broken_up;nobody")
t(skipped_up "exit 3" FIXTURES_SETUP skipped SKIP_RETURN_CODE 3)
t(skipped_use true FIXTURES_REQUIRED skipped)
t(lazy "echo a-b" PASS_REGULAR_EXPRESSION "a.*?b")
t(any_case "echo PASSED" PASS_REGULAR_EXPRESSION "(?i)passed")
t(chatty "seq 99999" FAIL_REGULAR_EXPRESSION ".*ERROR.*")
t(late_error "(sleep 0.1; echo bad) &" FAIL_REGULAR_EXPRESSION bad)
t(late_success "(sleep 0.1; echo fine) &" PASS_REGULAR_EXPRESSION fine)
t(child_hangs "sleep 100 &" TIMEOUT 0.2)
t(relative "test -f cmake.check_cache" WORKING_DIRECTORY CMakeFiles)
t(inherited [[test $CTEST_INTERACTIVE_DEBUG_MODE = 1 -a -z "$OPENBLAS_NUM_THREADS"]])
"""
FIXTURE = """
t(down "rm made" FIXTURES_CLEANUP f)
t(second "test -f made && test -z $FAIL" FIXTURES_REQUIRED f DEPENDS first)
t(first "test -f made && { test -z $FLAKY || ! mkdir once; }" FIXTURES_REQUIRED f)
t(up "test ! -f made && touch made" FIXTURES_SETUP f)
t(free true)
"""


def configure(cli, tests, *flags):
    cli.write("CMakeLists.txt", CMAKE_HEAD + MACRO + textwrap.dedent(tests))
    cli.call(tool("CMake", "cpp/bin/cmake"), "-B", "build", *flags)


def log(cli):
    lines = (cli / "log").read_text().splitlines()
    (cli / "log").unlink()
    return lines


def started(cli):
    return [line[1:] for line in log(cli) if line[0] == "+" and line != "+free"]


def verdicts(cli, *flags, **kwargs):
    return {name[5:]: code for name, code in cli.verdicts("build", *flags, **kwargs).items()}


def by_ctest(cli, **kwargs):
    """As pass, fail or neither. It writes j.xml."""
    command = tool("CTest", "cpp/bin/ctest"), "--test-dir", "build", "--output-junit", "../j.xml"
    cli.start(*command, **kwargs).communicate()
    failed = (cli / "build/Testing/Temporary/LastTestsFailed.log").read_text().splitlines()
    cases = ElementTree.parse(cli / "j.xml").iter("testcase")
    ran = {case.get("name"): True if case.get("status") == "run" else None for case in cases}
    return ran | {line.partition(":")[2]: False for line in failed}


def simplified(ours):
    return {name: {"PASS": True, "UNSUPPORTED": None}.get(v, False) for name, v in ours.items()}


def test_each_rule_gives_ctests_verdict_and_its_junit_is_matched(cli):
    configure(cli, RULES)
    cli.env.pop("OPENBLAS_NUM_THREADS", None)
    ours = verdicts(cli, code=1)
    assert "broken_use" not in started(cli)
    assert simplified(ours) == by_ctest(cli) and len(ours) == RULES.count("\nt(")
    assert (ours["late"], ours["broken_use"], ours["changed"]) == ("TIMEOUT", "UNRESOLVED", "PASS")
    assert (ours["relative"], ours["inherited"], ours["child_hangs"]) == ("PASS", "PASS", "TIMEOUT")
    assert f"{len(ours)} of {len(ours)} ids" in cli("rebalance", "j.xml", "--suite=build")


def test_a_fixture_stays_in_one_partition_and_in_order(cli):
    configure(cli, FIXTURE)
    cli.write("shard_config.yaml", "suites: [build]\ntests: [{match: '*', shards: 4}]\n")
    for k in (1, 2, 3, 4):
        cli("run", "-j4", f"--partition={k}/4", f"--record={k}.json")
    assert started(cli) == ["up", "first", "second", "down"]
    cli("merge", "1.json", "2.json", "3.json", "4.json")
    cli("rebalance")
    (costs,) = (c for c in json.dumps(cli.json("shard_costs.json")).split("cases") if "first" in c)
    assert all(f'"{name}"' in costs for name in ("up", "second", "down"))


def test_a_case_brings_its_fixture_to_a_rerun_a_retry_and_stress(cli):
    configure(cli, FIXTURE)
    cli("run", "build", "--record=r.json", env={"FAIL": "1"}, code=1)
    (command,) = filter(None, (case.get("reproducer") for case in cli.json("r.json")["cases"]))
    log(cli)
    cli.call(*shlex.split(command))
    assert started(cli) == ["up", "second", "down"]
    for selection in ([], ["--filter=first|second"]):
        found = verdicts(cli, *selection, "--max-retries-per-test=1", env={"FLAKY": "1"})
        assert (found["first"], found["second"]) == ("FLAKYPASS", "PASS")
        assert started(cli) == ["up", "first", "first", "second", "down"]
        (cli / "build/once").rmdir()
    cli("stress", "build", "p :: first", "--count=3", "-j3")
    assert started(cli) == ["up", "first", "down"] * 3


@pytest.mark.parametrize("role", ["SETUP", "CLEANUP"])
def test_a_fixture_that_fails_is_red_even_if_it_is_not_selected(cli, role):
    configure(cli, f't(a true FIXTURES_REQUIRED f)\nt(b "echo why; false" FIXTURES_{role} f)')
    (result,) = cli.results("build", "p :: a", code=1).values()
    assert result["code"] == "UNRESOLVED" and "b failed:\nwhy" in result["output"]


def test_serial_tests_and_locks_do_not_overlap(cli):
    configure(
        cli,
        """
        foreach(n 1 2 3)
          t(lock${n} "sleep 0.2" RESOURCE_LOCK "gpu;other${n}")
          t(free${n} "sleep 0.2")
        endforeach()
        t(serial "sleep 0.2" RUN_SERIAL ON)
        t(wide "sleep 0.2" PROCESSORS 8)
        """,
    )
    wall, shards = cli.planned_seconds("build", "-j8")
    in_turn = [seconds for name, seconds in shards.items() if "free" not in name]
    assert len(in_turn) == 5 and wall == pytest.approx(sum(in_turn))
    cli("run", "build", "-j8")
    running = set()
    for line in log(cli):
        running ^= {line[1:]}
        assert sum(name.startswith("lock") for name in running) <= 1
        assert len(running) == 1 or not running & {"serial", "wide"}


def test_resource_groups_share_the_slots_of_the_specification(cli):
    gpus = [{"id": "a", "slots": 2}, {"id": "b"}]
    cli.write(
        "r.json", json.dumps({"version": {"major": 1, "minor": 0}, "local": [{"gpus": gpus}]})
    )
    tests = """
        set(mine "$CTEST_RESOURCE_GROUP_0_GPUS")
        foreach(n 1 2 3)
          t(big${n} "mkdir ${mine} && sleep 0.2 && rmdir id:a,slots:2" RESOURCE_GROUPS gpus:2)
        endforeach()
        t(all [[test $CTEST_RESOURCE_GROUP_COUNT$CTEST_RESOURCE_GROUP_2 = 3gpus -a ! -d id:a,slots:2]]
          RESOURCE_GROUPS 3,gpus:1)
        t(greedy true RESOURCE_GROUPS gpus:3)
        """
    configure(cli, tests, f"-DCTEST_RESOURCE_SPEC_FILE={cli / 'r.json'}")
    ours = verdicts(cli, "-j5", code=1)
    assert ours == dict.fromkeys(["big1", "big2", "big3", "all"], "PASS") | {"greedy": "UNRESOLVED"}
    assert simplified(ours) == by_ctest(cli)
    cli.write("bad.json", "{}")
    assert "bad.json is not a resource" in cli(
        "list", "build", "-Dresource-spec-file=bad.json", code=2
    )


def test_discovered_googletest_cases_share_a_process(cli):
    configure(
        cli,
        f"""
        include(GoogleTest)
        add_executable(unit IMPORTED)
        set_property(TARGET unit PROPERTY IMPORTED_LOCATION {program("google")})
        gtest_discover_tests(unit DISCOVERY_MODE PRE_TEST TEST_FILTER -Odd/*:OddTyped*
          PROPERTIES ENVIRONMENT DO_a2=fail)
        gtest_discover_tests(unit DISCOVERY_MODE PRE_TEST TEST_PREFIX not. TEST_FILTER B.b1
          PROPERTIES WILL_FAIL ON)
        """,
    )
    env = {"DO_a4": "skip", "DO_b2": "crash"}
    ours = verdicts(cli, "-j1", env=env, code=1)
    processes = {step: process for process, step in map(str.split, reversed(log(cli)))}
    assert processes["a1"] == processes["a4"] == processes["b2"] != processes["b3"]
    assert simplified(ours) == by_ctest(cli, env=env)
    assert [ours[n] for n in ("A.a2", "A.a4", "not.B.b1")] == ["FAIL", "UNSUPPORTED", "FAIL"]


def test_labels_are_tags_and_what_cannot_be_honoured_is_named(cli):
    configure(cli, 't(a true)\nt(b true LABELS "slow;x" TIMEOUT_AFTER_MATCH "1;x")')
    cli.write("shard_config.yaml", "suites: [build]\nopt_in: [slow]\n")
    assert verdicts(cli) == {"a": "PASS"}
    assert "cannot honour its TIMEOUT_AFTER_MATCH" in cli("run", "--tag=slow", code=1)
    assert started(cli) == ["a", "a"]
    configure(cli, "t(a true DEPENDS b)\nt(b true DEPENDS a)")
    assert re.search("circle|cycle", cli("list", code=2))


def test_one_of_several_configurations_must_be_chosen(cli):
    ninja = f"-DCMAKE_MAKE_PROGRAM={tool('Ninja', 'cpp/bin/ninja')}"
    test = 't(a "test $<CONFIG> = Release -a $CMAKE_CONFIG_TYPE = Release")'
    configure(cli, test, "-GNinja Multi-Config", ninja)
    assert "give -D build-config" in cli("run", "build", code=2)
    assert verdicts(cli, "-Dbuild-config=Release") == {"a": "PASS"}
    assert "-Dbuild-config=Debug" in cli("run", "build", "-Dbuild-config=Debug", code=1)


def test_a_build_folder_that_is_not_named_is_left_alone(cli):
    configure(cli, "t(a true)")
    cli.lit_suite({"a.test": "RUN: true"})
    assert cli("list", ".") == "s :: a.test\n"


def test_a_property_of_another_type_is_refused_by_name(cli):
    test = {"name": "a", "properties": [{"name": "PROCESSORS", "value": "two"}]}
    fake = cli.write("ctest", f"#!/bin/sh\necho '{json.dumps({'tests': [test]})}'\n")
    fake.chmod(0o755)
    cli.write("build/CTestTestfile.cmake", "")
    cli.write("build/CMakeCache.txt", f"CMAKE_CTEST_COMMAND:INTERNAL={fake}\n")
    assert "PROCESSORS: Expected `int`" in cli("list", "build", code=2)
