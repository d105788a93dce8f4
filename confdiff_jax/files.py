"""Writing files so that a crash leaves the old content or the new, never a part."""

import contextlib
import json
import os
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import platformdirs

from confdiff_jax.errors import InputError

PARTIAL_SUFFIX = ".partial"


class NewerFormatError(InputError):
    """A file is sound but from a later version, so it must not be treated as damaged."""


def cache_dir() -> Path:
    """Returns the folder for downloads, decoded arrays and compiled programs."""
    chosen = os.environ.get("CONFDIFF_CACHE_DIR")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("confdiff-jax")


@contextlib.contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yields a temporary file name that replaces `path` once the block has succeeded."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}{PARTIAL_SUFFIX}")
    try:
        yield partial
        with partial.open("r+b") as written:
            os.fsync(written.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Writes UTF-8 text atomically."""
    with atomic_path(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def write_document(path: Path, kind: str, version: int, content: dict[str, Any]) -> None:
    """Writes a JSON object atomically, headed by its format's name and version."""
    document = {"format": kind, "version": version, **content}
    write_text(path, json.dumps(document, indent=1, allow_nan=False) + "\n")


def read_document(path: Path, kind: str, newest: int) -> dict[str, Any]:
    """Reads what `write_document` wrote, and refuses another format or a newer version."""
    try:
        document = json.loads(path.read_text(encoding="utf-8"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged: it is not valid JSON ({error}).") from error
    if not isinstance(document, dict) or document.get("format") != kind:
        raise InputError(f"{path} is not a {kind} file.")
    version = document.get("version")
    if not isinstance(version, int):
        raise InputError(f"{path} is damaged: it has no format version.")
    if version > newest:
        raise NewerFormatError(
            f"{path} has format version {version}, and this confdiff-jax reads up to {newest}. "
            "Upgrade confdiff-jax."
        )
    return document
