"""What only an NVIDIA GPU shows. Without one, as in CI, these are skipped."""

import json
import shutil
import subprocess

import pytest

from conftest import BIN, ROOT
from suites.kernels.test_dispatch import TRAPS, write_suite

CUDA = "--device=cuda:gpu"
STREAM_K = "e2e/test_stream_k.py"
SANITIZED = [("address", "read_past_the_end"), ("race", "race")]


@pytest.fixture(scope="module", autouse=True)
def _card():
    if (
        b"cuda:gpu:0"
        not in subprocess.run([BIN / "sycl-e2e", "devices"], capture_output=True).stdout
    ):
        pytest.skip("there is no usable NVIDIA GPU; docs/reference/devices.md says what one needs")


def plant(cli, old, new):
    shutil.copytree(ROOT / "e2e", cli / "e2e", ignore=shutil.ignore_patterns("lit.*", "cpp"))
    source = (cli / "e2e/kernels/stream_k.hpp").read_text()
    assert old in source
    cli.write("e2e/kernels/stream_k.hpp", source.replace(old, new))


def test_it_needs_no_variable_and_leaves_no_cache(cli):
    (cli / "home").mkdir()
    cli.env = {"PATH": f"{BIN}:/usr/bin:/bin", "HOME": str(cli / "home")} | {
        name: value for name, value in cli.env.items() if name == "LD_LIBRARY_PATH"
    }
    assert set(cli.verdicts(ROOT / "examples/first_test", CUDA).values()) == {"PASS"}
    assert not [path for path in (cli / "home/.nv").rglob("*") if path.is_file()]


def test_the_same_traps_are_loud(cli):
    write_suite(cli, TRAPS)
    results = cli.results("s", "-j1", CUDA, code=1)
    for trap, (_, verdict, message) in TRAPS.items():
        result = results[f"test_fill.py::fill/{trap}"]
        assert (trap, result["code"]) == (trap, verdict) and message in result["output"]


def test_a_sticky_error_fails_only_the_case_that_caused_it(cli):
    wild = ("launch(out, 7, kernel=1); out.read()",)
    write_suite(
        cli,
        {"a": TRAPS["sound"], "b": wild, "c": TRAPS["sound"]},
        '["fill<0>", "fill<2000000000>"]',
    )
    before, lost, after = cli.results("s", "-j1", CUDA, code=1).values()
    assert [before["code"], lost["code"], after["code"]] == ["PASS", "FAIL", "PASS"]
    assert (
        "the device was lost: cuda:gpu:0" in lost["output"] and "guard band" not in lost["output"]
    )


def test_a_wild_write_loses_a_context_and_not_the_device(cli):
    """The default check opens a new context, which works. So nothing is reset or run again."""
    wild = ("launch(out, 7, kernel=1); out.read()",)
    cases = {"a": TRAPS["sound"], "b": wild, "c": TRAPS["sound"], "d": TRAPS["sound"]}
    write_suite(cli, cases, '["fill<0>", "fill<2000000000>"]')
    verdicts = cli.verdicts("s", "-j2", CUDA, "--device-reset=touch was-reset", code=1)
    assert sorted(verdicts.values()) == ["FAIL", "PASS", "PASS", "PASS"]
    assert not (cli / "was-reset").exists() and not cli.history()[0]["notes"]
    check = "--device-check=echo $SYCL_E2E_DEVICE $ONEAPI_DEVICE_SELECTOR >checked"
    cli("run", "s", CUDA, check, code=1)
    assert (cli / "checked").read_text() == "cuda:gpu:0 cuda:gpu\n"


def test_opencl_c_is_unsupported(cli):
    cli.suite("faults")
    shutil.copytree(ROOT / "examples/first_test", cli / "faults", dirs_exist_ok=True)
    results = cli.results("faults", "--filter=first|int32", CUDA)
    assert "lacks opencl" in results["test_faults.py::group_sum/first"]["output"]


def test_a_hidden_card_is_explained(cli):
    output = cli(
        "run", ROOT / "examples/first_test", CUDA, env={"CUDA_VISIBLE_DEVICES": ""}, code=2
    )
    assert "An NVIDIA GPU is present, but CUDA_VISIBLE_DEVICES=" in output


def test_stress_catches_a_missing_fence(cli):
    plant(cli, ".store(1);", ".store(1, sycl::memory_order::relaxed);")
    case = f"{STREAM_K}::full_device/tree/float"
    output = cli("stress", case, CUDA, "-j1", "--count=200", "--json", code=1)
    assert (
        "first wrong index" in output
        and json.loads(output.splitlines()[-1])["cases"][0]["failures"]
    )


def test_a_wait_that_never_ends_gives_up_before_the_timeout(cli):
    plant(cli, ".store(1);", ".store(0);")
    output = cli("run", f"{STREAM_K}::gemm/linear/float/tiles=1x1", CUDA, "--timeout=40", code=1)
    assert "a group gave up waiting" in output


def test_the_reproducers_fail(cli):
    verdicts = cli.verdicts(ROOT / "examples/driver_bugs", "--filter=cuda", CUDA)
    assert list(verdicts.values()) == ["XFAIL"] * 8


@pytest.mark.parametrize(("sanitize", "faulty"), SANITIZED)
def test_compute_sanitizer_fails_the_kernel_that_has_the_fault(cli, sanitize, faulty):
    flags = CUDA, f"--sanitize={sanitize}", "-j1", f"--filter=::sycl/({faulty}|sound)"
    results = cli.results(cli.suite("sanitized"), *flags, code=1)
    assert results["test_lucky.py::sycl/sound"]["code"] == "PASS"
    output = results[f"test_lucky.py::sycl/{faulty}"]["output"]
    assert (
        output.startswith("compute-sanitizer reports:") and faulty in output.partition("repro")[0]
    )


@pytest.mark.parametrize(("sanitize", "faulty"), SANITIZED)
def test_compute_sanitizer_watches_run_lines(cli, sanitize, faulty):
    cli.call("nvcc", "-arch=native", ROOT / "tests/data/sanitized/program.cu", "-o", "program")
    cli.lit_suite({f"{name}.test": f"RUN: {cli / 'program'} {name}" for name in (faulty, "sound")})
    cli.write("s/exit.test", f"RUN: not {cli / 'program'} exit")
    cli.write("s/crash.test", f"RUN: not {cli / 'program'} crash")
    verdicts = cli.verdicts("s", CUDA, f"--sanitize={sanitize}", code=1)
    failed = {name for name, verdict in verdicts.items() if verdict != "PASS"}
    assert (len(verdicts), failed) == (4, {f"s :: {faulty}.test", "s :: crash.test"})
