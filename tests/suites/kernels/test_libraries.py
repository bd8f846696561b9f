"""Host functions, Python libraries, options by axis and include folders, on the real device."""

import importlib.util
import re

import pytest

from conftest import ROOT
from project.test_docs import blocks
from queues.test_compiler import icpx  # noqa: F401
from suites.kernels.test_dispatch import TRAPS, write_suite

FUNCTIONS = """
    #include <stdexcept>
    #include <sycl/queue.hpp>
    struct Pair { int first, second; };
    sycl::event fill(sycl::queue &queue, int *out, const long &offset, int value) {
      return queue.parallel_for<class one_name>(8, [=](auto i) { out[long(i) + offset] = value + EXTRA; });
    }
    void on_host(sycl::queue &, const int *in, int *out, Pair pair) {
      if (!pair.first) throw std::runtime_error("planted");
      *out = in[pair.first] + pair.second;
    }
"""
ON_HOST = "out.read(); one = ctx.output(1, np.int32, 'shared'); ctx.call(ctx.input(SEVENS, 'host'), one, {}, function=1); ctx.check(one, 9)"
CALLS = {
    "sound": ("ctx.call(out, 0, 7); ctx.check(out, SEVENS)", "PASS", ""),
    "on_host": (ON_HOST.format("np.array([1, 2], 'i4').view('V8')[0]"), "PASS", ""),
    "throws": (ON_HOST.format("np.void(8)"), "FAIL", "the host function threw: planted"),
    "short_struct": (ON_HOST.format("np.void(4)"), "UNRESOLVED", "has 8 bytes, got 4"),
    "wrong": ("ctx.call(out, 0, 6); ctx.check(out, SEVENS)", "FAIL", "fill(int32[8], 0, 6)"),
    "too_few": ("ctx.call(out)", "UNRESOLVED", "takes 3 arguments, but got 1"),
    "other_type": ("ctx.call(out, np.int32(0), 7)", "UNRESOLVED", "`long`, got a scalar of int32"),
    "local": ("ctx.call(ctx.local(1, np.int32), 0, 7)", "UNRESOLVED", "local memory"),
    "no_such": ("ctx.call(function=2)", "UNRESOLVED", "`host` names 2"),
    "unchecked": ("ctx.call(out, 0, 7)", "UNRESOLVED", "never checked"),
    "past_end": ("ctx.call(out, 1, 7); out.read()", "FAIL", "1 element(s) past the end"),
    "input_changed": ("out.read(); ctx.call(ctx.input(SEVENS), 0, 8)", "FAIL", "changed buffer 2"),
    "dpctl": ("ctx.queue", "UNSUPPORTED", "not with --compiler"),
}
HEAD = "import numpy as np\nfrom sycl_e2e import test\nSEVENS = np.full(8, 7, np.int32)\n"


def assert_endings(results, prefix, table):
    for trap, (_, verdict, message) in table.items():
        result = results[f"{prefix}/{trap}"]
        assert (trap, result["code"]) == (trap, verdict) and message in result["output"], result


def test_host_functions_have_the_guards_of_kernels(cli, icpx):  # noqa: F811
    cli.write("s/host.cpp", FUNCTIONS)
    cli.write(
        "s/test_host.py",
        f"""{HEAD}CALLS = {CALLS!r}
@test("host.cpp", host=["fill", "on_host"], axes={{"trap": CALLS}}, options="-O0 -DEXTRA=0")
def call(ctx, trap):
    out = ctx.output(8, np.int32)
    exec(CALLS[trap][0])
""",
    )
    results = cli.results("s", "-j1", "--compiler", icpx, code=1)
    assert_endings(results, "test_host.py::call", CALLS)
    assert "evidence:" in results["test_host.py::call/wrong"]["output"]
    assert "pass --compiler" in cli("run", "s", code=2)


