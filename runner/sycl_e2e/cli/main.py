"""Parses the command line and hands over to the subcommand's module."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

from sycl_e2e.cli.flags import parser
from sycl_e2e.core.text import printable
from sycl_e2e.errors import UsageError
from sycl_e2e.reports.console import say


def main(argv: Sequence[str] | None = None) -> int:
    # The oracle gains nothing from BLAS threads, and they are slow to start and unsafe to fork.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        args = parser().parse_args(argv)
        code: int = import_module(f"sycl_e2e.cli.{args.command}").main(args)
    except UsageError as error:
        say(f"sycl-e2e: error: {printable(str(error))}", sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 1
    return code
