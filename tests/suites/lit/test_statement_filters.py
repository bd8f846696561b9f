"""A filter that was written for lit's names selects the same code in a split test."""

import pytest

from sycl_e2e.listing.selection import Selection, filtered
from sycl_e2e.model import cases
from sycl_e2e.model.ids import CaseId
from sycl_e2e.suites.lit.discovery import SPLIT, WHOLE

VECTOR, MATRIX, OTHER = "s :: a.cpp::checkVector()", "s :: a.cpp::checkMatrix()", "s :: b.test"
SOURCE = """// RUN: gcc -xc %s -o %t && %t
// SPLIT: ^check
void exit(int);
void checkVector() {}
void checkMatrix() { exit(1); }
int main() { checkVector(); checkMatrix(); }
"""
IN_SHARDS = "import sycl_e2e.lit\nsycl_e2e.lit.run_in_shards(config, lit_config)"


@pytest.mark.parametrize(
    ("selection", "kept"),
    [
        (Selection(filter=r"a\.cpp$"), [VECTOR, MATRIX]),
        (Selection(filter="^(?!.*Matrix)"), [VECTOR, MATRIX, OTHER]),
        (Selection(filter="Matrix"), [MATRIX]),
        (Selection(filter_out=r"a\.cpp$"), [OTHER]),
        (Selection(filter_out="Matrix"), [VECTOR, MATRIX, OTHER]),
        (Selection(filter_out="s :: .*Matrix"), [VECTOR, MATRIX, OTHER]),
        (Selection(filter_out=r"s\s::\s.*Matrix"), [VECTOR, MATRIX, OTHER]),
        (Selection(filter_out="::.*Matrix"), [VECTOR, OTHER]),
        (Selection(filter_out=MATRIX), [VECTOR, OTHER]),
        (Selection(filter_out="Matrix|cpp::checkVector"), [MATRIX, OTHER]),
    ],
)
def test_a_statement_is_dropped_only_with_its_test_or_on_purpose(selection, kept):
    split = cases.Test(CaseId("s :: a.cpp"), "a.cpp", SPLIT)
    listed = [cases.Case(CaseId(name), split) for name in (VECTOR, MATRIX)]
    listed.append(cases.Case(CaseId(OTHER), cases.Test(CaseId(OTHER), "b.test", WHOLE)))
    assert [case.id for case in filtered(listed, selection)] == kept


def test_both_front_ends_keep_a_statement_that_matches_by_chance(cli):
    cli.lit_suite({"a.cpp": SOURCE, "b.test": "RUN: true"}, IN_SHARDS)
    for command in (["sycl-e2e", "run"], ["lit"]):
        output = cli.call(*command, "s", "-j1", env={"LIT_FILTER_OUT": "Matrix"}, code=1)
        assert "all of that test is kept" in output
    assert "FAIL: s :: a.cpp (" in cli.call("lit", "s", "-j1", "--filter=cpp$|test$", code=1)
    assert "a.cpp" not in cli.call("lit", "s", "-j1", "--filter-out=cpp$")
    assert VECTOR in cli.call("lit", "s", "-j1", "--filter-out=::.*Matrix")
    assert "did not match" in cli.call("lit", "s", "--filter-out=cpp$|test$", code=2)
