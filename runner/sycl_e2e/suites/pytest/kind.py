"""The arguments and spellings of ordinary pytest tests."""

from __future__ import annotations

import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sycl_e2e.model import spellings
from sycl_e2e.model.kind import Kind
from sycl_e2e.model.spellings import Spelling

if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace
    from collections.abc import Iterator, Mapping, Sequence

    from sycl_e2e.model.cases import Case, Device
    from sycl_e2e.model.spec import RunSpec
    from sycl_e2e.model.suite import Suite, SuiteSetup

_RECORDED_AS = "pytest"
_USUAL_FILES = ("test_*.py", "*_test.py", "tests/**/test_*.py", "test/**/test_*.py")


class PytestArguments(NamedTuple):
    """What follows `--` on the command line."""

    words: tuple[str, ...]


class PytestKind(Kind):
    """Whatever pytest collects."""

    name = "pytest"
    recorded_names = (_RECORDED_AS,)

    def new_suite(self, setup: SuiteSetup) -> Suite:
        from sycl_e2e.suites.pytest.suite import PytestSuite

        return PytestSuite(setup)

    def add_flags(self, parser: ArgumentParser, command: str) -> None:
        parser.set_defaults(after_dashes=[])

    def options_from_flags(self, flags: Namespace) -> PytestArguments | None:
        if not flags.after_dashes:
            return None
        return PytestArguments(tuple(flags.after_dashes))

    def options_from_record(self, params: Mapping[str, str]) -> PytestArguments | None:
        words = shlex.split(params.get(_RECORDED_AS, ""))
        if not words:
            return None
        return PytestArguments(tuple(words))

    def recorded_params(self, spec: RunSpec) -> dict[str, str]:
        words = pytest_arguments(spec)
        if not words:
            return {}
        return {_RECORDED_AS: shlex.join(words)}

    def claims_folder(self, folder: Path, spec: RunSpec) -> bool:
        from sycl_e2e.suites.pytest import settings

        if pytest_arguments(spec) or settings.is_project(folder):
            return True
        return any(any(folder.glob(pattern)) for pattern in _USUAL_FILES)

    def idle_options(
        self, spec: RunSpec, own_cases: Sequence[Case], devices: Sequence[Device]
    ) -> Iterator[str]:
        if pytest_arguments(spec) and not own_cases:
            yield (
                "what follows -- has no effect: it is for ordinary pytest tests, and none is "
                "selected"
            )

    def spellings(self, case: Case) -> Iterator[Spelling]:
        yield from spellings.under_pytest(file_of(case), case.id.selector)
        yield from spellings.under_lit(file_of(case), case.id.selector)


def pytest_arguments(spec: RunSpec) -> list[str]:
    if options := spec.option(PytestArguments):
        return list(options.words)
    return []


def file_of(case: Case) -> str:
    """Return the path of the file that defines a pytest case.

    This may differ from `case.test.path`, because one test can hold several dependent files.
    """
    first = case.test.name.file
    if case.id.file == first:
        return case.test.path
    step = os.path.relpath(case.id.file, first)
    return os.path.normpath(os.path.join(case.test.path, step))
