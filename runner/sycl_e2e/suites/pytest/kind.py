"""The arguments and spellings of ordinary pytest tests."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sycl_e2e.errors import UsageError
from sycl_e2e.model import spellings
from sycl_e2e.model.kind import Kind
from sycl_e2e.model.spellings import Spelling

if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace
    from collections.abc import Iterator, Mapping, Sequence

    from sycl_e2e.model.cases import Case, Device
    from sycl_e2e.model.spec import RunSpec
    from sycl_e2e.model.suite import Suite, SuiteSetup

import shlex

_RECORDED_AS = "pytest"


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
        return PytestArguments(tuple(flags.after_dashes)) if flags.after_dashes else None

    def options_from_record(self, params: Mapping[str, str]) -> PytestArguments | None:
        words = shlex.split(params.get(_RECORDED_AS, ""))
        return PytestArguments(tuple(words)) if words else None

    def recorded_params(self, spec: RunSpec) -> dict[str, str]:
        words = pytest_arguments(spec)
        return {_RECORDED_AS: shlex.join(words)} if words else {}

    def claims_folder(self, folder: Path, spec: RunSpec) -> bool:
        if pytest_arguments(spec):
            raise UsageError(
                "name the tests' folder before the --, as in `sycl-e2e run tests -- -k x`"
            )
        return False

    def idle_options(
        self, spec: RunSpec, own_cases: Sequence[Case], devices: Sequence[Device]
    ) -> Iterator[str]:
        if pytest_arguments(spec) and not own_cases:
            yield (
                "what follows -- has no effect: it is for ordinary pytest tests, and none is "
                "selected"
            )

    def spellings(self, case: Case) -> Iterator[Spelling]:
        yield from spellings.under_pytest(case.test.path, case.id.selector)
        yield from spellings.under_lit(case.test.path, case.id.selector)


def pytest_arguments(spec: RunSpec) -> list[str]:
    options = spec.option(PytestArguments)
    return list(options.words) if options else []
