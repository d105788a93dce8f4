"""The encoder that is on by default, from a loopback hub. Weights are random, answers simulated."""

import io
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from confdiff_jax import ConfDiffClassifier, ConfDiffWarning, InputError, choose_pairs, rank
from confdiff_jax._support import hub as hub_client
from confdiff_jax._support.hub import CHECKSUMS, DEFAULTS, REVISIONS
from confdiff_jax.analysis.encoders.pretrained import choosing, in_flax, reporting
from confdiff_jax.analysis.fitting.problem import LabelledRows, Problem
from confdiff_jax.analysis.fitting.settings import Settings
from confdiff_jax.collecting.jobs import Jobs
from confdiff_jax.collecting.opening import Request, opened
from confdiff_jax.judgments import Judgments
from tests.collecting.conftest import Study
from tests.pictures.test_encoding import NEW, ROWS, TEXTS, C
from tests.warned import allowing

FIT = "fit pairs.csv --items items.csv --prior 0.5 --out model --json"


@pytest.fixture
def files(confdiff):
    TEXTS.rename_axis("id").to_csv("items.csv")
    NEW.to_csv("new.csv", index=False)
    pairs = pd.DataFrame({"item_a": ROWS[:, 0], "item_b": ROWS[:, 1], "diff": C})
    pairs.to_csv("pairs.csv", index=False)


def has_encoder(summary):
    return any(name in line for line in summary["columns"] for name in DEFAULTS.values())


def problem(items, **settings):
    return Problem(Settings(**settings), items, Judgments.of(ROWS, C))


