"""Reads and edits shard_config.yaml, with the keys that each kind of test adds to it."""

import contextlib
import functools
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from sycl_e2e.model.config import Config
from sycl_e2e.store import config_file
from sycl_e2e.suites import KINDS


def load(path: Path) -> Config:
    """Return the config in a file, or raise a `UsageError` that names the line at fault."""
    of_kinds = _keys_of_kinds()
    values = msgspec.structs.asdict(config_file.load(path, _schema(of_kinds)))
    filled = [
        keys(**{name: values.pop(name) for name in keys.__struct_fields__}) for keys in of_kinds
    ]
    return Config(**values, of_kinds=tuple(filled))


def editing(path: Path) -> contextlib.AbstractContextManager[dict[str, Any]]:
    """Lend a config file's content to a `with` block, and write it back if the block changes it."""
    return config_file.editing(path, _schema(_keys_of_kinds()))


def _keys_of_kinds() -> tuple[type[Struct], ...]:
    return tuple(keys for kind in KINDS if (keys := kind.config_keys()))


@functools.cache
def _schema(of_kinds: tuple[type[Struct], ...]) -> type[Struct]:
    """Return a Struct with a field for every key that shard_config.yaml may hold.

    `of_kinds` are the Structs with the keys that the kinds of test add to those of `Config`.
    """
    structs: list[type[Struct]] = [Config, *of_kinds]
    fields = [
        (field.name, field.type, _default(field))
        for struct in structs
        for field in msgspec.structs.fields(struct)
        if field.name != "of_kinds"
    ]
    return msgspec.defstruct("ConfigFile", fields)


def _default(field: msgspec.structs.FieldInfo) -> Any:
    if field.default_factory is msgspec.NODEFAULT:
        return field.default
    return msgspec.field(default_factory=field.default_factory)
