"""Evaluates REQUIRES and UNSUPPORTED, also before any device is known."""

import difflib
import itertools
import re
from collections.abc import Iterable, Set

from lit.BooleanExpression import BooleanExpression

from sycl_e2e.model.features import ASPECTS, BACKENDS, DEVICE_TYPES
from sycl_e2e.suites.lit import installation
from sycl_e2e.suites.lit.devices import TRIPLES
from sycl_e2e.suites.lit.options import MODES, SWITCHES

_BACKENDS_AND_KINDS = (*BACKENDS, *DEVICE_TYPES)
_VOCABULARY = frozenset(
    (
        *("linux", "windows", "system-linux", "system-windows", "true", "false", "cl_options"),
        *("jit", "spir-family", "opencl-cpu-rt", "two-or-more-gpu-devices"),
        *("hip_amd", "hip_nvidia", "level_zero_v2_adapter", "esimd_emulator"),
        *(*MODES["full"], *SWITCHES.values(), *installation.FEATURES, *_BACKENDS_AND_KINDS),
        *(f"{prefix}-{name}" for prefix in ("target", "any-target-is") for name in TRIPLES),
        *(f"any-device-is-{name}" for name in _BACKENDS_AND_KINDS),
        *(f"aspect-{name}" for name in ASPECTS),
    )
)
_OPEN_ENDED = re.compile(r"sg-\d+|arch-.*|aspect-ext_.*|gpu-.*|.*-ge-[\d.]+|ze_debug.*")
# What the machine that builds cannot know of the one that will run.
_OF_A_DEVICE = re.compile(
    "|".join(_BACKENDS_AND_KINDS)
    + r"|(aspect|sg|arch|any-device-is|gpu)-.*|hip_(amd|nvidia)|level_zero_v2_adapter|matrix.*"
    + r"|sycl-jit|hugepages|igc-dev|two-or-more-gpu-devices"
)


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


def unknown(rules: Iterable[str], available: Set[str]) -> set[str]:
    """The features that are false on any machine, as nothing sets them."""
    names = {name for rule in rules for name in _names(rule)} - _VOCABULARY - available
    return {name for name in names if not _OPEN_ENDED.fullmatch(name)}


def misspellings(rules: Iterable[str], available: Set[str]) -> list[tuple[str, str]]:
    suspects = unknown(rules, available)
    return [
        (name, near)
        for name in sorted(suspects)
        for near in difflib.get_close_matches(name.lower(), _VOCABULARY | available, 1, 0.8)
        or [f"aspect-{name}"] * (name in ASPECTS)
    ]


def _names(rule: str) -> set[str]:
    return set(re.findall(r"[-+=.\w]+", re.sub(r"\{\{.*?\}\}", "", rule)))


def _outcomes(rule: str, features: Set[str]) -> set[bool]:
    undecided = [name for name in _names(rule) if _OF_A_DEVICE.fullmatch(name)]
    if len(undecided) > 10 or "{{" in rule:
        return {True, False}
    return {
        holds(rule, {*features - set(undecided), *itertools.compress(undecided, chosen)})
        for chosen in itertools.product((False, True), repeat=len(undecided))
    }
