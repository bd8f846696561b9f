"""How cases are run."""

from typing import Any

from msgspec import Struct


class Settings(Struct, frozen=True, kw_only=True):
    """What a front end asks of each case. Workers get a copy."""

    seed: int = 0
    subcase: str | None = None
    timeout: float | None = None  # None for the test's default, 0 for no limit
    retries: int = 0
    devices: tuple[str, ...] = ()  # filter strings; each case runs on each
    pool: str | None = None  # a device pattern; each case runs on one of those that match
    compiler: str | None = None  # for kernels; None for dpctl's
    compiler_flags: str = ""
    jit_cache: str | None = None  # its folder
    evidence: bool = True  # whether a failure of a Python test is saved
    observe: str | None = None  # a folder for what the cases do: see `Splitter.compare`
    trial: Any = None  # what `shrink` wants done differently
    # The coordinator fills in the rest.
    run: str = ""
    config_timeout: float | None = None
    device_threads: int = 2
    resume_after: tuple[str, ...] = ()  # subcases that ended earlier attempts, and were excused
    copy: int | None = None  # which of several simultaneous copies of a test this is

    def timeout_or(self, default: float, own: float | None = None) -> float:
        """The flag's, or else the test's own, or else the config's."""
        limits = (self.timeout, own, self.config_timeout, default)
        return next(limit for limit in limits if limit is not None)

    def as_params(self) -> dict[str, str]:
        """The settings that lit configs must know while they load."""
        params = {"sycl_devices": ";".join(self.devices), "jit_cache": self.jit_cache}
        if self.compiler:
            params |= {"dpcpp_compiler": self.compiler, "cxx_flags": self.compiler_flags}
        return {name: value for name, value in params.items() if value}
