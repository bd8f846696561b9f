# From pytest's how-to guides and reference, and from the docs of its plugins.
# Each Python file imports os, sys, pytest, and `act` and `outside` from support/peers_acts.py.
acts: {fail: 9, flaky: 6, skip: 2, xfail: 1, throw: 1, abort: 0.7, segv: 0.7, kill: 0.3, exit0: 0.5,
       quit0: 0.5, quit1: 0.3, stop0: 0.4, stop1: 0.3, interrupt: 0.2, hang: 0.05}
features:
  base:
    paths: ["{{.|}}"]
    files:
      pytest.ini: "[pytest]\n"
      tests/test_base.py: |
        def test_first(): act("@ACT@")
        def test_second(): act("@ACT@")

  # Fixtures
  teardown-fails:
    weight: 4
    files:
      tests/test_{{a|z}}_torn.py: |
        @pytest.fixture(scope="{{class|module|package|session}}")
        def torn():
            yield
            outside("{{throw|throw|throw|quit1|abort}}")
        class TestTorn:
            def test_a(self, torn): act("@ACT@")
            def test_b(self, torn): act("@ACT@")
        def test_after(): act("@ACT@")
  teardown-of-a-case:
    files:
      tests/test_own_teardown.py: |
        @pytest.fixture
        def own(request):
            request.addfinalizer(lambda: 1 / 0)
        def test_a(own): act("{{passing|skip|xfail|fail}}")
  set-up-fails:
    weight: 2
    files:
      tests/test_unready.py: |
        @pytest.fixture(scope="{{function|class|module|session}}")
        def unready(): {{1 / 0|1 / 0|pytest.skip("no")|pytest.xfail("no")}}
        def test_a(unready): act()
        def test_b(): act("@ACT@")
        def test_c({{unready|no_such_fixture}}): act()
  autouse-in-conftest:
    weight: 2
    files:
      tests/conftest.py: |
        @pytest.fixture(scope="{{module|package|session}}", autouse=True)
        def everywhere():
            yield
            {{pass|outside("throw")}}
  parametrized-fixture:
    weight: 2
    files:
      tests/conftest.py: |
        @pytest.fixture(scope="{{module|session}}", params=["x", "y"])
        def device(request):
            yield request.param
            if request.param == "{{x|y|neither}}": outside("throw")
      tests/test_devices_a.py: |
        def test_a(device): act("@ACT@")
        def test_b(device): act()
      tests/test_devices_b.py: |
        def test_c(device): act()
  xunit-style:
    files:
      tests/test_xunit.py: |
        def teardown_module(): {{pass|outside("throw")}}
        class TestOld:
            @classmethod
            def {{setup|teardown}}_class(cls): pass
            def test_a(self): act("@ACT@")
            def test_b(self): act("@ACT@")
  builtin-fixtures:
    files:
      tests/test_builtin.py: |
        def test_output(capfd):
            act("@ACT@")
            os.write(1, b"hello")
            assert capfd.readouterr().out == "hello"
        def test_folder(tmp_path, request):
            act("@ACT@")
            assert not list(tmp_path.iterdir())
            assert os.getcwd() == str(request.config.rootpath)
        def test_cache(cache): act()
  teardown-checks-state:
    traits: [stateful end]
    files:
      tests/test_counted.py: |
        @pytest.fixture(scope="{{module|session}}")
        def used():
            users = []
            yield users
            if len(users) > 1: outside("throw")
        def test_a(used): act(); used.append(1)
        def test_b(used): act(); used.append(2)
  crash-before-a-teardown:
    traits: [stateful end]
    files:
      tests/test_handles.py: |
        @pytest.fixture(scope="{{module|session}}")
        def handles():
            opened = []
            yield opened
            if opened: outside("throw")
        def test_opens(handles): act(); handles.append(1)
        def test_crashes(): act("{{abort|quit1}}")
        def test_last(handles): act()
  fixture-fails-the-session:
    refusable: [shouldfail, shouldstop]
    traits: [stops outside]
    files:
      tests/test_zzz_watched.py: |
        @pytest.fixture
        def watch(request):
            yield
            outside()
            request.session.{{testsfailed += 1|testsfailed += 1|shouldfail = "lost"|shouldstop = "lost"}}
        def test_a(watch): act()

  # Marks and parameters
  xfail:
    weight: 2
    files:
      tests/test_xfail.py: |
        @pytest.mark.xfail({{|strict=True|run=False|raises=KeyError|False, reason="no"}})
        def test_a(): act("{{pass|fail|fail|skip|abort}}")
      pytest.ini: "xfail_strict = {{true|false}}\n"
  skips:
    files:
      tests/test_skips.py: |
        @pytest.mark.{{skip|skipif(True, reason="no")|skipif("sys.platform == 'win32'")|skipif("1 +")}}
        def test_a(): act()
        @pytest.mark.parametrize("x", [])
        def test_empty(x): act()
      tests/test_skipped_module.py: |
        {{pytest.importorskip("no_such_module")|pytestmark = pytest.mark.skip}}
        def test_a(): act("fail")
  odd-ids:
    weight: 2
    files:
      tests/test_ids.py: |
        @pytest.mark.parametrize("x", [{{"a b", "a"|"a::b", "a/b"|"*", "[", "]"|"größe", "\n"|1, "1"|"A", "a"|"", " "|"{a,b}", "a"}}])
        def test_x(x): act("@ACT@")
        def test_x_too(): act("@ACT@")
  colliding-ids:
    namesakes: ["tests/test_collide.py::test_a[a-b-c]"]
    files:
      tests/test_collide.py: |
        @pytest.mark.parametrize("y", ["c", "b-c"])
        @pytest.mark.parametrize("x", ["a-b", "a"])
        def test_a(x, y): act("{{pass|fail}}" if x + y == "{{a-bc|ab-c}}" else "pass")
  odd-files:
    choose: {FILE: [tests/test_a b.py, tests/größe/test_odd.py, tests/odd_test.py, tests/test_base/test_in.py, test_top.py]}
    files:
      "@FILE@": |
        def test_a(): act("@ACT@")
  same-file-names:
    flags: ["--import-mode={{importlib|importlib|prepend}}"]
    files:
      tests/one/test_same.py: "def test_a(): act('@ACT@')\n"
      tests/two/test_same.py: "def test_a(): act('@ACT@')\n"
  selection:
    flags: ["{{-kfirst|-mchosen|--deselect=tests/test_base.py::test_first|--ignore=tests/test_chosen.py}}"]
    files:
      pytest.ini: "markers = chosen\n"
      tests/test_chosen.py: |
        @pytest.mark.chosen
        def test_a(): act("@ACT@")
        def test_b(): act("fail")

  # Collection
  testpaths:
    weight: 2
    paths: [""]
    files:
      pytest.ini: "testpaths = {{tests|tests checks|checks tests}}\n"
      checks/test_check.py: "def test_a(): act('@ACT@')\n"
      vendor/test_vendor.py: "def test_a(): act('{{pass|fail}}')\n"
  no-config:
    weight: 0.5
    paths: [""]
    traits: [no config]
  installed-package:
    weight: 0.5
    paths: [""]
    flags: [--pyargs, package]
    files:
      pytest.ini: "pythonpath = .site\n"
      .site/package/__init__.py: ""
      .site/package/test_installed.py: "def test_a(): act('@ACT@')\n"
  mentions-the-product:
    files:
      tests/helpers.py: |
        import unittest
        import sycl_e2e
        class Checks(unittest.TestCase):
            def test_a(self): act("{{pass|fail}}")
      tests/test_helped.py: "from helpers import Checks\n"
  naming-rules:
    weight: 2
    files:
      pytest.ini: |
        python_files = test_*.py check_*.py
        python_functions = test check
        python_classes = Test *Suite
      tests/{{check|test}}_named.py: |
        def check_a(): act("{{pass|fail}}")
        class SomeSuite:
            def check_b(self): act("@ACT@")
  ignored-folders:
    files:
      pytest.ini: "{{|norecursedirs = old}}\n"
      tests/{{build|old|.hidden|dist|Inputs|Output}}/test_away.py: "def test_a(): act('{{pass|fail}}')\n"
  collect-ignore:
    files:
      tests/conftest.py: "collect_ignore{{|_glob}} = ['test_ignored.py']\n"
      tests/test_ignored.py: "def test_a(): act('fail')\n"
  imported-tests:
    weight: 2
    files:
      tests/common.py: |
        def test_shared(): act("{{pass|fail}}")
        class Base:
            def test_inherited(self): act("@ACT@")
      tests/test_imports.py: |
        {{from common import *|from common import test_shared|import common; TestIt = type("TestIt", (common.Base,), dict())}}
  generated-tests:
    files:
      tests/test_generated.py: |
        for name in "ab":
            globals()["test_" + name] = lambda: act("@ACT@")
  doctests:
    weight: 2
    flags: ["--doctest-{{modules|glob=*.rst}}"]
    files:
      tests/library.py: |
        def double():
            """
            >>> act("{{pass|fail|flaky}}")
            """
      tests/{{guide.rst|test_guide.txt}}: |
        >>> from peers_acts import act
        >>> act("{{pass|fail}}")
  unittest:
    weight: 2
    files:
      tests/test_unit.py: |
        import unittest
        class Sums(unittest.TestCase):
            @classmethod
            def tearDownClass(cls): {{pass|pass|outside("throw")}}
            def test_a(self): act("@ACT@")
            @unittest.{{expectedFailure|skip("no")}}
            def test_b(self): act("{{pass|fail|fail}}")
  subtests:
    weight: 2
    files:
      tests/test_subtests.py: |
        import unittest
        def test_fixture(subtests):
            act("subtests")
            for i in range(3):
                with subtests.test(i=i):
                    if i == {{0|2|9|9}}: {{1 / 0|1 / 0|pytest.skip("no")}}
        class Parts(unittest.TestCase):
            def test_method(self):
                act("subtests")
                for i in range(3):
                    with self.subTest(i=i):
                        if i == {{0|2|9|9}}: {{1 / 0|1 / 0|self.skipTest("no")}}
  collection-error:
    flags: ["{{|--continue-on-collection-errors}}"]
    files:
      tests/test_uncollected.py: |
        {{import no_such_module|def broken(:|raise RuntimeError}}
        {{|def test_a(): act()}}
  own-collector:
    files:
      tests/conftest.py: |
        class Line(pytest.Item):
            def runtest(self): act(self.path.read_text().strip())
        class Lines(pytest.File):
            def collect(self): yield Line.from_parent(self, name="line")
        def pytest_collect_file(parent, file_path):
            if file_path.suffix == ".case": return Lines.from_parent(parent, path=file_path)
      tests/{{|data/}}one.case: "@ACT@\n"

  # Hooks
  hook-changes-items:
    weight: 2
    refusable: [pytest_collection_modifyitems]
    files:
      tests/test_hooked.py: |
        def test_a(): act("@ACT@")
        def test_b(): act("@ACT@")
      conftest.py: |
        def pytest_collection_modifyitems(items):
            {{items.reverse()|items.sort(key=lambda item: item.name[-1])|del items[0]|items[-1].add_marker("skip")}}
  hook-repeats-an-item:
    weight: 0.5
    refusable: [test_twice]
    files:
      tests/test_twice.py: |
        def test_a(): act("{{pass|fail}}")
        def test_b(): act("{{pass|fail}}")
      tests/conftest.py: |
        def pytest_itemcollected(item):
            if "test_twice" in item.nodeid: item._nodeid = "tests/test_twice.py::test_a"
  hook-generates-tests:
    flags: ["{{|--sizes=3}}"]
    files:
      conftest.py: |
        def pytest_addoption(parser): parser.addoption("--sizes", type=int, default=1)
        def pytest_generate_tests(metafunc):
            if "size" in metafunc.fixturenames:
                metafunc.parametrize("size", range(metafunc.config.option.sizes))
      tests/test_sizes.py: "def test_a(size): act('@ACT@')\n"
  hook-changes-a-report:
    files:
      conftest.py: |
        @pytest.hookimpl(wrapper=True)
        def pytest_runtest_makereport(item, call):
            report = yield
            if item.name == "test_changed" and call.when == "call":
                report.outcome, report.longrepr = {{"failed", "changed"|"passed", None}}
            return report
      tests/test_changed.py: "def test_changed(): act('{{pass|fail}}')\n"
  hook-fails-the-session:
    weight: 3
    refusable: [pytest_sessionfinish]
    files:
      conftest.py: |
        def pytest_sessionfinish(session):
            if session.config.option.collectonly: return
            outside()
            {{session.exitstatus = 1|session.exitstatus = 1|session.exitstatus = 3|1 / 0|pytest.exit("no", 1)}}
  hook-forbids-skips:
    refusable: [pytest_sessionfinish]
    files:
      conftest.py: |
        def pytest_sessionfinish(session):
            if session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped"):
                outside()
                session.exitstatus = 1
      tests/test_forbidden.py: "def test_a(): act('{{pass|skip|skip}}')\n"
  hook-after-the-loop:
    refusable: [pytest_runtestloop]
    files:
      conftest.py: |
        @pytest.hookimpl(wrapper=True)
        def pytest_runtestloop(session):
            result = yield
            if not session.config.option.collectonly:
                outside()
                session.testsfailed += 1
            return result
  hook-fails-late:
    files:
      conftest.py: |
        def pytest_{{terminal_summary|unconfigure}}(config):
            if not config.option.collectonly: outside("{{throw|quit3}}")
  hook-runs-the-protocol:
    refusable: [pytest_runtest_protocol]
    files:
      conftest.py: |
        @pytest.hookimpl(wrapper=True)
        def pytest_runtest_protocol(item):
            item.was_wrapped = True
            return (yield)
      tests/test_wrapped.py: "def test_a(request): act(); assert request.node.was_wrapped\n"

  # Options
  warnings:
    weight: 2
    files:
      pytest.ini: |
        filterwarnings = {{error::UserWarning|error::pytest.PytestWarning|ignore::UserWarning}}
      tests/test_warns.py: |
        import threading, warnings
        def test_a():
            act("warns")
            {{warnings.warn("old")|return 1|thread = threading.Thread(target=lambda: 1 / 0); thread.start(); thread.join()}}
  warnings-gate:
    weight: 2
    flags: ["--max-warnings={{0|1|2|3}}"]
    refusable: [max-warnings]
    traits: [gate]
    files:
      tests/test_warns_a.py: |
        import warnings
        {{|warnings.warn("at import")}}
        def test_a(): act(); warnings.warn("old")
      tests/test_warns_b.py: |
        import warnings
        def test_b(): act(); warnings.warn("older")
  unraisable-at-the-end:
    flags: ["-Werror::pytest.PytestUnraisableExceptionWarning"]
    files:
      tests/test_zz_cycle.py: |
        import gc
        class Cycle:
            def __del__(self): outside("throw")
        def test_a():
            act()
            gc.disable()
            cycle = Cycle()
            cycle.itself = cycle
  unraisable-from-import:
    flags: ["-Werror::pytest.PytestUnraisableExceptionWarning"]
    files:
      tests/test_garbage.py: |
        import gc
        class Cycle:
            def __del__(self): outside("throw")
        gc.disable()
        cycle = Cycle()
        cycle.itself = cycle
        del cycle
        def test_a(): act()
  stop-early:
    weight: 1.5
    flags: ["{{-x|--maxfail=1|--stepwise}}"]
    refusable: [maxfail, exitfirst, stepwise]
    traits: [stops early]
    files: {tests/test_later.py: "def test_a(): act('@ACT@')\n"}
  harmless-options:
    weight: 2
    flags: ["{{-s|-q|-vv|--capture=sys|--junitxml=own.xml|--ff|--lf|--runxfail|--strict-markers|--tb=no|--basetemp=tmp|--durations=1|--assert=plain}}"]
  only-set-up:
    weight: 0.3
    flags: ["--{{setup-only|setup-plan|collect-only}}"]
    refusable: [setup-only, setup-plan, collect-only]

  # State and exit paths
  shared-state:
    weight: 2
    files:
      tests/test_state.py: |
        def test_z(): act("set")
        def test_y(): act("@ACT@")
      tests/test_state{{|_later}}.py: |
        def test_x(): act("{{needs_set|needs_clean}}")
  failure-spoils-the-process:
    files:
      tests/test_spoiled.py: |
        from peers_acts import shared
        def test_a():
            try: act("flaky")
            except AssertionError: shared.add("lost device"); raise
        def test_b(): act("needs_clean")
  hangs-once:
    weight: 0.2
    traits: [hangs once]
    files:
      tests/test_hangs_once.py: |
        from peers_acts import perform
        def test_a():
            try: act("flaky")
            except AssertionError: perform("hang")
  state-from-collection:
    files:
      tests/test_a_registers.py: "os.environ['REGISTERED'] = '1'\ndef test_a(): act()\n"
      tests/test_registered.py: "def test_a(): act(); assert {{|not }}os.getenv('REGISTERED')\n"
  case-spoils-exit:
    weight: 2
    files: {tests/test_spoils.py: "def test_a(): act('fail_at_exit')\n"}
  unruly-case:
    files:
      tests/test_a_unruly.py: |
        def test_a():
            act()
            {{os.chdir("/")|os.write(1, b"\xff" * 200000)|os.system("sleep 1 &")|sys.stdin.isatty()|os.waitpid(os.fork() or os._exit(0), 0)}}

  # Plugins
  coverage-gate:
    weight: 3
    plugins: [pytest_cov]
    flags: [--cov=measured, "--cov-fail-under={{10|100}}", "{{|--cov-report=xml}}"]
    traits: [gate]
    files:
      tests/measured.py: |
        def one():
            return 1
        def two():
            return 2
      tests/test_covers_a.py: "def test_a(): act(); import measured; measured.one()\n"
      tests/test_covers_b.py: "def test_b(): act(); import measured; {{measured.two()|pass}}\n"
  reruns-mark:
    weight: 2
    plugins: [rerunfailures]
    files:
      tests/test_reruns.py: |
        @pytest.mark.flaky(reruns={{1|2}}{{||, only_rerun="KeyError"}})
        def test_a(): act("{{flaky|flaky|fail|pass}}")
  reruns-option:
    plugins: [rerunfailures]
    flags: [--reruns=1, "{{|||--fail-on-flaky|--fail-on-flaky|--max-suite-reruns=1}}"]
    refusable: [fail-on-flaky, max-suite-reruns]
    files: {tests/test_rerun_all.py: "def test_a(): act('{{flaky|fail|pass}}')\n"}
  timeout:
    plugins: [timeout]
    shown: [stuck_in_a_driver]
    files:
      tests/test_timeout.py: |
        import time
        # It logs nothing, since a busy machine may stop it first.
        @pytest.mark.timeout(0.1, method="{{signal|thread}}", func_only=True)
        def test_hangs(): stuck_in_a_driver()
        def stuck_in_a_driver(): time.sleep(20)
        def test_after(): act("@ACT@")
  randomly:
    weight: 1.5
    plugins: [randomly]
    flags: ["--randomly-seed={{1|2|3}}"]
    files:
      tests/test_random.py: |
        import random
        def test_a(): act(f"drew {random.random()}")
        def test_b(): act("@ACT@")
  randomly-unseeded:
    weight: 0.5
    plugins: [randomly]
    traits: [unordered]
    files:
      tests/test_many.py: |
        @pytest.mark.parametrize("n", range(12))
        def test_a(n): act()
  dependency:
    weight: 3
    plugins: [dependency]
    files:
      tests/test_depends.py: |
        @pytest.mark.dependency(name="made", scope="session")
        def test_prerequisite(): act("{{pass|pass|pass|fail|flaky}}")
        def test_beside_prerequisite(): act("@ACT@")
      tests/test_depends{{|_later}}.py: |
        @pytest.mark.dependency(depends=["made"], scope="session")
        def test_dependent(): act("{{pass|fail|fail|flaky}}")
  worker-id:
    files:
      conftest.py: |
        import fcntl
        @pytest.fixture(scope="session")
        def port(worker_id):
            with open(f"@ROOT@/.state/{worker_id}", "w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                yield
      tests/test_worker.py: |
        def test_a(port): act(); os.system("sleep 0.2")
      tests/test_worker_too.py: |
        def test_b(port): act(); os.system("sleep 0.2")
