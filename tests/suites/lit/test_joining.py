"""`sycl-e2e join` proves which tests can share a build, and a run gives them lit's verdicts."""

import json
import shutil
import signal

import pytest
import yaml

from conftest import eventually, tool

RUN = "// RUN: %cxx %s -o %t.out\n// RUN: %t.out\n"
# Every call of the compiler is logged, so that a test can tell what was built together.
CONFIG = """
import os
folder = os.path.dirname(os.path.dirname(__file__))
config.substitutions.append(("%cxx", f"{folder}/bin/g++ -I{folder}/include"))
config.environment["LIBRARY"] = lit_config.params.get("library", "")
"""
LIBRARY = """#pragma once
#include <stdlib.h>
#include <string.h>
namespace library { inline int twice(int x) { return 2 * x; } }
"""
NAMES = ["a.cpp", "b.cpp", "c.cpp"]


def source(number, body="", head="", run=RUN):
    """Return a test that has the same names and macros as all the others."""
    return f"""{run}#include <library.hpp>
#include <stdio.h>
{head}
using namespace library;
#ifdef OWN
#error another test's macro has arrived
#endif
#define OWN {number}
static int count = OWN;
int check() {{ return twice(count) != 2 * {number}; }}
int main() {{
  printf("test %d\\n", OWN);
  {body}
  if (check()) return 1;
}}"""


def write_suite(cli, tests, compiler="g++"):
    cli.write("include/library.hpp", LIBRARY)
    script = f'#!/bin/sh\necho "$@" >> {cli.path}/builds\nexec {compiler} "$@"\n'
    cli.write("bin/g++", script).chmod(0o755)
    cli.lit_suite(tests, CONFIG)


@pytest.fixture
def joined(cli):
    """Make a suite of three tests that have been proved."""
    write_suite(cli, {name: source(number) for number, name in enumerate(NAMES)})
    assert "3 of 3 tests can be joined, in 1 group" in cli("join", "s", "-j1")
    builds(cli)
    return cli


def builds(cli):
    """Return what has been compiled since the last call: "unit", or a test's name."""
    log = cli / "builds"
    lines = log.read_text().splitlines() if log.exists() else []
    log.write_text("")
    files = [word.rpartition("/")[2] for line in lines for word in line.split()]
    names = [file.partition("-")[0] for file in files if file.endswith(".cpp")]
    return sorted(name for name in names if name != "headers.cpp")


def findings(cli, path="s/shard_config.yaml"):
    joins = yaml.safe_load((cli / path).read_text())["joins"]
    return {name.removeprefix("s :: "): join.get("alone", "joined") for name, join in joins.items()}


def verdicts(cli, *flags, **options):
    found = cli.verdicts("s", "-j1", *flags, **options)
    return [found[name] for name in sorted(found)]


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_proved_tests_share_one_build_and_keep_their_ids_and_output(joined):
    results = joined.results("s", "-j1")
    assert builds(joined) == ["unit"]
    for number, name in enumerate(NAMES):
        assert results[f"s :: {name}"]["code"] == "PASS"
        assert f"test {number}" in results[f"s :: {name}"]["output"]
    assert "3 tests ran from units" in joined("report")
    assert verdicts(joined, "--whole") == ["PASS"] * 3
    assert builds(joined) == NAMES
    joined("run", "s/a.cpp")
    assert builds(joined) == ["a.cpp"]
    joined("join", "s")
    assert builds(joined) == []


def test_an_edited_test_runs_alone_until_it_is_proved_again(joined):
    edit(joined / "s/b.cpp", "#include <stdio.h>\n", "")
    output = joined("run", "s", "-j1", code=1)
    assert "FAIL: s :: b.cpp" in output
    assert "1 edited test, such as s :: b.cpp" in output
    assert builds(joined) == ["b.cpp", "unit"]
    joined.write("s/b.cpp", source(7))
    joined("join", "s")
    assert builds(joined) == ["b.cpp", "unit"]
    assert verdicts(joined) == ["PASS"] * 3
    assert builds(joined) == ["unit"]


def test_a_failure_in_a_unit_is_built_alone_and_that_verdict_counts(joined):
    library = joined / "include/library.hpp"
    edit(library, "2 * x", "x == 1 ? 0 : 2 * x")
    assert verdicts(joined, code=1) == ["PASS", "FAIL", "PASS"]
    assert builds(joined) == ["b.cpp", "unit"]
    edit(library, "x == 1", 'x == 1 && strstr(__BASE_FILE__, "/unit-")')
    output = joined("run", "s", "-j1")
    assert "s :: b.cpp failed in a unit of 3 tests, and passed alone" in output
    assert "sycl_e2e_test_1" in (joined / "s/Output/b.cpp.joined/unit.cpp").read_text()


def test_a_member_that_hangs_only_in_its_unit_passes_alone(joined):
    hang = 'while (x == 1 && strstr(__BASE_FILE__, "/unit-") && getenv("PATH")) {} return'
    edit(joined / "include/library.hpp", "return", hang)
    assert "b.cpp failed in a unit" in joined("run", "s", "-j1", "--timeout=4")


