"""Columns of pictures: finding them, and opening their cells.

A cell holds a picture's bytes, or its path. A relative path starts from the folder of the file
that the cell came from, or for a DataFrame from the working directory.
"""

import hashlib
import io
import shlex
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pillow_heif
import pyarrow.compute as pc
from PIL import Image, ImageOps, ImageStat

from confdiff_jax._support import progress
from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import cells, limits, origins
from confdiff_jax.analysis.tables.columns import quote

COLUMN = "picture"
"""The column's name, where pictures come without one."""
FILE_NAME = r"(?i)\.(jpe?g|png|webp|tiff?|hei[cf])$"

_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "HEIF")
_CELLS_LOOKED_AT = 200
_FEWEST_FOR_A_BAR = 2_000
# The largest aspect ratio. A thinner strip would be enlarged until it filled the memory.
_LONGEST_SHAPE = 10
_WHITE_OF_12_BITS, _NEARLY_WHITE = 4095, 220

pillow_heif.register_heif_opener()


def picture_columns(table: pd.DataFrame) -> list[str]:
    """Returns the names of the columns that hold pictures."""
    return [name for name in table if holds_pictures(table[name])]


def holds_pictures(column: pd.Series) -> bool:
    """Returns whether a column has pictures' bytes, or paths of which some exist."""
    if cells.is_binary(cells.arrow(column).type):
        return any(cells.is_picture(cells.at(column, i)) for i in _some_filled(column))
    return holds_files(column, FILE_NAME)


def holds_files(column: pd.Series, pattern: str) -> bool:
    """Returns whether most cells match a pattern of file names, and some of the files exist."""
    return names_pictures(column, pattern) and any(
        _exists(path_of(column, position)) for position in _some_filled(column)
    )


def names_pictures(column: pd.Series, pattern: str = FILE_NAME) -> bool:
    """Returns whether most cells end in a picture's suffix, whether or not the files exist."""
    if not cells.is_text(cells.arrow(column).type):
        return False
    some = cells.arrow(column).take(_some_filled(column))
    return pc.match_substring_regex(some, pattern).true_count > len(some) / 2


def check_not_lost(column: pd.Series) -> None:
    """Refuses varied paths of pictures of which none exists, as when their table has moved."""
    values = cells.arrow(column)
    if not names_pictures(column) or holds_pictures(column) or len(values.unique()) < 2:
        return
    if not pc.match_substring(values, "://").true_count:  # No fit could have used URLs.
        raise InputError(
            f"{why_not_found(column)}. To go on without these pictures, leave their column out: "
            f"--ignore {shlex.quote(column.name)}"
        )


def open_picture(
    column: pd.Series, position: int, *, least_side: int | None = None, for_people: bool = False
) -> Image.Image:
    """Returns a cell as an upright RGB picture, on white where it was transparent.

    With `least_side`, a large JPEG may come at a smaller size, which is far quicker to decode.
    `for_people` makes visible what would look blank, which would change a model's features.
    """
    # Pillow warns of odd EXIF, which does no harm, and of a size that is refused here.
    with _opened(column, position) as file, warnings.catch_warnings(action="ignore"):
        try:
            picture = Image.open(file, formats=_FORMATS)
            limits.PICTURE_PIXELS.check(picture.width * picture.height, _name(column, position))
            if least_side:
                picture.draft(None, (least_side, least_side))
            return _as_rgb(ImageOps.exif_transpose(picture), for_people=for_people)
        except (InputError, MemoryError):
            raise
        except Image.DecompressionBombError as error:
            raise limits.PICTURE_PIXELS.error(_name(column, position)) from error
        except Image.UnidentifiedImageError as error:
            problem = "is damaged, or is not JPEG, PNG, WebP, TIFF or HEIC"
            raise InputError(f"{_name(column, position)} {problem}.") from error
        except Exception as error:  # Decoders report damage with every kind of exception.
            problem = f"is damaged or cut short ({error!r:.200})"
            raise InputError(f"{_name(column, position)} {problem}.") from error


def for_an_encoder(column: pd.Series, side: int) -> Iterator[Image.Image]:
    """Yields the pictures one at a time, to be shrunk to this side. A thin strip is cropped."""
    for position in range(len(column)):
        picture = open_picture(column, position, least_side=2 * side)
        if max(picture.size) > (longest := _LONGEST_SHAPE * min(picture.size)):
            size = min(picture.width, longest), min(picture.height, longest)
            picture = ImageOps.fit(picture, size)
        yield picture


def thumbnail(column: pd.Series, position: int, side: int) -> bytes:
    """Returns a JPEG file of a cell, enlarged or shrunk to fit a square of this side."""
    picture, buffer = open_picture(column, position, least_side=side, for_people=True), io.BytesIO()
    width, height = (max(1, round(length * side / max(picture.size))) for length in picture.size)
    picture.resize((width, height), reducing_gap=3).save(buffer, "jpeg", quality=85)
    return buffer.getvalue()


