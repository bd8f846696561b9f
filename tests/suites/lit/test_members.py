"""What can be told of a test from its text and its RUN lines, with no compiler."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from conftest import tool
from sycl_e2e.model import cases
from sycl_e2e.model.config import Config, Rule
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.joins import NotJoinableError
from sycl_e2e.scheduling.units import MOST_MEMBERS, by_unit
from sycl_e2e.suites.lit.discovery import JOINED
from sycl_e2e.suites.lit.joining import command, comparison, compiler_log, member, stored
from sycl_e2e.suites.lit.joining.builder import Compiler
from sycl_e2e.suites.lit.joining.default_flags import without_default_flags

MAIN = "\nint main() {}\n"


def read(tmp_path, text, **headers):
    for name, header in headers.items():
        (tmp_path / f"{name}.hpp").write_text(header)
    (tmp_path / "a.cpp").write_bytes(text.encode())
    return member.read(tmp_path / "a.cpp")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('extern "C" void free(void *);' + MAIN, "linking"),
        ("SYCL_EXTERNAL void f();" + MAIN, "linking"),
        ("void f() { get_kernel_ids(); }" + MAIN, "device images"),
        ("__attribute__((constructor)) void f() {}" + MAIN, "static initialiser"),
        ("[[gnu::destructor]] void f() {}" + MAIN, "static initialiser"),
        ("#pragma pack(1)" + MAIN, "#pragma"),
        ('_Pragma("pack(1)")' + MAIN, "#pragma"),
        ('#pragma clang diagnostic ignored "-Wglobal-constructors"' + MAIN, "#pragma"),
        ("#undef NDEBUG" + MAIN, "NDEBUG"),
        ("#include HEADER" + MAIN, "through a macro"),
        ("int main() {\n#include <sycl/aspects.def>\n}", "part of its code"),
        ("// CHECK-NOT: _ZTS3foo" + MAIN, "names of symbols"),
        ("DECLARE(a, b) {}" + MAIN, "a macro declares"),
        ("int main(); int main() {}", "plain `main`"),
        ("bool operator==(sycl::id<1>, Other) {}" + MAIN, "operator for a library's"),
        ("void f() {}", "plain `main`"),
        ("%:define SIZE 1" + MAIN, "unusual directive"),
        ("\f#pragma pack(1)" + MAIN, "#pragma"),
        pytest.param("namespace a {" * 999 + "}" * 999 + MAIN, "too deeply", id="deep"),
    ],
)
def test_a_text_that_could_reach_other_tests_is_refused(tmp_path, text, reason):
    with pytest.raises(NotJoinableError, match=reason):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "is_doubtful"),
    [
        ("#define CALL f()\n#define VALUE \\\n CALL\nint a = VALUE;", True),
        ("int a = (f)(1);", True),
        ("int b; int a = b++;", True),
        ("int b; int a = b += 1;", True),
        ("constexpr Loud b; int a = b;", True),
        ("struct A { static const inline int a = f(); };", True),
        ("#define N (N + 4)\nconst int b = N; int a = b * 2 >= -1;", False),
        ('const char *a = "f(x) = 1";', False),
    ],
)
def test_an_initialiser_that_may_run_code_is_found_without_clang(tmp_path, text, is_doubtful):
    assert bool(read(tmp_path, text + MAIN).declared.doubtful_variable) == is_doubtful


def test_comments_and_literals_refuse_nothing(tmp_path):
    text = "// extern\nauto a = R\"(\n#include <x>\nextern main( })\"; int b = 1'000, c = '}';"
    found = read(tmp_path, text + MAIN)
    assert found.declared.names == {"a", "b", "c"}
    assert found.source.standard == []


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_headers_are_lifted_out_with_the_settings_that_they_need(tmp_path, saved):
    text = """#define SYCL_FLAG \\\n 1\n#define SIZE 4\n#include "one.hpp"\n#include "two.hpp"
#include <vector>\n#ifdef _WIN32\n#include <windows.h>\n#endif\n#define LATE"""
    one = "#pragma once\n#include <sycl/sycl.hpp>\nstruct One {};"
    two = '#include "one.hpp"\n#ifndef TWO\n#define TWO\n#include <cmath>\nint two;\n#endif'
    found = read(tmp_path, saved(text + MAIN), one=one, two=two)
    assert [line.split() for line in found.source.prefix] == [
        ["#define", "SYCL_FLAG", "1"],
        ["#include", "<sycl/sycl.hpp>"],
    ]
    assert found.source.standard == ["#include <cmath>", "#include <vector>"]
    assert found.source.early_macros >= {"SIZE", "TWO"}
    assert "LATE" in found.source.macros - found.source.early_macros
    assert found.code.count("struct One") == 1
    assert "#error it includes a header under an #if: <windows.h>" in found.code


def test_every_name_that_the_global_scope_sees_is_found(tmp_path):
    text = """namespace s = sycl; using namespace s::ext; using std::abs;
enum { RED }; enum class Shade { DARK }; typedef int (*Call)(int); template <class T> T *make();
namespace { int hidden; } namespace own { int inner; } namespace shown { int outer; }
using namespace shown;
#define DECLARE(name) int name##_made;
DECLARE(macro)
template <> int *make<int>() { int local; }"""
    declared = read(tmp_path, text + MAIN).declared
    assert declared.used_namespaces == ["sycl::ext"]
    assert declared.names == {
        *("s", "abs", "RED", "Shade", "Call", "make", "hidden", "own", "shown", "outer"),
        "macro_made",
    }


def test_each_end_of_main_returns_zero(tmp_path):
    code = read(tmp_path, "int main() try { if (1) {} } catch (...) {}").code
    assert "{ if (1) {} return 0;} catch (...) {return 0;} namespace" in code


