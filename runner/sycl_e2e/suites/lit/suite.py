"""lit suites as a `Suite`. lit is slow to load, so it is imported only for a path inside one."""

import os
import re
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from sycl_e2e.errors import UsageError
from sycl_e2e.model.cases import Case, Device, Target, Test
from sycl_e2e.model.changes import Dependencies
from sycl_e2e.model.cuts import Cut, UnsafeSplitError
from sycl_e2e.model.features import SELECTOR
from sycl_e2e.model.joins import NotJoinableError
from sycl_e2e.model.sanitizer import Tool
from sycl_e2e.model.session import Session
from sycl_e2e.model.spec import Conditions
from sycl_e2e.model.suite import Found, Suite, SuiteSetup
from sycl_e2e.process.commands import Command
from sycl_e2e.programs import targets
from sycl_e2e.programs.gtest import disabled_name
from sycl_e2e.suites.lit import includes, switched_off
from sycl_e2e.suites.lit.kind import LOCAL_CONFIGS, SOURCE_CONFIGS, lit_params, suite_root
from sycl_e2e.text import shell_command

if TYPE_CHECKING:
    from sycl_e2e.suites.lit.discovery import LitDiscovery
    from sycl_e2e.suites.lit.execution import LitTest
    from sycl_e2e.suites.lit.joining.groups import Grouper


