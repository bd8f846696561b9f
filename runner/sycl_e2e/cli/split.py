"""`sycl-e2e split`: find where a slow test can be cut, prove the cut, and store it."""

import dataclasses
import json
import os
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import asdict, replace

from sycl_e2e.cli import specs
from sycl_e2e.engine.coordinator import Coordinator
from sycl_e2e.errors import UsageError
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.listing.config import editing
from sycl_e2e.listing.project import writable
from sycl_e2e.listing.selection import select
from sycl_e2e.model.config import Rule
from sycl_e2e.model.cuts import Cut, Observation, Splitter, UnsafeSplitError
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.process.stopping import StopReason
from sycl_e2e.reports.console import say
from sycl_e2e.results.record import Record
from sycl_e2e.store import files

_CLEARLY_SHORTER = 0.75
_DEAREST_SECOND = 1.5  # the seconds of work that a cut may add for each second that it saves
_CUTS_TRIED = 2  # each costs more than a run of the whole


class Proof(NamedTuple):
    """A cut that has held."""

    cut: Cut
    cases: int
    evidence: str
    clock: str  # CPU or wall
    whole_seconds: float
    piece_seconds: list[float]
    added_seconds: float  # of work: see `_added_seconds`

    def check_gain(self) -> None:
        """Raise UnsafeSplitError if the split saves too little time, or adds too much work."""
        longest = max(self.piece_seconds)
        if longest > _CLEARLY_SHORTER * self.whole_seconds:
            raise UnsafeSplitError(f"it gains too little: {self}")
        saved = self.whole_seconds - longest
        if self.added_seconds > _DEAREST_SECOND * saved:
            advice = ""
            if len(self.piece_seconds) > 2:
                advice = ". Fewer --pieces would add less"
            raise UnsafeSplitError(
                f"it adds {self.added_seconds:.1f} seconds to save {saved:.1f}, which is "
                f"over {_DEAREST_SECOND:g} times as many: {self}{advice}"
            )

    def __str__(self) -> str:
        whole, pieces = self.whole_seconds, self.piece_seconds
        return (
            f"{self.cases} cases in {self.cut.function}, which {self.evidence}. The longest of "
            f"{len(pieces)} pieces takes {max(pieces):.1f} of the whole's {whole:.1f} "
            f"{self.clock} seconds, for {sum(pieces) / whole - 1:+.0%} work"
        )


class _NoProofError(UnsafeSplitError):
    """The whole did not pass, which says nothing against a cut."""


def main(args: Namespace) -> int:
    if not args.targets:
        raise UsageError("name the tests to split; `sycl-e2e plan` says which are worth it")
    catalog, cases = select(specs.selection(args), specs.spec(args))
    tests = dict.fromkeys(case.test.name for case in cases)
    proofs = split(catalog, tests, args.pieces, quiet=args.json)
    if args.json:
        say(json.dumps({n: p._asdict() | {"cut": asdict(p.cut)} for n, p in proofs.items()}))
    return int(len(proofs) < len(tests))


def split(
    catalog: Catalog,
    tests: Iterable[CaseId],
    pieces: int = 4,
    *,
    quiet: bool = False,
) -> dict[CaseId, Proof]:
    """Find where each C++ test can be split into cases, and write that place to the config.

    Check each split by running the test whole, and then in the given number of `pieces`. Return the
    proofs by test, and print why any other test is not split. With `quiet`, print to standard
    error.
    """
    catalog.project = writable(catalog.project)
    proofs = {}
    stream = sys.stderr if quiet else sys.stdout
    for name in tests:
        refuted = False
        with tempfile.TemporaryDirectory(prefix="sycl-e2e-") as folder:
            prover = _Prover(catalog, name, Observation(folder))
            try:
                proofs[name] = prover.prove(pieces)
                say(f"{name} is split: {proofs[name]}.", stream)
            except UnsafeSplitError as reason:
                say(f"{name} is not split: {reason}", stream)
                refuted = not isinstance(reason, _NoProofError)
        if name in proofs or (refuted and name in catalog.project.config.cuts):
            _store(catalog.project.config_path, name, proofs.get(name))
            say(f"Wrote {os.path.relpath(catalog.project.config_path)}.", stream)
    return proofs


def _store(config_path: Path, test: CaseId, proof: Proof | None) -> None:
    """Write to the config where a test is split. If `proof` is None, remove the test's entry."""
    with files.locked(config_path.parent), editing(config_path) as document:
        cuts = document["cuts"] = document.get("cuts") or {}
        if proof:
            cuts[str(test)] = asdict(proof.cut)
        else:
            cuts.pop(test, None)


