"""Parses the command line and hands over to the subcommand's module."""

import atexit
import contextlib
import gc
import os
import shlex
import sys
from argparse import ArgumentError, ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path

from sycl_e2e.cli.flags import parser
from sycl_e2e.errors import UsageError
from sycl_e2e.process.own import use_one_blas_thread
from sycl_e2e.reports.console import say
from sycl_e2e.text import printable

_GIT_ABORT = 128
_OUR_FLAGS = {  # for those of ctest and pytest
    "-R": "--filter",
    "-E": "--filter-out",
    "--output-on-failure": "-v",
    "--output-junit": "--xunit-xml-output",
    "--test-dir": "only the folder",
    "-n": "-j",
    "-x": "--max-failures 1",
}


def _ours_and_theirs(words: list[str]) -> tuple[list[str], list[str]]:
    """Divide a command line into our words, and those for a suite's own tool.

    The tool's words begin with the first flag after `--`. Paths before that flag are ours.
    """
    if "--" not in words:
        return words, []
    dashes = words.index("--")
    for place in range(dashes + 1, len(words)):
        if words[place].startswith("-") and not os.path.exists(words[place]):
            end_of_ours = dashes if place == dashes + 1 else place
            return words[:end_of_ours], words[place:]
    if words[-1] == "--":
        return words[:-1], []
    return words, []


def _parse(argv: Sequence[str]) -> Namespace:
    top = parser(argv)
    words, after_dashes = _ours_and_theirs(list(argv))
    while "--compiler-flags" in words[:-1]:  # argparse would take its value for a flag of ours
        place = words.index("--compiler-flags")
        words[place : place + 2] = ["=".join(words[place : place + 2])]
    args, rest = top.parse_known_args(words)
    if args.command == "run" and (options := _lit_options()):
        args, more = top.parse_known_args([*words, *options])
        if unknown := more[len(rest) :]:
            from sycl_e2e.store.files import warn

            warn(f"LIT_OPTS has {' '.join(unknown)}, which has no effect here")
    if "after_dashes" in args:
        args.after_dashes = after_dashes
    else:
        rest += after_dashes
    if args.version:
        from sycl_e2e.version import version

        say(f"sycl-e2e {version()}")
        top.exit()
    _add_later_paths(top, args, rest)
    if not args.command:
        top.error("name a COMMAND, such as run; --help lists them")
    return args


def _add_later_paths(top: ArgumentParser, args: Namespace, rest: list[str]) -> None:
    """Add the paths that follow a flag, which argparse leaves over. Refuse any other leftover."""
    takes_paths = "targets" in args or "records" in args
    if rest and (not takes_paths or any(word.startswith("-") for word in rest)):
        top.error("; ".join([f"unrecognized arguments: {' '.join(rest)}", *_hints(args, rest)]))
    if "targets" in args:
        args.targets += rest
    elif "records" in args:
        args.records += map(Path, rest)


def _hints(args: Namespace, unknown: list[str]) -> list[str]:
    """Return what to write in place of unknown flags, which are often those of another runner."""
    hints = [f"for {flag}, give {_OUR_FLAGS[flag]}" for flag in unknown if flag in _OUR_FLAGS]
    if not hints and "after_dashes" in args:
        hints.append("pytest's flags go after --, and a program's inside quotes with its path")
    return hints


def _lit_options() -> list[str]:
    try:
        return shlex.split(os.getenv("LIT_OPTS", ""))
    except ValueError as error:
        parser().error(f"LIT_OPTS: {error}")


@contextlib.contextmanager
def _clearing_outputs(argv: Sequence[str]) -> Iterator[None]:
    """If the command line is refused, remove the older files at the output paths that it names."""
    try:
        yield
    except SystemExit as refusal:
        if refusal.code and argv[:1] == ["bisect"] and "--git" in argv:
            raise SystemExit(_GIT_ABORT) from None  # git would take 2 for a bad commit
        if refusal.code and argv[:1] in (["run"], ["merge"]):
            from sycl_e2e.cli import shared_flags

            shared_flags.outputs(lenient := ArgumentParser(exit_on_error=False, allow_abbrev=False))
            with contextlib.suppress(ArgumentError, UsageError):
                args, rest = lenient.parse_known_args(argv)
                from sycl_e2e.cli import specs
                from sycl_e2e.engine import outputs

                outputs.clear(specs.outputs(args), inputs=list(map(Path, rest)))
        raise


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    use_one_blas_thread()
    gc.set_threshold(2_000_000)  # a large suite is many objects that all stay alive
    atexit.register(gc.freeze)  # and Python's last collection of them takes a tenth of `list`
    try:
        with _clearing_outputs(argv):
            args = _parse(argv)
        code: int = import_module(f"sycl_e2e.cli.{args.command}").main(args)
        if sys.stdout.closed:
            raise UsageError("standard output could not be written")
    except UsageError as error:
        say(f"sycl-e2e: error: {printable(str(error))}", sys.stderr)
        return 2
    except (KeyboardInterrupt, InterruptedError):
        return 1
    return code
