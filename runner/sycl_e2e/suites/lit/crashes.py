"""Stands in for LLVM's `not --crash` where that is not installed. It is run as a program."""

import subprocess
import sys

if __name__ == "__main__":
    sys.exit(subprocess.call(sys.argv[1:]) >= 0)
