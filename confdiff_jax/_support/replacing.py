"""When an output may replace a file: only if that holds just what we would write there.

That keeps inputs, and what a person added to an earlier output. A table has no checksum, so a
value that is typed over with another of its kind goes unnoticed.
"""

import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from confdiff_jax._support import files
from confdiff_jax._support.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_OUTPUT_FLAGS = ("out", "report", "backup")
_CHECKSUM = re.compile(rb"^.*confdiff-jax checksum ([0-9a-f]{8}).*\n?", re.MULTILINE)
_NUMBER = r"-?(\d+\.?\d*(e[+-]?\d+)?|inf)"
OUR_COLUMNS = {
    **dict.fromkeys(("probability", "score", "comparisons", "group", "se"), _NUMBER),
    **dict.fromkeys(("low", "high", "mean", "std", "difference"), f"({_NUMBER}|nan)?"),
    "label": "[01]",
    "call": "yes|no|too close|",
}
"""What we write in a column of this name. Other columns hold the user's own values."""

_PARTS_OF_A_PLAIN_WORKBOOK = re.compile(
    r"\[Content_Types\]\.xml|docProps/.*|_rels/.*|xl/(_rels/.*|theme/.*|worksheets/sheet1\.xml)"
    r"|xl/(workbook|styles|sharedStrings)\.xml"
)
# Bold, italic, underlined or struck text, a colour, a fill, a rule, a link or a formula.
_MARKS_IN_A_WORKBOOK = re.compile(rb"<(b|i|u|strike|color rgb|fgColor|cfRule|hyperlink|f)[ =/>]")
_ROWS_AT_ONCE = 200_000


def check_apart(arguments: Mapping[str, Any]) -> None:
    """Refuses a command whose output is a file that another of its arguments names."""
    paths = [
        (name, path)
        for name, value in arguments.items()
        for path in (value if isinstance(value, tuple) else [value])
        if isinstance(path, Path) and not os.path.isdir(path)  # noqa: PTH112 (it never raises)
    ]
    for flag, output in paths:
        others = [path.resolve() for name, path in paths if name != flag]
        if flag in _OUTPUT_FLAGS and output.resolve() in others:
            raise InputError(
                f"{output} is already in use by this command. Choose another --{flag}."
            )


def with_checksum(text: str, comment: str) -> str:
    """Adds a last line by which `check_text` sees edits. `comment` has a `{}` for its words."""
    text = text.removesuffix("\n") + "\n"
    return text + comment.format(f"confdiff-jax checksum {_checksum(text.encode()):08x}") + "\n"


def check_text(path: Path | None, hallmark: str) -> None:
    """Refuses to replace a text that was edited, or that we did not write.

    One from before texts had a checksum is known by its `hallmark`.
    """
    if path is None or not _holds_something(path):
        return
    content = path.read_bytes()
    if hallmark.encode() not in content:
        raise _refusal(path, "is not a file of this kind")
    if lines := list(_CHECKSUM.finditer(content)):
        last = lines[-1]
        if int(last[1], 16) != _checksum(content[: last.start()] + content[last.end() :]):
            raise _refusal(path, "was edited")


def check_table(path: Path | None, header: str) -> None:
    """Refuses to replace a table with other columns or sheets, or with notes or changed labels.

    `header` is a pattern for the names of our columns, joined by commas.
    """
    if path is None or not _holds_something(path):
        return
    try:
        if path.suffix.lower() == ".xlsx" and not _is_plain_workbook(path):
            raise _refusal(path, "has more sheets, notes, formulas or highlights")
        highest_no, lowest_yes = 0.0, 1.0
        for rows in _chunks(path):
            if not re.fullmatch(header, ",".join(map(str, rows.columns))):
                raise _refusal(path, "has other columns than this command writes")
            for name in OUR_COLUMNS.keys() & rows.columns:
                if not rows[name].fillna("").astype(str).str.fullmatch(OUR_COLUMNS[name]).all():
                    raise _refusal(path, f"was edited in the column {name!r}")
            if "label" in rows:
                probability, is_yes = rows.probability.astype(float), rows.label.astype(int) == 1
                highest_no = max(highest_no, probability[~is_yes].max())
                lowest_yes = min(lowest_yes, probability[is_yes].min())
        if highest_no > lowest_yes:
            raise _refusal(path, "has labels that were changed")
    except (InputError, OSError):
        raise
    except Exception as error:  # Parsers report a foreign file with every kind of exception.
        raise _refusal(path, "is not a file of this kind") from error


def _holds_something(path: Path) -> bool:
    """It also refuses a place that cannot be written to, before any work is spent."""
    files.check_local(path)
    files.check_writable(path.parent)
    files.check_file_or_absent(path)
    return path.exists() and path.stat().st_size > 0


def _chunks(path: Path) -> Iterator["pd.DataFrame"]:
    """Reads a table just as we write it. The users' readers would pass over a title or a total."""
    import pandas as pd
    from pyarrow import parquet

    match path.suffix.lower():
        case ".xlsx":
            yield pd.read_excel(path, dtype=str)
        case ".parquet":
            with parquet.ParquetFile(path) as file:
                yield from (batch.to_pandas() for batch in file.iter_batches(_ROWS_AT_ONCE))
        case ".jsonl" | ".ndjson":
            with pd.read_json(path, lines=True, dtype=False, chunksize=_ROWS_AT_ONCE) as chunks:
                yield from chunks
        case suffix:
            separator = "\t" if suffix == ".tsv" else ","
            with pd.read_csv(
                path, sep=separator, dtype=str, na_filter=False, chunksize=_ROWS_AT_ONCE
            ) as chunks:
                yield from chunks


def _is_plain_workbook(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        return all(
            _PARTS_OF_A_PLAIN_WORKBOOK.fullmatch(part)
            and not _MARKS_IN_A_WORKBOOK.search(archive.read(part))
            for part in archive.namelist()
        )


def _checksum(content: bytes) -> int:
    return zlib.crc32(content.replace(b"\r\n", b"\n"))  # Git may change the line endings.


def _refusal(path: Path, reason: str) -> InputError:
    return InputError(
        f"{path} {reason}, so it is not replaced. Move or delete it, or write somewhere else."
    )
