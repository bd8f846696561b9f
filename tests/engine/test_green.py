"""Ways in which a run has been green, or silent, when it should not have been."""

import json
import shlex

import pytest

from conftest import ROOT, tool

SHARDED = "from sycl_e2e.lit import run_in_shards\nrun_in_shards(config, lit_config)"
DIALECT = "from sycl_e2e.lit import configure_sycl\nconfigure_sycl(config, lit_config)"
HEAD = """
import functools, os, sys, time
import numpy as np
from sycl_e2e import test
V = np.arange(4, dtype=np.int32)
copy = functools.partial(test, "k.cl", "cp")
def launch(ctx):
    out = ctx.output(4, np.int32)
    ctx.launch(ctx.input(V), out, global_size=4, local_size=1)
    return out
def go(ctx, delta=0):
    ctx.check(launch(ctx), V + delta)
"""
QUARANTINE = "tracker: t, reason: r, date: 2100-01-01, rate: 0.5"


def kernel_test(cli, text, name="s/test_a.py"):
    file = cli.write(name, text)
    file.write_text(HEAD + file.read_text())
    kernel = "kernel void cp(global const int *a, global int *o) { o[get_global_id(0)] = a[get_global_id(0)]; }"
    file.with_name("k.cl").write_text(kernel)


def short(results):
    return {name.rpartition("::")[2]: result for name, result in results.items()}


def test_a_pass_needs_a_check_of_what_the_device_wrote(cli):
    bodies = {
        "out = launch(ctx); ctx.check(np.array([int(out.read()[3])]), np.array([3]))": "PASS",
        "launch(ctx).read(); ctx.check(V, V)": "UNRESOLVED",
        "got = launch(ctx).read(); ctx.check(got[1:], got[1:])": "UNRESOLVED",
        "out = launch(ctx); ctx.check(out, out.read())": "UNRESOLVED",
        "ctx.check(V + 0, V); launch(ctx).read()": "UNRESOLVED",
        "ctx.check(ctx.inout(V), V); launch(ctx).read()": "UNRESOLVED",
        "launch(ctx).read(); ctx.check(ctx.input(V), V)": "UNRESOLVED",
        "go(ctx); list(ctx.subcases(n=[]))": "UNRESOLVED",
        "go(ctx); list(ctx.subcases(n=[1, 2]))": "UNRESOLVED",
    }
    kernel_test(
        cli, f"@copy(axes={{'n': range({len(bodies)})}})\ndef a(ctx, n): exec({list(bodies)}[n])"
    )
    assert list(cli.verdicts("s", "-j1", code=1).values()) == list(bodies.values())


@pytest.mark.parametrize("command", ["sycl-e2e run s", "pytest s"])
def test_a_test_counts_however_it_is_made(cli, command):
    kernel_test(
        cli,
        """
        def bare(function):
            return lambda ctx: function(ctx)
        def make(name):
            def made(ctx): go(ctx, 1)
            made.__name__ = name
            return copy()(made)
        shared, private = make("shared"), make("private")
        """,
        "s/helper.py",
    )
    tests = {
        "wrapped": "@copy()\n@np.errstate(over='ignore')\ndef wrapped(ctx): go(ctx, 1)",
        "<lambda>": "import helper\n@copy()\n@helper.bare\ndef bare(ctx): go(ctx, 1)",
        "made": "import helper\nmade = helper.make('made')",
        "shared": "from helper import shared",
    }
    for number, text in enumerate(tests.values()):
        kernel_test(cli, text, f"s/test_{number}.py")
    cli.call(*command.split(), code=1)
    failed = {case["id"]: case["verdict"] for case in cli.history()[0]["cases"]}
    assert short(failed) == dict.fromkeys(tests, "FAIL")


def test_each_folder_has_its_own_helpers_even_if_they_are_imported_late(cli):
    for folder, delta in (("a", 0), ("b", 1), ("c", 0)):
        early = "import early\n@copy()\ndef t(ctx): go(ctx, early.DELTA)\n"
        late = "@copy()\ndef u(ctx):\n    from late.inner import DELTA\n    go(ctx, DELTA)"
        kernel_test(cli, early + late, f"s/{folder}/test_{folder}.py")
        for name in ("early.py", "late/inner.py", "late/__init__.py"):
            cli.write(f"s/{folder}/{name}", f"DELTA = {delta}")
    verdicts = cli.verdicts("s", "-j1", code=1)
    assert sorted(name for name in verdicts if verdicts[name] != "PASS") == [
        "b/test_b.py::t",
        "b/test_b.py::u",
    ]


