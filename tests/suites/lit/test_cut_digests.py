"""An edit voids a stored cut if the edit can affect the test, and seldom otherwise."""

import json

import pytest

from sycl_e2e.model.cuts import UnsafeSplitError
from sycl_e2e.suites.lit import splitting

RUN = "// RUN: g++ %s -o %t\n// RUN: %t\n"
CHECK = "inline void check(int n) { assert(n); }\n"
MAIN = "int main() { check(1); check(2); }\n"


def is_voided(cli, files, edited, working_folder=None):
    """Find a cut of a.cpp, change OLD to NEW in one file, and say if the cut is out of date."""
    for name, text in files.items():
        cli.write(name, text)
    cut = splitting.cuts(cli / "a.cpp", working_folder)[0]
    assert splitting.find(cli / "a.cpp", None, cut, working_folder)
    assert "OLD" in files[edited]
    cli.write(edited, files[edited].replace("OLD", "NEW"))
    try:
        splitting.find(cli / "a.cpp", None, cut, working_folder)
    except UnsafeSplitError:
        return True
    return False


@pytest.mark.parametrize(
    ("line", "voids"),
    [
        ("// RUN: env A=OLD %t", True),
        ("// RUN-IF: gpu, %t OLD", True),
        ("// DEFINE: %{flags} = -DOLD", True),
        ("// REDEFINE: %{flags} = -DOLD", True),
        ("// UNSUPPORTED: OLD", False),
        ("// An OLD note", False),
    ],
)
def test_the_commands_count(cli, line, voids):
    assert is_voided(cli, {"a.cpp": f"{RUN}{line}\n{CHECK}{MAIN}"}, "a.cpp") is voids


@pytest.mark.parametrize(
    ("flags", "include", "voids"),
    [
        ("-I%S/inc", '"h.h"', True),
        ("-I %p/inc", "<h.h>", True),
        ("-iquote inc", '"h.h"', True),
        ("-I ../inc", '"h.h"', True),
        ("-isystem HERE/inc", '"h.h"', True),
        ("-I \\\n// RUN: '%S/inc'", '"h.h"', True),
        ("-I%{inc}\n// DEFINE: %{inc} = %S/inc", '"h.h"', True),
        ("-include %S/inc/h.h", "<assert.h>", True),
        ("-Iinc -include h.h", "<assert.h>", True),
        ("-Iinc %S/other.cpp", "<assert.h>", True),
        ("-I HERE/inc", "<h.h>", False),  # the library under test
    ],
)
def test_the_files_that_the_commands_name_count(cli, flags, include, voids):
    run = f"// RUN: g++ %s {flags.replace('HERE', str(cli.path))}\n"
    files = {"a.cpp": f"{run}#include {include}\n{CHECK}{MAIN}", "inc/h.h": "int x = OLD;"}
    files |= {"other.cpp": '#include "h.h"', "build/empty": ""}
    assert is_voided(cli, files, "inc/h.h", cli / "build") is voids


@pytest.mark.parametrize(
    "header",
    [
        "inline int unused() { return OLD; }",
        "namespace a {\n#if A\n// Note\ntemplate <class T> T *unused(T) { return OLD; }\n#endif\n}",
        "static int inner() { return OLD; }\ninline int unused() { return inner(); }",
        "#define CAT(a, b) a##b\ninline int unused() { return OLD; }",
    ],
)
def test_a_function_that_nothing_reaches_does_not_count(cli, header):
    files = {"a.cpp": f'{RUN}#include "h.h"\n{MAIN}', "h.h": CHECK + header}
    assert not is_voided(cli, files, "h.h")


@pytest.mark.parametrize(
    "header",
    [
        "inline int f() { return OLD; }\ninline int via() { return f(); }\nint x = via();",
        "inline void check(long) { OLD; }",
        "inline int f() { return OLD; }\n#define F f",
        "inline int named_by_run() { return OLD; }",
        "inline int f_1() { return OLD; }\n#define CAT(n) f_##n()\nint x = CAT(1);",
        "inline bool operator==(A, A) { return OLD; }",
        "struct A { int f() { return OLD; } };",
        "inline A::A() { OLD; }",
        "template <> inline void f(int) { OLD; }",
        "inline int f() { static int x = OLD; }",
        "__attribute__((constructor)) static void f() { OLD; }",
        "[[gnu::constructor]] static void f() { OLD; }",
        "#define EARLY __attribute__((constructor))\nEARLY static void f() { OLD; }",
        "SYCL_EXTERNAL inline void f() { OLD; }",
        "void *malloc(size_t) { return OLD; }",
        'extern "C" { inline void f() { OLD; } }',
        "template <class T> void swap(T &, T &) { OLD; }",
        "struct A {};\ntemplate <int> void found_by_type(A) { OLD; }",
        "namespace sycl { inline void f() { OLD; } }",
        "inline void f(Q q) { q.single_task([] { OLD; }); }",
        "template <class> struct R { static inline int x = 1; };\ninline void f() { R<OLD>::x; }",
        "inline void f() {\n#define A OLD\n}",
        "inline void f() { OLD ) ; }",
        "TEST(a, b) { OLD; }",
    ],
)
def test_whatever_may_have_an_effect_counts(cli, header):
    source = f'{RUN}// RUN: g++ -DF=named_by_run %s\n#include "h.h"\n{MAIN}'
    assert is_voided(cli, {"a.cpp": source, "h.h": CHECK + header}, "h.h")


def test_a_piece_uses_its_own_copy_of_a_header_in_an_include_folder(cli):
    calls = (
        "#include <assert.h>\nvoid t(int n) { assert(n < 2); }\nvoid check(void) { t(1); t(2); }"
    )
    source = '// RUN: gcc -xc -I%S/x -I%S/y %s -o %t && %t\n#include "h.h"\nint main() { check(); }'
    cli.lit_suite({"a.cpp": source, "x/h.h": "#include <calls.h>", "y/calls.h": calls})
    cut = splitting.cuts(cli / "s/a.cpp")[0]
    entry = {"function": cut.function, "digest": cut.digest}
    cli.write("s/shard_config.yaml", json.dumps({"cuts": {"s :: a.cpp": entry}}))
    assert cli.verdicts("s", "-j1", code=1) == {
        "s :: a.cpp::t(1)": "PASS",
        "s :: a.cpp::t(2)": "FAIL",
    }
    cli.write("s/x/calls.h", calls)
    with pytest.raises(UnsafeSplitError, match="two of its include folders"):
        splitting.cuts(cli / "s/a.cpp")


@pytest.mark.parametrize(
    ("digest", "cases", "warnings"), [("b03d9408f1d79a44", 2, 1), ("v2-051366ace57b8b1c", 3, 0)]
)
def test_stored_digests_keep_working(cli, digest, cases, warnings):
    """Never change these digests: users have such cuts. The first is from version 0.2."""
    source = f'{RUN}#include "h.h"\nint main() {{ check(1); check(2); if (check(3)) return 1; }}'
    header = CHECK + "inline void unused() {}"
    cli.lit_suite({"a.cpp": source, "b.cpp": source, "h.h": header})
    cuts = {f"s :: {name}.cpp": {"function": "main", "digest": digest} for name in "ab"}
    cli.write("s/shard_config.yaml", json.dumps({"cuts": cuts}))
    output = cli("list", "s")
    assert output.count("s :: a.cpp::") == output.count("s :: b.cpp::") == cases
    assert output.count("warning") == output.count("prove them again") == warnings
