"""Begins a run's record with all that is known before the first case."""

import hashlib
import os
from pathlib import Path

import msgspec
from msgspec.structs import replace

from sycl_e2e.engine.journal import RunJournal
from sycl_e2e.engine.worker import Worker
from sycl_e2e.engine.workload import Workload
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.listing.specs import recorded_params
from sycl_e2e.model.cases import Device
from sycl_e2e.model.config import Config
from sycl_e2e.model.spec import Conditions, Isolation, RunSpec
from sycl_e2e.results.identity import of_devices
from sycl_e2e.results.record import Identity, Record
from sycl_e2e.scheduling.partitions import Share
from sycl_e2e.store import sources
from sycl_e2e.text import printable
from sycl_e2e.version import version


def new_record(
    catalog: Catalog, share: Share, workload: Workload, conditions: Conditions, journal: RunJournal
) -> Record:
    """Return the record of a run that is starting, with its settings and no results yet.

    The record shares the journal's lists of notes, problems and shards, and so grows with them.
    """
    spec = catalog.spec
    identity = of_devices(workload.devices, pooled=bool(spec.pool))
    identity["config"] = {"": _digest(catalog.project.config)}
    identity["settings"] = {"": _how_cases_are_judged(spec)}
    if commit := sources.head(catalog.project.root):
        identity["commit"] = {"": commit}
    return Record(
        run=conditions.run_id,
        started=journal.started,
        suite=catalog.project.name,
        paths=[printable(os.path.relpath(path)) for path in catalog.project.paths],
        params=recorded_params(spec),
        seed=spec.seed,
        # Part of a case proves nothing about the whole case, and does not measure it.
        # Nor does a case that a sanitizer has slowed down.
        cached=spec.uses_cache or bool(spec.subcase or spec.toolchain.sanitize),
        subcase=spec.subcase and printable(spec.subcase),
        sanitize=spec.toolchain.sanitize,
        selection=hashlib.sha256(ascii(catalog.asked).encode()).hexdigest()[:16],
        proof=spec.is_trial,
        plan=share.plan,
        partition=share.partition,
        selected=share.selected,
        changed_since=catalog.changes,
        pooled=bool(spec.pool),
        assigned=len(workload.owed_results()),
        devices=_devices(workload),
        identity=identity,
        notes=journal.notes,
        problems=journal.problems,
        shards=journal.shards,
    )


def did_the_same_work(record: Record, spec: RunSpec, share: Share) -> bool:
    """Return whether a green run on one machine had these cases and settings, and no cache."""
    has_other_costs = record.cached or record.proof or record.steps
    was_on_a_cluster = any(shard.host for shard in record.shards)
    if has_other_costs or was_on_a_cluster or not record.green:
        return False
    return (
        record.selected == share.selected
        and record.partition == share.partition
        and record.params == recorded_params(spec)
        and record.pooled == bool(spec.pool)
        and record.identity.get("settings", {}).get("") == _how_cases_are_judged(spec)
    )


def sources_identity(catalog: Catalog, share: Share, source: Worker | Catalog) -> Identity:
    """Return a digest of the selected tests' files, with their git commit, for `merge` to compare.

    The digest covers the tests of all partitions, so this is slow. `source` reads the files.
    """
    identity: Identity = {
        "tests": {"content": source.fingerprint(share.selected), "sycl-e2e": version()},
        "commit": {},
    }
    optional_files: dict[str, Path] = {}  # many tests may name one large program
    for test in {case.test for case in map(catalog.cases.get, share.selected) if case}:
        optional_files.update(catalog.suite_of(test.name).optional_files(test))
    for name, path in sorted(optional_files.items()):
        identity["tests"][name] = sources.digest([[path]])
    project = catalog.project
    if commit := sources.commit(project.root, project.paths):
        identity["commit"][""] = commit
    return identity


def _devices(workload: Workload) -> list[Device]:
    devices: list[Device] = []
    for targets in workload.targets.values():
        for target in targets:
            devices += target.devices
    return list(dict.fromkeys(devices))


def _how_cases_are_judged(spec: RunSpec) -> str:
    timeout = "the usual" if spec.timeout is None else f"{spec.timeout:g} s"
    parts = [f"{timeout} timeout", f"{spec.retries} retries"]
    if spec.toolchain.jit_cache:
        parts.append("JIT cache")
    if spec.toolchain.sanitize:
        parts.append(f"{spec.toolchain.sanitize} sanitizer")
    if spec.isolation is not Isolation.NONE:
        parts.append(f"a process for each {spec.isolation}")
    if spec.whole:
        parts.append("whole tests")
    return ", ".join(parts)


def _digest(config: Config) -> str:
    """Return a digest of the config, without the keys that only steer the planner or count runs."""
    entries = [replace(entry, clean_runs=0) for entry in config.quarantine]
    text = msgspec.json.encode(replace(config, balanced=None, quarantine=entries))
    return hashlib.sha256(text).hexdigest()[:16]
