"""Reads the directives of a test in intel/llvm's dialect."""

import re
from pathlib import Path
from typing import Any

import lit.TestRunner
from lit.TestRunner import CommandDirective, IntegratedTestKeywordParser, ParserKind

_LIKE_A_DIRECTIVE = re.compile(r"(?m)^\W*((?:RUN|REQUIRES|UNSUPPORTED|XFAIL)-[A-Z-]+):")
_RUN_IF = re.compile(r"(%dbg\([^)]*\)|)([^,]*),?(.*)", re.DOTALL)
_KNOWN = ("RUN-IF", "UNSUPPORTED-TRACKER", "UNSUPPORTED-INTENDED", "XFAIL-TRACKER")  # or notes


def read(path: str) -> dict[str, Any]:
    """lit's keywords. `RUN-IF: condition, command` takes its place among the `RUN:` lines."""
    conditional = IntegratedTestKeywordParser("RUN-IF:", ParserKind.COMMAND)
    parsed: dict[str, Any] = lit.TestRunner._parseKeywords(path, [conditional], False)
    lines = list(parsed["RUN:"] or ())
    for directive in parsed["RUN-IF:"] or ():
        label, condition, command = _RUN_IF.findall(directive.command)[0]
        if not command.strip() or directive.needs_continuation():
            raise ValueError(f"write `RUN-IF: condition, command` {directive.get_location()}")
        text = f"{label} %if {condition.strip()} %{{ {command} %}}"
        lines.append(
            CommandDirective(directive.start_line_number, directive.end_line_number, "RUN:", text)
        )
    if not any(isinstance(line, CommandDirective) for line in lines):
        raise ValueError("Test has no 'RUN:' line")
    return parsed | {"RUN:": sorted(lines, key=lambda line: line.start_line_number)}


def unknown(path: str) -> list[str]:
    """What looks like a directive that would change what runs, but is not implemented."""
    text = Path(path).read_text(errors="replace")
    prefixes = " ".join(re.findall(r"check-prefix(?:es)?[= ](\S+)", text))  # FileCheck's own
    names = dict.fromkeys(_LIKE_A_DIRECTIVE.findall(text))
    return [n for n in names if n not in _KNOWN and n.partition("-")[0] not in prefixes]