def divide(build, *rest):
    script = command.divide([build, *rest], "/s/a.cpp", "/o/a", "/o")
    command.check_lines(script.rest)
    command.check_runs(script, "valgrind -q")
    return script


BUILD = "icpx -fsycl /s/a.cpp -o /o/a.out"


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        ([f"{BUILD} -c"], "driver"),
        ([f"{BUILD} -fsycl-targets=spir64_x86_64"], "driver"),
        ([f"{BUILD} /s/b.cpp"], "linking"),
        ([f"{BUILD} -Wl,--wrap=free"], "linking"),
        ([f"{BUILD} -fsycl-device-code-split=off"], "device images"),
        ([f"{BUILD} -Xclang -verify"], "diagnostics"),
        ([f"{BUILD} -Wshadow"], "diagnostics"),
        ([f"{BUILD} -Werror -Wall"], "diagnostics"),
        ([f"{BUILD} 2>&1 | FileCheck /s/a.cpp"], "not a plain build"),
        ([f"{BUILD} -o /o/a.2"], "not a plain build"),
        (["mkdir /o/d", BUILD], "not a plain build"),
        ([BUILD, "not --crash /o/a.out"], "expects a failure"),
        ([BUILD, "/o/a.out || true"], "expects a failure"),
        ([BUILD, "env SYCL_DUMP_IMAGES=1 /o/a.out"], "device images"),
        ([BUILD, "/o/a.out && strings /o/a.out"], "looks into"),
    ],
)
def test_run_lines_that_are_about_the_build_are_refused(lines, reason):
    with pytest.raises(NotJoinableError, match=reason):
        divide(*lines)


def test_commands_are_equal_only_if_they_build_alike():
    runs = ["env -u A B=1 valgrind -q /o/a.out 2>&1 | FileCheck /s/a.cpp", f"{BUILD} -DOTHER"]
    runs.append("true /o/a.out")
    script = divide(f"{BUILD} && /o/a.out", *runs)
    assert script.rest == [" /o/a.out", *runs]
    assert script.command == divide("icpx -o /o/a.1 /s/a.cpp -fsycl").command
    assert script.command.words[-1] == "-fsycl-device-code-split=per_kernel"
    assert divide(f"{BUILD} -lx").command != divide(BUILD.replace("-fsycl", "-fsycl -lx")).command
    assert (divide(f"{BUILD} -I .").command.folder, script.command.folder) == ("/o", "")


def test_a_static_library_is_refused_and_a_shared_one_is_not(tmp_path):
    (tmp_path / "libx.a").touch()
    with pytest.raises(NotJoinableError, match=r"libx\.a"):
        divide(f"{BUILD} -L {tmp_path} -lx")
    (tmp_path / "libx.so").touch()
    assert "-lx" in divide(f"{BUILD} -L{tmp_path} -lx").command.words


def test_only_standard_headers_may_change_their_order(tmp_path):
    text = "#include <widget.h>\n#include <math.h>\n#include <base.h>\nstruct A {};"
    found = read(tmp_path, text + "bool operator<(const A &, int);" + MAIN)
    assert found.source.prefix == ["#include <widget.h>", "#include <base.h>"]


def test_an_error_with_a_huge_number_blames_no_member():
    assert compiler_log.blamed(f"a: error: sycl_e2e_test_{'9' * 5000}", []) == {}


def test_a_kernel_has_the_same_plain_name_in_a_unit():
    plain = comparison._plain_name
    assert plain("_ZTSZ4mainE3foo") == plain("_ZTSZN15sycl_e2e_test_34mainEiPPcE3foo")
    assert plain("_ZTS1KIiE") == plain("_ZTSN15sycl_e2e_test_31KIiEE") != plain("_ZTS1KIfE")


def test_the_stored_digest_covers_own_headers_and_never_changes(tmp_path):
    read(tmp_path, '#include "one.hpp"' + MAIN, one="int one;")
    assert stored.digest(str(tmp_path / "a.cpp")) == "f3c85b90a3a10095"
    (tmp_path / "one.hpp").write_text("int two;")
    assert stored.digest(str(tmp_path / "a.cpp")) != "f3c85b90a3a10095"


@given(st.lists(st.tuples(st.sampled_from("xy"), st.floats(5.1, 20)), max_size=120))
def test_units_hold_each_test_once_and_keep_groups_rules_and_limits(tests):
    members = []
    for number, (group, seconds) in enumerate(tests):
        name = CaseId(f"s :: {number}.cpp")
        test = cases.Test(name, "", JOINED, joined=cases.Joined(group, seconds, 5))
        members.append(cases.Case(name, test))
    units = by_unit(members, Config(tests=[Rule("1*", timeout=9)]))
    assert sorted(case.id for unit in units for case in unit) == sorted(c.id for c in members)
    for unit in units:
        assert len({(c.test.joined.group, c.id.file.startswith("1")) for c in unit}) == 1
        assert len(unit) <= MOST_MEMBERS
        assert sum(case.test.joined.build_seconds - 5 for case in unit) <= 12 * 5 + 1e-6


def test_a_flag_is_dropped_only_if_the_driver_ignores_it():
    icpx = tool("DPC++", "dpcpp/bin/icpx")

    def kept(flags):
        built = divide(f"{icpx} -fsycl {flags} /s/a.cpp -o /o/a.out").command
        return without_default_flags(Compiler(built, tuple(os.environ.items()))).command.words

    assert kept("-fsycl-unnamed-lambda -fsycl-targets=spir64") == kept("")
    assert "-std=c++17" in kept("-std=c++20 -std=c++17")
