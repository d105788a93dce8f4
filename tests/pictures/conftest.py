import re
import shlex

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from PIL import Image, ImageDraw

from confdiff_jax._support.hub import DEFAULTS
from confdiff_jax.cli import main
from tests.pictures import tiny_models


@pytest.fixture(scope="session")
def text_model(tmp_path_factory):
    return tiny_models.bert(tmp_path_factory.mktemp("models") / "bert")


@pytest.fixture(scope="session")
def picture_model(tmp_path_factory):
    return tiny_models.dinov2(tmp_path_factory.mktemp("models") / "dinov2")


@pytest.fixture
def hub(text_model, picture_model, tmp_path, fresh_cache, monkeypatch):
    """A machine that has downloaded nothing, and a hub with tiny models under the defaults' names.

    Processes that the test starts see the same.
    """
    from huggingface_hub import constants

    models = {DEFAULTS["text"]: text_model, DEFAULTS["pictures"]: picture_model}
    with tiny_models.serving(models) as server:
        address, downloads = f"http://127.0.0.1:{server.server_port}", str(tmp_path / "downloads")
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", downloads)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        for name, value in {"HF_ENDPOINT": address, "HF_HUB_CACHE": downloads}.items():
            monkeypatch.setenv(name, value)
        for name in ("CONFDIFF_NO_ENCODER", "HF_HUB_OFFLINE"):
            monkeypatch.delenv(name, raising=False)
        yield server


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
