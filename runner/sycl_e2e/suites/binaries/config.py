"""The keys of shard_config.yaml that name test programs."""

from msgspec import Struct

from sycl_e2e.model.config import Config, Text


class ProgramKeys(Struct, frozen=True):
    """Paths of programs, from the config's folder."""

    gtest: list[Text] = []
    catch2: list[Text] = []


def configured_programs(config: Config) -> list[tuple[str, str]]:
    """Return the framework and the path of each program that the config names."""
    keys = config.keys_of(ProgramKeys)
    return [("gtest", path) for path in keys.gtest] + [("catch2", path) for path in keys.catch2]
