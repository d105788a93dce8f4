"""Columns of sound and video. A cell holds a file's path, which starts as a picture's does."""

from pathlib import PurePath

import pandas as pd

from confdiff_jax.analysis.tables import pictures

COLUMN = "recording"
"""The column's name, where recordings come without one."""

# The formats that browsers play. Python's own table of types differs from one system to the next.
_TYPES = {
    **{"mp3": "audio/mpeg", "wav": "audio/wav", "flac": "audio/flac", "aac": "audio/aac"},
    **{"m4a": "audio/mp4", "ogg": "audio/ogg", "oga": "audio/ogg", "opus": "audio/ogg"},
    **{"mp4": "video/mp4", "m4v": "video/mp4", "mov": "video/quicktime"},
    **{"webm": "video/webm", "ogv": "video/ogg"},
}
FILE_NAME = rf"(?i)\.({'|'.join(_TYPES)})$"


def holds_media(column: pd.Series) -> bool:
    """Returns whether a column has paths of sound or video, of which some exist."""
    return pictures.holds_files(column, FILE_NAME)


def media_type(path: PurePath) -> str | None:
    """Returns a type such as "audio/wav", or None if the name is not that of a recording."""
    return _TYPES.get(path.suffix[1:].lower())