class _Prover:
    """Runs one test whole, and then in the pieces of each cut until one holds."""

    def __init__(self, catalog: Catalog, name: CaseId, observation: Observation) -> None:
        self._catalog = catalog
        self._name = name
        self._observation = observation
        self._spec = replace(catalog.spec, max_failures=1, is_trial=True).with_option(observation)

    def prove(self, pieces: int) -> Proof:
        """Run the test whole, and then split into that many `pieces` at each likely place in turn.

        Return the proof of the first split that does the same as the whole test and saves time.
        Raise `UnsafeSplitError` if there is none.
        """
        suite = self._catalog.suite_of(self._name)
        if not isinstance(suite, Splitter):
            raise UnsafeSplitError("only a C++ test with RUN lines can be")
        cuts = suite.cuts(self._catalog.test(self._name))[:_CUTS_TRIED]
        reasons = []
        try:
            whole = self._run(self._listed({}, 1), "the whole", {Verdict.PASS})
        except UnsafeSplitError as reason:
            raise _NoProofError(reason) from None
        # Other work on the machine leaves CPU time alone, but a test may mostly wait for a GPU.
        clock = "CPU"
        if _running_seconds(whole) > 2 * sum(_seconds(whole, "CPU")):
            clock = "wall"
        for cut in cuts:
            try:
                catalog = self._listed({str(self._name): cut}, pieces)
                cases = catalog.tests[self._name]
                # This device may have no use for some statements.
                record = self._run(catalog, "a piece", {Verdict.PASS, Verdict.UNSUPPORTED})
                evidence = suite.compare(cases, self._observation.folder)
                times = sum(_seconds(whole, clock)), _seconds(record, clock)
                added = _added_seconds(whole, record, clock)
                proof = Proof(cut, len(cases), evidence, clock, *times, added)
                proof.check_gain()
                return proof
            except UnsafeSplitError as reason:
                reasons.append(f"cut in {cut.function}, {reason}")
        raise UnsafeSplitError("\n".join(reasons))

    def _listed(self, cuts: dict[str, Cut], pieces: int) -> Catalog:
        """Return a new catalog in which the test is split at `cuts` and built in `pieces` parts.

        `cuts` is keyed by the test's name, and is empty for the whole test. No file is changed.
        """
        project = self._catalog.project
        rules = [*project.config.tests, Rule(str(self._name), shards=pieces)]
        config = replace(project.config, cuts=cuts, tests=rules)
        return Catalog.of(dataclasses.replace(project, config=config), self._spec)

    def _run(self, catalog: Catalog, what: str, right: set[Verdict]) -> Record:
        """Run the cases that `catalog` lists for the test being split, and return the run's record.

        Raise `UnsafeSplitError` if a case's verdict is not among the `right` ones. `what` is the
        subject of that error's message: "the whole" or "a piece".
        """
        share = catalog.project.share(catalog.tests[self._name], (1, 1))
        coordinator = Coordinator(catalog)
        record = coordinator.run(share)
        if coordinator.stop.reason not in (None, StopReason.MAX_FAILURES):
            raise KeyboardInterrupt
        for case in record.cases:
            if case.verdict not in right:
                ending = "\n".join(case.output.strip().splitlines()[-12:])
                where = f" at `{case.variant}`" if case.variant else ""
                raise UnsafeSplitError(f"{what} is {case.verdict}{where}:\n{ending}")
        if record.problems:
            raise UnsafeSplitError(f"{what} has a problem: {record.problems[0]}")
        return record


def _added_seconds(whole: Record, pieces: Record, clock: str) -> float:
    """Return how many more CPU seconds the run of a test's `pieces` took than that of the `whole`.

    If `clock` is "wall", return the added running time instead when that is larger.
    """
    added = sum(_seconds(pieces, "CPU")) - sum(_seconds(whole, "CPU"))
    if clock == "wall":
        return max(added, _running_seconds(pieces) - _running_seconds(whole))
    return added


def _running_seconds(record: Record) -> float:
    """Return the wall-clock of a run's cases, without their compilation."""
    return sum(case.seconds - case.compile_seconds for case in record.cases)


def _seconds(record: Record, clock: str) -> list[float]:
    """Return the time of each shard of a run, on the "CPU" or the "wall" clock."""
    if clock == "CPU":
        return [shard.cpu_seconds for shard in record.shards]
    return [shard.wall_seconds for shard in record.shards]