def test_tests_that_misbehave_or_are_written_loosely_get_a_verdict(cli):
    kernel_test(
        cli,
        """
        @copy()
        def forks(ctx): os.fork() or sys.exit(0); go(ctx)
        @copy()
        def exits(ctx): print("bye"); os._exit(0)
        @copy()
        def moves(ctx): os.chdir("/"); go(ctx)
        @copy(requires="fp46")
        def typo(ctx): go(ctx)
        @test("included.cl", "cp", options="-DCOPY=1 -I../include")
        def options(ctx): assert os.getcwd() != "/"; go(ctx)
        """,
    )
    cli.write("include/copy.h", (cli / "s/k.cl").read_text())
    cli.write("s/included.cl", "// kernel void cp\n#if COPY\n#include <copy.h>\n#endif")
    cli.write(
        "s/test_b.py", "import pytest\nfrom sycl_e2e import test\npytest.importorskip('absent')"
    )
    output = cli("run", "s", "-j1", "-o", "o.json", code=1)
    assert short({test["name"]: test["code"] for test in cli.json("o.json")["tests"]}) == {
        **dict.fromkeys(("forks", "moves", "options"), "PASS"),
        **{"exits": "FAIL", "typo": "UNSUPPORTED", "whole_file": "UNSUPPORTED"},
    }
    assert "bye" in output and "requires 'fp46'" in output and "could not import 'absent'" in output


def test_a_leaked_child_delays_no_verdict_and_a_huge_file_is_not_read(cli):
    cli.lit_suite(
        {
            "leak.test": "RUN: sh -c 'echo said; sleep 1000 &'",
            "huge.test": "RUN: sh -c 'head -c 300000000 /dev/zero; false' > %t",
        }
    )
    results = cli.results("s", "--timeout=100", "--record=r.json", code=1)
    assert results["s :: leak.test"]["code"] == "PASS" and not cli.processes()
    assert all(word in results["s :: leak.test"]["output"] for word in ("said", "left a process"))
    assert max(shard["peak_memory_mb"] for shard in cli.json("r.json")["shards"]) < 200
    (cli / "s/Output/huge.test.tmp").unlink()


@pytest.mark.parametrize(
    ("script", "first", "verdicts"),
    [
        ("g++ -c %s -o a.o\n// RUN: sleep 0.3 && g++ a.o -o %t\n// RUN: %t", "", ["PASS", "FAIL"]),
        ("g++ %s -o %t\n// RUN: true", "", ["UNRESOLVED"] * 2),
        ("g++ %s -o %t\n// RUN: %t", "if (!e) return 0;", ["UNSUPPORTED"] * 2),
    ],
    ids=["a file outside %t", "never run", "main returns early"],
)
def test_a_split_case_passes_only_if_its_statement_ran(cli, script, first, verdicts):
    source = f"// RUN: {script}\n// SPLIT: ^e \\+\nint e; int main() {{ {first} e += 0; e += 1; return e; }}"
    cli.lit_suite({"a.cpp": source})
    found = cli.verdicts("s", "-j2", code=2 if "UNSUPPORTED" in verdicts else 1)
    assert [found[name] for name in sorted(found)] == verdicts


def test_run_lines_that_differ_share_no_jit_cache(cli):
    lines = "".join(f"// RUN: {how} %t.out\n" for how in ("env W=4", "env W=8", "env W=4", "sh -c"))
    show = 'printf("cache %s %s\\n", getenv("SYCL_CACHE_PERSISTENT"), getenv("SYCL_CACHE_DIR"));'
    head = "// RUN: g++ %s -o %t.out\n// SPLIT: ^printf\n#include <cstdio>\n#include <cstdlib>\n"
    cli.lit_suite({"a.cpp": f"{head}{lines}int main() {{ {show} {show} }}"})
    cli.write("s/shard_config.yaml", "tests: [{match: a.cpp, shards: 1}]")
    first, second = (
        [line.split()[3:] for line in result["output"].splitlines() if line.startswith("# | cache")]
        for result in cli.results("s").values()
    )
    four, eight, four_again, shell = first
    assert first == second and four == four_again != eight and (four[0], shell[0]) == ("1", "0")


