import functools
import hashlib
import json
import os
import shutil
import subprocess
import sys
import textwrap
import time
from collections import Counter
from pathlib import Path

import psutil
import pytest
from hypothesis import settings

from sycl_e2e.queues import bundled
from sycl_e2e.store import files

ROOT = Path(__file__).resolve().parents[1]
BIN = Path(sys.executable).parent
CMAKE_HEAD = "cmake_minimum_required(VERSION 3.22)\nproject(p NONE)\nenable_testing()\n"
pytest_plugins = ["engine.in_memory"]
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


class Folder:
    """A user's working directory."""

    def __init__(self, path):
        self.path = path
        hidden = ("PYTEST_", "LIT_", "SYCL_", "ONEAPI_", "DPCPP_", "PYTHONUNBUFFERED")
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(hidden)}
        self.env |= {"PATH": f"{BIN}:{os.environ['PATH']}", "TEST_FOLDER": str(path)}
        # Once it is installed, pytest-randomly shuffles every suite.
        self.env["PYTEST_ADDOPTS"] = "-p no:randomly"

    def __truediv__(self, name):
        return self.path / name

    def suite(self, name):
        shutil.copytree(ROOT / "tests/data" / name, self.path / name)
        return self.path / name

    def write(self, name, text):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    def lit_suite(self, tests, config=""):
        self.write(
            "s/lit.cfg.py",
            "import lit.formats\nconfig.name = 's'\nconfig.suffixes = {'.test', '.cpp'}\n"
            "config.test_format = lit.formats.ShTest()\n"
            f"config.environment['TEST_FOLDER'] = {str(self.path)!r}\n{textwrap.dedent(config)}",
        )
        for name, text in tests.items():
            self.write(f"s/{name}", text + "\n")

    def start(self, *command, env=None, cwd=".", **kwargs):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(
            list(map(str, command)),
            cwd=self.path / cwd,
            env=self.env | (env or {}),
            **pipes | kwargs,
        )

    def call(self, *command, code=0, **kwargs):
        process = self.start(*command, **kwargs)
        try:
            output = process.communicate(timeout=600)[0]
        finally:
            process.kill()
        assert process.returncode == code, output
        assert code != 2 or "Traceback" not in output, output
        return output

    def __call__(self, *args, **kwargs):
        return self.call("sycl-e2e", *args, **kwargs)

    def bad_device(self):
        """The variables that put tests/data/bad_device.c between a program and its driver."""
        source = ROOT / "tests/data/bad_device.c"
        self.call("gcc", "-shared", "-fPIC", f"-I{sys.prefix}/include", source, "-o", "layer.so")
        self.write("vendors/cpu.icd", str(bundled.cpu_driver()))
        return {
            "LD_PRELOAD": debians_opencl_loader(),  # the wheel's takes no layers
            "OCL_ICD_VENDORS": str(self / "vendors"),
            "OPENCL_LAYERS": str(self / "layer.so"),
            "HUNG_FILE": str(self / "hung"),
        }

    def json(self, name):
        return json.loads((self.path / name).read_text())

    def results(self, *args, **kwargs):
        self("run", *args, "-o", "out.json", **kwargs)
        return {test["name"]: test for test in self.json("out.json")["tests"]}

    def verdicts(self, *args, **kwargs):
        return {name: test["code"] for name, test in self.results(*args, **kwargs).items()}

    def planned_seconds(self, *args):
        """The predicted wall-clock and each shard's seconds. No load can change what these show."""
        (plan,) = json.loads(self("plan", "--json", *args))["partitions"]
        seconds = {shard["name"]: shard["predicted_seconds"] for shard in plan["shards"]}
        return plan["predicted_seconds"], seconds

    def history(self):
        return [json.loads(p.read_text()) for p in sorted(self.path.glob(".sycl-e2e/runs/*.json"))]

    def processes(self):
        found = psutil.process_iter(["environ", "status", "cmdline"])
        return [
            p
            for p in found
            if (p.info["environ"] or {}).get("TEST_FOLDER") == str(self.path)
            and p.info["status"] != psutil.STATUS_ZOMBIE
        ]


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def tool(name, installed=None):
    """A program that tools/install-test-tools installs. In CI its absence is a failure."""
    found = shutil.which(name) if installed is None else ROOT / ".toolchains" / installed
    if not (found and Path(found).exists()):
        (pytest.fail if os.getenv("REQUIRE_TOOLS") else pytest.skip)(f"{name} is missing")
    return str(found)


def debians_opencl_loader():
    return tool("Debian's OpenCL loader", "/usr/lib/x86_64-linux-gnu/libOpenCL.so.1")


def slow(*values):
    """One set of parameters that waits for --slow."""
    return pytest.param(*values, marks=pytest.mark.slow)


def pytest_addoption(parser):
    parser.addoption(
        "--slow", action="store_true", help="also run the tests that CI has no time for"
    )


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not item.config.getoption("slow"):
        pytest.skip("slow; tools/test --slow runs them too")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_sessionfinish(session):
    """The last lines say what was not tested."""
    yield
    terminal = session.config.pluginmanager.get_plugin("terminalreporter")
    skipped = terminal.stats.get("skipped", ()) if terminal else ()
    reasons = Counter(report.longrepr[2].removeprefix("Skipped: ") for report in skipped)
    for reason, count in reasons.most_common():
        terminal.write_line(f"Skipped {count}: {reason}")
    if any(reason.endswith("is missing") for reason in reasons):
        terminal.write_line("To install what is missing: tools/install-test-tools")


@pytest.fixture
def cli(tmp_path):
    folder = Folder(tmp_path.resolve())
    yield folder
    for process in folder.processes():
        process.kill()


@functools.cache
def program(name):
    """tests/data/programs/NAME.cpp, built. All of xdist's workers share it."""
    prefix = Path(tool("GoogleTest, Catch2 and CMake", "cpp/bin/ctest")).resolve().parents[1]
    sources = ROOT / "tests/data/programs"
    text = (sources / f"{name}.cpp").read_bytes() + (sources / "act.hpp").read_bytes()
    built = prefix / "built" / hashlib.sha256(text).hexdigest()[:16] / name
    built.parent.mkdir(parents=True, exist_ok=True)
    with files.locked(built.parent):
        if not built.exists():
            library = {"google": "-lgtest", "catch": "-lCatch2"}[name]
            flags = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", library]
            subprocess.run(["g++", sources / f"{name}.cpp", *flags, "-o", built], check=True)
    return built
