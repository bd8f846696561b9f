"""Composes small C++ programs whose names, macros and headers clash with those of one another."""

import random
import re
from pathlib import Path

# Each part is some code for the global scope, and an expression whose value `main` prints.
# `@` stands for a name and `$` for a digit. No part has undefined behaviour.
_PARTS = [
    ("int @ = $;", "++@"),
    ("static int @() { static int calls; return ++calls + $; }", "@() * 0 + 1"),
    ("namespace { int @[2] = {$, 1'000}; }", "@[0] + @[1]"),
    ("namespace own { int @() { return $; } }\nusing namespace own;", "@()"),
    ("inline namespace v1 { constexpr int @ = $; }", "@"),
    ("int @(int x) { return x + $; }\nint @(double) { return -1; }", "@(1) + @('a')"),
    ("long @(long) { return 40 + $; }", "@(-3)"),
    ("int @ = $;", "::@"),
    ("enum { @ = $ };", "@"),
    ("enum class @ { one = $ };", "(int)@::one"),
    ("struct @ { int x = $; };\nint operator+(@ a, int b) { return a.x + b; }", "@{} + 1"),
    ("struct @ { static int x; };\nint @::x = $;", "@::x++"),
    ("struct @ { friend int get(@) { return $; } };", "get(@{})"),
    ("template <class T> T @() { return $; }\ntemplate <> int @<int>() { return 7; }", "@<int>()"),
    ("template <class T> int @ = $;", "++@<int>"),
    ("typedef char @[$ + 1];", "sizeof(@)"),
    ("using @ = char[$ + 1];", "sizeof(@)"),
    ('const char *@ = R"x(\n#define @ } // $\n)x";', "@[1]"),
    ("/* int main() {\n#include <none>\n*/ const char @ = '}';", "@"),
    ("// a comment that goes on \\\nint @ = 1;\nint @ = $;", "@"),
    ("constexpr int @ = __LINE__;", "@ + __LINE__"),
    ("constexpr int @ = sizeof __FILE__;", "@"),
    # Code that runs before or after `main`.
    ('int @ = printf("early $\\n");', "@"),
    ('int @(printf("early $\\n"));', "@"),
    ('int @{printf("early $\\n")};', "@"),
    ('int @ = (printf)("early $\\n");', "@"),
    ('int @ = [] { return printf("early $\\n"); }();', "@"),
    ('int source = $;\nint @ = source++;', "@ + source"),
    ('struct Loud { Loud() { puts("made $"); } } @;', "sizeof @"),
    ('struct Last { ~Last() { puts("gone $"); } };\nLast @;', "sizeof @"),
    ('struct @ { static inline int x = puts("inline $"); };', "@::x"),
    ('struct @ { static const inline int x = puts("inline $"); };', "@::x"),
    ('template <class T> int @ = puts("template $");', "@<int>"),
    ('struct Say { operator int() const { return puts("said $"); } };\nconstexpr Say say;\n'
     "int @ = say;", "@"),
    ('#define @_VALUE puts("macro $")\nint @ = @_VALUE;', "@"),
    ('#include <cstdlib>\nvoid @() { puts("at exit $"); }', "atexit(@)"),
    # Macros.
    ("#define SIZE $", "SIZE"),
    ("  #  define /* a comment */ SIZE \\\n $", "SIZE"),
    ("/* a comment */ #define SIZE $", "SIZE"),
    ("#define \\\n  SIZE $", "SIZE"),
    ("%:define SIZE $", "SIZE"),
    ("\f#define SIZE $", "SIZE"),
    ("#ifndef SIZE\n#define SIZE 1$\n#endif", "SIZE"),
    ("#ifdef SIZE\nint @ = 1;\n#else\nint @ = 2;\n#endif", "@ + __LINE__"),
    ("#if 0\nit's not code {\n#elif $ > 4\nint @ = 1;\n#else\nint @ = 2;\n#endif", "@"),
    ("#undef EOF\n#define EOF $", "EOF"),
    ("", "EOF"),
    ("#define MAKE(name) int name##_made = $;\nMAKE(@)", "@_made"),
    ("#define SYCL_SETTING $\n#include <cstddef>", "SYCL_SETTING"),
    ("#pragma pack(1)", "$"),
    ("%:pragma pack(1)", "$"),
    ("struct @ { char a; int b; };", "sizeof(@)"),
    # Headers.
    ("#include <climits>", "CHAR_BIT"),
    # This comes after all #includes, since a unit moves standard headers above an #if.
    ("", "\n#ifdef CHAR_BIT\n1\n#else\n2\n#endif\n"),
    ("#include <cstdlib>\nusing std::abs;", "abs(-$)"),
    ("#include <cstring>\nnamespace s = std;\nusing namespace s;", 'strlen("$")'),
    ("#include <cassert>", "(assert($ < 10), 0)"),
    ("#include <initializer_list>", "std::initializer_list<int>{1, $}.size()"),
    ('#include "once.hpp"\n#include "once.hpp"', "++from_once + __LINE__"),
    ('#include "guarded.hpp"\n#include "once.hpp"', "from_guarded() + GUARDED_LINE"),
    ('#if $ > 4\n#include "guarded.hpp"\n#endif\n#include "guarded.hpp"', "from_guarded()"),
]  # fmt: skip
_NAMES = ["value", "helper", "Item", "data", "count", "abs", "index", "remove", "argc"]
# `%` stands for the statements.
_MAINS = [
    "int main() {\n%}",
    "int main(void) {\n%return $;\n}",
    "int main(int argc, char **argv) {\n%return argc + !argv[0];\n}",
    "int main(int, const char *[], char **) {\n%}",
    "auto main() -> int {\n%if ($ > 4) return 3;\n}",
    "int main() try {\n%throw $;\n} catch (char) {\n} catch (int x) { if (x > 4) return x; }",
    "int main() {\n%puts(__func__); // }\n} // the last line has no end \\",
    "#if $ > 4\nint main() {\n%}\n#else\nint main() { return 1; }\n#endif",
]
_HEADERS = {
    "once.hpp": "#pragma once\nint from_once = __LINE__;",
    "guarded.hpp": '#ifndef GUARDED\n#define GUARDED\n#include "once.hpp"\n'
    "#define GUARDED_LINE __LINE__\ninline int from_guarded() { return from_once; }\n#endif\n",
}
_FILE_MARK = re.compile(rb"(?m)^//--- (\w{1,20}\.[ch]pp)\n")


