"""Lets tests import the modules beside them, though another folder has some of the same names."""

import sys
from collections import defaultdict
from pathlib import Path
from types import ModuleType


class Helpers:
    """Keeps in `sys.modules` the helpers of whichever folder was entered last."""

    def __init__(self) -> None:
        self._set_aside: dict[Path, dict[str, ModuleType]] = defaultdict(dict)  # by folder
        self._current: Path | None = None

    def enter(self, folder: Path) -> None:
        if folder == self._current:
            return
        self._current = folder
        sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]
        own = self._set_aside[folder]
        names = {path.stem for pattern in ("*.py", "*/") for path in folder.glob(pattern)}
        for name, module in list(sys.modules.items()):
            home = _folder_of(module) if name.partition(".")[0] in names else None
            if home in self._set_aside and home != folder:
                self._set_aside[home][name] = sys.modules.pop(name)
        sys.modules.update(own)
        own.clear()


def _folder_of(module: ModuleType) -> Path | None:
    """The entry of `sys.path` through which the module was found."""
    depth = module.__name__.count(".")
    places = [*getattr(module, "__path__", ()), getattr(module, "__file__", None)]
    return Path(places[0]).parents[depth] if places[0] else None
