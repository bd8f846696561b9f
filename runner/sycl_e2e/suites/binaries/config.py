"""The keys of shard_config.yaml that name test programs."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from sycl_e2e.model.config import Config, Text
from sycl_e2e.programs.described.description import Description


class ProgramKeys(Struct, frozen=True):
    """Programs from the config's folder, each as `naming.calls` reads it."""

    gtest: list[Text] = []
    catch2: list[Text] = []
    opencl_cts: list[Text] = []
    harnesses: list[Description] = []


class Configured(NamedTuple):
    """One item of a list of programs."""

    key: str
    text: str
    description: Description | None = None


def configured_programs(config: Config) -> Iterator[Configured]:
    """Yield the items of all the config's lists of programs."""
    keys = config.keys_of(ProgramKeys)
    lists = {"gtest": keys.gtest, "catch2": keys.catch2, "opencl_cts": keys.opencl_cts}
    for key, texts in lists.items():
        for text in texts:
            yield Configured(key, text)
    for description in keys.harnesses:
        for text in description.programs:
            yield Configured("harnesses", text, description)
