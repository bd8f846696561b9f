"""What pytest's plugins, hooks and settings decide must hold under sycl-e2e too."""

import shlex
import textwrap

import pytest

FRONT_ENDS = {
    "run": "sycl-e2e run . -j2 --record=r.json --",
    "pytest": "pytest --sycl-record=r.json",
    "xdist": "pytest -n2 --sycl-record=r.json",
}
# Each of the two files waits for the other, so they are sure to be in two processes.
MEETS = """
import os, pathlib, time
def meet(me, other):
    pathlib.Path(me).touch()
    while os.getenv("PYTEST_XDIST_WORKER") and not os.path.exists(other):
        time.sleep(0.01)
"""


@pytest.fixture
def cli(cli):
    cli.env["PYTEST_ADDOPTS"] += " -pno:hypothesispytest"
    cli.write("pytest.ini", "[pytest]\npythonpath = .\n")
    return cli


def cases(cli, name="r.json"):
    return {case["id"].partition("::")[2]: case for case in cli.json(name)["cases"]}


def verdicts(cli, name="r.json"):
    return {name: case["verdict"] for name, case in cases(cli, name).items()}


def two_processes(cli, body_a, body_b, fixtures=""):
    cli.write("shard_config.yaml", "tests: [{match: '*', shards: 1}]\ntimeout: 100")
    cli.write("test_a.py", f"{MEETS}def test_a({fixtures}):\n    meet('a', 'b')\n    {body_a}")
    cli.write("test_b.py", f"{MEETS}def test_b({fixtures}):\n    meet('b', 'a')\n    {body_b}")


@pytest.mark.parametrize("front_end", FRONT_ENDS)
def test_coverage_is_combined_and_judged_once(cli, front_end):
    functions = "".join(f"def {name}():\n    return 1\n" for name in ("a", "b", "c", "d"))
    cli.write("lib.py", functions)
    two_processes(cli, "import lib; lib.a()", "import lib; lib.b()")
    command = [*FRONT_ENDS[front_end].split(), "--cov=lib", "--cov-report=json"]
    assert "Total coverage: 75.00%" in cli.call(*command, "--cov-fail-under=76", code=1)
    assert cli.json("coverage.json")["files"]["lib.py"]["missing_lines"] == [6, 8]
    assert set(verdicts(cli).values()) == {"PASS"}
    cli("merge", "r.json", code=1)
    if front_end == "run":
        assert cli.call(*command, "--cov-fail-under=75").count("Total coverage") == 1
        half = cli(
            "run", "--partition=1/2", "-j1", "--", "--cov=lib", "--cov-fail-under=75", code=1
        )
        assert "--cov-fail-under judges only" in half
    assert [path.name for path in cli.path.glob(".coverage*")] == [".coverage"]


@pytest.mark.parametrize("hook", ["sessionfinish(session)", "terminal_summary(config)"])
def test_a_hook_that_judges_the_run_sees_the_reports_of_all_workers(cli, hook):
    conftest = f"""
        import pytest
        def pytest_configure(config):
            global plugins
            plugins = config.pluginmanager
        def pytest_{hook}:
            if len(plugins.get_plugin("terminalreporter").stats.get("xfailed", [])) > 1:
                pytest.exit("too many xfails", 1)
    """
    cli.write("conftest.py", conftest)
    two_processes(cli, *["import pytest; pytest.xfail()"] * 2)
    output = cli("run", "-j2", code=1)
    assert "too many xfails" in output and f"pytest_{hook.partition('(')[0]} in conftest" in output


@pytest.mark.parametrize("front_end", FRONT_ENDS)
def test_the_warnings_of_all_workers_count_against_one_limit(cli, front_end):
    warn = "import warnings; warnings.warn(type('Own', (FutureWarning,), {})('too old'))"
    two_processes(cli, warn, warn)
    cli.write("test_c.py", "import warnings; warnings.warn('at import')")
    command = FRONT_ENDS[front_end].split()
    code = 6 if front_end == "xdist" else 1  # 6 is pytest's, if no worker has seen too many
    output = cli.call(*command, "--max-warnings=2", code=code)
    assert "FutureWarning: Own: too old" in output and "warnings exceeded" in output
    cli("merge", "r.json", code=1)
    if front_end == "run":
        cli.call(*command, "--max-warnings=3")