@pytest.mark.slow
def test_builds_that_share_a_kernels_name_each_run_their_own(cli, icpx):  # noqa: F811
    cli.write("s/host.cpp", FUNCTIONS)
    cli.write(
        "s/test_host.py",
        f"""{HEAD}
@test("host.cpp", host="fill", axes={{"turn": (1, 2), "extra": (1, 2)}}, options="-O0 -DEXTRA={{extra}}")
def call(ctx, turn, extra):
    out = ctx.output(8, np.int32)
    ctx.call(out, 0, 7)
    ctx.check(out, SEVENS + extra)
""",
    )
    assert list(cli.verdicts("s", "-j1", "--compiler", icpx).values()) == ["PASS"] * 4


def test_a_case_of_the_reduction_tier_passes(cli, icpx):  # noqa: F811
    case = "test_reduction.py::argmin/none/range2"
    assert cli.verdicts(ROOT / "e2e" / case, "--compiler", icpx) == {f"e2e/{case}": "PASS"}


@pytest.mark.slow
def test_the_onedpl_example_passes(cli, icpx):  # noqa: F811
    verdicts = cli.verdicts(ROOT / "examples/onedpl", "--compiler", icpx)
    assert verdicts == {"test_onedpl.py::reduce_and_scan/float": "PASS"}


def test_a_tier_that_lacks_its_compiler_is_named_beside_others_and_an_error_alone(cli):
    both = ROOT / "e2e", "--filter=test_reduction|test_opencl.py::work_group/reduce/plus/int32"
    output = cli("run", *both, "--tag=reduction")
    assert "Passed" in output and re.search("--tag reduction .* pass --compiler", output)
    cli("run", ROOT / "e2e/test_reduction.py", code=2)


def test_options_vary_by_axis_and_other_braces_stay(cli):
    cli.write(
        "s/put.cl",
        "#include <put.h>\nkernel void put(global int *out) { int more[] = MORE; *out = VALUE + more[0] + BASE; }",
    )
    cli.write("my headers/put.h", "#define BASE 100\n")
    cli.write("shard_config.yaml", "suites: [s]\ninclude: [$HEADERS]\n")
    tests = """
@test("put.cl", "put", axes={"value": (1, "broken", 2, 3)}, options=OPTIONS)
def NAME(ctx, value):
    out = ctx.output(1, np.int32)
    ctx.launch(out, global_size=1, local_size=1)
    ctx.check(out, 110 + value)
"""
    forms = {
        "text": '"-DVALUE={value} -DMORE={10}"',
        "function": 'lambda p: [f"-DVALUE={p.value}", "-DMORE={10}"]',
    }
    cli.write(
        "s/test_put.py",
        HEAD + "".join(tests.replace("NAME", n).replace("OPTIONS", o) for n, o in forms.items()),
    )
    assert "'include' names" in cli("run", code=2)
    cli.env["HEADERS"] = "my headers"
    assert list(cli.verdicts("-j1", code=1).values()) == ["PASS", "FAIL", "PASS", "PASS"] * 2


def test_a_header_in_an_include_folder_is_part_of_the_test(cli):
    write_suite(cli, {"sound": TRAPS["sound"]})
    cli.write("s/value.hpp", "#include <extra.hpp>\n")
    cli.write("shard_config.yaml", "include: [my headers]\n")
    for number in (1, 2):
        cli.write("my headers/extra.hpp", f"#define EXTRA 0 // {number}\n")
        cli("run", f"--partition={number}/2", f"--record={number}.json")
    assert "differ in tests" in cli("merge", "1.json", "2.json", code=1)


