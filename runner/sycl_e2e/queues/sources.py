"""Writes the one translation unit that holds all the kernels of a shard."""

import re
import shlex
from pathlib import Path

_OPENCL_KERNEL = re.compile(r"\b(?:__)?kernel\b[^;{]*?\bvoid\s+(\w+)")


def translation_unit(language: str, path: Path, kernels: list[str]) -> tuple[str, list[str]]:
    """Return source text that includes the file at `path`, and each kernel's name in that text.

    OpenCL C has no templates. There a kernel such as "sum T=int" includes the file once more,
    with the macro T set and with the file's kernels renamed.
    """
    include = f'#include "{path}"\n'
    if language != "opencl":
        return include, kernels
    declared = _OPENCL_KERNEL.findall(path.read_text("latin-1"))
    copy_numbers: dict[tuple[str, ...], int] = {}  # by the macros of each copy of the file
    source = ""
    names = []
    for kernel in kernels:
        name, *words = shlex.split(kernel)
        macros = tuple(words)
        if macros not in copy_numbers:
            copy_numbers[macros] = len(copy_numbers)
            source += _numbered_copy(include, macros, declared, copy_numbers[macros])
        names.append(f"{name}_{copy_numbers[macros]}")
    return source, names


def _numbered_copy(include: str, macros: tuple[str, ...], kernels: list[str], number: int) -> str:
    """Surround an #include line with `macros`, and with macros that add `number` to each kernel."""
    values = {}
    for macro in macros:
        name, _, value = macro.partition("=")
        values[name] = value
    for kernel in kernels:
        values[kernel] = f"{kernel}_{number}"
    defines = "".join(f"#define {name} {value}\n" for name, value in values.items())
    undefines = "".join(f"#undef {name}\n" for name in values)
    return defines + include + undefines
