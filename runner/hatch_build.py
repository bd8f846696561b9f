"""Adds the built-in suite, which lies outside this folder, to `sycl-e2e-runner`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_DESTINATION = Path("sycl_e2e", "builtin")


class AddBuiltinSuite(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        """Name the suite's files for the wheel or the sdist. Hatchling calls this first."""
        if version == "editable":  # an editable install finds the suite in the checkout
            return
        if Path(self.root, _DESTINATION).is_dir():  # an unpacked sdist has the suite in place
            return
        repository = Path(self.root).resolve().parent
        if not (repository / "e2e").is_dir():
            raise SystemExit(f"{repository}/e2e is missing: build in a whole checkout of sycl-e2e")
        for file in _suite_files(repository):
            build_data["force_include"][str(repository / file)] = str(_DESTINATION / file)


def _suite_files(repository: Path) -> Iterator[Path]:
    """Yield each file of the built-in suite, relative to the repository. Leave out caches."""
    yield Path("shard_config.yaml")
    yield Path("shard_costs.json")
    for path in sorted(repository.glob("e2e/**/*")):
        relative = path.relative_to(repository)
        is_cache = any(part.startswith((".", "__")) for part in relative.parts)
        if path.is_file() and not is_cache:
            yield relative
