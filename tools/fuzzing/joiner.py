"""Gives damaged sources, RUN lines and compiler logs to the joiner. Nothing is compiled or run."""

import random
from pathlib import Path

from fuzzing import damage, sources
from fuzzing.campaign import Target
from sycl_e2e.model.joins import NotJoinableError
from sycl_e2e.suites.lit.joining import command, compiler_log, member, unit

_CPP_WORDS = [
    *("namespace ", "namespace a {", "inline ", "using ", "using namespace ", "template <> "),
    *("template <class T> ", "struct ", "enum ", "typedef ", "operator", "friend ", "main", "::"),
    *("try ", "catch (...) {", "requires ", "concept ", "[[nodiscard]] ", "__attribute__(("),
    *('R"(', ')"', "/*", "*/", "//", "{", "}", "(", ")", "<", ">", "*", "'", '"', "\\\n", "##"),
    *("#if 1\n", "#else\n", "#endif\n", "#define ", "#define\n", "#undef ", "#include ", "#\n"),
    *("#define SYCL_X\n", "#define M(a) M(a a a) \n", "M(x)\n", '# 7 "x"\n', "#pragma once\n"),
    *('#include "test0.cpp"\n', '#include "once.hpp"\n', "#include <sycl/sycl.hpp>\n"),
]
_SOURCE = "/s/a.cpp"
_BASE = "/o/a"
_SCRIPTS = [
    "%dbg(RUN: at line 1) icpx -fsycl /s/a.cpp -o /o/a.out\n%dbg(RUN: at line 2) /o/a.out\n",
    "g++ -O2 -I inc -L lib -lm '-DA=\"b c\"' -o /o/a.out /s/a.cpp && /o/a.out 1 2\n",
    "\nccache clang++ -I/s -Werror /s/a.cpp -lx -Wl,-rpath,/l -o /o/a.1\n"
    "env -u A B=1 valgrind -q /o/a.1 2>&1 | FileCheck /s/a.cpp\ng++ /s/a.cpp -o /o/a.1; true\n",
]
_SHELL_WORDS = [
    *(" -o ", " -o /o/a.2 ", " /s/a.cpp ", " /o/a.out ", " %s ", " -I ", " -L", " -l", " '' "),
    *(" && ", " || ", " | ", " ; ", " > ", " not ", " -fsycl ", " ccache ", " g++ ", "%dbg("),
]
_LOG = """. /usr/include/c++/12/cstdio
.. /usr/include/stdio.h
. /tmp/a-footer-1.h
test0.cpp: In function 'int sycl_e2e_test_0::main()':
test0.cpp:3:5: error: 'x' was not declared in sycl_e2e_test_1
once.hpp:1:1: warning: declaration requires a global constructor
the names of sycl_e2e_test_0:4:7: fatal error: reference to 'abs' is ambiguous
Multiple include guards may be useful for:
/usr/include/assert.h
"""


def _make_sources(rng: random.Random) -> bytes:
    files, donor = (sources.packed([sources.program(rng)]) for _ in range(2))
    return damage.damaged_text(rng, files, [donor], [word.encode() for word in _CPP_WORDS])


def _check_sources(data: bytes) -> bool:
    try:
        members = [member.read(path) for path in sources.unpack(data)]
    except NotJoinableError:
        return False
    if members:
        text = unit.source(members * 2, ["/a.out", '/\udcff "b".out'])
        text.encode(errors="surrogateescape")  # as the builder does
        assert all(one.code in text for one in members)
    return bool(members)


def _check_run_lines(data: bytes) -> bool:
    lines = data.decode(errors="replace").split("\n")
    try:
        script = command.divide(lines, _SOURCE, _BASE, str(Path.cwd()))
        command.check_lines(script.rest)
        command.check_runs(script, "valgrind -q")
        script.command.own_folders([Path("/s")])
    except NotJoinableError:
        return False
    words = script.command.for_files("unit.cpp", "unit")
    assert script.program.startswith(_BASE)
    assert words.count("unit.cpp") == 1 and _SOURCE not in words, words
    assert words.count("-o") == 1, words  # or the unit would be written to another file
    return True


def _check_log(data: bytes) -> bool:
    log = data.decode(errors="replace")
    Path("test0.cpp").write_text("#include <cstdio>\nint main() {}")
    members = [member.read(Path("test0.cpp"))] * 2
    assert set(compiler_log.blamed(log, members)) <= {0, 1}
    compiler_log.first_error(log)
    try:
        compiler_log.read_headers(log, unit.headers(members))
    except NotJoinableError:
        return False
    return True


TARGETS = [
    Target("sources", _make_sources, _check_sources),
    Target("run-lines", damage.of_text(_SCRIPTS, _SHELL_WORDS), _check_run_lines),
    Target("compiler-log", damage.of_text([_LOG]), _check_log),
]
