"""Runs the programs of data/programs, whose steps do what the variable DO_<step> says."""

import shutil

import pytest

from conftest import program

STEPS = ["a1", "a2", "a3", "a4", "b1", "b2", "b3"]
PLAIN = "--filter=[AB][./][ab]\\d"
FLAGS = {"google": "--gtest=build/google", "catch": "--catch2=build/catch"}
both = pytest.mark.parametrize("name", FLAGS)


def install(cli, name):
    (cli / "build").mkdir(exist_ok=True)
    shutil.copy(program(name), cli / "build")
    return FLAGS[name]


def log(cli):
    """The process and the name of each case that ran since the last look."""
    lines = [line.split(maxsplit=1) for line in (cli / "log").read_text().splitlines()]
    (cli / "log").unlink()
    return [(process, step) for process, step in lines if step in STEPS]


def steps_run(cli):
    return [step for _, step in log(cli)]


def wrap(cli, name, line):
    """Write a script in whose `line` the word PROGRAM is the program. Return its flag."""
    flag = install(cli, name).partition("=")[0]
    cli.write("wrap", f"#!/bin/bash\n{line.replace('PROGRAM', f'build/{name}')}\n").chmod(0o755)
    return f"{flag}=wrap"


def run(cli, name, *flags, code=0, env=None, script=None, **actions):
    env = {f"DO_{step}": action for step, action in actions.items()} | (env or {})
    flag = wrap(cli, name, script) if script else install(cli, name)
    cli("run", flag, PLAIN, "-j1", "--record=r.json", *flags, code=code, env=env)
    return {case["id"][-2:]: case for case in cli.json("r.json")["cases"]}


def unpassed(cases):
    return {step: case["verdict"] for step, case in cases.items() if case["verdict"] != "PASS"}
