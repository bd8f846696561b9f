"""Build folders whose CTestTestfile.cmake is written here, which is quicker than running CMake."""

import json

import pytest

from conftest import program, tool
from sycl_e2e.errors import BrokenTestError
from sycl_e2e.suites.ctest import expressions
from sycl_e2e.suites.ctest.listing import Entry, by_unique_name

# discover(NAME) is what gtest_discover_tests writes for a case.
DISCOVER = r"""
function(discover name)
  add_test(${name} "${program}" --gtest_filter=${name} --gtest_also_run_disabled_tests)
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION [=[\[  SKIPPED \]]=])
endfunction()
"""


def write_build(cli, tests, cache=""):
    ctest = tool("CTest", "cpp/bin/ctest")
    cli.write("build/CMakeCache.txt", f"CMAKE_CTEST_COMMAND:INTERNAL={ctest}\n{cache}")
    cli.write("build/CTestTestfile.cmake", tests)


def write_discovered(cli, *names):
    calls = "".join(f"discover({name})\n" for name in names)
    write_build(cli, f"set(program {program('google')})\n{DISCOVER}{calls}")


def results(cli, *flags, **kwargs):
    found = cli.results("build", "-j1", *flags, **kwargs)
    return {name.removeprefix("ctest :: "): result for name, result in found.items()}


def codes(found):
    return {name: result["code"] for name, result in found.items()}


def test_a_property_that_ctest_does_not_list_or_that_is_new_is_refused_by_name(cli):
    tests = """
        foreach(name signal new own)
          add_test(${name} true)
        endforeach()
        set_tests_properties(signal PROPERTIES TIMEOUT_SIGNAL_NAME SIGINT)
        set_tests_properties(new PROPERTIES OF_A_LATER_CMAKE 1)
        set_tests_properties(own PROPERTIES OF_THE_PROJECT 1)
        add_test(absent NOT_AVAILABLE)
        """
    cli.write("cmake/Help/prop_test/OF_A_LATER_CMAKE.rst", "")
    write_build(cli, tests, f"CMAKE_ROOT:INTERNAL={cli / 'cmake'}\n")
    found = results(cli, code=1)
    assert codes(found) == {"own": "PASS"} | dict.fromkeys(
        ["signal", "new", "absent"], "UNRESOLVED"
    )
    assert "cannot honour its TIMEOUT_SIGNAL_NAME" in found["signal"]["output"]
    assert "cannot honour its OF_A_LATER_CMAKE" in found["new"]["output"]


def test_a_hook_is_refused_and_an_ignored_test_is_not_listed(cli):
    write_build(cli, "add_test(a true)\nadd_test(b false)\n")
    cli.write("build/CTestCustom.cmake", "set(CTEST_CUSTOM_TESTS_IGNORE b)")
    assert cli("list", "build") == "ctest :: a\n"
    cli.write("build/CTestCustom.cmake", f'set(CTEST_CUSTOM_POST_TEST "touch {cli.path}/ran")')
    assert "cannot honour CTEST_CUSTOM_POST_TEST" in cli("list", "build", code=2)
    assert not (cli / "ran").exists()


def test_a_failure_in_a_shared_process_counts_only_if_it_comes_again_alone(cli):
    write_discovered(cli, "A.a1", "A.a2", "A.a3")
    env = {"DO_a1": "flaky", "DO_a2": "fail"}
    said = cli("run", "build", "-j1", "--record=r.json", env=env, code=1)
    assert [case["verdict"] for case in cli.json("r.json")["cases"]] == ["PASS", "FAIL", "PASS"]
    assert "Processes are shared" in said and "A.a1 failed in a shared process" in said


def test_a_case_that_prints_the_skip_expression_is_a_skip_in_a_shared_process_too(cli):
    write_discovered(cli, "A.a1", "A.a2", "A.a3")
    env = {"SAY_a1": "[  SKIPPED ] no GPU", "SAY_a2": "[  SKIPPED ] A.a2 (0 ms)"}
    found = codes(results(cli, env=env))
    assert found == {"A.a1": "UNSUPPORTED", "A.a2": "UNSUPPORTED", "A.a3": "PASS"}


def test_a_leak_is_blamed_on_its_own_case_and_a_case_that_is_gone_is_red(cli):
    write_discovered(cli, "A.a1", "A.a2", "A.gone")
    found = results(cli, "--record=r.json", env={"DO_a1": "leak", "DO_a2": "flaky"}, code=1)
    assert codes(found) == {"A.a1": "FAIL", "A.a2": "PASS", "A.gone": "UNRESOLVED"}
    assert "ctest :: A.a2 failed in a shared process, and not alone" in cli.json("r.json")["notes"]


@pytest.mark.parametrize("value", ["0x55d0c3a4e2a0", "8-byte object <A0-E2 A4-C3 D0-55 00-00>"])
def test_an_address_in_a_name_gives_way_to_the_parameters_number(value):
    command = ["t", "--gtest_filter=All/Pool.uses/1", "--gtest_also_run_disabled_tests"]
    entries = [Entry(f"All/Pool.uses/{value}", command, {}), Entry(value, ["t"], {})]
    assert list(by_unique_name(entries)) == ["All/Pool.uses/#1", value]


def test_resource_groups_are_placed_whenever_they_can_be(cli):
    gpus = [{"id": "0", "slots": 4}, {"id": "1", "slots": 3}]
    version = {"major": 1, "minor": 0}
    cli.write("r.json", json.dumps({"version": version, "local": [{"gpus": gpus}]}))
    tests = """
        add_test(packed sh -c "test $CTEST_RESOURCE_GROUP_0_GPUS = id:1,slots:3")
        set_tests_properties(packed PROPERTIES RESOURCE_GROUPS "gpus:3;2,gpus:2")
        """
    write_build(cli, tests)
    assert codes(results(cli, "-Dresource-spec-file=r.json")) == {"packed": "PASS"}


def test_output_that_is_too_long_to_search_gives_no_verdict(monkeypatch):
    monkeypatch.setattr(expressions, "_MOST_MEGABYTES", 1)
    with expressions.SavedOutput() as saved:
        saved.add(bytes(2**20))
        assert saved.matching({"FAIL_REGULAR_EXPRESSION": ["bad"]}, "ctest") == set()
        saved.add(b"bad")
        with pytest.raises(BrokenTestError, match="too much to search"):
            saved.matching({"FAIL_REGULAR_EXPRESSION": ["bad"]}, "ctest")


def test_merge_compares_the_script_that_a_test_runs(cli):
    write_build(cli, "add_test(a sh check.sh 1)\nadd_test(b sh check.sh 2)\n")
    for part in (1, 2):
        cli.write("build/check.sh", f"true version {part}\n")
        cli("run", "build", "-j1", f"--partition={part}/2", f"--record={part}.json")
    assert "content" in cli("merge", "1.json", "2.json", code=1)
