"""Makes a YAML text hold another value, by splicing only where the two differ.

No comment is deleted, not even one beside an entry that goes.
"""

import difflib
import re
from collections import defaultdict
from typing import Any, NamedTuple

from sycl_e2e.store.yaml_style import Style, dashed, indented, inline, is_filled
from sycl_e2e.store.yaml_tree import MERGE, InvalidError, Node, parse

_GONE = "\0"  # stands where text was erased, until the space around it is tidied
_GAP = re.compile(r"([ \t]*)\0(?:[ \t]*\0)*([ \t]*)")


def rewrite(text: str, wanted: dict[str, Any]) -> str:
    """The text with the fewest changes that make it parse as `wanted`."""
    newline = next(iter(re.findall(r"\r\n?|\n", text[:10_000])), "\n")
    unended = text[-1:] not in "\r\n"
    # A splice can change the line breaks that end a block scalar; a second round mends that.
    for _ in range(3):
        if parse(text).value == wanted:
            return text
        text = _Editor(text + newline * unended, newline).result(wanted)
        text = text.removesuffix(newline * unended)
    raise InvalidError(0, "its layout cannot be kept through this change")


class _Entry(NamedTuple):
    """A key with its value, or an item with its dash."""

    start: int
    node: Node
    kept: bool


class _Editor:
    """One round of splices. Every offset is into the text as it was."""

    def __init__(self, text: str, newline: str) -> None:
        self._text, self._newline, self._root = text, newline, parse(text)
        self._characters = [*text, ""]
        self._inserted: dict[int, str] = defaultdict(str)
        self._changed: set[Node] = set()
        self._syntax = _syntax(text, self._root)
        self._style = self._find_style()

    def result(self, wanted: dict[str, Any]) -> str:
        if self._root.children:
            self._change(self._root, wanted)
        elif self._root.block:
            self._insert_lines(len(self._text), self._style.lines(wanted))
        else:
            self._replace(self._root, inline(wanted))
        self._mend_aliases()
        for offset, text in self._inserted.items():
            self._characters[offset] = text + self._characters[offset]
        lines = re.findall(r"[^\r\n]*(?:\r\n?|\n)", "".join(self._characters))
        kept = (line for line in lines if _GONE not in line or line.strip(" \t\r\n\0"))
        return "".join(_GAP.sub(_close_gap, line) for line in kept)

    def _change(self, node: Node, wanted: Any) -> None:
        """Edit a collection entry by entry. `added` is by the place of the entry to follow."""
        self._changed.add(node)
        added: dict[int, list[Any]] = defaultdict(list)
        compare = self._compare_keys if isinstance(wanted, dict) else self._compare_items
        entries = compare(node, wanted, added)
        for entry in entries:
            if not entry.kept:
                self._erase(entry.start, entry.node.end)
        (self._add_to_block if node.block else self._add_to_flow)(node, entries, added)

    def _compare_keys(self, node: Node, wanted: Any, added: dict[int, list[Any]]) -> list[_Entry]:
        inherited = {name: value.value for name, (_, value) in node.inherited().items()}
        merges = inherited.keys() <= wanted.keys()  # a merged key cannot be taken away singly
        entries: list[_Entry] = []
        places = {}
        for key, value in node.pairs():
            if key.value in wanted:
                places[key.value] = len(entries)
                self._set(node, key, value, wanted[key.value])
            kept = merges if key.value == MERGE else key.value in wanted
            entries.append(_Entry(key.start, value, kept))
        place = len(entries) - 1 if inherited else -1
        for name, value in wanted.items():
            place = places.get(name, place)
            if name not in places and not (merges and (name, value) in inherited.items()):
                added[place].append({name: value})
        return entries

    def _compare_items(self, node: Node, wanted: Any, added: dict[int, list[Any]]) -> list[_Entry]:
        origins, place = _origins(node.children, wanted), -1
        for index, value in enumerate(wanted):
            if index not in origins:
                added[place].append([value])
            elif node.children[place := origins[index]].value != value:
                self._change(node.children[place], value)
        kept = set(origins.values())
        return [
            _Entry(self._dash(item) if node.block else item.start, item, place in kept)
            for place, item in enumerate(node.children)
        ]

    def _set(self, parent: Node, key: Node, node: Node, wanted: Any) -> None:
        if node.value == wanted:
            return
        if node.children and is_filled(wanted) and type(wanted) is type(node.value):
            self._change(node, wanted)
        elif parent.block and is_filled(wanted):
            self._erase(node.start, node.end)
            lines = indented(self._column(key.start), self._style.below(wanted))
            self._insert_lines(self._next_line(node.end), lines)
        elif node.start == node.end or (node.block and node.children):
            self._erase(node.start, node.end)
            self._inserted[self._syntax.find(":", key.end) + 1] += f" {inline(wanted)}"
        else:
            self._replace(node, inline(wanted))

    def _add_to_block(self, node: Node, entries: list[_Entry], added: dict[int, list[Any]]) -> None:
        column = self._column(entries[0].start)
        for place, values in added.items():
            start, neighbour, _ = entries[max(place, 0)]
            lines = []
            for value in values:
                if isinstance(value, dict):
                    lines += self._style.lines(value)
                else:  # an item is laid out like the one beside it
                    item = self._style.lines(value[0]) if neighbour.block else [inline(value[0])]
                    lines += dashed(self._dash_text(neighbour), item)
            if place < 0:
                self._inserted[start] += "".join(n + self._newline + " " * column for n in lines)
                continue
            # The comments that are indented below an entry are its own, and so are the file's last.
            last = node is self._root and place == len(entries) - 1
            own = r"[ \t]*(?:#.*)?" if last else rf" {{{column + 1},}}#.*"
            offset = self._next_line(neighbour.end)
            below = re.compile(rf"(?:{own}\r?\n)*").match(self._text, offset)
            self._insert_lines(below.end() if below else offset, indented(column, lines))

    def _add_to_flow(self, node: Node, entries: list[_Entry], added: dict[int, list[Any]]) -> None:
        limits = [*(entry.start for entry in entries[1:]), node.end]
        commas = [
            self._syntax.find(",", e.node.end, n) for e, n in zip(entries, limits, strict=True)
        ]
        # Counts down the commas to write: one after each entry but the last, unless it had one.
        owed = sum(e.kept for e in entries) + sum(map(len, added.values())) - (commas[-1] < 0)
        for place in range(-1, len(entries)):
            (start, value, kept), comma = entries[max(place, 0)], commas[max(place, 0)]
            if place >= 0:
                if comma < 0 and kept and owed > 0:
                    self._inserted[value.end] += ","
                elif comma >= 0 and not (kept and owed > 0):
                    self._erase(comma, comma + 1)
                owed -= kept
            end, column = max(value.end, comma + 1), self._column(start)
            beside = self._syntax[start - column : start] + self._syntax[end : self._next_line(end)]
            for new in added.get(place, ()):
                text = inline(new)[1:-1] + "," * (owed > 0)
                owed -= 1
                if not beside.strip():  # the neighbour has a line of its own
                    offset = start - column if place < 0 else self._next_line(end)
                    self._insert_lines(offset, indented(column, [text]))
                elif place < 0:
                    self._inserted[start] += text + " " * any(entry.kept for entry in entries)
                else:
                    self._inserted[end] += f" {text}"

    def _mend_aliases(self) -> None:
        """An alias keeps its value when what it names is changed or erased."""
        moved = set()
        for alias in self._root.walk():
            target = alias.target
            if not target or target in moved or self._is_erased(alias):
                continue
            if self._is_erased(target):
                moved.add(target)
                self._replace(alias, f"&{target.anchor} {inline(alias.value)}")
            elif target in self._changed:
                self._replace(alias, inline(alias.value))

    def _find_style(self) -> Style:
        steps: dict[type, int] = {}
        dash = "- "
        for node in self._root.walk():
            for key, value in node.pairs() if isinstance(node.value, dict) else ():
                if value.block and value.children and type(value.value) not in steps:
                    first = value.children[0]
                    is_list = isinstance(value.value, list)
                    dash = self._dash_text(first) if is_list else dash
                    column = self._column(self._dash(first) if is_list else first.start)
                    steps[type(value.value)] = column - self._column(key.start)
        step = steps.get(dict) or steps.get(list) or 2
        return Style(step, steps.get(list, step), dash)

    def _erase(self, start: int, end: int) -> None:
        """All but the comments and line breaks of a span."""
        for match in re.compile(r"\S(?:[^\r\n]*\S)?").finditer(self._syntax, start, end):
            self._characters[match.start() : match.end()] = [_GONE] * len(match[0])

    def _is_erased(self, node: Node) -> bool:
        return self._characters[node.start].endswith(_GONE)

    def _replace(self, node: Node, text: str) -> None:
        self._erase(node.start, node.end)
        self._characters[node.start] = text + _GONE

    def _insert_lines(self, offset: int, lines: list[str]) -> None:
        self._inserted[offset] += "".join(line + self._newline for line in lines)

    def _dash(self, item: Node) -> int:
        return self._syntax.rfind("-", 0, item.start)

    def _dash_text(self, item: Node) -> str:
        text = self._text[self._dash(item) : item.start]
        return text if re.fullmatch("- +", text) else "- "

    def _column(self, offset: int) -> int:
        return offset - self._text.rfind(self._newline[-1], 0, offset) - 1

    def _next_line(self, end: int) -> int:
        """Where the line begins that follows a span. A block scalar's span ends there already."""
        return self._text.index(self._newline[-1], end - 1) + 1


