"""The manual's examples, run as written."""

import re
import shlex
import shutil

import pytest
import yaml

from conftest import CMAKE_HEAD, ROOT, tool
from sycl_e2e.cli.flags import parser
from sycl_e2e.listing import config as config_file

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}(?: file=\S+)?\n(.*?)^```", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_commands_and_configs_are_valid(page, tmp_path):
    text = re.sub(r"(?ms)^```.*?^```", "", page.read_text())
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        assert not heading or heading in anchors(linked), (target, heading)
    for command in re.findall(r"(?m)^(?:sycl-e2e|tools/(?=run))(.*)", "".join(blocks(page, "sh"))):
        parser().parse_args(shlex.split(command, comments=True))
    for block in blocks(page, "yaml"):
        (tmp_path / "c.yaml").write_text(block)
        config_file.load(tmp_path / "c.yaml")


def test_each_commands_help_has_an_example_that_parses(capsys):
    names = re.findall(r"(?m)^    (\w+)", parser().format_help())
    assert {"run", "quarantine"} <= set(names)
    for words in (*names, "quarantine add", "quarantine list", "quarantine verify"):
        with pytest.raises(SystemExit):
            parser().parse_args([*words.split(), "--help"])
        example = capsys.readouterr().out.rpartition("example:\n  sycl-e2e ")[2]
        assert example.startswith(words) and parser().parse_args(shlex.split(example))


def test_the_first_test_is_the_example_and_passes_in_a_folder_with_an_odd_name(cli):
    page, example = ROOT / "docs/guides/writing-a-test.md", ROOT / "examples/first_test"
    assert blocks(page, "cpp")[0] == (example / "sum.cpp").read_text()
    assert blocks(page, "python")[0] == (example / "test_sum.py").read_text()
    shutil.copytree(example, cli / "my tésts")
    assert list(cli.verdicts("my tésts").values()) == ["PASS"] * 3


@pytest.mark.slow
def test_the_lit_page_adopts_and_splits_a_suite(cli):
    tool("DPC++", "dpcpp/bin/icpx")
    page = ROOT / "docs/reference/lit-suites.md"
    cli.write("my tésts/lit.cfg.py", blocks(page, "python")[0])
    cli.write("my tésts/sums.cpp", blocks(ROOT / "docs/reference/splitting.md", "cpp")[0])
    assert list(cli.verdicts("my tésts", "-j1").values()) == ["PASS"] * 2


@pytest.mark.slow
def test_the_racy_example_is_released_once_it_is_fixed(cli):
    """Whether the race fires is up to the scheduler, so only the cure is tested."""
    shutil.copytree(ROOT / "examples/racy_stream_k", cli.path, dirs_exist_ok=True)
    commands = "".join(blocks(ROOT / "docs/reference/flaky-cases.md", "sh")).splitlines()
    for command in commands:
        if command.startswith(("sycl-e2e quarantine", "sed")):
            output = cli.call("sh", "-c", command)
    assert "released" in output


def test_the_workflow_is_valid_and_its_commands_work(cli):
    workflow = ROOT / "examples/github-workflow.yml"
    cli.call(tool("actionlint"), workflow)
    cli.lit_suite({f"{n}.test": "RUN: true" for n in range(5)})
    cli.write("shard_config.yaml", "suites: [s]\n")
    for job in yaml.safe_load(workflow.read_text())["jobs"].values():
        for partition in job.get("strategy", {}).get("matrix", {}).get("partition", [0]):
            env = {"PARTITION": str(partition), "GITHUB_STEP_SUMMARY": "summary.md"}
            for step in job["steps"]:
                if step.get("run", "").startswith("sycl-e2e"):  # test_package.py covers the wheel
                    cli.call("bash", "-e", "-c", step["run"], env=env)
    assert "5 passed" in (cli / "summary.md").read_text() and (cli / "shard_costs.json").exists()


def test_the_workflow_for_cmake_is_valid_and_each_job_needs_only_what_it_fetches(cli):
    workflow = ROOT / "examples/cmake-workflow.yml"
    cli.call(tool("actionlint"), workflow)
    cli.env["PATH"] += f":{ROOT}/.toolchains/cpp/bin"
    cli.write("CMakeLists.txt", CMAKE_HEAD + "add_test(a true)\nadd_test(b true)\n")
    cli.write("shard_config.yaml", "suites: [build]\n")
    for job in yaml.safe_load(workflow.read_text())["jobs"].values():
        for partition in job.get("strategy", {}).get("matrix", {}).get("partition", [0]):
            shutil.rmtree(cli / "build", ignore_errors=True)
            env = {"PARTITION": str(partition), "GITHUB_STEP_SUMMARY": "summary.md"}
            for step in job["steps"]:
                if step.get("run", "").startswith(("sycl-e2e", "cmake")):
                    cli.call("bash", "-e", "-c", step["run"], env=env)
    assert "2 passed" in (cli / "summary.md").read_text() and (cli / "shard_costs.json").exists()


def test_the_workflows_pull_request_has_a_token_that_starts_checks():
    jobs = yaml.safe_load((ROOT / "examples/github-workflow.yml").read_text())["jobs"]
    (step,) = (s for s in jobs["rebalance"]["steps"] if "pull-request" in s.get("uses", ""))
    assert re.search(r"secrets\.(?!GITHUB_TOKEN)", step["with"]["token"])


@pytest.mark.slow
def test_the_deterministic_driver_bugs_reproduce(cli):
    env = {"OCL_ICD_FILENAMES": tool("PoCL", "pocl/lib/libpocl.so")}
    folder = ROOT / "examples/driver_bugs"
    intel = cli.verdicts(folder, "--filter-out=pocl|cuda|icpx")
    pocl = cli.verdicts(folder, "--filter=pocl_mul|opencl/pocl", "--device=opencl:cpu:1", env=env)
    assert list((intel | pocl).values()) == ["XFAIL"] * 10
    assert "cl_khr_work_group_uniform_arithmetic" not in cli("devices")  # so that one is a gap


@pytest.mark.slow
def test_the_empty_range_bug_reproduces(cli):
    tool("DPC++", "dpcpp/bin/icpx")
    cli.write("s/lit.cfg.py", blocks(ROOT / "docs/reference/lit-suites.md", "python")[0])
    source = blocks(ROOT / "docs/reference/driver-bugs.md", "cpp")[0]
    cli.write("s/a.cpp", "// RUN: %{build} -o %t.out\n// RUN: %{run} %t.out\n" + source)
    assert "Exit Code: -8" in cli("run", "s", code=1)
