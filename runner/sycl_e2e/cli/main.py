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

from sycl_e2e.cli.flags import output_flags, parser
from sycl_e2e.errors import UsageError
from sycl_e2e.reports.console import say
from sycl_e2e.text import printable


def _divided(words: list[str]) -> tuple[list[str], list[str]]:
    """Ours and pytest's, which begin with the first flag after `--`. Paths before it are ours."""
    start = words.index("--") + 1 if "--" in words else len(words)
    for place, word in enumerate(words[start:], start):
        if word.startswith("-") and not os.path.exists(word):
            return words[: place - (place == start)], words[place:]
    return words[:-1] if words[-1:] == ["--"] else words, []


def _parse(argv: Sequence[str] | None) -> Namespace:
    top = parser()
    words = list(sys.argv[1:] if argv is None else argv)
    words, for_pytest = _divided(words)
    while "--compiler-flags" in words[:-1]:  # argparse would take its value for a flag of ours
        place = words.index("--compiler-flags")
        words[place : place + 2] = ["=".join(words[place : place + 2])]
    args, rest = top.parse_known_args(words)
    if args.command == "run" and (options := _lit_options()):
        args, more = top.parse_known_args([*words, *options])
        if unknown := more[len(rest) :]:
            from sycl_e2e.store.files import warn

            warn(f"LIT_OPTS has {' '.join(unknown)}, which has no effect here")
    if "pytest" in args:
        args.pytest = for_pytest
    else:
        rest += for_pytest
    if args.version:
        from sycl_e2e.version import version

        say(f"sycl-e2e {version()}")
        top.exit()
    # argparse takes only the first run of positional arguments, but paths may follow a flag.
    paths = vars(args).get("targets", vars(args).get("records"))
    if rest and (paths is None or any(word.startswith("-") for word in rest)):
        top.error(f"unrecognized arguments: {' '.join(rest)}")
    if not args.command:
        top.error("name a COMMAND, such as run; --help lists them")
    if paths is not None:
        paths += rest if "targets" in args else map(Path, rest)
    return args


def _lit_options() -> list[str]:
    try:
        return shlex.split(os.getenv("LIT_OPTS", ""))
    except ValueError as error:
        parser().error(f"LIT_OPTS: {error}")


@contextlib.contextmanager
def _clearing_outputs(argv: Sequence[str]) -> Iterator[None]:
    """A run with a bad flag must not leave an earlier run's files where its own were to go."""
    try:
        yield
    except SystemExit as refusal:
        if refusal.code and argv[:1] in (["run"], ["merge"]):
            output_flags(lenient := ArgumentParser(exit_on_error=False, allow_abbrev=False))
            with contextlib.suppress(ArgumentError, UsageError):
                args, rest = lenient.parse_known_args(argv)
                import_module("sycl_e2e.cli.run").outputs(args).clear(list(map(Path, rest)))
        raise


def main(argv: Sequence[str] | None = None) -> int:
    # The oracle gains nothing from BLAS threads, and they are slow to start and unsafe to fork.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(2_000_000)  # a large suite is many objects that all stay alive
    atexit.register(gc.freeze)  # and Python's last collection of them takes a tenth of `list`
    try:
        with _clearing_outputs(sys.argv[1:] if argv is None else argv):
            args = _parse(argv)
        code: int = import_module(f"sycl_e2e.cli.{args.command}").main(args)
        if sys.stdout.closed:
            raise UsageError("standard output could not be written")
    except UsageError as error:
        say(f"sycl-e2e: error: {printable(str(error))}", sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 1
    return code