def _syntax(text: str, root: Node) -> str:
    """The text with scalars as x and comments as spaces, so that punctuation can be searched."""
    masked = list(text)
    for node in root.walk():
        if not isinstance(node.value, dict | list) or node.target:
            span = text[node.start : node.end].rstrip(" \t\r\n")
            header = re.match(r".*\s*", span) if node.block else None  # it may hold a comment
            skip = header.end() if header else 0
            masked[node.start + skip : node.start + len(span)] = "x" * (len(span) - skip)
    return re.sub(r"#[^\r\n]*", lambda comment: " " * len(comment[0]), "".join(masked))


def _origins(items: tuple[Node, ...], wanted: list[Any]) -> dict[int, int]:
    """For each wanted item that is an old one, changed or not, the place of the old one."""

    def shared(item: Node, value: Any) -> int:
        if not (item.children and isinstance(item.value, dict) and isinstance(value, dict)):
            return 0
        return sum(field in item.value.items() for field in value.items())

    origins: dict[int, int] = {}
    old, new = [repr(item.value) for item in items], list(map(repr, wanted))
    for action, start, end, first, last in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if action == "equal":
            origins.update(zip(range(first, last), range(start, end), strict=True))
            continue
        for index in range(first, last):
            scores = [shared(item, wanted[index]) for item in items[start:end]]
            if any(scores):
                origins[index] = start + scores.index(max(scores))
                start = origins[index] + 1
    return origins


def _close_gap(gap: re.Match[str]) -> str:
    """The space to leave where something was erased from a line."""
    before, after = gap.string[: gap.start()], gap.string[gap.end() :]
    opens = before.endswith(("[", "{")) and not after.startswith("#")
    return gap[1] if opens or not before else gap[2]
