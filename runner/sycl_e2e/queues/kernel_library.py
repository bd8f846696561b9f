"""Compiles free-function kernels into a shared library, and loads it."""

import ctypes
import itertools
import os
import re
import struct
import tempfile
from pathlib import Path

from sycl_e2e.errors import BuildError
from sycl_e2e.queues.compiler import Compiler

# Only the device pass sees the source, as with the run-time compiler. The runtime knows kernels
# by their symbols alone, so those of each build get a tag, by way of the attribute that
# SYCL_EXT_ONEAPI_FUNCTION_PROPERTY expands to.
_UNIT = """\
#ifdef __SYCL_DEVICE_ONLY__
#define add_ir_attributes_function(...) \\
  add_ir_attributes_function(__VA_ARGS__), gnu::abi_tag("{tag}")
{renames}{source}{registry}
#endif
"""
_builds = itertools.count(1)


def load(compiler: Compiler, source: str, names: list[str], options: list[str]) -> list[str]:
    """Hands the kernels to the runtime, and returns the symbol of each."""
    tag, symbols = _load(compiler, source, names, options, set())
    # A C name takes no tag, so build again with a macro that renames it.
    untagged = (name for name, symbol in zip(names, symbols, strict=True) if tag not in symbol)
    words = {re.findall(r"\w+", name.partition("<")[0])[-1] for name in untagged}
    return _load(compiler, source, names, options, words)[1] if words else symbols


def _load(
    compiler: Compiler, source: str, names: list[str], options: list[str], renamed: set[str]
) -> tuple[str, list[str]]:
    tag = f"build{next(_builds)}_"
    keys = [f"sycl-e2e kernel {place}" for place in range(len(names))]
    entries = ", ".join(f'{{"{key}", {name}}}' for key, name in zip(keys, names, strict=True))
    text = _UNIT.format(
        tag=tag,
        renames="".join(f"#define {word} {tag}{word}\n" for word in renamed),
        source=source,
        registry=f"[[__sycl_detail__::__registered_kernels__({entries})]];" * bool(names),
    )
    with tempfile.TemporaryDirectory(prefix="sycl-e2e-") as name:
        folder = Path(name).resolve()
        unit, library = folder / "kernels.cpp", folder / f"{tag}.so"
        unit.write_bytes(os.fsencode(text))
        # The host pass cannot compile the declarations that the device pass writes for it, if
        # they name a type of the source. It has no use for them, so they go elsewhere.
        diverted = [f"-Xclang=-fsycl-int-{part}={folder / part}" for part in ("header", "footer")]
        compiler.link([*options, *diverted], unit, library)
        try:
            ctypes.CDLL(str(library))
        except OSError as error:
            raise BuildError(str(error)) from None
        memory = _memory(library)
    return tag, [_property(memory, key) for key in keys]


def _memory(library: Path) -> dict[int, bytes]:
    """The contents of a loaded library, by address."""
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        lines = [line.split() for line in maps if line.endswith(f"{library}\n")]
    spans = ([int(end, 16) for end in span.split("-")] for span, mode, *_ in lines if "r" in mode)
    return {start: ctypes.string_at(start, end - start) for start, end in spans}


def _property(memory: dict[int, bytes], key: str) -> str:
    """The runtime tells a registered kernel's symbol only for what it compiled itself.

    So this reads the device image's property: a name, a value, a type and the value's size.
    """

    def find(wanted: bytes) -> int:
        for start, contents in memory.items():
            if wanted in contents:
                return start + contents.index(wanted)
        raise BuildError("the compiler did not register the free-function kernels")

    entry = find(struct.pack("P", find(f"{key}\0".encode())))
    _, value, _, size = struct.unpack("PPIQ", ctypes.string_at(entry, 32))
    return ctypes.string_at(value, size)[8:].decode()  # after its length
