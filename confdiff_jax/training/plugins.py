"""The user's own method or model: finding it by `module:name`, and noticing edits to it."""

import functools
import hashlib
import importlib
import inspect
import sys
from pathlib import Path
from typing import Any, TypeVar

from confdiff_jax._support.errors import InputError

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


def source_digest(*pieces: Any) -> str | None:
    """Returns a digest of the files, or notebook cells, that define a user's functions or classes.

    Stored results are keyed by it, so that an edited method does not get the old one's numbers.
    It covers the plain values that a closure or a partial holds too. Built-in code has none: it
    has version numbers.
    """
    text = "".join(_source(piece) for piece in pieces if piece is not None)
    return hashlib.sha256(text.encode()).hexdigest()[:12] if text else None


def _source(code: Any) -> str:
    if isinstance(code, functools.partial):
        return _source(code.func) + _plain([*code.args, *code.keywords.values()])
    if getattr(code, "__module__", "").startswith("confdiff_jax."):
        return ""
    captured = [cell.cell_contents for cell in getattr(code, "__closure__", None) or ()]
    try:
        return "".join(inspect.findsource(code)[0]) + _plain(captured)
    except (OSError, TypeError):
        return ""


def _plain(values: list[Any]) -> str:
    return repr([value for value in values if isinstance(value, int | float | str)])
