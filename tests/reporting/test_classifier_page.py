import html
import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from confdiff_jax import ConfDiffClassifier
from confdiff_jax.analysis.fitting.assessment.judges import people
from tests.warned import allowing

HOSTILE = "<img src=x onerror=alert(1)>"
EXTREMES = "The highest and lowest items"


def sections(page):
    """Returns the text under each heading, and the verdict under ""."""
    body = page.partition("<h1>")[2]
    parts = (part.partition("</h2>") for part in f"</h2>{body}".split("<h2>"))
    return {
        html.unescape(title): " ".join(html.unescape(re.sub("<[^>]+>", " ", text)).split())
        for title, _, text in parts
    }


def report_of(classifier, tmp_path, **options):
    classifier.write_report(tmp_path / "report.html", **options)
    return (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.fixture
def reviews(confdiff):
    """Picks between reviews by six judges, one of them reversed, with one slip."""
    rng = np.random.default_rng(0)
    words = np.array(["superb", "awful", "the", "film", "was", "plot", "very", "and", HOSTILE])
    drawn = rng.integers(len(words), size=(120, 6))
    worth = (drawn == 0).sum(1) - (drawn == 1).sum(1) + rng.normal(0, 0.3, 120)
    items = pd.DataFrame(
        {"id": [f"r{n}" for n in range(120)], "text": list(map(" ".join, words[drawn]))}
    )
    items.assign(label=worth > 1).to_csv("items.csv", index=False)
    rows = np.tile(rng.integers(120, size=(600, 2)), (2, 1))
    rows = np.r_[[[worth.argmin(), worth.argmax()]], rows[rows[:, 0] != rows[:, 1]]]
    c = np.where(rng.random(len(rows)) < expit(4 * np.diff(worth[rows])[:, 0]), 1, -1)
    judge = np.r_[["ann"], rng.choice(["ann", "bo", "cy", "di", "ed", HOSTILE], len(rows) - 1)]
    c[0], c[judge == HOSTILE] = -1, -c[judge == HOSTILE]
    pairs = {"item_a": items.id[rows[:, 0]].values, "item_b": items.id[rows[:, 1]].values}
    pd.DataFrame(pairs | {"rater": judge, "diff": c}).to_csv("pairs.csv", index=False)
    return items, worth, rows, c, judge


def test_picks_from_several_judges_get_a_whole_report(reviews, confdiff, tmp_path):
    items, worth, rows, c, _ = reviews
    result = confdiff("fit pairs.csv --items items.csv --out model --report full.html")
    assert "taken as picks" in result.stderr and "no probabilities" in result.stderr
    page = (tmp_path / "full.html").read_text(encoding="utf-8")
    found = sections(page)
    assert "<img" not in page
    assert not re.search("risk|epoch", " ".join(found.values()))
    assert re.match(r"\D*fairly well\D*8\d%", found[""])
    assert "--prior" in found["What to do next"]
    assert "Another judge" in found["How often it puts a pair in the judges' order"]
    assert re.search(re.escape(HOSTILE) + r" [\d %.]+ reversed", found["The judges"])
    highest, lowest = found[EXTREMES].split(" Lowest ")
    top, bottom = ([int(n) for n in re.findall(r"\br(\d+)", part)] for part in (highest, lowest))
    assert worth[top].min() > 1.5 and worth[bottom].max() < -1
    assert items.text[top[0]] in highest
    raising, lowering = (re.findall('"word"[^>]*>(.*?)<', part) for part in page.split("<h3>")[-2:])
    assert (raising[0], lowering[0]) == ("superb", "awful")
    assert re.search("raise.*superb.*lower.*awful", found["What matters most to the model"])
    listed = [
        int(row) - 2 for row in re.findall(r"row (\d+) by", found["Answers worth a second look"])
    ]
    assert listed[0] == 0
    assert (c[listed] * np.diff(worth[rows[listed]])[:, 0] < 0).all()

    saved = " ".join(sections((tmp_path / "model" / "report.html").read_text("utf-8")).values())
    assert f"r{top[0]}" in saved and not any(text in saved for text in items.text)


def test_labels_alone_cut_picks_and_evaluate_gives_the_yardsticks(reviews, confdiff):
    summary = json.loads(
        confdiff("fit pairs.csv --items items.csv --labels items.csv --out m --json").stdout
    )
    assert summary["accuracy"]["value"] > 0.85
    assert summary["features"] == ["text"]
    pairs = pd.read_csv("pairs.csv").query("rater != @HOSTILE")
    pairs.to_csv("careful.csv", index=False)
    figures = json.loads(confdiff("evaluate m careful.csv --items items.csv --json").stdout)
    assert figures["auc"] > figures["agreement"]["value"] > 0.85
    assert figures["chance"] == 0.5
    assert 0.8 < figures["judge_agreement"]["value"] < 0.97


@allowing("wide prior", "no cut")
def test_a_model_s_own_errors_are_not_listed_as_the_judges(tmp_path):
    rng = np.random.default_rng(0)
    X, rows = rng.normal(size=(60, 2)), rng.integers(60, size=(900, 2))
    truth = expit(2 * X[:, 0] + rng.normal(0, 2, 60))  # The features tell only half.
    page = report_of(ConfDiffClassifier().fit(rows, np.diff(truth[rows])[:, 0], X), tmp_path)
    assert EXTREMES in sections(page)
    assert "second look" not in page


def test_many_like_columns_take_one_line_and_the_telling_ones_come_first(tmp_path):
    rng = np.random.default_rng(0)
    items, rows = (
        pd.DataFrame(rng.normal(size=(500, 40))).add_prefix("x"),
        rng.integers(500, size=(250, 2)),
    )
    truth = expit(3 * items.x7 - 2 * items.x21).to_numpy()
    classifier = ConfDiffClassifier().fit(rows, np.diff(truth[rows])[:, 0], items)
    assert classifier.summary_["columns"] == ["'x0', 'x1', 'x2' and 37 more: number"]
    found = sections(report_of(classifier, tmp_path))
    columns = found["What matters most to the model"]
    assert re.match(r"x7 higher\D*x21 lower", columns) and columns.count("raises") == 2


def test_judges_who_need_a_look_come_first_whether_flagged_or_not():
    """It has only the columns that the first release saved."""
    judges = pd.DataFrame(
        {"answers": 200, "agreement": 0.85, "side_bias": 0.0, "weight": 1.0, "flag": ""},
        pd.Index(range(30), name="judge"),
    )
    judges.loc[[25, 26, 27], "answers"] = [2, 18, 40]
    judges.loc[[25, 26], "agreement"] = [0.0, 0.39]  # Two misses can be chance.
    judges.loc[27, "side_bias"] = -0.3
    listed = people(judges)
    assert list(listed.index[:2]) == [26, 27]
    assert list(listed.index[listed.needs_a_look]) == [26]


@allowing("leak", "no signal")
def test_a_leak_or_nothing_learned_comes_first(world, tmp_path):
    X, posterior, rows, c = world()
    items = pd.DataFrame({"x": X[:, 1], "final grade": posterior})
    classifier = ConfDiffClassifier().fit(rows, c, items)
    found = sections(report_of(classifier, tmp_path))
    assert classifier.summary_["leaks"] == ["final grade"]
    assert re.search(r"\bnot\b.*\bcolumn\b", found[""].partition(". ")[0])
    assert "--ignore 'final grade'" in found["What to do next"]
    assert (
        not ConfDiffClassifier(kinds={"final grade": "number"})
        .fit(rows, c, items)
        .summary_["leaks"]
    )

    found = sections(report_of(ConfDiffClassifier().fit(rows, c, items[["x"]]), tmp_path))
    assert found[""].startswith("Do not use")
    assert EXTREMES not in found


@allowing("no cut", "few pairs")
def test_images_are_shown_as_pictures(tmp_path):
    rng = np.random.default_rng(0)
    bright = rng.random(120)
    images = (rng.integers(50, size=(120, 6, 6)) + 200 * bright[:, None, None]).astype(np.uint8)
    classifier = ConfDiffClassifier(model="gp").fit(
        images.reshape(60, 2, 6, 6), bright[1::2] - bright[::2]
    )
    assert report_of(classifier, tmp_path).count('<img src="data:image/') == 10
