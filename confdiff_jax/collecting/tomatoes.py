"""The items of `collect --demo`: drawings of tomatoes, from green to ripe."""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

from confdiff_jax._support import files
from confdiff_jax._support.errors import InputError
from confdiff_jax.collecting.collection import check_destination, is_collection

QUESTION = "Is this tomato ripe?"
# The weight and the farm say nothing about ripeness, which the report should find. They also make
# the default model a Gaussian process: pictures alone would get a slow network.
FACTS = ("grams", "farm")
STEPS = (
    "1. Open the judge's link, and answer about 60 times. That takes some three minutes.\n"
    '2. Open the organiser\'s link, press "Fit the model", and read the report.'
)

_COUNT, _SIDE = 100, 320
# The skin also darkens as it ripens, so that a judge who cannot tell red from green can take part.
_SKINS = np.array([(150, 196, 84), (196, 200, 78), (236, 160, 52), (222, 84, 38), (178, 26, 28)])
_BACKGROUND, _LEAF = (240, 235, 224), (58, 104, 44)


def table_for(collection: Path) -> Path:
    """Returns the table of tomatoes for this collection, in a folder beside it.

    They are drawn only once, so that they stay the items that were judged.
    """
    check_destination(collection)
    table = Path(f"{collection.resolve()}-items", "tomatoes.csv")
    if table.exists():
        return table
    if is_collection(collection):
        raise InputError(f"{collection} is a collection of other items. Choose another --out.")
    rng = np.random.default_rng(0)
    ripeness, size = rng.beta(0.8, 0.8, _COUNT), rng.uniform(0.85, 1.1, _COUNT)
    names = [f"tomato-{number:03}" for number in range(_COUNT)]
    table.parent.mkdir(parents=True, exist_ok=True)
    for name, *looks in zip(names, ripeness, size, strict=True):
        _drawn(*looks, rng=rng).save(table.with_name(f"{name}.jpg"), quality=90)
    columns = {
        "id": names,
        "picture": [f"{name}.jpg" for name in names],
        "grams": (120 * size**3).round().astype(int),
        "farm": rng.choice(["Hill", "Lake", "Valley"], _COUNT),
    }
    files.write_text(table, pd.DataFrame(columns).to_csv(index=False))  # Last: it marks the end.
    return table


def _drawn(ripeness: float, size: float, *, rng: np.random.Generator) -> Image.Image:
    """Returns a picture of a tomato. `ripeness` runs from 0 to 1, and a usual `size` is 1."""
    centre = _SIDE * (np.array([0.5, 0.53]) + rng.uniform(-0.02, 0.02, 2))
    radii = 0.36 * _SIDE * size * np.array([1, rng.uniform(0.84, 0.94)])
    rows, columns = np.ogrid[:_SIDE, :_SIDE]
    x, y = (columns - centre[0]) / radii[0], (rows - centre[1]) / radii[1]
    distance = np.hypot(x, y)

    # It ripens from below, and in blotches.
    blotches = Image.fromarray(rng.normal(size=(7, 7)).astype(np.float32)).resize((_SIDE, _SIDE))
    stage = (ripeness + 0.1 * y + 0.04 * np.asarray(blotches)) * (len(_SKINS) - 1)
    skin = np.dstack([np.interp(stage, range(len(_SKINS)), levels) for levels in _SKINS.T])
    shade = 1.04 - 0.2 * ((x + 0.3) ** 2 + (y + 0.3) ** 2)
    gloss = 0.6 * np.exp(-((x + 0.42) ** 2 + (y + 0.3) ** 2) / 0.025)
    skin = skin * shade[..., None] * (1 - gloss[..., None]) + 255 * gloss[..., None]
    shadow = 1 - 0.3 * np.exp(-((x - 0.1) ** 2 / 0.6 + (y - 0.95) ** 2 / 0.02))
    cover = np.clip((1 - distance) * radii[1], 0, 1)[..., None]
    levels = cover * skin + (1 - cover) * shadow[..., None] * _BACKGROUND
    picture = Image.fromarray(levels.clip(0, 255).astype(np.uint8))

    top, pen = centre - (0, 0.8 * radii[1]), ImageDraw.Draw(picture)
    angles = rng.uniform(0, np.pi) + np.linspace(0, 2 * np.pi, 12, endpoint=False)
    reach = radii[0] * np.tile([0.45, 0.13], 6) * rng.uniform(0.8, 1.2, 12)
    leaves = top + reach[:, None] * np.c_[np.cos(angles), 0.5 * np.sin(angles)]
    pen.polygon(leaves.ravel().tolist(), _LEAF)
    tip = top + radii * (rng.uniform(-0.12, 0.12), -0.3)
    pen.line([*top, *tip], _LEAF, _SIDE // 36)
    return picture
