"""Parses YAML into nodes that know their place in the text.

libyaml reads the syntax. The values are made here, because PyYAML gives them their YAML 1.1
meaning (`no` is false, `1e-3` is text) and lets a repeated key replace the first.
"""

import datetime
import re
from collections.abc import Callable, Iterator
from typing import Any

import yaml
from msgspec import Struct

MERGE = "<<"
_NESTING, _VALUES = 32, 1_000_000
_TAG = "tag:yaml.org,2002:"
_STAR = "; put quotes around a pattern that starts with *"
_MEANINGS: dict[str, Callable[[str], Any]] = {
    r"~|null|Null|NULL|": lambda text: None,
    r"true|True|TRUE|false|False|FALSE": lambda text: text[0] in "tT",
    r"[-+]?\d[\d_]*": int,
    r"[-+]?0[box][\da-fA-F_]+": lambda text: int(text, 0),
    r"[-+]?(?:\d[\d_]*\.?|\.\d)[\d_]*(?:[eE][-+]?\d+)?": float,
    r"[-+]?\.(?:inf|Inf|INF|nan|NaN|NAN)": lambda text: float(text.replace(".", "")),
    r"\d{4}-\d\d-\d\d": datetime.date.fromisoformat,
}
_NOT_TEXT = re.compile("|".join(f"({pattern})" for pattern in _MEANINGS), re.ASCII)
_READERS = list(_MEANINGS.values())


class InvalidError(Exception):
    """A problem at an offset in the text."""

    def __init__(self, offset: int, problem: str) -> None:
        super().__init__(problem)
        self.offset = offset


class Node(Struct, eq=False, gc=False):
    """A value and its span. An alias has its target's value, and no children of its own."""

    value: Any
    start: int
    end: int
    anchor: str | None = None
    block: bool = False  # a collection without brackets, or a scalar after | or >
    children: "tuple[Node, ...]" = ()  # in a mapping, keys and values by turns
    target: "Node | None" = None
    size: int = 1  # how many values it holds, with aliases written out

    def pairs(self) -> "list[tuple[Node, Node]]":
        """A mapping's keys and values as they are written."""
        return list(zip(self.children[::2], self.children[1::2], strict=True))

    def inherited(self) -> "dict[Any, tuple[Node, Node]]":
        """What `<<` brings into a mapping."""
        found: dict[Any, tuple[Node, Node]] = {}
        for key, merged in self.pairs():
            if key.value == MERGE:
                for source in merged.items() if isinstance(merged.value, list) else [merged]:
                    if not isinstance(source.value, dict):
                        raise InvalidError(key.start, "<< takes a mapping, such as *name")
                    found = source.fields() | found
        return found

    def fields(self) -> "dict[Any, tuple[Node, Node]]":
        """A mapping's keys and values, through aliases and merges."""
        node = self.target or self
        own = {pair[0].value: pair for pair in node.pairs()}
        return node.inherited() | own if own.pop(MERGE, None) else own

    def items(self) -> "tuple[Node, ...]":
        """A sequence's items, through an alias."""
        return (self.target or self).children

    def walk(self) -> "Iterator[Node]":
        """This node and all that are written inside it, in the text's order."""
        yield self
        for child in self.children:
            yield from child.walk()


def parse(text: str) -> Node:
    """The one document of a text. With nothing in it, that is an empty mapping."""
    try:
        root = _compose_either(text)
    except yaml.MarkedYAMLError as error:
        offset = error.problem_mark.index if error.problem_mark else 0
        cure = _cure(str(error.context), text, offset)
        raise InvalidError(offset, f"not valid YAML: {error.problem}{cure}") from None
    except yaml.reader.ReaderError as error:
        offset = len(text.encode()[: error.position].decode(errors="ignore"))
        raise InvalidError(offset, f"not valid YAML: {error.reason}; delete it") from None
    return root if root and root.value is not None else Node({}, 0, 0, block=True)


def _compose_either(text: str) -> Node | None:
    """libyaml is quick, but refuses a few forms of YAML 1.2, such as an anchor with a dot."""
    try:
        return _compose(yaml.parse(text, yaml.CBaseLoader))
    except yaml.MarkedYAMLError as refusal:
        import ruamel.yaml

        try:
            return _compose(ruamel.yaml.YAML(typ="safe", pure=True).parse(text))
        except ruamel.yaml.error.YAMLError:
            raise refusal from None


def meaning(text: str) -> Any:
    """What an unquoted scalar stands for."""
    match = _NOT_TEXT.fullmatch(text)
    try:
        return _READERS[match.lastindex - 1](text) if match and match.lastindex else text
    except ValueError:  # such as a 13th month
        return text


def _compose(events: Iterator[Any]) -> Node | None:
    anchors: dict[str, Node] = {}
    opened: list[tuple[Any, list[Node]]] = [(None, [])]
    for event in events:
        start, end = event.start_mark.index, event.end_mark.index
        kind = type(event).__name__  # the two parsers have classes of their own
        if kind == "ScalarEvent":
            node = Node(_scalar(event), start, end, event.anchor, event.style in ("|", ">"))
        elif kind in ("SequenceStartEvent", "MappingStartEvent"):
            opened.append((event, []))
            if len(opened) > _NESTING + 1:
                raise InvalidError(start, f"nested deeper than the limit of {_NESTING} levels")
            continue
        elif kind in ("SequenceEndEvent", "MappingEndEvent"):
            node = _collection(*opened.pop(), end)
        elif kind == "AliasEvent":
            if not (target := anchors.get(str(event.anchor))):
                raise InvalidError(start, f"no anchor is named {event.anchor}{_STAR}")
            node = Node(target.value, start, end, target=target, size=target.size)
        else:
            continue
        if node.anchor:
            anchors[node.anchor] = node
        opened[-1][1].append(node)
    documents = [node for node in opened[0][1] if node.value is not None]
    if len(documents) > 1:
        raise InvalidError(documents[1].start, "a second document begins; delete the --- above")
    return documents[0] if documents else None


def _scalar(event: Any) -> Any:
    if event.tag is None:
        return event.value if event.style else meaning(event.value)
    if not event.tag.startswith(_TAG):
        raise InvalidError(event.start_mark.index, "put quotes around text that starts with !")
    return event.value if event.tag == f"{_TAG}str" else meaning(event.value)


def _collection(opening: Any, children: list[Node], end: int) -> Node:
    block = not opening.flow_style
    end = children[-1].end if block else end  # libyaml's own mark is past the comments below
    node = Node(None, opening.start_mark.index, end, opening.anchor, block, tuple(children))
    node.size += sum([child.size for child in children])
    if node.size > _VALUES:
        raise InvalidError(node.start, f"aliases make this more than {_VALUES:,} values")
    if type(opening).__name__ == "SequenceStartEvent":
        node.value = [child.value for child in children]
        return node
    node.value = {}
    for key, value in node.pairs():
        if isinstance(key.value, list | dict):
            raise InvalidError(key.start, "put quotes around a key that starts with [ or {")
        if key.value in node.value:
            raise InvalidError(key.start, f"duplicate key '{key.value}'; keep one of them")
        node.value[key.value] = value.value
    if MERGE in node.value:
        node.value = {name: value.value for name, (_, value) in node.fields().items()}
    return node


def _cure(context: str, text: str, offset: int) -> str:
    if "alias" in context:
        return _STAR
    if text[offset : offset + 1] == "\t":
        return "; indent with spaces, not tabs"
    if "\xa0" in text:
        return "; the file has a no-break space, which YAML takes for a letter"
    return "; check the indentation, and put quotes around text that holds `: ` or brackets"
