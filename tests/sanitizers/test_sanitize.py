"""--sanitize with the real tools: Oclgrind and DPC++'s. tests/queues/test_gpu.py has NVIDIA's."""

import sys
from pathlib import Path

import pytest

from conftest import CMAKE_HEAD, ROOT, Folder, debians_opencl_loader, tool
from sycl_e2e.model.outcomes import Outcome, Verdict
from sycl_e2e.sanitizers import findings

KERNELS = ("read_past_the_end", "race", "sound")
FOUND_BY_OCLGRIND = {"address": {"read_past_the_end"}, "race": {"read_past_the_end", "race"}}


def failed(results):
    """The last word of each failed case's id. All other cases must have passed."""
    ran = {name: one for name, one in results.items() if one["code"] != "EXCLUDED"}
    assert {one["code"] for one in ran.values()} == {"PASS", "FAIL"}
    names = [name for name, one in ran.items() if one["code"] == "FAIL"]
    return {
        name.removesuffix(".test").replace("/", " ").replace(".", " ").split()[-1] for name in names
    }


@pytest.fixture(scope="module")
def opencl_program(tmp_path_factory):
    tool("oclgrind")
    folder = Folder(tmp_path_factory.mktemp("program"))
    prefix = Path(tool("GoogleTest", "cpp/bin/ctest")).resolve().parents[1]
    data = ROOT / "tests/data/sanitized"
    folder.call(
        *("g++", data / "program.cpp", f'-DKERNELS="{data}/lucky.cl"', "-o", "program"),
        *(f"-I{prefix}/include", f"-I{sys.prefix}/include", f"-Wl,-rpath,{prefix}/lib"),
        *(f"-L{prefix}/lib", "-lgtest", "-lgtest_main", debians_opencl_loader()),
    )
    return folder / "program"


def test_the_lucky_kernels_pass_without_a_sanitizer(cli):
    assert set(cli.verdicts(cli.suite("sanitized")).values()) == {"PASS"}


@pytest.mark.parametrize("sanitize", FOUND_BY_OCLGRIND)
def test_oclgrind_fails_the_opencl_kernel_that_has_the_fault(cli, sanitize):
    tool("oclgrind")
    flags = "--filter=::opencl", f"--sanitize={sanitize}", "-j1"
    results = cli.results(cli.suite("sanitized"), *flags, code=1)
    assert failed(results) == FOUND_BY_OCLGRIND[sanitize]
    output = results["test_lucky.py::opencl/read_past_the_end"]["output"]
    assert "Invalid read of size 4" in output and f"--sanitize={sanitize}" in output
    (record,) = cli.history()
    assert record["devices"][0]["platform"] == "Oclgrind" and record["cached"]


@pytest.mark.parametrize(
    ("sanitize", "faulty", "message"),
    [
        ("address", "read_past_the_end", "out-of-bounds-access"),
        ("race", "two_writers", "data race"),
    ],
)
def test_dpcpp_fails_the_sycl_kernel_that_has_the_fault(cli, sanitize, faulty, message):
    flags = f"--compiler={tool('icpx', 'dpcpp/bin/icpx')}", f"--sanitize={sanitize}", "-j1"
    results = cli.results(
        cli.suite("sanitized"), f"--filter=::sycl/({faulty}|sound)", *flags, code=1
    )
    assert failed(results) == {faulty}
    (case,) = [case for case in cli.history()[0]["cases"] if case["verdict"] == "FAIL"]
    assert case["reason"] == "sanitizer" and message in case["message"]


@pytest.mark.parametrize("sanitize", FOUND_BY_OCLGRIND)
def test_a_finding_in_a_program_fails_only_its_own_case(cli, opencl_program, sanitize):
    flags = f"--gtest={opencl_program}", f"--sanitize={sanitize}", "--device=oclgrind", "-j1"
    assert failed(cli.results(*flags, code=1)) == FOUND_BY_OCLGRIND[sanitize]


def test_a_run_line_cannot_hide_a_finding(cli, opencl_program):
    line = f"RUN: {opencl_program} --gtest_filter=*.{{}} >/dev/null 2>&1"
    cli.lit_suite({f"{name}.test": line.format(name) for name in KERNELS})
    results = cli.results("s", "--sanitize=race", "--device=oclgrind", code=1)
    assert failed(results) == FOUND_BY_OCLGRIND["race"]