class LitSuite(Suite):
    """Whatever lit discovers, run by its own format. A batch is one build: a piece or a unit."""

    def __init__(self, setup: SuiteSetup) -> None:
        super().__init__(setup)
        self._tests: dict[str, LitTest] = {}
        self._origins: dict[str, Path] = {}  # the path under which each test was found
        self._root_of_folder = cache(suite_root)

    def discover(self, path: Path, *, named: bool) -> Found | None:
        if not self._root_of_folder(path if path.is_dir() else path.parent):
            return None
        tests, sources = self._discovery.list_path(path)
        for test in tests:
            self._tests.setdefault(test.name, test)
            self._origins.setdefault(test.name, self._discovery.site_folder(test) or path)
        if tests and sources and sources.is_file():  # a lit test, even if it is named like ours
            sources = None
        return Found([test.cases for test in tests], sources)

    @cached_property
    def _discovery(self) -> "LitDiscovery":
        from sycl_e2e.suites.lit.discovery import LitDiscovery

        return LitDiscovery(self._setup)

    def advice(self, case: Case) -> str | None:
        if case.variant or self._setup.spec.whole:
            return None
        try:
            self.cuts(case.test)
        except UnsafeSplitError:
            return None
        words = self.reproducer(case, Target(), Conditions(), None)
        return f"Split it: {shell_command(['sycl-e2e', 'split', *words])}"

    def cuts(self, test: Test) -> list[Cut]:
        from sycl_e2e.suites.lit import splitting

        if splitting.patterns(Path(test.path), self._setup.config.rule(test.name).split):
            raise UnsafeSplitError("it has a pattern; first remove its `// SPLIT:` or `split:`")
        return splitting.cuts(Path(test.path), Path(test.runtime, test.name.file).parent)

    def compare(self, cases: list[Case], folder: str) -> str:
        from sycl_e2e.suites.lit import observation

        return observation.compare(folder, [case.variant for case in cases])

    def digest(self, test: Test) -> str:
        from sycl_e2e.suites.lit.joining import stored

        return stored.digest(test.path)

    def likeness(self, test: Test) -> str:
        from sycl_e2e.suites.lit.joining import groups, units

        lit_test = self._tests[test.name]
        if lit_test.binary or lit_test.cases[0].variant:
            raise NotJoinableError("it is divided into cases", only_here=True)
        prepared = units.prepare(lit_test, Target())
        if not any(prepared.script.program in line for line in prepared.script.rest):
            raise NotJoinableError("it only compiles")
        return groups.likeness(prepared)

    def groups(self, tests: list[Test]) -> list[str]:
        from sycl_e2e.suites.lit.joining import units

        return self._grouper.names([units.prepare(self._tests[t.name], Target()) for t in tests])

    @cached_property
    def _grouper(self) -> "Grouper":
        from sycl_e2e.suites.lit.joining.groups import Grouper

        return Grouper()

    def compare_joined(self, test: Test, alone: list[str], joined: str) -> None:
        from sycl_e2e.suites.lit.joining import comparison

        comparison.compare(test.name, alone, joined)

    def fingerprint(self, test: Test) -> Iterator[Path | str]:
        lit_test = self._tests[test.name]
        yield from includes.files_of(Path(test.path))
        # Not the site's config, which holds the paths of one machine.
        for folder in lit_test.folders:
            yield from (folder / name for name in (*SOURCE_CONFIGS, *LOCAL_CONFIGS))
        marks = self._discovery.marks
        named = [str(case.id) for case in lit_test.cases if marks.expects_failure(case)]
        named += [f"not {case.id}" for case in lit_test.cases if marks.obstacle(case)]
        yield lit_test.marks + "".join(named)

    def dependencies(self, test: Test) -> Dependencies:
        if self._tests[test.name].binary:
            return super().dependencies(test)
        files = [part for part in self.fingerprint(test) if isinstance(part, Path)]
        files += includes.named_files(Path(test.path))
        return Dependencies({file.resolve() for file in files})

    def targets(self, test: Test, conditions: Conditions) -> list[Target]:
        lit_test = self._tests[test.name]
        config = self._setup.config
        spec = conditions.spec
        if lit_test.binary:
            return targets.targets(config, conditions, lit_test.config.environment)
        if lit_test.finds_devices:
            return lit_test.targets(conditions)
        if len(spec.devices) > 1:  # the test would use its temporary files twice at once
            raise UsageError(
                f"the config of {test.name.suite} has no sycl_devices; give one --device, or --pool"
            )
        if spec.devices or spec.pool or targets.needs_default_check(config, conditions):
            return targets.targets(config, conditions, lit_test.config.environment)
        return [Target()]

    def obstacle(self, case: Case, target: Target) -> str | None:
        if marked := self._discovery.marks.obstacle(case):
            return marked
        lit_test = self._tests[case.test.name]
        if not target.variables:
            return lit_test.obstacle(target)
        environment = dict(lit_test.config.environment)
        for _, text in lit_test.config.substitutions:
            if chosen := re.search(rf"{SELECTOR}=(\S+)", str(text)):
                environment[SELECTOR] = chosen[1]
        targets.refuse_own_choice(case.test.name, environment, target)
        return None

    def switched_off(self, case: Case) -> str | None:
        if self._tests[case.test.name].binary:
            return disabled_name(case.id)
        return switched_off.reason(case.test.path)

    def check_program(self, test: Test, device: Device) -> Command | None:
        from sycl_e2e.suites.lit import device_check

        lit_test = self._tests[test.name]
        if lit_test.binary or not lit_test.finds_devices:
            return None
        return device_check.program(lit_test.config, device)

    def sanitizer(self, test: Test, target: Target) -> Tool:
        from sycl_e2e.sanitizers.programs import tool_for

        return tool_for(test, target, self._setup.spec)

    def open_session(self, test: Test, target: Target, conditions: Conditions) -> Session:
        from sycl_e2e.suites.lit.sessions import MarkedSession, ScriptSession

        session: Session = ScriptSession(self._tests, target)
        if binary := self._tests[test.name].binary:
            session = binary.open_session(target)
        return MarkedSession(session, self._discovery.marks)

    def reproducer(
        self, case: Case, target: Target, conditions: Conditions, subcase: str | None
    ) -> list[str]:
        flags = _as_flags(lit_params(self._setup.spec))
        if target.variables:
            flags = [flag for flag in flags if not flag.startswith("-Dsycl_devices=")]
            flags += targets.flags(target)
        elif target.id:
            flags.append(f"--pool={target.id}")
        return [os.path.relpath(self._origins[case.test.name]), case.id, *flags]


def _as_flags(params: Mapping[str, object]) -> list[str]:
    return [f"-D{name}={value}" for name, value in params.items() if isinstance(value, str)]