def test_a_summary_hook_of_the_front_end_spoils_the_record(cli):
    conftest = """
        import pytest
        def pytest_terminal_summary(config):
            if config.option.sycl_record:  # a worker has no such option
                pytest.exit("the device is dirty", 1)
    """
    cli.write("conftest.py", conftest)
    cli.write("test_a.py", "def test_a(): ...")
    cli.call(*FRONT_ENDS["pytest"].split(), code=1)
    assert "the device is dirty" in cli("merge", "r.json", code=1)


def test_each_worker_has_its_own_name_and_no_more_pytests_start_than_needed(cli):
    conftest = """
        def pytest_terminal_summary(terminalreporter):
            open("ends", "a").write("x")
            terminalreporter.line("the driver is fine")
    """
    cli.write("conftest.py", conftest)
    body = (
        "record_property('who', f\"{worker_id} {os.getenv('PYTEST_XDIST_WORKER')}\"); "
        "record_property('shared', (testrun_uid, tmp_path_factory.getbasetemp().parent))"
    )
    two_processes(cli, body, body, "record_property, worker_id, testrun_uid, tmp_path_factory")
    flags = ["--record=r.json", "--xunit-xml-output=j.xml"]
    output = cli("run", "-j2", *flags, "--", "-o", "tmp_path_retention_policy=none")
    assert '<property name="who" value="gw1 gw1"' in (cli / "j.xml").read_text()
    a, b = (dict(case["properties"]) for case in cases(cli).values())
    assert {a["who"], b["who"]} == {"gw0 gw0", "gw1 gw1"} and a["shared"] == b["shared"]
    assert output.count("the driver is fine") == 1
    assert (cli / "ends").read_text() == "xxx"  # one to list, and two workers
    cli("run", "-j1", "--record=r.json")
    assert dict(cases(cli)["test_a"]["properties"])["who"] == "master None"


def test_failures_outside_the_cases_are_red_although_the_cases_are_retried(cli):
    tests = """
        import gc, pytest
        class Handle:
            def __del__(self): raise RuntimeError("never closed")
        gc.disable()
        garbage = Handle()
        garbage.cycle = garbage
        @pytest.fixture(scope="module", params=["cpu", "gpu"])
        def queue(request):
            yield
            assert request.param != "cpu"
        def test_queue(queue): ...
        def test_counts(request): request.session.testsfailed += 1
        def test_fails(request): request.session.shouldfail = "device lost"
        def test_stops(request): request.session.shouldstop = "no memory"
        def test_drops(): gc.disable(); del globals()["garbage"]
    """
    cli.write("test_a.py", tests)
    strict = "-Werror::pytest.PytestUnraisableExceptionWarning"
    cli("run", "-j1", "--max-retries-per-test=1", "--record=r.json", "--", strict, code=1)
    assert [name for name, v in verdicts(cli).items() if v != "PASS"] == ["test_queue[gpu]"]
    problems = "\n".join(cli.json("r.json")["problems"])
    for text in ("teardown failed", "testsfailed", "device lost", "no memory", "never closed"):
        assert text in problems


def test_a_hook_that_replaces_the_loop_is_refused_and_one_that_only_looks_is_called(cli):
    cli.write("test_a.py", "def test_a(): open('ran', 'a').write('x')")
    conftest = """
        import os
        def pytest_runtestloop(session):
            open("looked", "w")
            if os.getenv("OWN_LOOP"):
                for item in session.items:
                    item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
                return True
    """
    cli.write("conftest.py", conftest)
    cli("run", "-j1")
    refusal = cli("run", "-j1", env={"OWN_LOOP": "1"}, code=2)
    assert "pytest_runtestloop in conftest.py replaces" in refusal
    assert (cli / "looked").exists() and (cli / "ran").read_text() == "x"


@pytest.mark.parametrize("front_end", ["run", "xdist"])
def test_plugins_reruns_timeouts_and_namesakes(cli, front_end):
    tests = """
        import time, pytest
        @pytest.mark.flaky(reruns=2)
        def test_rerun(runs=[]):
            runs.append(1)
            assert len(runs) > 1, "first run"
        def stuck_in_driver(): time.sleep(100)
        @pytest.mark.parametrize("y", ["c", "b-c"])
        @pytest.mark.parametrize("x", ["a-b", "a"])
        def test_same(x, y): assert (x, y) != ("a", "b-c")
        @pytest.mark.timeout(0.2, method="thread", func_only=True)
        def test_hangs(): stuck_in_driver()
    """
    cli.write("test_a.py", tests)
    cli.call(*FRONT_ENDS[front_end].split(), code=1)
    found = cases(cli)
    assert {name: v for name, v in verdicts(cli).items() if v != "PASS"} == {
        "test_rerun": "FLAKYPASS",
        "test_same[a-b-c] #2": "FAIL",
        "test_hangs": "FAIL",
    }
    assert len(found) == 6 and "stuck_in_driver" in found["test_hangs"]["output"]
    assert "first run" in found["test_rerun"]["earlier"][0]["output"]
    again = cli.call(*shlex.split(found["test_same[a-b-c] #2"]["reproducer"]), code=1)
    assert "#2 (1 of 1)" in again


