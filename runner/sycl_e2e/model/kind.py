"""What a kind of test registers. `--help` imports every kind, so a kind's module must be light."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace
    from collections.abc import Iterable, Mapping, Sequence
    from pathlib import Path

    from msgspec import Struct

    from sycl_e2e.model.cases import Case, Device
    from sycl_e2e.model.config import Config
    from sycl_e2e.model.spec import RunSpec
    from sycl_e2e.model.spellings import Spelling
    from sycl_e2e.model.suite import Suite, SuiteSetup


class Kind(ABC):
    """A kind of test, with its flags, its config keys and other tools' spellings of its ids."""

    name: str  # as in the `Traits` of its tests
    has_own_config: bool = False  # whether a suite's own config decides what its folder holds
    recorded_names: tuple[str, ...] = ()  # the keys of a record's `params` that hold its options

    @abstractmethod
    def new_suite(self, setup: SuiteSetup) -> Suite:
        """Return the suite that lists and runs the tests of this kind."""

    def root(self, path: Path) -> Path | None:
        """Return the folder of the suite of this kind that holds the path, if there is one."""
        return None

    def add_flags(self, parser: ArgumentParser, command: str) -> None:
        """Add this kind's flags to the parser of a command that lists tests."""
        return

    def options_from_flags(self, flags: Namespace) -> object | None:
        """Return the options that the parsed flags give for this kind of test, or None if none do.

        The result is stored in `RunSpec.options`.
        """
        return None

    def options_from_record(self, params: Mapping[str, str]) -> object | None:
        """Return this kind of test's options, rebuilt from the `params` in an earlier run's record.

        Return None if the record has none. The result is stored in `RunSpec.options`.
        """
        return None

    def recorded_params(self, spec: RunSpec) -> dict[str, str]:
        """Return this kind's options as the texts that a record stores and `merge` compares."""
        return {}

    def paths_in_spec(self, spec: RunSpec) -> list[str]:
        """Return the paths of the tests that this kind's flags name."""
        return []

    def claims_folder(self, folder: Path, spec: RunSpec) -> bool:
        """Return whether a command with no path means this folder, and not the built-in suite."""
        return False

    def idle_options(
        self, spec: RunSpec, own_cases: Sequence[Case], devices: Sequence[Device]
    ) -> Iterable[str]:
        """Yield a warning for each of this kind's options that the selected cases do not use."""
        return ()

    def reads_param(self, name: str, own_cases: Sequence[Case]) -> bool:
        """Return whether a `-D` parameter of this name can affect this kind's selected cases."""
        return False

    def config_keys(self) -> type[Struct] | None:
        """Return a Struct whose fields are this kind's keys in shard_config.yaml, if it has any."""
        return None

    def check_config(self, config: Config, root: Path) -> str | None:
        """Return what is wrong with this kind's keys in a config, and the cure, or else None."""
        return None

    def paths_in_config(self, config: Config, root: Path) -> list[Path]:
        """Return the paths of the tests that this kind's config keys name."""
        return []

    def spellings(self, case: Case) -> Iterable[Spelling]:
        """Yield the names that other tools write for the case in their files of timings."""
        return ()

    def readings(self, written: str) -> Iterable[str]:
        """Yield other forms of a test's name, as `written` in another tool's file of timings.

        Each form is then looked up among the names that `spellings` yields for the cases.
        """
        return ()
