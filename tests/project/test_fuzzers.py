"""A few inputs for each target of tools/fuzz."""

import re
import sys

import pytest

from conftest import ROOT


# With the seed 17, the joiner needs few builds.
@pytest.mark.parametrize(("fuzzer", "inputs", "seed"), [("joiner", 40, 17), ("readers", 15, 0)])
def test_no_input_fails_and_each_target_accepts_some(cli, fuzzer, inputs, seed):
    command = [sys.executable, "-m", "fuzzing", fuzzer, f"--inputs={inputs}", f"--seed={seed}"]
    said = cli.call(*command, env={"PYTHONPATH": str(ROOT / "tools")})
    accepted = re.findall(r"(\d+) accepted, 0 failed", said)
    assert accepted and "0" not in accepted, said
    assert not list((cli / ".sycl-e2e/fuzz").iterdir())
