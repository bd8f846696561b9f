"""Makes a random suite from the features in `catalog/KIND.yaml`.

A suite is the feature `base` and one to three others. Features that name the same file add to it.
In any text of a feature:

- `{{a|b}}` is one of its parts, and `@NAME@` is the value drawn from the feature's `choose`.
- `@ACT@` is what a case does: `pass`, but for up to two planted acts in the whole suite.
- `@ROOT@` is the suite's folder.

A case's name tells `allowed.py` of its role: see PREREQUISITE, FIXTURE_TEST and DISCOVERED there.
"""

import functools
import json
import random
import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import yaml

from faults.peers import programs

KINDS = {"pytest": 20, "gtest": 24, "catch2": 15, "ctest": 26, "lit": 15}  # shares of the rounds


class Feature(msgspec.Struct, forbid_unknown_fields=True):
    """One thing that a tool's manual offers, as the files and flags that use it."""

    files: dict[str, str] = {}
    choose: dict[str, list[str]] = {}
    programs: dict[str, str] = {}  # the path in the suite, and the name for `programs.built`
    env: dict[str, str] = {}
    flags: list[str] = []  # for pytest
    plugins: list[str] = []  # for pytest
    paths: list[str] | None = None  # what both runners are given; the last feature's count
    refusable: list[str] = []  # names by which sycl-e2e may refuse the suite
    namesakes: list[str] = []  # names that two cases have
    shown: list[str] = []  # texts that we must show if the own runner does
    traits: list[str] = []  # see `Suite.traits`
    weight: float = 1


class Catalog(msgspec.Struct, forbid_unknown_fields=True):
    acts: dict[str, float]  # what may be planted, with weights
    features: dict[str, Feature]


@dataclass
class Suite:
    """A generated suite. These are its possible traits:

    `stops early`: its runner stops at a failure. `unordered`: its order differs from run to run.
    `stops outside`: its runner may stop at a failure outside the cases.
    `gate`: the whole run has a verdict. `stateful end`: that verdict depends on state.
    `hangs once`: a case needs a timeout. `no config`: sycl-e2e gets none, unless for an excuse.
    """

    kind: str
    features: list[str]
    planted: list[str] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    programs: dict[str, str] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    flags: list[str] = field(default_factory=list)
    plugins: list[str] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)
    refusable: list[str] = field(default_factory=list)
    namesakes: list[str] = field(default_factory=list)
    shown: list[str] = field(default_factory=list)
    traits: list[str] = field(default_factory=list)

    @property
    def hangs(self) -> bool:
        return "hang" in self.planted or "hangs once" in self.traits

    def add(self, feature: Feature) -> None:
        for path, text in feature.files.items():
            self.files[path] = self.files.get(path, "") + text
        self.programs |= feature.programs
        self.env |= feature.env
        self.flags += [flag for flag in feature.flags if flag]
        self.plugins += feature.plugins
        self.refusable += feature.refusable
        self.namesakes += feature.namesakes
        self.shown += feature.shown
        self.traits += feature.traits
        if feature.paths is not None:
            self.paths = [path for path in feature.paths if path]

    def write(self, root: Path) -> None:
        """Replace the folder `root` with a copy of the suite in which nothing has run."""
        shutil.rmtree(root, ignore_errors=True)
        state = root / ".state"
        state.mkdir(parents=True)
        for name in ("log", "events", "spent", "left_out"):
            (state / name).touch()
        shutil.copy(programs.SUPPORT / "act.sh", state / "act")
        for name, text in self.files.items():
            path = root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if self.kind == "pytest" and path.suffix == ".py" and text:
                text = "import os, sys, pytest\nfrom peers_acts import act, outside\n" + text
            path.write_text(text.replace("@ROOT@", str(root)))
            if text.startswith("#!"):
                path.chmod(0o755)
        for name, program in self.programs.items():
            shutil.copy(programs.built(program), root / name)
            with (root / f"{name}.cases").open("a") as cases:
                cases.write(f"set state {state}\n")


@functools.cache
def catalog(kind: str) -> Catalog:
    text = (Path(__file__).parent / "catalog" / f"{kind}.yaml").read_text()
    return msgspec.convert(yaml.safe_load(text), Catalog)


def generate(kind: str, rng: random.Random, only: list[str]) -> Suite:
    """Return a random suite. If `only` names features, it has those and no others."""
    features = catalog(kind).features
    names = [name for name in features if name != "base"]
    weights = [features[name].weight for name in names]
    drawn = rng.choices(names, weights, k=rng.choice([1, 1, 2, 2, 3]))
    suite = Suite(kind, list(dict.fromkeys(only or drawn)))
    for name in ["base", *suite.features]:
        suite.add(_make_choices(features[name], rng))
    _plant(suite, rng)
    if suite.flags and "pytest.ini" in suite.files and rng.random() < 0.5:
        suite.files["pytest.ini"] += f"addopts = {' '.join(suite.flags)}\n"
        suite.flags = []
    return suite


def _make_choices(feature: Feature, rng: random.Random) -> Feature:
    text = msgspec.json.encode(feature).decode()
    for name, values in feature.choose.items():
        text = text.replace(f"@{name}@", json.dumps(rng.choice(values))[1:-1])
    text = re.sub(r"\{\{(.*?)\}\}", lambda match: rng.choice(match[1].split("|")), text)
    return msgspec.json.decode(text, type=Feature)


def _plant(suite: Suite, rng: random.Random) -> None:
    """Replace each `@ACT@` in the suite's files."""
    acts = catalog(suite.kind).acts
    places = sum(text.count("@ACT@") for text in suite.files.values())
    count = min(places, rng.choice([0, 0, 0, 1, 1, 1, 1, 1, 2, 2]))
    suite.planted = rng.choices(list(acts), list(acts.values()), k=count)
    filling = suite.planted + ["pass"] * (places - count)
    rng.shuffle(filling)
    for path, text in suite.files.items():
        suite.files[path] = re.sub("@ACT@", lambda _: filling.pop(), text)
