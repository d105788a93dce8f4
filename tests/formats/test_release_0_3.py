"""What 0.3.0 stored, with simulated answers, must always open. Never regenerate these files.

`test_releases.py` opens its pickled estimators.
"""

import csv
import io
import json
import pickle
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

from confdiff_jax import ConfDiffClassifier, Config, InputError, Result, run
from confdiff_jax.analysis import contents, tables
from confdiff_jax.analysis.tables import dates, numbers
from confdiff_jax.collecting.app import create_app
from confdiff_jax.collecting.opening import Request, opened

STORED = Path(__file__).parent / "release-0.3.0"
MODELS = sorted(path.parent.name for path in STORED.glob("models/*/model.json"))
SPELLINGS = (STORED / "spellings.jsonl").read_text(encoding="utf-8").splitlines()
RUN = {"model": "linear", "epochs": 3, "seeds": 2, "labeller_epochs": 2, "quiet": True}


@pytest.mark.parametrize("name", MODELS)
def test_a_model_opens_whole_and_predicts_as_it_did_even_if_saved_again(
    name, confdiff, request, monkeypatch
):
    if name.startswith("pretrained"):
        request.getfixturevalue("real_weights")
        monkeypatch.setitem(sys.modules, "sentence_transformers", None)  # Flax must do.
    shutil.copytree(STORED / "pictures", "pictures")
    folder = STORED / "models" / name
    stored = pd.read_csv(shutil.copy(folder.with_suffix(".csv"), "items.csv"))
    expected = stored.filter(like="expected_").rename(columns=lambda c: c.removeprefix("expected_"))
    record = json.loads((folder / "model.json").read_text(encoding="utf-8"))

    ConfDiffClassifier.load(folder).save("again")
    for classifier in map(ConfDiffClassifier.load, (folder, "again")):
        found = classifier.predict_score(stored).assign(
            probability=classifier.predict_proba(stored)[:, 1], label=classifier.predict(stored)
        )
        np.testing.assert_allclose(found, expected, atol=1e-4)
        assert record["summary"].items() <= classifier.summary_.items()
        judges = classifier.judges_.reset_index().to_json(orient="records")
        assert json.loads(judges) == record["judges"]
    written = pd.read_csv(io.StringIO(confdiff(f"predict {folder} items.csv --scores").stdout))
    np.testing.assert_allclose(written[list(expected)], expected, atol=1e-4)


def test_a_pickled_ranking_has_all_its_attributes():
    ranking = pickle.loads((STORED / "ranking.pkl").read_bytes())
    assert json.loads((STORED / "ranking.json").read_text()) == {
        "items": ranking.items.to_dict("list"),
        "judges": json.loads(ranking.judges.reset_index().to_json(orient="records")),
        "groups": ranking.groups.tolist(),
        "answers": ranking.answers,
        "warnings": ranking.warnings,
        "reliability": ranking.reliability,
    }


@pytest.mark.parametrize("is_restored", [False, True], ids=["folder", "backup"])
def test_a_collection_keeps_its_answers_its_links_and_its_model_judge(is_restored, confdiff):
    shutil.copytree(STORED / "collection", ".", dirs_exist_ok=True)
    if is_restored:
        shutil.rmtree("study")
        confdiff("collect --restore backup.sqlite --out study")
    else:  # A backup of that release did not hold the model's answers.
        summary = json.loads(confdiff("fit study --out model --model gp --json").stdout)
        assert (summary["pairs"], summary["model_judges"]) == (35, ["stand-in"])
    links = json.loads(Path("links.json").read_text())
    with opened(Path("study"), Request()) as site:
        client = create_app(site).test_client()
        assert [client.get(link).status_code for link in links.values()] == [200] * 3
        for name in ("answers.csv", "labels.csv", "judges.csv"):
            Path("download.csv").write_bytes(client.get(links["organiser"] + name).data)
            stored = pd.read_csv(name)
            pd.testing.assert_frame_equal(pd.read_csv("download.csv")[stored.columns], stored)
        assert "Go by the size." in client.get(links["ann"]).text
        # Its judges go on seeing the columns that they saw.
        assert "maker" in client.post(f"{links['ann']}next").json["tasks"][0]["html"]


