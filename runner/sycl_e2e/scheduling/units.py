"""Gathers joined tests into the largest units that may be built. The scheduler may cut those."""

import math
from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from sycl_e2e.model.cases import Case
from sycl_e2e.model.config import Config

MOST_MEMBERS = 40  # beyond this, the headers are a negligible part of the build
# A compiler's memory grows with its time. The members may add this many times the headers' time.
_MOST_OWN_BUILDS = 12


def by_unit(cases: Iterable[Case], config: Config) -> list[list[Case]]:
    """Group the cases of joined tests. The members of a unit have the same rule and limits."""
    alike = defaultdict(list)
    for case in cases:
        test = case.test
        assert test.joined
        rule = repr(replace(config.rule(test.name), match="*"))
        alike[test.joined.group, test.traits, test.runtime, test.limits, rule].append(case)
    return [unit for members in alike.values() for unit in _within_limits(members)]


def _within_limits(members: list[Case]) -> list[list[Case]]:
    """Divide a group into the fewest units, of about equal weight. Neighbours stay together."""
    weights = list(map(_weight, members))
    even_weight = sum(weights) / math.ceil(sum(weights))
    units: list[list[Case]] = [[]]
    unit_weight = 0.0
    for member, weight in zip(members, weights, strict=True):
        is_full = unit_weight >= even_weight or unit_weight + weight > 1
        if units[-1] and is_full:
            units.append([])
            unit_weight = 0.0
        units[-1].append(member)
        unit_weight += weight
    return units


def _weight(member: Case) -> float:
    """Return the part of a unit's limit that a member uses up."""
    joined = member.test.joined
    assert joined
    own_builds = joined.build_seconds / joined.header_seconds - 1
    return max(own_builds / _MOST_OWN_BUILDS, 1 / (MOST_MEMBERS + 0.5))
