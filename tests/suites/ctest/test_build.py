"""`--build` and `--changed-since`, on small C projects with the real CMake, Ninja and Make."""

import json
import shlex
import shutil
import signal
from pathlib import Path

import pytest

from conftest import eventually, program, tool

PROJECT = """
cmake_minimum_required(VERSION 3.22)
set(CMAKE_C_COMPILER_WORKS ON)
project(p C)
enable_testing()
add_library(shared SHARED shared.c)
foreach(name a b c unused)
  add_executable(${name} EXCLUDE_FROM_ALL ${name}.c)
endforeach()
target_link_libraries(a shared)
target_link_libraries(b shared)
add_test(NAME a COMMAND a "one;two" "")
add_test(NAME b COMMAND b)
add_test(c c)
set_tests_properties(c PROPERTIES LABELS quick)
"""
SOURCES = {
    "shared.c": '#include "shared.h"\nint shared(void) { return RESULT; }\n',
    "shared.h": "#define RESULT 0\n",
    "a.c": "int shared(void);\nint main(int count, char **words) { return shared() + count - 3; }\n",
    "b.c": "int shared(void);\nint main(void) { return shared(); }\n",
    "c.c": '#include "c.h"\nint main(void) { return result; }\n',
    "c.h": "enum { result = 0 };\n",
    "unused.c": "does not compile\n",
    "README.md": "A project.\n",
    ".gitignore": "build*/\n",
    "shard_config.yaml": "suites: [build]\n",
}
both_tools = pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])


def configure(cli, generator="Ninja", more="", folder="."):
    tools = Path(tool("CMake", "cpp/bin/ctest")).resolve().parent
    cli.env["PATH"] = f"{tools}:{cli.env['PATH']}"
    if folder == ".":
        for name, text in {**SOURCES, "CMakeLists.txt": PROJECT + more}.items():
            cli.write(name, text)
    cli.call("cmake", "-B", "build", "-G", generator, cwd=folder)


def verdicts(cli, *flags, **kwargs):
    found = cli.verdicts("--build", "-j2", "--record=r.json", *flags, **kwargs)
    return {name.removeprefix("p :: "): verdict for name, verdict in found.items()}


def built(cli, folder="build"):
    return {name for name in ("a", "b", "c", "libshared.so") if (cli / folder / name).exists()}


def commit(cli):
    if not (cli / ".git").exists():
        cli.call("git", "init", "-q")
    cli.call("git", "add", "-A", ":!*.json")
    cli.call("git", "-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-qm", "t")


def affected(cli, *flags, **kwargs):
    lines = cli("list", "--changed-since=HEAD", "-v", *flags, **kwargs).splitlines()
    return dict(line.removeprefix("p :: ").split("  # ") for line in lines if "  # " in line)


@both_tools
def test_only_what_is_needed_is_built_and_a_stale_program_never_runs(cli, generator):
    configure(cli, generator)
    assert verdicts(cli, "-L", "quick") == {"c": "PASS"} and built(cli) == {"c"}
    assert verdicts(cli) == dict.fromkeys("abc", "PASS")
    steps = {step["name"]: step["target"] for step in cli.json("r.json")["steps"]}
    assert steps["CMakeFiles/shared.dir/shared.c.o"] == "shared" and "c" not in steps.values()
    assert "Slowest translation units" in cli("report", "--html=r.html")
    slower = cli.json("r.json") | {"run": "later", "started": 1e10}
    slower["steps"][0]["seconds"] += 5
    cli.write("slower.json", json.dumps(slower))
    said = cli("report", "slower.json", "--against=r.json", "--fail-if-slower=2", code=1)
    assert slower["steps"][0]["name"] in said.partition("times as slow")[2]

    cli.write("shared.c", "int shared(void) { return misspelt; }\n")
    cli.write("c.h", "enum { result = 1 };\n")
    assert verdicts(cli, code=1) == dict.fromkeys("abc", "FAIL")
    cases = {case["id"][-1]: case for case in cli.json("r.json")["cases"]}
    assert [cases[name]["reason"] for name in "abc"] == ["build error"] * 2 + ["wrong result"]
    assert "misspelt" in cases["a"]["output"]
    assert "misspelt" in cli.call(*shlex.split(cases["b"]["reproducer"]), code=1)


# A compiler that waits, for b.c, until the test `c` has run. It logs how many commands overlap.
WAITING = """
file(WRITE ${CMAKE_BINARY_DIR}/launch [[
  case "$*" in *b.c*) until [ -e $TEST_FOLDER/ran ]; do sleep 0.05; done;; esac
  exec "$@"]])
set_property(TARGET b PROPERTY C_COMPILER_LAUNCHER sh ${CMAKE_BINARY_DIR}/launch)
add_test(NAME early COMMAND sh -c "$<TARGET_FILE:c> && touch $ENV{TEST_FOLDER}/ran")
"""


