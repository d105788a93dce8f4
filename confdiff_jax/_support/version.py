"""This package's own version."""

from importlib import metadata


def version() -> str:
    try:
        return metadata.version("confdiff-jax")
    except metadata.PackageNotFoundError:  # It is run from a checkout that was not installed.
        return "(version unknown)"
