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
# The features that the dialect knows, whether or not they are true on this machine.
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
# Families of features whose members cannot all be listed.
_OPEN_ENDED = re.compile(r"sg-\d+|arch-.*|aspect-ext_.*|gpu-.*|.*-ge-[\d.]+|ze_debug.*")
# The features that the machine that builds cannot know about the machine that will run.
_DEVICE_FEATURE = re.compile(
    "|".join(_BACKENDS_AND_KINDS)
    + r"|(aspect|sg|arch|any-device-is|gpu)-.*|hip_(amd|nvidia)|level_zero_v2_adapter|matrix.*"
    + r"|sycl-jit|hugepages|igc-dev|two-or-more-gpu-devices"
)
_MOST_UNDECIDED = 10  # device features in a rule for which every combination is tried
_LEAST_SIMILARITY = 0.8  # of a misspelled feature to a real one


def obstacles(requires: list[str], unsupported: list[str], features: Set[str]) -> list[str]:
    """Return a phrase for each REQUIRES or UNSUPPORTED rule that bars a test on these features."""
    unmet = [rule for rule in requires if not holds(rule, features)]
    barring = [rule for rule in unsupported if holds(rule, features)]
    return _phrases(unmet, barring)


def build_obstacles(requires: list[str], unsupported: list[str], features: Set[str]) -> list[str]:
    """Return a phrase for each REQUIRES or UNSUPPORTED rule that bars a test on every device.

    This is for build-only mode, in which the device's own features are not known yet.
    """
    unmet = [rule for rule in requires if True not in _possible_values(rule, features)]
    barring = [rule for rule in unsupported if False not in _possible_values(rule, features)]
    return _phrases(unmet, barring)


def _phrases(unmet: list[str], barring: list[str]) -> list[str]:
    """Put into words the REQUIRES rules that are unmet and the UNSUPPORTED rules that are met."""
    phrases = [f"needs {rule}" for rule in unmet]
    phrases += [f"is unsupported with {rule}" for rule in barring]
    return phrases


def holds(rule: str, features: Set[str]) -> bool:
    """Return whether a lit boolean expression, or `*`, is true with these features."""
    return rule == "*" or bool(BooleanExpression.evaluate(rule, features))


def unknown(rules: Iterable[str], available: Set[str]) -> set[str]:
    """Return the features that the rules name, but that neither the dialect nor the suite sets."""
    names: set[str] = set()
    for rule in rules:
        names |= _feature_names(rule)
    return {name for name in names - _VOCABULARY - available if not _OPEN_ENDED.fullmatch(name)}


def misspellings(rules: Iterable[str], available: Set[str]) -> list[tuple[str, str]]:
    """Return each unknown feature in the rules that resembles a known one, with that known one."""
    found = []
    for name in sorted(unknown(rules, available)):
        known = _VOCABULARY | available
        closest = difflib.get_close_matches(name.lower(), known, n=1, cutoff=_LEAST_SIMILARITY)
        if closest:
            found.append((name, closest[0]))
        elif name in ASPECTS:
            found.append((name, f"aspect-{name}"))
    return found


def _feature_names(rule: str) -> set[str]:
    """Return the feature names in a boolean expression. Ignore any `{{regular expression}}`."""
    without_patterns = re.sub(r"\{\{.*?\}\}", "", rule)
    return set(re.findall(r"[-+=.\w]+", without_patterns))


def _possible_values(rule: str, features: Set[str]) -> set[bool]:
    """Return the truth values that a rule can have, if each device feature may be true or false."""
    undecided = [name for name in _feature_names(rule) if _DEVICE_FEATURE.fullmatch(name)]
    if len(undecided) > _MOST_UNDECIDED or "{{" in rule:
        return {True, False}
    decided = set(features).difference(undecided)
    values = set()
    for choice in itertools.product((False, True), repeat=len(undecided)):
        assumed_true = itertools.compress(undecided, choice)
        values.add(holds(rule, decided.union(assumed_true)))
    return values
