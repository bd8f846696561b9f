"""Begins a run's record with all that is known before the first case."""

import hashlib
import os

import msgspec
from msgspec.structs import replace

from sycl_e2e.engine.server import Server
from sycl_e2e.engine.survey import Survey
from sycl_e2e.engine.worker import Worker
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.listing.project import Project
from sycl_e2e.model.config import Config
from sycl_e2e.model.settings import Settings
from sycl_e2e.results.identity import of_devices
from sycl_e2e.results.merge import SUBCASE_ONLY
from sycl_e2e.results.record import Identity, Record
from sycl_e2e.scheduling.partitions import Share
from sycl_e2e.store import sources
from sycl_e2e.text import printable
from sycl_e2e.version import version


def new_record(
    catalog: Catalog, share: Share, found: Survey, settings: Settings, started: float
) -> Record:
    params, config = catalog.options.params, catalog.project.config
    timeout = "the usual" if settings.timeout is None else f"{settings.timeout:g} s"
    judged = f"{timeout} timeout, {settings.retries} retries"
    identity = of_devices(found.devices, pooled=bool(settings.pool)) | {
        "config": {"": _digest(config)},
        "settings": {"": judged + (", JIT cache" if settings.jit_cache else "")},
    }
    return Record(
        run=settings.run,
        started=started,
        suite=catalog.project.name,
        paths=[printable(os.path.relpath(path)) for path in catalog.project.paths],
        params={printable(k): printable(v) for k, v in params.items() if isinstance(v, str)},
        seed=settings.seed,
        # Part of a case proves nothing about the whole, nor measures it.
        cached=bool(settings.jit_cache or settings.subcase) or "ccache" in params,
        proof=bool(settings.observe),
        plan=share.plan + (SUBCASE_ONLY if settings.subcase else ""),
        partition=share.partition,
        selected=share.selected,
        assigned=len(found.placed()),
        devices=list(
            dict.fromkeys(d for some in found.targets.values() for t in some for d in t.devices)
        ),
        identity=identity,
    )


def sources_identity(project: Project, share: Share, source: Worker | Server) -> Identity:
    """The part that is slow to find, as it reads the tests of every partition."""
    tests = {
        "content": source.fingerprint(share.selected),
        "sycl-e2e": version(),
    }
    commit = sources.commit(project.root, project.paths)
    return {"tests": tests, "commit": {"": commit} if commit else {}}


def _digest(config: Config) -> str:
    """Without what only steers the planner or counts runs."""
    entries = [replace(entry, clean_runs=0) for entry in config.quarantine]
    text = msgspec.json.encode(replace(config, balanced=None, quarantine=entries))
    return hashlib.sha256(text).hexdigest()[:16]
