"""In the place of llvm-lit, for a suite that is laid out as intel/llvm's is.

The devices here are a stand-in's, as no machine has them all. test_dialect.py has a real one.
"""

import shutil
import signal
import sys

import pytest

from conftest import ROOT, program
from suites.lit.test_cuts import CASES, HEADER, MAIN, store_cut

DIALECT = "from sycl_e2e.lit import configure_sycl\nconfigure_sycl(config, lit_config)\n"
SYCL_LS = """#!/bin/sh
cat <<E
[level_zero:gpu][level_zero:0] one
[opencl:cpu][opencl:0] two
Platform [#1]:
    Name : Intel(R) oneAPI Unified Runtime over Level-Zero
        Device [#0]:
        Name : Intel(R) Arc(TM) A770
        Driver : 1.6.31000
        Architecture: intel_gpu_acm_g10
Platform [#2]:
    Name : Intel(R) OpenCL
        Device [#0]:
        Name : Xeon
        Driver : 2025.19.3
        Architecture: x86_64
E
"""
COMPILER = """#!/bin/bash
[[ $* = --* ]] && exit
echo "$*" >> "$TEST_FOLDER/builds"
for word; do [[ $word = -fsycl* ]] || words+=("$word"); done
exec g++ "${words[@]}"
"""
SITE = """
import os, lit.llvm
config.dpcpp_compiler = {folder!r} + "/dpcpp/bin/clang++"
config.sycl_obj_root = config.lit_tools_dir = os.path.dirname(__file__)
config.sycl_devices = lit_config.params.get("sycl_devices", "opencl:cpu").split(";")
config.sycl_build_targets = {{"target-all"}}
config.environment |= {{"TEST_FOLDER": {folder!r}, "QUICK": "1"}}
lit.llvm.initialize(lit_config, config)
lit_config.load_config(config, "{folder}/s/lit.cfg.py")
"""
BOTH = "-Dsycl_devices=level_zero:gpu;opencl:cpu"


def upstream(cli, tests, name="s"):
    """Sources in s/, a DPC++ in dpcpp/, and what CMake would write in build/."""
    cli.write("dpcpp/bin/sycl-ls", SYCL_LS).chmod(0o755)
    cli.write("dpcpp/bin/clang++", COMPILER).chmod(0o755)
    cli.write("build/lit.site.cfg.py", SITE.format(folder=str(cli.path)))
    cli.lit_suite(tests)
    cli.write("s/lit.cfg.py", f"config.name = {name!r}\n{DIALECT}")


def test_upstreams_command_works_from_the_build_folder(cli):
    upstream(
        cli,
        {
            "Sub/a.cpp": f"RUN: test %t = {cli.path}/build/Sub/Output/a.cpp.tmp",
            "Sub/gpu.cpp": "REQUIRES: gpu\nRUN: false",
            "x.cpp": "XFAIL: cpu\nRUN: %{run} false",
        },
    )
    options = "-v --no-progress-bar --show-unsupported --show-pass --show-xfail --max-time 3600"
    options += " --time-tests --param print_features=True --param test-mode=full --record r.json"
    output = cli("run", "-sv", ".", cwd="build", env={"LIT_OPTS": options})
    for group in ("Passed Tests (1):\n  s :: Sub/a.cpp", "Unsupported Tests (1):\n  s :: Sub/gpu"):
        assert group in output
    assert "Expectedly Failed Tests (1):\n  s :: x.cpp" in output and "warning" not in output
    assert "PASS: s :: Sub/a.cpp (1 of 1)" in cli("run", "Sub/a.cpp", cwd="build")
    assert "no tests in Sub/b.cpp" in cli("run", "Sub/b.cpp", cwd="build", code=2)
    cli("rebalance", "-j2", cwd="build")
    assert (cli / "s/shard_costs.json").exists() and not (cli / "build/shard_costs.json").exists()
    assert "Guessed" not in cli("plan", "build")


def test_lits_flags_choose_and_judge_as_in_lit(cli):
    tests = {"a.test": "RUN: true", "b.test": "RUN: false", "x.test": "XFAIL: *\nRUN: false"}
    cli.lit_suite(tests, "lit_config.maxIndividualTestTime = 600  # as older configs do")
    flags = ["--xfail=b.test", "--xfail-not", "s :: x.test", "--unsupported=a.test", "--threads=1"]
    assert cli.verdicts("s", *flags, code=1) == {
        "s :: a.test": "UNSUPPORTED",
        "s :: b.test": "XFAIL",
        "s :: x.test": "FAIL",
    }
    assert cli.verdicts("s", "--max-tests=1") == {"s :: a.test": "PASS"}
    assert cli.verdicts("s", "--filter-failed") == {"s :: x.test": "XFAIL"}
    assert "no selected case failed" in cli("run", "s", "--filter-failed", code=2)
    cli("run", "s", "--filter-failed", "--allow-empty-runs")
    assert cli.verdicts("s", "--exclude-xfail", "--ignore-fail")["s :: x.test"] == "UNSUPPORTED"
    assert cli("run", "s", "--show-tests") == cli("list", "s")
    assert "LIT_OPTS" in cli("run", "s", env={"LIT_OPTS": "-D 'a"}, code=2)


