"""The help, shell completion, and the advice after a first run."""

import re

import pytest

from conftest import CMAKE_HEAD, tool
from sycl_e2e.cli.flags import parser


def help_of(capsys, *words):
    with pytest.raises(SystemExit):
        parser().parse_args([*words, "--help"])
    return capsys.readouterr().out


def test_the_help_of_run_is_grouped_by_task_and_leaves_no_flag_out(capsys):
    text = help_of(capsys, "run")
    assert text.startswith("usage: sycl-e2e run [PATH ...] [FLAGS]\n")
    own, common = text.split("\n\n")[2:4]
    assert own.split()[3] == "PATH" and "\n  -" not in own  # or a flag has no group
    assert common.startswith("common flags:\n  -j")
    (commands,) = parser()._subparsers._group_actions
    shown = [one for one in commands.choices["run"]._actions[1:] if one.help != "==SUPPRESS=="]
    assert len(re.findall(r"(?m)^  (-|PATH)", text)) == len(shown)


def test_a_short_usage_line_keeps_the_required_flags(capsys):
    assert "(--count N | --duration S)" in help_of(capsys, "stress").partition("\n\n")[0]


@pytest.mark.parametrize(
    ("words", "completed"),
    [
        ("reb", "rebalance"),
        ("run --sani", "--sanitize"),
        ("run --sanitize ra", "race"),
        ("report --html my_", "my_page.html"),
        ("quarantine ve", "verify"),
    ],
)
def test_bash_completes(cli, words, completed):
    cli.write("my_page.html", "")
    script = f"""
        eval "$(sycl-e2e completion bash)"
        COMP_WORDS=(sycl-e2e {words}); COMP_CWORD={len(words.split())}
        $(complete -p sycl-e2e | sed 's/.*-F //; s/ .*//') 2>/dev/null
        echo "${{COMPREPLY[@]}}"
    """
    assert cli.call("bash", "-c", script).split() == [completed]


def test_only_a_first_run_with_no_config_ends_with_advice(cli):
    cli.lit_suite({"a.test": "RUN: false"})
    assert "first run" not in cli("run", "s", code=1)  # as nothing works yet
    cli.lit_suite({"b.test": "RUN: true"})
    command = cli("run", "s", code=1).splitlines()[-1].split("`")[1]
    assert "lists 1 FAIL" in cli.call(*command.split())
    assert "first run" not in cli("run", "s", code=1)
    cli.write("t/test_a.py", "def test_a(): pass")
    cli.write("t/shard_config.yaml", "version: 1")
    assert "first run" not in cli("run", "t")


def test_a_first_run_names_the_case_that_held_it_up(cli):
    cli.write("CMakeLists.txt", CMAKE_HEAD + "add_test(long sleep 5)\nadd_test(short true)\n")
    cli.call(tool("CMake", "cpp/bin/cmake"), "-B", "build")
    advice = cli("run", "build", "-j2").splitlines()[-1]
    assert "p :: long held up the run" in advice and "--by-case" in advice


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        ("-R sums --output-on-failure", "for -R, give --filter; for --output-on-failure, give -v"),
        ("-k slow", "pytest's flags go after --"),
    ],
)
def test_a_flag_of_another_runner_gets_a_hint(cli, words, hint):
    assert hint in cli("run", ".", *words.split(), code=2)


def test_a_known_failure_that_lacks_the_start_of_its_id_gets_a_warning(cli):
    cli.lit_suite({"a.test": "RUN: false"})
    cli.write("s/shard_config.yaml", "known_failures: [{case: a.test, reason: ours}]")
    assert "did you mean 's :: a.test'?" in cli("run", "s", code=1)


def test_a_baseline_that_can_prove_nothing_gets_a_warning(cli):
    cli.lit_suite({"a.test": "RUN: false"})
    cli("run", "s", "--record=r.json", code=1)
    assert "no case has passed" in cli("baseline", "r.json", "-o", "b.txt")
    cli.write("t/test_a.py", "def test_a(): pass")
    assert "has none of this run's cases" in cli("run", "t", "--baseline=b.txt")


def test_the_source_folder_of_a_configured_lit_suite_gets_a_hint(cli):
    cli.lit_suite({"a.test": "RUN: true", "lit.site.cfg.py.in": ""}, "config.set_by_cmake")
    process = cli.start("sycl-e2e", "run", "s/a.test")
    assert process.communicate()[0].endswith("give the build folder\n") and process.returncode == 2
