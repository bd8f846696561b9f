"""lit suites as a `Suite`. lit is slow to load, so it is imported only for a path inside one."""

import os
import re
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from sycl_e2e.model.cases import Case, Target, Test
from sycl_e2e.model.cuts import Cut, UnsafeSplitError
from sycl_e2e.model.outcomes import Outcome
from sycl_e2e.model.settings import Settings
from sycl_e2e.model.suite import Found, SuiteOptions
from sycl_e2e.programs import targets
from sycl_e2e.store.sources import with_headers
from sycl_e2e.suites.lit import observation
from sycl_e2e.text import shell_command

if TYPE_CHECKING:
    from sycl_e2e.suites.lit.discovery import LitDiscovery
    from sycl_e2e.suites.lit.execution import LitTest

_CONFIGS = ("lit.site.cfg.py", "lit.site.cfg", "lit.cfg.py", "lit.cfg")
_LOCAL_CONFIGS = ("lit.local.cfg.py", "lit.local.cfg")
_LOADED = re.compile(r"""load_config\([^'"]*['"]([^'"]*)/lit\.cfg(?:\.py)?['"]""")


class LitSuite:
    """Whatever lit discovers, run by its own format. A batch is one build of a split test."""

    def __init__(self, options: SuiteOptions) -> None:
        self._options = options
        self._tests: dict[str, LitTest] = {}
        self._origins: dict[str, Path] = {}  # the path under which each test was found
        self._root_of_folder = cache(self.root)

    @staticmethod
    def root(path: Path) -> Path | None:
        for folder in (path, *path.parents):
            if any(os.path.isfile(os.path.join(folder, name)) for name in _CONFIGS):
                return folder
        return None

    @staticmethod
    def site(path: Path) -> Path | None:
        """The build folder that holds the path. Its tests need not exist there."""
        root = LitSuite.root(path)
        return root if root and any(os.path.isfile(root / n) for n in _CONFIGS[:2]) else None

    @staticmethod
    def sources(root: Path) -> Path | None:
        """For a build folder, the folder of the config that its site config loads."""
        for site in filter(os.path.isfile, (root / name for name in _CONFIGS[:2])):
            loaded = _LOADED.search(site.read_text(errors="replace"))
            if loaded and (folder := (root / loaded[1]).resolve()).is_dir() and folder != root:
                return folder
        return None

    def discover(self, path: Path, *, named: bool) -> Found | None:
        if not self._root_of_folder(path if path.is_dir() else path.parent):
            return None
        tests, sources = self._discovery.list_path(path)
        for test in tests:
            self._tests.setdefault(test.name, test)
            self._origins.setdefault(test.name, self._discovery.site_folder(test) or path)
        a_lit_test = tests and sources and sources.is_file()  # even if it is named like ours
        return Found([test.cases for test in tests], None if a_lit_test else sources)

    @cached_property
    def _discovery(self) -> "LitDiscovery":
        from sycl_e2e.suites.lit.discovery import LitDiscovery

        return LitDiscovery(self._options)

    def advice(self, case: Case) -> str | None:
        if case.variant:
            return None
        try:
            self.cuts(case.test)
        except UnsafeSplitError:
            return None
        words = self.reproducer(case, Target(), Settings(), None)
        return f"Split it: {shell_command(['sycl-e2e', 'split', *words])}"

    def cuts(self, test: Test) -> list[Cut]:
        from sycl_e2e.suites.lit import splitting

        if splitting.patterns(Path(test.path), self._options.config.rule(test.name).split):
            raise UnsafeSplitError("it has a pattern; first remove its `// SPLIT:` or `split:`")
        return splitting.cuts(Path(test.path))

    def compare(self, cases: list[Case], folder: str) -> str:
        return observation.compare(folder, [case.variant for case in cases])

    def fingerprint(self, test: Test) -> Iterator[Path | str]:
        lit_test = self._tests[test.name]
        yield from with_headers(Path(test.path))
        # Not the site's config, which holds the paths of one machine.
        for folder in lit_test.folders:
            yield from (folder / name for name in (*_CONFIGS[2:], *_LOCAL_CONFIGS))
        marks = self._discovery.marks
        named = [str(case.id) for case in lit_test.cases if marks.expects_failure(case)]
        named += [f"not {case.id}" for case in lit_test.cases if marks.obstacle(case)]
        yield lit_test.marks + "".join(named)

    def start(self, test: Test, settings: Settings) -> list[Target]:
        if self._tests[test.name].unit:
            return targets.targets(self._options.config, settings)
        return self._tests[test.name].targets(settings)

    def obstacle(self, case: Case, target: Target) -> str | None:
        if marked := self._discovery.marks.obstacle(case):
            return marked
        if unit := self._tests[case.test.name].unit:
            return unit.obstacle(case)
        return self._tests[case.test.name].obstacle(target)

    def build(self, test: Test, cases: list[Case], target: Target, settings: Settings) -> None:
        self._tests[test.name].build(cases, target, settings)

    def run(self, cases: list[Case], target: Target, settings: Settings) -> Iterator[Outcome]:
        test = self._tests[cases[0].test.name]
        outcomes = (
            test.unit.run(cases, target, settings)
            if test.unit
            else (test.run(case, target, settings) for case in cases)
        )
        return map(self._discovery.marks.applied, cases, outcomes)

    def reproducer(
        self, case: Case, target: Target, settings: Settings, subcase: str | None
    ) -> list[str]:
        params = [f"-D{k}={v}" for k, v in self._options.params.items() if isinstance(v, str)]
        if self._tests[case.test.name].unit:
            params += targets.flags(target)
        elif target.id:
            params.append(f"--pool={target.id}")
        return [os.path.relpath(self._origins[case.test.name]), case.id, *params]
