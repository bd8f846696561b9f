"""intel/llvm's dialect, with the real DPC++."""

import pytest

from conftest import ROOT, tool

CONFIG = "from sycl_e2e.lit import configure_sycl\nconfigure_sycl(config, lit_config)"
KERNEL = """
// RUN: %{build} %O0 -o %t.out
// RUN: %{run} %t.out | FileCheck %s
// CHECK: value 1
#include <sycl/detail/core.hpp>
#include <sycl/usm.hpp>
#include <cstdio>
#ifdef __SYCL_DEVICE_ONLY__
#include "Inputs/device.hpp"
#else
#define VALUE 0
#endif
int main() {
  sycl::queue queue;
  int *value = sycl::malloc_shared<int>(1, queue);
  queue.single_task([=] { *value = VALUE; }).wait();
  std::printf("value %d\\n", *value);
}"""
DIRECTIVES = {
    "device.cpp": (
        "REQUIRES: cpu && aspect-fp64, sg-16, linux\nRUN: %{run} env | grep SELECTOR=opencl:0",
        "PASS",
    ),
    "gpu.cpp": ("REQUIRES: gpu\nRUN: %{run} false", "UNSUPPORTED"),
    "not_cpu.cpp": (
        "UNSUPPORTED: opencl && cpu\nUNSUPPORTED-TRACKER: x\nRUN: false",
        "UNSUPPORTED",
    ),
    "xfail.cpp": ("XFAIL: cpu\nXFAIL-TRACKER: x\nRUN: %{run} false", "XFAIL"),
    "other_xfail.cpp": ("XFAIL: cuda\nRUN: %{run} not false", "PASS"),
    "if.cpp": (
        "RUN: %{run} %if cpu %{ true %} %else %{ false %}\nRUN: %if any-device-is-gpu %{ false %}",
        "PASS",
    ),
    "define.cpp": (
        "DEFINE: %{go} = %{run} true\nRUN: %{go}\nRUN: %{run-aux} test %{sycl_triple} = spir64",
        "PASS",
    ),
    "unfiltered.cpp": (
        "RUN: %{l0_leak_check} %{run-unfiltered-devices} env | not grep SELECTOR",
        "PASS",
    ),
    "unknown.cpp": ("RUN: echo %{biuld}", "UNRESOLVED"),
    "typo.cpp": ("REQUIRES: aspect-fp46\nRUN: true", "UNSUPPORTED"),
    "off/a.cpp": ("RUN: false", "UNSUPPORTED"),
}


@pytest.fixture(autouse=True)
def compiler():
    return tool("DPC++", "dpcpp/bin/icpx")


def test_directives_mean_the_same_under_our_runner_and_plain_lit(cli):
    tests = {name: text for name, (text, _) in DIRECTIVES.items()}
    cli.lit_suite({**tests, "off/lit.local.cfg": "config.unsupported_features += ['true']"}, CONFIG)
    expected = {f"s :: {name}": verdict for name, (_, verdict) in DIRECTIVES.items()}
    output = cli("run", "s", "-o", "ours.json", code=1)
    cli.call("lit", "s", "-o", "lit.json", code=1)
    for results in ("ours.json", "lit.json"):
        assert {test["name"]: test["code"] for test in cli.json(results)["tests"]} == expected
    assert "no feature 'aspect-fp46'" in output and "unknown substitution %{biuld}" in output
    assert "Tests That Ran On No Device (4):\n  s :: gpu.cpp" in output
    (device,) = cli.history()[0]["devices"]
    assert "DPC++" in device["compiler"] and device["driver"]


def test_build_once_then_run_with_a_cache_that_sees_device_only_headers(cli):
    tool("ccache")
    cli.lit_suite(
        {"a.cpp": "// REQUIRES: cpu" + KERNEL, "Inputs/device.hpp": "#define VALUE 1"}, CONFIG
    )
    env = {"CCACHE_DIR": str(cli / "ccache")}
    cli("run", "s", "-Dtest-mode=run-only", code=1)
    cli("run", "s", "-Dtest-mode=build-only", "-Dccache", env=env)
    cli.call("lit", "s", "-Dtest-mode=run-only")
    cli("run", "s", "-Dccache", env=env)
    assert "preprocessed_cache_hit\t1" in cli.call("ccache", "--print-stats", env=env)
    cli.write("s/Inputs/device.hpp", "#define VALUE 2\n")
    assert "value 2" in cli("run", "s", "-v", "-Dccache", env=env, code=1)


def test_without_a_compiler_tests_are_unsupported_with_the_cure(cli):
    hide = "import sycl_e2e.suites.lit.toolchain as t\nt.find_compiler = lambda *_: None\n"
    cli.lit_suite({"a.cpp": "RUN: false"}, hide + CONFIG)
    assert "run tools/install-dpcpp" in cli("run", "s", code=2)
    cli.lit_suite({}, CONFIG)
    assert "'/no/icpx' is not an executable" in cli("run", "s", "-Ddpcpp_compiler=/no/icpx", code=2)


def test_the_built_in_cpp_tests_pass_and_none_is_skipped(cli):
    verdicts = cli.verdicts(ROOT / "e2e/cpp", "-j1")
    assert sorted(verdicts.values()) == ["PASS"] * 23 + ["XFAIL"]
