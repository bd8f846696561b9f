"""Runs a compile-and-link command through ccache, which caches only a separate `-c` step.

It is run as a program. Usage: cached_build.py COMPILER ARGUMENT...
"""

import os
import sys

# A test's environment may lack the PYTHONPATH through which the runner found this package.
sys.path.append(os.path.abspath(f"{__file__}/../../../.."))

from sycl_e2e.process.commands import run_attached

_SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx")
_BINARY_SUFFIXES = (".o", ".a", ".so")
_LINK_ONLY_FLAGS = ("-l", "-L", "-Wl,")
_UNCACHEABLE_FLAGS = {"-E", "-S", "-x", "-fsyntax-only", "-fsycl-device-only"}
# Depend mode trusts -MD, which lists only the host pass's headers, and so serves stale kernels.
# Hashing the preprocessed text covers the device pass as well.
_NEVER_STALE = {"CCACHE_NODEPEND": "1", "CCACHE_NODIRECT": "1", "CCACHE_COMPILERCHECK": "content"}


def commands(command: list[str]) -> list[list[str]]:
    """Return the commands to run in place of a compiler command, so that ccache can cache it.

    Divide a command that builds a program from one source into a compile step and a link step.
    """
    if "-c" in command:
        return [["ccache", *command]]
    arguments = command[1:]
    sources = [word for word in arguments if word.endswith(_SOURCE_SUFFIXES)]
    has_other_inputs = any(word.endswith(_BINARY_SUFFIXES) for word in arguments)
    names_an_output = "-o" in command[:-1]
    if len(sources) != 1 or has_other_inputs or not names_an_output:
        return [command]
    if _UNCACHEABLE_FLAGS.intersection(command):
        return [command]

    output_index = command.index("-o") + 1
    object_file = f"{command[output_index]}.o"
    compile_step = [*command, "-c"]
    compile_step[output_index] = object_file
    compile_step = [word for word in compile_step if not word.startswith(_LINK_ONLY_FLAGS)]
    link_step = []
    for word in command:
        if word in sources:
            link_step.append(object_file)
        else:
            link_step.append(word)
    return [["ccache", *compile_step], [*link_step, "-Qunused-arguments"]]


if __name__ == "__main__":
    for step in commands(sys.argv[1:]):
        ending = run_attached(step, os.environ | _NEVER_STALE)
        if not ending.succeeded:
            sys.exit(ending.code)