def check(column: pd.Series) -> None:
    """Decodes every picture, so that a bad one is refused before any long work."""
    is_long = len(column) >= _FEWEST_FOR_A_BAR
    with progress.bar("Checking pictures", len(column), show=is_long) as update:
        for position in range(len(column)):
            open_picture(column, position, least_side=1)
            update(position + 1, "")


def digest(column: pd.Series, position: int) -> bytes:
    """Returns the SHA-256 of a picture's file, which is the same wherever that is kept."""
    with _opened(column, position) as file:
        return hashlib.file_digest(file, "sha256").digest()


def path_of(column: pd.Series, position: int) -> Path:
    """Returns the file that a cell names."""
    return origins.folder(column, position) / str(cells.at(column, position))


def why_not_found(column: pd.Series) -> str:
    """Returns a message that says where a column's first picture was looked for."""
    return _not_found(column, int(_some_filled(column)[0]))


def suffix_of(content: bytes) -> str:
    """Returns the file suffix for a picture's bytes."""
    return {b"\xff": "jpg", b"\x89": "png", b"R": "webp", b"\0": "heic"}.get(content[:1], "tif")


def to_bytes(picture: Image.Image) -> bytes:
    """Returns a picture in memory as a cell: a PNG file, upright and in RGB."""
    buffer = io.BytesIO()
    _as_rgb(ImageOps.exif_transpose(picture)).save(buffer, "png", compress_level=1)
    return buffer.getvalue()


def with_plain_cells(table: pd.DataFrame) -> pd.DataFrame:
    """Turns a DataFrame's Pillow images, and Hugging Face's `{"bytes", "path"}`, into bytes."""

    def plain(cell: object) -> object:
        if isinstance(cell, dict) and cell.keys() == {"bytes", "path"}:
            return cell["bytes"] or cell["path"]
        return to_bytes(cell) if isinstance(cell, Image.Image) else cell

    table = table.copy(deep=False)
    for place in np.flatnonzero(table.dtypes.values == np.dtype(object)) if len(table) else ():
        if isinstance(table.iloc[0, place], Image.Image | dict):
            table.isetitem(place, [plain(cell) for cell in table.iloc[:, place]])
    return table


def _opened(column: pd.Series, position: int) -> io.BytesIO | io.BufferedReader:
    """Returns a cell's picture as an open binary file, whether the cell has bytes or a path."""
    value = cells.at(column, position)
    if value is None:
        raise InputError(f"{origins.where(column, position)}: the picture is missing.")
    if isinstance(value, bytes):
        return io.BytesIO(value)
    path = path_of(column, position)
    if not _exists(path):
        raise InputError(f"{_not_found(column, position)}.")
    limits.PICTURE_BYTES.check(path.stat().st_size, _name(column, position))
    try:
        return path.open("rb")
    except OSError as error:
        problem = f"cannot be opened: {error.strerror}"
        raise InputError(f"{_name(column, position)} {problem}.") from error


def _as_rgb(picture: Image.Image, *, for_people: bool = False) -> Image.Image:
    """Returns a picture as 8-bit RGB without metadata, on white where it was transparent."""
    # Pillow would clip 16-bit grey to white, and floats from 0 to 1 to black.
    if picture.mode.startswith(("I", "F")):
        levels = np.asarray(picture, np.float32)
        white = 65535 if picture.mode != "F" else 1 if np.nanmax(levels) <= 1 else 255
        if for_people and white == 65535 and levels.max() <= _WHITE_OF_12_BITS:
            white = _WHITE_OF_12_BITS
        levels = np.nan_to_num(levels * (255 / white)).round().clip(0, 255)
        picture = Image.fromarray(levels.astype(np.uint8))
    if picture.has_transparency_data:
        picture = picture.convert("RGBA")
        ground = "#333" if for_people and _is_nearly_white(picture) else "white"
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, ground), picture)
    picture = picture.convert("RGB")
    picture.info.clear()  # Drops metadata, so that a photo's location cannot reach a thumbnail.
    return picture


def _is_nearly_white(picture: Image.Image) -> bool:
    """Returns whether the visible part of an RGBA picture would be lost on a white ground."""
    levels = ImageStat.Stat(picture.convert("L"), picture.getchannel("A"))
    return bool(levels.count[0]) and levels.mean[0] > _NEARLY_WHITE


def _some_filled(column: pd.Series) -> np.ndarray:
    """Returns the positions of an evenly spaced sample of the cells that are not blank."""
    filled = np.flatnonzero(cells.mask(cells.arrow(column).is_valid()))
    return filled[:: 1 + len(filled) // _CELLS_LOOKED_AT]


def _exists(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # The name is too long, or its folder is closed to us.
        return False


def _name(column: pd.Series, position: int) -> str:
    is_bytes = cells.is_binary(cells.arrow(column).type)
    what = "the picture" if is_bytes else repr(str(path_of(column, position)))
    return f"{origins.where(column, position)}: {what}"


def _not_found(column: pd.Series, position: int) -> str:
    if "://" in (value := str(cells.at(column, position))):
        return (
            f"{origins.where(column, position)}: {quote(value)} is a URL, and URLs are never "
            "fetched. Download the pictures, and give their paths"
        )
    return f"{_name(column, position)} does not exist. A path counts from its table's folder"
