"""Shows a command's flags by task, with the common ones first."""

import argparse
from argparse import Action
from typing import Any

_MANY_FLAGS = 12  # a command with fewer has one list, and its usage line names them all
_OWN_FLAGS = "for this command"
_COMMON = "common flags"
_GROUPS = {
    _COMMON: "--workers --filter --device --compiler --verbose --xunit-xml-output --param",
    "choosing cases": """
        --filter-out --label-regex --label-exclude --tag --changed-since --filter-failed --subcase
        --max-tests
    """,
    "test programs and CMake": "--gtest --catch2 --opencl-cts --build --by-case --preset",
    "devices and compilers": """
        --pool --compiler-flags --sanitize --device-check --device-reset --jit-cache
    """,
    "what counts as red": """
        --timeout --max-retries-per-test --fail-on-flaky --baseline --max-failures --max-time
        --allow-empty-runs
    """,
    "how cases run": "--seed --isolate --whole --given-order",
    "many machines": "--partition --num-shards --run-shard --cluster --cluster-wait",
    "output": """
        --succinct --quiet --show-all --time-tests --record --output --time-trace-output
        --opencl-cts-results
    """,
}
_ARGPARSES_OWN = ("positional arguments", "options")


class Parser(argparse.ArgumentParser):
    """A parser whose help stays easy to read when it has many flags."""

    def format_usage(self) -> str:
        formatter = self._get_formatter()
        self._add_usage(formatter)
        return formatter.format_help()

    def format_help(self) -> str:
        if len(self._actions) < _MANY_FLAGS:
            return super().format_help()
        formatter = self._get_formatter()
        self._add_usage(formatter)
        formatter.add_text(self.description)
        for title, actions in self._by_task().items():
            formatter.start_section(title)
            formatter.add_arguments(actions)
            formatter.end_section()
        formatter.add_text(self.epilog)
        return formatter.format_help()

    def _add_usage(self, formatter: argparse.HelpFormatter) -> None:
        """Add the usage line. Of many flags, name only those that must be given."""
        groups = self._mutually_exclusive_groups
        actions = self._actions
        if len(actions) >= _MANY_FLAGS:
            groups = [group for group in groups if group.required]
            chosen = [action for group in groups for action in group._group_actions]
            actions = [a for a in actions if a.required or a in chosen or not a.option_strings]
            actions.append(Action([], "FLAGS", nargs="?"))
        formatter.add_usage(None, actions, groups)

    def _by_task(self) -> dict[str, list[Action]]:
        """Return the flags under their titles. A command's own flags come before shared ones."""
        by_flag = {flag: action for action in self._actions for flag in action.option_strings}
        shared = {
            title: [by_flag[flag] for flag in flags.split() if flag in by_flag]
            for title, flags in _GROUPS.items()
        }
        placed = [action for actions in shared.values() for action in actions]
        placed.append(by_flag["--help"])
        own: dict[str, list[Action]] = {}
        for group in self._action_groups:
            title = _OWN_FLAGS if group.title in _ARGPARSES_OWN else str(group.title)
            rest = [action for action in group._group_actions if action not in placed]
            own.setdefault(title, []).extend(rest)
        for_lit = own.pop("as in lit", [])
        return {**own, **shared, "as in lit": for_lit}


def add_command(commands: Any, name: str, summary: str, example: str) -> Parser:
    """Add a command, which has no flags yet, to the result of `add_subparsers`."""
    command: Parser = commands.add_parser(
        name,
        help=summary,
        description=summary,
        epilog=f"example:\n  sycl-e2e {example}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=name != example.split()[0],  # as released, only below `quarantine`
    )
    return command
