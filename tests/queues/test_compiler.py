"""--compiler, with conda-forge's icpx as the user's own."""

import re
import shlex

import pytest

from conftest import ROOT, tool
from suites.kernels.test_dispatch import TRAPS, write_suite

FIRST = ROOT / "examples/first_test"
# Passes only under the compiler that the flags went to.
FLAGGED = "#if defined(FLAG) && __INTEL_LLVM_COMPILER < 20260000\n#define EXTRA FLAG\n#endif\n"


@pytest.fixture
def icpx(cli, tmp_path_factory):
    cli.env["XDG_CACHE_HOME"] = str(tmp_path_factory.getbasetemp() / "cache")
    return tool("DPC++", "dpcpp/bin/icpx")


def script(cli, text):
    path = cli.write("bin/compiler", f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def test_the_same_traps_are_loud(cli, icpx):
    write_suite(cli, TRAPS)
    results = cli.results("s", "-j1", "--compiler", icpx, code=1)
    for trap, (_, verdict, message) in TRAPS.items():
        result = results[f"test_fill.py::fill/{trap}"]
        assert (trap, result["code"]) == (trap, verdict) and message in result["output"]


def test_each_front_end_uses_it_and_records_what_was_loaded(cli, icpx):
    write_suite(cli, {"sound": TRAPS["sound"]})
    cli.write("s/value.hpp", FLAGGED)
    cli.write("s/lit.cfg.py", (ROOT / "tests/data/faults/lit.cfg.py").read_text())
    header = cli(
        "run", "s", "--compiler", icpx, "--compiler-flags", "-DFLAG=0", "--record=run.json"
    )
    cli.call("lit", "s", f"-Dcompiler={icpx}", "-Dcompiler_flags=-DFLAG=0", "-Drecord=lit.json")
    flags = f"--sycl-compiler={icpx}", "--sycl-compiler-flags=-DFLAG=0", "--sycl-record=pytest.json"
    cli.call("pytest", "s", *flags)
    for name in ("run", "lit", "pytest"):
        record = cli.json(f"{name}.json")
        (device,), (case,) = record["devices"], record["cases"]
        assert case["verdict"] == "PASS" and "2025.3" in device["compiler"]
        assert device["runtime"].startswith("libsycl 8 ") and device["driver"].startswith("2026.20")
        assert all(device[key] in header for key in ("compiler", "runtime", "driver"))
    assert "libsycl 8" in cli("devices", "--compiler", icpx)
    assert "libsycl 9" in cli("devices")


def test_a_failure_is_reproduced_and_replayed_with_it(cli, icpx):
    write_suite(cli, {"sound": TRAPS["sound"]})
    cli.write("s/value.hpp", FLAGGED)
    output = cli("run", "s", "--compiler", icpx, "--compiler-flags=-DFLAG=1", code=1)
    command = re.search("reproduce: +(.*)", output)[1]
    assert "got:           8" in cli.call(*shlex.split(command), code=1)
    assert "follows the input" in cli("replay", "--count=2", code=1)
    cli("replay", "--count=2", "--compiler", icpx, "--compiler-flags=-DFLAG=0")


@pytest.mark.parametrize("linkage", ["", 'extern "C"'])
def test_kernels_of_one_name_are_not_confused(cli, icpx, linkage):
    cli.write(
        "s/set.cpp",
        f"""
        #include <sycl/ext/oneapi/kernel_properties/properties.hpp>
        {linkage} SYCL_EXT_ONEAPI_FUNCTION_PROPERTY((sycl::ext::oneapi::experimental::nd_range_kernel<1>))
        void put(int *out) {{ *out = VALUE; }}
        """,
    )
    tests = """
@test("set.cpp", "put", options=["-DVALUE={0}"])
def puts_{0}(ctx):
    out = ctx.output(1, np.int32)
    ctx.launch(out, global_size=1, local_size=1)
    ctx.check(out, np.array([{0}]))
"""
    cli.write(
        "s/test_set.py",
        "import numpy as np\nfrom sycl_e2e import test" + tests.format(1) + tests.format(2),
    )
    assert list(cli.verdicts("s", "-j1", "--compiler", icpx).values()) == ["PASS"] * 2


def test_the_built_in_suite_runs_unchanged(cli, icpx):
    cases = "group.py::(work_group|sub_group)/reduce/minimum/half|::gemm/tree/bfloat16/tiles=4x1|struct_by_value|size_last"
    verdicts = cli.verdicts(ROOT / "e2e", "--filter", cases, "--compiler", icpx)
    assert sorted(verdicts.values()) == ["PASS"] * 4 + ["XFAIL"]


@pytest.mark.parametrize(
    ("behaviour", "problem"),
    [
        ("exit 1", "does not run"),
        ('exec g++ "$@"', "has no libsycl.so"),
        ('case "$*" in *native.cpp*) kill -SEGV $$;; esac; exec ICPX "$@"', "killed by SIGSEGV"),
        ('case "$*" in *kernels.cpp*) exit 0;; esac; exec ICPX "$@"', "wrote no library"),
    ],
)
def test_a_compiler_that_does_not_work_is_one_error(cli, icpx, behaviour, problem):
    output = cli("run", FIRST, "--compiler", script(cli, behaviour.replace("ICPX", icpx)), code=2)
    assert output.count("sycl-e2e: error:") == 1 and problem in output and "FAIL" not in output


def test_bad_names_and_flags_are_set_up_errors(cli, icpx):
    for name in ("nowhere", ""):
        assert "is not an executable" in cli("run", FIRST, f"--compiler={name}", code=2)
    for flags, problem in (("-fnonsense", "-fnonsense"), ("'", "quotation")):
        assert problem in cli("run", FIRST, "--compiler", icpx, f"--compiler-flags={flags}", code=2)


def test_a_second_runtime_is_refused(cli, icpx):
    write_suite(cli, {"sound": TRAPS["sound"]})
    cli.write("s/test_fill.py", "import dpctl\n" + (cli / "s/test_fill.py").read_text())
    assert "no test may import dpctl" in cli("run", "s", "--compiler", icpx, code=2)


def test_dpcpp_compiler_is_not_taken_for_the_kernels_compiler(cli):
    output = cli("run", FIRST, "-Ddpcpp_compiler=/bin/false")
    assert "dpcpp_compiler builds only tests with RUN: lines" in output


def test_flags_alone_go_to_the_bundled_compiler(cli):
    write_suite(cli, {"sound": TRAPS["sound"]})
    cli.write("s/value.hpp", "")
    cli("run", "s", "--compiler-flags=-DEXTRA=0")


def test_no_flag_is_dropped_in_silence_and_a_build_that_succeeds_shows_its_warnings(cli):
    output = cli(
        "run", "-a", cli.suite("folded"), "--compiler-flags=-O0 -mllvm -x86-asm-syntax=att"
    )
    assert "ignores -mllvm" in output and "warning: this is a warning" in output
    opencl = "run", cli.suite("sanitized"), "--filter=opencl/sound"
    assert "OpenCL C gets only" in cli(*opencl, "--compiler-flags=-O1")
    assert "-cl-no-such-flag" in cli(*opencl, "--compiler-flags=-cl-no-such-flag", code=1)
