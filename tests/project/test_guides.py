"""Follows each guide of the manual as a reader would, and compares what it shows with the output.

A block whose first line has `file=PATH` is written to that file. In a `console` block, each line
that begins with `$ ` is run. `...` stands for any text, and a time or a digest for any other.
"""

import os
import re
from pathlib import Path

import pytest

from conftest import ROOT, tool

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/guides/*.md"))]
BLOCK = re.compile(r"(?ms)^```(\w+)(?: file=(\S+))?\n(.*?)^```")
VARYING = re.compile(r"\d+\.\d+(?= ?s\b)|\b[0-9a-f]{12}\b")


def shows(shown, output):
    pieces = VARYING.sub("N", shown).strip().split("...")
    pattern = ".*".join(re.escape(piece.strip()) for piece in pieces)
    return re.fullmatch(pattern, VARYING.sub("N", output).strip(), re.DOTALL)


def follow(cli, page):
    """Return how many commands the page has, all of which have printed what it shows."""
    code = count = 0
    for language, file, text in BLOCK.findall(page.read_text()):
        if file:
            cli.write(file, text)
        if language != "console":
            continue
        for step in re.split(r"(?m)^\$ ", text)[1:]:
            command, _, shown = step.partition("\n")
            process = cli.start("bash", "-c", f"(exit {code}); {command}")
            output = process.communicate(timeout=600)[0]
            code = process.returncode
            assert shows(shown, output), f"$ {command}\n{output}"
            count += 1
    return count


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_each_command_prints_what_the_guide_shows(cli, page):
    cli.env["PYTHONUNBUFFERED"] = "1"  # keeps the two streams in order, as on a terminal
    (cli / "examples").symlink_to(ROOT / "examples")
    if page.stem == "cmake":
        prefix = Path(tool("GoogleTest and CMake", "cpp/bin/cmake")).resolve().parents[1]
        cli.env |= {"PATH": f"{cli.env['PATH']}:{prefix}/bin", "CMAKE_PREFIX_PATH": str(prefix)}
        cli.env["LDFLAGS"] = f"-L{prefix}/lib -Wl,-rpath,{prefix}/lib"
    if page.stem == "conformance":
        if "OPENCL_CTS" not in os.environ:
            pytest.skip("set OPENCL_CTS to a build folder of OpenCL-CTS")
        (cli / "build").symlink_to(os.environ["OPENCL_CTS"])
        cli.env["OCL_ICD_VENDORS"] = tool("PoCL", "pocl/etc/OpenCL/vendors")
    assert follow(cli, page)


def test_other_output_is_noticed():
    assert shows("PASS: a\n...\nTime: 0.5 s", "PASS: a\nPASS: b\nTime: 12.25 s\n")
    assert not shows("PASS: a\n...", "FAIL: a\nPASS: b\n")
    assert not shows("3 cases", "4 cases")
