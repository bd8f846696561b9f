"""A suite in intel/llvm's dialect, given by its folder. A copy of it gets `configure_sycl`."""

import json
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

from msgspec.structs import asdict

from benchmarks.measure import Options, show
from benchmarks.scripts import SYCL
from sycl_e2e.listing import config as config_file
from sycl_e2e.model.cuts import Cut, UnsafeSplitError
from sycl_e2e.store import records
from sycl_e2e.store.sources import with_headers
from sycl_e2e.suites.lit import features, splitting

_FOLDERS = ("Reduction", "GroupAlgorithm", "SubGroup", "AtomicRef")
_SHARED_HEADER = "ESIMD/esimd_test_utils.hpp"
_EDIT = ("return !ofs.bad();", "return ofs.good();")  # in write_binary_file
# The number is an argument, so that a compiler's error which quotes this text is not a catch.
_FAULT = b', (::printf("fault %%d;\\n", %d), ::exit(1));'  # icpx ignores __builtin_exit


def _copy(options: Options) -> Path:
    if not options.suite:
        sys.exit("name the suite's folder with --suite")
    shutil.copytree(options.suite, "s", ignore=shutil.ignore_patterns("Output", "shard_*"))
    Path("s/lit.cfg.py").write_text(f"config.name = 's'\n{SYCL}")
    return Path("s").resolve()


def _ours(*words: object) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(["sycl-e2e", *map(str, words)], capture_output=True, text=True)
    if done.returncode > 1:
        sys.exit(done.stderr)
    return done


def cuts(options: Options) -> None:
    """For how many tests of --suite a cut is found, and how many an edit voids. No compiling."""
    suite = _copy(options)
    tests = [test for test in sorted(suite.rglob("*.cpp")) if "Inputs" not in test.parts]
    inside = [test for test in tests if test.relative_to(suite).parts[0] in _FOLDERS]
    others = [test for test in tests if test not in inside]
    found = _best_cuts(inside)
    show(f"share of {len(inside)} in four folders", [len(found) / len(inside)], at_least=0.7)
    elsewhere = _best_cuts(others)
    show(f"share of the other {len(others)}", [len(elsewhere) / len(others)], at_least=0.28)
    _edit_shared_header(suite, found | elsewhere)


def _best_cuts(tests: list[Path]) -> dict[Path, Cut]:
    """Return the best cut of each test that has one, and print why the others have none."""
    found = {}
    reasons = Counter[str]()
    for test in tests:
        try:
            found[test] = splitting.cuts(test)[0]
        except UnsafeSplitError as reason:
            reasons[re.sub(r"line \d+ of \S+|`.*`", "...", str(reason))] += 1
    print(f"  {len(found):4}  have a cut")
    for why, count in reasons.most_common():
        print(f"  {count:4}  {why}")
    return found


def _edit_shared_header(suite: Path, found: dict[Path, Cut]) -> None:
    """Edit one little-used function of a header, and show how many cuts are then out of date."""
    header = suite / _SHARED_HEADER
    old, new = _EDIT
    if old not in header.read_text():
        sys.exit(f"{_SHARED_HEADER} has no `{old}` to edit")
    header.write_text(header.read_text().replace(old, new))
    users = [test for test in found if header in with_headers(test, [suite / "ESIMD"])]
    voided = 0
    for test in users:
        try:
            splitting.find(test, None, found[test])
        except UnsafeSplitError:
            voided += 1
    show(f"voided, of {len(users)} cuts that include {header.name}", [voided], at_most=10)


def pieces(options: Options) -> None:
    """Splits each --slow test of --suite. The goals are for tests of over a CPU minute."""
    suite, flags = _copy(options), f"-Dcxx_flags={options.cxx_flags}"
    shares: dict[str, list[list[float]]] = {"in the proof": [], "planned for 8 workers": []}
    for test in options.slow:
        done = _ours("split", suite / test, "-j1", flags)
        print(f"  {done.stdout.partition('Wrote ')[0].strip()}", flush=True)
        if done.returncode:
            continue
        runs = ([shard.cpu_seconds for shard in run.shards] for run in records.history())
        proved, (whole,) = next(runs), next(run for run in runs if len(run) == 1)
        planned = _planned(suite, test, flags, proved)
        for found, seconds in zip(shares.values(), (proved, planned), strict=True):
            found.append([piece / whole for piece in seconds])
            print(f"    {whole:.1f} s in {' '.join(f'{s:.1f}' for s in seconds)}", flush=True)
    for how, found in shares.items():
        if not found:
            sys.exit("no test that --slow names was split")
        print(f"  {len(found)} tests, {how}:")
        show("longest piece / whole", [max(test) for test in found], at_most=1 / 3)
        show("more work", [sum(test) - 1 for test in found], at_most=0.4)


