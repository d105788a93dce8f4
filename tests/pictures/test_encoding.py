"""Encoding with a model that is named, through the cache. Weights are random, answers simulated."""

import dataclasses
import io
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.preprocessing import normalize

from confdiff_jax import ConfDiffClassifier, ConfDiffWarning, InputError, models, rank
from confdiff_jax._support import hub
from confdiff_jax.analysis.encoders import fit_encoder
from confdiff_jax.analysis.encoders.pretrained import Pretrained, reporting
from confdiff_jax.analysis.tables import frames, read_items
from tests.pictures import tiny_models
from tests.pictures.tiny_models import LAYERS, WIDTH, WINDOW
from tests.warned import allowing

TEXTS = pd.DataFrame({"text": [f"we saw a {'dog' if n < 16 else 'bus'} {n}" for n in range(32)]})
ROWS = np.random.default_rng(0).integers(32, size=(150, 2))
C = 0.9 * np.diff(1 * (ROWS < 16))[:, 0]
NEW = pd.DataFrame({"text": ["a red dog", "a blue dog", "a red bus", "a blue bus"]})


def vectors(items, encoder):
    """Returns `(items, layers, width)`."""
    items = frames.of_caller(items)
    kinds = {"text": "text"} if "text" in items else None
    blocks = fit_encoder(items, kinds, pretrained=encoder).transform(items).blocks
    return np.stack([block.values for block in blocks if block.kind == "pretrained"], axis=1)


def by_the_module(folder, items):
    module, variables, prepare = models.pretrained(folder)
    found = np.asarray(module.apply(variables, prepare(items)))[:, 1:]
    return found / np.linalg.norm(found, axis=-1, keepdims=True)


@pytest.fixture
def own_folder(text_model, tmp_path):
    return shutil.copytree(text_model, tmp_path / "own")


def change(path, **settings):
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))


def test_packed_texts_get_the_vectors_that_each_has_alone(text_model, fresh_cache):
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(tiny_models.WORDS, n)) for n in rng.integers(1, 3 * WINDOW, 60)]
    expected = by_the_module(text_model, texts)[:, 1:]  # From the middle layer on.
    one = vectors(pd.DataFrame({"text": texts[:1]}), text_model)
    ours = vectors(pd.DataFrame({"text": [*texts, None, texts[3]]}), text_model)
    np.testing.assert_allclose(ours, [*expected, 0 * expected[0], expected[3]], atol=1e-5)
    np.testing.assert_allclose(one, expected[:1], atol=1e-5)


def test_pictures_get_the_module_s_vectors_and_a_thin_one_is_no_trouble(
    tmp_path, draw, picture_model
):
    draw(tmp_path / "pics", 2)
    opened = [Image.open(path) for path in sorted((tmp_path / "pics").iterdir())]
    Image.new("RGB", (3, 20_000)).save(tmp_path / "pics/thin.png")
    ours = vectors(read_items(tmp_path / "pics").features, picture_model)
    np.testing.assert_allclose(ours[:2], by_the_module(picture_model, opened), atol=1e-5)


@pytest.mark.parametrize("runs_in", ["Flax", "PyTorch"])
def test_a_model_s_own_vector_is_the_library_s_and_cut_texts_are_counted(
    own_folder, capsys, runs_in
):
    """An earlier release saved that one vector, and a model that is not in Flax still does."""
    library = pytest.importorskip("sentence_transformers")
    if runs_in == "PyTorch":
        change(own_folder / "config.json", hidden_act="relu")
    model = Pretrained.of(hub.locate(str(own_folder)))
    assert bool(model.layers) == (runs_in == "Flax")
    model = dataclasses.replace(model, layers=[], prefix="query: ")
    texts = ["Ein schöner Tag", "dog " * (WINDOW - 4), "dog " * (WINDOW - 3), "a cat " * 900]
    expected = library.SentenceTransformer(str(own_folder)).encode(texts, prompt="query: ")
    column = frames.of_caller(pd.DataFrame({"text": texts}))["text"]
    with reporting():
        ours = model.vectors(column, "text", adds_to_cache=True)
    np.testing.assert_allclose(ours[:, 0], normalize(expected), atol=1e-5)
    assert re.search(r"2 of 4\D*'text'.* cut", capsys.readouterr().err)
    with pytest.warns(ConfDiffWarning, match="2 of 4 texts"):  # now from the cache
        model.vectors(column, "text", adds_to_cache=False)


