"""What released versions promised. Lines may be added here, and never changed or removed."""

import inspect
import json
import shlex
import shutil
from importlib import import_module

import numpy as np
import pytest

from conftest import ROOT
from sycl_e2e.cli.flags import parser

V1 = ROOT / "tests/formats/v1"
SELECTION = "a b --filter x --filter-out y --tag t -D a=b --param c=d"
EXECUTION = "-j1 --workers 2 --device cpu --timeout 1 --seed 2 --subcase s --jit-cache"
PARTITIONS = "--partition 1/2 --num-shards 2 --run-shard 1"
FILES = "-o a --output a --xunit-xml-output b --record c --time-trace-output d --fail-on-flaky"
SUITE = "--suite s -D a=b --param c=d"
COMMANDS = [
    "--version",
    "devices",
    f"run {SELECTION} {EXECUTION} {PARTITIONS} {FILES} -v --verbose -a --show-all -s --succinct "
    "-q --quiet --time-tests --max-time 1 --max-failures 1 --max-retries-per-test 1",
    f"list {SELECTION} {PARTITIONS}",
    f"plan {SELECTION} -j1 --workers 2 --num-shards 2 --timings t --json",
    f"rebalance a b --timings t -j1 --workers 2 --check {SUITE}",
    f"merge a b {FILES}",
    "report a b --html h --markdown m",
    f"stress {SELECTION} {EXECUTION} --count 1 --until-fail --same-inputs --json",
    "stress --duration 1",
    "replay e --count 1 --device cpu",
    "shrink e -o f.cpp --output f.cpp --max-time 1 --device cpu --compiler c --compiler-flags f",
    f"quarantine add c --tracker t --reason r --rate 1/2 --device d --subcase s {SUITE}",
    f"quarantine list {SUITE}",
    f"quarantine verify c --count 1 --duration 1 {EXECUTION} {SUITE}",
]
# `*` begins the arguments that need their names, and `=` marks those with a default.
FUNCTIONS = {
    "sycl_e2e:test": "source kernel * axes= where= requires= tags= options=",
    "sycl_e2e:Context.subcases": "self",
    "sycl_e2e:Context.input": "self values memory=",
    "sycl_e2e:Context.inout": "self values memory=",
    "sycl_e2e:Context.output": "self shape dtype memory=",
    "sycl_e2e:Context.scratch": "self shape dtype memory=",
    "sycl_e2e:Context.local": "self count dtype",
    "sycl_e2e:Context.launch": "self * global_size local_size kernel=",
    "sycl_e2e:Context.check": "self got expected",
    "sycl_e2e:Context.unsupported": "self reason",
    "sycl_e2e:Buffer.read": "self",
    "sycl_e2e.oracle:Expected": "value allowed=",
    "sycl_e2e.oracle:reduce": "op values * init= atomic=",
    "sycl_e2e.oracle:scan": "op values * init= exclusive=",
    "sycl_e2e.oracle:matmul": "a b",
    "sycl_e2e.oracle:identity": "op dtype",
    "sycl_e2e.oracle:wrong": "got expected",
    "sycl_e2e.inputs:draw": "rng op dtype shape pattern= * first_row=",
    "sycl_e2e.inputs:patterns": "op dtype",
    "sycl_e2e.inputs:rows_needed": "op dtype length",
    "sycl_e2e.lit:configure_sycl": "config lit_config",
    "sycl_e2e.lit:run_in_shards": "config lit_config",
}
# With what has been added since.
WIDER_FUNCTIONS = {
    "sycl_e2e:test": "source= kernel= * host=",
    "sycl_e2e:Context.generated": "self count draw",
    "sycl_e2e:Context.call": "self * function=",
    "sycl_e2e:Context.check": "self got expected * note=",
    "sycl_e2e.oracle:reduce": "op values * axis= keepdims= segments= accumulator= propagate_nan=",
    "sycl_e2e.oracle:scan": "op values * axis= segments= accumulator= propagate_nan=",
    "sycl_e2e.oracle:argmin": "values * ties= axis= keepdims= propagate_nan=",
    "sycl_e2e.oracle:argmax": "values * ties= axis= keepdims= propagate_nan=",
    "sycl_e2e.oracle:mean": "values * axis= keepdims= accumulator=",
    "sycl_e2e.oracle:variance": "values * ddof= axis= keepdims= accumulator=",
    "sycl_e2e.oracle:matmul": "a b * alpha= beta= c= accumulator=",
    "sycl_e2e.oracle:within_ulps": "reference ulps dtype",
    "sycl_e2e.oracle:assert_matches": "got expected",
    "sycl_e2e.inputs:draw": "rng op dtype shape pattern= * axis=",
    "sycl_e2e.inputs:matrices": "rng dtype m n k pattern=",
}
THIRD_RELEASE = {
    "sycl_e2e.oracle:Order": "* height= fixed= unbiased=",
    "sycl_e2e.oracle:argmax": "values * axis= keepdims= ties= propagate_nan=",
    "sycl_e2e.oracle:argmin": "values * axis= keepdims= ties= propagate_nan=",
    "sycl_e2e.oracle:dot": "a b * axis= keepdims= accumulator= order=",
    "sycl_e2e.oracle:layer_norm": "values * weight= bias= eps= axis= accumulator= order=",
    "sycl_e2e.oracle:logsumexp": "values * axis= keepdims= accumulator= order= online=",
    "sycl_e2e.oracle:matmul": "a b * alpha= beta= c= accumulator= order= factors=",
    "sycl_e2e.oracle:mean": "values * axis= keepdims= accumulator= order=",
    "sycl_e2e.oracle:norm": "values * ord= axis= keepdims= accumulator= order=",
    "sycl_e2e.oracle:reduce": "op values * init= atomic= axis= keepdims= segments= accumulator= propagate_nan= order=",
    "sycl_e2e.oracle:rounded": "values factors",
    "sycl_e2e.oracle:scan": "op values * init= exclusive= axis= segments= accumulator= propagate_nan= order=",
    "sycl_e2e.oracle:softmax": "values * axis= accumulator= order= online=",
    "sycl_e2e.oracle:variance": "values * ddof= axis= keepdims= accumulator= order= method=",
    "sycl_e2e.oracle:verify_matmul": "function dtype m n k * accumulator= factors= seed=",
    "sycl_e2e.oracle:verify_reduce": "function op dtype length * accumulator= seed=",
    "sycl_e2e.oracle:verify_scan": "function op dtype length * exclusive= accumulator= seed=",
}
TYPES = "BOOL INT8 UINT8 INT16 UINT16 INT32 UINT32 INT64 UINT64 HALF BFLOAT16 FLOAT DOUBLE"
OPERATORS = "PLUS MULTIPLIES MINIMUM MAXIMUM BIT_AND BIT_OR BIT_XOR LOGICAL_AND LOGICAL_OR"


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[:16])
def test_every_command_takes_its_flags(command):
    assert parser().parse_known_args(shlex.split(command))[1] == []


