"""Stands in for LLVM's `not --crash` where that is not installed. It is run as a program.

It runs the command that follows it, and exits 0 only if a signal killed that command.
"""

import os
import sys

# A test's environment may lack the PYTHONPATH through which the runner found this package.
sys.path.append(os.path.abspath(f"{__file__}/../../../.."))

from sycl_e2e.process.commands import run_attached

if __name__ == "__main__":
    ending = run_attached(sys.argv[1:])
    if not ending.signalled:
        sys.exit(1)
