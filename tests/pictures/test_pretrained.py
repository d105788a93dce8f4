"""Pretrained encoders, with the smallest real models. The answers are simulated."""

import contextlib
import http.server
import importlib.util
import io
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from confdiff_jax import ConfDiffClassifier, ConfDiffWarning, InputError, rank
from confdiff_jax.analysis.encoders import fit_encoder
from confdiff_jax.analysis.encoders.pretrained import choosing, reporting
from confdiff_jax.analysis.tables import frames, read_items
from tests.warned import allowing

ANIMALS = "dog cat horse cow sheep goat pig rabbit lion tiger bear wolf deer fox zebra monkey"
VEHICLES = (
    "car truck bus train tram bicycle tractor van taxi ship boat plane jeep lorry scooter ferry"
)
TEXTS = pd.DataFrame({"text": [f"we saw a {word}" for word in f"{ANIMALS} {VEHICLES}".split()]})
ROWS = np.random.default_rng(0).integers(32, size=(150, 2))
C = 0.9 * np.diff(1 * (ROWS < 16))[:, 0]
NEW = pd.DataFrame({"text": [f"we saw a {w}" for w in ("giraffe", "otter", "motorbike", "subway")]})


def vectors(items, encoder):
    items = frames.of_caller(items)
    return fit_encoder(items, pretrained=encoder).transform(items).blocks[-1].values


@pytest.fixture
def own_folder(text_model, tmp_path):
    """The text model as a folder. Its large files are links, so replace one to change it."""
    return shutil.copytree(text_model.folder, tmp_path / "own", copy_function=os.symlink)


def change(path, **settings):
    content = json.loads(path.read_text())
    path.unlink()
    (content[0] if isinstance(content, list) else content).update(settings)
    path.write_text(json.dumps(content))


def test_a_folder_of_pictures_goes_from_sample_to_predict(confdiff, blocks, draw, picture_model):
    is_disc, truth = draw(Path("photos"), 12), draw(Path("new_photos"), 4, seed=1)
    lines = blocks("docs/pictures-and-encoders.md", "sh")[0].splitlines()[1:]
    sample, fit, predict = (shlex.join(shlex.split(line, True)[1:]) for line in lines)
    confdiff(sample)
    sheet = pd.read_excel("sheet.xlsx")
    sheet["diff"] = 3 * (sheet["item_b"].map(is_disc) - sheet["item_a"].map(is_disc))
    sheet.to_excel("sheet.xlsx", index=False)
    confdiff(fit)
    confdiff(predict)
    assert pd.read_csv("scores.csv", index_col="id")["label"].to_dict() == truth.to_dict()
    assert picture_model.revision in Path("model/model.json").read_text()

    shutil.copytree("photos", "elsewhere")
    ranked = confdiff("rank sheet.xlsx --scale 3 --items elsewhere --encoder pretrained")
    assert re.search(r"\b0 pictures\D*'picture'\D*12\D*cache", ranked.stderr)
    assert pd.read_csv(io.StringIO(ranked.stdout))["id"].map(is_disc).is_monotonic_decreasing


def test_picture_vectors_are_the_library_s(tmp_path, draw, picture_model):
    import torch
    from transformers import AutoModel, BitImageProcessorPil

    draw(tmp_path / "pics", 2)
    opened = [Image.open(path) for path in sorted((tmp_path / "pics").iterdir())]
    inputs = BitImageProcessorPil.from_pretrained(picture_model.folder)(opened, return_tensors="pt")
    with torch.inference_mode():
        expected = AutoModel.from_pretrained(picture_model.folder)(**inputs).pooler_output
    Image.new("RGB", (3, 20_000)).save(tmp_path / "pics/thin.png")
    ours = vectors(read_items(tmp_path / "pics").features, picture_model.name)
    np.testing.assert_allclose(ours[:2], torch.nn.functional.normalize(expected), atol=1e-5)


def test_text_vectors_are_the_library_s_and_cut_texts_are_counted(text_model, fresh_cache, capsys):
    from sentence_transformers import SentenceTransformer

    texts = ["Ein schöner Tag", "word " * 254, "word " * 255, "another word " * 900, None]
    expected = SentenceTransformer(str(text_model.folder)).encode(texts[:-1])
    with reporting():
        ours = vectors(pd.DataFrame({"text": texts}), text_model.name)
    np.testing.assert_allclose(ours, np.pad(expected, ((0, 1), (0, 0))), atol=1e-5)
    assert re.search(r"2 of 4\D*'text'.* cut", capsys.readouterr().err)
    with pytest.warns(ConfDiffWarning, match="2 of 4 texts"):  # now from the cache
        vectors(pd.DataFrame({"text": texts}), text_model.name)


