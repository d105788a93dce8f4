"""A judge gets a recording's sound and picture, and none of its tags."""

import io
import re

import av
import pytest

from confdiff_jax._support.errors import InputError
from tests.collecting import made_up

FORMATS = {
    "mp3": {"sound": "mp3", "cover": True},
    "flac": {"sound": "flac", "cover": True},
    "m4a": {"sound": "aac", "cover": True},
    "wav": {"sound": "pcm_s24le"},
    "aac": {"sound": "aac"},
    **{suffix: {"sound": "libopus"} for suffix in ("ogg", "oga", "opus", "voice.webm")},
    **{suffix: {"sound": "aac", "picture": "h264"} for suffix in ("mp4", "m4v")},
    "mov": {"sound": "pcm_s16le", "picture": "h264"},
    "webm": {"sound": "libopus", "picture": "vp8"},
    "ogv": {"sound": "libopus", "picture": "vp8"},
}
ID3_VERSION_1 = b"TAG" + b"secret title".ljust(125, b"\0")


@pytest.fixture
def clips(tmp_path):
    (tmp_path / "clips").mkdir()
    return tmp_path / "clips"


def players(study):
    """Returns the tag and the address of each player in a judge's first task."""
    found = re.findall('<(audio|video) src="(.+?)"', study.tasks("ann")[0]["html"])
    return [(tag, study.link("ann") + address) for tag, address in found]


def played(content):
    """Returns the sound, and each picture with its rotation."""
    with av.open(io.BytesIO(content)) as file:
        moving = [track for track in file.streams.video if track.codec_context.name != "png"]
        frames = list(file.decode(*file.streams.audio, *moving))
    return (
        b"".join(each.to_ndarray().tobytes() for each in frames if isinstance(each, av.AudioFrame)),
        [(f.to_ndarray().tobytes(), f.rotation) for f in frames if isinstance(f, av.VideoFrame)],
    )


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_recording_comes_whole_and_upright_without_its_tags(start, clips, suffix):
    paths = [made_up.recording(clips / f"{name}.{suffix}", **FORMATS[suffix]) for name in "ab"]
    if suffix == "aac":  # It has no tags of its own, so programs add those of mp3.
        for path in paths:
            path.write_bytes(b"ID3\4\0\0\0\0\0\x11TIT2\0\0\0\7\0\0\0secret" + path.read_bytes())
    before = [path.read_bytes() for path in paths]
    study = start(clips, ranks=True)
    tag, address = players(study)[0]
    with study.client.get(address) as response:
        sent = response.data
    assert b"secret" in before[0] and not re.search(rb"secret|48\.85|\x89PNG", sent)
    assert tag == ("video" if "picture" in FORMATS[suffix] else "audio")
    assert played(sent) == played(before[0])
    assert [path.read_bytes() for path in paths] == before


def test_ranges_fit_together_even_if_the_copy_had_to_make_room(start, tmp_path, monkeypatch):
    monkeypatch.setattr("confdiff_jax.collecting.recordings._MOST_BYTES_KEPT", 0)
    study = start(made_up.tones(tmp_path / "tones", count=2, seconds=200))
    assert study.site.collection.ranks
    (_, first), (_, second) = players(study)
    with study.client.get(first) as whole, study.client.get(second):
        content = whole.data
    assert len(list(study.folder.glob(".untagged/*"))) == 1
    with study.client.get(first, headers={"Range": "bytes=1000-"}) as part:
        assert (part.status_code, part.mimetype) == (206, "audio/wav")
        assert part.data == content[1000:2_001_000]
        assert "secret" not in study.tasks("ann")[0]["html"] + str(part.headers)
    start.close()
    assert not (study.folder / ".untagged").exists()


@pytest.mark.parametrize("fault", ["joined", "no recording"])
def test_a_recording_that_would_keep_a_tag_is_named_and_never_served(start, clips, fault):
    good = [made_up.recording(clips / f"{name}.mp3", "mp3").read_bytes() for name in "ab"]
    bad = (good[0] + ID3_VERSION_1) * 2 if fault == "joined" else b"a secret"
    (clips / "c.mp3").write_bytes(bad)
    with pytest.raises(InputError, match=r"c\.mp3"):
        start(clips, ranks=True)
    (clips / "c.mp3").unlink()
    study = start(clips, ranks=True)
    (clips / "c.mp3").write_bytes(bad)
    study.look_again()
    assert study.rows("SELECT id FROM items WHERE state = 'broken'") == [("c.mp3",)]
    for path in clips.iterdir():  # The server has not noticed this yet.
        path.write_bytes(bad)
    assert [study.client.get(address).status_code for _, address in players(study)] == [503] * 2
