"""`--by-case`, labels and presets."""

import json
import shlex

import pytest

from conftest import CMAKE_HEAD, program, tool

STEPS = ["A.a1", "A.a2", "A.a3", "A.a4"]
ONLY_A = {"google": "--gtest_filter=A.*", "catch": "A.*"}
both = pytest.mark.parametrize("name", ONLY_A)


def write_build(cli, tests):
    ctest = tool("CTest", "cpp/bin/ctest")
    cli.write("build/CMakeCache.txt", f"CMAKE_CTEST_COMMAND:INTERNAL={ctest}\n")
    cli.write("build/CTestTestfile.cmake", tests)


def whole(name, properties="COST 0", before="", test="t"):
    command = f"{before} {program(name)} {ONLY_A[name]}"
    return f"add_test({test} {command})\nset_tests_properties({test} PROPERTIES {properties})\n"


def verdicts(cli, **kwargs):
    found = cli.verdicts("build", "--by-case", "-j1", "--record=r.json", **kwargs)
    return {name.removeprefix("ctest :: t::"): verdict for name, verdict in found.items()}


@both
def test_the_cases_keep_the_tests_arguments_launcher_and_properties(cli, name):
    cli.write("build/in/launch", '#!/bin/sh\ntouch launched\nexec "$@"\n').chmod(0o755)
    properties = 'WORKING_DIRECTORY in ENVIRONMENT "DO_a2=crash;DO_a3=hang" TIMEOUT 3 LABELS unit'
    write_build(cli, whole(name, properties, before=cli / "build/in/launch"))
    assert cli("list", "build") == "ctest :: t\n"
    assert not (cli / "build/in/launched").exists()
    assert verdicts(cli, code=1) == dict(
        zip(STEPS, ["PASS", "FAIL", "TIMEOUT", "PASS"], strict=True)
    )
    assert (cli / "build/in/launched").exists()
    again = shlex.split(cli.json("r.json")["cases"][1]["reproducer"])
    assert "Testing: 1 case" in cli.call(*again, "-L", "unit", code=1)


@both
def test_rules_for_the_output_apply_to_each_cases_own_process(cli, name):
    write_build(cli, whole(name, "FAIL_REGULAR_EXPRESSION leaked SKIP_REGULAR_EXPRESSION absent"))
    env = {"SAY_a1": "leaked", "SAY_a2": "absent", "DO_a3": "exit"}
    expected = dict(zip(STEPS, ["FAIL", "UNSUPPORTED", "FAIL", "PASS"], strict=True))
    assert verdicts(cli, env=env, code=1) == expected


def test_listing_runs_no_unknown_program_and_says_why_a_known_one_stays_whole(cli):
    cli.write("build/script", "#!/bin/sh\ntouch ran # --gtest_list_tests\n").chmod(0o755)
    tests = [
        f"add_test(script {cli / 'build/script'})\nadd_test(tool touch ran)\n",
        whole("google", before=cli / "build/script", test="checked"),
        whole("google", before=f"env A=1 {cli / 'build/script'}", test="behind"),
        whole("google", "WILL_FAIL ON", test="inverted"),
        whole("catch", "DEPENDS script", test="tied"),
        whole("google", "ENVIRONMENT GTEST_REPEAT=2", test="repeated"),
    ]
    write_build(cli, "".join(tests))
    said = cli("list", "build", "--by-case")
    assert not (cli / "build/ran").exists() and "A.a1" not in said
    for reason in ("add it to `launchers`", "its WILL_FAIL", "fixtures or DEPENDS", "GTEST_REPEAT"):
        assert reason in said


def test_the_config_can_ask_for_cases_and_partitions_then_merge(cli):
    write_build(cli, whole("google", before="env A=1") + whole("catch", test="u"))
    cli.write("shard_config.yaml", "suites: [build]\nby_case: true\n")
    for part in "12":
        cli("run", f"--partition={part}/2", f"--record={part}.json")
    assert "Each of 8 cases ran exactly once" in cli("merge", "1.json", "2.json")


PROJECT = """
foreach(name fast slow both none)
  add_test(NAME ${name} COMMAND sh -c [[test "$A $B $CMAKE_CONFIG_TYPE" = "$EXPECTED"]])
endforeach()
set_tests_properties(fast PROPERTIES LABELS fast)
set_tests_properties(slow PROPERTIES LABELS "slow;gpu")
set_tests_properties(both PROPERTIES LABELS "fast;gpu")
"""
INCLUDED = {
    "version": 6,
    "configurePresets": [
        {"name": "base", "hidden": True, "binaryDir": "out/${presetName}"},
        {"name": "dev", "inherits": "base", "environment": {"A": "a", "B": "old"}},
    ],
}
TEST_PRESETS = [
    {"name": "base", "hidden": True, "configurePreset": "dev", "configuration": "Debug"},
    {
        "name": "quick",
        "inherits": ["base"],
        "environment": {"B": "$env{A}-${presetName}", "EXPECTED": "a a-quick Debug"},
        "output": {"outputJUnitFile": "${sourceDir}/junit.xml"},
        "filter": {"include": {"label": "fast|slow"}, "exclude": {"name": "^slow"}},
    },
    {
        "name": "again",
        "inherits": "base",
        "execution": {"repeat": {"mode": "until-fail", "count": 2}},
    },
]


def test_labels_and_presets_select_what_ctest_selects(cli):
    ctest = tool("CTest", "cpp/bin/ctest")
    cli.write("CMakeLists.txt", CMAKE_HEAD + PROJECT)
    cli.write("more/presets.json", json.dumps(INCLUDED))
    presets = {"version": 6, "include": ["more/presets.json"], "testPresets": TEST_PRESETS}
    cli.write("CMakePresets.json", "\ufeff" + json.dumps(presets))
    assert "configure and build it first" in cli("list", "--preset=quick", code=2)
    cli.call(str(ctest).removesuffix("ctest") + "cmake", "--preset=dev")

    def by_ctest(*flags):
        listing = json.loads(cli.call(ctest, "--show-only=json-v1", *flags))
        return [f"p :: {test['name']}" for test in listing["tests"]]

    for flags in ("-L fast", "-L fast -L gpu", "-LE gpu", "-LE fast -LE gpu", "-L st$ -LE g"):
        ours = cli("list", "out/dev", *flags.split()).splitlines()
        assert ours == by_ctest("--test-dir=out/dev", *flags.split())
    cli.call(ctest, "--preset=quick")
    report = (cli / "junit.xml").read_text()
    found = cli.verdicts("--preset=quick")
    assert (cli / "junit.xml").read_text() == report
    assert found == dict.fromkeys(by_ctest("--preset=quick"), "PASS")
    assert "cannot honour its execution.repeat" in cli("run", "--preset=again", code=2)
    assert "has quick, again" in cli("run", "--preset=base", code=2)
