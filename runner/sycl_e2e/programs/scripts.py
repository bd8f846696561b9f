"""Finds the test programs that a script starts, so that `merge` can compare them too."""

import os
import re
import tempfile
from pathlib import Path

from sycl_e2e.process.commands import Command
from sycl_e2e.programs import framework, recognition

_STARTED = re.compile(r"transferring control: (.+)")
_WORD = re.compile(r"[\w./+-]+")


def programs_behind(listing: Command) -> list[Path]:
    """Return the test programs that a wrapper script starts, if the command `listing` is a script.

    `listing` is the command that lists the cases.
    """
    script = Path(listing.words[0])
    with script.open("rb") as file:
        if file.read(2) != b"#!":
            return []
    # The loader does not see a static program, nor the folder that a relative path starts from.
    words = _WORD.findall(script.read_text(errors="replace"))
    words += [word.lstrip("/") for word in words]  # as in "$(dirname "$0")/program"
    starts = [Path.cwd(), script.parent]
    folders = [start / word for start in starts for word in [".", *words]]
    folders = list(filter(os.path.isdir, dict.fromkeys(folders)))
    paths = [folder / name for name in _loaded_programs(listing) for folder in folders]
    paths += [start / word for start in starts for word in words]
    files = dict.fromkeys(path.resolve() for path in paths if os.path.isfile(path))
    return list(filter(recognition.is_test_program, files))  # a tool such as the shell may differ


def _loaded_programs(command: Command) -> list[str]:
    """Run a command, and return the paths of the programs that the dynamic loader has started."""
    with tempfile.TemporaryDirectory() as folder:
        variables = {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": f"{folder}/log"}
        framework.ask(command.with_variables(variables))
        logs = [log.read_text(errors="surrogateescape") for log in Path(folder).iterdir()]
    return sorted(set(_STARTED.findall("".join(logs))))
