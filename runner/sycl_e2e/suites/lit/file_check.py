"""Stands in for LLVM's FileCheck where that is not installed. It is run as a program.

The `filecheck` package exits 1 both for a mismatch and for what it cannot do, and `not` would
turn the latter into a pass. No `not` hides a signal.
"""

import os
import signal
import sys

from filecheck.main import main

if __name__ == "__main__":
    try:
        main()
    except Exception as error:
        print(
            f"The stand-in for FileCheck cannot do this ({error}); install LLVM's.", file=sys.stderr
        )
        sys.stderr.flush()
        os.kill(os.getpid(), signal.SIGUSR1)
