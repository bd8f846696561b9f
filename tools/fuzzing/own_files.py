"""Damages the files that users keep beside their tests: baselines, costs of builds and configs."""

import copy
import datetime
import random
import re
from pathlib import Path
from typing import Any

from fuzzing import damage
from fuzzing.campaign import Target
from sycl_e2e.errors import UsageError
from sycl_e2e.listing import config
from sycl_e2e.model.ids import CaseId
from sycl_e2e.store import baseline_file, build_file
from sycl_e2e.suites.binaries.config import ProgramKeys

BASELINE = """# sycl-e2e baseline, version 1
CRASH cuda:gpu:0 s :: a.cpp::Sum<int>(1, 2)
FAIL cuda:gpu t.py::sum/half
UNSUPPORTED * "t.py::a name with\\na break "
# A comment.
device cuda:gpu
passed 0123abcd,89abcdef t.py
passed 00000000 s :: folder/
"""
BUILDS: dict[str, Any] = {
    "version": 1,
    "builds": {
        "steps": {"sums": {"sums.dir/a.cpp.o": 1.5, "sums": 0.25}, "": {"made.h": 0.0}},
        "promises": {"p :: sums": 2.0},
        "inputs": {
            "files": ["a.cpp", "a.h", "b.cpp", "c.h"],
            "targets": {"sums": {"files": "0-1 3", "digest": "ab12"}},
        },
    },
}
CONFIGS = [
    """# The programs.
version: 1
by_case: true  # beside a value
launchers: [valgrind, "env"]
gtest: [build/sums]
opencl_cts:
  - quick.csv
harnesses:
  - programs: [build/check_*]
    listing: [--list]
    name_pattern: '^(?P<name>\\w+)$'
    run: ["--only={cases}"]
    separator: ","
    variables: {RESULTS: "{file}"}
    results: json
    json: {cases: run.tests, passed: [good]}
    lines:
      begin: '^RUN (?P<name>.+)'

changes:
  - {paths: [docs/*], affect: []}
joins:
  # Above an entry.
  "s :: a.cpp": {digest: "0123", group: ab, seconds: 5.5}
  s::b.cpp:
    digest: f3c8
    alone: it is about linking
""",
    """---
timeout: 1e2
tests:
  - &slow {match: "*sum*", timeout: 600, split: "a|b"}
  - <<: *slow
    tags: [a,  # inside brackets
      b]
known_failures:
  - case: [a, 'b # no comment']
    reason: |  # beside a text
      One line.

      # Another.
    failure: crash
quarantine:
- case: t.py::sum
  reason: >-
    Rare
  tracker: !!str 12
  date: 2026-01-31
  rate: 0.01
max_shards: {cuda: 2}
# The end.
""",
]
_YAML_WORDS = [
    *("&a ", "*a ", "&a.b ", "*slow", "<<: ", "? ", "- ", ": ", "!!str ", "!!binary ", "!x ", "~"),
    *("---\n", "...\n", "%YAML 1.1\n---\n", "%YAML 1.3\n---\n", "%TAG ! x\n", "|+\n", ">2\n", "  "),
    *("[", "{", "(", " # c", ".nan", "0x_", "1_", "no", "2026-13-01", '"\\U99999999"'),
    "a{9999999999}",
]
_TEXTS = [
    "a",
    "no",
    "1e3",
    "0o7",
    "~",
    "a: b",
    " a",
    "a #b",
    "*",
    "<<",
    "a\nb",
    "\x85",
    "\xe9",
    "=",
]


def _written(data: bytes) -> Path:
    Path("input").write_bytes(data)
    return Path("input")


def _check_baseline(data: bytes) -> bool:
    try:
        baseline = baseline_file.load(_written(data))
    except UsageError:
        return False
    again = baseline_file.load(_written(baseline_file.encode(baseline)))
    assert again == baseline and again.digest() == baseline.digest()
    return True


def _check_builds(data: bytes) -> bool:
    path = _written(data)
    try:
        builds = build_file.load(path)
    except UsageError:
        return False
    inputs = builds.inputs.by_target()
    assert builds.inputs.of(inputs).by_target() == inputs
    build_file.save(path, builds)
    assert build_file.load(path) == builds
    return True


def _check_config(data: bytes) -> bool:
    try:
        loaded = config.load(_written(data))
    except UsageError:
        return False
    loaded.rule(CaseId("s :: sum.cpp"))
    for description in loaded.keys_of(ProgramKeys).harnesses:
        description.fault()
    return True


def _check_config_editing(data: bytes) -> bool:
    """Check that any config that loads can be changed, and keeps its other values and comments."""
    path = _written(data)
    try:
        config.load(path)
    except UsageError:
        return False
    with config.editing(path) as document:
        _edit(document, random.Random(data))
        wanted = copy.deepcopy(document)
    rewritten = path.read_bytes()
    with config.editing(path) as document:
        assert document == wanted
    for comment in re.findall(rb"(?m)^# The \w+\.$", data):
        assert comment in rewritten or not data.isascii() or b'"' in data, comment
    return True


def _edit(document: dict[str, Any], rng: random.Random) -> None:
    """Make a change such as `join` or `quarantine` makes, and perhaps remove a key."""
    if document and rng.random() < 0.3:
        del document[rng.choice(list(document))]
    name, text = rng.choice(_TEXTS), rng.choice(_TEXTS)
    if rng.random() < 0.5:
        document["joins"] = (document.get("joins") or {}) | {name: {"digest": text}}
    else:
        entry = {"case": name, "reason": text, "tracker": text, "rate": 1e-05}
        dated = entry | {"date": datetime.date(2026, 2, 1)}
        document["quarantine"] = [*(document.get("quarantine") or []), dated]


TARGETS = [
    Target("baseline", damage.of_text([BASELINE], ['"', "passed ", "XFAIL "]), _check_baseline),
    Target("shard-builds", damage.of_json([BUILDS], ["3-0", "0-9", "1--1", "-"]), _check_builds),
    Target("config", damage.of_text(CONFIGS, _YAML_WORDS), _check_config),
    Target("config-editing", damage.of_text(CONFIGS, _YAML_WORDS), _check_config_editing, 0.3),
]