def test_what_the_dialect_cannot_do_is_never_silent(cli):
    tool("DPC++", "dpcpp/bin/icpx")
    tests = {
        "if.cpp": "// RUN: true\n// RUN-IF: linux, false",
        "if_not.cpp": "// RUN-IF: windows, false\n// RUN-IF: cpu, %{run} true",
        "check.cpp": "// RUN: echo a | not FileCheck %s --implicit-check-not=X\n// CHECK: a",
        "driver.cpp": "// REQUIRES-OTHER-DRIVER: lin: 1\n// RUN: true",
    }
    cli.lit_suite(tests, "config.environment['PATH'] = '/bin'\n" + DIALECT)
    output = cli("run", "s", "-Dtest-other-mode=1", "-Dcxx_flags=-g", "-o", "o.json", code=1)
    failed = {test["name"] for test in cli.json("o.json")["tests"] if test["code"] != "PASS"}
    assert failed == {"s :: if.cpp", "s :: check.cpp"} and "cxx_flags was read" not in output
    assert "REQUIRES-OTHER-DRIVER is not implemented" in output and "-D test-other-mode" in output


def test_lits_variables_are_obeyed_or_named(cli):
    cli.lit_suite({"a.test": "RUN: false", "b.test": "RUN: false", "c.test": "RUN: false"})
    env = {
        "LIT_XFAIL": "a.test",
        "LIT_UNSUPPORTED": "b.test",
        "LIT_OPTS": "--filter-out=c.test --shuffle",
    }
    assert sorted(cli.verdicts("s", env=env).values()) == ["UNSUPPORTED", "XFAIL"]
    assert "--shuffle" in cli("run", "s", env=env)


def run_partitions(cli, change, *flags, env=None):
    cli("run", "s", "-j1", "--partition=1/2", "--record=1.json", env=env)
    change()
    cli("run", "s", "-j2", "--partition=2/2", "--record=2.json", *flags, env=env)


@pytest.mark.parametrize(
    ("subject", "files", "flags"),
    [
        ("tests", {"s/a.cpp": "// RUN: false"}, []),
        ("tests", {"s/a.h": "// another"}, []),
        ("tests", {"s/lit.local.cfg": "config.pipefail = False"}, []),
        ("config", {"s/shard_config.yaml": "timeout: 50"}, []),
        ("params", {}, ["-Dmode=fast"]),
        ("seed", {}, ["--seed=1"]),
        ("settings", {}, ["--max-retries-per-test=3"]),
    ],
)
def test_merge_names_what_differs(cli, subject, files, flags):
    cli.lit_suite({"a.cpp": '// RUN: true\n#include "a.h"', "a.h": "", "b.test": "RUN: true"})
    run_partitions(cli, lambda: [cli.write(*file) for file in files.items()], *flags)
    assert f"the records differ in {subject}:" in cli("merge", "1.json", "2.json", code=1)
    allowed = cli("merge", "1.json", "2.json", f"--allow-different={subject}", "--record=all.json")
    assert "which was allowed" in allowed and "which was allowed" in cli("merge", "all.json")


def test_merge_knows_commits_and_edits_but_not_folders(cli):
    cli.lit_suite({"a.test": "RUN: true", "b.test": "RUN: true", "data": "1"})
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid")
    cli.call(
        "sh",
        "-c",
        f"git init -q && git add s && {shlex.join(git)} commit -qm one && git clone -q . other",
    )
    run_partitions(cli, lambda: cli.write("s/data", "2"))
    assert "with edits" in cli("merge", "1.json", "2.json", code=1)
    cli.call(*git, "commit", "-qam", "two")
    cli("run", "s", "--partition=2/2", "--record=2.json")
    assert "differ in commit" in cli("merge", "1.json", "2.json", code=1)
    cli("run", "--partition=2/2", "--record=../../2.json", cwd="other/s")
    cli("merge", "1.json", "2.json")