def test_a_failure_names_its_line_and_the_launches_before_it(cli):
    cli.write("s/put.cl", "kernel void put(global int *out) { *out = 1; }")
    cli.write("s/helper.py", "def verify(ctx, out):\n    ctx.check(out, 2)\n")
    cli.write(
        "s/test_put.py",
        f"""{HEAD}from helper import verify
@test("put.cl", "put")
def put(ctx):
    out = ctx.output(1, np.int32)
    ctx.launch(out, global_size=5, local_size=5)
    ctx.check(out, 1)
    ctx.launch(out, global_size=(6, 4), local_size=(3, 1))
    ctx.launch(out, global_size=7, local_size=1)
    verify(ctx, out)
""",
    )
    output = cli("run", "s", code=1)
    assert "line:          s/helper.py:2, from s/test_put.py:12\n" in output
    assert re.findall("launch: +(.*)", output) == [
        "put, global size [6, 4], local size [3, 1]",
        "put, global size [7], local size [1]",
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ('host="f"', "nothing to compile"),
        ('"test_a.py"', "names no kernel"),
        ('"test_a.py", "k", host="f"', "two tests"),
        ('"test_a.py", "k", axes={"n": [1]}, options="-D{n.nothing}"', "no attribute 'nothing'"),
    ],
)
def test_a_decorator_that_makes_no_sense_is_refused(cli, arguments, message):
    cli.write("test_a.py", f"{HEAD}@test({arguments})\ndef a(ctx): ...\n")
    assert message in cli("list", code=2)


def write_library_suite(cli, head, table):
    cli.write(
        "s/test_library.py",
        f"""{HEAD}{head}
TABLE = {table!r}
@test(axes={{"trap": TABLE}})
def use(ctx, trap):
    exec(TABLE[trap][0])
@test
def bare(ctx):
    exec(TABLE["sound"][0])
""",
    )


def test_a_test_with_no_source_has_the_queue_and_guarded_memory(cli):
    fill = "out = ctx.output(8, np.uint8); memory = as_usm_memory(out); assert memory.sycl_queue == ctx.queue; "
    table = {
        "sound": (fill + "out.read(); memory.memset(7); ctx.check(out, SEVENS)", "PASS", ""),
        "wrong": (fill + "memory.memset(6); ctx.check(out, SEVENS)", "FAIL", "got:           6"),
        "input_changed": ("as_usm_memory(ctx.input(SEVENS)).memset(1)", "FAIL", "changed buffer 1"),
        "host_only": ("ctx.queue; ctx.check(SEVENS + 0, SEVENS)", "UNRESOLVED", "on the device"),
    }
    write_library_suite(cli, "from dpctl.memory import as_usm_memory", table)
    results = cli.results("s", "-j1", code=1)
    assert_endings(results, "test_library.py::use", table)
    assert results["test_library.py::bare"]["code"] == "PASS"


needs_dpnp = pytest.mark.skipif(
    not importlib.util.find_spec("dpnp"), reason="dpnp is optional: .venv/bin/pip install dpnp"
)


@needs_dpnp
def test_check_takes_dpnp_arrays(cli):
    put = "x = dpnp.asarray(SEVENS, sycl_queue=ctx.queue); "
    table = {
        "sound": (put + "ctx.check(x.sum(), 56)", "PASS", ""),
        "tensor": (put + "ctx.check(x.get_array(), SEVENS)", "PASS", ""),
        "guarded": (
            put
            + "out = ctx.output((), np.int64); x.sum(out=dpnp.tensor.asarray(out)); ctx.check(out, 56)",
            "PASS",
            "",
        ),
        "wrong": (put + "ctx.check(x[1:].sum(), 56)", "FAIL", "got:           49"),
        "itself": (put + "ctx.check(x, x)", "UNRESOLVED", "must check"),
        "copied": (put + "ctx.check(x.sum().asnumpy(), 56)", "UNRESOLVED", "not a copy"),
    }
    write_library_suite(cli, "import dpnp", table)
    assert_endings(cli.results("s", "-j1", code=1), "test_library.py::use", table)


@needs_dpnp
def test_the_manuals_dpnp_example_passes_and_its_dpnp_bugs_reproduce(cli):
    example = blocks(ROOT / "docs/reference/writing-tests.md", "python")[-1]
    head = "from sycl_e2e import Context, inputs, oracle, test\nfrom sycl_e2e.dtypes import *\n"
    cli.write("test_a.py", head + example)
    assert cli.verdicts(".") == {"test_a.py::row_sums": "PASS"}
    bugs = cli.verdicts(ROOT / "e2e/test_dpnp.py", "--filter=first_nan|matmul/dot/half")
    assert list(bugs.values()) == ["XFAIL"] * 2