def test_xfail_and_unsupported_name_googletest_cases(cli):
    config = "config.test_format = lit.formats.GoogleTest('.', 'Tests')\n"
    cli.lit_suite({}, config + "config.environment.update(DO_a1='fail', DO_a2='fail')")
    shutil.copy(program("google"), cli / "s/UnitTests")
    flags = ["--filter=/A/", "--xfail=./UnitTests/A/a1;s :: ./UnitTests/A/a3"]
    verdicts = cli.verdicts("s", *flags, env={"LIT_UNSUPPORTED": "./UnitTests/A/a4"}, code=1)
    assert [v for _, v in sorted(verdicts.items())] == ["XFAIL", "FAIL", "XPASS", "UNSUPPORTED"]


LOCAL = """
if any("gpu-intel-dg2" in own for own in config.sycl_dev_features.values()):
    config.xfail_features += ["linux"]
original = next(value for name, value in config.substitutions if name == "%clangxx")
config.substitutions.insert(0, ("%clangxx", original + " -DLOCAL"))
"""
ON = "RUN: %{run} printenv ONEAPI_DEVICE_SELECTOR"
DIRECTIVES = {
    "Local/lit.local.cfg": (LOCAL, None),
    "Local/a.cpp": ("RUN: echo %clangxx | not grep -e '-Werror.*-DLOCAL'", "XFAIL"),
    "family.cpp": (f"REQUIRES: gpu-intel-dg2, spir-family, jit\n{ON} | grep zero:0", "PASS"),
    "new.cpp": (f"REQUIRES-INTEL-DRIVER: lin: 31001, cpu: 2025\n{ON} | grep opencl", "PASS"),
    "l0.cpp": (f"REQUIRES-L0-DRIVER: 31000\n{ON} | grep level_zero", "PASS"),
    "old.cpp": ("REQUIRES-INTEL-CPU-DRIVER: 2026\nRUN: false", "UNSUPPORTED"),
    "kit.cpp": ("REQUIRES: hip_amd || sycl-jit\nRUN: false", "UNSUPPORTED"),
    "tools.cpp": ("REQUIRES: sycl-ls, preview-mode\nRUN: sycl-ls | grep Xeon", "PASS"),
    "crash.cpp": ("RUN: %{run} not --crash sh -c 'kill -ABRT $$'", "PASS"),
    "no_crash.cpp": ("RUN: not --crash sh -c 'exit 1'", "FAIL"),
    "libs.cpp": ("RUN: test %sycl_static_libs_dir = %sycl_libs_dir", "PASS"),
    "headers.cpp": (
        "RUN: echo %clangxx %sycl_include -I %sycl_include | grep -e '-isystem [^ ]* -I /'",
        "PASS",
    ),
    "2023.cpp": (
        "RUN: %CPU_RUN_PLACEHOLDER echo %sycl_triple %CPU_CHECK_PLACEHOLDER\n"
        "RUN: %ACC_RUN_PLACEHOLDER false\nCHECK: spir64",
        "PASS",
    ),
    "fpga.cpp": ("RUN: true\nRUN: %ACC_RUN_PLACEHOLDER true", "UNSUPPORTED"),
    "marked.cpp": ("RUN: false", "UNSUPPORTED"),
    "lacking.cpp": ("REQUIRES-MOON: full\nRUN: true %sycl_moon", "PASS"),
    "one.cpp": ("RUN: %{run} sh -c 'test $ONEAPI_DEVICE_SELECTOR != opencl:0'", "FAIL"),
}


