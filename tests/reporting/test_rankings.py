"""What `rank` says beyond the scores: reliabilities, draws, groups, questions and the boundary."""

import io
import json
import os
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from confdiff_jax import InputError, rank
from confdiff_jax.analysis.fitting.assessment.disputes import disputes
from tests.warned import allowing

PANELS = Path(os.environ.get("CONFDIFF_DATA_DIR", "absent"), "people", "panels")


def picks(truth, rows, rng, taste=0.0):
    gaps = np.diff(truth[rows])[:, 0] + taste
    return np.where(rng.random(len(rows)) < expit(gaps), 1, -1)


def write(rows, c, path="pairs.csv", **columns):
    table = pd.DataFrame(rows, columns=["item_a", "item_b"]).assign(diff=c, **columns)
    table[table.item_a != table.item_b].to_csv(path, index=False)


def ranked(confdiff, flags=""):
    return json.loads(confdiff(f"rank pairs.csv --json {flags}").stdout)


@pytest.mark.skipif(not PANELS.is_dir(), reason="set CONFDIFF_DATA_DIR to use the panels")
@pytest.mark.filterwarnings("ignore::confdiff_jax._support.errors.ConfDiffWarning")
@pytest.mark.parametrize("name", ["Bisson2019", "Jones2013b", "Luckett2018_cola"])
def test_the_reliabilities_are_the_published_ones(name, confdiff):
    published = pd.read_parquet(PANELS / "panels.parquet").set_index("panel").loc[name]
    answers = pd.read_parquet(PANELS / "judgments.parquet")
    answers[answers.panel == name].to_csv("pairs.csv", index=False)
    found = ranked(confdiff)
    assert found["reliability"]["ssr"] == pytest.approx(published.published_ssr, abs=0.005)
    halves = found["reliability"]["split_half"]
    assert halves == pytest.approx(published.published_split_half, abs=0.02)
    assert found["pairs_were_chosen"] == (published.adaptive == "yes")


