"""Stands in for LLVM's FileCheck where that is not installed. It is run as a program.

The `filecheck` package exits 1 both for a mismatch and for a feature that it lacks. A RUN line
with `not FileCheck` would turn the second into a pass. So this program dies of a signal in that
case, which `not` never turns into a pass.
"""

import os
import re
import sys

from filecheck.main import main

# A test's environment may lack the PYTHONPATH through which the runner found this package.
sys.path.append(os.path.abspath(f"{__file__}/../../../.."))

from sycl_e2e.process.own import die_of_signal

# A block such as [[#N]] or [[@LINE]] in a directive. `filecheck` reads some of these wrongly.
_NUMERIC_BLOCK = re.compile(r"[A-Z]\w*:.*(\[\[[#@].*?\]\])")


def _refuse_numeric_blocks(arguments: list[str]) -> None:
    """Raise NotImplementedError if a file among the arguments uses FileCheck's numeric blocks."""
    for path in filter(os.path.isfile, arguments):
        with open(path, errors="replace") as file:
            block = _NUMERIC_BLOCK.search(file.read())
        if block:
            raise NotImplementedError(f"the numeric block {block[1]}")


if __name__ == "__main__":
    try:
        _refuse_numeric_blocks(sys.argv[1:])
        main()
    except Exception as error:
        message = f"The stand-in for FileCheck cannot do this ({error}); install LLVM's."
        print(message, file=sys.stderr, flush=True)
        die_of_signal()
