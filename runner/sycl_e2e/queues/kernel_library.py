"""Compiles free-function kernels into a shared library, and loads it."""

import ctypes
import itertools
import os
import re
import struct
import tempfile
from pathlib import Path

from sycl_e2e.errors import BuildError
from sycl_e2e.process.own import mapped_files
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
# A property of a device image: the addresses of its name and value, a type, and the value's size.
_PROPERTY = struct.Struct("PPIQ")
_LENGTH_BYTES = 8  # a property's value begins with its length
_build_numbers = itertools.count(1)


def load(compiler: Compiler, source: str, names: list[str], options: list[str]) -> list[str]:
    """Compile the named kernels and load them into the SYCL runtime. Return each one's symbol."""
    tag, symbols = _build_and_load(compiler, source, names, options, renamed=set())
    untagged = set()
    for name, symbol in zip(names, symbols, strict=True):
        if tag not in symbol:
            untagged.add(_identifier(name))
    if untagged:
        # An extern "C" name takes no tag, so build again with a macro that renames the kernel.
        _, symbols = _build_and_load(compiler, source, names, options, renamed=untagged)
    return symbols


def _identifier(name: str) -> str:
    """Return a kernel's name with no namespace and no template arguments: `sum` of `a::sum<T>`."""
    qualified = name.partition("<")[0]
    words: list[str] = re.findall(r"\w+", qualified)
    return words[-1]


def _build_and_load(
    compiler: Compiler, source: str, names: list[str], options: list[str], renamed: set[str]
) -> tuple[str, list[str]]:
    """Compile the named kernels into a shared library, and load that into this process.

    Return the build's tag, a unique prefix such as `build3_`, and each kernel's symbol. A macro
    puts the tag in front of each identifier in `renamed`.
    """
    tag = f"build{next(_build_numbers)}_"
    keys = [f"sycl-e2e kernel {index}" for index in range(len(names))]
    renames = "".join(f"#define {word} {tag}{word}\n" for word in renamed)
    text = _UNIT.format(tag=tag, renames=renames, source=source, registry=_registry(keys, names))
    with tempfile.TemporaryDirectory(prefix="sycl-e2e-") as temporary:
        folder = Path(temporary).resolve()
        unit = folder / "kernels.cpp"
        library = folder / f"{tag}.so"
        unit.write_bytes(os.fsencode(text))
        # The device pass writes declarations for the host pass, which cannot compile them if they
        # name a type of the source. The host pass has no use for them, so they go to other files.
        diverted = [f"-Xclang=-fsycl-int-{part}={folder / part}" for part in ("header", "footer")]
        compiler.link([*options, *diverted], unit, library)
        try:
            ctypes.CDLL(str(library))
        except OSError as error:
            raise BuildError(str(error)) from None
        memory = _read_loaded_library(library)
    return tag, [_registered_symbol(memory, key) for key in keys]


def _registry(keys: list[str], names: list[str]) -> str:
    """Return the C++ attribute that makes the compiler emit each named kernel, under its key."""
    if not names:
        return ""
    entries = ", ".join(f'{{"{key}", {name}}}' for key, name in zip(keys, names, strict=True))
    return f"[[__sycl_detail__::__registered_kernels__({entries})]];"


def _read_loaded_library(library: Path) -> dict[int, bytes]:
    """Return a copy of each readable part of a loaded library, by the part's address in memory."""
    memory = {}
    for part in mapped_files():
        if part.path == library and part.readable:
            memory[part.start] = ctypes.string_at(part.start, part.end - part.start)
    return memory


def _registered_symbol(memory: dict[int, bytes], key: str) -> str:
    """Return the symbol of the kernel that is registered under `key` in a library's `memory`.

    The runtime tells such a symbol only for code that the runtime itself compiled. So this reads
    the property with the name `key` from the library's device image.
    """
    name_address = _address_of(memory, f"{key}\0".encode())
    property_address = _address_of(memory, struct.pack("P", name_address))
    fields = _PROPERTY.unpack(ctypes.string_at(property_address, _PROPERTY.size))
    _, value_address, _, value_size = fields
    value = ctypes.string_at(value_address, value_size)
    return value[_LENGTH_BYTES:].decode()


def _address_of(memory: dict[int, bytes], wanted: bytes) -> int:
    """Return the first address in a library's `memory` that holds the bytes `wanted`."""
    for start, contents in memory.items():
        if wanted in contents:
            return start + contents.index(wanted)
    raise BuildError("the compiler did not register the free-function kernels")
