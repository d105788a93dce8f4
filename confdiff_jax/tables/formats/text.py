"""Opening a text file in whichever encoding it has, and reading it in bounded pieces."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from confdiff_jax.errors import InputError
from confdiff_jax.tables import limits

BLOCK_CHARACTERS = 8_000_000

_MARKS = {
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "utf-32",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "utf-16",
}


def encoding_of(path: Path, legacy: str | None) -> tuple[str, tuple[str, ...]]:
    """Returns the file's encoding, and a notice if that is a guess."""
    with path.open("rb") as file:
        start = file.read(4096)
        for marks, encoding in _MARKS.items():
            if start.startswith(marks):
                return encoding, ()
        even, odd = start[::2].count(0), start[1::2].count(0)
        if max(even, odd) > len(start) / 8 + 4 * min(even, odd):
            return "utf-16-be" if even > odd else "utf-16-le", ()
        if len(re.findall(rb"[\x00-\x08\x0e-\x1a]", start)) > 2 + len(start) / 25:
            raise InputError(f"{path} is not CSV, TSV, xlsx, Parquet, JSON Lines or .npy.")
        file.seek(0)
        decoder, accents = codecs.getincrementaldecoder("utf-8")(), False
        try:
            while data := file.read(1 << 20):
                accents |= not decoder.decode(data).isascii()
            decoder.decode(b"", final=True)
        except UnicodeDecodeError as error:
            if legacy:
                return legacy, ()
            if accents or not error.object[: error.start].isascii():
                raise InputError(
                    f"{path} starts as UTF-8 and goes on as something else, at "
                    f"{error.object[max(error.start - 20, 0) : error.end + 20]!r}. "
                    "Save it as UTF-8, or pass --encoding."
                ) from error
            return "cp1252", (f"{path}: read as Windows-1252. For another, pass --encoding.",)
    return "utf-8-sig", ()


def lines(file: TextIO) -> Iterator[str]:
    """Yields lines, reading no further ahead than it is asked."""
    while line := file.readline(limits.LINE.most + 1):
        limits.LINE.check(len(line), file.name)
        yield line


def pieces(file: TextIO) -> Iterator[str]:
    """Yields many whole lines at a time."""
    while piece := file.read(BLOCK_CHARACTERS):
        yield piece if piece.endswith("\n") else piece + next(lines(file), "")