@both_tools
def test_a_test_runs_while_others_are_built_and_an_interruption_leaves_nothing(cli, generator):
    configure(cli, generator, WAITING)
    run = cli.start("sycl-e2e", "run", "--build", "--filter=:: b")
    eventually(lambda: any("launch" in str(one.info["cmdline"]) for one in cli.processes()))
    run.send_signal(signal.SIGINT)
    assert "Skipped" in run.communicate()[0] and run.returncode == 1
    assert not cli.processes()
    assert verdicts(cli, "--filter=:: b|early", "--max-time=60") == {"b": "PASS", "early": "PASS"}


def test_a_script_waits_for_the_default_build_and_a_generated_file_is_made_again(cli):
    more = "add_executable(tool b.c shared.c)\nadd_test(script sh ${CMAKE_SOURCE_DIR}/check.sh)\n"
    cli.write("check.sh", "./tool\n")
    configure(cli, more=more)
    assert verdicts(cli, "--filter=script") == {"script": "PASS"}
    cli.write("CMakeLists.txt", PROJECT + "add_test(added false)\n")
    assert verdicts(cli, "--filter=added", code=1) == {"added": "FAIL"}


HIDDEN_NEEDS = r"""
add_library(plug SHARED c.c)
set_target_properties(plug PROPERTIES VERSION 1.2 EXCLUDE_FROM_ALL ON)
add_test(NAME versioned COMMAND test -f $<TARGET_FILE:plug>)
add_custom_command(OUTPUT made.txt COMMAND touch made.txt)
add_custom_target(maker DEPENDS made.txt)
add_test(generated test -f made.txt)
add_executable(tool c.c)
add_test(NAME by_shell COMMAND sh -c "sh ${CMAKE_SOURCE_DIR}/check > log")
add_test(NAME staged COMMAND stage/c)
"""


def test_a_need_is_found_however_it_is_spelled_and_no_other_program_takes_its_place(cli):
    configure(cli, more=HIDDEN_NEEDS)
    cli.write("check", "./tool\n")
    cli.write("build/stage/c", "#!/bin/sh\nexit 1\n").chmod(0o755)
    found = verdicts(cli, "--filter=versioned|generated|by_shell|staged", code=1)
    assert found == {"staged": "FAIL"} | dict.fromkeys(
        ["versioned", "generated", "by_shell"], "PASS"
    )


def test_a_test_that_the_build_adds_unseen_makes_the_run_red(cli):
    more = """
        file(WRITE ${CMAKE_BINARY_DIR}/found.cmake "")
        set_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES ${CMAKE_BINARY_DIR}/found.cmake)
        add_custom_command(TARGET c POST_BUILD COMMAND echo "add_test(new false)" > found.cmake VERBATIM)
        """
    configure(cli, more=more)
    assert "such as new" in cli("run", "--build", "--filter=:: c", code=1)


def test_cases_are_discovered_with_several_configurations(cli):
    more = discovering(("first", "B.*")).replace("google first)", "google $<TARGET_FILE:first>)")
    configure(cli, "Ninja Multi-Config", more)
    found = verdicts(cli, "-Dbuild-config=Release", "--filter=B.b")
    assert found == dict.fromkeys(["B.b1", "B.b2", "B.b3"], "PASS")


@both_tools
def test_new_flags_make_the_inputs_of_a_built_target_unknown(cli, generator):
    configure(cli, generator)
    cli("run", "--build")
    commit(cli)
    cli.write("shared.h", "#define RESULT 0 // A comment.\n")
    assert affected(cli) == dict.fromkeys("ab", "it depends on shared.h")
    cli.write("CMakeLists.txt", PROJECT + "target_compile_definitions(c PRIVATE NEW)\n")
    commit(cli)
    cli.write("shared.h", "#define RESULT 0\n")
    assert "not known yet" in affected(cli)["c"]


def discovering(*targets):
    """Return targets that become the built GoogleTest program, so that no C++ is compiled."""
    lines = ["include(GoogleTest)"]
    for name, cases in targets:
        lines += [
            f"add_executable({name} c.c)",
            f"add_custom_command(TARGET {name} POST_BUILD COMMAND cp {program('google')} {name})",
            f"gtest_discover_tests({name} TEST_FILTER {cases})",
        ]
    return "\n".join([*lines, ""])


