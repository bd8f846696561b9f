"""Loads shard_config.yaml, and lets commands change it."""

import codecs
import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar, overload

from msgspec import Struct

from sycl_e2e.errors import UsageError
from sycl_e2e.model.config import Config
from sycl_e2e.store import config_schema, files
from sycl_e2e.store.yaml_reading import InvalidError, compose, value_of

_LIMIT_MEGABYTES = 1
_NEW_FILE = (
    "# Settings for sycl-e2e; its docs/reference/configuration.md lists the keys.\nversion: 1\n"
)
_Schema = TypeVar("_Schema", bound=Struct)


@overload
def load(path: Path) -> Config: ...
@overload
def load(path: Path, schema: type[_Schema]) -> _Schema: ...
def load(path: Path, schema: type[Struct] = Config) -> Any:
    """Read a config file as an instance of the schema. Raise a UsageError for any fault in it."""
    text = files.read_text(path, _LIMIT_MEGABYTES)
    try:
        return config_schema.convert(compose(text), schema)
    except InvalidError as error:
        line = text.count("\n", 0, error.offset) + 1
        raise UsageError(f"{path}:{line}: {error}") from None


@contextlib.contextmanager
def editing(path: Path, schema: type[Struct] = Config) -> Iterator[dict[str, Any]]:
    """Yield a config file as plain dicts and lists, and then save the caller's changes to them.

    A missing file is created. Comments are kept. If the changed values do not fit the schema,
    a UsageError is raised and the file is left as it was.
    """
    from sycl_e2e.store import yaml_writing  # commands that only read need not load ruamel.yaml

    text = _NEW_FILE
    stored = b""
    if path.exists():
        load(path, schema)
        text = files.read_text(path, _LIMIT_MEGABYTES)
        stored = path.read_bytes()
    root = compose(text)
    document = value_of(root)
    yield document
    if document != value_of(root):
        try:
            text = yaml_writing.rewrite(text, document)
            config_schema.convert(compose(text), schema)
        except InvalidError as error:
            raise UsageError(f"{path} was left as it was: {error}") from None
    elif path.exists():
        return
    data = _encode_like(stored, text)
    if len(data) > _LIMIT_MEGABYTES * files.MEGABYTE:
        raise UsageError(
            f"{path} was left as it was: it would exceed the limit of {_LIMIT_MEGABYTES} MB"
        )
    files.write(path, data)


def _encode_like(stored: bytes, text: str) -> bytes:
    """Encode the text with the line ends and the byte order mark of the stored file."""
    data = text.encode()
    if b"\r\n" in stored:
        data = data.replace(b"\n", b"\r\n")
    if stored.startswith(codecs.BOM_UTF8):
        data = codecs.BOM_UTF8 + data
    return data
