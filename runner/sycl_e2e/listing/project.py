"""Finds the folder, config and costs that some paths belong to."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sycl_e2e.errors import UsageError
from sycl_e2e.model.config import CONFIG_FILE, Config
from sycl_e2e.scheduling.costs import Costs
from sycl_e2e.store import cost_file, files
from sycl_e2e.text import printable

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the built-in suite; an editable install finds it in the checkout.
BUILTIN = _PACKAGE / "builtin" if (_PACKAGE / "builtin").is_dir() else _PACKAGE.parents[1]
_LIT_CONFIGS = ("lit.site.cfg.py", "lit.site.cfg", "lit.cfg.py", "lit.cfg")


@dataclass(frozen=True)
class Project:
    folder: Path  # holds the config and the costs, or would
    config: Config
    paths: list[Path]  # what to list

    @property
    def root(self) -> Path:
        """What the ids of Python tests are relative to."""
        return BUILTIN if self.config.builtin else self.folder

    @property
    def name(self) -> str:
        """What the history knows this suite by."""
        return printable(os.path.relpath(self.root))

    @property
    def config_path(self) -> Path:
        return self.folder / CONFIG_FILE

    @property
    def suites(self) -> list[Path]:
        return [(self.root / suite).resolve() for suite in self.config.suites or ["."]]

    def expand(self, path: Path) -> list[Path]:
        """The config's own folder stands for its suites."""
        path = _absolute(path)
        return self.suites if path in (self.folder, self.root) else [path]

    def costs(self) -> Costs:
        return cost_file.load(self.folder / cost_file.NAME)


def locate(paths: Sequence[Path]) -> Project:
    """With no paths: the suite that the working directory is in, or else the built-in one."""
    if not paths:
        return _default()
    for path in paths:
        if not path.exists():
            raise UsageError(f"{path} does not exist")
    paths = list(map(_absolute, paths))
    found = [_configured(path) for path in paths]
    if len({project and project.folder for project in found}) > 1:
        raise UsageError(f"these paths do not share one {CONFIG_FILE}; run them separately")
    if project := found[0]:
        inside = [inner for path in paths for inner in project.expand(path)]
        return replace(project, paths=inside)
    folders = [lit_root(path) or (path if path.is_dir() else path.parent) for path in paths]
    return Project(Path(os.path.commonpath(folders)), Config(), list(paths))


def _absolute(path: Path) -> Path:
    # A file may be a link into another tree, and still belongs to the suite that holds the link.
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def writable(project: Project) -> Project:
    """The project, or for an installed built-in suite a copy of its settings in this folder."""
    if project.folder != _PACKAGE / "builtin":
        return project
    if Path(CONFIG_FILE).exists():
        raise UsageError(f"{CONFIG_FILE} here is for another suite; use an empty folder")
    files.write(Path(cost_file.NAME), (BUILTIN / cost_file.NAME).read_bytes())
    marker = b"builtin: true  # these settings are for the suite that sycl-e2e ships\n"
    files.write(Path(CONFIG_FILE), marker + project.config_path.read_bytes())
    return _load(Path.cwd())


def lit_root(path: Path) -> Path | None:
    return next((folder for folder in (path, *path.parents) if is_lit_suite(folder)), None)


def is_lit_suite(folder: Path) -> bool:
    return any(os.path.isfile(os.path.join(folder, name)) for name in _LIT_CONFIGS)


def _default() -> Project:
    here = Path.cwd()
    configured = _configured(here)
    if configured and configured.folder == here:
        return configured
    if configured or lit_root(here) or any(map(is_ours, here.glob("test_*.py"))):
        return locate([here])
    return _load(BUILTIN)


def is_ours(file: Path) -> bool:
    return b"sycl_e2e" in file.read_bytes()


def _configured(path: Path) -> Project | None:
    """The nearest config above, if the path is in one of its suites."""
    adopted = [Path.cwd()] if path.is_relative_to(_PACKAGE / "builtin") else []
    for folder in (*adopted, path, *path.parents):
        if (folder / CONFIG_FILE).is_file():
            project = _load(folder)
            if path in (folder, project.root) or any(
                path.is_relative_to(suite) for suite in project.paths
            ):
                return project
    return None


def _load(folder: Path) -> Project:
    from sycl_e2e.store import config_file  # a suite with no config need not load YAML

    project = Project(folder, config_file.load(folder / CONFIG_FILE), [])
    for suite in project.suites:
        if not suite.exists():
            raise UsageError(f"{project.config_path}: 'suites' names {suite}, which is missing")
    return replace(project, paths=project.suites)