def test_a_picture_model_that_is_not_in_flax_runs_in_pytorch(picture_model, tmp_path, draw):
    torch, transformers = map(pytest.importorskip, ("torch", "transformers"))
    folder = shutil.copytree(picture_model, tmp_path / "own")
    change(folder / "config.json", hidden_act="relu")
    draw(tmp_path / "pics", 9)
    opened = [Image.open(path) for path in sorted((tmp_path / "pics").iterdir())]
    inputs = transformers.BitImageProcessorPil.from_pretrained(folder)(opened, return_tensors="pt")
    with torch.inference_mode():
        expected = transformers.AutoModel.from_pretrained(folder)(**inputs).pooler_output
    ours = vectors(read_items(tmp_path / "pics").features, folder)
    np.testing.assert_allclose(ours[:, 0], normalize(expected), atol=1e-5)


def test_without_pytorch_such_a_model_says_how_to_install_it(own_folder, monkeypatch):
    change(own_folder / "config.json", hidden_act="gelu_new")
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(InputError, match=r'pip install "\.\[pretrained\]"'):
        vectors(NEW, own_folder)


@allowing("wide prior")
def test_a_prefix_belongs_to_the_model_that_was_fitted_with_it(text_model, tmp_path, monkeypatch):
    earlier = ConfDiffClassifier(encoder=text_model).fit(ROWS, C, TEXTS)
    earlier.save(tmp_path / "model")
    scores, by_hand = earlier.decision_function(NEW), vectors("query: " + NEW, text_model)
    monkeypatch.setitem(hub.PREFIXES, str(text_model), "query: ")
    monkeypatch.setenv("CONFDIFF_CACHE_DIR", str(tmp_path / "cache"))
    np.testing.assert_allclose(vectors(NEW, text_model), by_hand, atol=1e-5)
    for encoder in (None, text_model):
        loaded = ConfDiffClassifier.load(tmp_path / "model", encoder=encoder)
        np.testing.assert_allclose(loaded.decision_function(NEW), scores, atol=1e-5)


def test_an_encoder_adds_to_the_built_in_features(text_model, picture_model, tmp_path, draw):
    draw(tmp_path / "pics", 3)
    items = frames.of_caller(
        TEXTS[:3].assign(photo=sorted((tmp_path / "pics").iterdir()), x=[1, 2, 3])
    )
    plain = fit_encoder(items).transform(items)
    both = fit_encoder(items, pretrained=f"{text_model},{picture_model}").transform(items)
    kinds = [[block[:2] for block in features.blocks] for features in (plain, both)]
    added = [("text", "pretrained")] * (LAYERS - 1) + [("photo", "pretrained")] * LAYERS
    assert kinds[1] == [*kinds[0], *added]
    np.testing.assert_array_equal(both.dense, plain.dense)

    features = fit_encoder(items, for_network=True, pretrained=text_model).transform(items)
    inputs = features.for_network().dense[:, -WIDTH:]
    np.testing.assert_allclose(normalize(inputs), both.blocks[-LAYERS - 1].values, atol=1e-5)


@allowing("no signal", "few pairs")  # Eight items cannot confirm a model.
def test_an_array_of_pictures_takes_an_encoder(picture_model):
    array = np.random.default_rng(0).integers(100, size=(8, 8, 8), dtype=np.uint8)
    array[1::2, :4], rows = 255, ROWS % 8
    c = 0.9 * np.diff(rows % 2)[:, 0]
    classifier = ConfDiffClassifier(encoder=picture_model).fit(rows, c, array)
    assert classifier.predict(array).tolist() == [0, 1] * 4
    assert (rank(rows, c, array, encoder=picture_model).items["score"] > 0).tolist() == [0, 1] * 4


def test_a_killed_run_resumes_and_a_third_loads_no_jax(text_model, fresh_cache, capsys):
    texts = '[f"{n} " + "a" * 400 for n in range(200)]'
    script = f"""if True:
        import os, signal, sys
        import pandas as pd
        from confdiff_jax.analysis.encoders import fit_encoder, pretrained
        items = pd.DataFrame({{"text": {texts}}})
        encoder = fit_encoder(items, pretrained={str(text_model)!r})
        if "kill" in sys.argv:  # when the first batch is reported
            from confdiff_jax._support import progress
            progress._log_lines = lambda *_: lambda *_: os.kill(os.getpid(), signal.SIGKILL)
        with pretrained.reporting():
            encoder.transform(items)
        assert not {{"jax", "torch"}} & sys.modules.keys()
    """
    assert subprocess.run([sys.executable, "-c", script, "kill"]).returncode == -9
    with reporting():
        vectors(pd.DataFrame({"text": eval(texts)}), text_model)
    said = capsys.readouterr().err
    new, cached = map(int, re.search(r"(\d+) texts\D*'text'\D*(\d+)\D*cache", said).groups())
    assert new > 0 < cached and new + cached == 200 and f"{new}/{new}, 0 s left" in said
    subprocess.run([sys.executable, "-c", script], check=True)


