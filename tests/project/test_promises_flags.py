"""The flags and parameters of released versions. Lines may be added, and never changed or removed."""

import shlex

import pytest

from sycl_e2e.cli.flags import parser

PARAMS = "-D=a=b --param=c=d --gtest=g --catch2=c"
SELECTION = f"--filter=x --filter-out=y --tag=t {PARAMS}"
COMPILER = "--compiler=c --compiler-flags=f"
DEVICE = f"--device=cpu {COMPILER}"
WORKERS = "-j1 --workers=2"
EXECUTION = f"{WORKERS} --threads=2 {DEVICE} --pool=p --timeout=1 --seed=2 --subcase=s --jit-cache"
CLUSTER = "--cluster=scheduler.json --cluster-wait=1"
PARTITIONS = "--partition=1/2 --num-shards=2 --run-shard=1"
FILES = "-oa --output=a --xunit-xml-output=b --record=c --time-trace-output=d --fail-on-flaky"
DIFFERENCES = "--allow-different=tests,commit,config,params,settings,seed,devices,toolchain"
RUN = """
    -v --verbose -a --show-all -s --succinct -q --quiet --time-tests --max-time=1 --max-failures=1
    --max-retries-per-test=1 --max-tests=1
"""
AS_IN_LIT = """
    --filter-failed --allow-empty-runs --ignore-fail --show-tests --show-pass --show-flakypass
    --show-xfail --show-unsupported --show-skipped --progress-bar --no-progress-bar
    --echo-all-commands --test-output=off --test-output=failed --test-output=failed-or-flaky
    --test-output=all --print-result-after=off --print-result-after=failed
    --print-result-after=failed-or-flaky --print-result-after=all --xfail=a --xfail-not=a
    --unsupported=a --unsupported-not=a --exclude-xfail --path=p --vg --vg-leak --vg-arg=a
    --per-test-coverage --update-tests --debug --order=lexical --shuffle --incremental -i
    --skip-test-time-recording --gtest-sharding --no-gtest-sharding --show-excluded
    --terse-summary --no-terse-summary --min-output-interval=1
"""
FAILURES = "--failure='wrong result' --failure='build error' --failure=crash --failure=timeout"
# A command with the arguments that it needs, and the flags that can each be added to it.
COMMANDS = {
    "": "--version",
    "run a b": f"{SELECTION} {EXECUTION} {CLUSTER} {PARTITIONS} {FILES} {RUN} {AS_IN_LIT}",
    "list a b": f"{SELECTION} {PARTITIONS}",
    "devices": COMPILER,
    "plan a b": f"{SELECTION} {WORKERS} {DEVICE} --num-shards=2 --timings=t --json",
    "rebalance a b": f"{WORKERS} {PARAMS} --timings=t --suite=s --check --split",
    "split a b": f"{SELECTION} {WORKERS} {DEVICE} --pieces=2 --timeout=1 --json",
    "merge a b": f"{FILES} {DIFFERENCES}",
    "report a b": f"--html=h --markdown=m --against=a --fail-if-slower=2 -v --verbose {DIFFERENCES}",
    "stress a b --count=1": f"{SELECTION} {EXECUTION} {CLUSTER} --until-fail --same-inputs --json",
    "stress": "--count=1 --duration=1",
    "replay e": f"--count=1 {DEVICE}",
    "shrink e -o f.cpp": f"--output=f.cpp --max-time=1 {DEVICE}",
    "quarantine add c --tracker=t --reason=r --rate=1/2": (
        f"--rate=0.1 --device=d --subcase=s {FAILURES} --suite=s {PARAMS}"
    ),
    "quarantine list": f"--suite=s {PARAMS}",
    "quarantine verify c": f"--count=1 --duration=1 {EXECUTION} --suite=s {PARAMS}",
    # The third release added these.
    "run c": """
        -La --label-exclude=a --changed-since=r --opencl-cts=p --by-case --preset=p --build --device-check=c
        --device-reset=c --isolate=case --whole --sanitize=address --sanitize=race --given-order
        --baseline=b --opencl-cts-results=r
    """,
    "list c": "--build --whole -v --changed-since=r",
    "rebalance c": "--join",
    "merge c": "--baseline=b --opencl-cts-results=r",
    "baseline a -o b": DIFFERENCES,
    "join a": f"{SELECTION} {WORKERS} {DEVICE} --partition=1/2 --add=c --again --timeout=1 --json",
    "bisect c": f"""
        {EXECUTION} --compilers=a --drivers=a --env=A --passes --order --git --rate=1/2 --expect=t
        --count=1 --duration=1 --record=r
    """,
    "recheck a": f"{SELECTION} {EXECUTION} --count=1 --edit",
    "completion": "bash zsh tcsh",
}
# The parameters of intel/llvm's dialect.
DIALECT_TEXTS = """
    sycl_devices=opencl:cpu test-mode=full sycl_build_targets=spir cxx_flags=-O1 run_launcher=env
    extra_environment=A=1 extra_system_environment=A amd_arch=gfx90a gpu_aot_target_opts=x
    ur_l0_debug=1 ur_l0_leaks_debug=1 level_zero_include=x level_zero_libs_dir=x cuda_include=x
    cuda_libs_dir=x hip_include=x hip_libs_dir=x opencl_libs_dir=x vulkan_include_dir=x vulkan_lib=x
    dpcpp_compiler=g++ compatibility_testing=off verbose-print=off print_features=off
"""
DIALECT_SWITCHES = """
    spirv-backend enable-perf-tests igc-dev ze_debug dump_ir matrix matrix-xmx8 gpu-intel-gen9
    gpu-intel-gen11 gpu-intel-gen12 gpu-intel-dg1 gpu-intel-dg2 gpu-intel-pvc gpu-intel-pvc-vg
    test-preview-mode enable_new_offload_model
"""
ONLY_CASE = ["test_faults.py::group_sum/first"]


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_takes_each_of_its_flags(command):
    top = parser()
    for flag in shlex.split(COMMANDS[command]):
        _, unknown = top.parse_known_args([*command.split(), flag])
        assert unknown == []


def test_the_dialect_reads_its_parameters(cli):
    config = "from sycl_e2e.lit import configure_sycl\nconfigure_sycl(config, lit_config)"
    cli.lit_suite({"a.cpp": "// RUN: true"}, config)
    flags = [f"-D{param}" for param in (DIALECT_TEXTS + DIALECT_SWITCHES).split()]
    output = cli("list", "s", *flags, "-Dmisspelt=1")
    warning, listed = output.splitlines()
    assert "misspelt" in warning
    assert listed == "s :: a.cpp"


def test_lit_takes_a_pool_and_a_compiler(cli):
    cli.suite("faults")
    cli.call("lit", "faults", "-Dfilter=first", "-Dpool=opencl:cpu", "-Drecord=r.json")
    assert [case["id"] for case in cli.json("r.json")["cases"]] == ONLY_CASE
    compiler = "-Dcompiler=no-such-compiler", "-Dcompiler_flags=-O1"
    assert "no-such-compiler" in cli.call("lit", "faults", "-Dfilter=first", *compiler, code=2)


def test_pytest_has_its_options(cli):
    options = "device compiler compiler-flags pool seed timeout retries tag param partition record"
    usage = cli.call("pytest", "--help")
    for option in options.split():
        assert f"--sycl-{option}=" in usage