@allowing("wide prior")
def test_a_prefix_belongs_to_the_model_that_was_fitted_with_it(text_model, tmp_path, monkeypatch):
    earlier = ConfDiffClassifier(encoder=text_model.name).fit(ROWS, C, TEXTS)
    earlier.save(tmp_path / "model")
    scores, by_hand = earlier.decision_function(NEW), vectors("query: " + NEW, text_model.name)
    monkeypatch.setitem(choosing.PREFIXES, text_model.name, "query: ")
    with_blank = vectors(NEW.reindex(range(5)), text_model.name)
    np.testing.assert_allclose(with_blank, np.pad(by_hand, ((0, 1), (0, 0))), atol=1e-5)
    for encoder in (None, text_model.name):
        loaded = ConfDiffClassifier.load(tmp_path / "model", encoder=encoder)
        np.testing.assert_allclose(loaded.decision_function(NEW), scores)


@allowing("wide prior")
def test_an_encoder_knows_words_that_no_pair_had(text_model, tmp_path):
    classifier = ConfDiffClassifier(encoder=text_model.name).fit(ROWS, C, TEXTS)
    classifier.save(tmp_path / "model")
    scores = ConfDiffClassifier.load(tmp_path / "model").decision_function(NEW)
    np.testing.assert_allclose(scores, classifier.decision_function(NEW))
    assert scores[:2].min() > scores[2:].max()


def test_an_encoder_adds_to_the_built_in_features(text_model, picture_model, tmp_path, draw):
    draw(tmp_path / "pics", 3)
    items = frames.of_caller(
        TEXTS[:3].assign(photo=sorted((tmp_path / "pics").iterdir()), x=[1, 2, 3])
    )
    plain = fit_encoder(items).transform(items)
    both = fit_encoder(items, pretrained=f"{text_model.name},pretrained").transform(items)
    kinds = [[block[:2] for block in features.blocks] for features in (plain, both)]
    assert kinds[1] == [*kinds[0], ("text", "pretrained"), ("photo", "pretrained")]
    np.testing.assert_array_equal(both.dense, plain.dense)

    features = fit_encoder(items, for_network=True, pretrained=text_model.name).transform(items)
    inputs, own = features.for_network().dense[:, -384:], both.blocks[-2].values
    np.testing.assert_allclose(inputs / np.linalg.norm(inputs, axis=1, keepdims=True), own, 1e-4)


@allowing("no signal", "few pairs")  # Four items cannot confirm a model.
def test_an_array_of_pictures_takes_an_encoder(picture_model):
    array = np.zeros((4, 8, 8), np.uint8)
    array[1::2, :4], array[:, -1, -1] = 255, range(4)
    rows = ROWS % 4
    c = 0.9 * np.diff(rows % 2)[:, 0]
    classifier = ConfDiffClassifier(encoder="pretrained").fit(rows, c, array)
    assert classifier.predict(array).tolist() == [0, 1, 0, 1]
    assert (rank(rows, c, array, encoder="pretrained").items["score"] > 0).tolist() == [0, 1, 0, 1]


def test_a_killed_run_resumes_and_a_third_loads_no_pytorch(text_model, fresh_cache):
    script = f"""if True:
        import os, signal, sys
        import pandas as pd
        from confdiff_jax.analysis.encoders import fit_encoder, pretrained
        from confdiff_jax.analysis.tables import frames
        items = frames.of_caller(pd.DataFrame({{"text": [f"no. {{n}}" for n in range(200)]}}))
        encoder = fit_encoder(items, pretrained={text_model.name!r})
        if "kill" in sys.argv:  # when the first batch is reported
            from confdiff_jax._support import progress
            progress._log_lines = lambda *_: lambda *_: os.kill(os.getpid(), signal.SIGKILL)
        with pretrained.reporting():
            encoder.transform(items)
        assert "torch" not in sys.modules
    """
    assert subprocess.run([sys.executable, "-c", script, "kill"]).returncode == -9
    said = io.StringIO()
    with contextlib.redirect_stderr(said), reporting():
        vectors(pd.DataFrame({"text": [f"no. {n}" for n in range(200)]}), text_model.name)
    assert re.search(r"\b72 texts\D*'text'\D*128\D*cache", said.getvalue())
    assert "72/72, 0 s left" in said.getvalue()
    subprocess.run([sys.executable, "-c", script], check=True)


@allowing("wide prior")
def test_a_model_refuses_another_revision_and_follows_a_move(own_folder, confdiff, refusal):
    ConfDiffClassifier(encoder=own_folder).fit(ROWS, C, TEXTS).save("model")
    NEW.to_csv("new.csv", index=False)
    before = confdiff("predict model new.csv").stdout
    own_folder.rename("moved")
    refusal("predict model new.csv", "is not there.*--encoder")
    assert confdiff("predict model new.csv --encoder moved").stdout == before

    change(Path("moved/config.json"), hidden_act="relu")
    refusal("predict model new.csv --encoder moved", "'text'.*moved.*--encoder")
    Path("moved").rename(own_folder)
    refusal("predict model new.csv", "revision sha256:.*sha256:")