def test_todays_directives_features_and_local_configs(cli):
    upstream(cli, {name: text for name, (text, _) in DIRECTIVES.items()}, "SYCL")
    flags = [BOTH, "-Dtest-preview-mode=True", "--unsupported=marked.cpp", "-Dtypo=1"]
    output = cli("run", "build", *flags, "-j1", "-o", "out.json", code=1)
    results = {test["name"]: test for test in cli.json("out.json")["tests"]}
    assert {name: result["code"] for name, result in results.items()} == {
        f"SYCL :: {name}": verdict for name, (_, verdict) in DIRECTIVES.items() if verdict
    }
    assert "Failed on the device opencl:0" in results["SYCL :: one.cpp"]["output"]
    assert "needs the driver 2026 or later" in results["SYCL :: old.cpp"]["output"]
    for word in ("REQUIRES-MOON is not", "%sycl_moon is not", "-D typo was read by no"):
        assert word in output
    assert output.count("warning:") == 3


def test_devices_are_named_by_adapter_and_architecture(cli):
    upstream(cli, {"a.cpp": "REQUIRES: level_zero_v2_adapter\nRUN: %{run} env | grep ZERO_V2=1"})
    cli("run", "build", "-Dsycl_devices=level_zero_v1:gpu;level_zero_v2:arch-intel_gpu_acm_g10")
    assert "no such device" in cli("run", "build", "-Dsycl_devices=level_zero:arch-x", code=2)


def test_build_only_builds_for_the_targets_that_a_test_allows(cli):
    tests = {"all.cpp": "", "spir.cpp": "REQUIRES: spir-family, gpu", "no.cpp": "REQUIRES: xptifw"}
    upstream(cli, {n: f"{text}\nRUN: echo %{{sycl_target_opts}}" for n, text in tests.items()})
    flags = ["-Dtest-mode=build-only", "-Dsycl_build_targets=spir;amd", "-Damd_arch=gfx90a"]
    results = cli.results("build", *flags)
    assert "=amdgcn-amd-amdhsa,spir64 " in results["s :: all.cpp"]["output"]
    assert "--offload-arch=gfx90a" in results["s :: all.cpp"]["output"]
    assert "echo -fsycl-targets=spir64\n" in results["s :: spir.cpp"]["output"]
    assert results["s :: no.cpp"]["code"] == "UNSUPPORTED"
    assert "choose from spir" in cli("list", "build", "-Dsycl_build_targets=spirv", code=2)


@pytest.mark.parametrize(("builder", "builds"), [("sycl-e2e run", 2), ("lit", 1)])
def test_a_split_test_is_built_in_one_folder_and_run_in_another(cli, builder, builds):
    source = "// RUN: %{build} -o %t.out\n// RUN: %{run} %t.out\n" + MAIN
    upstream(cli, {"a.cpp": source.replace("FAULT 0", "FAULT 3"), "Inputs/all.h": HEADER})
    store_cut(cli, tests=[{"match": "*", "shards": 2}])
    cli.call(*builder.split(), "build", "-j1", "-Dtest-mode=build-only")
    cli.call("sh", "-c", "mkdir moved && tar -cC build . | tar -xC moved && rm -r build")
    verdicts = cli.verdicts("moved", "-j2", "-Dtest-mode=run-only", code=1)
    alone = ["PASS", "PASS", "FAIL", "PASS"]
    assert [verdicts[case] for case in CASES] == (alone if builds > 1 else ["FAIL"] * 4)
    compiled = (cli / "builds").read_text().splitlines()
    assert len([line for line in compiled if "device_check.cpp" not in line]) == builds


@pytest.mark.parametrize(
    ("script", "words", "code"),
    [
        ("file_check", ["one", "--input-file=in"], 0),
        ("file_check", ["two", "--input-file=in"], 1),
        ("file_check", ["one", "--input-file=in", "--implicit-check-not=X"], -signal.SIGUSR1),
        ("file_check", ["numeric", "--input-file=in"], -signal.SIGUSR1),
        ("crashes", ["sh", "-c", "kill -ABRT $$"], 0),
        ("crashes", ["sh", "-c", "exit 134"], 1),
    ],
)
def test_the_stand_ins_for_llvms_tools_die_of_what_they_cannot_do(cli, script, words, code):
    for name, text in {"one": "1", "two": "2", "numeric": "[[#N:]]"}.items():
        cli.write(name, f"CHECK: a {text}\n")
    cli.write("in", "a 1\n")
    path = ROOT / f"runner/sycl_e2e/suites/lit/{script}.py"
    cli.call(sys.executable, "-P", path, *words, code=code)


def test_llvms_filecheck_is_found_beside_the_compiler(cli):
    upstream(cli, {"a.cpp": "RUN: FileCheck | grep mine"})
    cli.write("llvm/libexec/llvm/FileCheck", "#!/bin/sh\necho mine\n").chmod(0o755)
    path = [one for one in cli.env["PATH"].split(":") if not shutil.which("FileCheck", path=one)]
    cli("run", "build", env={"PATH": ":".join(path)})
