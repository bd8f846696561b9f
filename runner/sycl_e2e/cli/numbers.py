"""Parsers for the flags whose values are numbers."""

import argparse
import math
from collections.abc import Callable


def number(kind: type, low: float, high: float = math.inf) -> Callable[[str], float]:
    """Return a parser of a flag's value, which must be an int or a float from `low` to `high`."""

    def parse(text: str) -> float:
        try:
            value: float = kind(text)
        except ValueError:
            value = math.nan
        if not low <= value <= high:
            noun = "whole number" if kind is int else "number"
            limits = f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
            raise argparse.ArgumentTypeError(f"'{text}' is not a {noun} {limits}")
        return value

    return parse


COUNT, NATURAL, WORKERS = number(int, 1), number(int, 0), number(int, 1, 10_000)
SECONDS = number(float, 0, 1e6)


def rate(text: str) -> float:
    """Parse a rate that is written as a number or as FAILURES/RUNS."""
    failures, _, runs = text.partition("/")
    if runs:
        text = str(COUNT(failures) / COUNT(runs))
    return number(float, 1e-12, 1)(text)
