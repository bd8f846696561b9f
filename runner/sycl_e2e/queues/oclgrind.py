"""A queue on Oclgrind, the OpenCL simulator. No SYCL runtime accepts it, so this calls OpenCL."""

import ctypes
import weakref
from collections.abc import Sequence
from ctypes import byref, c_char_p, c_size_t, c_void_p

from sycl_e2e.errors import BuildError
from sycl_e2e.model.cases import Device
from sycl_e2e.process.own import set_for_ourselves
from sycl_e2e.queues.base import (
    Allocation,
    Argument,
    Bytes,
    Kernel,
    LocalMemory,
    Pointer,
    Queue,
    Runtime,
    opencl_options,
)
from sycl_e2e.queues.devices import ListedDevice
from sycl_e2e.queues.native import NativeError
from sycl_e2e.sanitizers import log, tools

# The constants of CL/cl.h.
_DEVICE_TYPE_ALL = 0xFFFFFFFF
_DEVICE_MAX_WORK_GROUP_SIZE = 0x1004
_DEVICE_NAME = 0x102B
_DRIVER_VERSION = 0x102D
_DEVICE_EXTENSIONS = 0x1030
_MEM_READ_WRITE = 1
_PROGRAM_BUILD_LOG = 0x1183
_KERNEL_NUM_ARGS = 0x1191
_KERNEL_ARG_TYPE_NAME = 0x1198
_LONGEST_ANSWER = 1 << 16


class _OpenCL:
    """Calls Oclgrind's functions. A Python int is passed as a 64-bit word."""

    def __init__(self) -> None:
        self._library = ctypes.CDLL(str(tools.oclgrind_library()))

    def call(self, name: str, *args: object) -> None:
        """Call a function that returns an error code. Raise NativeError unless the code is 0."""
        if code := getattr(self._library, name)(*map(_as_word, args)):
            raise NativeError(f"{name} returned {code}")

    def create(self, name: str, *args: object) -> int:
        """Call a function that returns a new object, and return its address, or else 0."""
        function = getattr(self._library, name)
        function.restype = c_void_p
        return function(*map(_as_word, args), None) or 0

    def ask(self, name: str, *args: object) -> bytes:
        """Call a function such as clGetDeviceInfo, and return the bytes of its answer."""
        answer, size = ctypes.create_string_buffer(_LONGEST_ANSWER), c_size_t()
        self.call(name, *args, len(answer), answer, byref(size))
        return answer.raw[: size.value]

    def ask_text(self, name: str, *args: object) -> str:
        return self.ask(name, *args).rstrip(b"\0").decode(errors="replace")

    def ask_number(self, name: str, *args: object) -> int:
        return int.from_bytes(self.ask(name, *args), "little")


def _as_word(arg: object) -> object:
    return c_size_t(arg) if isinstance(arg, int) else arg


class OclgrindRuntime(Runtime):
    """Oclgrind's one device, which runs OpenCL C and checks each access."""

    def __init__(self, sanitize: str) -> None:
        set_for_ourselves(tools.oclgrind_variables(sanitize, log.own_log().path))
        self.libraries = ""
        self._cl = cl = _OpenCL()
        platform, self._device = c_void_p(), c_void_p()
        cl.call("clGetPlatformIDs", 1, byref(platform), None)
        cl.call("clGetDeviceIDs", platform, _DEVICE_TYPE_ALL, 1, byref(self._device), None)
        name, driver, extensions = (
            cl.ask_text("clGetDeviceInfo", self._device, key)
            for key in (_DEVICE_NAME, _DRIVER_VERSION, _DEVICE_EXTENSIONS)
        )
        aspects = [aspect for aspect in ("fp16", "fp64") if f"cl_khr_{aspect}" in extensions]
        features = ("oclgrind", "opencl", "usm_device_allocations", *aspects, *extensions.split())
        device = Device("oclgrind:cpu:0", name, "Oclgrind", driver, features, selector="opencl:*")
        most = cl.ask_number("clGetDeviceInfo", self._device, _DEVICE_MAX_WORK_GROUP_SIZE)
        self.found = [ListedDevice(device, 0, "oclgrind", "", [], most, [most] * 3)]

    def open(self, found: ListedDevice) -> Queue:
        return OclgrindQueue(found, self._cl, self._device)


