"""Plants each fault of headers.toml in a copy of one SYCL header, and runs the suite on that."""

import argparse
import re
import shutil
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from mutation.trials import ROOT, Trial, copy_suite
from sycl_e2e.listing.selection import Selection, select
from sycl_e2e.model.spec import RunSpec
from sycl_e2e.process.machine import default_workers

_SECONDS_FOR_A_HANG = 40


@dataclass(frozen=True)
class Fault:
    name: str
    on: str
    header: str
    old: str
    new: str
    cases: str  # a regular expression for the ordinary cases to run
    fix: int | None = None
    hangs: bool = False


@dataclass(frozen=True)
class Toolchain:
    headers: Path
    flags: list[str]


def cases_of(fault: Fault) -> list[str]:
    """Return the fault's cases in the default tier, or if there is none, in any tier."""
    every_tier = select(Selection([str(ROOT / "e2e")], fault.cases, tags=["all"]), RunSpec())[1]
    by_default = [case for case in every_tier if "exhaustive" not in case.tags]
    return [case.id for case in by_default or every_tier]


def verdicts(cases: list[str], toolchain: Toolchain, fault: Fault | None) -> dict[str, str]:
    """Run cases with the fault planted, or with none. Return the verdict of each."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        copy_suite(folder)
        words = []
        if fault:
            plant(fault, toolchain.headers, folder)
            words = ["-j1", "--max-failures=1"]
            if fault.hangs:
                words.append(f"--timeout={_SECONDS_FOR_A_HANG}")
        trial = Trial(fault.name if fault else "the control", folder, cases, toolchain.flags)
        return {case["name"]: case["code"] for case in trial.results(*words)}


def plant(fault: Fault, headers: Path, folder: Path) -> None:
    """Write the faulty header where the suite in `folder` finds it before the installed one."""
    text = (headers / "sycl" / fault.header).read_text()
    if fault.old not in text:
        sys.exit(f"{fault.name}: {fault.header} does not hold `{fault.old}`")
    copy = folder / "headers/sycl" / fault.header
    copy.parent.mkdir(parents=True)
    copy.write_text(text.replace(fault.old, fault.new))
    with (folder / "shard_config.yaml").open("a") as config:
        config.write("include: [headers]\n")


def count_survivors(faults: list[Fault], toolchain: Toolchain) -> int:
    """Print what becomes of each fault. Only a case that is green without it can catch it."""
    cases = {fault: cases_of(fault) for fault in faults}
    control = verdicts(sorted(set().union(*cases.values())), toolchain, None)
    if red := [case for case, code in control.items() if code in ("FAIL", "TIMEOUT")]:
        sys.exit(f"with no fault planted, these fail: {', '.join(red)}")
    green = {case for case, code in control.items() if code in ("PASS", "XFAIL")}

    def survives(fault: Fault) -> bool:
        planted = verdicts(sorted(green.intersection(cases[fault])), toolchain, fault)
        wanted = "TIMEOUT" if fault.hangs else "FAIL"
        catchers = [case for case, code in planted.items() if code == wanted]
        result = f"caught by {catchers[0].partition('::')[2]}" if catchers else "SURVIVED"
        print(f"{fault.fix or '':>5} {fault.name:62} {result}", flush=True)
        return not catchers

    if idle := [fault.name for fault in faults if green.isdisjoint(cases[fault])]:
        sys.exit(f"no case passes with nothing planted, for: {', '.join(idle)}")
    with ThreadPoolExecutor(default_workers()) as pool:
        return sum(pool.map(survives, faults))


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/header-faults", description=__doc__)
    parser.add_argument("--only", default="", metavar="RE", help="faults whose name matches")
    parser.add_argument("--icpx", metavar="PATH", help="also the faults of icpx 2025.3")
    parser.add_argument("--cuda", action="store_true", help="also the faults of NVIDIA's path")
    args = parser.parse_args()
    bundled = Path(sys.prefix, "include")
    toolchains = {"bundled": Toolchain(bundled, [])}
    if args.cuda:
        toolchains["cuda"] = Toolchain(bundled, ["--device=cuda:gpu"])
    if args.icpx:
        compiler = Path(shutil.which(args.icpx) or args.icpx).absolute()
        headers, flag = compiler.parents[1] / "include", f"--compiler={compiler}"
        toolchains["icpx"] = Toolchain(headers, [flag])
    listed = tomllib.loads(Path(__file__).with_name("headers.toml").read_text())["fault"]
    chosen = [Fault(**entry) for entry in listed if re.search(args.only, entry["name"])]
    planted, survivors = 0, 0
    for name, toolchain in toolchains.items():
        if faults := [fault for fault in chosen if fault.on == name]:
            planted += len(faults)
            survivors += count_survivors(faults, toolchain)
    if not planted:
        parser.error("no fault is selected")
    print(f"\n{planted - survivors} of {planted} faults caught")
    return int(survivors > 0)


sys.exit(main())
