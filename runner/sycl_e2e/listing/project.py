"""Finds the folder, config and costs that some paths belong to."""

import functools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sycl_e2e.errors import UsageError
from sycl_e2e.model.building import BuildCosts
from sycl_e2e.model.cases import Case
from sycl_e2e.model.config import CONFIG_FILE, Config
from sycl_e2e.scheduling import partitions
from sycl_e2e.scheduling.costs import Costs, in_mode
from sycl_e2e.store import build_file, cost_file, files
from sycl_e2e.store.sources import is_ignored
from sycl_e2e.suites import KINDS, build_folder, source_folder, suite_root
from sycl_e2e.text import printable

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the built-in suite; an editable install finds it in the checkout.
BUILTIN = _PACKAGE / "builtin" if (_PACKAGE / "builtin").is_dir() else _PACKAGE.parents[1]


@dataclass(frozen=True)
class Project:
    """A config, and the paths of its suites that a command is about."""

    folder: Path  # holds the config and the costs, or would
    config: Config
    paths: list[Path]  # what to list
    mode: str = ""  # see `costs.mode_of`
    site: Path | None = None  # a lit suite's build folder, if the config is with its sources

    @property
    def root(self) -> Path:
        """Return the folder that the ids of Python tests and programs are relative to."""
        if self.site:
            return self.site
        if self.config.builtin:
            return BUILTIN
        return self.folder

    @property
    def name(self) -> str:
        """Return the name under which the history keeps this project's runs."""
        return printable(os.path.relpath(self.root))

    @property
    def config_path(self) -> Path:
        return self.folder / CONFIG_FILE

    @property
    def suites(self) -> list[Path]:
        """Return the paths of all the tests that the config names."""
        if self.site:
            return [self.site]
        suites = [(self.root / suite).resolve() for suite in self.config.suites or ["."]]
        named = [
            _absolute(p) for kind in KINDS for p in kind.paths_in_config(self.config, self.root)
        ]
        return suites + [path for path in named if not any(map(path.is_relative_to, suites))]

    def expand(self, path: Path) -> list[Path]:
        """Return the paths to list for a given path. The config's folder means all its suites."""
        path = _absolute(path)
        return self.suites if path in (self.folder, self.root) else [path]

    def stored_costs(self) -> Costs:
        return cost_file.load(self.folder / cost_file.NAME)

    def build_costs(self) -> BuildCosts:
        return build_file.load(self.folder / build_file.NAME)

    def costs(self) -> Costs:
        return in_mode(self.stored_costs(), self.mode)

    def share(self, cases: Sequence[Case], which: tuple[int, int]) -> partitions.Share:
        """Return the cases of partition K of M, where `which` is (K, M)."""
        costs = self.costs() if which[1] > 1 else {}
        return partitions.share(cases, which, costs, self.config)


def locate(paths: Sequence[Path]) -> Project:
    """Return the project that holds the paths. With none, use this folder or the built-in suite."""
    if not paths:
        return _default()
    for path in paths:
        if not (path.exists() or build_folder(_absolute(path))):
            raise UsageError(f"{path} does not exist")
    paths = list(map(_absolute, paths))
    load = functools.cache(_load)
    found = [_configured(path, load) for path in paths]
    if len({project and project.folder for project in found}) > 1:
        raise UsageError(f"these paths do not share one {CONFIG_FILE}; run them separately")
    if project := found[0]:
        inside = [inner for path in paths for inner in project.expand(path)]
        return replace(project, paths=inside)
    folders = [suite_root(path) or (path if path.is_dir() else path.parent) for path in paths]
    folder = Path(os.path.commonpath(folders))
    # A build folder is thrown away, so what is learned there is kept with the sources.
    if (sources := source_folder(folder)) and not (folder / cost_file.NAME).exists():
        project = _configured(sources, load) or Project(sources, Config(), [])
        return replace(project, paths=list(paths), site=folder)
    return Project(folder, Config(), list(paths))


def whole(paths: Sequence[str]) -> Project:
    """Return the project that holds the paths, with all its suites and not only those paths."""
    project = locate([Path(path) for path in paths])
    return locate([project.site or project.folder])


def _absolute(path: Path) -> Path:
    # A file may be a link into another tree, and still belongs to the suite that holds the link.
    if path.is_dir():
        return path.resolve()
    return path.parent.resolve() / path.name


def writable(project: Project) -> Project:
    """Return a project whose config and costs may be written.

    For the installed built-in suite, that means copying both files into the working directory.
    """
    if project.folder != _PACKAGE / "builtin":
        if is_ignored(project.config_path):
            files.warn(
                f"git ignores {os.path.relpath(project.config_path)}. To keep what is stored "
                f"there, put a {CONFIG_FILE} among your sources that names the tests in "
                "`suites`, or in a list of programs such as `gtest`."
            )
        return project
    if Path(CONFIG_FILE).exists():
        raise UsageError(f"{CONFIG_FILE} here is for another suite; use an empty folder")
    files.write(Path(cost_file.NAME), (BUILTIN / cost_file.NAME).read_bytes())
    marker = b"builtin: true  # these settings are for the suite that sycl-e2e ships\n"
    files.write(Path(CONFIG_FILE), marker + project.config_path.read_bytes())
    return _load(Path.cwd())


def _default() -> Project:
    here = Path.cwd()
    configured = _configured(here, _load)
    if configured and configured.folder == here:
        return configured
    if configured or suite_root(here):
        return locate([here])
    return _load(BUILTIN)


def _configured(path: Path, load: Callable[[Path], Project]) -> Project | None:
    """Return the project of the nearest config above the path whose suites include the path."""
    adopted = [Path.cwd()] if path.is_relative_to(_PACKAGE / "builtin") else []
    for folder in (*adopted, path, *path.parents):
        if (folder / CONFIG_FILE).is_file():
            project = load(folder)
            if path in (folder, project.root) or any(
                path.is_relative_to(suite) for suite in project.paths
            ):
                return project
    return None


def _load(folder: Path) -> Project:
    from sycl_e2e.listing import config  # a suite with no config need not load YAML

    project = Project(folder, config.load(folder / CONFIG_FILE), [])
    for kind in KINDS:
        if fault := kind.check_config(project.config, project.root):
            raise UsageError(f"{project.config_path}: {fault}")
    for suite in project.suites:
        if not suite.exists():
            raise UsageError(f"{project.config_path}: 'suites' names {suite}, which is missing")
    return replace(project, paths=project.suites)
