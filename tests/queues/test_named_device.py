"""Every kind of test sees the device, the driver and the caches that the record names."""

import sys

import pytest

from conftest import CMAKE_HEAD, ROOT, debians_opencl_loader, tool
from engine.test_green import kernel_test
from sycl_e2e.model.cases import Device
from sycl_e2e.suites.lit import devices

SHOW = """\
import os, dpctl
def test_it():
    print("SEES", [(d.name, d.driver_version) for d in dpctl.get_devices()])
    print("CACHE", os.getenv("NEO_CACHE_PERSISTENT"), os.getenv("CUDA_CACHE_DISABLE"))
if __name__ == "__main__":
    test_it()
"""


@pytest.fixture
def pocl():
    return {"OCL_ICD_FILENAMES": tool("PoCL", "pocl/lib/libpocl.so"), "POCL_DEVICES": "cpu basic"}


def cmake(cli, text):
    cli.write("c/CMakeLists.txt", CMAKE_HEAD + text)
    cli.call(tool("CMake", "cpp/bin/cmake"), "-Sc", "-Bs")


def write_suite(cli, kind):
    script = cli.write("p/test_show.py", SHOW)
    if kind == "ctest":
        cmake(cli, f"add_test(show {sys.executable} {script})")
    if kind == "lit":
        cli.lit_suite({"a.test": f"RUN: {sys.executable} {script}"})
    return ["p", "--", "-s"] if kind == "pytest" else ["s"]


@pytest.mark.parametrize("kind", ["pytest", "ctest", "lit"])
def test_a_program_sees_only_the_named_device(cli, pocl, kind):
    words = write_suite(cli, kind)
    seen = set()
    for device, cache in (("opencl:cpu:0", []), ("opencl:cpu:2", ["--jit-cache"])):
        output = cli("run", "-a", f"--device={device}", *cache, *words, env=pocl)
        (recorded,) = cli.history()[-1]["devices"]
        assert f"SEES {[(recorded['name'], recorded['driver'])]}" in output
        assert ("CACHE 1 0" if cache else "CACHE 0 1") in output
        assert not recorded["compiler"]  # the program has its own
        seen.add(recorded["driver"])
    assert len(seen) == 2


def test_a_program_of_another_sycl_release_gets_the_named_driver_or_none(cli, pocl):
    cmake(cli, f"add_test(ls {tool('sycl-ls', 'dpcpp/bin/sycl-ls')})")
    output = cli("run", "s", "-a", "--device=opencl:cpu:0", env=pocl)
    assert f"[{cli.history()[-1]['devices'][0]['driver']}]" in output
    assert "Intel(R) OpenCL" not in cli("run", "s", "-a", "--device=opencl:cpu:1", env=pocl)


def test_dpctl_sees_the_bundled_cpu_with_no_variable_unless_the_user_names_drivers(cli, pocl):
    test = "import dpctl, pytest\n@pytest.mark.parametrize('d', dpctl.get_devices(), ids=lambda d: d.vendor[:5])"
    cli.write("s/test_a.py", f"{test}\ndef test_a(d): ...")
    cli.env.pop("OCL_ICD_FILENAMES", None)
    for env in ({}, {"ONEAPI_DEVICE_SELECTOR": "opencl:cpu"}):
        assert list(cli.verdicts("s", env=env).values()) == ["PASS"]
    assert len(cli.verdicts("s", env=pocl)) == 2


def test_a_test_does_not_inherit_what_its_worker_set_for_kernels(cli):
    kernel_test(cli, "@copy()\ndef a(ctx): go(ctx)")
    cli.write(
        "s/test_b.py", "import os\ndef test_b(): assert 'DPCPP_CPU_NUM_CUS' not in os.environ"
    )
    cli("run", "s", "-j1")


def test_a_test_that_chooses_another_device_is_refused(cli):
    own = 'add_test({0} true)\nset_tests_properties({0} PROPERTIES ENVIRONMENT "{1}")\n'
    tests = {"same": "ONEAPI_DEVICE_SELECTOR=opencl:*", "other": "ONEAPI_DEVICE_SELECTOR=cuda:0"}
    cmake(cli, "".join(own.format(*test) for test in tests.items()))
    output = cli("run", "s", "--device=opencl:cpu", code=2)
    assert "other sets ONEAPI_DEVICE_SELECTOR=cuda:0 itself" in output
    cli("run", "s", "--device=opencl:cpu", "--filter-out=other")


def test_an_excuse_for_a_driver_that_the_program_cannot_see_does_not_apply(cli, pocl):
    cmake(cli, "add_test(a false)")
    cli.write("shard_config.yaml", "known_failures: [{case: '*', driver: '20*', reason: r}]")
    cli("run", "s", code=1)
    cli("run", "s", env=pocl, code=1)
    assert {device["platform"][:8] for device in cli.history()[-1]["devices"]} == {"Portable"}
    cli("run", "s", "--device=opencl:cpu:0")


def test_a_tile_stays_a_tile():
    card = Device(
        "level_zero:gpu:0", "PVC", "L0", "1", ("level_zero", "gpu"), selector="level_zero:0"
    )
    for narrowed, selectors in {
        "level_zero:0.1": ["level_zero:0.1"],
        "level_zero:gpu.0,0.1": ["level_zero:0.0", "level_zero:0.1"],
        "*:gpu": ["level_zero:0"],
        "level_zero:*.*;!level_zero:0": [],
    }.items():
        found = devices.toolchain.selected_parts(card, narrowed)
        assert [device.selector for device in found] == selectors
    (tile,) = devices.chosen([card], "all", "level_zero:0.1", None)
    assert tile.id == "level_zero:gpu:0.1"


def test_devices_explains_each_driver_that_it_cannot_use(cli):
    tool("oclgrind")
    drivers = ["/usr/lib/oclgrind/liboclgrind-rt-icd.so", "missing.so"]
    output = cli("devices", env={"OCL_ICD_FILENAMES": ":".join(drivers)})
    assert "'Oclgrind Simulator'" in output and "missing.so does not load" in output
    assert "driver" not in cli("devices").rpartition("features:")[2]


def test_devices_explains_a_foreign_loader(cli):
    (cli / "lib").mkdir()
    (cli / "lib/libOpenCL.so.1").symlink_to(debians_opencl_loader())
    output = cli("devices", env={"LD_LIBRARY_PATH": str(cli / "lib")}, code=2)
    assert "not the runtime's own" in output


def test_a_device_that_is_lost_in_a_build_is_no_build_error(cli):
    cli.write("s/shard_config.yaml", "known_failures: [{case: '*', compiles: false, reason: r}]")
    for file in (ROOT / "examples/first_test").glob("*.*"):
        cli.write(f"s/{file.name}", file.read_text())
    env = cli.bad_device() | {"LOST_IN_BUILDS": "1"}
    assert "opencl:cpu:0 was lost" in cli("run", "s", "--filter=int32", env=env, code=1)
    (case,) = cli.history()[0]["cases"]
    assert case["verdict"] == "SKIPPED"
