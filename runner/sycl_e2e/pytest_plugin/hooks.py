"""The pytest entry point. It loads in every pytest run, so it sleeps until it is needed."""

import contextlib
import os
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from sycl_e2e.pytest_plugin.collection import Collection

_CHANNEL = "sycl_e2e_channel"
_COLLECTION = pytest.StashKey["Collection"]()
_IN_LIT_SUITE = pytest.StashKey[dict[Path, bool]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("sycl-e2e").addoption
    add("--sycl-device", action="append", default=[], metavar="FILTER", help="such as opencl:cpu")
    add("--sycl-compiler", metavar="PATH", help="a DPC++ to test, with its own runtime")
    add("--sycl-compiler-flags", default="", metavar="FLAGS", help="for every SYCL kernel")
    add("--sycl-pool", metavar="PATTERN", help="spread the cases over all devices that match")
    add("--sycl-seed", type=int, default=0, metavar="N", help="for the inputs")
    add("--sycl-timeout", type=float, metavar="S", help="per case; 0 for none")
    add("--sycl-retries", type=int, default=0, metavar="N", help="for a failed case")
    add("--sycl-isolate", choices=("case", "test"), help="give each a fresh process")
    add("--sycl-whole", action="store_true", help="run every C++ test exactly as it is written")
    add("--sycl-tag", action="append", default=[], metavar="TAG", help="add an opt-in tier")
    add("--sycl-param", action="append", default=[], metavar="NAME=VALUE", help="for lit configs")
    add("--sycl-partition", metavar="K/M", help="one machine's share")
    add("--sycl-baseline", type=Path, metavar="FILE", help="the expected failures and skips")
    add("--sycl-record", type=Path, metavar="FILE", help="the record, besides the history's")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Delete the older record at the path of --sycl-record.

    This is pytest's earliest hook, so a bad flag or conftest cannot leave an old record in place.
    """
    options = early_config.known_args_namespace
    only_looking = options.collectonly or options.help
    if options.sycl_record and not only_looking and "PYTEST_XDIST_WORKER" not in os.environ:
        from sycl_e2e.engine import outputs
        from sycl_e2e.model.spec import Outputs
        from sycl_e2e.pytest_plugin.session import usage_errors

        with usage_errors():
            outputs.clear(Outputs(options.sycl_record), [options.sycl_baseline])


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> None:
    """Give pytest-randomly our seed, so that all the partitions of a run have the same order."""
    if _has_our_options(config) and vars(config.option).get("randomly_seed") == "default":
        config.option.randomly_seed = config.option.sycl_seed or 0


def pytest_configure(config: pytest.Config) -> None:
    """Have ordinary pytest tests run on our workers too, if any `--sycl-*` option is given."""
    if _has_our_options(config):
        _collection(config).take_ordinary_tests()


def _has_our_options(config: pytest.Config) -> bool:
    return any(value for name, value in vars(config.option).items() if name.startswith("sycl_"))


def _collection(config: pytest.Config) -> "Collection":
    if _COLLECTION not in config.stash:
        from sycl_e2e.pytest_plugin.collection import Collection

        channel = getattr(config, "workerinput", {}).get(_CHANNEL)
        config.stash[_COLLECTION] = Collection(config, channel)
        config.pluginmanager.register(config.stash[_COLLECTION])
    return config.stash[_COLLECTION]


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makeitem(collector: pytest.Collector, name: str, obj: Any) -> list[Any] | None:
    # What the `test` decorator returns, or the list that it keeps in the module.
    if name == "__sycl_e2e_tests__" or type(obj).__module__.endswith("kernels.definition"):
        return _collection(collector.config).items(collector)
    return None


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    known = parent.config.stash.setdefault(_IN_LIT_SUITE, {})
    if _in_our_lit_suite(file_path.parent, known):
        return _collection(parent.config).file(file_path, parent)
    return None


def _in_our_lit_suite(folder: Path, known: dict[Path, bool]) -> bool:
    if folder not in known:
        config = folder / "lit.cfg.py"
        known[folder] = (config.is_file() and b"run_in_shards" in config.read_bytes()) or (
            folder != folder.parent and _in_our_lit_suite(folder.parent, known)
        )
    return known[folder]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Remove the items of other partitions, and those with an opt-in tag that is not asked for.

    This hook runs after -k and -m have been applied, and before plugins such as pytest-split.
    """
    if _COLLECTION in config.stash:
        config.stash[_COLLECTION].select(items)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    """Open a channel to an xdist worker, and wait in a thread for it to announce its cases.

    The channel stays unused if the worker collects none of our cases.
    """
    channel = node.workerinput[_CHANNEL] = node.gateway.newchannel()

    def wait_for_cases() -> None:
        with contextlib.suppress(EOFError, OSError):
            announcement = channel.receive()
            from sycl_e2e.pytest_plugin.controller import enlist

            enlist(node.config, channel, announcement)

    threading.Thread(target=wait_for_cases, daemon=True).start()
