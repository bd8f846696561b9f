"""The version of the product. Both distributions read it from here when they are built."""

VERSION = "0.3.0"


def version() -> str:
    """Return the version, such as `0.3.0`."""
    return VERSION