@pytest.mark.parametrize(
    ("name", "arguments"), [*FUNCTIONS.items(), *WIDER_FUNCTIONS.items(), *THIRD_RELEASE.items()]
)
def test_every_function_takes_its_arguments(name, arguments):
    module, _, path = name.partition(":")
    function = import_module(module)
    for part in path.split("."):
        function = getattr(function, part)
    signature = inspect.signature(function)
    by_place, _, by_name = (part.split() for part in arguments.partition("*"))
    named = {word.rstrip("="): 0 for word in by_name}
    assert list(signature.parameters)[: len(by_place)] == [word.rstrip("=") for word in by_place]
    signature.bind(*by_place, **named)
    signature.bind(**{word: 0 for word in by_place + by_name if not word.endswith("=")})


def test_types_and_operators_keep_their_names():
    from sycl_e2e import dtypes

    types, operators = ([getattr(dtypes, n) for n in names.split()] for names in (TYPES, OPERATORS))
    assert [value.name for value in types + operators] == f"{TYPES} {OPERATORS}".lower().split()
    assert all(value.cpp and value.cl and value.numpy is not None for value in types + operators)
    assert [tuple(types[1:9]), tuple(operators)] == [dtypes.INTEGERS, dtypes.OPS]
    assert [dtype.aspect for dtype in dtypes.FLOATS] == ["fp16", None, "fp64"]
    assert not dtypes.BIT_OR.accepts(dtypes.FLOAT)


def test_later_names_are_kept():
    from sycl_e2e import Context, dtypes, errors, oracle

    assert (dtypes.COMPLEX64.numpy, dtypes.COMPLEX128.numpy) == (np.complex64, np.complex128)
    assert hasattr(Context, "queue") and hasattr(oracle, "Array")
    expected = oracle.Expected(np.array([1.0, 2.0]), np.array([0.25, 0.5]))[1]
    assert (expected.value, expected.allowed) == (2, 0.5)
    with pytest.raises(errors.BrokenTestError):
        oracle.reduce(dtypes.MINIMUM, np.array([1.0, np.nan]))


