"""Tests of one source file share a build."""

import json

import pytest

SOURCE = """
#include <sycl/ext/oneapi/free_function_queries.hpp>
#include <sycl/ext/oneapi/kernel_properties/properties.hpp>
template <int N>
SYCL_EXT_ONEAPI_FUNCTION_PROPERTY((sycl::ext::oneapi::experimental::nd_range_kernel<1>))
void put(int *x) { static_assert(N > 0); *x = N; }
"""
TEST = """
@test("k.cpp", "put<{number}>", options="{options}")
def {name}(ctx):
    x = ctx.output(1, np.int32)
    ctx.launch(x, global_size=1, local_size=1)
    ctx.check(x, np.array([{number}]))
"""


def suite(cli, options="", **numbers):
    cli.write("k.cpp", SOURCE)
    for name, number in numbers.items():
        test = TEST.format(name=name, number=number, options=options)
        cli.write(f"test_{name}.py", f"import numpy as np\nfrom sycl_e2e import test\n{test}")


def planned(cli):
    (plan,) = json.loads(cli("plan", "--json", "-j1", "."))["partitions"]
    return sorted(len(shard["cases"]) for shard in plan["shards"])


def test_one_build_serves_two_files_and_each_test_learns_its_cost(cli):
    suite(cli, a=1, b=2)
    assert set(cli.verdicts("-j1", ".").values()) == {"PASS"}
    (shard,) = cli.history()[0]["shards"]
    assert shard["name"] == "k.cpp" and [build["share"] for build in shard["builds"]] == [0.5] * 2
    assert sum(b["seconds"] for b in shard["builds"]) == pytest.approx(shard["compile_seconds"])
    wall, _ = cli.planned_seconds("-j1", ".")
    measured = shard["startup_seconds"] + shard["compile_seconds"] + shard["run_seconds"]
    assert wall == pytest.approx(measured, rel=0.02)
    cli("run", "-j1", ".", "--isolate=test")
    assert len(cli.history()[1]["shards"]) == 2


def test_a_kernel_that_does_not_build_fails_only_its_own_test(cli):
    suite(cli, a=1, b=0)
    assert cli.verdicts("-j1", ".", code=1) == {"test_a.py::a": "PASS", "test_b.py::b": "FAIL"}


def test_other_options_or_rules_keep_a_test_apart(cli):
    suite(cli, a=1, b=2, c=3)
    suite(cli, options="-O0", d=4)
    assert planned(cli) == [1, 3]
    cli.write("shard_config.yaml", "tests: [{match: '*::c', timeout: 5}]")
    assert planned(cli) == [1, 1, 2]
