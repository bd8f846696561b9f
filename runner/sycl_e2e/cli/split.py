"""`sycl-e2e split`: find where a slow test can be cut, prove the cut, and store it."""

import dataclasses
import json
import os
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import asdict, replace

from sycl_e2e.cli import requests
from sycl_e2e.engine.coordinator import Coordinator, Request
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.listing.project import writable
from sycl_e2e.listing.selection import select
from sycl_e2e.model.config import Rule
from sycl_e2e.model.cuts import Cut, Splitter, UnsafeSplitError
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.reports.console import say
from sycl_e2e.store import config_file, files

_CLEARLY_SHORTER = 0.75
_CUTS_TRIED = 2  # each costs more than a run of the whole


class Proof(NamedTuple):
    """A cut that has held. Seconds are CPU time, which other work on the machine leaves alone."""

    cut: Cut
    cases: int
    evidence: str
    whole_seconds: float
    piece_seconds: list[float]

    def __str__(self) -> str:
        whole, pieces = self.whole_seconds, self.piece_seconds
        return (
            f"{self.cases} cases in {self.cut.function}, which {self.evidence}. The longest of "
            f"{len(pieces)} pieces takes {max(pieces):.1f} of the whole's {whole:.1f} CPU seconds, "
            f"for {sum(pieces) / whole - 1:+.0%} work"
        )


def main(args: Namespace) -> int:
    catalog, cases = select(requests.selection(args))
    request = Request(requests.settings(args), requests.workers(args))
    tests = dict.fromkeys(case.test.name for case in cases)
    proofs = split(catalog, tests, request, args.pieces, quiet=args.json)
    if args.json:
        say(json.dumps({n: p._asdict() | {"cut": asdict(p.cut)} for n, p in proofs.items()}))
    return int(len(proofs) < len(tests))


def split(
    catalog: Catalog, tests: Iterable[CaseId], request: Request, pieces: int, *, quiet: bool = False
) -> dict[CaseId, Proof]:
    """Stores each cut as soon as it has held, and says why for the tests that have none."""
    proofs, stream = {}, sys.stderr if quiet else sys.stdout
    for name in tests:
        with tempfile.TemporaryDirectory(prefix="sycl-e2e-") as folder:
            observed = replace(request.settings, observe=folder)
            prover = _Prover(catalog, name, dataclasses.replace(request, settings=observed))
            try:
                proofs[name] = prover.prove(pieces)
                say(f"{name} is split: {proofs[name]}.", stream)
            except UnsafeSplitError as reason:
                say(f"{name} is not split: {reason}", stream)
        if name in proofs or name in catalog.project.config.cuts:
            path = writable(catalog.project).config_path
            with files.locked(path.parent), config_file.editing(path) as document:
                cuts = document["cuts"] = document.get("cuts") or {}
                if name in proofs:
                    cuts[str(name)] = asdict(proofs[name].cut)
                else:
                    cuts.pop(name, None)
            say(f"Wrote {os.path.relpath(path)}.", stream)
    return proofs


class _Prover:
    """Runs one test whole, and then in the pieces of each cut until one holds."""

    def __init__(self, catalog: Catalog, name: CaseId, request: Request) -> None:
        self._catalog, self._name, self._request = catalog, name, request

    def prove(self, pieces: int) -> Proof:
        suite, (first, *_) = self._catalog.tests[self._name]
        if not isinstance(suite, Splitter):
            raise UnsafeSplitError("only a C++ test with RUN lines can be")
        cuts, reasons = suite.cuts(first.test)[:_CUTS_TRIED], []
        whole_seconds = sum(self._seconds(self._listed({}, 1), "the whole", {Verdict.PASS}))
        for cut in cuts:
            try:
                catalog = self._listed({str(self._name): cut}, pieces)
                cases = catalog.tests[self._name][1]
                # This device may have no use for some statements.
                seconds = self._seconds(catalog, "a piece", {Verdict.PASS, Verdict.UNSUPPORTED})
                evidence = suite.compare(cases, self._request.settings.observe or "")
                proof = Proof(cut, len(cases), evidence, whole_seconds, seconds)
                if max(seconds) > _CLEARLY_SHORTER * whole_seconds:
                    raise UnsafeSplitError(f"it gains too little: {proof}")
                return proof
            except UnsafeSplitError as reason:
                reasons.append(f"cut in {cut.function}, {reason}")
        raise UnsafeSplitError("\n".join(reasons))

    def _listed(self, cuts: dict[str, Cut], pieces: int) -> Catalog:
        project = self._catalog.project
        rules = [*project.config.tests, Rule(str(self._name), shards=pieces)]
        config = replace(project.config, cuts=cuts, tests=rules)
        return Catalog.of(dataclasses.replace(project, config=config), self._catalog.options.params)

    def _seconds(self, catalog: Catalog, what: str, right: set[Verdict]) -> list[float]:
        """Of each shard of a run, whose verdicts must be right."""
        request = dataclasses.replace(self._request, max_failures=1)
        share = catalog.project.share(catalog.tests[self._name][1], (1, 1))
        record = Coordinator(catalog, request).run(share)
        for case in record.cases:
            if case.verdict is Verdict.SKIPPED:  # with no failure before it
                raise KeyboardInterrupt
            if case.verdict not in right:
                ending = "\n".join(case.output.strip().splitlines()[-12:])
                where = f" at `{case.variant}`" if case.variant else ""
                raise UnsafeSplitError(f"{what} is {case.verdict}{where}:\n{ending}")
        return [shard.cpu_seconds for shard in record.shards]
