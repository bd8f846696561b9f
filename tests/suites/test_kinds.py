"""Every kind of test ends in the same ways, for the same reasons."""

import shlex
import shutil

import pytest

from conftest import CMAKE_HEAD, ROOT, program, tool
from sycl_e2e.listing.selection import Selection, select
from sycl_e2e.model.spec import RunSpec
from sycl_e2e.suites import KINDS

ENDINGS = {
    "pass": ("PASS", None),
    "fail": ("FAIL", "wrong result"),
    "skip": ("UNSUPPORTED", None),
    "crash": ("FAIL", "crash"),
    "hang": ("TIMEOUT", "timeout"),
    "flood": ("FAIL", "wrong result"),
    "unbuildable": ("FAIL", "build error"),
    "last": ("PASS", None),
}
IN_C = {
    "fail": "return 1",
    "crash": "abort()",
    "hang": "sleep(1000)",
    "flood": 'for (int i = 0; i < 1000000; ++i) puts("flood flood"); return 1',
    "unbuildable": "static_assert(N != N)",
}
HEAD = "// RUN: g++ %s -o %t.out\n// RUN: %t.out\n#include <cstdio>\n#include <cstdlib>\n#include <unistd.h>\n"


def function(ending):
    return f"template <int N> int do_{ending}() {{ {IN_C.get(ending, '')}; return 0; }}\n"


def kernels(cli):
    cli.write("s/faults.cl", (ROOT / "tests/data/faults/faults.cl").read_text())
    cli.write(
        "s/test_a.py",
        f"""
        import numpy as np
        from sycl_e2e import test
        FAULTS = {{"fail": 1, "flood": 1, "crash": 2, "hang": 3, "unbuildable": 4}}

        @test("faults.cl", lambda p: f"sum FAULT={{FAULTS.get(p.ending, 0)}}", axes={{"ending": {list(ENDINGS)}}})
        def a(ctx, ending):
            if ending == "skip":
                ctx.unsupported("not here")
            print("flood flood\\n" * 1_000_000 * (ending == "flood"))
            values, out = np.arange(8, dtype=np.int32), ctx.output(8, np.int32)
            ctx.launch(ctx.input(values), out, 0, global_size=8, local_size=8)
            ctx.check(out, values.sum())
        """,
    )


def whole_lit_tests(cli):
    tests = {
        f"{e}.cpp": f"{HEAD}{function(e)}int main() {{ return do_{e}<0>(); }}" for e in ENDINGS
    }
    cli.lit_suite(tests | {"skip.cpp": "// REQUIRES: absent\n// RUN: false"})


def split_lit_tests(cli):
    endings = [ending for ending in ENDINGS if ending != "skip"]
    calls = "".join(f"errors += do_{ending}<0>();\n" for ending in endings)
    head = f"// SPLIT: ^errors\n{HEAD}{''.join(map(function, ENDINGS))}"
    skip = f"// REQUIRES: absent\n{head}int errors; int main() {{ errors += do_skip<0>(); }}"
    cli.lit_suite(
        {"a.cpp": f"{head}int main() {{ int errors = 0;\n{calls}return errors; }}", "b.cpp": skip}
    )


def program_steps(cli, name, flag):
    """Its cases are named after their steps, and it is built before it is run."""
    endings = [ending for ending in ENDINGS if ending != "unbuildable"]
    steps = dict(
        zip(["A.a1", "A.a2", "A.a3", "A.a4", "B.b1", "B.b2", "B.b3"], endings, strict=True)
    )
    cli.env |= {f"DO_{step[2:]}": ending for step, ending in steps.items()}
    cli.write("s/shard_config.yaml", f"{flag}: [{name}]\n")
    shutil.copy(program(name), cli / "s")
    return steps


def googletest(cli):
    return program_steps(cli, "google", "gtest")


def catch2(cli):
    return program_steps(cli, "catch", "catch2")


def ctest(cli):
    scripts = {"fail": "exit 1", "skip": "exit 77", "crash": "kill -SEGV $$", "hang": "sleep 1000"}
    scripts["flood"] = "yes flood flood | head -1000000; exit 1"
    tests = "".join(
        f"add_test({e} {'absent' if e == 'unbuildable' else 'sh'} -c [[{scripts.get(e, 'true')}]])\n"
        for e in ENDINGS
    )
    shutil.rmtree(cli / "s", ignore_errors=True)
    cli.write(
        "CMakeLists.txt", f"{CMAKE_HEAD}{tests}set_property(TEST skip PROPERTY SKIP_RETURN_CODE 77)"
    )
    cli.call(tool("CMake", "cpp/bin/cmake"), "-B", "s")


def ordinary_pytest(cli):
    bodies = {"fail": "assert False", "skip": "pytest.skip()", "crash": "os.abort()"}
    bodies |= {"hang": "time.sleep(1000)", "flood": r"assert print('flood flood\n' * 1_000_000)"}
    tests = "".join(
        f"def test_{e}({'absent' * (e == 'unbuildable')}): {bodies.get(e, '...')}\n"
        for e in ENDINGS
    )
    shutil.rmtree(cli / "s", ignore_errors=True)
    cli.write("s/test_a.py", f"import os, time, pytest\n{tests}")


MAKERS = [kernels, whole_lit_tests, split_lit_tests, googletest, catch2, ctest, ordinary_pytest]


@pytest.mark.parametrize("make", MAKERS)
def test_each_ending_costs_only_its_own_case_and_can_be_reproduced(cli, make):
    named = make(cli) or {ending: ending for ending in ENDINGS}  # a part of each id
    cli("run", "s", "-j1", "--timeout=4", "--filter-out=Odd", "--record=r.json", code=1)
    cases = cli.json("r.json")["cases"]
    results = {named[part]: case for case in cases for part in named if part in case["id"]}
    assert len(cases) == len(named)
    ended = {e: (case["verdict"], case.get("reason")) for e, case in results.items()}
    assert ended == {ending: ENDINGS[ending] for ending in named.values()}
    assert "flood flood" in results["flood"]["output"] and len(results["flood"]["output"]) < 70_000
    for ending in {"fail", "crash", "unbuildable"} & results.keys():
        cli.call(*shlex.split(results[ending]["reproducer"]), "--record=again.json", code=1)
        (again,) = cli.json("again.json")["cases"]
        assert (again["id"], again["reason"]) == (results[ending]["id"], ENDINGS[ending][1])
    assert not cli.processes()


def test_no_kind_is_left_out_of_that(cli):
    found = set()
    for make in MAKERS:
        make(cli)
        catalog, _ = select(Selection([str(cli / "s")]), RunSpec())
        found |= {case.test.traits.kind for case in catalog.cases.values()}
    assert found == {kind.name for kind in KINDS}
