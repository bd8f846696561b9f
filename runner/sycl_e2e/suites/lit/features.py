"""Evaluates REQUIRES and UNSUPPORTED, also before any device is known."""

import difflib
import itertools
import re
from collections.abc import Iterable, Set

from lit.BooleanExpression import BooleanExpression

from sycl_e2e.model.features import ASPECTS, BACKENDS, DEVICE_TYPES

_BACKENDS_AND_KINDS = (*BACKENDS, *DEVICE_TYPES)
_VOCABULARY = frozenset(
    (
        *("linux", "windows", "system-linux", "system-windows", "true"),
        *("run-mode", "build-mode", "build-and-run-mode"),
        *("target-spir", "target-nvidia", "target-amd", "target-native_cpu"),
        *_BACKENDS_AND_KINDS,
        *(f"any-device-is-{name}" for name in _BACKENDS_AND_KINDS),
        *(f"aspect-{name}" for name in ASPECTS),
    )
)
_OF_A_DEVICE = re.compile(
    rf"({'|'.join(_BACKENDS_AND_KINDS)}|aspect|sg|arch|any-device-is)([-_].*)?"
)
_OPEN_ENDED = re.compile(r"sg-\d+|arch-.*|aspect-ext_.*|gpu-.*")


def obstacles(requires: list[str], unsupported: list[str], features: Set[str]) -> list[str]:
    """Why a test cannot run with these features."""
    return [f"needs {rule}" for rule in requires if not holds(rule, features)] + [
        f"is unsupported with {rule}" for rule in unsupported if holds(rule, features)
    ]


def build_obstacles(requires: list[str], unsupported: list[str], features: Set[str]) -> list[str]:
    """Why a test could run on no device at all. An unknown device feature means: build it."""
    return [f"needs {rule}" for rule in requires if True not in _outcomes(rule, features)] + [
        f"is unsupported with {rule}"
        for rule in unsupported
        if False not in _outcomes(rule, features)
    ]


def holds(rule: str, features: Set[str]) -> bool:
    return rule == "*" or bool(BooleanExpression.evaluate(rule, features))


def misspellings(rules: Iterable[str], available: Set[str]) -> list[tuple[str, str]]:
    known = _VOCABULARY | available
    suspects = {n for rule in rules for n in _names(rule) - known if not _OPEN_ENDED.fullmatch(n)}
    return [
        (name, near)
        for name in sorted(suspects)
        for near in difflib.get_close_matches(name.lower(), known, 1, 0.8)
        or [f"aspect-{name}"] * (name in ASPECTS)
    ]


def _names(rule: str) -> set[str]:
    return set(re.findall(r"[-+=.\w]+", re.sub(r"\{\{.*?\}\}", "", rule)))


def _outcomes(rule: str, features: Set[str]) -> set[bool]:
    unknown = [name for name in _names(rule) if _OF_A_DEVICE.fullmatch(name)]
    if len(unknown) > 10 or "{{" in rule:
        return {True, False}
    return {
        holds(rule, features | set(itertools.compress(unknown, chosen)))
        for chosen in itertools.product((False, True), repeat=len(unknown))
    }