@pytest.mark.parametrize("name", ["asked.csv", "asked-pairs.csv"])
def test_a_model_s_answers_still_belong_to_their_items(name, confdiff):
    shutil.copytree(STORED / "collection", ".", dirs_exist_ok=True)
    asked = pd.read_csv(name).dropna(subset="log_odds")
    ranks = pd.read_csv(io.StringIO(confdiff(f"rank {name} --items items.csv").stdout))
    assert {*asked.item_a, *asked.item_b.dropna()} == {*ranks.id}
    assert ranks.id.str[1:].astype(int).corr(ranks.score) > 0.6


def test_a_run_opens_as_json_and_as_a_pickle_and_resumes_from_its_checkpoint(tmp_path):
    shutil.copytree(STORED / "run", tmp_path, dirs_exist_ok=True)
    stored = Result.load(tmp_path / "result.json")
    config, pickled = pickle.loads((STORED / "experiment.pkl").read_bytes())
    assert (config, pickled) == (Config(**RUN, out="run"), stored)
    for result in (stored, pickled, run(Config(**RUN, out=tmp_path))):
        with pytest.raises(InputError, match=r"0\.3\.0.*result\.json"):
            result.model()
    (tmp_path / "result.json").unlink()
    resumed = run(Config(**RUN, out=tmp_path))
    right = resumed.predict_proba(load_digits().data).argmax(axis=1) != load_digits().target % 2
    last_epoch = pd.read_csv(STORED / "run/epochs.csv").query("seed == 0").iloc[-1]
    assert right[resumed.test_rows()].mean() == pytest.approx(last_epoch.test_accuracy)
    assert resumed.seconds.train == stored.seconds.train  # Only the checkpoint knows this.
    assert resumed.accuracy.per_seed == pytest.approx(stored.accuracy.per_seed)


@pytest.mark.parametrize("line", SPELLINGS, ids=range(len(SPELLINGS)))
def test_numbers_and_dates_have_the_values_and_hashes_that_stored_files_rely_on(line, tmp_path):
    """Models hold statistics of these values (dates as days since 1970), collections the hashes."""
    pinned, path = json.loads(line), tmp_path / "items.csv"
    name, (kind, _, order) = pinned["column"], pinned["kind"].partition("-")
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = [[f"i{number}", cell] for number, cell in enumerate(pinned["cells"])]
        csv.writer(file).writerows([["id", name], *rows])
    items = tables.read_items(path, tables.Options())
    column = items.features[name]
    values = numbers.parse(column) if kind == "number" else dates.parse(column, order)
    np.testing.assert_array_equal(values, np.array(pinned["values"], float))
    assert contents.of_items(items, [name]) == pinned["hashes"]


TOWNS = ["Москва", "Казань", "Самара", "Тверь"]


def test_its_model_reads_windows_1252_as_it_did_and_a_newer_one_detects_the_code_page(confdiff):
    stored = pd.read_csv(STORED / "models/trees.csv").head(4).assign(id=TOWNS)
    stored.to_csv("items.csv", index=False, encoding="cp1251")
    ConfDiffClassifier.load(STORED / "models/trees").save("again")
    assert TOWNS[0].encode("cp1251").decode("cp1252") in confdiff("predict again items.csv").stdout
    assert TOWNS[0] in confdiff("predict again items.csv --encoding cp1251").stdout
    pairs = pd.DataFrame({"age_a": range(40), "age_b": [n * 7 % 40 for n in range(40)]})
    pairs.assign(diff=(pairs.age_b - pairs.age_a) / 40).to_csv("pairs.csv", index=False)
    confdiff("fit pairs.csv --model gp --out new")
    assert TOWNS[0] in confdiff("predict new items.csv").stdout


def test_its_collection_reads_windows_1252_until_told_otherwise_and_a_new_one_detects(confdiff):
    shutil.copytree(STORED / "collection", ".", dirs_exist_ok=True)
    rows = [f"{town};Это совсем обычная вещь {town};new;1,5;13/02/2024;0\n" for town in TOWNS]
    Path("items.csv").write_text("".join(["id;text;maker;price;made;gold\n", *rows]), "cp1251")

    def first_id(folder, **request):
        with opened(Path(folder), Request(**request)) as site:
            return site.inventory.catalogue.matching.source.items.ids.iloc[0]

    assert first_id("study") == TOWNS[0].encode("cp1251").decode("cp1252")
    assert first_id("study", reading={"encoding": "cp1251"}) == first_id("study") == TOWNS[0]
    assert first_id("new", items=Path("items.csv"), question="Why?") == first_id("new") == TOWNS[0]
