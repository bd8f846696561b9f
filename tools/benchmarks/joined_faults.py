"""Plants faults under joined tests. Each test that lit then fails must fail when joined too."""

import contextlib
import os
import re
import shutil
import subprocess
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from benchmarks.joining import prepare, results
from benchmarks.measure import Options, show
from sycl_e2e.listing import config as config_file
from sycl_e2e.listing.project import BUILTIN
from sycl_e2e.suites.lit import syntax, toolchain
from sycl_e2e.suites.lit.joining import member, stored

_CONFIG = Path("s/shard_config.yaml")
_DRIVER = Path(__file__).with_name("faulty_driver.c")
_RUNS_OF_A_FAILURE = 5
_DROPPED_INCLUDES = ("numeric", "cassert", "algorithm", "iomanip", "sstream")
_SPOILED_FUNCTIONS = {
    "handler.hpp": ("single_task", "parallel_for", "copy", "fill", "require", "host_task"),
    "queue.hpp": ("wait", "wait_and_throw", "submit", "single_task", "parallel_for"),
    "buffer.hpp": ("get_access", "set_final_data"),
    "usm.hpp": ("malloc_shared", "malloc_device"),
}
_SWITCH = """#ifndef __SYCL_DEVICE_ONLY__
if (const char *fault = std::getenv("SYCL_FAULT"); fault && !__builtin_strcmp(fault, "%s")) %s;
#endif
"""
Faults = Mapping[str, list[str]]  # the tests that each fault may reach


def planted(options: Options) -> None:
    """Plants 100 faults under the joined tests of the sample of --suite."""
    sample = prepare(options)
    trial = _Trial(options.cxx_flags, _largest_groups(sample))
    trial.in_tests("in a test", _break_a_check, 25)
    trial.in_tests("an include removed from a test", _drop_an_include, 45 - trial.planted.total())
    trial.includes_dropped_from_headers()
    trial.names_added_to_a_header()
    trial.at_run_time()
    for kind, count in trial.planted.items():
        print(f"  {kind}: {count} planted, {trial.caught[kind]} caught by lit")
    show(f"of {trial.planted.total()} faults, missed when joined", [len(trial.missed)], at_most=0)
    print(*trial.missed, sep="\n")


class _Trial:
    """Plants the faults in rounds. Faults that reach different tests share a round."""

    def __init__(self, cxx_flags: str, tests: list[str]) -> None:
        self._tests = tests
        self._flags = [f"-Dcxx_flags={cxx_flags} -isystem {os.path.abspath('include')}", "-j2"]
        self.planted = Counter[str]()
        self.caught = Counter[str]()
        self.missed: list[str] = []
        _copy_headers()

    def in_tests(self, kind: str, spoil: Callable[[str], str], count: int) -> None:
        """Spoil some tests, and mend their digests, or they would simply be built alone."""
        texts = {test: Path(test).read_text() for test in self._tests}
        chosen = [test for test, text in texts.items() if spoil(text) != text][:count]
        with _restoring([_CONFIG, *map(Path, chosen)]):
            with config_file.editing(_CONFIG) as document:
                for test in chosen:
                    Path(test).write_text(spoil(texts[test]))
                    document["joins"][test.replace("/", " :: ", 1)]["digest"] = stored.digest(test)
            self._compare(kind, {test: [test] for test in chosen})

    def includes_dropped_from_headers(self) -> None:
        for name in _DROPPED_INCLUDES:
            for header in Path("include").rglob("*.hpp"):
                header.write_bytes(header.read_bytes().replace(f"#include <{name}>".encode(), b""))
            self._compare("an include removed from SYCL's headers", {name: self._tests[:4]})
            _copy_headers()

    def names_added_to_a_header(self) -> None:
        """Give namespace sycl, or the global one, a name that one test has too."""
        faults: dict[str, list[str]] = {}
        for test in self._tests:
            names = sorted(member.read(Path(test)).declared.names - faults.keys())
            if names and len(faults) < 10:
                faults[names[-1]] = [test]
        with Path("include/sycl/sycl.hpp").open("a") as header:
            for number, name in enumerate(faults):
                scope = ["namespace sycl", 'extern "C++"'][number % 2]
                header.write(f"\n{scope} {{ extern char {name}[3]; }}")
        self._compare("a name added to a SYCL header", faults)
        _copy_headers()

    def at_run_time(self) -> None:
        """Build once under each runner, with faults that a variable switches on."""
        tests = self._tests[:12]
        in_headers = list(_plant_switches())
        library = os.path.abspath("faulty_driver.so")
        subprocess.run(["gcc", "-shared", "-fPIC", _DRIVER, "-o", library], check=True)
        calls = re.findall(r"(?m)^SPOIL\((\w+)\)", _DRIVER.read_text())
        in_library = [f"{how} {call}" for call in calls for how in ("skip", "fail")][:25]
        failed = defaultdict(list)
        for runner in (["lit"], ["sycl-e2e", "run"]):
            results(*runner, *self._flags, "-Dtest-mode=build-only", *tests)
            running = [*runner, "-Dtest-mode=run-only", "--timeout=6"]
            find_failures = self._failures
            if runner == ["lit"]:
                find_failures = self._steady_failures
                # Some tests sleep, or cannot be divided into these two modes.
                sound = results(*running, *self._flags, *tests)
                tests = [test for test in tests if sound[test][0] == "PASS" and sound[test][1] < 2]
            for fault in ["none", *in_headers, *in_library]:
                variables = f"-Dextra_environment=SYCL_FAULT={fault},LD_PRELOAD={library}"
                failed[fault].append(find_failures([*running, variables], tests))
                assert failed["none"][-1] == set(), failed["none"]
        print(f"  {len(tests)} tests are run under each switch")
        for fault in in_headers:
            self._judge("in a SYCL header's function", {fault: tests}, *failed[fault])
        for fault in in_library:
            self._judge("in the OpenCL library", {fault: tests}, *failed[fault])
        _copy_headers()

    def _compare(self, kind: str, faults: Faults) -> None:
        tests = sorted({test for reached in faults.values() for test in reached})
        by_lit = self._failures(["lit"], tests)
        self._judge(kind, faults, by_lit, self._failures(["sycl-e2e", "run"], tests))

    def _failures(self, runner: list[str], tests: list[str]) -> set[str]:
        """Return the tests that ran and failed.

        A fault can make us give up the device, and skip the other tests. Those are run again.
        """
        found = results(*runner, *self._flags, *tests)
        skipped = [test for test in tests if found[test][0] == "SKIPPED"]
        assert skipped != tests, f"{runner} ran no test"
        failures = {test for test in tests if found[test][0] not in ("PASS", "SKIPPED")}
        if skipped:
            failures |= self._failures(runner, skipped)
        return failures

    def _steady_failures(self, runner: list[str], tests: list[str]) -> set[str]:
        """Return the tests that fail in every run. A skipped wait makes some fail by chance."""
        failures = set(tests)
        for _ in range(_RUNS_OF_A_FAILURE):
            if failures:
                failures = self._failures(runner, sorted(failures))
        return failures

    def _judge(self, kind: str, faults: Faults, by_lit: set[str], by_us: set[str]) -> None:
        print(f"  {kind}: lit fails {len(by_lit)} tests, and we fail {len(by_us)}", flush=True)
        for fault, reached in faults.items():
            self.planted[kind] += 1
            self.caught[kind] += not by_lit.isdisjoint(reached)
            if lost := (by_lit - by_us).intersection(reached):
                self.missed.append(f"  {kind}, {fault}: {' '.join(sorted(lost))}")


