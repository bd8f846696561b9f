"""Records of runs that never happened, for the tests of the reports."""

import itertools

from sycl_e2e.model.cases import Device
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Attempt, Reason, Verdict
from sycl_e2e.results.record import Build, CaseResult, Record, ShardResult
from sycl_e2e.store.old_records import message_in

_numbers = itertools.count()


def case(id, seconds=0.1, verdict=Verdict.PASS, **fields):
    fields.setdefault("message", message_in(verdict, fields.get("output", "")))
    if verdict is Verdict.FLAKYPASS and (earlier := fields.get("earlier")):
        fields["message"] = message_in(earlier[-1].verdict, earlier[-1].output)
    return CaseResult(CaseId(id), id.partition("/")[0], verdict, seconds, **fields)


def cases(test, count, seconds=0.1, **fields):
    return [case(f"{test}/{n}", seconds, **fields) for n in range(count)]


def device(name="card", compiler="cc 1"):
    return Device("cuda:gpu:0", name, "platform", "1.0", compiler=compiler)


def run(*workers, build=0.0, each=0.0, startup=0.0, **fields):
    """Each worker is a list of shards, which are lists of cases.

    A shard's build takes `build` seconds, and `each` more for each of its cases.
    """
    number = next(_numbers)
    record = Record(run=f"run{number}", started=1.7e9 + 3600 * number, suite=".")
    for worker, shards in enumerate(workers):
        clock = 0.0
        for members in shards:
            index, test = len(record.shards), members[0].test
            shard = ShardResult(
                index=index, name=test, worker=worker, start=clock, predicted_seconds=1
            )
            shard.startup_seconds = 0 if clock else startup
            if build:
                shard.compile_seconds = build + each * len(members)
                variants = [member.variant for member in members]
                shard.builds = [Build(test, "sycl", variants, shard.compile_seconds, 1.2)]
            for member in members:
                member.shard = index
                shard.run_seconds += member.seconds + sum(a.seconds for a in member.earlier)
            shard.wall_seconds = shard.startup_seconds + shard.compile_seconds + shard.run_seconds
            clock += shard.wall_seconds
            record.shards.append(shard)
            record.cases += members
    record.workers, record.assigned = len(workers), len(record.cases)
    record.wall_seconds = max(shard.start + shard.wall_seconds for shard in record.shards)
    for name, value in fields.items():
        setattr(record, name, value)
    return record


def nights(**patterns):
    """Runs, newest first, each with its own compiler. `x` fails, and `r` passes on a retry."""
    kinds = {
        ".": {},
        "x": {"verdict": Verdict.FAIL, "reason": Reason.WRONG_RESULT, "output": "wrong"},
        "r": {"verdict": Verdict.FLAKYPASS, "earlier": (Attempt(Verdict.FAIL, 0.1, "wrong"),)},
    }
    runs = []
    for number, letters in enumerate(zip(*patterns.values(), strict=True)):
        members = [
            [case(name, reproducer=f"sycl-e2e run -v {name}" * (letter != "."), **kinds[letter])]
            for name, letter in zip(patterns, letters, strict=True)
        ]
        software = {"devices": [device(compiler=f"cc {number}")]}
        runs.append(run(members, identity={"commit": {"": f"c{number}"}}, **software))
    return runs[::-1]
