import shutil
import sys
import zipfile
from importlib import metadata

import pytest

from conftest import BIN, ROOT
from sycl_e2e.errors import UsageError
from sycl_e2e.queues import bundled
from sycl_e2e.version import version

UV = (BIN / "uv", "--quiet")
SUM_TEST = """
import numpy as np
from sycl_e2e import dtypes, oracle

def test_sum():
    values = np.ones((2, 8), np.float32)
    oracle.assert_matches(values.sum(axis=1), oracle.reduce(dtypes.PLUS, values))
"""


def test_an_installed_wheel_runs_the_built_in_suite_in_an_empty_folder(cli):
    junk = shutil.ignore_patterns(".*", "*.so", "*.egg-info", "__pycache__", "build")
    shutil.copytree(ROOT, cli / "source", ignore=junk)
    cli.call(*UV, "build", "--python", sys.executable, "source", "--out-dir=dist")
    shutil.rmtree(cli / "source")
    cli.call(*UV, "venv", "--python", sys.executable, "env")
    cli.call(*UV, "pip", "install", "--python=env/bin/python", *(cli / "dist").glob("*.whl"))
    (cli / "empty").mkdir()

    def installed(*args):
        return cli.call(cli / "env/bin/sycl-e2e", *args, cwd="empty")

    try:
        assert installed("list") == cli("list", cwd="empty")
        case = "e2e/test_group.py::work_group/reduce/plus/half/init/dims=1"
        assert f"PASS: {case}" in installed("run", case)
        installed("rebalance", "--workers=7")
        assert "builtin: true" in (cli / "empty/shard_config.yaml").read_text()
        assert "on 7 workers" in installed("rebalance")
        installed("report", "--html=report.html")
    finally:
        shutil.rmtree(cli / "env")


def test_the_runner_installs_alone_and_leaves_the_users_dpctl_alone(cli):
    # uv builds an sdist, and then the wheel from that sdist.
    build = (*UV, "build", "--python", sys.executable, ROOT / "runner", "--out-dir=dist")
    cli.call(*build, env={"CC": "false", "CXX": "false"})
    wheel = cli / f"dist/sycl_e2e_runner-{version()}-py3-none-any.whl"
    with zipfile.ZipFile(wheel) as archive:
        files = archive.namelist()
    assert not [file for file in files if file.endswith((".so", ".pyc"))]
    assert "sycl_e2e/queues/native.cpp" in files  # --compiler builds it

    cli.call(*UV, "venv", "--python", sys.executable, "env")
    cli.call(*UV, "pip", "install", "--python=env/bin/python", "--only-binary=:all:", wheel)
    [packages] = (cli / "env").glob("lib/python*/site-packages")
    assert not [*packages.glob("dpctl*"), *packages.glob("intel*")]
    assert sum(file.stat().st_size for file in packages.rglob("*")) < 200e6

    cli.write(packages / "dpctl.py", "raise SystemExit('the dpctl under test was imported')")
    cli.lit_suite({"a.test": "RUN: echo sum | filecheck %s\nCHECK: sum"})
    cli.write("p/test_sum.py", SUM_TEST)
    (cli / "empty").mkdir()
    cli.env["PATH"] = f"{cli / 'env/bin'}:/usr/bin:/bin"
    try:
        verdicts = cli.verdicts("s", "p", "-j1")
        assert list(verdicts.values()) == ["PASS", "PASS"]
        cli("report", "--html=report.html")
        # The built-in suite is there, since the case is found before the runtime is missed.
        case = "e2e/test_group.py::work_group/reduce/plus/half/init/dims=1"
        refusal = cli("run", case, "-j1", cwd="empty", code=2)
        assert "--compiler" in refusal and "pip install ." in refusal
    finally:
        shutil.rmtree(cli / "env")


def test_the_bridge_is_not_loaded_with_another_release_of_dpctl(monkeypatch):
    bundled.require()
    monkeypatch.setattr(bundled, "is_installed", bundled.is_installed.__wrapped__)  # no cache
    monkeypatch.setattr(metadata, "version", lambda distribution: "0.21.1")
    with pytest.raises(UsageError, match="the bundled one is not installed"):
        bundled.require()


def test_the_default_tier_covers_every_algorithm_operator_and_type(cli):
    def triples(*flags):
        ids = cli("list", *flags, "--filter=group.py::(joint_)?(work|sub)_group/").splitlines()
        return {("joint" in id, *id.split("/")[2:5]) for id in ids}

    left_out = triples("--tag=all") - triples()
    assert all(dtype == "bool" and not op.startswith("logical") for *_, op, dtype in left_out)
    assert len(triples("--tag=all")) == 6 * (8 * 7 + 3 * 4 + 9)
    assert cli("list").count("\n") >= 1500
