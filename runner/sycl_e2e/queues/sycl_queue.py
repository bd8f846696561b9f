"""The part of a queue that is the same for every SYCL runtime. It calls native.cpp."""

import re
import weakref
from abc import abstractmethod

from sycl_e2e.errors import BuildError, DeviceLostError
from sycl_e2e.queues.base import PROBE, Allocation, Bytes, Kernel, Queue, opencl_options
from sycl_e2e.queues.devices import ListedDevice
from sycl_e2e.queues.native import Native, NativeError

# How the runtime, and `clBuildProgram` in native.cpp, say that the fault is not in the source.
_DEVICE_ERROR = re.compile(
    r"UR_RESULT_ERROR_DEVICE_(LOST|REQUIRES_RESET|NOT_AVAIL)|\AclB\w+ returned -2\n"
)
_EMPTY_LOG = re.compile(r"Build program log for '.*':\s*\Z")


class SyclQueue(Queue):
    """A queue whose `address` is that of a `sycl::queue`."""

    def __init__(self, found: ListedDevice, native: Native, address: int) -> None:
        super().__init__(found, address)
        self._found = found
        self._native = native
        sizes = ",".join(map(str, found.sub_group_sizes))
        self._sub_group_macro = f"-DSYCL_E2E_SUB_GROUP_SIZES={sizes}"

    @abstractmethod
    def _build_sycl(self, source: str, names: list[str], options: list[str]) -> list[int]:
        """Compile SYCL source. Return the address of each named kernel, or 0 if it is missing."""

    def build(
        self, language: str, source: str, names: list[str], options: list[str]
    ) -> dict[str, Kernel]:
        try:
            if language == "sycl":
                addresses = self._build_sycl(source, names, [self._sub_group_macro, *options])
            else:
                addresses = self._build_opencl(source, names, options)
            kernels = {}
            for name, address in zip(names, addresses, strict=True):
                if address:
                    kernels[name] = self._adopt_kernel(address)
            return kernels
        except NativeError as error:
            if self._is_lost(str(error)):
                raise DeviceLostError(f"{self.device.id}: {error}") from None
            raise BuildError(str(error)) from None

    def _is_lost(self, build_error: str) -> bool:
        """Return whether a build has failed because of the device, and not of its source."""
        self.wait()
        if not _EMPTY_LOG.search(build_error):
            return bool(_DEVICE_ERROR.search(build_error))
        try:  # the runtime has dropped the driver's error code
            self._build_sycl(f'#include "{PROBE}"\n', ["probe"], [])
        except NativeError:
            return True
        return False

    def _copy_to(self, target: Allocation, data: Bytes) -> None:
        self._call_native("copy", target.address, data.ctypes.data, data.size)

    def _copy_from(self, source: Allocation, data: Bytes) -> None:
        self._call_native("copy", data.ctypes.data, source.address, data.size)

    def _finish(self) -> None:
        self._call_native("wait")

    def _build_opencl(self, source: str, names: list[str], options: list[str]) -> list[int]:
        """Compile OpenCL C. Return the address of each named kernel, or 0 if it is missing."""
        option_text = opencl_options([*options, *self.opencl_flags])
        return self._native.kernels("build_opencl", self.address, source, option_text, names=names)

    def _call_native(self, name: str, *args: int) -> None:
        """Call a function of native.cpp on this queue. Raise DeviceLostError if the call fails."""
        try:
            self._native.call(name, self.address, *args)
        except NativeError as error:
            raise DeviceLostError(f"{self.device.id}: {error}") from None

    def _adopt_kernel(self, address: int) -> Kernel:
        """Wrap the `sycl::kernel` at `address` in a Kernel, which releases it when collected."""
        group_size, arity, signature = self._native.lines("describe_kernel", self.address, address)
        parameter_count = None
        if arity:
            parameter_count = int(arity)
        kernel = Kernel(address, signature, parameter_count, int(group_size))
        finalizer = weakref.finalize(kernel, self._native.call, "release_kernel", address)
        finalizer.atexit = False
        return kernel
