import json
from collections import Counter

import pytest

from sycl_e2e.suites.lit import phases, splitting

CASES = [
    "Test<1>()",
    "Test<2>()",
    "Test< 3>()",
    "Test<4>()",
    "Test<5>()",
    "errors += TestCounted()",
]
RUN = "// RUN: c++ %s -o %t && %t\n// SPLIT: Test\n"


def by_statement(results):
    return {name.rpartition("::")[2]: result for name, result in results.items()}


def test_each_statement_is_a_case_that_runs_once_on_its_old_line(cli):
    cli.suite("split")
    cli.write("split/shard_config.yaml", "tests: [{match: calls.cpp, shards: 2}]")
    results = by_statement(cli.results("split", "-j2", "--record=r.json"))
    assert sorted(results) == sorted(CASES)
    assert all("line 31" in result["output"] for result in results.values())
    assert "".join(result["output"] for result in results.values()).count("| ran ") == 5
    assert [len(shard["builds"]) for shard in cli.json("r.json")["shards"]] == [1, 1]
    pieces = [piece.read_text() for piece in (cli / "split/Output").glob("*/calls.cpp")]
    assert sorted("Test<1>" in piece for piece in pieces) == [False, True]


def test_each_failure_names_its_statement_and_the_others_run(cli):
    cli.suite("split")
    results = by_statement(cli.results("split", "-j1", "-Dflags=-DFAULTS", code=1))
    assert [results[case]["code"] for case in CASES] == [
        "PASS",
        "FAIL",
        "FAIL",
        "PASS",
        "FAIL",
        "FAIL",
    ]
    assert "split/calls.cpp:9" in results["Test<2>()"]["output"]
    assert "planted" in results["Test<5>()"]["output"]


def test_the_config_splits_an_untouched_file_however_it_is_compiled(cli):
    source = "// RUN: mkdir -p %t.d\n// RUN: g++ %s -o %t.d/a && %t.d/a\nint e; int main() { e += 0; e += 1; e += 0; return e; }"
    cli.lit_suite({"a.cpp": source})
    cli.write("s/shard_config.yaml", "tests: [{match: a.cpp, split: '^e '}]")
    assert by_statement(cli.verdicts("s", code=1)) == {
        "e += 0": "PASS",
        "e += 1": "FAIL",
        "e += 0 #2": "PASS",
    }


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (RUN + "int main() { Other(); }", "matches no"),
        (RUN + "int main() { Test(); ) }", "could not be parsed"),
        (RUN + "int main() {\n#if A\nTest();\n#endif\nTest(); }", "under the #if"),
        (RUN + "#if A\nint main() { Test(); }\n#endif", "one `main`"),
        (RUN + "int main() { int x = Test(); }", "declaration"),
        (RUN + "int main() { return Test(); }", "return statement"),
        (RUN + "int main() { int e = 0; e += Test(); e += Test(); return e > 1; }", "total"),
        (RUN + "int e; int main() { Test(); Test(); return e > 1; }", "total"),
        (RUN + "#include HEADER\nint main() { Test(); }", "through a macro"),
        (RUN + "// RUN: %t | FileCheck %s\nint main() { Test(); }", "output of all"),
        (RUN + "// RUN: not %t\nint main() { Test(); }", "expects a failure"),
        (RUN + "// XFAIL: *\nint main() { Test(); }", "expects a failure"),
        ("// RUN: true\n// SPLIT: Test\nint main() { Test(); }", "compiles %s"),
        ("// SPLIT: (\n", "regular expression"),
    ],
)
def test_an_unsafe_split_is_refused_with_the_reason(tmp_path, source, reason):
    (tmp_path / "a.cpp").write_text(source)
    with pytest.raises(splitting.UnsafeSplitError, match=reason):
        splitting.find(tmp_path / "a.cpp", None)


def test_werror_neither_fails_sound_pieces_nor_passes_unsound_ones(cli):
    source = cli.suite("split") / "calls.cpp"
    assert len(cli.verdicts("split", "-Dflags=-Wall -Werror")) == 6
    source.write_text(source.read_text().replace("  return 0;", "  int unused; return 0;"))
    assert set(cli.verdicts("split", "-Dflags=-Wall -Werror", code=1).values()) == {"FAIL"}


def test_a_refused_test_runs_whole_and_the_report_proposes_a_split(cli):
    suite = cli.suite("split")
    source = (suite / "calls.cpp").read_text()
    (suite / "calls.cpp").write_text(source.replace("SPLIT: ^", "SPLIT: nothing"))
    output = cli("run", "split", "-j4")
    assert "runs whole, not split" in output and "PASS: split :: calls.cpp (1 of 1)" in output
    (record,) = cli.history()  # so short a test is worth no advice
    record["wall_seconds"] = record["cases"][0]["seconds"] = 600
    (suite / "calls.cpp").write_text(source.replace("SPLIT: ^", ""))
    assert "sycl-e2e split split" in cli("report", cli.write("r.json", json.dumps(record)))


@pytest.mark.parametrize(
    ("script", "built"),
    [
        (["g++ a.cpp -o /t.tmp", "/t.tmp"], 1),
        (["g++ a.cpp -o /t.tmp && /t.tmp"], 1),
        (["icpx -c a.cpp -o /t.tmp.o", "icpx /t.tmp.o -o /t.tmp", "env A=1 /t.tmp"], 2),
        (["flaky-tool a -o /t.tmp", "/t.tmp"], 0),
        (["clang -S a.c -o /t.tmp", "grep x /t.tmp"], 0),
        (["g++ a.cpp -o /t.tmp", "/t.tmp", "g++ -O2 a.cpp -o /t.tmp", "/t.tmp"], 0),
    ],
)
def test_only_a_plain_build_is_reused(script, built):
    assert len(phases.separate(script, "/t")[0]) == built


@pytest.mark.parametrize(
    ("head", "compilations", "verdicts"),
    [
        ('#include "absent.h"\ntemplate <int N> void Test() {}', 2, {"FAIL": 32}),
        ("template <int N> void Test() { static_assert(N < 0); }", 8, {"FAIL": 6, "SKIPPED": 26}),
        ("template <int N> void Test() { static_assert(N != 9); }", 13, {"FAIL": 1, "PASS": 31}),
    ],
    ids=["the file", "every statement", "one statement"],
)
def test_the_search_of_a_failed_build_stops_when_it_is_hopeless(cli, head, compilations, verdicts):
    cli.write("g++", '#!/bin/sh\necho >> "$TEST_FOLDER/compilations"\nexec g++ "$@"\n').chmod(0o755)
    calls = "".join(f"Test<{n}>();\n" for n in range(32))
    run = f"// RUN: {cli / 'g++'} %s -o %t && %t\n// SPLIT: ^Test\n"
    cli.lit_suite({"a.cpp": f"{run}{head}\nint main() {{\n{calls}}}"})
    assert Counter(cli.verdicts("s", "-j1", code=1).values()) == verdicts
    assert len((cli / "compilations").read_text()) == compilations
