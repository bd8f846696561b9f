"""Damages a valid sample in a few random places, as text or as JSON."""

import copy
import json
import random
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

Maker = Callable[[random.Random], bytes]

_WORD = re.compile(rb"\w+|[^\w\s]")
_NUMBER = re.compile(rb"\d+")
_LARGEST_INPUT = 1 << 15  # bytes
_ODD_BYTES = [
    *(bytes([byte]) for byte in b"\0\t\n\r\x0b\x0c\x1b\x7f\x80\xff \"'\\#%&*,-.:;<>?[]{}()|!$@="),
    *(character.encode() for character in "\x85\xa0\xb2\xe9\u0663\u2028\ufeff\U0001f600"),
    *(b"\r\n", b"\\\n", b"\\ud800", b"\\u0000", b"\\x00", b"&#0;", b"&#xD800;"),
]
_ODD_NUMBERS = [b"0", b"1", b"-1", b"007", b"1e999", b"1e-320", b"nan", b"4294967296", b"9" * 5000]
_ODD_VALUES: list[Any] = [
    *(None, True, False, [], {}, [[]], [None], [""], {"": None}, {"": ""}),
    *(0, 1, 2, -1, 1000, 2**31, 2**63 - 1, 10**400, 0.5, 1e-320, 1e9, 1e308, -1e308),
    *("", " ", "0", "-1", "*", "/", "::", "a\nb", "\0", "\ud800", "\xe9", "<&]]>", "x" * 5000),
]


def of_text(samples: Sequence[str], words: Sequence[str] = ()) -> Maker:
    """Return a function that damages one of the samples. It may also insert any of the `words`."""
    encoded = [sample.encode() for sample in samples]
    pieces = [word.encode() for word in words]
    return lambda rng: damaged_text(rng, rng.choice(encoded), encoded, pieces)


def of_json(samples: Sequence[Any], words: Sequence[str] = ()) -> Maker:
    """Return a function that changes values in one of the samples, and now and then its syntax."""

    def make(rng: random.Random) -> bytes:
        document = copy.deepcopy(rng.choice(samples))
        for _ in range(_few(rng)):
            _change_a_value(rng, document, words)
        data = json.dumps(document, indent=2).encode()
        if rng.random() < 0.1:
            return damaged_text(rng, data, [data], [word.encode() for word in words])
        return data

    return make


def damaged_text(
    rng: random.Random, data: bytes, samples: Sequence[bytes], words: Sequence[bytes]
) -> bytes:
    """Return the data with a few changes, which may insert `words` or parts of the `samples`."""
    for _ in range(_few(rng)):
        start, end, new = _change_of_text(rng, data, rng.choice(samples), words or _ODD_BYTES)
        data = (data[:start] + new + data[end:])[:_LARGEST_INPUT]
    return data


def _few(rng: random.Random) -> int:
    return rng.choice((1, 1, 1, 1, 1, 2, 2, 3, 4, 8))


def _change_of_text(
    rng: random.Random, data: bytes, donor: bytes, words: Sequence[bytes]
) -> tuple[int, int, bytes]:
    """Return the start and the end of a part of the data, and what is to replace that part."""
    place = rng.randint(0, len(data))
    line_start = data.rfind(b"\n", 0, place) + 1
    line_end = data.find(b"\n", place) + 1 or len(data)
    word = _span(_WORD.search(data, place), place)
    number = _span(_NUMBER.search(data, place), place)
    other_line = rng.choice(donor.splitlines(keepends=True))
    other_word = _WORD.search(donor, rng.randrange(len(donor)))
    usual = [
        (place, place, rng.choice(_ODD_BYTES)),
        (place, place + rng.randint(1, 12), b""),
        (line_start, line_end, b""),
        (line_start, line_start, other_line),
        (line_start, line_end, other_line),
        (line_start, line_start, rng.choice(words)),
        (word[0], word[0], rng.choice(words)),
        (*word, rng.choice(words)),
        (*word, other_word[0] if other_word else b""),
        (*number, rng.choice(_ODD_NUMBERS)),
    ]
    rare = [
        (place, len(data), b""),
        (place, place, data[place : place + rng.randint(1, 12)] * rng.choice((40, 1500))),
        (place, place, rng.choice(words) * rng.choice((40, 1500))),
    ]
    return rng.choice(rare if rng.random() < 0.04 else usual)


def _span(match: re.Match[bytes] | None, otherwise: int) -> tuple[int, int]:
    return match.span() if match else (otherwise, otherwise)


def _change_a_value(rng: random.Random, document: Any, words: Sequence[str]) -> None:
    places = list(_places(document))
    if not places:
        return
    holder, key = rng.choice(places)
    old = holder[key]
    others = [other[name] for other, name in places]
    alike = [value for value in (*_ODD_VALUES, *words) if type(value) is type(old)]
    action = rng.random()
    if action < 0.15:
        del holder[key]
    elif action < 0.25 and isinstance(holder, list):
        holder.append(copy.deepcopy(old))
    elif action < 0.25:
        holder[rng.choice(["", "\0", "a=b", key.upper(), *words])] = holder.pop(key)
    elif action < 0.33:
        holder[key] = copy.deepcopy(rng.choice(_ODD_VALUES))
    elif action < 0.75:  # a value of the same type gets past the schema
        holder[key] = copy.deepcopy(rng.choice(alike))
    else:
        holder[key] = copy.deepcopy(rng.choice([one for one in others if type(one) is type(old)]))


def _places(value: Any) -> Iterator[tuple[Any, Any]]:
    """Yield each list or mapping in a JSON value, once with each of its keys."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])
