"""`sycl-e2e split` finds a cut, proves it and stores it."""

import json
import re

import pytest
import yaml

from conftest import tool
from sycl_e2e.cli.split import Proof
from sycl_e2e.model.cuts import Cut, UnsafeSplitError
from sycl_e2e.suites.lit import splitting

RUN = "// RUN: g++ %s -o %t\n// RUN: %t\n"
HEADER = """
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
template <int N> void check() {
  usleep(getenv("QUICK") ? 0 : 500000);
  printf("checked %d\\n", N);
  assert(N != FAULT);
}
[[gnu::cold]] inline void all(bool wide) {
  check<1>();
  if (wide) check<2>();
#ifndef NARROW
  { check<3>(); }
#endif
  check<4>();
}
"""
MAIN = '#ifndef FAULT\n#define FAULT 0\n#endif\n#include "Inputs/all.h"\nint main() { all(true); }'
CASES = [f"s :: a.cpp::check<{n}>()" for n in range(1, 5)]
CONFIG = """
config.excludes = {"Inputs"}
config.available_features |= set(lit_config.params.get("features", "").split())
config.environment |= {name: "1" for name in lit_config.params.get("set", "").split()}
"""


@pytest.fixture
def suite(cli):
    cli.lit_suite({"a.cpp": f"// XFAIL: odd\n{RUN}{MAIN}", "Inputs/all.h": HEADER}, CONFIG)
    return cli / "s"


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def store_cut(cli, **more):
    cut = splitting.cuts(cli / "s/a.cpp")[0]
    entry = {"function": cut.function, "digest": cut.digest}
    cli.write("s/shard_config.yaml", json.dumps({"cuts": {"s :: a.cpp": entry}, **more}))


def test_a_cut_in_a_header_is_proved_and_stored_and_an_edit_outdates_it(cli, suite):
    before = (suite / "Inputs/all.h").read_text()
    cli.write("s/shard_config.yaml", "# mine\n")
    assert "4 cases in all, which print the same 4 lines" in cli("split", "s/a.cpp", "-j1")
    assert (suite / "Inputs/all.h").read_text() == before
    assert "no history" in cli("report", code=2)  # a proof is no run of the suite
    assert (suite / "shard_config.yaml").read_text().startswith("# mine\n")
    results = cli.results("s", "-j2", "-Dset=QUICK")
    assert {n: re.findall(r"checked \d", r["output"]) for n, r in results.items()} == {
        name: [f"checked {n}"] for n, name in enumerate(CASES, 1)
    }
    edit(suite / "Inputs/all.h", "  check<4>();", "  // a note\n\n\tcheck<4>();")
    assert cli("list", "s").split("\n")[:-1] == CASES
    edit(suite / "Inputs/all.h", "check<4>();", "check<4>(); check<0>();")
    output = cli("run", "s", "-Dset=QUICK", code=1)
    assert "has changed since its cut was proved" in output and "FAIL: s :: a.cpp (1" in output
    assert "the whole is FAIL" in cli("split", "s/a.cpp", "-Dset=QUICK", code=1)


def test_a_fault_fails_its_own_case_and_an_xfail_that_applies_judges_the_whole(cli, suite):
    edit(suite / "a.cpp", "FAULT 0", "FAULT 3")
    store_cut(cli)
    verdicts = cli.verdicts("s", "-j1", "-Dset=QUICK", code=1)
    assert [verdicts[case] for case in CASES] == ["PASS", "PASS", "FAIL", "PASS"]
    assert set(cli.verdicts("s", "-j2", "-Dset=QUICK", "-Dfeatures=odd").values()) == {"XFAIL"}
    assert cli.verdicts("s", "-j1", "-Dset=QUICK", f"--xfail={CASES[2]}")[CASES[2]] == "XFAIL"


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("assert(seen == N - 1); seen = N;", "may use a total"),
        ("assert(N < 2 || !access(mark, 0) && getenv(mark)); setenv(mark, mark, 1);", "is FAIL"),
        (
            "if (getenv(mark)) puts(mark); setenv(mark, mark, 1); assert(N);",
            "the whole has the line",
        ),
        ('printf("%d\\n", N); assert(N);', "gains too little"),
        ("assert(N);", "no kernel and print no line"),
    ],
)
def test_a_cut_that_does_not_hold_is_not_stored(cli, body, reason):
    head = HEADER.partition("template")[0] + 'int seen; const char *mark = "/";\n'
    calls = "int main() { usleep(700000); check<1>(); check<2>(); }"
    cli.lit_suite({"a.cpp": f"{RUN}{head}template <int N> void check() {{ {body} }}\n{calls}"})
    assert reason in cli("split", "s/a.cpp", "-j1", code=1)
    assert not (cli / "s/shard_config.yaml").exists()


