"""Runs a compile-and-link command through ccache, which caches only a separate `-c` step.

Usage: cached_build.py COMPILER ARGUMENT...
"""

import os
import subprocess
import sys

_SOURCES = (".c", ".cc", ".cpp", ".cxx")
_LINK_ONLY = ("-l", "-L", "-Wl,")
# Depend mode trusts -MD, which lists only the host pass's headers, and so serves stale kernels.
# Hashing the preprocessed text covers the device pass as well.
_NEVER_STALE = {"CCACHE_NODEPEND": "1", "CCACHE_NODIRECT": "1", "CCACHE_COMPILERCHECK": "content"}


def commands(command: list[str]) -> list[list[str]]:
    sources = [word for word in command[1:] if word.endswith(_SOURCES)]
    if "-c" in command:
        return [["ccache", *command]]
    other_inputs = any(word.endswith((".o", ".a", ".so")) for word in command[1:])
    if (
        len(sources) != 1
        or other_inputs
        or "-o" not in command[:-1]
        or {"-E", "-S", "-x", "-fsyntax-only", "-fsycl-device-only"} & set(command)
    ):
        return [command]
    output = command.index("-o") + 1
    object_file = f"{command[output]}.o"
    compile_step = [*command[:output], object_file, *command[output + 1 :], "-c"]
    return [
        ["ccache", *(word for word in compile_step if not word.startswith(_LINK_ONLY))],
        [*(object_file if word in sources else word for word in command), "-Qunused-arguments"],
    ]


if __name__ == "__main__":
    for step in commands(sys.argv[1:]):
        if code := subprocess.call(step, env=os.environ | _NEVER_STALE):
            sys.exit(code)
