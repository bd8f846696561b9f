"""Has ctest search a test's output, since CMake's regular expressions are a dialect of its own."""

import mmap
import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import TracebackType
from typing import Self

from sycl_e2e.errors import BrokenTestError
from sycl_e2e.process.commands import run_tool
from sycl_e2e.suites.ctest.scripts import TEST_FILE, quoted, write_script

_MOST_MEGABYTES = 256
_SEARCH_SECONDS = 600.0
# Other variables, such as CTEST_OUTPUT_ON_FAILURE, would change what ctest prints.
_PASSED_ON = ("PATH", "LD_LIBRARY_PATH")
_PLAIN_TEXT = re.compile(r"(?:[^\\^$.\[()|?+*\r\n]|\\[^\r\n])+")
_CTEST_TAG = b"<CTest"  # ctest may drop a line that has this before it searches
_RESULT = re.compile(
    r"Test +#\d+: (\w+) \.+(?: +Passed|\*\*\*Failed +(Error regular expression found))"
)


class SavedOutput:
    """The whole output of one test, in a temporary file. Use it in a `with` statement."""

    def __enter__(self) -> Self:
        self._file = tempfile.NamedTemporaryFile()
        self._size = 0
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._file.close()

    def add(self, chunk: bytes) -> None:
        self._size += len(chunk)
        if not self._is_too_long:
            self._file.write(chunk)

    def matching(self, expressions: Mapping[str, Sequence[str]], ctest: str) -> set[str]:
        """Return which CTest properties, such as PASS_REGULAR_EXPRESSION, match this saved output.

        `expressions` has each property's patterns. The program `ctest` judges those that are not
        plain text. Raise `BrokenTestError` if the output cannot be searched.
        """
        if self._is_too_long:
            raise BrokenTestError(
                f"it printed more than {_MOST_MEGABYTES} MB, which is too much to search for its "
                + " and ".join(expressions)
            )
        self._file.flush()
        is_plain = all(_PLAIN_TEXT.fullmatch(one) for some in expressions.values() for one in some)
        if not is_plain or self._contains(_CTEST_TAG):
            return self._ask_ctest(expressions, ctest)
        # Every discovered case has a plain text to look for, which is not worth a process.
        found = set()
        for name, texts in expressions.items():
            if any(self._contains(re.sub(r"\\(.)", r"\1", text).encode()) for text in texts):
                found.add(name)
        return found

    @property
    def _is_too_long(self) -> bool:
        return self._size > _MOST_MEGABYTES * 2**20

    def _contains(self, text: bytes) -> bool:
        if not self._size:  # an empty file cannot be mapped
            return False
        with mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ) as output:
            return output.find(text) >= 0

    def _ask_ctest(self, expressions: Mapping[str, Sequence[str]], ctest: str) -> set[str]:
        """Have the program `ctest` find which properties have a pattern that matches this output.

        Give ctest one test for each property, which prints the output and fails on a match. Return
        the names of the properties that match.
        """
        script = ""
        for name, alternatives in expressions.items():
            script += f"add_test({name} cat {quoted(self._file.name)})\n"
            for expression in alternatives:
                item = quoted(expression.replace(";", r"\;"))
                script += (
                    f"set_tests_properties({name} PROPERTIES FAIL_REGULAR_EXPRESSION {item})\n"
                )
        environment = {name: value for name, value in os.environ.items() if name in _PASSED_ON}
        with tempfile.TemporaryDirectory() as folder:
            write_script(Path(folder, TEST_FILE), script)
            done = run_tool(
                [ctest], environment=environment, folder=folder, timeout=_SEARCH_SECONDS
            )
        results = dict(_RESULT.findall(done.text))
        if results.keys() != expressions.keys():
            raise BrokenTestError(
                f"ctest could not search the output for its {' and '.join(expressions)}: "
                f"{done.ending.sentence('ctest')}\n{done.error_text}"
            )
        return {name for name, match in results.items() if match}
