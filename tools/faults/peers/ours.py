"""Runs a suite with sycl-e2e, and reads its records."""

import json
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

import yaml

from faults.peers.commands import Act, call, environment, read_log
from faults.peers.own import HANG_SECONDS
from faults.peers.suite import Suite

GREEN = ("UNSUPPORTED", "PASS", "FLAKYPASS", "XFAIL", "QUARANTINED")
_BEST_TO_WORST = (*GREEN, "SKIPPED", "XPASS", "TIMEOUT", "FAIL", "UNRESOLVED")
_ANY_FAILURE = ["wrong result", "build error", "crash", "timeout"]


class _PlainDumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


@dataclass
class Plan:
    """How sycl-e2e is to run the suite."""

    workers: int = 1
    partitions: int = 1
    retries: int = 0
    isolate: str = ""
    allow_empty: bool = False
    excuse: str = ""  # known_failures, quarantine, baseline, or baseline at merge
    excused: list[str] = field(default_factory=list)  # cases that fail


@dataclass
class Result:
    verdict: str
    output: str


@dataclass
class Run:
    """What sycl-e2e said. `codes` are from `run`, and `code` is from `merge` if it was called."""

    code: int = 0
    codes: list[int] = field(default_factory=list)
    output: str = ""
    header: str = ""  # what `run` printed before its first result
    results: dict[str, Result] = field(default_factory=dict)
    log: list[Act] = field(default_factory=list)

    @property
    def counts(self) -> Counter[str]:
        return Counter(act.name for act in self.log if act.what != "outside")

    @property
    def left_cases_unrun(self) -> bool:
        return any(result.verdict == "SKIPPED" for result in self.results.values())


def make_baseline(suite: Suite, root: Path, plan: Plan) -> bool:
    """Write a baseline beside `root` from a first run. Return whether sycl-e2e could do so."""
    run(suite, root, Plan(retries=plan.retries, isolate=plan.isolate), [])
    command = ["sycl-e2e", "baseline", ".state/1.json", "-o", "../baseline.txt"]
    return call(command, root, environment(suite, root)).code == 0


def drop_unresolved(root: Path, skipped: list[str], suite: Suite) -> set[str]:
    """Take the UNRESOLVED lines out of the baseline beside `root`, and return their cases.

    They stand for refusals and for failures outside the cases, which must stay red. A case that
    the own runner has `skipped` is listed as a skip instead.
    """
    baseline = root.parent / "baseline.txt"
    lines = []
    dropped = set()
    for line in baseline.read_text().splitlines():
        if not line.startswith("UNRESOLVED "):
            lines.append(line)
            continue
        name = line.split(maxsplit=2)[2].removeprefix(_id_prefix(suite))
        dropped.add(name)
        if name in skipped:
            lines.append(line.replace("UNRESOLVED", "UNSUPPORTED", 1))
    baseline.write_text("\n".join(lines))
    return dropped


def run(suite: Suite, root: Path, plan: Plan, names: list[str]) -> Run:
    """Run each partition and merge them. File each result under one of the own runner's `names`."""
    suite.write(root)
    _write_config(suite, root, plan)
    env = environment(suite, root)
    ran = Run()
    records = [f".state/{part}.json" for part in range(1, plan.partitions + 1)]
    for part, record in enumerate(records, 1):
        ended = call(_command(suite, plan, part, record), root, env)
        ran.codes.append(ended.code)
        ran.output += ended.output
        ran.header += re.split(r"(?m)^(?:[A-Z]+: |Testing Time)", ended.output)[0]
        if (root / record).exists():
            _read_record(ran, root / record, _id_prefix(suite), names)
    ran.code = max(ran.codes, key=abs)
    if ran.code in (0, 1) and (plan.partitions > 1 or plan.excuse == "baseline at merge"):
        command = ["sycl-e2e", "merge", *records]
        if plan.excuse.startswith("baseline"):
            command.append("--baseline=../baseline.txt")
        ended = call(command, root, env)
        ran.code = ended.code
        ran.output += ended.output
    ran.log = [replace(act, name=_own_name(act.name, names)) for act in read_log(root)]
    return ran


def _command(suite: Suite, plan: Plan, part: int, record: str) -> list[str]:
    command = ["sycl-e2e", "run", f"-j{plan.workers}", f"--record={record}"]
    if suite.kind in ("gtest", "catch2"):
        command.append(f"--{suite.kind}={suite.paths[0]}")
    else:
        command += suite.paths
    if plan.partitions > 1:
        command.append(f"--partition={part}/{plan.partitions}")
    if plan.retries:
        command.append(f"--max-retries-per-test={plan.retries}")
    if plan.isolate:
        command.append(f"--isolate={plan.isolate}")
    if "no config" in suite.traits:  # If the built-in suite is chosen by mistake, do not run it.
        command.append("--filter=^(tests/|checks/|vendor/|test_top|.site/)")
    if plan.allow_empty:
        command.append("--allow-empty-runs")
    if plan.excuse == "baseline":
        command.append("--baseline=../baseline.txt")
    if suite.hangs:
        command.append(f"--timeout={HANG_SECONDS}")
    if suite.flags:
        command += ["--", *suite.flags]
    return command


def _id_prefix(suite: Suite) -> str:
    """Return what an id has before the name that the own runner gives the case."""
    if suite.kind in ("gtest", "catch2"):
        return f"{suite.paths[0]}::"
    if suite.kind == "ctest":
        return "p :: "
    return ""


def _write_config(suite: Suite, root: Path, plan: Plan) -> None:
    if "no config" in suite.traits and not plan.excuse:
        return
    config: dict[str, object] = {"version": 1}
    if plan.excuse in ("known_failures", "quarantine"):
        entry: dict[str, object] = {"reason": "planted", "failure": _ANY_FAILURE}
        if plan.excuse == "quarantine":
            entry |= {"exact": True, "tracker": "BUG-1", "date": "2026-01-01", "rate": 0.5}
        ids = [_id_prefix(suite) + name for name in plan.excused]
        config[plan.excuse] = [entry | {"case": case} for case in ids]
    if suite.kind == "ctest":
        config["suites"] = ["build"]
    (root / "shard_config.yaml").write_text(yaml.dump(config, Dumper=_PlainDumper))


def _read_record(ran: Run, record: Path, prefix: str, names: list[str]) -> None:
    """Add the record's cases to the results. Of cases with one name, keep the worst."""
    for case in json.loads(record.read_text())["cases"]:
        name = _own_name(case["id"].removeprefix(prefix), names)
        attempts = [*case.get("earlier", ()), case]
        output = "\n".join(attempt.get("output", "") for attempt in attempts)
        results = [Result(case["verdict"], output)]
        if name in ran.results:
            results.append(ran.results[name])
        ran.results[name] = max(results, key=lambda result: _BEST_TO_WORST.index(result.verdict))


def _own_name(name: str, names: list[str]) -> str:
    """Return `name` without the number or tags that sycl-e2e may add to tell namesakes apart."""
    bare = re.sub(r"( ?[#~@]\d+| ?\(\d+\)| \[.*\])$", "", name)
    if name not in names and bare in names:
        return bare
    return name
