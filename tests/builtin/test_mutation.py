"""tools/mutants counts only real kills."""

import pytest

from conftest import BIN
from mutation.catalogue import LEGAL, MUTANTS, Mutant
from mutation.reduction import MUTANTS as OF_REDUCTION
from mutation.trials import Trial, cases_of, plant

CASES = "test_opencl.py::work_group/reduce/plus/"


@pytest.fixture
def planted(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(BIN), prepend=":")

    def make(code, *flags):
        old = "out[i] = CALL(in[i]);"
        mutant = Mutant("m", "kernels/group.cl", old, f"{old} {code}", CASES, "int32")
        plant(mutant, tmp_path)
        return Trial("m", tmp_path, cases_of(mutant), flags)

    return make


def test_a_timeout_kills_only_a_fault_that_should_hang(planted):
    trial = planted("while (*(volatile global T *)in == in[0]) barrier(0);", "--timeout=1")
    control = dict.fromkeys(trial.cases, 0.1)
    assert trial.killed(control, hangs=False) == {"int32": False}
    assert trial.killed(control, hangs=True) == {"int32": True}


def test_a_suite_that_fails_anyway_proves_nothing(planted):
    trial = planted("out[i] += 1;")
    assert trial.killed(dict.fromkeys(trial.cases, 0.1), hangs=False) == {"int32": True}
    with pytest.raises(SystemExit, match=r"with no fault planted, .* is FAIL"):
        trial.control()


def test_every_fault_still_has_its_place(tmp_path):
    for number, mutant in enumerate([*MUTANTS, *LEGAL, *OF_REDUCTION]):
        plant(mutant, tmp_path / str(number))  # exits if the text is gone
