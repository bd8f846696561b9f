"""`sycl-e2e completion`: prints a script with which a shell completes our command line."""

from argparse import ArgumentParser, Namespace, _SubParsersAction
from pathlib import Path

import shtab

from sycl_e2e.cli.flags import parser


def main(args: Namespace) -> int:
    top = parser()
    _mark_paths(top)
    print(shtab.complete(top, args.shell))
    return 0


def _mark_paths(command: ArgumentParser) -> None:
    """Tell shtab which arguments of a command, and of the commands below it, are paths."""
    for action in command._actions:
        if isinstance(action, _SubParsersAction):
            for below in action.choices.values():
                _mark_paths(below)
        elif action.type is Path or action.metavar in ("PATH", "BINARY", "FOLDER"):
            vars(action)["complete"] = shtab.FILE