def test_a_cut_may_add_only_so_much_work_for_what_it_saves():
    def proof(piece):
        return Proof(Cut("main", ""), 4, "", "CPU", 100, [piece] * 4, 4 * piece - 100)

    proof(45).check_gain()
    with pytest.raises(UnsafeSplitError, match=r"adds 96.0 seconds to save 51.0.*--pieces"):
        proof(49).check_gain()


def test_a_wait_that_every_statement_repeats_counts_as_work(cli):
    """The pieces save 1.2 of 3.0 s, and wait for 2.4 s more than the whole."""
    head = HEADER.partition("template")[0]
    check = 'void check(int n) { usleep(600000); printf("%d\\n", n); assert(n); }'
    main = "int main() { usleep(600000); check(1); check(2); check(3); check(4); }"
    cli.lit_suite({"a.cpp": f"{RUN}{head}{check}\n{main}"})
    output = cli("split", "s/a.cpp", "-j4", code=1)
    assert re.search("seconds to save|gains too little", output)  # the second on a busy machine


def test_slow_tests_are_named_and_rebalance_splits_them(cli, suite):
    cli.lit_suite({"b.test": "RUN: sleep 1.5", "c.test": "RUN: true"}, CONFIG)
    cli("run", "s", "-j8")
    for command in (["plan", "s", "-j8"], ["report"], ["rebalance", "-j8"]):
        named = cli(*command).partition("Worth splitting")[2]
        assert "s :: a.cpp (" in named and "b.test (" not in named
    assert "Worth splitting" not in cli("plan", "s", "-j1")
    assert "s :: a.cpp is split" in cli("rebalance", "-j8", "--split")
    config = yaml.safe_load((suite / "shard_config.yaml").read_text())
    assert list(config["cuts"]) == list(config["balanced"]["shards"]) == ["s :: a.cpp"]
    assert json.loads(cli("plan", "s", "-j8", "--json"))["worth_splitting"] == []


KERNEL = "template <class T> void t(Q q) { q.single_task([] {}); assert(1); }\n"


@pytest.mark.parametrize(
    ("source", "function", "cases"),
    [
        ("int main() { auto f = [&] { t<A>(q); t<B>(q); }; f(); }", "f", 2),
        ("int main() { for (Q q : qs) { if (x) t<A>(q); else t<B>(q); } }", "main", 2),
        (
            "int main() { try {\n#if A\nt<A>(q);\n#else\nt<B>(q);\n#endif\n} catch (...) {} }",
            "main",
            2,
        ),
        ("int main() { t<A>(q); t<B>(q);\n#ifdef OFF\nt<C>(q);\n#endif\n}", "main", 2),
        ("int main() { bool ok = 1; ok &= t<A>(q); ok = t<B>(q) && ok; return !ok; }", "main", 2),
        (
            "SYCL_EXTERNAL void k() [[sycl::reqd_sub_group_size(8)]] SYCL_ESIMD_KERNEL {}\n"
            "int main() { q.submit([=]() [[intel::x(1)]] ATTR {}); t<A>(q); t<B>(q); t<C>(q); }",
            "main",
            3,
        ),
        (
            "template <class T> struct Run { bool operator()(Q q) { t<T>(q); } };\n"
            "template <class T> using Alias = Run<T>;\n"
            "template <template <class> class A> bool all(Q q) { return A<int>{}(q); }\n"
            "int main() { ok &= all<Run>(q); ok &= all<Alias>(q); Run<B> r; ok &= r(q); }",
            "main",
            3,
        ),
        ("#define T(x) \\\n  t<x>(q)\nint main() { T(A); T(B); }", "main", 2),
        (
            "int main() { if (!t<A>(q)) passed = false; if (t<B>(q)) { puts(a); return 1; }\n"
            "if (t<C>(q)) ++errors; if (!t<D>(q)) exit(1); if (!t<E>(q)) return 0;\n"
            "if (t<F>(q)) has_half = true; }",
            "main",
            4,
        ),
    ],
)
def test_calls_are_found_wherever_they_are(tmp_path, source, function, cases):
    (path := tmp_path / "a.cpp").write_text(RUN + KERNEL + source)
    cut = splitting.cuts(path)[0]
    assert (cut.function, len(splitting.find(path, None, cut).statements)) == (function, cases)


