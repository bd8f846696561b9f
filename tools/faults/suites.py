"""Writes planted cases as a real suite. Each run of a case adds a line to a file of its own."""

import json
import shutil
from pathlib import Path

from faults.model import Planted

KERNEL = Path(__file__).resolve().parents[2] / "tests/data/faults/faults.cl"
_LIT_CONFIG = """
import lit.formats
from sycl_e2e.lit import run_in_shards
config.name, config.suffixes, config.test_format = "s", {".test", ".c"}, lit.formats.ShTest()
run_in_shards(config, lit_config)
"""
_IN_SHELL = {
    "wrong": "exit 1",
    "flaky": "test $(wc -l <LOG) -gt 1",
    "crash": "kill -SEGV $$",
    "hang": "sleep 1000",
}
_IN_C = {
    "wrong": "1",
    "flaky": 'note("LOG") < 2',
    "crash": "(abort(), 0)",
    "hang": "sleep(1000)",
    "unbuildable": "undeclared",
}
_C_HEAD = """// RUN: gcc %s -o %t.out
// RUN: %t.out
// SPLIT: ^errors
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
long note(char *log) { FILE *f = fopen(log, "a"); fputs("\\n", f); fflush(f); return ftell(f); }
"""
_PYTHON = """
import os, time
import numpy as np
from sycl_e2e import test

@test("faults.cl", lambda p: f"sum FAULT={4 * (CASES[p.name][0] == 'unbuildable')}",
      axes={"name": CASES}, requires=lambda p: ["sg-3"] * (CASES[p.name][0] == "skip"))
def k(ctx, name):
    behaviour, bad, log = CASES[name]
    for n in ctx.subcases(n=range(3)):
        if f"n={n}" == bad[0]:
            with open(log, "a") as file:
                file.write("\\n")
        how = behaviour if f"n={n}" in bad else "pass"
        how == "crash" and os.abort()
        how == "hang" and time.sleep(1000)
        values, out = np.arange(8, dtype=np.int32), ctx.output(8, np.int32)
        ctx.launch(ctx.input(values), out, 0, global_size=8, local_size=8)
        wrong = how == "wrong" or (how == "flaky" and os.path.getsize(log) < 2)
        ctx.check(out, values.sum() + wrong)
"""


def write(folder: Path, cases: list[Planted], pieces: int) -> None:
    (suite := folder / "s").mkdir()
    (suite / "lit.cfg.py").write_text(_LIT_CONFIG)
    statements, kernels = [], {}
    for case in cases:
        log = str(folder / case.name)
        if case.kind == "whole":
            (suite / f"{case.name}.test").write_text(_script(case).replace("LOG", log))
        elif case.kind == "split":
            noted = "" if case.behaviour == "flaky" else 'note("LOG"), '
            code = f"errors += (/*{case.name}*/ {noted}{_IN_C.get(case.behaviour, '0')});\n"
            statements.append(code.replace("LOG", f"../{case.name}"))
        else:
            kernels[case.name] = case.behaviour, case.bad, log
    if statements:
        body = f"int main() {{\nint errors = 0;\n{''.join(statements)}return errors;\n}}\n"
        (suite / "split.c").write_text(_C_HEAD + body)
    if kernels:
        (suite / "test_k.py").write_text(f"CASES = {kernels}\n{_PYTHON}")
        shutil.copy(KERNEL, suite)
    (suite / "shard_config.yaml").write_text(json.dumps(_config(cases, pieces)))


def _script(case: Planted) -> str:
    if case.behaviour == "unbuildable":
        return "RUN: gcc -x c %s -o %t.out\nRUN: %t.out\n"
    needs = "REQUIRES: absent\n" * (case.behaviour == "skip")
    return f"{needs}RUN: sh -c 'echo >>LOG; {_IN_SHELL.get(case.behaviour, 'true')}'\n"


def _config(cases: list[Planted], pieces: int) -> dict[str, object]:
    entries: dict[str, list[object]] = {"known_failures": [], "quarantine": []}
    for case in cases:
        if excuse := case.excuse:
            entry = {"case": f"*{case.name}*", "reason": "planted"}
            more = {"tracker": "t", "date": "2100-01-01", "rate": 0.5}
            scope = {"failure": excuse.failure, "subcase": excuse.subcase}
            entries[excuse.key].append(entry | scope | (more if excuse.key == "quarantine" else {}))
    return {**entries, "tests": [{"match": "*", "shards": pieces or None}]}
