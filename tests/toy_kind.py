"""A kind of test that the package knows nothing of. Run this file as `sycl-e2e` to have it.

A `.toy` file is a test. Its first line names its traits, and each other line is a case with what
the case does, such as `a leak` or `b needs=a`.
"""

import itertools
import sys
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from sycl_e2e import suites
from sycl_e2e.errors import BuildError
from sycl_e2e.model.cases import Case, CaseProcess, Source, Target, Test, Traits
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.kind import Kind
from sycl_e2e.model.outcomes import Attempt, Outcome, Reason, Verdict
from sycl_e2e.model.session import CaseEnded, ProblemFound, Session, SessionEnded
from sycl_e2e.model.spellings import Spelling
from sycl_e2e.model.suite import Conclusion, Found, Suite

_OWN = Traits(name="toy", kind="toy", timeout=60, case_guess=1, ordered=True)
_SHARED = replace(_OWN, process=CaseProcess.SHARED, launch_guess=0.01)
_PROGRAM = replace(_SHARED, runs_ahead=True)
TRAITS = {
    "own": _OWN,
    "kernel": replace(_OWN, process=CaseProcess.WORKER, compile_guess=1),
    "sharing": replace(_OWN, process=CaseProcess.WORKER, compile_guess=1),  # all have one source
    "interpreter": _SHARED,
    "dependent": replace(_SHARED, whole=True),
    "program": _PROGRAM,
    "discovered": replace(_PROGRAM, confirms_alone=True),
}
RUNS = []  # the session's number and the case's name, for every case that began in this process
BUILDS = []  # the names of the cases of every build
_numbers = itertools.count()


class WorkerDeath(BaseException):
    """Stands for a crash or a hang of the worker's own process."""


class ToyOptions(NamedTuple):
    broken: str


class ToyKeys(Struct, frozen=True):
    toy_skips: list[str] = []


class ToyKind(Kind):
    name = "toy"
    recorded_names = ("toy",)

    def new_suite(self, setup):
        return ToySuite(setup)

    def add_flags(self, parser, command):
        parser.add_argument("--break-toy", metavar="NAME", help="make this toy case fail")

    def options_from_flags(self, flags):
        return flags.break_toy and ToyOptions(flags.break_toy)

    def options_from_record(self, params):
        return params.get("toy") and ToyOptions(params["toy"])

    def recorded_params(self, spec):
        options = spec.option(ToyOptions)
        return {"toy": options.broken} if options else {}

    def config_keys(self):
        return ToyKeys

    def spellings(self, case):
        yield Spelling(f"TOY {case.id.selector.upper()}", "toys")


class ToySuite(Suite):
    def __init__(self, setup):
        super().__init__(setup)
        self._acts = {}

    def discover(self, path, *, named):
        if path.suffix != ".toy":
            return None
        traits, *lines = path.read_text().splitlines()
        test = Test(CaseId(path.name), str(path), TRAITS[traits], runtime=f"toy {traits}")
        if traits == "sharing":
            test = replace(test, source=Source("toy.cpp", ()))
        options = self._setup.spec.option(ToyOptions)
        cases = []
        for name, *acts in map(str.split, lines):
            acts = dict(act.partition("=")[::2] for act in acts)
            if options and options.broken == name:
                acts["fail"] = ""
            case_id = CaseId.of("", test.name, name)
            cases.append(Case(case_id, test, position=int(acts.get("position", 0))))
            self._acts[case_id] = acts
        return Found([cases])

    def fingerprint(self, test):
        return [Path(test.path)]

    def targets(self, test, conditions):
        return [Target()]

    def obstacle(self, case, target):
        if case.id.selector in self._setup.config.keys_of(ToyKeys).toy_skips:
            return "the config skips it"
        return None

    def open_session(self, test, target, conditions):
        return ToySession(self._acts, test.traits)

    def reproducer(self, case, target, conditions, subcase):
        return [case.id, "--", "--for-the-tool"]

    def conclude(self, test, endings, conditions):
        points = sum(int(ending.native) for ending in endings)
        return Conclusion(["too few points"] if points < 3 else [], f"{points} points")


class ToySession(Session):
    """Like a test program, it exits with 1 both for a failed case and for a leak."""

    def __init__(self, acts, traits):
        self._acts, self._traits, self._number = acts, traits, next(_numbers)
        self._passed, self._seen, self._points = set(), set(), 0
        self._events = iter(())

    def build(self, test, cases, conditions):
        BUILDS.append([case.id.selector for case in cases])
        is_broken = not cases and test.name.startswith("broken")  # even with no case
        if is_broken or any("unbuildable" in self._acts[case.id] for case in cases):
            raise BuildError("error: it cannot be built")

    def run(self, cases, conditions):
        self._events = self._run(cases, conditions)
        return self._events

    def close(self, conditions):
        if self._traits.runs_ahead:
            yield from self._events
        elif "mute" not in self._seen:
            yield from self._ending()

    def _run(self, cases, conditions):
        for case in cases:
            name, acts = case.id.selector, self._acts[case.id]
            if "stillborn" in acts:
                yield SessionEnded("the toy exited with code 0", clean=True)
                return
            RUNS.append((self._number, name))
            if "die" in acts or "hang" in acts:
                raise WorkerDeath("hang" in acts)
            if "crash" in acts:
                yield CaseEnded(case.id, Outcome(Verdict.FAIL, Reason.CRASH, "boom"))
                yield SessionEnded("the toy was killed", clean=False)
                return
            outcome = self._outcome(name, acts, conditions)
            self._seen |= set(acts) if outcome.verdict.green else {*acts, "failure"}
            self._points += int(acts.get("points", 0))
            for _ in range(2 if "twice" in acts else 1):
                yield CaseEnded(case.id, outcome)
        if self._traits.runs_ahead:
            yield from self._ending()

    def _outcome(self, name, acts, conditions):
        runs = sum(name == other for _, other in RUNS)
        if acts.get("needs", name) not in {name, *self._passed}:
            return Outcome(Verdict.UNSUPPORTED, output="what it needs has not passed")
        if runs <= int(acts.get("slow", 0)):
            return Outcome(Verdict.TIMEOUT, Reason.TIMEOUT, f"limit {conditions.timeout_or(60):g}")
        poisoned = "poison" in self._seen
        if (
            "fail" in acts
            or poisoned
            or runs <= int(acts.get("flaky", 0))
            or ("tires" in acts and runs > 1)
        ):
            return Outcome(Verdict.FAIL, Reason.WRONG_RESULT, "wrong")
        self._passed.add(name)
        reruns = (Attempt(Verdict.FAIL, 0, "wrong at first"),) if "rerun" in acts else ()
        return Outcome(Verdict.PASS, earlier=reruns)

    def _ending(self):
        if "teardown" in self._seen:
            yield ProblemFound("the teardown failed")
        failed = self._traits.runs_ahead and "failure" in self._seen
        code = int(failed or "leak" in self._seen)
        native = b"%d" % self._points if self._points else b""
        yield SessionEnded(f"the toy exited with code {code}", not code, native)


if __name__ == "__main__":
    from sycl_e2e.cli.main import main

    suites.register(ToyKind())
    sys.exit(main())