def test_partitions_build_their_own_shares_and_merge_with_the_cases_that_they_found(cli):
    configure(cli, more=discovering(("first", "A.*:Odd.DISABLED_*"), ("second", "B.*")))
    shutil.copytree(cli.path, cli / ".other", ignore=shutil.ignore_patterns("build", ".other"))
    configure(cli, folder=".other")
    for part, folder in (("1", "."), ("2", ".other")):
        cli("run", "--build", f"--partition={part}/2", f"--record={cli / part}.json", cwd=folder)
    assert built(cli) & built(cli, ".other/build") <= {"libshared.so"}
    assert "Each of 10 cases ran exactly once" in cli(
        "merge", "1.json", "2.json", "--record=m.json"
    )
    assert "missing: p :: " in cli("merge", "1.json", code=1)
    cli("baseline", "1.json", "2.json", "-o", "baseline.txt")
    cli("run", "--build", "--partition=2/2", "--baseline=baseline.txt")

    cli("run", "--build", "--partition=2/2", "--filter-out=[ab]1", "--record=fewer.json")
    assert "different plans" in cli("merge", "1.json", "fewer.json", code=1)

    cli.write(".other/c.h", "enum { result };\n")
    cli("run", "--build", "--partition=2/2", f"--record={cli / '2.json'}", cwd=".other")
    assert "differ in tests" in cli("merge", "1.json", "2.json", code=1)
    shutil.rmtree(cli / "build")
    assert "shard_builds.json" in cli("rebalance", "m.json")
    assert "p :: first and its cases" in cli.json("shard_builds.json")["builds"]["promises"]


def test_filters_apply_to_the_cases_that_a_build_reveals(cli):
    whole = "add_test(NAME whole COMMAND second --gtest_filter=A.*)\n"
    configure(cli, more=discovering(("first", "A.*"), ("second", "B.*")) + whole)
    found = verdicts(cli, "--by-case", "--filter=a2", env={"DO_a2": "fail"}, code=1)
    assert found == {"A.a2": "FAIL", "whole::A.a2": "FAIL"}
    assert "no case that is selected" in cli("run", "--build", "--filter=nothing", code=2)
    cli.write("CMakeLists.txt", PROJECT + discovering(("first", "A.*"), ("second", "A.a1")))
    assert "give each its own TEST_PREFIX" in cli("run", "--build", code=1)


def test_machines_that_built_their_shares_themselves_merge_and_rebalance_with_no_build(cli):
    configure(cli)
    for part in "12":
        for name in "abc":
            (cli / "build" / name).unlink(missing_ok=True)
        share = cli("list", f"--partition={part}/2").replace("p :: ", "").split()
        cli.call("ninja", "-C", "build", *share)
        cli("run", f"--partition={part}/2", f"--record={part}.json")
    assert "Each of 3 cases" in cli("merge", "1.json", "2.json")
    (cli / "build" / share[0]).write_text("#!/bin/sh\n")
    cli("run", "--partition=2/2", "--record=other.json")
    assert f"differ in tests: {share[0]}" in cli("merge", "2.json", "other.json", code=1)
    shutil.rmtree(cli / "build")
    cli("rebalance", "1.json", "2.json")
    assert "p :: a" in (cli / "shard_costs.json").read_text()


@both_tools
def test_a_change_selects_the_tests_whose_targets_read_it(cli, generator):
    configure(cli, generator)
    commit(cli)
    assert "Nothing is affected" in cli("run", "--build", "--changed-since=HEAD") and not built(cli)
    cli.write("c.c", SOURCES["c.c"] + "\n")
    assert affected(cli)["a"] == "the inputs of the target a are not known yet"
    cli("run", "--build")
    assert affected(cli) == {"c": "it depends on c.c"}
    cli("rebalance")
    commit(cli)
    shutil.rmtree(cli / "build")  # as in a fresh checkout
    configure(cli, generator, folder="./")
    cli.write("shared.h", SOURCES["shared.h"] + "// A comment.\n")
    assert affected(cli) == dict.fromkeys("ab", "it depends on shared.h")
    for part in "12":
        cli(
            "run",
            "--build",
            "--changed-since=HEAD",
            f"--partition={part}/2",
            f"--record={part}.json",
        )
    assert "Left out: 1 test that the changes since HEAD" in cli("merge", "1.json", "2.json")
    assert cli.json("1.json")["changed_since"]["revision"] == "HEAD" and "c" not in built(cli)

    cli.write("c.c", '#include "shared.h"\nint main(void) { return RESULT; }\n')
    commit(cli)  # so what is stored for c is out of date
    cli.write("shared.h", "#define RESULT 0\n")
    assert "not known yet" in affected(cli)["c"]


def test_an_unknown_file_selects_everything_unless_the_config_knows_better(cli):
    configure(cli)
    rules = [{"paths": ["*.md"]}, {"paths": ["data/*"], "affect": ["b"]}]
    cli.write("shard_config.yaml", json.dumps({"suites": ["build"], "changes": rules}))
    commit(cli)
    cli("run", "--build", "--record=r.json")
    cli.write("README.md", "More words.\n")
    assert affected(cli) == {}
    cli.write("data/new.txt", "")
    assert affected(cli) == {"b": "the config says that data/new.txt affects it"}
    cli.write("notes.txt", "")
    assert affected(cli)["a"] == "notes.txt has changed, and nothing is known to depend on it"
    (cli / "notes.txt").unlink()
    cli.write("CMakeLists.txt", PROJECT + "# A comment.\n")
    assert affected(cli)["c"] == "it depends on CMakeLists.txt"
