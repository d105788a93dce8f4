import re
import shlex

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from PIL import Image, ImageDraw

from confdiff_jax import InputError
from confdiff_jax.analysis.encoders.pretrained.locating import locate
from confdiff_jax.cli import main


def _downloaded(name):
    try:
        return locate(name)
    except InputError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def text_model():
    return _downloaded("sentence-transformers/all-MiniLM-L6-v2")


@pytest.fixture(scope="session")
def picture_model():
    return _downloaded("facebook/dinov2-small")


@pytest.fixture(scope="session")
def draw():
    """Writes red discs and blue squares, and returns whether each file, by name, is a disc."""

    def draw(folder, count, seed=0):
        folder.mkdir(parents=True)
        rng, is_disc = np.random.default_rng(seed), {}
        for number in range(count):
            picture = Image.new("RGB", tuple(rng.integers(48, 64, 2)), "white")
            corner, pen = rng.integers(2, 16, 2), ImageDraw.Draw(picture)
            box = [*corner, *(corner + rng.integers(20, 30))]
            pen.ellipse(box, "red") if number % 2 else pen.rectangle(box, "blue")
            picture.save(folder / f"{number:02}.png")
            is_disc[f"{number:02}.png"] = number % 2
        return pd.Series(is_disc)

    return draw


@pytest.fixture
def fresh_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CONFDIFF_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def refusal(confdiff):
    """Runs a command that must fail as bad input, with a message like this and no output."""

    def refusal(line, pattern):
        result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
        assert (result.exit_code, result.stdout) == (2, ""), result.output
        assert re.search(pattern, result.stderr), result.stderr

    return refusal
