"""Converts YAML nodes to a msgspec Struct, with errors that name the place, the key and the cure.

msgspec converts the values. The containers are walked here, because only nodes know their places.
"""

import difflib
import enum
import functools
import re
import typing
from collections.abc import Callable
from types import NoneType, UnionType
from typing import Any

import msgspec

from sycl_e2e.store.yaml_reading import InvalidError, Node, entries_of, is_null, start_of, value_of

# Takes a node, what an error calls the node, and the offset that an error points at.
_Converter = Callable[[Node, str, int], Any]


def convert(document: Node, schema: type[msgspec.Struct]) -> Any:
    """Return the document as an instance of the schema, or raise an InvalidError."""
    return _converter(schema)(document, "the file", 0)


@functools.cache  # looking into a type takes far longer than converting a value
def _converter(kind: Any) -> _Converter:
    """Return the function that converts a node to the given type."""
    origin = typing.get_origin(kind)
    arguments = typing.get_args(kind)
    if origin in (UnionType, typing.Union):
        options = [_converter(option) for option in arguments if option is not NoneType]
        return functools.partial(_convert_union, options)
    if origin is list:
        return functools.partial(_convert_list, _converter(arguments[0]))
    if origin is dict:
        return functools.partial(_convert_dict, _converter(arguments[1]))
    if isinstance(kind, type) and issubclass(kind, msgspec.Struct):
        fields = msgspec.structs.fields(kind)
        converters = {field.name: _converter(field.type) for field in fields}
        required = [field.name for field in fields if field.required]
        return functools.partial(_convert_struct, kind, converters, required)
    return functools.partial(_convert_scalar, kind)


def _convert_union(options: list[_Converter], node: Node, label: str, offset: int) -> Any:
    """Convert a YAML node to `T | None` or `T | list[T]`, with one of the converters in `options`.

    A YAML list gets the last converter, and anything else the first. `label` and `offset` are the
    name and the place in the file that an error message gives.
    """
    if node.id == "sequence":
        return options[-1](node, label, offset)
    return options[0](node, label, offset)


def _convert_list(convert_item: _Converter, node: Node, label: str, offset: int) -> list[Any]:
    if node.id != "sequence":
        problem = f"{label} must be a list: write [a, b], or lines that start with -"
        raise InvalidError(offset, problem)
    return [convert_item(item, f"an item of {label}", start_of(item)) for item in node.value]


def _convert_dict(convert_value: _Converter, node: Node, label: str, offset: int) -> dict[str, Any]:
    _require_mapping(node, label, offset)
    values = {}
    for name, (key, value) in entries_of(node).items():
        values[str(name)] = convert_value(value, f"'{name}'", start_of(key))
    return values


def _convert_struct(
    kind: type,
    fields: dict[str, _Converter],
    required: list[str],
    node: Node,
    label: str,
    offset: int,
) -> Any:
    _require_mapping(node, label, offset)
    values = {}
    for name, (key, value) in entries_of(node).items():
        if name not in fields:
            nearest = difflib.get_close_matches(str(name).lower(), fields, n=1, cutoff=0)[0]
            raise InvalidError(
                start_of(key),
                f"unknown key '{name}'; did you mean '{nearest}'? Valid here: {', '.join(fields)}",
            )
        if not is_null(value):  # a key with nothing after it keeps its default
            values[name] = fields[name](value, f"'{name}'", start_of(key))
    for name in required:
        if name not in values:
            raise InvalidError(offset, f"this entry needs '{name}'")
    return kind(**values)


def _require_mapping(node: Node, label: str, offset: int) -> None:
    if node.id != "mapping":
        raise InvalidError(offset, f"{label} must hold `key: value` lines")


def _convert_scalar(kind: Any, node: Node, label: str, offset: int) -> Any:
    try:
        value = msgspec.convert(value_of(node), kind)
        if label == "'split'":
            re.compile(value)
    except msgspec.ValidationError as error:
        raise InvalidError(offset, f"{label}: {_with_cure(str(error), label, kind)}") from None
    except (re.error, OverflowError, RecursionError) as error:
        raise InvalidError(offset, f"{label} is not a regular expression: {error}") from None
    return value


def _with_cure(error: str, label: str, kind: Any) -> str:
    """Return msgspec's error message for a config value, followed by how to mend it if known.

    `label` is the name of the value's key, and `kind` is the type that the value must have.
    """
    choices = list(kind) if isinstance(kind, enum.EnumType) else typing.get_args(kind)
    cures = {
        "Expected `str`, got": "put it in quotes",
        "Expected `bool`": "write true or false",
        "got `str`": "write a plain number, with no quotes or unit",
        "date": "write it like 2026-12-31",
        "Invalid enum value": f"write one of {', '.join(map(str, choices))}",
    }
    if label == "'version'":
        cures["Invalid enum value"] = "upgrade sycl-e2e to read a later version"
    for symptom, cure in cures.items():
        if symptom in error:
            return f"{error}; {cure}"
    return error