@allowing("wide prior")
def test_a_model_refuses_other_weights_and_follows_a_move(own_folder, confdiff, refusal):
    ConfDiffClassifier(encoder=own_folder).fit(ROWS, C, TEXTS).save("model")
    NEW.assign(text=NEW.text + "!").to_csv("new.csv", index=False)
    before = confdiff("predict model new.csv").stdout
    assert pd.read_csv(io.StringIO(before))["label"].tolist() == [1, 1, 0, 0]
    own_folder.rename("moved")
    refusal("predict model new.csv", "is not there.*--encoder")
    assert confdiff("predict model new.csv --encoder moved").stdout == before
    refusal("predict model new.csv --encoder none", "never predicts without")

    tiny_models.bert(own_folder, seed=1)
    refusal(f"predict model new.csv --encoder {own_folder}", "'text'.*own.*--encoder")
    refusal("predict model new.csv", "revision sha256:.*sha256:")


def test_the_cache_keeps_revisions_apart(text_model, tmp_path):
    other = tiny_models.bert(tmp_path / "other", seed=1)
    assert np.abs(vectors(NEW, text_model) - vectors(NEW, other)).max() > 0.01


@allowing("wide prior")
def test_predicting_writes_nothing_unless_asked(text_model, fresh_cache, confdiff, monkeypatch):
    def stored():
        return {path: path.read_bytes() for path in fresh_cache.rglob("*") if path.is_file()}

    classifier = ConfDiffClassifier(encoder=text_model, model="gp").fit(ROWS, C, TEXTS)
    classifier.save("model")
    pd.concat([NEW, TEXTS[:2]]).assign(label=[1, 1, 0, 0, 1, 1]).to_csv("new.csv", index=False)
    after_fit = stored()
    classifier.decision_function(NEW)
    said = confdiff("predict model new.csv")
    confdiff("evaluate model new.csv")
    assert re.search(r"\b2\D*cache", said.stderr) and stored() == after_fit

    shutil.rmtree(fresh_cache)
    confdiff(f"predict model new.csv --encoder {text_model}")
    assert not fresh_cache.exists()
    monkeypatch.setenv("CONFDIFF_CACHE_PREDICTIONS", "1")
    confdiff("predict model new.csv")
    assert re.search(r"\b6\D*cache", confdiff("predict model new.csv").stderr)


@pytest.mark.parametrize("fault", ["damaged", "no folder"])
def test_a_cache_that_cannot_be_used_is_named_and_done_without(
    text_model, fresh_cache, capsys, fault
):
    expected = vectors(NEW, text_model)
    (file,) = fresh_cache.glob("features/*")
    if fault == "no folder":
        shutil.rmtree(fresh_cache)
    (file if fault == "damaged" else fresh_cache).write_bytes(b"damaged" * 100)
    with reporting():
        np.testing.assert_allclose(vectors(NEW, text_model), expected, atol=1e-6)
    assert file.name in capsys.readouterr().err


@pytest.mark.parametrize("part", [".", "1_Pooling"])
def test_pickled_weights_are_refused(own_folder, part):
    (own_folder / part).mkdir(exist_ok=True)
    (own_folder / part / "pytorch_model.bin").write_bytes(b"never opened")
    if part == ".":
        (own_folder / "model.safetensors").unlink()
    with pytest.raises(InputError, match="safetensors"):
        vectors(NEW, own_folder)


@pytest.mark.parametrize("file", ["model.safetensors", "tokenizer.json", "config.json"])
def test_a_damaged_file_gets_a_message_with_its_folder(own_folder, file):
    (own_folder / file).write_bytes((own_folder / file).read_bytes()[:100])
    with pytest.raises(InputError, match=f"(?s)(?=.*damaged).*{re.escape(str(own_folder))}"):
        vectors(NEW, own_folder)


@pytest.mark.parametrize("where", ["modules.json", "config.json"])
def test_a_model_s_own_code_is_never_run(own_folder, tmp_path, where):
    pytest.importorskip("sentence_transformers")
    (own_folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\nclass Model: ...")
    change(own_folder / "config.json", hidden_act="relu")
    if where == "config.json":
        change(own_folder / where, model_type="own", auto_map={"AutoConfig": "own.Model"})
    else:
        step = {"idx": 0, "name": "0", "path": "", "type": "own.Model"}
        (own_folder / where).write_text(json.dumps([step]))
    with pytest.raises(InputError, match=rf"{own_folder.name}'.* code\b"):
        vectors(NEW, own_folder)
    assert not Path(tmp_path / "ran").exists()


def test_an_encoder_must_suit_a_column(picture_model):
    with pytest.raises(InputError, match=f"{picture_model.name}.*pictures.*--encoder"):
        vectors(NEW, picture_model)
    with pytest.raises(InputError, match=r"--encoder.*--kind"):
        vectors(pd.DataFrame({"x": [1, 2]}), "pretrained")