def test_the_cache_keeps_revisions_apart(own_folder):
    before = vectors(NEW, own_folder)
    change(own_folder / "config.json", hidden_act="relu")
    assert np.abs(vectors(NEW, own_folder) - before).max() > 0.01


@allowing("wide prior")
def test_predicting_writes_nothing_unless_asked(text_model, fresh_cache, confdiff, monkeypatch):
    def stored():
        return {path: path.read_bytes() for path in fresh_cache.rglob("*") if path.is_file()}

    classifier = ConfDiffClassifier(encoder=text_model.name, model="gp").fit(ROWS, C, TEXTS)
    classifier.save("model")
    pd.concat([NEW, TEXTS[:2]]).assign(label=[1, 1, 0, 0, 1, 1]).to_csv("new.csv", index=False)
    after_fit = stored()
    classifier.decision_function(NEW)
    said = confdiff("predict model new.csv")
    confdiff("evaluate model new.csv")
    assert re.search(r"\b2\D*cache", said.stderr) and stored() == after_fit

    shutil.rmtree(fresh_cache)
    confdiff(f"predict model new.csv --encoder {text_model.name}")
    assert not fresh_cache.exists()
    monkeypatch.setenv("CONFDIFF_CACHE_PREDICTIONS", "1")
    confdiff("predict model new.csv")
    assert re.search(r"\b6\D*cache", confdiff("predict model new.csv").stderr)


@pytest.mark.parametrize("fault", ["damaged", "no folder"])
def test_a_cache_that_cannot_be_used_is_named_and_done_without(
    text_model, fresh_cache, capsys, fault
):
    repeated = pd.concat([NEW, NEW[:1]])
    expected = vectors(repeated, text_model.name)
    (file,) = fresh_cache.glob("features/*")
    if fault == "no folder":
        shutil.rmtree(fresh_cache)
    (file if fault == "damaged" else fresh_cache).write_bytes(b"damaged" * 100)
    with reporting():
        np.testing.assert_allclose(vectors(repeated, text_model.name), expected, atol=1e-6)
    np.testing.assert_array_equal(expected[0], expected[4])
    assert file.name in capsys.readouterr().err


@pytest.mark.parametrize("part", [".", "1_Pooling"])
def test_pickled_weights_are_refused(own_folder, part):
    (own_folder / part / "pytorch_model.bin").write_bytes(b"never opened")
    if part == ".":
        (own_folder / "model.safetensors").unlink()
    with pytest.raises(InputError, match="safetensors"):
        vectors(NEW, own_folder)


@pytest.mark.parametrize(
    ("file", "settings"),
    [
        ("modules.json", {"type": "own.Model"}),
        ("config.json", {"model_type": "own", "auto_map": {"AutoConfig": "own.Model"}}),
    ],
)
def test_a_model_s_own_code_is_never_run(own_folder, tmp_path, file, settings):
    (own_folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\nclass Model: ...")
    change(own_folder / file, **settings)
    with pytest.raises(InputError, match=rf"{own_folder.name}'.* code\b"):
        vectors(NEW, own_folder)
    assert not (tmp_path / "ran").exists()


def test_an_encoder_must_suit_a_column(picture_model):
    with pytest.raises(InputError, match=f"{picture_model.name}.*pictures.*--encoder"):
        vectors(NEW, picture_model.name)
    with pytest.raises(InputError, match=r"--encoder.*--kind"):
        vectors(pd.DataFrame({"x": [1, 2]}), "pretrained")


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(InputError, match=r'pip install "\.\[pretrained\]"'):
        vectors(NEW, "pretrained")


class NoSuchModel(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_error(404)


@pytest.mark.skipif(not importlib.util.find_spec("sentence_transformers"), reason="needs the extra")
def test_an_unknown_name_and_no_network_each_say_the_way_out(tmp_path, monkeypatch):
    from huggingface_hub import constants

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr("time.sleep", lambda seconds: None)  # The hub's client retries for 23 s.
    with http.server.HTTPServer(("127.0.0.1", 0), NoSuchModel) as hub:
        monkeypatch.setattr(constants, "ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        for name in ("nobody/nothing", "./no/such/folder"):
            with pytest.raises(InputError, match=f"{name.lstrip('./')}.*--encoder pretrained"):
                vectors(NEW, name)
        hub.shutdown()
    with pytest.raises(InputError, match=r"download.*--encoder FOLDER"):
        vectors(NEW, "pretrained")