def test_cases_that_may_depend_on_each_other_stay_together(cli):
    def write(name, mark, body="..."):
        lines = f"import pytest\n@pytest.mark.{mark}\n@pytest.mark.parametrize('n', range(3))\n"
        cli.write(f"test_{name}.py", f"{lines}def test_{name}(n): {body}")

    write("a", "dependency(name='made', scope='session')")
    write("b", "dependency(depends=['made'], scope='session')", "assert n < 2")
    write("c", "xdist_group('g')")
    write("d", "xdist_group(name='g')")
    write("e", "incremental")
    write("f", "order(1)")
    write("g", "order(0)")
    cli("run", "-j2", "--record=r.json", code=1)
    tests = {name[5]: case["test"] for name, case in cases(cli).items()}
    assert tests["a"] == tests["b"] and tests["c"] == tests["d"] != tests["e"]
    assert tests["f"] == tests["g"]
    assert cli("list", "test_e.py", "--partition=1/2").count("test_e[") in (0, 3)
    again = cli.call(*shlex.split(cases(cli)["test_b[2]"]["reproducer"]), code=1)
    assert "FAIL: test_b.py::test_b[2]" in again


def test_one_random_seed_serves_all_partitions_and_repeats_a_failure(cli):
    cli.env["PYTEST_ADDOPTS"] = "-pno:hypothesispytest"
    test = "@pytest.mark.parametrize('n', range(12))\ndef test_n(n): assert n or 0, random.random()"
    cli.write("test_a.py", f"import pytest, random\n{test}")
    first = cli.start("sycl-e2e", "run", "-j1", "--seed=7", "--partition=1/2", "--record=1.json")
    first.communicate()
    second = cli.start("pytest", "--sycl-seed=7", "--sycl-partition=2/2", "--sycl-record=2.json")
    second.communicate()
    cli("merge", "1.json", "2.json", "--record=r.json", code=1)
    assert len(cli.json("r.json")["cases"]) == 12 and not cli.json("r.json").get("problems")
    failure = cases(cli)["test_n[0]"]
    assert "--randomly-seed=7" in failure["output"]
    assert failure["message"] in cli.call(*shlex.split(failure["reproducer"]), code=1)


def test_pytest_decides_what_a_folder_with_no_path_holds(cli):
    cli.write("pytest.ini", "[pytest]\ntestpaths = checks\npythonpath = .site\n")
    for file in ("checks/test_a.py", "vendor/test_b.py", ".site/package/test_c.py"):
        cli.write(file, "def test_x(): assert False")
    cli.write(".site/package/__init__.py", "")
    assert cli("list") == cli("list", ".") == "checks/test_a.py::test_x\n"
    cli("run", "-j1", "--record=r.json", "--", "--pyargs", "package", code=1)
    again = cli.call(*shlex.split(cases(cli)["test_x"]["reproducer"]), code=1)
    assert "FAIL: .site/package/test_c.py::test_x (1 of 1)" in again


def test_merge_compares_the_modules_that_the_tests_import(cli):
    tests = """
        def test_a(): ...
        def test_b():
            from package import inner
    """
    cli.write("test_a.py", textwrap.dedent(tests))
    cli.write("package/inner.py", "from . import deep")
    for part in (1, 2):
        cli.write("package/deep.py", f"N = {part}")
        cli("run", "-j1", f"--partition={part}/2", f"--record={part}.json")
    assert "content" in cli("merge", "1.json", "2.json", code=1)


def test_a_module_that_disables_the_garbage_collector_keeps_it_disabled(cli):
    test = "def test_a(): assert not gc.isenabled() and gc.get_threshold()[0]"
    cli.write("test_a.py", f"import gc\ngc.disable()\n{test}")
    cli("run", "-j1", "--record=r.json")
    assert verdicts(cli) == {"test_a": "PASS"}
