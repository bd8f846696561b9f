"""The keys of shard_config.yaml that are for kernel tests."""

import os
from pathlib import Path

from msgspec import Struct

from sycl_e2e.model.config import Config, Text


class KernelKeys(Struct, frozen=True):
    """Where the sources of kernel tests find their headers."""

    include: list[Text] = []


def include_folders(root: Path, config: Config) -> list[Path]:
    """Return the config's include folders, with `~` and variables expanded."""
    written = config.keys_of(KernelKeys).include
    return [root / os.path.expanduser(os.path.expandvars(folder)) for folder in written]