def _largest_groups(sample: list[str]) -> list[str]:
    """Return the tests of the two largest groups, the quickest first."""
    joins = config_file.load(_CONFIG).joins
    found = {test: joins[test.replace("/", " :: ", 1)] for test in sample}
    sizes = Counter(join.group for join in found.values() if join.group)
    largest = [group for group, _ in sizes.most_common(2)]
    tests = [test for test, join in found.items() if join.group in largest]
    return sorted(tests, key=lambda test: found[test].seconds)


def _break_a_check(text: str) -> str:
    return re.sub(r"(\bassert\([^;\"]*?)==", r"\1!=", text, count=1)


def _drop_an_include(text: str) -> str:
    """Remove the test's first standard header, or else its first header of any kind."""
    for pattern in (r"#include <\w+>", r"#include <.*>"):
        if re.search(pattern, text):
            return re.sub(pattern, "", text, count=1)
    return text


def _copy_headers() -> None:
    compiler = toolchain.find_compiler(None, [BUILTIN])
    assert compiler
    shutil.rmtree("include", ignore_errors=True)
    shutil.copytree(toolchain.library_folder(compiler).parent / "include/sycl", "include/sycl")


def _plant_switches() -> Iterator[str]:
    """Make some functions of the copied headers return early, or abort. Yield each fault's name."""
    for file, names in _SPOILED_FUNCTIONS.items():
        source = syntax.read(Path("include/sycl", file))
        text = b"#include <cstdlib>\n" + source.text
        shift = len(text) - len(source.text)
        functions = [function for function in source.functions() if function.name in names]
        for function in sorted(functions, key=lambda function: -function.body.start_byte):
            action = "std::abort()"
            if syntax.field_text(function.definition, "type") == "void":
                action = "return"
            switch = "\n" + _SWITCH % (f"{file} {function.name}", action)
            start = function.body.start_byte + shift + 1
            text = text[:start] + switch.encode() + text[start:]
        source.path.write_bytes(text)
        yield from {f"{file} {function.name}": None for function in functions}


@contextlib.contextmanager
def _restoring(files: list[Path]) -> Iterator[None]:
    contents = {file: file.read_bytes() for file in files}
    try:
        yield
    finally:
        for file, content in contents.items():
            file.write_bytes(content)