@pytest.mark.filterwarnings("ignore:The comparisons fall")
@pytest.mark.parametrize(("count", "spread"), [(25, 1.5), (100, 0), (2_500, 0), (500, 1.5)])
def test_sparse_or_random_answers_get_a_true_reliability_or_none(count, spread, tmp_path):
    rng = np.random.default_rng(0)
    truth, rows = rng.normal(0, spread, 300), rng.integers(300, size=(count, 2))
    ranking = rank(rows, picks(truth, rows, rng), judges=np.arange(count) % 10)
    ranking.write_report(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    overall = None
    if count == 500:
        true = np.corrcoef(ranking.items.score, truth[ranking.items.index])[0, 1] ** 2
        overall = pytest.approx(true, abs=0.15)
    assert ranking.reliability == {"overall": overall, "ssr": None, "split_half": None}
    shown = re.findall(r"reliability[^.]*? was (\d\.\d\d)", page)
    assert list(map(float, shown)) == [overall] * (count == 500)


def test_ratings_that_are_mostly_the_lowest_get_their_true_reliability(confdiff):
    rng = np.random.default_rng(0)
    truth, item, judge = rng.normal(size=150), np.arange(1_500) % 150, rng.integers(30, size=1_500)
    seen = 1 + rng.normal(size=30)[judge] + truth[item] + rng.normal(0, 0.8, 1_500)
    ratings = {"id": item, "judge": judge, "rating": np.clip(np.round(seen), 1, 5)}
    pd.DataFrame(ratings).to_csv("pairs.csv", index=False)
    found = ranked(confdiff)
    items = pd.DataFrame(found["items"])
    true = np.corrcoef(items.score, truth[items.id.astype(int)])[0, 1] ** 2
    assert found["reliability"]["overall"] == pytest.approx(true, abs=0.15)
    assert found["reliability"]["ssr"] is None


def test_features_earn_no_claim_about_items_that_no_answers_link(confdiff):
    x = np.random.default_rng(0).normal(size=400)
    pd.DataFrame({"id": range(400), "x": x}).to_csv("items.csv", index=False)
    write(np.arange(400).reshape(-1, 2), np.sign(x[1::2] - x[::2]))
    assert "in one group" in ranked(confdiff, "--items items.csv --features x")["verdict"]


def test_too_many_groups_are_refused_before_any_fit(confdiff, monkeypatch):
    monkeypatch.delattr("confdiff_jax.classifier.rank_files.RankingFit")
    write(np.arange(202).reshape(-1, 2), [1, -1] * 50 + [1])
    assert "202" in confdiff("rank pairs.csv --by id", code=2).stderr


def test_the_answers_that_are_said_to_reach_a_reliability_do(confdiff):
    rng = np.random.default_rng(0)
    truth, rows = rng.normal(0, 0.8, 200), rng.integers(200, size=(9_000, 2))
    c = picks(truth, rows, rng)
    write(rows[:1_200], c[:1_200])
    first = ranked(confdiff)
    assert first["reliability"]["ssr"] < 0.72 and first["reliability"]["split_half"] is None
    (step,) = first["steps"]
    count = 1_200 + int(step.split("about ")[1].split()[0].replace(",", ""))
    write(rows[:count], c[:count])
    assert ranked(confdiff)["reliability"]["ssr"] == pytest.approx(0.8, abs=0.04)


def test_draws_have_the_scores_means_and_errors_and_a_pickle_keeps_the_figures():
    rng = np.random.default_rng(0)
    rows = 3 * rng.integers(12, size=(300, 2))
    ranking = rank(rows, picks(rng.normal(size=36), rows, rng), judges=np.arange(300) % 4)
    draws, items = ranking.draws(2_000), ranking.items
    assert draws.columns.equals(items.index)
    np.testing.assert_allclose(draws.mean(), items.score, atol=0.04)
    np.testing.assert_allclose(draws.std(), items.se, rtol=0.08)
    assert draws.equals(ranking.draws(2_000)) and not draws.equals(ranking.draws(2_000, 1))
    copy = pickle.loads(pickle.dumps(ranking))
    assert copy.reliability == ranking.reliability and copy.items.equals(items)
    with pytest.raises(InputError, match=r"\brank\b.*again"):
        copy.draws(1)


def test_noise_and_a_few_answers_earn_no_trust(confdiff):
    rng = np.random.default_rng(0)
    rows = rng.integers(30, size=(900, 2))
    write(rows, rng.choice([-1, 1], 900), judge=np.arange(900) % 9)
    noise = ranked(confdiff)
    assert noise["verdict"].startswith("Do not use") and noise["action"] == "check"
    write(rows[:25], np.sign(np.diff(rows[:25])[:, 0]))
    assert "too soon" in ranked(confdiff)["verdict"]


def test_the_top_of_the_page_names_a_model_judge_and_a_lean_is_shown(tmp_path):
    rng = np.random.default_rng(0)
    rows, judges = rng.integers(20, size=(1_200, 2)), np.tile(["ann", "bo", "cy", "robot"], 300)
    c = picks(rng.normal(0, 1.5, 20), rows, rng, taste=-1.2 * (judges == "bo"))
    rank(rows, c, judges=judges, model_judges=["robot"]).write_report(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "robot" in page.partition("<h2>")[0]
    leaning = [row for row in page.split("<tr") if "leans to side" in row]
    assert len(leaning) == 1 and ">bo<" in leaning[0] and "side a" in leaning[0]


def test_the_terminal_names_a_judge_with_low_agreement_who_has_too_few_answers_to_flag(confdiff):
    rng = np.random.default_rng(0)
    rows, judge = rng.integers(20, size=(600, 2)), np.resize(["ann", "bo", "cy", "di"], 600)
    c = picks(np.arange(20) / 2, rows, rng)
    c[:16], judge[:16] = rng.permutation(np.resize([1, -1], 16)) * c[:16], "ed"
    write(rows, c, judge=judge)
    said = confdiff("rank pairs.csv").stderr
    assert "'ed'" in said and "'ann'" not in said


@allowing("own views")
def test_the_item_that_two_judges_see_in_opposite_ways_is_disputed_most():
    rng = np.random.default_rng(0)
    rows, judge = rng.integers(12, size=(1_500, 2)), np.arange(1_500) % 5
    views = rng.normal(size=12) + rng.normal(0, 0.4, (5, 12))
    views[[1, 3], 7] = 4, -4
    c = picks(np.zeros(12), rows, rng, np.diff(views[judge[:, None], rows])[:, 0])
    fit = rank(rows, c, judges=judge)._figures.fit
    (item, favours, opposes), *_ = disputes(fit.model, 5)
    assert (fit.rows[item], favours[0], opposes[0]) == (7, 1, 3)
    assert favours[2] == np.sum((rows[judge == 1] == 7).sum(axis=1) == 1)


@pytest.fixture
def topics(confdiff):
    """Pairs within topics. Author x is 1 ahead of y, and wrote mostly on the worse topics."""
    rng = np.random.default_rng(0)
    topic = np.arange(120) // 6
    is_x = rng.random(120) < np.where(topic % 2, 0.25, 0.75)
    truth = is_x + 3.0 * (topic % 2) + rng.normal(0, 0.2, 120)
    items = {"id": range(120), "topic": topic, "author": np.where(is_x, "x", "y")}
    pd.DataFrame(items).to_csv("items.csv", index=False)
    rows = 6 * rng.integers(20, size=(3_000, 1)) + rng.integers(6, size=(3_000, 2))
    return truth, rows, is_x, rng


def test_groups_are_compared_within_topics_and_topics_are_not(topics, confdiff):
    truth, rows, _, rng = topics
    write(rows, picks(truth, rows, rng), judge=np.arange(3_000) % 30)
    found = ranked(confdiff, "--items items.csv --by author")
    assert "cross" not in found["warnings"]["unconnected"]  # Only a step may ask for more pairs.
    (gap,) = found["by"]["gaps"]
    assert gap["ahead"] == "x" and 0.6 < gap["gap"]["low"] < 1 < gap["gap"]["high"] < 1.4
    by_topic = confdiff("rank pairs.csv --items items.csv --by topic --json")
    assert {each["gap"] for each in json.loads(by_topic.stdout)["by"]["gaps"]} == {None}
    assert "link" in by_topic.stderr.partition("'topic'")[2]
    assert "no column 'who'" in confdiff("rank pairs.csv --items items.csv --by who", 2).stderr


def test_a_gap_that_is_a_few_judges_taste_is_not_called_clear(topics, confdiff):
    _, rows, is_x, rng = topics
    judge = np.arange(3_000) % 5
    taste = np.array([1.5, 1.2, 0.2, -0.3, -0.4])[judge] * np.diff(1 * is_x[rows])[:, 0]
    write(rows, picks(rng.normal(size=120) * 2, rows, rng, taste), judge=judge)
    assert "cannot tell" in confdiff("rank pairs.csv --items items.csv --by author").stderr


@pytest.fixture
def two_questions(confdiff):
    rng = np.random.default_rng(0)
    truth, rows = rng.normal(0, 2, 20), rng.integers(20, size=(600, 2))
    question = np.where(np.arange(600) % 2, "sweet", "sour")
    write(rows, picks(truth, rows, rng) * np.where(question == "sour", -1, 1), question=question)
    pd.DataFrame({"id": range(20), "x": truth + rng.normal(size=20)}).to_csv("i.csv", index=False)
    return truth


def test_each_question_is_ranked_by_itself(two_questions, confdiff):
    table = pd.read_csv(io.StringIO(confdiff("rank pairs.csv").stdout))
    for question, sign in (("sweet", 1), ("sour", -1)):
        own = table[table.question == question]
        assert sign * np.corrcoef(own.score, two_questions[own.id])[0, 1] > 0.9
    assert ranked(confdiff)["correlations"]["sweet"]["sour"] < -0.8
    assert ranked(confdiff, "--where question=sour")["question"] == "sour"
    assert not ranked(confdiff, "--ignore question")["learned"]
    by_context = pd.read_csv(io.StringIO(confdiff("rank pairs.csv --context question").stdout))
    assert by_context.groupby("question").size().tolist() == [20, 20]


def test_fit_asks_which_question_is_meant(two_questions, confdiff):
    fit = "fit pairs.csv --items i.csv --out model --json"
    assert "--where question=sour" in confdiff(fit, code=2).stderr
    assert json.loads(confdiff(f"{fit} --where question=sour").stdout)["questions"] == ["sour"]


def test_prompts_in_a_column_named_question_are_not_questions(confdiff):
    rng = np.random.default_rng(0)
    rows = rng.integers(4, size=(300, 2))
    write(rows, picks(np.arange(4.0), rows, rng), question=[f"prompt {n % 80}" for n in range(300)])
    assert [item["id"] for item in ranked(confdiff)["items"]] == ["3", "2", "1", "0"]


def test_labels_show_where_yes_begins(confdiff):
    rng = np.random.default_rng(0)
    truth, rows = np.linspace(-4, 4, 80), rng.integers(80, size=(2_500, 2))
    write(rows, picks(truth, rows, rng))
    labels = pd.DataFrame({"id": range(80), "label": truth > 1})[::2]
    labels.to_csv("labels.csv", index=False)
    found = ranked(confdiff, "--labels labels.csv")
    assert found["boundary"]["low"] < 1 < found["boundary"]["high"]
    calls = (
        pd.DataFrame(found["items"]).groupby("call").id.agg(lambda ids: [*truth[ids.astype(int)]])
    )
    assert min(calls["yes"]) > 1 > max(calls["no"]) and len(calls["too close"]) < 25
    labels.assign(label=~labels.label).to_csv("labels.csv", index=False)
    opposed = ranked(confdiff, "--labels labels.csv")
    assert opposed["boundary"] is None and "--reverse" in opposed["steps"][0]


@pytest.mark.filterwarnings("ignore:Every answer is a tie")
@pytest.mark.parametrize("c", [[1], [0], [1, -1], [0.5, 0.2]])
def test_the_smallest_rankings_have_a_report(c, tmp_path):
    ranking = rank([[0, 1]] * len(c), c, judges=["ann", "bo"][: len(c)])
    ranking.write_report(tmp_path / "r.html", names=["tea", "coffee"], question="Better?")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "too soon" in page and "coffee" in page
    assert not re.search(r"nan|[-−]0\.00\b|\b1 (answer|judge|item)s", page)
    assert ranking.reliability["split_half"] is None
