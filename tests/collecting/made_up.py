"""Generated items whose truth is known, and a simulated judge who can see it."""

import wave
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

VERSION_1 = Path(__file__).with_name("version-1")
"""A collection as that version of the format stores it, with simulated answers, and its items."""

_KIND = ["lovely", "warm", "generous", "careful", "cheerful"]
_UNKIND = ["rude", "cold", "careless", "slow", "grumpy"]
_PARTS = ["waiter", "cook", "host", "manager", "driver", "porter"]


def truth(count):
    """Each item's probability of being positive, which rises with its row."""
    return 1 / (1 + np.exp(-np.linspace(-5, 5, count)))


def simulated_answer(items, count, steps=3):
    """A faithful judge's answer about one row or two."""
    s = truth(count)[list(items)]
    if len(s) == 1:
        return int(s[0] > 0.5)
    return round(3 * (s[1] - s[0])) if steps == 3 else int(np.sign(s[1] - s[0]))


def table(path: Path, count=60, width=3, prefix="p"):
    rng = np.random.default_rng(0)
    columns = {
        "id": [f"{prefix}{n:03}" for n in range(count)],
        "age": np.linspace(20, 90, count).round(),
    }
    for number in range(width - 1):
        choices = (["north", "south"], [0.5, 1.25, 1200.75], ["yes", "no", "no", ""])[number % 3]
        columns[f"{('region', 'dose', 'smoker')[number % 3]} {number}"] = rng.choice(choices, count)
    pd.DataFrame(columns).assign(label=1 * (truth(count) > 0.5)).to_csv(path, index=False)
    return path


def texts(path: Path, count=60, sentences=4):
    rng = np.random.default_rng(0)

    def review(s):
        words = (rng.choice(_KIND if rng.random() < s else _UNKIND) for _ in range(sentences))
        return " ".join(f"The {rng.choice(_PARTS)} was {word} that evening." for word in words)

    pd.DataFrame({"review": map(review, truth(count))}).to_csv(path, index=False)
    return path


def pictures(folder: Path, count=12, size=(640, 480)):
    """Fruit that ripens from green to red, in subfolders whose names give the answer away."""
    for row, s in enumerate(truth(count)):
        picture, (width, height) = Image.new("RGB", size, "#e9e4d8"), size
        colour = (int(110 + 105 * s), int(175 - 130 * s), 50)
        draw, radius = ImageDraw.Draw(picture), min(size) * (0.28 + 0.03 * (row % 4))
        x, y = width / 2, height * 0.54
        draw.ellipse([x - radius, y - radius, x + radius, y + radius], colour)
        draw.line([x, y - 0.9 * radius, x + radius / 6, y - 1.2 * radius], "#5b4226", width // 60)
        path = folder / ("ripe" if s > 0.5 else "green") / f"{row:03}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        exif = Image.Exif()
        exif[0x010E] = "secret caption"
        picture.save(path, exif=exif)
    return folder


def tones(folder: Path, count=4, seconds=12):
    """Sounds whose pitch rises with their row."""
    folder.mkdir()
    for row in range(count):
        with wave.open(str(folder / f"secret-{row}.wav"), "wb") as file:
            file.setparams((1, 2, 8_000, 0, "NONE", ""))
            phase = 2 * np.pi * (220 + 40 * row) * np.arange(8_000 * seconds) / 8_000
            file.writeframes((8_000 * np.sin(phase)).astype("<i2").tobytes())
    return folder


def recording(path: Path, sound=None, picture=None, *, pitch=220, cover=False):
    """A second of sound, video or both, in these codecs, with "secret" wherever a tag can go.

    A video is to be turned by a quarter, as a phone's often is.
    """
    with av.open(path, "w", {".ogv": "ogg", ".m4a": "mp4", ".m4v": "mp4"}.get(path.suffix)) as file:
        file.metadata.update(title="secret title", comment="secret note", location="+48.85+002.29/")
        times, frames = np.arange(48_000, dtype="float32") / 48_000, {}
        if sound:
            tone = np.sin(2 * np.pi * pitch * times)[None] / 4
            frame = av.AudioFrame.from_ndarray(tone, "flt", "mono")
            frame.rate, frame.pts = 48_000, 0
            frames[file.add_stream(sound, 48_000, layout="mono")] = [frame]
        if picture or cover:
            track = file.add_stream(picture or "png", 10, width=64, height=48)
            levels = range(0, 250, 25) if picture else [0]
            frames[track] = [av.VideoFrame.from_image(Image.new("L", (64, 48), n)) for n in levels]
            if cover:
                track.pix_fmt, track.disposition = "rgb24", av.stream.Disposition.attached_pic
            else:
                track.set_display_rotation(90)
        for track in frames:
            track.metadata["title"] = "secret track"
        chapter = {"id": 1, "start": 0, "end": 1, "time_base": Fraction(1)}
        file.set_chapters([chapter | {"metadata": {"title": "secret chapter"}}])
        for track, own in frames.items():
            for frame in [*own, None]:
                file.mux(track.encode(frame))
    return path


SYSTEMS = ["wren-7b", "heron", "condor-xl"]
FORMS = ["wide", "wide with ids", "long", "long with ids", "long with the prompts' ids"]


def outputs(form):
    """Three systems' outputs for eight prompts. A later system's are larger."""
    rows = range(8)
    table = pd.DataFrame({"id": [f"q{n}" for n in rows], "category": ["maths", "prose"] * 4})
    table.insert(1, "prompt", [f"Describe thing {n}" for n in rows])
    for number, name in enumerate(SYSTEMS, 1):
        table[name] = [f"A thing of size {10 * number + n}" for n in rows]
    if "long" in form:
        table = table.melt(["id", "prompt", "category"], var_name="model", value_name="text")
    if form == "long with ids":
        table["id"] += ":" + table.model
    return table if "ids" in form else table.drop(columns="id")
