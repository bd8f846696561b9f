"""Reads shard_config.yaml with errors that name the line, and edits it in place."""

import contextlib
import difflib
import enum
import functools
import re
import typing
from collections.abc import Callable, Iterator
from pathlib import Path
from types import NoneType, UnionType
from typing import Any

import msgspec

from sycl_e2e.errors import UsageError
from sycl_e2e.model.config import Config
from sycl_e2e.store import files, yaml_edit, yaml_tree
from sycl_e2e.store.yaml_tree import InvalidError, Node

_NEW = "# Settings for sycl-e2e; its docs/configuration.md lists the keys.\nversion: 1\n"
_BOM = "\ufeff"
_Converter = Callable[[Node, str, int], Any]  # a node, what to call it, and the offset to blame


def load(path: Path) -> Config:
    """The config in a file. Any fault in it is a UsageError."""
    text = files.read_text(path, 1)
    try:
        return _validate(text)
    except InvalidError as error:
        line = text.count("\n", 0, error.offset) + 1
        raise UsageError(f"{path}:{line}: {error}") from None


@contextlib.contextmanager
def editing(path: Path) -> Iterator[dict[str, Any]]:
    """The document to change in place; it is written only if it changed and is still valid."""
    stored = _NEW
    if path.exists():
        load(path)
        stored = path.read_bytes().decode()  # with its own line ends
    before = stored.removeprefix(_BOM)
    document = _unshared(yaml_tree.parse(before).value)
    yield document
    try:
        after = yaml_edit.rewrite(before, document)
        _validate(after)
    except InvalidError as error:
        raise UsageError(f"{path} was left as it was: {error}") from None
    if after != before or not path.exists():
        files.write(path, (_BOM * stored.startswith(_BOM) + after).encode())


def _unshared(value: Any) -> Any:
    """A copy in which a change to an entry does not reach the aliases of that entry."""
    if isinstance(value, dict):
        return {key: _unshared(inner) for key, inner in value.items()}
    return list(map(_unshared, value)) if isinstance(value, list) else value


def _validate(text: str) -> Config:
    config: Config = _converter(Config)(yaml_tree.parse(text), "the file", 0)
    return config


@functools.cache  # looking into a type takes far longer than converting a value
def _converter(kind: Any) -> _Converter:
    """Walks the containers, which know their places, and leaves the values to msgspec."""
    origin, args = typing.get_origin(kind), typing.get_args(kind)
    if origin in (UnionType, typing.Union):
        options = [_converter(option) for option in args if option is not NoneType]
        return lambda node, *where: options[-isinstance(node.value, list)](node, *where)
    if origin is list:
        return functools.partial(_list, _converter(args[0]))
    if origin is dict:
        return functools.partial(_dict, _converter(args[1]))
    if isinstance(kind, type) and issubclass(kind, msgspec.Struct):
        fields = msgspec.structs.fields(kind)
        converters = {field.name: _converter(field.type) for field in fields}
        return functools.partial(_struct, kind, converters, [f.name for f in fields if f.required])
    return functools.partial(_scalar, kind)


def _list(convert: _Converter, node: Node, key: str, offset: int) -> list[Any]:
    if not isinstance(node.value, list):
        raise InvalidError(
            offset, f"{key} must be a list: write [a, b], or lines that start with -"
        )
    return [convert(item, f"an item of {key}", item.start) for item in node.items()]


def _dict(convert: _Converter, node: Node, key: str, offset: int) -> dict[str, Any]:
    return {str(n): convert(v, f"'{n}'", k.start) for n, (k, v) in _fields(node, key, offset)}


def _struct(
    kind: type,
    fields: dict[str, _Converter],
    required: list[str],
    node: Node,
    key: str,
    offset: int,
) -> Any:
    values = {}
    for name, (label, value) in _fields(node, key, offset):
        if name not in fields:
            nearest = difflib.get_close_matches(str(name).lower(), fields, 1, 0)[0]
            raise InvalidError(
                label.start,
                f"unknown key '{name}'; did you mean '{nearest}'? Valid here: {', '.join(fields)}",
            )
        if value.value is not None:  # a key with nothing after it keeps its default
            values[name] = fields[name](value, f"'{name}'", label.start)
    for name in required:
        if name not in values:
            raise InvalidError(offset, f"this entry needs '{name}'")
    return kind(**values)


def _fields(node: Node, key: str, offset: int) -> Iterator[tuple[Any, tuple[Node, Node]]]:
    if not isinstance(node.value, dict):
        raise InvalidError(offset, f"{key} must hold `key: value` lines")
    return iter(node.fields().items())


def _scalar(kind: Any, node: Node, key: str, offset: int) -> Any:
    try:
        value = msgspec.convert(node.value, kind)
        if key == "'split'":
            re.compile(value)
    except msgspec.ValidationError as error:
        raise InvalidError(offset, f"{key}: {error}{_cure(str(error), key, kind)}") from None
    except re.error as error:
        raise InvalidError(offset, f"{key} is not a regular expression: {error}") from None
    return value


def _cure(error: str, key: str, kind: Any) -> str:
    choices = list(kind) if isinstance(kind, enum.EnumType) else typing.get_args(kind)
    cures = {
        "Expected `str`, got": "put it in quotes",
        "Expected `bool`": "write true or false",
        "got `str`": "write a plain number, with no quotes or unit",
        "date": "write it like 2026-12-31",
        "Invalid enum value": "upgrade sycl-e2e to read a later version"
        if key == "'version'"
        else f"write one of {', '.join(map(str, choices))}",
    }
    return next((f"; {cure}" for symptom, cure in cures.items() if symptom in error), "")
