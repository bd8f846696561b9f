"""`shrink`, from a failure to a program that is built and run."""

import re
from pathlib import Path

import numpy as np

from builtin.test_generated import copy_tier
from conftest import ROOT, tool
from sycl_e2e.shrinking import literals, sources


def shrunk(cli, *args):
    output = cli("shrink", *args, "-o", "bug.cpp")
    assert "The failure showed there" in output
    return output, (cli / "bug.cpp").read_text()


def test_a_wrong_result_becomes_a_program_that_passes_once_the_kernel_is_right(cli):
    icpx = Path(tool("DPC++", "dpcpp/bin/icpx"))
    cli.suite("shrink")
    assert "size=200" in cli("run", "shrink", "--filter=lost_term", code=1)
    output, text = shrunk(cli)
    assert "16 groups, 3,216 elements" in output and "1 group, 6 elements" in output
    assert "got 4, expected 5" in output and "{1.0f, 1.0f, 1.0f, 1.0f, 1.0f}" in text
    assert re.match(r"// Wrong.*\n// Device: .*driver .*\n// Compiler: .*\n// Command: +icpx", text)
    assert len(text.splitlines()) <= 60 and "unused_helper" not in text
    cli.write("bug.cpp", text.replace("#define LEFT_OUT 2", "#define LEFT_OUT 9"))
    cli.call(icpx, "-fsycl", "bug.cpp")
    libraries = {"LD_LIBRARY_PATH": str(icpx.parents[1] / "lib")}
    assert "got 5, expected 5" in cli.call("./a.out", env=libraries)


def test_the_program_of_a_rare_failure_loops(cli):
    cli.suite("shrink")
    cli("stress", "shrink", "--filter=rare", "-j1", "--count=7", code=1)
    output, text = shrunk(cli)
    assert "in about 1 run of" in output and "run 7: output2[0]" in output
    assert "idle" not in text and "clBuildProgram" in text
    assert len(text.splitlines()) <= 60  # so the 500 values have become one


def test_a_compiler_crash_is_handed_over(cli):
    case = f"{ROOT}/examples/driver_bugs/test_bugs.py::bug/dpcpp_local_memory"
    cli("stress", case, "-j1", "--count=1", code=1)
    output, text = shrunk(cli)
    assert "crashed" in output and "SIGSEGV" in text.splitlines()[0]
    assert "void local_memory" in text and "scan_of_bool" not in text


def test_a_generated_kernel_loses_the_statements_that_do_not_matter(cli):
    copy_tier(cli, "#define work_group_any(x) 0\n")
    cli("run", "generated", "--filter=opencl/whole", code=1)
    output, text = shrunk(cli)
    before, after = map(int, re.findall(r"(\d+) generated lines", output))
    assert after <= 8 < before and "= work_group_any(" in text


def test_it_says_why_it_writes_nothing(cli):
    assert "there is no evidence" in cli("shrink", "-o", "bug.cpp", code=2)
    assert "end its name in .cpp" in cli("shrink", "-o", "bug.txt", code=2)
    cli.suite("shrink")
    cli("run", "shrink", "--filter=worked_out", code=1)
    assert "not elements of a buffer" in cli("shrink", "-o", "bug.cpp", code=2)
    assert not (cli / "bug.cpp").exists()


def test_version_1_evidence_gets_a_warning_and_a_mended_kernel_no_program(cli):
    kernel = cli.suite("faults") / "faults.cl"
    kernel.write_text(kernel.read_text().replace("total += i == 5;", ""))
    old = ROOT / "tests/formats/v1/evidence.npz"
    output = cli("shrink", old, "-o", "bug.cpp", "--max-time=0.1", code=1)
    assert "version 1 has no source, options, launches or driver" in output
    assert "did not come again" in output and not (cli / "bug.cpp").exists()


def test_headers_are_inlined_once_and_unused_code_is_left_out(tmp_path):
    (tmp_path / "a.hpp").write_text(
        "#pragma once\n#define USED 1\n#define IDLE 2\nint helper() { return USED; }\n"
        'int idle() { return IDLE; }\nconst char *text = "// kept";\n'
    )
    start, folders, rest = sources.sort_options(["-I", str(tmp_path), "-DN=3", "-O2"])
    text = start + '#include "a.hpp"\n#include "a.hpp"\nvoid k() { helper() + N; } // gone\n'
    assert rest == ["-O2"]
    assert sources.pruned(sources.inlined(text, folders), ["k"]).splitlines() == [
        "#define N 3",
        "#define USED 1",
        "int helper() { return USED; }",
        'const char *text = "// kept";',
        "void k() { helper() + N; }",
    ]


def test_literals_keep_their_values(cli):
    values = [np.int64(-(2**63)), np.uint64(2**64 - 1), np.int8(-128), np.float32(0.1)]
    values += [np.float32(1e-45), np.float32(-0.0), np.float64(1 / 3), np.float64("-inf")]
    writes = (f"{{ auto x = {literals.scalar(v)}; show(&x, sizeof x); }}" for v in values)
    cli.write(
        "a.cpp",
        "#include <math.h>\n#include <stdio.h>\n"
        'void show(void *x, int n) { for (int i = 0; i < n; ++i) printf("%02x", ((unsigned char *)x)[i]); }\n'
        f"int main() {{ {' '.join(writes)} }}",
    )
    cli.call("g++", "a.cpp")
    assert cli.call("./a.out") == b"".join(value.tobytes() for value in values).hex()