def test_the_first_fit_says_what_it_downloads_and_sends_nothing(hub, files, confdiff, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_secret")
    first = confdiff(FIT)
    assert re.search(rf"{DEFAULTS['text']}.*\d MB.*127\.0\.0\.1", first.stderr)
    assert has_encoder(json.loads(first.stdout))
    assert REVISIONS[DEFAULTS["text"]] in Path("model/model.json").read_text()
    assert hub.requests and not re.search("secret|saw|items|dinov2", "".join(hub.requests))

    hub.requests.clear()
    assert "MB" not in confdiff(FIT).stderr
    predicted = pd.read_csv(io.StringIO(confdiff("predict model new.csv").stdout))
    assert predicted["label"].tolist() == [1, 1, 0, 0] and not hub.requests


def test_a_folder_of_pictures_goes_from_sample_to_predict(hub, confdiff, blocks, draw):
    is_disc, truth = draw(Path("photos"), 12), draw(Path("new_photos"), 4, seed=1)
    lines = blocks("docs/pictures-and-encoders.md", "sh")[0].splitlines()
    sample, fit, predict = (shlex.join(shlex.split(line, True)[1:]) for line in lines)
    confdiff(sample)
    assert not hub.requests
    sheet = pd.read_excel("sheet.xlsx")
    sheet["diff"] = 3 * (sheet["item_b"].map(is_disc) - sheet["item_a"].map(is_disc))
    sheet.to_excel("sheet.xlsx", index=False)
    confdiff(fit)
    hub.requests.clear()
    confdiff(predict)
    assert not hub.requests
    assert pd.read_csv("scores.csv", index_col="id")["label"].to_dict() == truth.to_dict()
    assert REVISIONS[DEFAULTS["pictures"]] in Path("model/model.json").read_text()

    shutil.copytree("photos", "elsewhere")
    ranked = confdiff("rank sheet.xlsx --scale 3 --items elsewhere --encoder pretrained")
    assert re.search(r"\b0 pictures\D*'picture'\D*12\D*cache", ranked.stderr)
    assert pd.read_csv(io.StringIO(ranked.stdout))["id"].map(is_disc).is_monotonic_decreasing


def test_nothing_is_fetched_for_none_a_ranking_a_network_or_other_items(hub, files, confdiff):
    summary = json.loads(confdiff(f"{FIT} --encoder none").stdout)
    assert not has_encoder(summary) and "no encoder" not in summary["warnings"]
    plain = confdiff("rank pairs.csv --items items.csv").stdout
    assert confdiff("rank pairs.csv --items items.csv --encoder none").stdout == plain
    rank(ROWS, C, TEXTS)
    choose_pairs(TEXTS, 5, ROWS, C, for_ranking=True)
    problem(TEXTS, encoder=None)
    problem(TEXTS, model="mlp")
    for shape in ((32, 3), (32, 8, 8), (32, 8, 8, 3)):
        problem(np.random.default_rng(0).random(shape))
    assert not hub.requests


def test_an_array_of_colour_photos_gets_it_or_else_its_network(hub):
    photos = np.random.default_rng(0).integers(256, size=(32, 24, 24, 3), dtype=np.uint8)
    models, hub.models = hub.models, {}
    without = problem(photos)
    assert without.learner.name == "convnet" and "no encoder" in without.warnings
    assert without.features.dense.shape == photos.shape
    hub.models = models
    assert DEFAULTS["pictures"] in problem(photos).describe()


@pytest.mark.parametrize("trouble", ["closed", "silent", "blocked"])
def test_without_a_network_the_fit_goes_on_and_says_so(
    hub, files, confdiff, refusal, monkeypatch, trouble
):
    if trouble == "closed":
        hub.shutdown()
        hub.server_close()
    elif trouble == "silent":
        hub.is_awake.clear()
        monkeypatch.setattr(hub_client, "_SECONDS_FOR_THE_HUB_TO_ANSWER", 0.1)
    else:
        hub.models = {}
    fitted = confdiff(FIT)
    summary = json.loads(fitted.stdout)
    assert not has_encoder(summary) and DEFAULTS["text"] in summary["warnings"]["no encoder"]
    for said in (fitted.stderr, Path("model/report.html").read_text(encoding="utf-8")):
        assert "could not be downloaded" in said
    refusal(f"{FIT} --encoder pretrained", r"download.*--encoder FOLDER")


@allowing("wide prior")
def test_a_model_never_predicts_without_its_encoder(hub, tmp_path):
    ConfDiffClassifier().fit(ROWS, C, TEXTS).save(tmp_path / "model")
    shutil.rmtree(tmp_path / "downloads")
    models, hub.models = hub.models, {}
    with pytest.raises(InputError, match=DEFAULTS["text"]):
        ConfDiffClassifier.load(tmp_path / "model").predict(NEW)
    with pytest.warns(ConfDiffWarning, match="built-in features"):
        ConfDiffClassifier().fit(ROWS, C, TEXTS)
    hub.models = models
    assert ConfDiffClassifier.load(tmp_path / "model").predict(NEW).tolist() == [1, 1, 0, 0]


@allowing("wide prior")
def test_a_copy_in_a_folder_stands_in_for_the_default(hub, text_model, tmp_path, monkeypatch):
    fitted = ConfDiffClassifier().fit(ROWS, C, TEXTS)
    fitted.save(tmp_path / "model")
    shutil.rmtree(tmp_path / "downloads")
    hub.models = {}
    with pytest.raises(InputError, match="cannot predict with"):
        ConfDiffClassifier.load(tmp_path / "model", encoder=text_model)
    monkeypatch.setitem(CHECKSUMS, hub_client.locate(str(text_model)).checksum, DEFAULTS["text"])
    moved = ConfDiffClassifier.load(tmp_path / "model", encoder=text_model)
    for each in (moved, ConfDiffClassifier(encoder=text_model).fit(ROWS, C, TEXTS)):
        np.testing.assert_allclose(each.predict_proba(NEW), fitted.predict_proba(NEW), atol=1e-4)


def test_a_download_that_was_cut_short_is_completed(hub, tmp_path):
    problem(TEXTS)
    for name in ("model.safetensors", "tokenizer.json"):
        (path,) = (tmp_path / "downloads").rglob(name)
        path.unlink()
        assert problem(TEXTS).encoder.pretrained["text"].layers and path.exists()


def test_any_name_on_the_hub_will_do_and_an_unknown_one_says_the_way_out(hub, text_model):
    hub.models["someone/bert"] = text_model
    assert "someone/bert" in problem(TEXTS, encoder="someone/bert").describe()
    for name in ("nobody/nothing", "./no/such/folder"):
        with pytest.raises(InputError, match=f"{name.lstrip('./')}.*--encoder pretrained"):
            problem(TEXTS, encoder=name)
    hub.models = {}
    assert "someone/bert" in problem(TEXTS, encoder="someone/bert").describe()


def test_long_work_needs_consent_an_accelerator_or_the_cache(hub, monkeypatch, capsys):
    def is_used(items=TEXTS, typed=None, **settings):
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
        monkeypatch.setattr(sys.stdin, "isatty", lambda: typed is not None)
        monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
        with reporting(show_bars=False):
            found = problem(items, **settings)
        assert bool(found.encoder.pretrained) != ("no encoder" in found.warnings)
        return bool(found.encoder.pretrained)

    monkeypatch.setattr(choosing, "_TOKENS_WITHOUT_ASKING", 100)
    assert not is_used() and not is_used(typed="n\n") and not is_used(typed="")
    assert "--encoder pretrained" in problem(TEXTS).warnings["no encoder"]
    assert is_used(typed="y\n") and is_used()
    assert is_used(pd.concat([TEXTS, TEXTS + " that nobody judged"], ignore_index=True))
    more = pd.concat([TEXTS, TEXTS + " that has a label"], ignore_index=True)
    for where in ({"rows": np.arange(32, 64)}, {"items": more[32:]}):
        labelled = LabelledRows(np.arange(32) % 2, **where)
        assert "no encoder" in Problem(Settings(), more, Judgments.of(ROWS, C), labelled).warnings
    choose_pairs(more, 16, ROWS, C)
    assert "To go ahead" in capsys.readouterr().err.rpartition("Go ahead?")[2]
    assert is_used(TEXTS + "!", encoder="pretrained")
    monkeypatch.setattr(in_flax, "has_accelerator", lambda: True)
    assert is_used(TEXTS + "?")


def test_the_encoder_starts_with_little_weight_on_words_that_it_does_not_know(hub):
    def weight(texts):
        prepared = Problem(Settings(), texts, Judgments.of(ROWS[:12], np.tile([0.5, -0.5], 6)))
        return prepared.score_prior().kernels[-1].expected_variance

    foreign = TEXTS.map(lambda text: text.replace("we saw a", "wir sahen einen"))
    assert weight(TEXTS) > 10 * weight(foreign)


def test_choosing_encodes_a_bounded_pool_and_repeats_itself(hub, capsys, monkeypatch):
    monkeypatch.setattr("confdiff_jax.analysis.fitting.choosing._TOKENS_FOR_CANDIDATES", 500)
    more = pd.DataFrame({"text": [f"a red car {n}" for n in range(1_000)]})
    items = pd.concat([TEXTS, more], ignore_index=True)
    with reporting():
        rows, at_random = choose_pairs(items, 10, ROWS, C)
    assert 32 + 20 < int(re.search(r"Encoded (\d+) texts", capsys.readouterr().err)[1]) < 150
    assert len(rows) == 10 and not at_random.all()
    np.testing.assert_array_equal(choose_pairs(items, 10, ROWS, C)[0], rows)


@pytest.mark.parametrize("encoder", [None, "pretrained", "none"])
def test_judges_answer_before_any_download_and_the_jobs_use_it(hub, files, encoder):
    items = pd.concat([TEXTS + mark for mark in "!?.;"], ignore_index=True)  # Some go unjudged.
    items.rename_axis("id").to_csv("items.csv")
    request = Request(items=Path("items.csv"), question="A dog?", judges=["ann"], encoder=encoder)
    with opened(Path("study"), request) as site:
        Study(site).simulate("ann", 45)
    assert not hub.requests
    jobs = Jobs(Path("study"))
    jobs.assess(save=True)
    model = ConfDiffClassifier.load("study/model")
    assert has_encoder(model.summary_) == bool(hub.requests) == (encoder != "none")
    assert not model._fitted.encoder.tokens_to_encode(items) and jobs.choose(5)["rows"]


def test_commands_load_only_what_they_need(hub, files, confdiff):
    pd.DataFrame({"id": range(32), "x": range(32)}).to_csv("table.csv", index=False)
    confdiff("fit pairs.csv --items table.csv --prior 0.5 --out of_table")
    confdiff(FIT)
    script = """if True:
        import sys
        from confdiff_jax.cli import main

        def check(line, unwanted):
            main(line.split(), standalone_mode=False)
            assert not (found := set(unwanted.split()) & sys.modules.keys()), found

        heavy = "torch transformers matplotlib flask openpyxl jinja2 sklearn scipy.stats"
        check("predict of_table table.csv", heavy + " jax huggingface_hub scipy.optimize")
        check("predict model new.csv", "torch transformers matplotlib flask openpyxl optax")
    """
    subprocess.run([sys.executable, "-c", script], check=True, stdout=subprocess.DEVNULL)
