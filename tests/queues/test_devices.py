"""Finding devices, setting up their drivers, and noticing when one is lost."""

import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from conftest import ROOT, tool
from suites.kernels.test_dispatch import TRAPS, write_suite
from sycl_e2e.errors import UsageError
from sycl_e2e.listing.selection import Selection, select
from sycl_e2e.model.cases import Device, Target
from sycl_e2e.model.spec import RunSpec
from sycl_e2e.queues import cards, cuda
from sycl_e2e.queues.devices import describe

FIRST = ROOT / "examples/first_test"
SOUND = TRAPS["sound"][0]
CARD = (
    *("cuda", "gpu", "fp16", "fp64", "atomic64", "sg-32", "atomic-acq_rel", "atomic-scope-device"),
    *("ext_oneapi_chunk", "ext_oneapi_fragment", "matrix-tf32-16x16x8"),
    *(f"matrix-{factor}-16x16x16" for factor in ("fp16", "bf16", "sint8")),
)
# Plays a device reset: in the driver's table of functions, the two waits now fail.
RESET = """
import ctypes as c, sys
platform = c.POINTER(c.POINTER(c.c_void_p))()
c.CDLL("libOpenCL.so.1").clGetPlatformIDs(1, c.byref(platform), None)
sys.fail = c.CFUNCTYPE(c.c_int)(lambda: -5)
platform[0][41] = platform[0][47] = c.cast(sys.fail, c.c_void_p)  # clWaitForEvents, clFinish
"""


def lacking(features):
    """For each case of the default tier, what a device with these features lacks."""
    catalog, cases = select(Selection([str(ROOT / "e2e")]), RunSpec())
    target = Target(
        "", (Device("cuda:gpu:0", "card", "", "", (*features, "usm_device_allocations")),)
    )
    return {c.id: catalog.suite_of(c.test.name).obstacle(c, target) or "" for c in cases}


def test_a_selector_that_leaves_only_opencl_finds_the_cpu(cli):
    assert "opencl:cpu:0" in cli("devices", env={"ONEAPI_DEVICE_SELECTOR": "opencl:cpu"})


@pytest.mark.parametrize("selector", ["cpu", "opencl:0", "gpu:9,opencl:cpu:0"])
def test_filter_strings(cli, selector):
    cli.suite("faults")
    assert "-- opencl:cpu:0: " in cli("run", "faults", "--filter=first", f"--device={selector}")


def test_opencl_c_runs_on_the_second_device_of_a_platform(cli):
    cli.suite("faults")
    env = {"OCL_ICD_FILENAMES": tool("PoCL", "pocl/lib/libpocl.so"), "POCL_DEVICES": "cpu cpu"}
    verdicts = cli.verdicts("faults", "--filter=first", "--device=opencl:cpu:2", env=env)
    assert list(verdicts.values()) == ["PASS"]


def test_a_card_with_one_width_lacks_only_opencl_tangles_and_other_widths():
    lacks = {case: why for case, why in lacking(CARD).items() if why}
    assert any("test_opencl.py" in case for case in lacks)
    for case, why in lacks.items():
        if "test_opencl.py" in case:
            assert "lacks opencl" in why
        else:
            assert any(word in case for word in ("sub_group_layout", "ballot_mask", "/tangle"))


def test_the_suite_asks_for_what_sycl_and_opencl_leave_optional():
    for case, why in lacking(("opencl", "fp16", "fp64", "atomic64")).items():
        if any(word in case for word in ("gemm", "/atomic/", "/last_group/", "several_at_once")):
            assert "atomic-acq_rel, atomic-scope-device" in why, case
        if "test_opencl.py" in case:
            assert "__opencl_c_" in why, case


def test_sub_groups_need_not_follow_opencls_rule(cli):
    """A device whose sub-groups are all half full, which SYCL allows."""
    shutil.copytree(ROOT / "e2e", cli / "e2e", ignore=shutil.ignore_patterns("lit.*", "cpp"))
    for file in (cli / "e2e/kernels/group.cpp", cli / "e2e/kernels/layout.hpp"):
        source = file.read_text().replace("SIZE(size_of(Width))", "SIZE(size_of(Width) / 2)")
        file.write_text(source.replace("max_local_range()[0]", "max_local_range()[0] * 2"))
    verdicts = cli.verdicts("e2e/test_group.py", "--filter=sub_group/.*/plus/int32/init/width=16")
    assert list(verdicts.values()) == ["PASS"] * 6


def test_every_drivers_cache_is_off_unless_asked_for(cli):
    show = "import os; print(*(f'{k}={v}' for k, v in os.environ.items() if 'CACHE' in k));"
    write_suite(cli, {"sound": (show + SOUND,)})
    off = {"CUDA_CACHE_DISABLE=1", "NEO_CACHE_PERSISTENT=0", "AMD_COMGR_CACHE=0"}
    assert off <= set(cli("run", "s", "-a", env={"NEO_CACHE_PERSISTENT": "1"}).split())
    on = {"CUDA_CACHE_DISABLE=0", f"CUDA_CACHE_PATH={cli / '.sycl-e2e/jit-cache'}"}
    assert on <= set(cli("run", "s", "-a", "--jit-cache").split())


