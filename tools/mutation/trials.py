"""Runs ordinary cases on a copy of the suite, with a fault planted or without."""

import json
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mutation.catalogue import ALL, Mutant
from sycl_e2e.listing.selection import Selection, select
from sycl_e2e.model.spec import RunSpec

ROOT = Path(__file__).resolve().parents[2]
_PATIENCE, _LEAST_SECONDS = 10, 5  # a hang takes that many times as long as the slowest control


def copy_suite(folder: Path) -> None:
    ignored = shutil.ignore_patterns("cpp", "lit.*", "__*")
    shutil.copytree(ROOT / "e2e", folder / "e2e", ignore=ignored)
    shutil.copy(ROOT / "shard_config.yaml", folder)


def plant(mutant: Mutant, folder: Path) -> None:
    copy_suite(folder)
    file = folder / "e2e" / mutant.file
    pattern = r"\s+".join(map(re.escape, mutant.old.split()))  # however the lines are wrapped
    text, count = re.subn(pattern, lambda _: mutant.new, file.read_text())
    if not count:
        sys.exit(f"{mutant.name}: {mutant.file} no longer holds `{mutant.old}`")
    if file.suffix in (".cpp", ".hpp"):
        text = f"#include <sycl/group_barrier.hpp>\n{text}"
    file.write_text(text)


def cases_of(mutant: Mutant) -> list[str]:
    typed = f"(?=.*/({mutant.types})(/|$))" if mutant.types != ALL else ""
    chosen = Selection([str(ROOT / "e2e")], f"^{typed}.*{mutant.cases}", "/(plus|m.*|bit_.*)/bool/")
    return [case.id for case in select(chosen, RunSpec())[1]]


def type_of(case: str) -> str:
    return next((part for part in case.split("/") if part in ALL.split("|")), "any")


@dataclass(frozen=True)
class Trial:
    """Some cases in a copy of the suite."""

    name: str
    folder: Path
    cases: Sequence[str]
    flags: Sequence[str] = ()

    def command(self, verb: str, *words: str) -> str:
        done = subprocess.run(
            ["sycl-e2e", verb, *self.cases, "--tag=all", *words, *self.flags],
            cwd=self.folder,
            capture_output=True,
            text=True,
        )
        if done.returncode not in (0, 1):
            sys.exit(f"{self.name}: {done.stderr}")
        return done.stdout

    def results(self, *words: str) -> list[dict[str, Any]]:
        self.command("run", "-q", "-o", "results.json", *words)
        results: list[dict[str, Any]] = json.loads((self.folder / "results.json").read_text())[
            "tests"
        ]
        return results

    def control(self) -> dict[str, float]:
        """With no fault, none may fail. Gives the seconds of each that passed."""
        results = self.results()
        for case in results:
            if case["code"] not in ("PASS", "XFAIL", "UNSUPPORTED", "EXCLUDED"):
                sys.exit(
                    f"with no fault planted, {case['name']} is {case['code']}:\n{case['output']}"
                )
        return {case["name"]: case["elapsed"] for case in results if case["code"] == "PASS"}

    def killed(self, control: dict[str, float], *, hangs: bool) -> dict[str, bool]:
        """For each type, whether a case that passed the control failed for the right reason."""
        if not (seconds := [control[case] for case in self.cases if case in control]):
            sys.exit(f"{self.name}: no case ran")
        limit = [f"--timeout={max(_PATIENCE * max(seconds), _LEAST_SECONDS):.0f}"] * hangs
        by_type: dict[str, bool] = defaultdict(bool)
        for case in self.results("-j1", *limit):
            if case["code"] == "UNRESOLVED" or case["output"].startswith("compilation failed"):
                sys.exit(f"{self.name} broke the test instead:\n{case['name']}\n{case['output']}")
            if case["name"] in control:
                by_type[type_of(case["name"])] |= case["code"] == ("TIMEOUT" if hangs else "FAIL")
        return by_type