def test_a_new_name_in_a_header_still_clashes_with_a_tests_own(joined):
    edit(joined / "include/library.hpp", "inline int twice", "static int count; inline int twice")
    joined.call("lit", "s", code=1)
    assert verdicts(joined, code=1) == ["FAIL"] * 3


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("#pragma once", ""),  # each test includes the header twice
        ("return 2 * x;", "return ready ? 2 * x : 0;"),  # only a.cpp's template makes it ready
    ],
)
def test_a_header_that_breaks_tests_alone_breaks_them_in_a_unit(cli, old, new):
    tests = {name: source(1, head="#include <library.hpp>") for name in NAMES}
    write_suite(cli, tests | {"a.cpp": source(1, "use<int>();", "#include <library.hpp>")})
    library = cli / "include/library.hpp"
    templates = "inline int ready; template <class T> int use() { return 0; }"
    edit(library, "{ inline", f"{{ {templates} inline")
    assert "3 of 3 tests can be joined" in cli("join", "s", "-j1")
    edit(library, old, new)
    edit(library, "template <class T>", "template <class T> int once = ++ready; template <class T>")
    edit(library, "return 0;", "return once<T>;")
    assert verdicts(cli, code=1)[1:] == ["FAIL", "FAIL"]


def test_a_test_never_runs_a_namesake_from_another_folder(cli):
    write_suite(cli, {"a.cpp": source(0), "s/a.cpp": source(1), "b.cpp": source(2)})
    assert "3 of 3 tests can be joined" in cli("join", "s", "-j1")
    (cli / "s/Output/a.cpp.joined/state").write_text("")  # as after a full disk
    results = cli.results("s", "-j1")
    assert "test 0" in results["s :: a.cpp"]["output"]
    assert "test 1" in results["s :: s/a.cpp"]["output"]


def test_a_neighbours_include_does_not_mend_a_header_that_has_dropped_it(cli):
    tests = {name: source(0, '(void)strlen("");') for name in NAMES}
    tests |= {name: source(0, '(void)strlen("");', "#include <string.h>") for name in "de"}
    write_suite(cli, {name[0] + ".cpp": text for name, text in tests.items()})
    assert "in 1 group" in cli("join", "s", "-j1")
    edit(cli / "include/library.hpp", "#include <string.h>\n", "")
    assert verdicts(cli, code=1) == ["FAIL", "FAIL", "FAIL", "PASS", "PASS"]


def test_tests_with_other_flags_or_headers_get_other_units(cli):
    other_flag = RUN.replace("%s", "-DX %s")
    tests = {"a.cpp": source(0), "b.cpp": source(1), "c.cpp": source(2, run=other_flag)}
    write_suite(cli, tests | {"d.cpp": source(3, head="#include <math.h>")})
    assert "4 of 4 tests can be joined, in 3 groups" in cli("join", "s", "-j1")
    # The groups are only a hint: a wrong one changes nothing.
    config = yaml.safe_load((cli / "s/shard_config.yaml").read_text())
    for join in config["joins"].values():
        join["group"] = "same"
    cli.write("s/shard_config.yaml", json.dumps(config))
    builds(cli)
    assert verdicts(cli) == ["PASS"] * 4
    assert builds(cli) == ["c.cpp", "unit", "unit"]  # the first unit serves only d.cpp


REFUSED = {
    "it has a static initialiser": source(0, head='int early = puts("early");'),
    "a header has one of its names": source(0, head="void twice(char *) {}"),
    "it prints other lines in a unit": source(0, "puts(__PRETTY_FUNCTION__);"),
    "it does not pass in a unit": source(0, 'if (strstr(__PRETTY_FUNCTION__, "::")) return 1;'),
    "it does not build in a unit": source(0, "::count = 0;"),
    "it does not pass alone": source(0, "return 1;"),
    "it sets a macro that a header uses": source(0).replace("#include", "#define x y\n#include", 1),
    "it has code before a library's header": source(0).replace("#include", "int y;\n#include", 1),
}


@pytest.mark.parametrize("compiler", ["g++", "icpx"])
def test_the_proof_says_why_a_test_stays_alone(cli, compiler):
    if compiler == "icpx":
        compiler = tool("DPC++", "dpcpp/bin/icpx")
    tests = {f"{number}.cpp": text for number, text in enumerate(REFUSED.values())}
    tests["clock.cpp"] = source(0, 'printf("process %d\\n", getpid());', "#include <unistd.h>")
    write_suite(cli, tests | {"plain.cpp": source(1)}, compiler)
    output = cli("join", "s", "-j1")
    expected = {f"{number}.cpp": reason for number, reason in enumerate(REFUSED)}
    assert findings(cli) == expected | {"clock.cpp": "joined", "plain.cpp": "joined"}
    assert "s :: 1.cpp stays alone, as a header has one of its names: twice" in output