def test_a_lost_device_fails_one_case_and_is_no_write_out_of_bounds(cli):
    write_suite(cli, {"a": (SOUND,), "b": (RESET + SOUND,), "c": (SOUND,)})
    before, lost, after = cli.results("s", "-j1", code=1).values()
    assert [before["code"], lost["code"], after["code"]] == ["PASS", "FAIL", "PASS"]
    assert "the device was lost: opencl:cpu:0" in lost["output"] and "bounds" not in lost["output"]


def test_buffers_that_share_an_allocation_keep_their_own_contents(cli):
    """Allocations are reused, and read once for all their buffers."""
    script = """
launch(out, 7); ctx.check(out, SEVENS); out.read()[:] = 0; ctx.check(out, SEVENS)
for value in ctx.subcases(value=range(5)):
    big, fresh = ctx.scratch(2**21, np.int32), ctx.output(8, np.int32)
    assert len(set(fresh.read())) == 1 and fresh.read()[0] not in range(8)
    launch(fresh, value); ctx.check(fresh, np.full(8, value)); ctx.check(out, SEVENS)
    launch(big, value); ctx.check(big.read()[:8], np.full(8, value))
many = list(map(ctx.scratch, [8] * 300, [np.int32] * 300))
for value, one in enumerate(many): launch(one, value)
ctx.check(np.array([one.read()[0] for one in many]), np.arange(300))
launch(out, 8); ctx.check(out, SEVENS + 1)
"""
    write_suite(cli, {"sound": (script,)})
    cli("run", "s")


def test_a_mixture_of_two_releases_is_refused(cli):
    other = Path(tool("DPC++", "dpcpp/lib/libsycl-jit.so")).parent
    output = cli("run", FIRST, env={"LD_LIBRARY_PATH": str(other)}, code=2)
    assert "two SYCL releases" in output and "LD_LIBRARY_PATH" in output
    cli("devices", env={"LD_LIBRARY_PATH": f"{sys.prefix}/lib"})


def test_an_unusable_card_is_explained_step_by_step(cli, monkeypatch):
    def explanation(devices=()):
        return " ".join(cards.unusable(devices, str(cli / "lib")))

    errors = {"libcuda.so.1": "not found", "libur_adapter_cuda.so.0": "not found"}
    monkeypatch.setattr(cards, "PCI", cli / "pci")
    monkeypatch.setattr(cards, "DEV", cli / "dev")
    monkeypatch.setattr(cards, "load_error", lambda name: errors.get(Path(name).name, ""))
    cli.write("pci/0/vendor", "0x10de\n")
    cli.write("pci/0/class", "0x040300\n")  # its audio
    assert explanation() == ""
    cli.write("pci/0/class", "0x030200\n")
    assert "An NVIDIA GPU is present, but there is no /dev/nvidiactl" in explanation()
    cli.write("dev/nvidiactl", "")
    assert "Install NVIDIA's driver" in explanation()
    del errors["libcuda.so.1"]
    assert "Copy libur_adapter_cuda.so.0" in explanation() and str(cli / "lib") in explanation()
    cli.write("lib/libur_adapter_cuda.so.0", "")
    assert "its adapter does not load (not found)" in explanation()
    errors.clear()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "9")
    assert "CUDA_VISIBLE_DEVICES=9" in explanation()
    assert explanation([Device("cuda:gpu:0", "card", "", "", CARD)]) == ""


@pytest.mark.parametrize(
    ("backend", "version", "architecture"),
    [
        ("cuda", "12.0", "sm_120"),
        ("hip", "gfx90a:sramecc+:xnack-", "gfx90a"),
        ("level_zero", "12.60.7", ""),
    ],
)
def test_the_architecture_is_read_as_each_adapter_reports_it(backend, version, architecture):
    lines = [
        backend,
        "gpu",
        "card",
        "platform",
        "1.0",
        version,
        "1024 64 1024 1024",
        "64 32",
        "gpu",
        "",
    ]
    native = SimpleNamespace(lines=lambda name, handle: lines)
    first, second = describe(native, [1, 2], "", "")
    assert (first.architecture, first.sub_group_sizes) == (architecture, [32, 64])
    assert second.device.id == f"{backend}:gpu:1"


def test_a_missing_cuda_toolkit_names_the_cure(cli, monkeypatch):
    monkeypatch.setenv("CUDA_PATH", str(cli.path))
    with pytest.raises(UsageError, match="set CUDA_PATH"):
        cuda.toolkit()
    cli.write("nvvm/libdevice/libdevice.10.bc", "")
    assert cuda.toolkit() == cli.path


def test_a_programs_selector_names_the_right_one_of_a_backends_devices():
    class Listed:
        def lines(self, _, handle):
            return ["opencl", ("cpu", "gpu", "gpu")[handle], "", "", "", "", "1 1 1 1", "", "", ""]

    found = {one.device.id: one.device.selector for one in describe(Listed(), range(3), "", "")}
    assert found == {
        "opencl:cpu:0": "opencl:cpu",
        "opencl:gpu:0": "opencl:1",
        "opencl:gpu:1": "opencl:2",
    }
