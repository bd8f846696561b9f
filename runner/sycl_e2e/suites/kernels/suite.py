"""Python tests as a `Suite`. numpy and the SYCL runtime are imported only when they are needed."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from sycl_e2e.model.cases import Case, Device, Target, Test
from sycl_e2e.model.changes import Dependencies
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.session import Session
from sycl_e2e.model.spec import Conditions, DeviceCommands
from sycl_e2e.model.suite import Found, Suite, SuiteSetup
from sycl_e2e.store.imports import Imports
from sycl_e2e.store.sources import with_headers
from sycl_e2e.suites.kernels.config import include_folders
from sycl_e2e.suites.kernels.helpers import Helpers
from sycl_e2e.suites.kernels.kind import mentions_this_package

if TYPE_CHECKING:
    from sycl_e2e.queues.base import Queue
    from sycl_e2e.suites.kernels.definition import Definition, Point


class KernelSuite(Suite):
    """Functions under the `test` decorator. A batch is one compilation of its cases' kernels."""

    def __init__(self, setup: SuiteSetup) -> None:
        super().__init__(setup)
        self._include = tuple(include_folders(setup.root, setup.config))
        self._helpers = Helpers()
        self._imports = Imports([str(setup.root)])
        self._files: dict[Path, list[list[Case]]] = {}
        self._modules: dict[Path, ModuleType] = {}
        self.points: dict[str, Point] = {}  # by case
        self._definitions: dict[str, Definition] = {}  # by test
        self._queues: dict[str, Queue] = {}  # by device

    def discover(self, path: Path, *, named: bool) -> Found | None:
        if not (path.suffix == ".py" and path.is_file() and (named or _has_usual_name(path))):
            return None
        from sycl_e2e.suites.kernels.discovery import list_file, module_name

        if path not in self._files:
            tests = list_file(path, self._setup.root, self._helpers, self._include)
            self._modules[path] = sys.modules[module_name(path)]
            self._files[path] = [[case for case, _ in test] for test in tests]
            for test in tests:
                for case, point in test:
                    self.points[case.id] = point
                    self._definitions[case.test.name] = point.definition
        return Found(self._files[path])

    def module_of(self, file: Path) -> ModuleType | None:
        self.discover(file, named=True)
        return self._modules.get(file)

    def fingerprint(self, test: Test) -> Iterator[Path]:
        yield from sorted(Path(test.path).parent.glob("*.py"))  # with its helpers
        if source := self._definitions[test.name].source:
            yield from with_headers(source, self._include)

    def dependencies(self, test: Test) -> Dependencies:
        files = self._imports.closure([Path(test.path)])
        if source := self._definitions[test.name].source:
            files += with_headers(source, self._include)
        return Dependencies({file.resolve() for file in files})

    def targets(self, test: Test, conditions: Conditions) -> list[Target]:
        from sycl_e2e.queues import opening

        selectors = conditions.spec.devices or ("",)
        if conditions.spec.pool:
            devices = opening.devices_of_pool(conditions.spec.pool, conditions)
            if len(devices) > 1:  # each worker opens only the devices that it is sent to
                return [self._target(device, conditions) for device in devices]
            selectors = (devices[0].id,)
        if sanitize := conditions.spec.toolchain.sanitize:
            from sycl_e2e.suites.kernels.sanitizing import restart_under_tool

            for selector in selectors:
                restart_under_tool(opening.device_for(selector, conditions), sanitize)
        opened = [opening.open_queue(selector, conditions) for selector in selectors]
        queues = {queue.device.id: queue for queue in opened}
        self._queues |= queues
        return [self._target(queue.device, conditions) for queue in queues.values()]

    def _target(self, device: Device, conditions: Conditions) -> Target:
        from sycl_e2e.queues import pinning

        if any(DeviceCommands.of(conditions.spec, self._setup.config)):  # only these are programs
            return Target(device.id, (device,), pinning.variables(device, conditions))
        return Target(device.id, (device,))

    def obstacle(self, case: Case, target: Target) -> str | None:
        from sycl_e2e.suites.kernels.features import obstacle

        has_compiler = self._setup.spec.toolchain.compiler is not None
        return obstacle(self.points[case.id], target.devices[0].features, has_compiler)

    def open_session(self, test: Test, target: Target, conditions: Conditions) -> Session:
        from sycl_e2e.suites.kernels.execution import KernelSession

        queue, sanitize = self._queues[target.id], conditions.spec.toolchain.sanitize
        return KernelSession(queue, self.points, self._definitions, self._helpers, sanitize)

    def sanitizer(self, test: Test, target: Target) -> None:
        from sycl_e2e.suites.kernels.sanitizing import refuse_without_tool

        definition = self._definitions[test.name]
        refuse_without_tool(test.name, definition, target.devices[0], self._setup.spec.toolchain)

    def reproducer(
        self, case: Case, target: Target, conditions: Conditions, subcase: str | None
    ) -> list[str]:
        toolchain = conditions.spec.toolchain
        words: list[str] = [CaseId.of("", os.path.relpath(case.test.path), case.id.selector)]
        words += ["--seed", str(conditions.spec.seed), "--device", target.id]
        if toolchain.compiler:
            words += ["--compiler", toolchain.compiler]
        if toolchain.compiler_flags:
            words.append(f"--compiler-flags={toolchain.compiler_flags}")
        if subcase:
            words += ["--subcase", subcase]
        return words


def _has_usual_name(file: Path) -> bool:
    if file.name.startswith("test_"):
        return True
    return file.name.endswith("_test.py") and mentions_this_package(file)
