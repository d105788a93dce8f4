"""Opening a text file in Unicode or in one of Windows' code pages."""

from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import chardet

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import limits

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# Turkish is recognised best as Latin-5. Big5 would claim German.
_CODE_PAGES = (*(f"cp{n}" for n in (*range(1250, 1258), 874, 932, 949)), "gbk", "latin5")
_BYTES_LOOKED_AT = 20_000_000


def opened(path: Path, code_page: str | None, notices: list[str]) -> TextIO:
    """Returns the open file. `code_page` is its encoding, unless it is in Unicode."""
    size = _BYTES_LOOKED_AT * (25 if code_page else 1)  # A code page would read late UTF-8 too.
    with path.open("rb") as file:
        found = chardet.detect(
            file.read(size),
            max_bytes=size,
            include_encodings=_UNICODE if code_page else _UNICODE + _CODE_PAGES,
            no_match_encoding=None,
            compat_names=False,
        )["encoding"]
    if found is None and code_page is None:
        raise InputError(f"{path} is not CSV, xlsx, Parquet, JSON or .npy, or needs --encoding.")
    if found and found not in _UNICODE:
        notices.append(f"{path}: read as {found}. If its letters look wrong, pass --encoding.")
    return path.open(encoding=(code_page or "utf-8") if found in (None, "ascii") else found)


def lines(file: TextIO) -> Iterator[str]:
    """Yields a file's next lines, and refuses an endless one."""
    while line := file.readline(limits.LINE.most + 1):
        limits.LINE.check(len(line), file.name)
        yield line
