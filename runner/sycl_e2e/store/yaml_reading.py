"""Reads YAML with a library, within the limits of a config and with YAML 1.2's values.

PyYAML's C parser reads the file, because every command loads the config and ruamel.yaml is slow.
ruamel.yaml reads only the few forms that the C parser refuses, such as an anchor with a dot.
"""

import datetime
import re
import warnings
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import yaml

Node: TypeAlias = Any  # of either library; their nodes have the same attributes

_MERGE_KEY = "<<"
_MOST_LEVELS = 32
_MOST_VALUES = 1_000_000
_STANDARD_TAG = "tag:yaml.org,2002:"
_NO_TAG = "untagged"
_QUOTE_A_STAR = "put quotes around a pattern that starts with *"
# PyYAML's own values are those of YAML 1.1, in which `no` is false and `1e-3` is text.
_UNQUOTED_FORMS: dict[str, Callable[[str], Any]] = {
    r"~|null|Null|NULL|": lambda text: None,
    r"true|True|TRUE|false|False|FALSE": lambda text: text.lower() == "true",
    r"[-+]?\d[\d_]*": int,
    r"[-+]?0[box][\da-fA-F_]+": lambda text: int(text, 0),
    r"[-+]?(?:\d[\d_]*+\.?|\.\d)[\d_]*(?:[eE][-+]?\d+)?": float,
    r"[-+]?\.(?:inf|Inf|INF|nan|NaN|NAN)": lambda text: float(text.replace(".", "")),
    r"\d{4}-\d\d-\d\d": datetime.date.fromisoformat,
}
_ANY_FORM = re.compile("|".join(f"({form})" for form in _UNQUOTED_FORMS), re.ASCII)
_CONVERTERS = list(_UNQUOTED_FORMS.values())


class InvalidError(Exception):
    """A problem at an offset in the text."""

    def __init__(self, offset: int, problem: str) -> None:
        super().__init__(problem)
        self.offset = offset


class _Loader(yaml.CBaseLoader):
    """Leaves the meaning of untagged values to `value_of`."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        return _NO_TAG


def compose(text: str) -> Node:
    """Parse the text's one document into nodes. An empty text gives an empty mapping."""
    try:
        _check_events(yaml.parse(text, _Loader))
        documents = list(yaml.compose_all(text, _Loader))
    except yaml.reader.ReaderError as error:
        offset = len(text.encode()[: error.position].decode(errors="ignore"))
        raise InvalidError(offset, f"not valid YAML: {error.reason}; delete it") from None
    except yaml.MarkedYAMLError as refusal:
        documents = _compose_with_ruamel(text, refusal)
    documents = [document for document in documents if not is_null(document)]
    if len(documents) > 1:
        raise InvalidError(start_of(documents[1]), "a second document begins; delete the --- above")
    if not documents:
        return yaml.compose("{}", _Loader)
    return documents[0]


def _compose_with_ruamel(text: str, refusal: yaml.MarkedYAMLError) -> list[Node]:
    """Parse a text that PyYAML refused. Report PyYAML's error if ruamel.yaml refuses it too."""
    from ruamel.yaml import YAML
    from ruamel.yaml.resolver import VersionedResolver
    from ruamel.yaml.tag import Tag

    class Resolver(VersionedResolver):
        def resolve(self, kind: Any, value: Any, implicit: Any) -> Tag:
            return Tag(suffix=_NO_TAG)

    reader = YAML(typ="safe", pure=True)
    reader.Resolver = Resolver
    try:
        _check_events(YAML(typ="safe", pure=True).parse(text))
        with warnings.catch_warnings(action="ignore"):  # of an anchor's name that is used again
            return list(reader.compose_all(text))
    except InvalidError:
        raise
    except Exception:  # of any type, such as an AssertionError for `%YAML 1.3`
        offset = refusal.problem_mark.index if refusal.problem_mark else 0
        cure = _syntax_cure(str(refusal.context), text, offset)
        raise InvalidError(offset, f"not valid YAML: {refusal.problem}; {cure}") from None


