"""The user's own method or model: finding it by `module:name`, and noticing edits to it."""

import hashlib
import importlib
import inspect
import sys
from pathlib import Path
from typing import Any, TypeVar

from confdiff_jax.errors import InputError

T = TypeVar("T")


def load_object(reference: str, kind: type[T]) -> T:
    """Imports `module:name`, looking in the working folder too, and checks its type."""
    module_name, _, name = reference.partition(":")
    module_name = module_name.removesuffix(".py")
    if not all(part.isidentifier() for part in [*module_name.split("."), name]):
        raise InputError(f"{reference!r} should look like my_module:name.")
    # An installed command does not have the working folder on its path.
    if (folder := str(Path.cwd())) not in sys.path:
        sys.path.append(folder)
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        raise InputError(f"Cannot import {reference}: {error} (looked in {folder} too).") from error
    if not hasattr(module, name):
        raise InputError(f"{module.__file__} defines no {name!r}.")
    found = getattr(module, name)
    if not isinstance(found, kind):
        raise InputError(f"{reference} is a {type(found).__name__}, not a {kind.__name__}.")
    return found


def source_digest(code: Any) -> str | None:
    """Returns a digest of the file, or the notebook cell, that defines a user's function or class.

    Stored results are keyed by it, so that an edited method never gets the old one's numbers.
    Built-in code has none: it has version numbers.
    """
    code = getattr(code, "func", code)  # Looks through functools.partial.
    if getattr(code, "__module__", "").startswith("confdiff_jax."):
        return None
    try:
        lines, _ = inspect.findsource(code)
    except (OSError, TypeError):
        return None
    return hashlib.sha256("".join(lines).encode()).hexdigest()[:12]
