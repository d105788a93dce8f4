"""Sound and video as judges get them: copied into a new container, which leaves the tags behind.

Titles, comments, places, cover art, chapters and subtitles may say what an item is, or whose.
Nothing is encoded again, so the sound and the picture are exactly the original's.
"""

import contextlib
import errno
import io
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from confdiff_jax._support import files
from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis import contents

# For each of FFmpeg's readers, its writers. The first that takes the file's codecs is used.
_WRITERS = {
    **{name: [name] for name in ("mp3", "wav", "flac", "ogg")},
    **{"aac": ["adts"], "mov": ["mp4", "mov"], "matroska": ["webm", "matroska"]},
}
# The same bytes every time, with the index first so that a player can start at once.
_WRITING = {"fflags": "+bitexact", "movflags": "+faststart", "id3v2_version": "0"}
# In these formats, FFmpeg takes a tag in an odd place for sound, as where two files were joined.
_BARE_STREAMS = ("mp3", "flac", "adts")
_TAG = re.compile(rb"(?s)ID3[\2-\4]\0.[\0-\x7f]{4}|TAG.{90}[\d\0 ]{4}|APETAGEX|LYRICSBEGIN")
_MOST_BYTES_KEPT = 2_000_000_000


def untagged(path: Path, folder: Path) -> Path:
    """Returns a recording's copy in `folder`, from which the longest unused ones are removed."""
    copy = folder / contents.short_hash(f"{path} {contents.stamp(path)}")
    try:
        os.utime(copy)
    except FileNotFoundError:
        _make_room(folder)
        with files.atomic_path(copy) as partial:
            _copy(path, partial)
    return copy


def check(path: Path) -> None:
    """Refuses a recording that cannot be copied without its tags, and so cannot be served."""
    with tempfile.TemporaryDirectory() as scratch:
        _copy(path, Path(scratch, "copy"))


def is_only_sound(path: Path) -> bool:
    """Returns whether a recording is known to have no picture. Its name does not tell."""
    with contextlib.suppress(InputError), _opened(path) as (_, tracks):
        return all(track.type == "audio" for track in tracks)
    return False


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, list[Any]]]:
    """Yields the file, and the tracks that a browser would play."""
    import av

    reading = {"format_whitelist": ",".join(_WRITERS)}  # A playlist would open other files.
    cover, default = av.stream.Disposition.attached_pic, av.stream.Disposition.default
    try:
        with av.open(path.resolve(), container_options=reading, metadata_errors="ignore") as file:
            videos = [track for track in file.streams.video if cover not in track.disposition]
            kinds = [tracks for tracks in (videos, file.streams.audio) if tracks]
            tracks = [max(each, key=lambda track: default in track.disposition) for each in kinds]
            if not (tracks and all(track.codec_context for track in tracks)):
                raise ValueError("it has no sound or picture of a known kind")
            yield file, tracks
    except (av.FFmpegError, ValueError) as error:
        if getattr(error, "errno", None) == errno.ENOSPC:
            raise
        raise InputError(
            f"{path} cannot be copied without its tags: {getattr(error, 'strerror', error)}. "
            "Convert it to a new mp3 or mp4 file."
        ) from error


def _copy(path: Path, target: Path) -> None:
    import av

    with _opened(path) as (file, tracks):
        for writer in _WRITERS[file.format.name.partition(",")[0]]:
            with av.open(io.BytesIO(), "w", writer) as trial:
                if trial.supported_codecs >= {track.codec_context.name for track in tracks}:
                    break
        with av.open(target, "w", writer, container_options=_WRITING) as copy:
            copies = {track: copy.add_stream_from_template(track, opaque=True) for track in tracks}
            for track in copies.values():
                if track.codec_context.name == "hevc":
                    track.codec_context.codec_tag = "hvc1"  # Safari plays it by no other name.
            for packet in file.demux(tracks):
                if packet.size:
                    packet.stream = copies[packet.stream]
                    copy.mux(packet)
        if writer in _BARE_STREAMS and _TAG.search(target.read_bytes()):
            raise ValueError("some of them lie among the sound")


def _make_room(folder: Path) -> None:
    stamps = {path: stamp for path in folder.glob("[!.]*") if (stamp := contents.stamp(path))}
    kept = 0
    for path in sorted(stamps, key=lambda path: stamps[path][1], reverse=True):
        if (kept := kept + stamps[path][0]) > _MOST_BYTES_KEPT:
            with contextlib.suppress(OSError):  # Windows refuses while it is being sent.
                path.unlink()
