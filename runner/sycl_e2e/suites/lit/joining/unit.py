"""Writes the source of a unit, in which the compiler itself checks that members stay apart."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from sycl_e2e.suites.lit.joining.flattening import line_directive
from sycl_e2e.suites.lit.joining.member import Member

DISPATCHER = Path(__file__).with_name("dispatch.cpp")
NAMESPACE = "sycl_e2e_test_"  # and a member's number
NAME_CHECK = "the names of "  # and a member's namespace; the file name of those lines
SIGNATURE = b"sycl-e2e: this program holds several tests"  # is in the binary of every unit
NO_INITIALISER_CHECK = "only clang can tell whether this needs a global constructor"
_NO_STATIC_INITIALISERS = [
    "#ifdef __clang__",
    '#pragma clang diagnostic error "-Wglobal-constructors"',
    "#endif",
]


def source(members: Sequence[Member], programs: Sequence[str]) -> str:
    """Return the unit of members that have one prefix. `programs` ends the path of each one's."""
    lines = [headers(members)]
    for number, member in enumerate(members):
        lines += _wrapped(member, f"{NAMESPACE}{number}")
    lines += [line_directive(1, "dispatch.cpp"), _dispatcher(programs)]
    return "\n".join(lines)


def headers(members: Sequence[Member]) -> str:
    """Return the directives with which a unit begins: the prefix, and then all other headers."""
    counts = Counter(include for member in members for include in member.source.standard)
    commonest_first = sorted(counts, key=lambda include: (-counts[include], include))
    # A header that has lost its guard must fail here, if it would fail in a member.
    repeated = set[str]().union(*(member.source.repeated for member in members))
    return "\n".join([*members[0].source.prefix, *commonest_first, *sorted(repeated), ""])


def _wrapped(member: Member, namespace: str) -> list[str]:
    """Return a member's code in its namespace, with its macros and pragmas undone afterwards."""
    macros = sorted(member.source.macros)
    lines = [line_directive(1, namespace), "#pragma GCC diagnostic push", *_NO_STATIC_INITIALISERS]
    if variable := member.declared.doubtful_variable:
        message = json.dumps(f"{NO_INITIALISER_CHECK}: {variable}")
        lines += ["#ifndef __clang__", f"#error {message}", "#endif"]
    lines += [f'#pragma push_macro("{macro}")' for macro in macros]
    lines += [f"namespace {namespace} {{", member.code, line_directive(1, namespace), "}"]
    lines += [f'#pragma pop_macro("{macro}")' for macro in macros]
    lines += ["#pragma GCC diagnostic pop", *_name_check(member, namespace)]
    return lines


def _name_check(member: Member, namespace: str) -> list[str]:
    """Return code that compiles only if no header has one of the member's names.

    Alone, a test's name would clash with a header's, or overload it. In a namespace it hides it.
    """
    names = sorted(member.declared.names - member.source.macros)
    lines = [line_directive(1, f"{NAME_CHECK}{namespace}"), f"namespace {namespace}_names {{"]
    lines += [f"struct {name};" for name in names]
    lines += ["}", f"namespace {namespace}_check {{", f"using namespace {namespace}_names;"]
    lines += [f"using namespace {used};" for used in member.declared.used_namespaces]
    lines += [f"using sycl_e2e_{number} = {name};" for number, name in enumerate(names)]
    return [*lines, "}"]


def _dispatcher(programs: Sequence[str]) -> str:
    """Return the unit's `main`, which calls the `main` of the member that its path names."""
    calls = []
    for number, program in enumerate(programs):
        calls.append(f"if (sycl_e2e_unit::is_own_path({_literal(program)}))")
        calls.append(f"  return sycl_e2e_unit::call({NAMESPACE}{number}::main, argc, argv, envp);")
    template = DISPATCHER.read_text()
    return template.replace("/* MEMBERS */", "\n  ".join(calls))


def _literal(text: str) -> str:
    """Return a C++ string literal of a path's bytes."""
    plain = text.encode(errors="surrogateescape").decode("latin-1")
    escaped = re.sub(r"[^A-Za-z0-9_./+ -]", lambda byte: f"\\{ord(byte[0]):03o}", plain)
    return f'"{escaped}"'