@pytest.mark.parametrize(
    "source",
    [
        "int main() { int e = 0; e += t<A>(q); e += t<B>(q); return e > 1; }",
        "int n; void c() { t<A>(q); ++n; } int main() { c(); c(); return n == 2; }",
        "int all() { int e = 0; e += t<A>(q); e += t<B>(q); return e; }\n"
        "int main() { int sum = all(); return sum >= 2; }",
        "void c(int &n) { t<A>(q); n++; } int main() { int k = 0; c(k); c(k); return k > 1; }",
        "int main() { if (t<A>(q)) errors++; if (t<B>(q)) errors++; return errors > 1; }",
        "#define T(x, n) t<x>(q), ++n\nint main() { int k = 0; T(A, k); T(B, k); return k > 1; }",
        "int n; struct R { void operator()() { t<A>(q); ++n; } };\n"
        "int main() { all<R>(); all<R>(); return n > 1; }",
    ],
)
def test_a_total_that_is_judged_is_never_divided(tmp_path, source):
    (path := tmp_path / "a.cpp").write_text(RUN + KERNEL + source)
    with pytest.raises(UnsafeSplitError, match="may use a total"):
        splitting.cuts(path)


CALLS = "int main() { t<A>(q); t<B>(q); }\n"


@pytest.mark.parametrize(
    "oddity",
    [f'#include "{"x" * 300}"', '#include "loop"', "/* " * 2000],
    ids=["long name", "link to itself", "endless comment"],
)
def test_an_oddity_beside_the_calls_is_left_for_the_compiler(tmp_path, oddity):
    (tmp_path / "loop").symlink_to("loop")
    (path := tmp_path / "a.cpp").write_text(RUN + KERNEL + CALLS + oddity)
    split = splitting.find(path, None, splitting.cuts(path)[0])
    (piece,) = split.piece(["t<B>(q)"], tmp_path / "piece").values()
    assert oddity.encode() in piece and b"t<B>(q);" in piece and b"t<A>" not in piece


def test_what_is_too_deep_or_too_large_is_refused(tmp_path):
    chain = "if (a) t<A>(q); else " * 1200
    (path := tmp_path / "a.cpp").write_text(f"{RUN}{KERNEL}int main() {{ {chain}; }}")
    with pytest.raises(UnsafeSplitError, match="nested too deeply"):
        splitting.cuts(path)
    with pytest.raises(UnsafeSplitError, match="nested too deeply"):
        splitting.find(path, None, Cut("main", ""))
    with pytest.raises(UnsafeSplitError, match="not a regular expression"):
        splitting.find(path, "t{99999999999999999999}")


def test_the_runtimes_launches_are_counted(cli):
    tool("DPC++", "dpcpp/bin/icpx")
    source = """
        // RUN: %{build} -o %t.out
        // RUN: %{run} %t.out
        #include <sycl/detail/core.hpp>
        template <int N> void check(sycl::queue &q) {
          bool first = !getenv("SEEN");
          setenv("SEEN", "", 1);
          q.single_task([] {}).wait_and_throw();
          if (first) q.single_task<class Once>([] {}).wait_and_throw();
        }
        int main() { sycl::queue q; check<1>(q); check<1>(q); }
    """
    cli.lit_suite(
        {"a.cpp": source}, "import sycl_e2e.lit as s\ns.configure_sycl(config, lit_config)"
    )
    output = cli("split", "s/a.cpp", "-j1", "--pieces=2", code=1)
    assert re.search("the whole has the kernel `.*Once` 1 time, and the pieces 2 times", output)