class OclgrindQueue(Queue):
    """A queue whose allocations are OpenCL buffers. So a pointer must have no offset."""

    def __init__(self, found: ListedDevice, cl: _OpenCL, device: c_void_p) -> None:
        self._cl = cl
        self._handle = device
        self._context = cl.create("clCreateContext", None, 1, byref(device), None, None)
        super().__init__(found, cl.create("clCreateCommandQueue", self._context, device, 0))

    def build(
        self, language: str, source: str, names: list[str], options: list[str]
    ) -> dict[str, Kernel]:
        text = c_char_p(source.encode())
        program = self._cl.create("clCreateProgramWithSource", self._context, 1, byref(text), None)
        # Oclgrind 21.10 cannot compile anything as OpenCL C 3.0.
        options = [option.replace("-cl-std=CL3.0", "-cl-std=CL2.0") for option in options]
        words = opencl_options([*options, *self.opencl_flags]).encode()
        try:
            self._cl.call("clBuildProgram", program, 0, None, words, None, None)
        except NativeError:
            query = program, self._handle, _PROGRAM_BUILD_LOG
            raise BuildError(self._cl.ask_text("clGetProgramBuildInfo", *query)) from None
        kernels = {}
        for name in names:
            if address := self._cl.create("clCreateKernel", program, name.encode()):
                kernels[name] = self._described(address)
        return kernels

    def _described(self, address: int) -> Kernel:
        arity = self._cl.ask_number("clGetKernelInfo", address, _KERNEL_NUM_ARGS)
        types = [
            self._cl.ask_text("clGetKernelArgInfo", address, index, _KERNEL_ARG_TYPE_NAME)
            for index in range(arity)
        ]
        return Kernel(address, f"({', '.join(types)})", arity, self.max_work_group_size)

    def _allocate(self, size: int, memory: str) -> Allocation | None:
        address = self._cl.create("clCreateBuffer", self._context, _MEM_READ_WRITE, size, None)
        if not address:
            return None
        allocation = Allocation(address, size, memory)
        finalizer = weakref.finalize(allocation, self._cl.call, "clReleaseMemObject", address)
        finalizer.atexit = False
        return allocation

    def _launch(
        self, kernel: Kernel, args: Sequence[Argument], items: list[int], group: list[int]
    ) -> None:
        for index, arg in enumerate(args):
            self._cl.call("clSetKernelArg", kernel.address, index, *_size_and_value(arg))
        # SYCL's last dimension is OpenCL's first.
        sizes = [(c_size_t * len(items))(*reversed(extents)) for extents in (items, group)]
        launch = self.address, kernel.address, len(items), None, *sizes
        self._cl.call("clEnqueueNDRangeKernel", *launch, 0, None, None)

    def _copy_to(self, target: Allocation, data: Bytes) -> None:
        self._transfer("clEnqueueWriteBuffer", target, data)

    def _copy_from(self, source: Allocation, data: Bytes) -> None:
        self._transfer("clEnqueueReadBuffer", source, data)

    def _transfer(self, function: str, buffer: Allocation, data: Bytes) -> None:
        """Copy between the start of a buffer and `data`, and wait for the copy."""
        copy = self.address, buffer.address, True, 0, data.size, data.ctypes.data
        self._cl.call(function, *copy, 0, None, None)

    def _finish(self) -> None:
        self._cl.call("clFinish", self.address)


def _size_and_value(arg: Argument) -> tuple[int, object]:
    """Return a kernel argument as clSetKernelArg takes it."""
    if isinstance(arg, Pointer):
        return ctypes.sizeof(c_void_p), byref(c_void_p(arg.address))
    if isinstance(arg, LocalMemory):
        return arg.size, None
    return len(arg), arg
