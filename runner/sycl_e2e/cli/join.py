"""`sycl-e2e join`: find the small tests that can share a build, prove that, and store it."""

import json
import os
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from sycl_e2e.cli import specs
from sycl_e2e.cli.join_proof import Finding, Prover
from sycl_e2e.errors import UsageError
from sycl_e2e.listing import config as config_file
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.listing.project import writable
from sycl_e2e.listing.selection import select
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.joins import Join, Joiner, NotJoinableError
from sycl_e2e.reports.console import say, table
from sycl_e2e.scheduling.partitions import parse_partition
from sycl_e2e.store import files
from sycl_e2e.text import counted

_TESTS_PER_WORKER = 12  # in one step of a proof; an interruption loses at most one step


def main(args: Namespace) -> int:
    if not args.targets:
        raise UsageError("name the tests to join, such as the folder of a lit suite")
    catalog, cases = select(specs.selection(args), specs.spec(args))
    tests = list(dict.fromkeys(case.test.name for case in cases))
    joining = Joining(catalog, quiet=args.json)
    if args.add:
        joining.add_from(args.add, tests)
    else:
        number, count = parse_partition(args.partition)
        # Runs of neighbours, as tests of one folder are often alike.
        tests = sorted(tests)[len(tests) * (number - 1) // count : len(tests) * number // count]
        joining.prove(tests, again=args.again)
    if args.json:
        say(json.dumps({name: msgspec.to_builtins(joining.joins.get(name)) for name in tests}))
    else:
        joining.print_summary(tests)
    return 0


class Joining:
    """Proves tests in steps, and stores the findings of each step in the config."""

    def __init__(self, catalog: Catalog, *, quiet: bool = False) -> None:
        if catalog.spec.params.get("test-mode", "full") != "full":
            raise UsageError("a proof builds and runs each test, so leave out -D test-mode")
        catalog.project = writable(catalog.project)
        self._catalog = catalog
        self._stream = sys.stderr if quiet else sys.stdout
        self.joins = dict(catalog.project.config.joins)
        self._not_stored: dict[CaseId, str] = {}  # reasons that hold only here

    def prove(self, tests: Sequence[CaseId], *, again: bool = False) -> None:
        """Prove the tests that have no finding for their present text, or with `again` all."""
        candidates = self._candidates(tests, again=again)
        waiting = sorted(candidates, key=lambda name: (candidates[name], name))
        step = _TESTS_PER_WORKER * self._catalog.spec.workers
        for start in range(0, len(waiting), step):
            some = waiting[start : start + step]
            say(f"Proving tests {start + 1} to {start + len(some)} of {len(waiting)}", self._stream)
            prover = Prover(
                self._catalog, some, [j.seconds for j in self.joins.values() if j.group]
            )
            try:
                self._keep(prover.prove())
            except KeyboardInterrupt:
                files.note(f"interrupted; the same command goes on from test {start + 1}")
                raise

    def add_from(self, configs: Sequence[Path], tests: Sequence[CaseId]) -> None:
        """Copy from other configs the findings that are for the present text of these tests."""
        added: dict[CaseId, Join] = {}
        for path in configs:
            theirs = config_file.load(path).joins
            for name in tests:
                join = theirs.get(name)
                # Each partition's config also has the findings that all began with.
                if join and join != self.joins.get(name) and self._is_current(name, join):
                    added[name] = join
        self._store(added)
        say(f"Added {counted(len(added), 'new finding')}.", self._stream)

    def print_summary(self, tests: Sequence[CaseId]) -> None:
        groups = Counter[str]()
        reasons = Counter[str]()
        for name in tests:
            join = self.joins.get(name)
            if name in self._not_stored or not (join and self._is_current(name, join)):
                reasons[self._not_stored.get(name, "it has not been proved")] += 1
            elif join.group:
                groups[join.group] += 1
            else:
                reasons[join.alone] += 1
        joined = f"{groups.total()} of {counted(len(tests), 'test')}"
        say(f"{joined} can be joined, in {counted(len(groups), 'group')}.")
        if single := list(groups.values()).count(1):
            say(f"Of those, {single} would still be built alone, as no other test here is alike.")
        if reasons:
            rows = [(str(count), reason) for reason, count in reasons.most_common()]
            say(table(("Tests", "Stay alone because"), rows))
            say("A test is tried again when it is edited, or with --again.")

    def _candidates(self, tests: Sequence[CaseId], *, again: bool) -> dict[CaseId, str]:
        """Return the likeness of each test that needs a proof. Store why the others stay alone."""
        candidates = {}
        refused = {}
        for name in tests:
            suite = self._catalog.suite_of(name)
            known = self.joins.get(name)
            if not isinstance(suite, Joiner):
                self._not_stored[name] = "it is not a C++ test with RUN lines"
            elif again or not (known and known.seconds and self._is_current(name, known)):
                try:
                    candidates[name] = suite.likeness(self._catalog.test(name))
                except NotJoinableError as why:
                    refused[name] = Finding(why=why)
        self._keep(refused)
        return candidates

    def _is_current(self, name: CaseId, join: Join) -> bool:
        suite = self._catalog.suite_of(name)
        return isinstance(suite, Joiner) and suite.digest(self._catalog.test(name)) == join.digest

    def _keep(self, findings: Mapping[CaseId, Finding]) -> None:
        """Show each finding that is new, and store it unless it holds only on this machine."""
        joins = {}
        for name, finding in findings.items():
            suite = self._catalog.suite_of(name)
            assert isinstance(suite, Joiner)
            why = finding.why
            if why and why.only_here:
                self._not_stored[name] = why.reason
                continue
            digest = finding.digest or suite.digest(self._catalog.test(name))
            seconds = round(finding.seconds, 2)
            if not why:
                joins[name] = Join(digest, finding.group, seconds)
                continue
            joins[name] = Join(digest, seconds=seconds, alone=why.reason)
            if joins[name] != self.joins.get(name):
                say(f"{name} stays alone, as {why}", self._stream)
        self._store(joins)

    def _store(self, joins: Mapping[CaseId, Join]) -> None:
        changed = {str(name): new for name, new in joins.items() if new != self.joins.get(name)}
        if not changed:
            return
        self.joins.update(changed)
        path = self._catalog.project.config_path
        with files.locked(path.parent), config_file.editing(path) as document:
            entries = document["joins"] = document.get("joins") or {}
            for name in sorted(changed):
                entries[name] = msgspec.to_builtins(changed[name])
        files.note(f"the findings are kept in {os.path.relpath(path)}")
