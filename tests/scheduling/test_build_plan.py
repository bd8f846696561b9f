"""Partitions that count the cost of building."""

from hypothesis import given
from hypothesis import strategies as st

from sycl_e2e.model import cases
from sycl_e2e.model.building import BuildCosts, Inputs, TargetInputs
from sycl_e2e.model.config import Config
from sycl_e2e.model.ids import CaseId
from sycl_e2e.scheduling.builds import BuildPlan

TRAITS = cases.Traits(name="t", timeout=0, case_guess=1)


class Project:
    def __init__(self, needs):
        self.needs = needs

    def targets_of(self, test):
        return frozenset(self.needs[test])

    def source_count(self, target):
        return 1


def plan(needs, seconds):
    selected = [cases.Case(CaseId(n), cases.Test(CaseId(n), "", TRAITS)) for n in needs]
    known = BuildCosts({target: {"unit.o": cost} for target, cost in seconds.items()})
    return BuildPlan(selected, Project(needs), known, {}, Config())


def test_the_users_of_a_costly_library_stay_together_and_those_of_a_cheap_one_do_not():
    needs = {name: [name, name[0]] for name in ("a1", "a2", "b1", "b2")}
    own = dict.fromkeys(needs, 10)
    parts = plan(needs, own | {"a": 100, "b": 100}).partitions(2)
    assert sorted(map(sorted, parts)) == [["a1", "a2"], ["b1", "b2"]]
    parts = plan(needs, own | {"a1": 30, "a2": 30, "a": 1, "b": 1}).partitions(2)
    assert sorted(sorted(name[0] for name in part) for part in parts) == [["a", "b"], ["a", "b"]]


NEEDS = st.dictionaries(st.text("tuv", min_size=1), st.lists(st.sampled_from("abcde")), min_size=1)


@given(NEEDS, st.dictionaries(st.sampled_from("abcde"), st.floats(0, 100)), st.integers(1, 5))
def test_each_test_is_in_one_partition_whatever_the_order_of_the_listing(needs, seconds, count):
    parts = plan(needs, seconds).partitions(count)
    assert sorted(name for part in parts for name in part) == sorted(needs)
    assert parts == plan(dict(reversed(needs.items())), seconds).partitions(count)


@given(st.dictionaries(st.text(), st.frozensets(st.sampled_from("abcdefg"))))
def test_packed_inputs_unpack_to_the_same_files(files):
    by_target = {name: TargetInputs(own, name) for name, own in files.items()}
    assert Inputs.of(by_target).by_target() == by_target