def program(rng: random.Random) -> str:
    """Return the source of one program. It is usually valid C++."""
    declarations = ["#include <cstdio>"]
    statements = ""
    count = rng.randint(1, 4)
    for name, part in zip(rng.sample(_NAMES, count), rng.sample(_PARTS, count), strict=True):
        digit = str(rng.randrange(10))
        code, value = (text.replace("@", name).replace("$", digit) for text in part)
        declarations.append(code)
        statements += f'printf("%d\\n", (int)({value}));\n'
    main = rng.choice(_MAINS).replace("$", str(rng.randrange(10))).replace("%", statements)
    text = "\n".join([*declarations, main])
    if rng.random() < 0.1:
        return "\ufeff" + text.replace("\n", "\r\n")
    return text


def packed(programs: list[str]) -> bytes:
    """Return one input that holds some programs and their headers, each below a `//---` line."""
    files = _HEADERS | {f"test{number}.cpp": text for number, text in enumerate(programs)}
    return "".join(f"//--- {name}\n{text}\n" for name, text in files.items()).encode()


def unpack(data: bytes) -> list[Path]:
    """Write the files of an input to the working folder, and return those that are tests."""
    _, *pieces = _FILE_MARK.split(data)
    for name, text in zip(pieces[::2], pieces[1::2], strict=True):
        Path(name.decode()).write_bytes(text.removesuffix(b"\n"))
    return sorted(Path.cwd().glob("*.cpp"))
