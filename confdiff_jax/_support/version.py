"""The versions that are installed."""

from importlib import metadata


def version(package: str = "confdiff-jax", if_absent: str = "(version unknown)") -> str:
    """It does not import the package. A checkout that was not installed has no version."""
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return if_absent