def test_a_context_and_its_buffers_keep_their_attributes(cli):
    shutil.copy(ROOT / "tests/data/faults/faults.cl", cli.path)
    cli.write(
        "test_a.py",
        """
        import numpy as np
        from sycl_e2e import test
        @test("faults.cl", "sum FAULT=0")
        def a(ctx):
            values, out = ctx.rng.integers(9, size=4, dtype=np.int32), ctx.output(4, np.int32)
            assert (out.shape, out.dtype) == ((4,), np.int32)
            assert "cpu" in ctx.features and ctx.max_work_group_size >= 4
            ctx.launch(ctx.input(values), out, 0, global_size=4, local_size=4)
            ctx.check(out.read(), values.sum())
        """,
    )
    assert cli.verdicts(".") == {"test_a.py::a": "PASS"}


def test_lit_and_pytest_take_their_options(cli):
    cli.suite("faults")
    settings = "filter=first|last filter_out=last tag=all device=opencl:cpu seed=3 workers=1"
    settings += " partition=1/1 record=lit.json jit_cache"
    cli.call("lit", "faults", *(f"-D{setting}" for setting in settings.split()))
    settings = "device=opencl:cpu seed=3 timeout=60 retries=1 tag=all param=a=b partition=1/1"
    settings += " record=pytest.json"
    cli.call("pytest", "faults", "-kfirst", *(f"--sycl-{setting}" for setting in settings.split()))
    for record in map(cli.json, ("lit.json", "pytest.json")):
        assert record["seed"] == 3
        assert [case["id"] for case in record["cases"]] == ["test_faults.py::group_sum/first"]


def holds(new, old):
    """Whether every key of the old JSON is in the new, with a value of the same kind."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return isinstance(new, list) and (not old or any(holds(item, old[0]) for item in new))
    return isinstance(new, str) == isinstance(old, str)


def test_json_output_keeps_its_keys(cli):
    cli.suite("faults")
    cli("run", "faults", "--filter=first", "-o", "o.json", "--record=r.json")
    assert holds(cli.json("r.json"), json.loads((V1 / "partition-1.json").read_text()))
    test = {"name": "", "code": "", "elapsed": 0, "output": ""}
    assert holds(cli.json("o.json"), {"elapsed": 0, "tests": [test]})
    shard = {"name": "", "cases": [""], "predicted_seconds": 0}
    plan = {"workers": 0, "lower_bound_seconds": 0, "bottleneck": "", "useful_workers": 0}
    plan["partitions"] = [{"cases": [""], "predicted_seconds": 0, "shards": [shard]}]
    assert holds(json.loads(cli("plan", "faults", "--json")), plan)
    case = {"name": "", "runs": 0, "failures": 0, "rate_low": 0, "rate_high": 0}
    stressed = cli("stress", "faults", "--filter=first", "--count=2", "--json")
    assert holds(json.loads(stressed.splitlines()[-1]), {"cases": [case]})


def test_version_1_records_merge_report_and_rebalance(cli):
    cli.suite("faults")
    parts = sorted(V1.glob("partition-*.json"))
    assert "Each of 4 cases ran exactly once" in cli("merge", *parts)
    assert "missing" in cli("merge", parts[0], code=1)
    assert "Wrote" in cli("rebalance", *parts)
    for name in ("failures.json", "record.json"):
        old = json.loads((V1 / name).read_text())
        cli("merge", V1 / name, "--record=new.json", code=int(name == "failures.json"))
        new = cli.json("new.json")
        assert new["devices"][0].items() >= old["devices"][0].items()
        for before, after in zip(old["cases"], new["cases"], strict=True):
            assert all(after.get(key) == value for key, value in before.items() if value)
    assert "first wrong index" in cli("report", V1 / "failures.json")


def test_version_2_evidence_replays_and_keeps_its_keys(cli):
    cli.suite("faults")
    frozen = ROOT / "tests/formats/v2/evidence.npz"
    output = cli("replay", frozen, "--count=2", code=1)
    assert "follows the input" in output and "inputs differ" not in output
    cli("run", "faults", "--filter=wrong", code=1)
    paths = frozen, next(cli.path.glob(".sycl-e2e/evidence/*"))
    old, new = (json.loads(np.load(path)["about"].tobytes()) for path in paths)
    assert old.keys() <= new.keys() and old["found_on"].keys() <= new["found_on"].keys()
    assert all(new[key] == old[key] for key in ("reason", "source", "options", "launches"))


def test_version_1_evidence_replays_on_the_same_inputs(cli):
    cli.suite("faults")
    output = cli("replay", V1 / "evidence.npz", "--count=2", code=1)
    assert "follows the input" in output and "inputs differ" not in output
    cli("run", "faults", "--filter=wrong", code=1)
    old, new = np.load(V1 / "evidence.npz"), np.load(next(cli.path.glob(".sycl-e2e/evidence/*")))
    assert all((new[name] == old[name]).all() for name in ("got", "expected", "input1"))
