"""Reads shard_config.yaml with errors that name the line, and edits it keeping its comments."""

import contextlib
import difflib
import io
import re
import typing
from collections.abc import Iterator
from pathlib import Path
from types import NoneType, UnionType
from typing import Any

import msgspec
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.scalarbool import ScalarBoolean

from sycl_e2e.errors import UsageError
from sycl_e2e.model.config import Config
from sycl_e2e.store import files

_NESTING = 32
_NEW = "# Settings for sycl-e2e; its docs/configuration.md lists the keys.\nversion: 1\n"


def load(path: Path) -> Config:
    return _validate(path, _parse(path, files.read_text(path, 1)))


@contextlib.contextmanager
def editing(path: Path) -> Iterator[CommentedMap]:
    """The document to change in place; it is written only if it changed and is still valid."""
    text = files.read_text(path, 1) if path.exists() else _NEW
    document = _parse(path, text)
    if not document:  # a file of comments alone has no node to keep them on
        document = _parse(path, f"{text}\nversion: 1\n")
    before = _dump(document)
    yield document
    after = _dump(document)
    if after != before or not path.exists():
        config = _validate(path, _parse(path, after))
        tidy = _keeping_comments(before, after)
        # A block scalar can hold lines that only look like comments.
        same = _validate(path, _parse(path, tidy)) == config
        files.write(path, (tidy if same else after).encode())


def _keeping_comments(old: str, new: str) -> str:
    """ruamel ties a comment to the value above it, so a changed value can lose or displace it.

    Taking the old text's comment lines as they stood, with only the data changed, keeps them all.
    """

    def is_data(line: str) -> bool:
        return line.strip()[:1] not in ("", "#")

    lines = old.splitlines(keepends=True)
    places = [number for number, line in enumerate(lines) if is_data(line)]
    wanted = list(filter(is_data, new.splitlines(keepends=True)))
    changes = difflib.SequenceMatcher(None, [lines[n] for n in places], wanted, autojunk=False)
    for action, start, end, first, last in changes.get_opcodes():
        if action != "equal":
            for place in places[start:end]:
                lines[place] = ""
            if action != "insert":
                lines[places[start]] = "".join(wanted[first:last])
            elif wanted[first][0] == " " or start < len(places):
                lines[places[start - 1]] += "".join(wanted[first:last])
            else:
                lines.append("".join(wanted[first:last]))
    return "".join(lines)


def update(mapping: Any, key: str, value: Any) -> None:
    """Set a key, changing no more lines than need be."""
    old = mapping.get(key)
    if isinstance(old, dict) and isinstance(value, dict) and old and value:
        for stale in old.keys() - value.keys():
            del old[stale]
        for name, inner in value.items():
            update(old, name, inner)
    elif old != value:
        mapping[key] = value


def _yaml() -> YAML:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width, yaml.max_depth = True, 4096, _NESTING
    yaml.indent(mapping=2, sequence=4, offset=2)
    return yaml


def _dump(document: CommentedMap) -> str:
    text = io.StringIO()
    _yaml().dump(document, text)
    return text.getvalue()


def _parse(path: Path, text: str) -> Any:
    try:
        return _yaml().load(text)
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = str(error.problem)
        if "alias" in f"{problem} {error.context}":
            problem += "; put quotes around a pattern that starts with *"
        elif "\\t" in problem:
            problem += "; indent with spaces, not tabs"
        elif "\xa0" in text:
            problem += "; the file has a no-break space, which YAML takes for a letter"
        elif "depth" in problem:
            problem = f"nested deeper than the limit of {_NESTING} levels"
        raise UsageError(f"{path}:{line}: not valid YAML: {problem}") from None
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        raise UsageError(f"{path}: not valid YAML: {error}") from None


class _Invalid(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"{line + 1}: {problem}")


def _validate(path: Path, document: Any) -> Config:
    try:
        config: Config = _convert(CommentedMap() if document is None else document, Config, "", 0)
    except _Invalid as error:
        raise UsageError(f"{path}:{error}") from None
    return config


def _convert(node: Any, kind: Any, key: str, line: int) -> Any:
    """Walks the containers, which know their lines, and leaves the values to msgspec."""
    if typing.get_origin(kind) in (UnionType, typing.Union):
        options = [option for option in typing.get_args(kind) if option is not NoneType]
        kind = options[-1] if isinstance(node, CommentedSeq) else options[0]
    origin, args = typing.get_origin(kind), typing.get_args(kind)
    is_struct = isinstance(kind, type) and issubclass(kind, msgspec.Struct)
    if (is_struct or origin is dict) and not isinstance(node, CommentedMap):
        raise _Invalid(line, f"{key or 'the file'} must hold `key: value` lines")
    if is_struct:
        return _convert_struct(node, kind, line)
    if origin is dict:
        return {str(k): _convert(v, args[1], f"'{k}'", _line(node, k)) for k, v in node.items()}
    if origin is list:
        if not isinstance(node, CommentedSeq):
            raise _Invalid(line, f"{key} must be a list: write [a, b], or lines that start with -")
        return [
            _convert(item, args[0], f"an item of {key}", node.lc.item(index)[0])
            for index, item in enumerate(node)
        ]
    # ruamel's scalars are subclasses, which msgspec refuses.
    node = bool(node) if isinstance(node, ScalarBoolean) else node
    plain = next((t for t in (bool, int, float, str) if isinstance(node, t)), None)
    try:
        value = msgspec.convert(plain(node) if plain else node, kind)
        if key == "'split'":
            re.compile(value)
    except msgspec.ValidationError as error:
        raise _Invalid(line, f"{key}: {error}{_cure(str(error))}") from None
    except re.error as error:
        raise _Invalid(line, f"{key} is not a regular expression: {error}") from None
    return value


def _cure(error: str) -> str:
    cures = {
        "Expected `str`, got": "put it in quotes",
        "Expected `bool`": "write true or false",
        "got `str`": "write a plain number, with no quotes or unit",
        "date": "write it like 2026-12-31",
        "Invalid enum value": "upgrade sycl-e2e to read a later version",
    }
    return next((f"; {cure}" for symptom, cure in cures.items() if symptom in error), "")


def _convert_struct(node: CommentedMap, kind: type[msgspec.Struct], line: int) -> Any:
    fields = {field.name: field for field in msgspec.structs.fields(kind)}
    values = {}
    for key, value in node.items():
        if key not in fields:
            nearest = difflib.get_close_matches(str(key).lower(), fields, 1, 0)[0]
            raise _Invalid(
                _line(node, key),
                f"unknown key '{key}'; did you mean '{nearest}'? Valid here: {', '.join(fields)}",
            )
        if value is not None:  # a key with nothing after it keeps its default
            values[key] = _convert(value, fields[key].type, f"'{key}'", _line(node, key))
    for field in fields.values():
        if field.required and field.name not in values:
            raise _Invalid(line, f"this entry needs '{field.name}'")
    return kind(**values)


def _line(node: CommentedMap, key: object) -> int:
    return int((node.lc.data or {}).get(key, [node.lc.line])[0])  # merged keys have no line