def test_ctest_tests_are_watched(cli, opencl_program):
    script = cli.write("start", f'#!/bin/sh\ncd /\n{opencl_program} "--gtest_filter=*.$1"\ntrue\n')
    script.chmod(0o755)
    tests = "".join(f"add_test(lucky/{name} {script} {name})\n" for name in KERNELS)
    cli.write("CMakeLists.txt", CMAKE_HEAD + tests)
    cli.call(tool("CMake", "cpp/bin/cmake"), "-B", "build")
    results = cli.results("build", "--sanitize=address", "--device=oclgrind", code=1)
    assert failed(results) == FOUND_BY_OCLGRIND["address"]


def test_where_no_tool_fits_the_run_is_refused(cli, opencl_program):
    cli.suite("sanitized")
    cli.write("plain/test_plain.py", "def test_it(): pass")
    for words, cure in (
        (["sanitized"], "SYCL C++ needs --compiler"),
        (["sanitized", "--filter=::opencl", "--device=opencl:cpu"], "runs on Oclgrind"),
        ([f"--gtest={opencl_program}"], "--device oclgrind"),
        ([f"--gtest={opencl_program}", "--device=opencl:cpu"], "--device oclgrind"),
        (["plain"], "cannot watch"),
    ):
        assert cure in cli("run", *words, "--sanitize=address", code=2)
    assert not any(record["cases"] for record in cli.history())


def test_a_known_failure_that_a_sanitizer_hides_is_not_cured(cli):
    tool("oclgrind")
    words = cli.suite("sanitized"), "--filter=::opencl/sound"
    cli.write("sanitized/shard_config.yaml", "known_failures: [{case: '*', reason: optimiser}]")
    assert "XPASS" in cli("run", *words, code=1)
    assert "XPASS" not in cli("run", *words, "--sanitize=address")


def test_a_missing_tool_is_named(cli):
    words = cli.suite("sanitized"), "--filter=::opencl", "--sanitize=race"
    only_ours = {"PATH": str(Path(sys.executable).parent)}
    assert "needs oclgrind" in cli("run", *words, env=only_ours, code=2)


@pytest.mark.parametrize(
    ("function", "address", "is_finding"),
    [
        ("sycl::_V1::detail::array<1>::array<1>(unsigned long)", "0x50", False),
        ("std::enable_if<a<b>::c && d, T>::type sycl::_V1::joint_reduce<T>(T*)", "0x50", False),
        ("std::enable_if<is_group_v<std::decay<sycl::_V1::gro", "0x50", False),
        ("std::enable_if<is_group_helper_v<sycl::_V1::ext::one", "0x50", False),
        ("sycl::_V1::work_group_memory<int []>::operator int (&) []() const", "0x50", False),
        ("Mine::operator sycl::_V1::half() const", "0x50", True),
        ("sycl::_V1::detail::half_impl::half::operator*=(half const&)", "0x18", True),
        ("sycl::_V1::half mine<sycl::_V1::half>(sycl::_V1::id<1>)", "0x50", True),
    ],
)
def test_only_a_race_on_the_librarys_own_variables_is_noise(function, address, is_finding):
    report = (
        "====WARNING: DeviceSanitizer: data race on Global Memory\n"
        f"When write of size 8 at {address} in kernel <k> LID(0, 0, 0)\n  #0 {function} a.hpp:1\n"
    )
    outcome = Outcome(
        Verdict.PASS, output=findings.without_false_races(report, [range(0x10, 0x20)])
    )
    findings.fail_if_dpcpp_reported(outcome)
    assert outcome.verdict.failed == is_finding


def test_all_that_compute_sanitizer_says_counts_but_its_banner_and_summary():
    noise = "========= COMPUTE-SANITIZER\n", "========= ERROR SUMMARY: 0 errors\n"
    assert findings.of_compute_sanitizer("".join(noise)) == []
    log = f"{noise[0]}========= Something new\n=========     at kernel\n========= \n{noise[1]}"
    assert findings.of_compute_sanitizer(log) == ["Something new\n    at kernel"]
