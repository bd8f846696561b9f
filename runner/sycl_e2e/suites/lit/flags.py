"""The flags that `run` has only so that it can take the place of llvm-lit."""

import argparse
from typing import Any

# lit's own parser and discovery get these. Each has the name of its value, if it takes one.
_PASSED_ON = {
    "--xfail": "LIST",
    "--xfail-not": "LIST",
    "--unsupported": "LIST",
    "--unsupported-not": "LIST",
    "--exclude-xfail": None,
    "--path": "FOLDER",
    "--vg": None,
    "--vg-leak": None,
    "--vg-arg": "ARG",
    "--per-test-coverage": None,
    "--update-tests": None,
    "--debug": None,
}
# The planner sets the order, and the record holds the times.
_IDLE = {
    "--order": "ORDER",
    "--shuffle": None,
    "--incremental": None,
    "-i": None,
    "--skip-test-time-recording": None,
    "--gtest-sharding": None,
    "--no-gtest-sharding": None,
    "--show-excluded": None,
    "--terse-summary": None,
    "--no-terse-summary": None,
    "--min-output-interval": "S",
}
_LEVELS = ("off", "failed", "failed-or-flaky", "all")


class _Keep(argparse.Action):
    """Adds the flag to a list, as it was written."""

    def __call__(self, parser: Any, args: Any, value: Any, flag: str | None = None) -> None:
        word = flag
        if self.nargs != 0:
            word = f"{flag}={value}"
        setattr(args, self.dest, [*getattr(args, self.dest), word])


def add_lit_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags of lit's that `run` has no flag of its own for."""
    add = parser.add_argument_group("as in lit").add_argument
    add("--filter-failed", action="store_true", help="only what failed when it last ran")
    add(
        "--allow-empty-runs", action="store_true", help="exit 0 if no case is selected or supported"
    )
    add("--ignore-fail", action="store_true", help="exit 0 although cases failed")
    add("--show-tests", action="store_true", help="only list the cases")
    for verdict in ("pass", "flakypass", "xfail", "unsupported", "skipped"):
        hint = "list those cases at the end"
        add(
            f"--show-{verdict}",
            dest="shown",
            action="append_const",
            const=verdict.upper(),
            help=hint,
        )
    add("--progress-bar", action=argparse.BooleanOptionalAction, default=True)
    add("--echo-all-commands", dest="verbose", action="store_true", help="the same as -v")
    add("--test-output", choices=_LEVELS, help="which cases show their output")
    add("--print-result-after", choices=_LEVELS, help="which cases get a line")
    for flag, value in _PASSED_ON.items():
        add(flag, dest="lit_arguments", help="passed to lit", **_kept(value))
    for flag, value in _IDLE.items():
        add(flag, dest="idle", help=argparse.SUPPRESS, **_kept(value))


def _kept(value: str | None) -> dict[str, Any]:
    """Return `add_argument`'s options for one of lit's flags, which is stored to pass on to lit.

    `value` is the name of the flag's value in the help, or None if the flag takes no value.
    """
    if value:
        return {"action": _Keep, "default": [], "metavar": value}
    return {"action": _Keep, "default": [], "nargs": 0}