def test_a_test_that_may_be_expected_to_fail_elsewhere_is_built_alone(cli):
    tests = {"a.cpp": source(0), "b.cpp": source(1), "c.cpp": "// XFAIL: gpu\n" + source(2)}
    write_suite(cli, tests | {"d.cpp": "// RUN: %if gpu %{ not %t.out %}\n" + source(3)})
    assert "3 of 4 tests can be joined" in cli("join", "s", "-j1")
    assert findings(cli)["d.cpp"] == "it expects a failure"
    with (cli / "s/lit.cfg.py").open("a") as config:
        config.write("config.test_mode = 'build-only'")
    builds(cli)
    cli("run", "s", "-j1")
    assert builds(cli) == ["c.cpp", "d.cpp", "unit"]


def test_partitions_prove_a_share_each_and_their_findings_are_added_up(cli):
    write_suite(cli, {name: source(number) for number, name in enumerate(NAMES)})
    for number in (1, 2):
        cli("join", "s", "--partition", f"{number}/2")
        shutil.move(cli / "s/shard_config.yaml", cli / f"{number}.yaml")
    assert sorted([*findings(cli, "1.yaml"), *findings(cli, "2.yaml")]) == NAMES
    builds(cli)
    assert "3 of 3 tests can be joined" in cli("join", "s", "--add", "1.yaml", "--add", "2.yaml")
    assert builds(cli) == []
    for number in (1, 2):
        cli("run", "s", "--partition", f"{number}/2", "--record", f"{number}.json")
    assert "Passed: 3" in cli("merge", "1.json", "2.json")


def test_an_interrupted_proof_goes_on_where_it_stopped(cli):
    quick = f"{RUN}int main() {{}}"
    waiting = f"{RUN}// RUN: touch {cli.path}/there; test -e {cli.path}/go || sleep 100\n"
    tests = {f"{number:02}.cpp": quick for number in range(12)}
    write_suite(cli, tests | {"last.cpp": waiting + "int main() {}"})
    edit(cli / "s/last.cpp", "test -e", "sh -c 'test -e")
    edit(cli / "s/last.cpp", "|| sleep 100", "&& exit; sleep 100'")
    process = cli.start("sycl-e2e", "join", "s", "-j1")
    eventually((cli / "there").exists)
    process.send_signal(signal.SIGINT)
    assert "goes on from test 13" in process.communicate(timeout=60)[0]
    assert process.returncode == 1
    cli.write("go", "")
    builds(cli)
    assert "13 of 13 tests can be joined" in cli("join", "s", "-j1")
    assert builds(cli) == ["last.cpp", "unit"]


def test_report_says_what_joining_would_save_and_rebalance_does_it(cli):
    write_suite(cli, {f"{number}.cpp": source(number) for number in range(5)})
    cli("run", "s", "-j1")
    assert "Joining could save up to" in cli("report")
    assert "5 of 5 tests can be joined" in cli("rebalance", "--join")
    builds(cli)
    cli("run", "s", "-j1")
    assert builds(cli) == ["unit"]
    assert "Joining could save" not in cli("report")
    assert "5 cases in 1 shard" in cli("plan", "s", "-j1")
    assert "5 cases in 5 shards" in cli("plan", "s", "-j1", "--whole")


SYCL_TEST = """// RUN: %{build} -o %t.out
// RUN: %{run} %t.out | FileCheck %s
#include <sycl/detail/core.hpp>
#include <sycl/usm.hpp>
#include <cstdio>
class Kernel;
int main() {
  sycl::queue queue;
  int *value = sycl::malloc_shared<int>(1, queue);
  queue.single_task<Kernel>([=] { *value = NUMBER; }).wait();
  queue.single_task([=] { *value += 1; }).wait();
  std::printf("value %d\\n", *value - (std::getenv("SYCL_SPOILED") ? 0 : 1));
  // CHECK: value NUMBER
}"""


def test_sycl_tests_are_built_as_a_unit_on_one_machine_and_run_on_another(cli):
    compiler = f"-Ddpcpp_compiler={tool('DPC++', 'dpcpp/bin/icpx')}"
    config = "from sycl_e2e.lit import configure_sycl\nconfigure_sycl(config, lit_config)"
    config = f"config.name = 'SYCL'\n{config}"  # which gives it upstream's -Werror
    cli.lit_suite({f"{n}.cpp": SYCL_TEST.replace("NUMBER", n) for n in ("3", "5")}, config)
    assert "2 of 2 tests can be joined" in cli("join", "s", "-j1", compiler)
    shutil.rmtree(cli / "s/Output")
    results = cli.results("s", "-j1", compiler, "-Dtest-mode=build-only")
    assert all("in a unit of 2" in result["output"] for result in results.values())
    shutil.copytree(cli / "s", cli / "moved")
    run_only = ["run", "moved", compiler, "-Dtest-mode=run-only"]
    assert "Passed: 2" in cli(*run_only)
    assert "run-only cannot build it alone" in cli(*run_only, env={"SYCL_SPOILED": "1"}, code=1)
