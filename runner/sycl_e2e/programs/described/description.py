"""How a harness lists its cases, runs some of them, and gives their results."""

import re
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from sycl_e2e.model.config import Text

ALL_CASES = "{cases}"
ONE_CASE = "{case}"
REPORT_FILE = "{file}"


class Lines(Struct, frozen=True):
    """Regular expressions for the lines of a program's output. The group `name` names a case."""

    begin: Text | None = None
    passed: Text | None = None
    failed: Text | None = None
    skipped: Text | None = None
    any_failed: Text | None = None  # a total, which some failed case must explain


class JsonLayout(Struct, frozen=True):
    """Where the results are in a JSON file. Any verdict that is not listed is a failure."""

    cases: str = ""  # keys with dots between them; empty for the whole file
    name: Text = "name"
    verdict: Text = "status"
    passed: list[Text] = field(default_factory=lambda: ["pass", "passed", "ok", "success"])
    skipped: list[Text] = field(default_factory=lambda: ["skip", "skipped"])
    properties: list[Text] = []  # keys of the file whose values each case is given


class Description(Struct, frozen=True, kw_only=True):
    """An entry of `harnesses` in the config."""

    programs: list[Text]
    listing: list[str]
    name_pattern: Text = r"^\s*(?P<name>\S.*?)\s*$"
    run: list[str]
    separator: Text | None = None
    variables: dict[str, str] = {}
    results: Literal["exit code", "junit", "tap", "json", "lines"]
    skip_code: Annotated[int, Meta(ge=1, le=255)] | None = None
    lines: Lines = Lines()
    json: JsonLayout = JsonLayout()

    def mentions(self, placeholder: str) -> bool:
        """Return whether the command that runs cases has a placeholder such as `{file}`."""
        return any(placeholder in text for text in (*self.run, *self.variables.values()))

    def fault(self) -> str | None:
        """Return what is wrong with this description, and the cure, or else None."""
        return self._fault_of_command() or self._fault_of_results() or self._fault_of_patterns()

    def _fault_of_command(self) -> str | None:
        if self.mentions(ALL_CASES) == self.mentions(ONE_CASE):
            return (
                f"'run' needs either {ALL_CASES}, for many cases to a process, or {ONE_CASE}, for "
                "a process each"
            )
        if self.skip_code and self.mentions(ALL_CASES):
            return f"'skip_code' can judge only one case, so write {ONE_CASE} in 'run'"
        for name in self.variables:
            if not re.fullmatch(r"[^=\0]+", name):
                return f"'{name}' is not the name of a variable; write NAME: VALUE"
        if "\0" in "".join([*self.listing, *self.run, *self.variables.values()]):
            return "an argument or a variable has a null byte; remove it"
        others = [word for word in self.run if word != ALL_CASES] + list(self.variables.values())
        if not self.separator and any(ALL_CASES in text for text in others):
            return f"{ALL_CASES} is not an argument of its own, so give a 'separator' such as ','"
        return None

    def _fault_of_results(self) -> str | None:
        has_file = self.results in ("junit", "json")
        if has_file and not self.mentions(REPORT_FILE):
            return f"'results: {self.results}' needs {REPORT_FILE} in 'run' or in 'variables'"
        if self.results == "exit code" and self.mentions(ALL_CASES):
            return f"an exit code can judge only one case, so write {ONE_CASE} in 'run'"
        if self.results == "lines" and not self.lines.passed:
            return "'results: lines' needs a pattern for 'passed' in 'lines'"
        return None

    def _fault_of_patterns(self) -> str | None:
        lines = self.lines
        must_name = {"name_pattern": self.name_pattern, "begin": lines.begin}
        verdicts = {"passed": lines.passed, "failed": lines.failed, "skipped": lines.skipped}
        if self.mentions(ALL_CASES) and not lines.begin:  # nothing else says which case is meant
            must_name |= verdicts
        for key, pattern in (must_name | verdicts | {"any_failed": lines.any_failed}).items():
            if pattern is None:
                continue
            try:
                groups = re.compile(pattern).groupindex
            except (re.error, OverflowError, RecursionError) as error:
                return f"'{key}' is not a regular expression: {error}"
            if key in must_name and "name" not in groups:
                return f"'{key}' needs a group for the case's name, such as (?P<name>\\S+)"
        return None
