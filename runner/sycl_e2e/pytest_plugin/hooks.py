"""The pytest entry point. It loads in every pytest run, so it wakes only for a suite of ours."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from sycl_e2e.pytest_plugin.items import Suites

CHANNEL = "sycl_e2e_channel"
_SUITES = pytest.StashKey["Suites"]()
_IN_LIT_SUITE = pytest.StashKey[dict[Path, bool]]()
_CHANNELS = pytest.StashKey[dict[Any, Any]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("sycl-e2e").addoption
    add("--sycl-device", metavar="FILTER", help="the device, such as opencl:cpu")
    add("--sycl-seed", type=int, default=0, metavar="N", help="for the inputs")
    add("--sycl-timeout", type=float, metavar="S", help="per case; 0 for none")
    add("--sycl-retries", type=int, default=0, metavar="N", help="for a failed case")
    add("--sycl-tag", action="append", default=[], metavar="TAG", help="add an opt-in tier")
    add("--sycl-param", action="append", default=[], metavar="NAME=VALUE", help="for lit configs")
    add("--sycl-partition", metavar="K/M", help="one machine's share")
    add("--sycl-record", metavar="FILE", help="where to write the record, besides the history")


def _suites(config: pytest.Config) -> "Suites":
    if _SUITES not in config.stash:
        from sycl_e2e.pytest_plugin.items import Suites

        config.stash[_SUITES] = Suites(config)
        config.pluginmanager.register(config.stash[_SUITES])
    return config.stash[_SUITES]


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makeitem(collector: pytest.Collector, name: str) -> list[Any] | None:
    if name == "__sycl_e2e_tests__":  # the list that the `test` decorator keeps in its module
        return _suites(collector.config).items(collector)
    return None


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    known = parent.config.stash.setdefault(_IN_LIT_SUITE, {})
    if _in_our_lit_suite(file_path.parent, known):
        return _suites(parent.config).script_file(file_path, parent)
    return None


def _in_our_lit_suite(folder: Path, known: dict[Path, bool]) -> bool:
    if folder not in known:
        config = folder / "lit.cfg.py"
        known[folder] = (config.is_file() and b"run_in_shards" in config.read_bytes()) or (
            folder != folder.parent and _in_our_lit_suite(folder.parent, known)
        )
    return known[folder]


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    """A line to each xdist worker: it sends the cases it collected, and is sent its shards."""
    channel = node.workerinput[CHANNEL] = node.gateway.newchannel()
    node.config.stash.setdefault(_CHANNELS, {})[node] = channel


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_node_collection_finished(node: Any) -> None:
    channels = node.config.stash[_CHANNELS]
    try:
        announcement = channels[node].receive(timeout=0)  # it was sent before the collection
    except (channels[node].TimeoutError, EOFError):
        return
    from sycl_e2e.pytest_plugin.scheduler import take_over

    take_over(node.config, announcement, channels)
