"""Python tests as a `Suite`. numpy and the SYCL runtime are imported only when they are needed."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from sycl_e2e.model.cases import Case, Target, Test
from sycl_e2e.model.config import is_device
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Outcome
from sycl_e2e.model.settings import Settings
from sycl_e2e.model.suite import Found, SuiteOptions
from sycl_e2e.store.sources import include_folders, with_headers
from sycl_e2e.suites.kernels.helpers import Helpers

if TYPE_CHECKING:
    from sycl_e2e.queues.base import Queue
    from sycl_e2e.suites.kernels.compilation import Builds
    from sycl_e2e.suites.kernels.definition import Definition, Point


class KernelSuite:
    """Functions under the `test` decorator. A batch is one compilation of its cases' kernels."""

    def __init__(self, options: SuiteOptions) -> None:
        self._root = options.root
        self._include = tuple(include_folders(options.root, options.config))
        self._helpers = Helpers()
        self._files: dict[Path, list[list[Case]]] = {}
        self.points: dict[str, Point] = {}  # by case
        self._definitions: dict[str, Definition] = {}  # by test
        self._queues: dict[str, Queue] = {}  # by device
        self._built: Builds = {}  # of the last batch that built
        self._has_compiler = False

    @staticmethod
    def root(path: Path) -> Path | None:
        return path if any(map(_is_ours, path.glob("test_*.py"))) else None

    def discover(self, path: Path, *, named: bool) -> Found | None:
        usual = path.name.startswith("test_") or (path.name.endswith("_test.py") and _is_ours(path))
        if not (path.suffix == ".py" and (named or usual) and path.is_file()):
            return None
        from sycl_e2e.suites.kernels.discovery import list_file

        if path not in self._files:
            tests = list_file(path, self._root, self._helpers, self._include)
            self.points |= {case.id: point for test in tests for case, point in test}
            self._definitions |= {test[0][0].test.name: test[0][1].definition for test in tests}
            self._files[path] = [[case for case, _ in test] for test in tests]
        return Found(self._files[path])

    def advice(self, case: Case) -> None:
        return None

    def fingerprint(self, test: Test) -> Iterator[Path]:
        yield from sorted(Path(test.path).parent.glob("*.py"))  # with its helpers
        if source := self._definitions[test.name].source:
            yield from with_headers(source, self._include)

    def start(self, test: Test, settings: Settings) -> list[Target]:
        from sycl_e2e.queues import opening

        self._has_compiler = settings.compiler is not None
        selectors = settings.devices or ("",)
        if settings.pool:
            devices = [d for d in opening.list_devices(settings) if is_device(settings.pool, d)]
            if not devices:
                raise opening.no_device(settings.pool, settings)
            if devices[1:]:  # each worker opens only those that it is sent to
                return [Target(device.id, (device,)) for device in devices]
            selectors = (devices[0].id,)
        queues = {q.device.id: q for q in (opening.open_queue(s, settings) for s in selectors)}
        self._queues |= queues
        return [Target(name, (queue.device,)) for name, queue in queues.items()]

    def obstacle(self, case: Case, target: Target) -> str | None:
        from sycl_e2e.suites.kernels.features import obstacle

        point = self.points[case.id]
        return obstacle(point, target.devices[0].features, self._has_compiler)

    def build(self, test: Test, cases: list[Case], target: Target, settings: Settings) -> None:
        from sycl_e2e.suites.kernels import compilation

        queue = self._queues[target.id]
        if cases:
            self._built = compilation.build(queue, [self.points[case.id] for case in cases])
        else:
            compilation.check_source(queue, self._definitions[test.name])

    def run(self, cases: list[Case], target: Target, settings: Settings) -> Iterator[Outcome]:
        from sycl_e2e.suites.kernels.execution import run_case

        self._helpers.enter(Path(cases[0].test.path).parent)
        for case in cases:
            point, queue = self.points[case.id], self._queues[target.id]
            yield run_case(case, point, queue, self._built, settings)

    def reproducer(
        self, case: Case, target: Target, settings: Settings, subcase: str | None
    ) -> list[str]:
        words: list[str] = [CaseId.of("", os.path.relpath(case.test.path), case.id.selector)]
        words += ["--seed", str(settings.seed), "--device", target.id]
        words += ["--compiler", settings.compiler] if settings.compiler else []
        words += [f"--compiler-flags={settings.compiler_flags}"] if settings.compiler_flags else []
        return [*words, "--subcase", subcase] if subcase else words


def _is_ours(file: Path) -> bool:
    return b"sycl_e2e" in file.read_bytes()
