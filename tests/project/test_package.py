import shutil
import sys

from conftest import BIN, ROOT


def test_an_installed_wheel_runs_the_built_in_suite_in_an_empty_folder(cli):
    junk = shutil.ignore_patterns(".*", "*.so", "*.egg-info", "__pycache__", "build")
    shutil.copytree(ROOT, cli / "source", ignore=junk)
    uv = (BIN / "uv", "--quiet")
    cli.call(*uv, "build", "--python", sys.executable, "source", "--out-dir=dist")
    shutil.rmtree(cli / "source")
    cli.call(*uv, "venv", "--python", sys.executable, "env")
    cli.call(*uv, "pip", "install", "--python=env/bin/python", *(cli / "dist").glob("*.whl"))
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


def test_the_default_tier_covers_every_algorithm_operator_and_type(cli):
    def triples(*flags):
        ids = cli("list", *flags, "--filter=group.py::(joint_)?(work|sub)_group/").splitlines()
        return {("joint" in id, *id.split("/")[2:5]) for id in ids}

    left_out = triples("--tag=all") - triples()
    assert all(dtype == "bool" and not op.startswith("logical") for *_, op, dtype in left_out)
    assert len(triples("--tag=all")) == 6 * (8 * 7 + 3 * 4 + 9)
    assert cli("list").count("\n") >= 1500
