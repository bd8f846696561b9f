"""A suite in intel/llvm's dialect, given by its folder. A copy of it gets `configure_sycl`."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

from msgspec.structs import asdict

from benchmarks.measure import Options, show
from benchmarks.scripts import SYCL
from sycl_e2e.model.cuts import UnsafeSplitError
from sycl_e2e.store import config_file
from sycl_e2e.suites.lit import splitting

_FOLDERS = ("Reduction", "GroupAlgorithm", "SubGroup", "AtomicRef")
_FAULT = b', (__builtin_printf("fault %d;\\n"), __builtin_exit(1));'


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
    """For how many tests of four folders of --suite a cut is found. Nothing is compiled."""
    suite, reasons = _copy(options), Counter[str]()
    tests = [test for folder in _FOLDERS for test in (suite / folder).rglob("*.cpp")]
    for test in tests:
        try:
            splitting.cuts(test)
        except UnsafeSplitError as reason:
            reasons[str(reason)] += 1
    for why, count in reasons.most_common():
        print(f"  {count:4}  {why}")
    show(f"share of {len(tests)} with a cut", [1 - reasons.total() / len(tests)], at_least=0.7)


def pieces(options: Options) -> None:
    """Splits each --slow test of --suite. The first three over a minute then get faults."""
    suite, longest, more, caught = _copy(options), list[float](), list[float](), list[float]()
    for test in options.slow:
        done = _ours("split", suite / test, "-j1", "--pieces", options.pieces, "--json")
        print(f"  {done.stderr.partition('Wrote ')[0].strip()}", flush=True)
        for proof in json.loads(done.stdout).values():
            if (whole := proof["whole_seconds"]) > 60:
                longest.append(max(proof["piece_seconds"]) / whole)
                more.append(sum(proof["piece_seconds"]) / whole - 1)
                caught += _caught(suite, test) if len(longest) <= 3 else []
    if not longest:
        sys.exit("no test that --slow names was split and takes over a CPU minute")
    show(f"longest piece / whole, in {len(longest)} tests", longest, at_most=1 / 3)
    show("more work", more, at_most=0.4)
    show(f"share of {len(caught)} faults that were caught", [sum(caught) / len(caught)], at_least=1)


def _caught(suite: Path, test: str) -> list[bool]:
    """Plants a fault after the call of each case. Each must fail one case, under its own number."""
    config, name = suite / "shard_config.yaml", f"s :: {test}"
    cut = config_file.load(config).cuts[name]
    split = splitting.find(suite / test, None, cut)
    assert split
    sound = text = split.files[split.host]
    for number, (_, end) in reversed(list(enumerate(split.statements.values()))):
        end -= text[end - 1 : end] == b"}"  # a block gets it as its last statement
        call = text[:end].removesuffix(b";") if text[end : end + 1] != b"}" else text[:end] + b"0"
        text = call + _FAULT % number + text[end:]
    split.host.write_bytes(text)
    with config_file.editing(config) as document:  # the edit has outdated the cut
        same = (c for c in splitting.cuts(suite / test) if c.function == cut.function)
        document["cuts"][name] = asdict(next(same))
    _ours("run", suite / test, "-j1", "-o", "faults.json")
    split.host.write_bytes(sound)
    results = json.loads(Path("faults.json").read_text())["tests"]
    seen = [set(re.findall(r"fault (\d+);", r["output"])) for r in results if r["code"] == "FAIL"]
    found = [{str(number)} in seen for number in range(len(split.statements))]
    print(f"    {sum(found)} of {len(found)} faults were caught", flush=True)
    return found


def dialect(options: Options) -> None:
    """How many tests of --suite use what the dialect lacks. Nothing is compiled."""
    suite = _copy(options)
    listing = _ours("list", suite)
    tests = {line.partition("::")[2].partition("::")[0] for line in listing.stdout.splitlines()}
    lacks = re.findall(r"s :: (\S+): (.*)", listing.stderr)
    for what, count in Counter(what for _, what in lacks).most_common():
        print(f"  {count:4}  {what}")
    show(f"share of {len(tests)} tests", [len(dict(lacks)) / len(tests)], at_most=0.02)
    # With --no-execute a test is either expanded in full, or is skipped and must say why.
    os.environ["LIT_OPTS"] = "--no-execute"
    _ours("run", suite, "-j1", "-o", "dry.json")
    del os.environ["LIT_OPTS"]
    results = json.loads(Path("dry.json").read_text())["tests"]
    print(f"  {dict(Counter(result['code'] for result in results))}")
    silent = [r for r in results if r["code"] == "UNSUPPORTED" and not r["output"].strip()]
    show("skipped with no reason", [len(silent) + len(tests) - len(results)], at_most=0)
