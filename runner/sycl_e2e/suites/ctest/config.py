"""The keys of shard_config.yaml that are about CTest's tests."""

from msgspec import Struct

from sycl_e2e.model.config import Text


class CTestKeys(Struct, frozen=True):
    """Whether whole programs run by case, and what may stand before such a program."""

    by_case: bool = False
    launchers: list[Text] = []  # the names of their files