def planted(options: Options) -> None:
    """Plants a fault in each case of the best cut of each --slow test of --suite."""
    suite, flags = _copy(options), f"-Dcxx_flags={options.cxx_flags}"
    if not (caught := [one for test in options.slow for one in _caught(suite, test, flags)]):
        sys.exit("name the tests with --slow")
    show(f"share of {len(caught)} faults that were caught", [sum(caught) / len(caught)], at_least=1)


def _planned(suite: Path, test: str, flags: str, proved: list[float]) -> list[float]:
    """CPU seconds of as many pieces as 8 workers would get, if they had this test alone."""
    plan = json.loads(_ours("plan", suite / test, "-j8", "--json", flags).stdout)
    if (count := len(plan["partitions"][0]["shards"])) == len(proved):
        return proved
    _pin(suite, test, count)
    if _ours("run", suite / test, "-j1", flags).returncode:
        sys.exit(f"{test} failed in {count} pieces")
    return [shard.cpu_seconds for shard in next(records.history()).shards]


def _pin(suite: Path, test: str, shards: int) -> None:
    with config_file.editing(suite / "shard_config.yaml") as document:
        document["tests"] = [{"match": test, "shards": shards}]


def _caught(suite: Path, test: str, flags: str) -> list[bool]:
    """Plants a fault after the call of each case. Each must fail one case, under its own number."""
    config, name = suite / "shard_config.yaml", f"s :: {test}"
    cut = splitting.cuts(suite / test)[0]
    split = splitting.find(suite / test, None, cut)
    assert split
    sound = text = split.files[split.host]
    for number, (_, end) in reversed(list(enumerate(split.statements.values()))):
        end -= text[end - 1 : end] == b"}"  # a block gets it as its last statement
        call = text[:end].removesuffix(b";") if text[end : end + 1] != b"}" else text[:end] + b"0"
        text = call + _FAULT % number + text[end:]
    split.host.write_bytes(b"#include <stdio.h>\n#include <stdlib.h>\n" + text)
    with config_file.editing(config) as document:  # the edit has outdated the cut
        same = (c for c in splitting.cuts(suite / test) if c.function == cut.function)
        document["cuts"] = {name: asdict(next(same))}
    _pin(suite, test, 2)
    _ours("run", suite / test, "-j1", "-o", "faults.json", flags)
    split.host.write_bytes(sound)
    results = json.loads(Path("faults.json").read_text())["tests"]
    seen = [set(re.findall(r"fault (\d+);", r["output"])) for r in results if r["code"] == "FAIL"]
    found = [{str(number)} in seen for number in range(len(split.statements))]
    print(f"  {test}: {sum(found)} of {len(found)} faults were caught", flush=True)
    return found


def dialect(options: Options) -> None:
    """How many tests of --suite use what the dialect lacks. Nothing is compiled."""
    suite = _copy(options)
    # lit's dry run expands each test in full, or else skips it and must say why.
    command = ["lit", "--no-execute", "-j1", "-o", "dry.json", str(suite)]
    dry = subprocess.run(command, capture_output=True, text=True)
    results = json.loads(Path("dry.json").read_text())["tests"]
    print(f"  {dict(Counter(result['code'] for result in results))}")
    lacks = re.findall(r"s :: (\S+): (\S+) is not implemented", dry.stderr)
    own = Path(options.suite or "", "lit.cfg.py")
    theirs = own.read_text() if own.exists() else None
    for result in results:
        name = result["name"].removeprefix("s :: ")
        lacks += [(name, result["output"])] * (result["code"] == "UNRESOLVED")
        text = (suite / name).read_text(errors="replace")
        rules = re.findall(r"\b(?:REQUIRES|UNSUPPORTED|XFAIL):(.*)", text)
        for feature in features.unknown(rules, set()):
            # One that the suite's own config never sets is false there too.
            if theirs is None or re.search(f"['\"]{re.escape(feature)}['\"]", theirs):
                lacks.append((name, feature))
    for what, count in Counter(what for _, what in lacks).most_common():
        print(f"  {count:4}  {what}")
    show(f"share of {len(results)} tests", [len(dict(lacks)) / len(results)], at_most=0.02)
    silent = [r for r in results if r["code"] == "UNSUPPORTED" and not r["output"].strip()]
    show("skipped with no reason", [len(silent)], at_most=0)
