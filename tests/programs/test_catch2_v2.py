"""Catch2 2, on a script of our own that answers as that version does."""

import pytest

from sycl_e2e.errors import UsageError
from sycl_e2e.process.commands import Command
from sycl_e2e.programs import catch2_v2

SCRIPT = """
echo "Device: some GPU"
case "$*" in
  *--list-tests*) printf 'Matching test cases:\\n%s matching test cases\\n\\n' "$MATCHING" ;;
  *"[.]") echo slow; exit 1 ;;
  *) printf 'plain\\n"#first"\\nslow\\n'; exit 3 ;;
esac
"""


def load(matching="0"):
    return catch2_v2.load(Command(["/bin/sh", "-c", SCRIPT, "tests"], {"MATCHING": matching}))


def test_a_line_that_main_prints_is_no_case():
    assert load()[1] == ["plain", "#first", "slow"]


def test_a_hidden_case_that_the_programs_own_filter_lists_can_run():
    harness, _ = load()
    assert (harness.pattern("plain"), harness.pattern("slow")) == ('"plain"~[.]', '"slow"')


def test_a_program_whose_own_filter_adds_cases_to_ours_is_refused():
    with pytest.raises(UsageError, match="does not keep to the filter"):
        load(matching="2")


def test_only_the_escapes_that_catch2_writes_are_undone():
    printed = f"f(&copy) &#{'9' * 5000};"
    assert load()[0].readable(f"{printed} &lt;&amp;lt;") == f"{printed} <&lt;"
