"""Pictures as items, with no pretrained encoder. The answers are simulated from the truth."""

import base64
import io
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from confdiff_jax import ConfDiffClassifier, InputError, choose_pairs
from confdiff_jax.analysis.encoders import fit_encoder
from confdiff_jax.analysis.encoders.equality import item_hashes
from confdiff_jax.analysis.fitting.problem import Problem
from confdiff_jax.analysis.fitting.settings import Settings
from confdiff_jax.analysis.tables import read_items
from confdiff_jax.judgments import Judgments
from tests.warned import allowing

ROWS = np.random.default_rng(0).integers(40, size=(200, 2))
C = 0.9 * np.diff(ROWS % 2)[:, 0]


@pytest.fixture
def truth(confdiff, draw):
    """Writes `pics`, `new`, and judged pairs of the former. Returns the labels of `new`."""
    names = draw(Path("pics"), 40).index.to_numpy()
    pairs = pd.DataFrame({"item_a": names[ROWS[:, 0]], "item_b": names[ROWS[:, 1]], "diff": C})
    pairs.to_csv("pairs.csv", index=False)
    return draw(Path("new"), 10, seed=1)


def labels(result):
    return pd.read_csv(io.StringIO(result.stdout))["label"].tolist()


def test_pictures_alone_go_to_the_convnet(truth):
    problem = Problem(Settings(), read_items(Path("pics")).features, Judgments.of(ROWS, C))
    assert problem.learner.name == "convnet"
    expected = Image.open("pics/00.png").resize((32, 32))
    np.testing.assert_array_equal(problem.features.dense[problem.item_rows.argmin()], expected)


def test_a_report_shows_pictures(confdiff, truth):
    confdiff("fit pairs.csv --items pics --model gp --out model --report r.html")
    assert "<img" not in Path("model/report.html").read_text(encoding="utf-8")
    page = Path("r.html").read_text(encoding="utf-8")
    shown = re.findall(r'<img src="data:image/jpeg;base64,([^"]+)"', page)[:10]
    colours = [np.mean(Image.open(io.BytesIO(base64.b64decode(s))), axis=(0, 1)) for s in shown]
    assert [red > blue for red, _, blue in colours] == [True] * 5 + [False] * 5


def test_one_model_takes_pictures_from_every_source(confdiff, truth, refusal):
    confdiff("fit pairs.csv --items pics --model gp --out model")
    paths = [f"new/{name}" for name in truth.index]
    pd.DataFrame({"photo": paths, "label": truth}).to_csv("paths.csv", index=False)
    cells = [{"bytes": Path(path).read_bytes(), "path": Path(path).name} for path in paths]
    pd.DataFrame({"img": cells}).to_parquet("bytes.parquet")
    array = np.stack([Image.open(path).resize((40, 40)) for path in paths])
    np.save("array.npy", array)
    for source in ("new", "paths.csv", "bytes.parquet", "array.npy"):
        assert labels(confdiff(f"predict model {source}")) == truth.tolist()
    loaded = ConfDiffClassifier.load("model")
    for items in (
        "new",
        paths,
        list(map(Image.open, paths)),
        pd.read_parquet("bytes.parquet"),
        array,
    ):
        assert loaded.predict(items).tolist() == truth.tolist()

    figures = json.loads(confdiff("evaluate model paths.csv --json").stdout)
    assert figures["accuracy"]["value"] == 1 and not figures["warnings"]
    assert "100% of these items" in confdiff("evaluate model pairs.csv --items pics").stderr
    Path(paths[-1]).write_bytes(b"\x89PNG")
    refusal("predict model new", r"row 10.*09\.png' is damaged")


@allowing("wide prior")
def test_a_model_fitted_on_an_array_takes_a_folder(confdiff, truth):
    array = np.stack([Image.open(p).resize((16, 12)) for p in sorted(Path("pics").iterdir())]) / 255
    ConfDiffClassifier(model="gp").fit(ROWS, C, array).save("model")
    assert labels(confdiff("predict model new")) == truth.tolist()


@pytest.mark.parametrize("model", [None, "trees", "linear"])
@allowing("wide prior", "no signal")  # Forty pictures are too few to confirm a network.
def test_pictures_stand_beside_other_columns(truth, model):
    def table(folder):
        paths = sorted(Path(folder).iterdir())
        return pd.DataFrame({"photo": paths, "size": np.arange(len(paths)) // 2 % 2})

    def score(items):
        return (np.arange(len(items)) % 2 + items["size"].to_numpy()) / 2

    items, new = table("pics"), table("new")
    # At the default rate, 3,072 pixels overfit 40 pictures before the one other column is learned.
    options = {"epochs": 40, "learning_rate": 0.003} if model == "linear" else {}
    classifier = ConfDiffClassifier(prior=0.5, model=model, **options)
    classifier.fit(ROWS, np.diff(score(items)[ROWS])[:, 0], items)
    classifier.save("model")
    predicted = ConfDiffClassifier.load("model").predict_proba(new)[:, 1]
    assert np.corrcoef(predicted, score(new))[0, 1] > 0.8  # Either column alone gives 0.71.


def test_rank_and_choose_pairs_take_pictures(confdiff, truth):
    ranked = pd.read_csv(io.StringIO(confdiff("rank pairs.csv --items pics").stdout))
    assert [int(name[:2]) % 2 for name in ranked["id"]] == [1] * 20 + [0] * 20
    rows, at_random = choose_pairs("pics", 10, ROWS, C)
    assert rows.shape == (10, 2) and not at_random.all()


def test_a_copy_of_a_picture_is_the_same_item(truth):
    Path("new/copy.png").write_bytes(Path("new/03.png").read_bytes())
    items = read_items(Path("new")).features
    hashes = item_hashes(items, fit_encoder(items))
    assert hashes[3] == hashes[-1] and len(set(hashes)) == 10


def test_a_bad_picture_stops_sample_and_fit(truth, refusal):
    Path("pics/07.png").write_bytes(Path("pics/07.png").read_bytes()[:90])
    refusal("sample pics --pairs 1 --out sheet.xlsx", r"row 8.*07\.png' is damaged")
    refusal("fit pairs.csv --items pics --encoder pretrained --out model", r"row 8.*07\.png")
    with pytest.raises(InputError, match=r"row 1, column 'photo': .*missing"):
        fit_encoder(pd.DataFrame({"photo": ["new/00.png", None, "new/01.png"]}))


@pytest.mark.parametrize("lost", ["pics/39.png", "pics"], ids=["one", "all"])
def test_a_missing_picture_stops_a_fit_that_has_other_columns(truth, confdiff, refusal, lost):
    names = [f"{number:02}.png" for number in range(40)]
    x = np.arange(40) % 2 + np.linspace(0, 0.5, 40)
    items = pd.DataFrame({"id": names, "photo": [f"pics/{name}" for name in names], "x": x})
    items.to_csv("items.csv", index=False)
    Path(lost).rename("elsewhere")
    fit = "fit pairs.csv --items items.csv --model gp --out model"
    refusal(fit, f"'photo': '{lost}.*does not exist")
    confdiff(f"{fit} --ignore photo")
    with pytest.raises(InputError, match=lost):
        ConfDiffClassifier().fit(ROWS, C, items)


def test_urls_and_ids_that_name_pictures_leave_the_other_columns_to_learn_from():
    urls = ["http://127.0.0.1/a.png", "http://127.0.0.1/b.png"]
    items = pd.DataFrame({"id": ["a.png", "b.png"], "url": urls, "x": [1, 2]})
    assert fit_encoder(items).columns == ["x"]
