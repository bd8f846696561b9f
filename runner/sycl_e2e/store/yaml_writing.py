"""Changes the values in a YAML text by a round trip through ruamel.yaml."""

import contextlib
import copy
import difflib
import io
import re
import sys
import warnings
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from sycl_e2e.store import yaml_comments
from sycl_e2e.store.yaml_reading import InvalidError, compose, unquoted_value, value_of

_NOT_TEXT_IN_YAML_1_1 = re.compile(r"yes|no|on|off|[\d:]+", re.IGNORECASE)


def rewrite(text: str, wanted: dict[str, Any]) -> str:
    """Return a text that holds the wanted values, and every comment of the given text."""
    # ruamel.yaml keeps quotes, brackets and anchors. On a few rare forms it fails, with errors of
    # any type, or writes other values. The second attempt writes the values in a new document.
    for template in (yaml_comments.for_round_trip(text), ""):
        with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
            result = yaml_comments.restore(text, _round_trip(template, wanted))
            if value_of(compose(result)) == wanted:
                return result
    raise InvalidError(0, "the change cannot be written as YAML; make it by hand")


def _round_trip(template: str, wanted: dict[str, Any]) -> str:
    """Return the YAML text `template`, changed through ruamel.yaml to hold the wanted values."""
    yaml = YAML()
    yaml.preserve_quotes = True
    yaml.explicit_start = re.search(r"^---", template, re.MULTILINE) is not None
    yaml.width = sys.maxsize
    yaml.indent(mapping=2, sequence=4, offset=2)
    document = _updated(yaml.load(template), wanted)
    stream = io.StringIO()
    yaml.dump(document, stream)
    return stream.getvalue()


def _updated(stored: Any, wanted: Any) -> Any:
    """Return the wanted value, reusing each part of the stored value that can stay."""
    if stored == wanted:
        return stored
    # A change inside an anchored collection would also change its aliases.
    if stored and wanted and isinstance(stored, dict | list) and not _has_anchor(stored):
        if isinstance(stored, dict) and isinstance(wanted, dict):
            return _updated_mapping(stored, wanted)
        if isinstance(stored, list) and isinstance(wanted, list):
            return _updated_sequence(stored, wanted)
    return _new(wanted)


def _has_anchor(collection: Any) -> bool:
    return collection.anchor.value is not None


def _updated_mapping(stored: Any, wanted: dict[Any, Any]) -> Any:
    own_keys = {key for key, _ in stored.non_merged_items()}
    removed = stored.keys() - wanted.keys()
    added = wanted.keys() - stored.keys()
    if removed and stored.merge:  # `<<` could bring the key back
        return _new(wanted)
    for key in removed:
        del stored[key]
    for key, value in wanted.items():
        if key in stored and stored[key] == value:
            continue
        if key in own_keys:
            stored[key] = _updated(stored[key], value)
        else:
            stored[_new(key)] = _new(value)
    if added:
        for key in wanted:
            stored.move_to_end(key)
    return stored


def _updated_sequence(stored: Any, wanted: list[Any]) -> Any:
    # An item that is still wanted gets the number of the first wanted item that equals it.
    old = [wanted.index(item) if item in wanted else -1 for item in stored]
    new = [wanted.index(item) for item in wanted]
    steps = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    for _, old_start, old_end, new_start, new_end in reversed(steps):
        items = wanted[new_start:new_end]
        if len(items) == old_end - old_start:
            for index, item in enumerate(items, old_start):
                stored[index] = _updated(stored[index], item)
        else:
            for _ in range(old_start, old_end):
                del stored[old_start]
            for index, item in enumerate(items, old_start):
                stored.insert(index, _new(item))
    return stored


def _new(value: Any) -> Any:
    """Return a copy to write, with quotes around any text that a reader could misread."""
    if isinstance(value, dict):
        return {_new(key): _new(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_new(item) for item in value]
    if not isinstance(value, str):
        return copy.copy(value)  # ruamel.yaml would write a date that is used twice as an alias
    reads_as_text = unquoted_value(value) == value and not _NOT_TEXT_IN_YAML_1_1.fullmatch(value)
    if reads_as_text and value.isprintable():
        return str(value)
    return DoubleQuotedScalarString(value)
