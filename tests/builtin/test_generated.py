"""The generated tier: its programs, its model, and how `stress` reports what they find."""

import re
import shutil
import sys
import typing
from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pytest

from conftest import ROOT

FOLDER = ROOT / "e2e/generated"


@pytest.fixture
def tier(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    yield SimpleNamespace(**{n: import_module(n) for n in ("syntax", "model", "program")})
    for path in FOLDER.glob("*.py"):
        sys.modules.pop(path.stem, None)


def copy_tier(cli, planted=""):
    """With few programs, and narrow sub-groups, which are quick to compile."""
    for name in ("generated", "kernels"):
        shutil.copytree(ROOT / "e2e" / name, cli / name)
    test = cli / "generated/test_generated.py"
    text = re.sub(r"WIDTHS = .*", "WIDTHS = (4,)", test.read_text())
    test.write_text(re.sub(r"PROGRAMS = \d+", "PROGRAMS = 10", text))
    with (cli / "kernels/generated.cl").open("a") as kernels:
        kernels.write(planted)


def test_programs_follow_the_seed_have_a_result_and_use_every_statement(tier):
    def draw(seed):
        return tier.program.draw(np.random.default_rng(seed), "sycl", [4, 32], 64, "partial", "all")

    programs = list(map(draw, range(150)))
    assert programs[0] == draw(0) and len(set(programs)) == len(programs)
    assert all(program.is_defined() for program in programs)
    assert all(one.size <= 64 and one.size % p.width for p in programs for one in p.launches)
    used = {type(node) for program in programs for node in tier.syntax.parts(program.body)}
    assert used >= set(typing.get_args(tier.syntax.Statement))


def test_the_model_follows_each_work_item(tier):
    s = tier.syntax
    scan = s.Collective("a", "sub_group", "exclusive_scan", "plus", "unsigned", "a")
    loop = s.Loop("i", "lane", (s.Assign("a", s.Binary("*", "a", 10)), s.Atomic("add", 1, None)))
    body = (s.If("sub", (scan,), ()), s.Log("a", "the scan"), loop, s.Log("a", "the loop"))
    model = tier.model.Model(body, 3, s.Launch(1, 5, 0, (1, 2, 3, 4, 5)))
    assert model.log.tolist() == [[[1, 2, 3, 0, 4]], [[1, 20, 300, 0, 40]]]
    assert model.totals[0] == tier.model.FIRST_TOTAL + 4
    assert model.blame(model.log * np.array([1, 0])[:, None, None]) == "the loop"


@pytest.mark.parametrize(("condition", "scope"), [("lane", "sub_group"), ("sub", "work_group")])
def test_the_model_refuses_a_barrier_that_only_some_reach(tier, condition, scope):
    s = tier.syntax
    with pytest.raises(tier.model.UndefinedError):
        tier.model.Model(
            (s.If(condition, (s.Barrier(scope),), ()),), 2, s.Launch(1, 4, 0, (0,) * 4)
        )


def test_the_device_agrees_with_the_model_in_both_languages(cli):
    copy_tier(cli)
    verdicts = cli.verdicts("generated", "--filter=sycl/whole/all|opencl/partial")
    assert list(verdicts.values()) == ["PASS"] * 2


def test_stress_goes_on_past_faulty_programs_and_reports_each_cause_once(cli):
    wrong = "".join(f"#define atomic_{op} atomic_sub\n" for op in ("add", "min", "max", "xor"))
    copy_tier(cli, f"#define barrier(flags) does not compile\n{wrong}")
    output = cli("stress", "generated", "--filter=opencl/whole", "-j1", "--count=2", code=1)
    counts = list(map(int, re.findall(r"(\d+) failures? of one cause", output)))
    assert len(counts) == 2 and max(counts) > 2
    assert output.count("compilation failed") == output.count("global atomics is wrong") == 1
    assert len(list(cli.path.glob(".sycl-e2e/evidence/*"))) == sum(min(n, 3) for n in counts)
    shown = re.findall(r"sycl-e2e replay (\S+)", output)
    assert len(shown) == 2 and all((cli.path / file).exists() for file in shown)