def _syntax_cure(context: str, text: str, offset: int) -> str:
    """Return advice on how to mend a YAML syntax error at an offset in the text.

    `context` is PyYAML's description of what it was parsing.
    """
    if "alias" in context:
        return _QUOTE_A_STAR
    if text.startswith("\t", offset):
        return "indent with spaces, not tabs"
    if "\xa0" in text:
        return "the file has a no-break space, which YAML takes for a letter"
    return "check the indentation, and put quotes around text that holds `: ` or brackets"


def _check_events(events: Iterable[Any]) -> None:
    """Refuse unknown tags and anchors, and a document that is too deep or has too many values.

    This comes before the nodes are made, because a deep document overflows the C parser's stack.
    """
    count = 0
    sizes: dict[str, int] = {}  # how many values each anchor stands for
    open_collections: list[tuple[str, int]] = []  # the anchor of each, and the count before it
    for event in events:
        kind = type(event).__name__  # each library has its own classes
        if kind == "ScalarEvent":
            if event.tag is not None and not event.tag.startswith(_STANDARD_TAG):
                raise InvalidError(start_of(event), "put quotes around text that starts with !")
            count += 1
            sizes[event.anchor] = 1
        elif kind in ("SequenceStartEvent", "MappingStartEvent"):
            open_collections.append((event.anchor, count))
            sizes.pop(event.anchor, None)  # a collection must not hold itself
            count += 1
        elif kind in ("SequenceEndEvent", "MappingEndEvent"):
            anchor, count_before = open_collections.pop()
            sizes[anchor] = count - count_before
        elif kind == "AliasEvent":
            if event.anchor not in sizes:
                problem = f"no anchor is named {event.anchor}; {_QUOTE_A_STAR}"
                raise InvalidError(start_of(event), problem)
            count += sizes[event.anchor]
        if len(open_collections) > _MOST_LEVELS:
            problem = f"nested deeper than the limit of {_MOST_LEVELS} levels"
            raise InvalidError(start_of(event), problem)
        if count > _MOST_VALUES:
            problem = f"aliases make this more than {_MOST_VALUES:,} values"
            raise InvalidError(start_of(event), problem)


def start_of(node: Node) -> int:
    """Return the offset in the text at which a node or a parser's event starts."""
    return int(node.start_mark.index)


def is_null(node: Node) -> bool:
    """Return whether a node is empty, `~` or `null`."""
    return node.id == "scalar" and value_of(node) is None


def value_of(node: Node) -> Any:
    """Return a node as plain dicts, lists and scalars. Each alias becomes a separate copy."""
    if node.id == "mapping":
        return {name: value_of(value) for name, (_, value) in entries_of(node).items()}
    if node.id == "sequence":
        return [value_of(item) for item in node.value]
    is_quoted = bool(node.style)  # in quotes, or after | or >
    if node.tag == f"{_STANDARD_TAG}str" or (node.tag == _NO_TAG and is_quoted):
        return node.value
    return unquoted_value(node.value)


def unquoted_value(text: str) -> Any:
    """Return the null, boolean, number or date that unquoted text spells, or else the text."""
    match = _ANY_FORM.fullmatch(text)
    if not match or not match.lastindex:
        return text
    try:
        return _CONVERTERS[match.lastindex - 1](text)
    except ValueError:  # such as a 13th month
        return text


def entries_of(mapping: Node) -> dict[Any, tuple[Node, Node]]:
    """Return a mapping's key and value nodes by name, with the entries that `<<` brings in."""
    entries: dict[Any, tuple[Node, Node]] = {}
    for key, value in mapping.value:
        if key.id != "scalar":
            raise InvalidError(start_of(key), "put quotes around a key that starts with [ or {")
        name = value_of(key)
        if name in entries:
            raise InvalidError(start_of(key), f"duplicate key '{name}'; keep one of them")
        entries[name] = (key, value)
    if _MERGE_KEY in entries and not entries[_MERGE_KEY][0].style:  # in quotes, it is only a name
        key, merged = entries.pop(_MERGE_KEY)
        sources = merged.value if merged.id == "sequence" else [merged]
        for source in sources:
            if source.id != "mapping":
                raise InvalidError(start_of(key), "<< takes a mapping, such as *name")
            entries = entries_of(source) | entries
    return entries
