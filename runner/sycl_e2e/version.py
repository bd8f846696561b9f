"""The version of the product."""

from importlib import metadata


def version() -> str:
    """Return the installed version, such as `0.2.0`."""
    return metadata.version("sycl-e2e")
