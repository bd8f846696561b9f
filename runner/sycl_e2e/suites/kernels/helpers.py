"""Lets tests import the modules beside them, even if another folder uses the same names."""

import sys
from collections import defaultdict
from pathlib import Path
from types import ModuleType


class Helpers:
    """Keeps in `sys.modules` the helper modules of the test folder that was entered last."""

    def __init__(self) -> None:
        self._set_aside: dict[Path, dict[str, ModuleType]] = defaultdict(dict)  # by folder
        self._current: Path | None = None

    def enter(self, folder: Path) -> None:
        """Make `import` find the modules of this folder first.

        Set aside any module of the same name that was imported from another test folder.
        """
        if folder == self._current:
            return
        self._current = folder
        other_entries = [entry for entry in sys.path if entry != str(folder)]
        sys.path[:] = [str(folder), *other_entries]
        own_modules = self._set_aside[folder]
        own_names = {path.stem for path in (*folder.glob("*.py"), *folder.glob("*/"))}
        for name, module in list(sys.modules.items()):
            top_level_name, _, _ = name.partition(".")
            if top_level_name not in own_names:
                continue
            home = _folder_of(module)
            if home in self._set_aside and home != folder:
                self._set_aside[home][name] = sys.modules.pop(name)
        sys.modules.update(own_modules)
        own_modules.clear()


def _folder_of(module: ModuleType) -> Path | None:
    """Return the entry of `sys.path` in which the module was found, or None if it has no file."""
    locations = [*getattr(module, "__path__", ()), getattr(module, "__file__", None)]
    if not locations[0]:
        return None
    depth = module.__name__.count(".")
    return Path(locations[0]).parents[depth]
