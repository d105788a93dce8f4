"""Opening a text file, in any encoding that we accept, without reading it whole."""

import re
from pathlib import Path
from typing import TextIO

import charset_normalizer

from confdiff_jax._support.errors import InputError

BLOCK_CHARACTERS = 8_000_000

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
# Trims a sample to a multiple of four bytes, at a point that splits no UTF-8 or UTF-16 character.
_SAMPLE = re.compile(
    rb"(?:[\0-\x7f]{4})*+(?:....){16,}?(?<=[^\xd8-\xdb]{2})(?=[^\x80-\xbf])|.*", re.DOTALL
)


def opened(path: Path, named: str | None) -> tuple[TextIO, tuple[str, ...]]:
    """Returns the open file, and a notice if its encoding is a guess."""
    matches = charset_normalizer.from_bytes(
        _sample(path), cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False
    )
    # The library's own ranking favours text that looks like prose, which ids and numbers do not.
    found = min(matches, key=lambda m: (_is_garbled(str(m)), m.encoding != "utf_8"), default=None)
    if named and not (found and (found.bom or found.encoding == "utf_8")):
        return path.open(encoding=named), ()
    if found is None:
        raise InputError(
            f"{path} is not CSV, TSV, xlsx, Parquet, JSON or .npy, or needs --encoding."
        )
    guess = f"{path}: read as Windows-1252. For another, pass --encoding."
    encoding = "utf-8-sig" if found.encoding == "utf_8" else found.encoding
    return path.open(encoding=encoding), (guess,) if encoding == "cp1252" else ()


def _is_garbled(text: str) -> bool:
    return text.count("\0") > len(text) / 8 or not re.search(r'[\n\r\t,;|"]', text)


def _sample(path: Path) -> bytes:
    """Returns the file's start and its first non-ASCII bytes, which tell encodings apart."""
    with path.open("rb") as file:
        sample = file.read(4096)
        if sample.isascii():
            blocks = iter(lambda: file.read(4096), b"")
            sample += next((block for block in blocks if not block.isascii()), b"")
        if not sample.isascii():
            sample += file.read(4096)
    return _SAMPLE.findall(sample)[0]
