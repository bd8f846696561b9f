"""The keys of shard_config.yaml that are for lit's tests."""

from msgspec import Struct

from sycl_e2e.model.config import Text


class LitKeys(Struct, frozen=True):
    """The compiler for `RUN:` lines, unless the command line names one."""

    dpcpp_compiler: Text | None = None