@pytest.mark.slow
def test_merge_compares_kinds_of_device_and_their_software_but_not_models(cli):
    kernel_test(cli, "@copy(axes={'n': [1, 2]})\ndef a(ctx, n): go(ctx)")
    env = {"OCL_ICD_FILENAMES": tool("PoCL", "pocl/lib/libpocl.so")}
    run_partitions(cli, list, env=env)
    record = cli.json("2.json")
    record["devices"][0]["name"] = "another model"
    cli("merge", "1.json", cli.write("2.json", json.dumps(record)))
    for devices, subject in (([1], "toolchain"), ([0, 1], "devices")):
        flags = (f"--device=opencl:cpu:{n}" for n in devices)
        cli("run", "s", "--partition=2/2", "--record=2.json", *flags, env=env)
        assert f"differ in {subject}" in cli("merge", "1.json", "2.json", code=1)


def test_version_1_records_say_what_could_not_be_checked(cli):
    note = "could not check that the records agree in tests, config, settings"
    assert note in cli("merge", *ROOT.glob("tests/formats/v1/partition-*.json"))


def test_an_excuse_covers_only_the_failure_and_the_subcase_that_it_names(cli):
    cases = {
        "both": ("1 3", "known_failures", "", "XFAIL"),
        "one_of_two": ("1 3", "known_failures", "subcase: n=1", "FAIL"),
        "by_output": ("1 3", "known_failures", "output: n=1", "FAIL"),
        "by_pattern": ("1 3", "known_failures", "subcase: 'n={1,3}'", "XFAIL"),
        "after_a_crash": ("crash 3", "known_failures", "failure: crash", "FAIL"),
        "only_a_crash": ("crash", "known_failures", "failure: [crash, timeout]", "XFAIL"),
        "hang": ("hang", "known_failures", "", "TIMEOUT"),
        "named_hang": ("hang", "known_failures", "failure: timeout", "XFAIL"),
        "cured": ("", "known_failures", "subcase: n=2", "XPASS"),
        "rare": ("2", "quarantine", "subcase: n=2", "QUARANTINED"),
        "rare_and_other": ("2 3", "quarantine", "subcase: n=2", "FAIL"),
        "unbuildable": ("", "quarantine", "", "FAIL"),
    }
    kernel_test(
        cli,
        f"""
        FAULTS = { ({name: case[0] for name, case in cases.items()}) }
        @test("k.cl", lambda p: "absent" if p.name == "unbuildable" else "cp", axes={{"name": FAULTS}})
        def a(ctx, name):
            for n in ctx.subcases(n=range(4)):
                n == 1 and "crash" in FAULTS[name] and os.abort()
                n == 1 and "hang" in FAULTS[name] and time.sleep(1000)
                go(ctx, str(n) in FAULTS[name])
        """,
    )
    config = {"known_failures": "", "quarantine": ""}
    for name, (_, key, scope, _) in cases.items():
        config[key] += (
            f"- {{case: '*/{name}', {QUARANTINE if key == 'quarantine' else 'reason: r'}, {scope}}}\n"
        )
    cli.write(
        "s/shard_config.yaml", "".join(f"{key}:\n{entries}" for key, entries in config.items())
    )
    results = short(cli.results("s", "--timeout=4", code=1))
    assert {name: results[f"a/{name}"]["code"] for name in cases} == {
        n: c[3] for n, c in cases.items()
    }
    assert "--subcase n=3" in results["a/after_a_crash"]["output"]


def test_a_compile_error_in_a_run_line_is_a_build_error(cli):
    cli.lit_suite({"a.cpp": "// RUN: g++ %s -o %t && %t\nint main() { wrong sum; }"})
    for scope, code in (
        ("output: wrong sum", 1),
        ("compiles: false", 0),
        ("failure: build error", 0),
    ):
        cli.write("s/shard_config.yaml", f"known_failures: [{{case: '*', reason: r, {scope}}}]")
        cli("run", "s", code=code)


