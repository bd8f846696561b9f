"""Says what decides a test's result, in a form that does not depend on the machine."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from sycl_e2e.suites.ctest.folder import BuildFolder
from sycl_e2e.suites.ctest.listing import Entry
from sycl_e2e.suites.ctest.properties import EXPRESSIONS

_SCRIPTS = (".sh", ".bash", ".py", ".cmake", ".pl", ".rb", ".lua", ".tcl", ".js")
_DECIDE_THE_VERDICT = (*EXPRESSIONS, "WILL_FAIL", "SKIP_RETURN_CODE", "DISABLED", "TIMEOUT")
_BETWEEN_PATHS = re.compile(r"""[\s=;:,"']+""")
_FOLDER_OF_A_PATH = re.compile(r"""(?<![\w.>])/[^\s=;:,"']*/""")


def fingerprint(folder: BuildFolder, entries: Iterable[Entry]) -> Iterator[Path | str]:
    """Yield the tests' commands and rules, and the project's files that the commands name."""
    named: dict[tuple[str, str], Entry] = {}  # many discovered cases name one program
    for entry in entries:
        yield _without_folders(folder, _settings(entry))
        start = entry.properties.get("WORKING_DIRECTORY", "")
        for argument in entry.command:
            for word in (argument, *_BETWEEN_PATHS.split(argument)):
                named.setdefault((start, word), entry)
    for (_, word), entry in named.items():
        path = Path(os.path.normpath(folder.working_directory(entry) / word))
        if os.path.isfile(path) and _is_part_of_a_test(folder, path):
            yield path


def _settings(entry: Entry) -> str:
    """Return a test's command, variables and rules as one text, without lists of search paths."""
    words = list(entry.command)
    for assignment in entry.values("ENVIRONMENT") + entry.values("ENVIRONMENT_MODIFICATION"):
        if not assignment.partition("=")[0].endswith("PATH"):
            words.append(assignment)
    words += [f"{name}={entry.properties.get(name)}" for name in _DECIDE_THE_VERDICT]
    return "\n".join(words)


def _without_folders(folder: BuildFolder, text: str) -> str:
    """Remove from a text where the build, the sources and the machine's own tools are."""
    text = text.replace(str(folder.top), "<build>").replace(str(folder.sources), "<sources>")
    return _FOLDER_OF_A_PATH.sub("", text)


def _is_part_of_a_test(folder: BuildFolder, file: Path) -> bool:
    """Return whether a file that a command names is the project's, and is no test's output."""
    if file.is_relative_to(folder.top):
        return file.suffix in _SCRIPTS or os.access(file, os.X_OK)
    return file.is_relative_to(folder.sources)
