"""The queue of `--compiler`: kernels built by the user's compiler, run on its own runtime."""

import sys
import weakref
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sycl_e2e.errors import BuildError, DeviceLostError, NoDeviceError, UsageError
from sycl_e2e.queues import host_library, kernel_library, native, probe, releases
from sycl_e2e.queues.base import (
    Allocation,
    Argument,
    HostFunction,
    Kernel,
    LocalMemory,
    Pointer,
    Queue,
    Runtime,
)
from sycl_e2e.queues.compiler import Compiler, target_flags
from sycl_e2e.queues.devices import ListedDevice, describe
from sycl_e2e.queues.native import Native, NativeError
from sycl_e2e.queues.sycl_queue import SyclQueue
from sycl_e2e.sanitizers import tools
from sycl_e2e.store import cache

# The kinds of `Argument` in native.cpp.
_POINTER = 0
_SCALAR = 1
_LOCAL_MEMORY = 2


class CompilerRuntime(Runtime):
    """The libsycl beside a compiler, with the drivers that it finds. A CPU is the default."""

    def __init__(self, name: str, flags: list[str], sanitize: str) -> None:
        if "dpctl" in sys.modules:
            raise UsageError("with --compiler no test may import dpctl, which has its own libsycl")
        compiler = Compiler(name, flags)
        self._compiler = compiler
        self._sanitize = sanitize
        self.libraries = str(compiler.libraries)
        releases.need_newest_libstdcxx(compiler.libraries)
        try:
            self._cache = cache.folder((compiler.identity, native.SOURCE.read_bytes()))
            library = cache.made_once(self._cache / "native.so", self._build_native)
            self._native = Native(library)
            self._handles = _device_handles(self._native)
        except (BuildError, NativeError, OSError) as error:
            raise compiler.broken("cannot build and load a SYCL library", error) from None
        libsycl = releases.loaded_libsycl()
        if libsycl.parent != (compiler.libraries / "libsycl.so").resolve().parent:
            raise UsageError(
                f"two SYCL releases would be mixed: {compiler.path} and {libsycl}. "
                "Take the library out of LD_PRELOAD and --compiler-flags."
            )
        releases.refuse_mixture(libsycl)
        version = compiler.version
        if sanitize:  # so that a known failure can name these builds
            version += f" under --sanitize={sanitize}"
        found = describe(self._native, self._handles, version, releases.identify(libsycl))
        self.found = sorted(found, key=lambda one: "cpu" not in one.device.features)

    def open(self, found: ListedDevice) -> Queue:
        """Make a queue on a device, and check that a kernel runs there unless that is known."""
        try:
            address = self._native.address("queue", self._handles[found.index])
        except NativeError as error:
            raise NoDeviceError(f"{found.device.id} cannot be opened: {error}") from None
        queue = CompilerQueue(found, self._native, address, self._compiler)
        if self._sanitize and found.backend != "cuda":
            queue.instrument(self._sanitize)
        mark = self._cache / f"works-on-{cache.digest((found.device, self._sanitize))}"
        try:
            cache.made_once(mark, lambda new_mark: _probe(queue, new_mark))
        except (BuildError, AssertionError, DeviceLostError) as error:
            problem = f"cannot build and run a kernel for {found.device.id}"
            raise self._compiler.broken(problem, error) from None
        return queue

    def _build_native(self, library: Path) -> None:
        """Compile native.cpp into the shared library at the path `library`."""
        self._compiler.link(["-O1", "-w"], native.SOURCE, library)


class CompilerQueue(SyclQueue):
    """A queue that allocates and launches through native.cpp, built by the user's compiler."""

    def __init__(
        self, found: ListedDevice, native: Native, address: int, compiler: Compiler
    ) -> None:
        super().__init__(found, native, address)
        self._compiler = compiler
        self._target_flags = target_flags(found.backend, found.architecture, compiler.flags)

    def instrument(self, sanitize: str) -> None:
        """Build all later kernels with DPC++'s device sanitizer for this value of --sanitize."""
        self._target_flags += tools.dpcpp_flags(sanitize)

    def _build_sycl(self, source: str, names: list[str], options: list[str]) -> list[int]:
        options = [*self._target_flags, *options]
        symbols = kernel_library.load(self._compiler, source, names, options)
        return self._native.kernels("find", self.address, names=symbols)

    def build_host(
        self, source: str, names: list[str], options: list[str]
    ) -> dict[str, HostFunction]:
        # The driver builds a kernel at its first launch. With one image for each kernel, a kernel
        # that does not build fails only its own case.
        ours = [*self._target_flags, self._sub_group_macro, "-fsycl-device-code-split=per_kernel"]
        return host_library.build(self._compiler, source, names, [*ours, *options])

    def _allocate(self, size: int, memory: str) -> Allocation | None:
        try:
            address = self._native.address("allocate", self.address, size, memory)
        except NativeError:
            return None
        if not address:
            return None
        allocation = Allocation(address, size, memory)
        finalizer = weakref.finalize(allocation, self._native.call, "free", self.address, address)
        finalizer.atexit = False
        return allocation

    def _launch(
        self, kernel: Kernel, args: Sequence[Argument], items: list[int], group: list[int]
    ) -> None:
        table = np.array([_native_argument(arg) for arg in args], np.uint64)
        sizes = np.array(items + group, np.uint64)
        self._native.call(
            "launch",
            self.address,
            kernel.address,
            table.ctypes.data,
            len(args),
            sizes.ctypes.data,
            len(items),
        )


def _device_handles(library: Native) -> list[int]:
    """Return the address of each `sycl::device` that the library's runtime sees."""
    handles: list[int] = []
    while handle := library.address("device", len(handles)):
        handles.append(handle)
    return handles


def _native_argument(arg: Argument) -> tuple[int, int, int]:
    """Return a kernel argument as native.cpp takes it: a kind, an address and a size."""
    if isinstance(arg, Pointer):
        return _POINTER, arg.address, 0
    if isinstance(arg, LocalMemory):
        return _LOCAL_MEMORY, 0, arg.size
    return _SCALAR, np.frombuffer(arg, np.uint8).ctypes.data, len(arg)


def _probe(queue: Queue, mark: Path) -> None:
    """Build and run a one-line kernel on the queue. If the kernel works, create the file `mark`."""
    probe.run_kernel(queue, "sycl")
    mark.touch()