def test_an_id_with_a_star_names_only_itself(cli):
    head = "// RUN: g++ %s -o %t && %t\n// SPLIT: ^e \nint e; template <class T> int f() { return 1; }\n"
    cli.lit_suite({"a.cpp": head + "int main() { e += f<int*>(); e += f<int&>(); return e; }"})
    pointer = "s :: a.cpp::e += f<int*>()"
    cli.write("s/shard_config.yaml", f"quarantine: [{{case: '{pointer}', {QUARANTINE}}}]")
    assert list(cli.verdicts("s", "-j1", code=1).values()) == ["QUARANTINED", "FAIL"]
    cli("quarantine", "add", pointer, "--tracker=t", "--reason=r", "--rate=0.5")
    cli.lit_suite({"a.cpp": head + "int main() { e += f<int&>(); return e; }"})
    assert list(cli.verdicts("s", code=1).values()) == ["FAIL"]


@pytest.mark.parametrize("other", ["REQUIRES: absent\nRUN: true", "XFAIL: *\nRUN: false"])
def test_an_entry_is_released_only_on_runs_that_happened(cli, other):
    cli.lit_suite({"a.test": "RUN: true", "b.test": other})
    cli.write("s/shard_config.yaml", f"quarantine: [{{case: '*', {QUARANTINE}}}]")
    assert "b.test does not run" in cli("quarantine", "verify", "--suite=s", code=1)
    assert "must run" in cli("quarantine", "verify", "--suite=s", "-Dtest-mode=build-only", code=2)


def test_outputs_are_checked_first_and_one_that_fails_costs_no_other(cli):
    cli.lit_suite({"a.test": "RUN: touch %S/ran"})
    cli.write("file", "")
    cli.write("old.xml", "green")
    (cli / "link.xml").symlink_to("old.xml")
    assert "cannot write file/o.json" in cli(
        "run", "s", "-ofile/o.json", "--xunit-xml-output=link.xml", code=2
    )
    assert "two outputs" in cli("run", "s", "-ox", "--record=./x", code=2)
    assert not (cli / "s/ran").exists() and not (cli / "old.xml").exists()
    output = cli("run", "s", "-o/dev/full", "--xunit-xml-output=link.xml", code=2)
    assert "Passed: 1" in output and "No space left" in output and (cli / "old.xml").exists()
    cli.call("sh", "-c", "sycl-e2e list s > /dev/full", code=2)


@pytest.mark.parametrize("arrow", [">", ">>"])
def test_an_output_to_the_log_is_added_to_it(cli, arrow):
    cli.lit_suite({"a.test": "RUN: true"})
    cli.call(
        "sh",
        "-c",
        f"(echo before; sycl-e2e run s -o /dev/stdout --record=/dev/stderr) {arrow} log 2>&1",
    )
    log = (cli / "log").read_text()
    assert all(part in log for part in ("before", "PASS: ", '"tests"', '"shards"', "Passed: 1"))


@pytest.mark.parametrize("command", ["sycl-e2e run s -v", "lit s -v", "pytest s -n1"])
def test_github_gets_annotations_and_obeys_no_test(cli, command):
    text = "::error file=x::boom\\n  ::stop-commands::x\\nsee ##[error]"
    kernel_test(cli, f"@copy()\ndef a(ctx): print('100%\\n{text}'); go(ctx, 1)")
    cli.lit_suite({}, SHARDED)
    env = {"GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": str(cli.path)}
    lines = cli.call(*command.split(), env=env, code=1).splitlines()
    (annotation,) = (line for line in lines if line.strip().startswith("::") or "##[" in line)
    assert annotation.startswith(
        "::error title=FAIL%3A test_a.py%3A%3Aa,file=s/test_a.py::100%25%0A"
    )


def test_a_reproducer_works_from_a_folder_with_any_name(cli):
    cli.lit_suite({"a.test": "RUN: false"})
    (cli / "s").rename(cli / "caf\udce9 'x'\n")
    (result,) = cli.results("caf\udce9 'x'\n", code=1).values()
    assert "FAIL: s :: a.test" in cli.call(
        "bash", "-c", result["output"].partition("reproduce:")[2], code=1
    )


def test_a_later_rule_undoes_alone(cli):
    cli.lit_suite({"a.test": "RUN: true", "b.test": "RUN: true"})
    cli.write(
        "s/shard_config.yaml", "tests: [{match: '*', alone: true}, {match: '*', alone: false}]"
    )
    assert "Predicted wall-clock: 1.00 s" in cli("plan", "s", "-j2")
