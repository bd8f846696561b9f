"""Stands in for LLVM's FileCheck where that is not installed. It is run as a program.

The `filecheck` package exits 1 both for a mismatch and for what it cannot do, and `not` would
turn the latter into a pass. No `not` hides a signal.
"""

import os
import re
import signal
import sys

from filecheck.main import main

_NUMERIC = re.compile(r"[A-Z]\w*:.*(\[\[[#@].*?\]\])")  # it reads some of these wrongly

if __name__ == "__main__":
    try:
        for word in filter(os.path.isfile, sys.argv[1:]):
            with open(word, errors="replace") as file:
                if block := _NUMERIC.search(file.read()):
                    raise NotImplementedError(f"the numeric block {block[1]}")
        main()
    except Exception as error:
        print(
            f"The stand-in for FileCheck cannot do this ({error}); install LLVM's.", file=sys.stderr
        )
        sys.stderr.flush()
        os.kill(os.getpid(), signal.SIGUSR1)
