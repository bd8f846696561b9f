"""Writes the one translation unit that holds all the kernels of a shard."""

import re
import shlex
from pathlib import Path


def translation_unit(language: str, path: Path, kernels: list[str]) -> tuple[str, list[str]]:
    """The source, and the name that each kernel has in it."""
    include = f'#include "{path}"\n'
    if language != "opencl":
        return include, kernels
    # OpenCL C has no templates. "sum T=int" includes the file once more, with those macros set
    # and its kernels renamed.
    declared = re.findall(r"\b(?:__)?kernel\b[^;{]*?\bvoid\s+(\w+)", path.read_text("latin-1"))
    copies: dict[tuple[str, ...], int] = {}
    source, names = "", []
    for kernel in kernels:
        name, *macros = shlex.split(kernel)
        if tuple(macros) not in copies:
            copy = copies[tuple(macros)] = len(copies)
            values = {key: value for key, _, value in (macro.partition("=") for macro in macros)}
            values |= {declared_name: f"{declared_name}_{copy}" for declared_name in declared}
            source += "".join(f"#define {key} {value}\n" for key, value in values.items())
            source += include + "".join(f"#undef {key}\n" for key in values)
        names.append(f"{name}_{copies[tuple(macros)]}")
    return source, names
