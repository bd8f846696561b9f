"""`--changed-since` for lit, pytest and kernel tests."""

import shutil

from conftest import ROOT


def commit(cli):
    cli.call("git", "init", "-q")
    cli.call("git", "add", "-A")
    cli.call("git", "-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-qm", "t")


def after_editing(cli, file, suite):
    """Return the files of the tests that are selected while a file has one more line."""
    before = (cli / file).read_text()
    (cli / file).write_text(f"{before}\n")
    lines = cli("list", suite, "--changed-since=HEAD").splitlines()
    (cli / file).write_text(before)
    return {line.removeprefix("s :: ").removeprefix("t/").partition("::")[0] for line in lines}


def test_a_lit_test_depends_on_its_headers_inputs_and_configs(cli):
    tests = {
        "a.cpp": '// RUN: true\n#include "Inputs/leaf.hpp"',
        "by_flag.cpp": "// RUN: true\n#include <middle>",
        "data.test": "RUN: cat %S/Inputs/data/*.txt",
        "deep/d.test": "RUN: true",
        "deep/lit.local.cfg": "",
        "Inputs/leaf.hpp": "",
        "Inputs/middle": '#include "leaf.hpp"',
        "Inputs/data/one.txt": "1",
    }
    cli.lit_suite(tests)
    commit(cli)
    cli("run", "s")
    assert "Nothing is affected by the changes since HEAD" in cli(
        "run", "s", "--changed-since=HEAD"
    )
    assert after_editing(cli, "s/Inputs/leaf.hpp", "s") == {"a.cpp", "by_flag.cpp"}
    assert after_editing(cli, "s/Inputs/data/one.txt", "s") == {"data.test"}
    assert after_editing(cli, "s/deep/lit.local.cfg", "s") == {"deep/d.test"}
    assert len(after_editing(cli, "s/lit.cfg.py", "s")) == 4
    (cli / "s/Inputs/leaf.hpp").unlink()
    assert len(cli("list", "s", "--changed-since=HEAD").splitlines()) == 4


def test_python_tests_depend_on_their_imports_and_sources(cli):
    shutil.copytree(ROOT / "examples/first_test", cli / "t", ignore=shutil.ignore_patterns("__*"))
    cli.write("t/helper.py", "import inner\n")
    cli.write("t/inner.py", "")
    cli.write("t/test_a.py", "import helper\ndef test_a(): pass\n")
    cli.write("t/test_b.py", "def test_b(): pass\n")
    cli.write("t/tool.py", "from inner import *\n")
    cli.write("t/test_c.py", "def test_c(): assert 'python -m tool'\n")
    commit(cli)
    assert after_editing(cli, "t/inner.py", "t") == {"test_a.py", "test_c.py"}
    assert after_editing(cli, "t/sum.cpp", "t") == {"test_sum.py"}
    assert after_editing(cli, "t/test_b.py", "t") == {"test_b.py"}


def test_a_revision_that_is_not_there_is_an_error_with_its_cure(cli):
    cli.lit_suite({"a.test": "RUN: true"})
    assert "not in a git checkout" in cli("run", "s", "--changed-since=HEAD", code=2)
    commit(cli)
    cli.write("s/b.test", "RUN: true")
    commit(cli)
    assert "check its spelling" in cli("run", "s", "--changed-since=--help", code=2)
    assert "no revision ''" in cli("run", "s", "--changed-since=", code=2)
    cli.call("git", "clone", "-q", "--depth=1", f"file://{cli.path}", "shallow")
    assert "fetch-depth: 0" in cli("run", "s", "--changed-since=HEAD~", cwd="shallow", code=2)
