"""What a user is told in each situation. `benchmarks/advice.py` tests the forecasts themselves."""

import dataclasses
import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from confdiff_jax.analysis.fitting.assessment.findings import Findings, Forecast, agreement_at
from confdiff_jax.analysis.reporting.advice import Circumstances, advise
from confdiff_jax.metrics import Estimate


def study(answers, *, items=200, features=4, noise=1.0, bias=0.0, labels=0):
    """Writes picks about items whose first feature decides, and some labels."""
    rng = np.random.default_rng(0)
    X, rows = rng.normal(size=(items, features)), rng.integers(items, size=(answers, 2))
    table = pd.DataFrame(X).add_prefix("x").assign(id=range(items))
    table.to_csv("items.csv", index=False)
    table.assign(label=rng.random(items) < expit(X[:, 0] * (3 if not bias else 0.7) + bias))[
        :labels
    ].to_csv("labels.csv", index=False)
    c = np.sign(np.diff(X[rows, 0])[:, 0] + rng.normal(0, noise, answers))
    pairs = pd.DataFrame(rows, columns=["item_a", "item_b"]).assign(diff=c)
    pairs.to_csv("pairs.csv", index=False)


def told(confdiff, flags=""):
    result = confdiff(f"fit pairs.csv --items items.csv --out model --json {flags}")
    return json.loads(result.stdout), result.stderr


def test_25_careful_answers_are_too_few_wherever_it_is_said(confdiff, tmp_path):
    study(25, noise=0.01, features=1)
    advice, terminal = told(confdiff)
    sentence = advice["verdict"].partition(". ")[0]
    assert "25 answers" in sentence and advice["action"] == "continue"
    assert f"<h1>{sentence}" in (tmp_path / "model/report.html").read_text(encoding="utf-8")
    assert sentence in terminal and sentence in confdiff("predict model items.csv").stderr


def test_a_model_that_never_says_yes_is_only_good_for_ranking(confdiff):
    study(600, bias=-3.0, labels=120)
    advice, _ = told(confdiff, "--labels labels.csv")
    assert set(pd.read_csv(confdiff("predict model items.csv --out p.csv") and "p.csv").label) == {
        0
    }
    assert re.search(r"\bonly\b.*\brank\b.*\bno\b", advice["verdict"].partition(". ")[0])
    threshold = next(s for s in advice["steps"] if "--threshold" in s).split("--threshold ")[1]
    confdiff(f"predict model items.csv --out p.csv --threshold {threshold.split()[0]}")
    assert 0.1 < pd.read_csv("p.csv").label.mean() < 0.7


def test_given_labels_are_not_asked_for_again(confdiff, tmp_path):
    study(300, noise=0.3, labels=50)
    advice, terminal = told(confdiff, "--labels labels.csv")
    page = (tmp_path / "model/report.html").read_text(encoding="utf-8")
    assert re.search(rf"labels\D*{advice['accuracy']['value']:.0%}", advice["verdict"])
    assert not [w for w in ("--labels", "a few", "without labels") if w in page + terminal]


@pytest.mark.parametrize(
    ("answers", "items", "features", "action"),
    [(200, 400, 40, "continue"), (2_000, 400, 2, "stop"), (1_500, 70, 60, "add items")],
)
def test_more_of_what_is_lacking_is_asked_for(answers, items, features, action, confdiff):
    study(answers, items=items, features=features, noise=0.3, labels=50)
    assert told(confdiff, "--labels labels.csv --model gp")[0]["action"] == action


def test_the_forecast_matches_a_simulation_of_noisy_scores():
    rng = np.random.default_rng(0)
    signal, of_answers, of_scores = rng.normal(size=(3, 400_000))

    def measured(noise):
        return np.mean((signal + of_answers) * (signal + noise**0.5 * of_scores) > 0)

    forecast = agreement_at(0.25, measured=measured(2), at_noise=2)
    assert forecast == pytest.approx(measured(0.25), abs=0.004)


def shares(least=0.5):
    return st.tuples(st.floats(least, 1), st.floats(0.001, 0.3)).map(
        lambda both: Estimate(both[0], max(both[0] - both[1], 0), min(both[0] + both[1], 1))
    )


ANY_FINDINGS = st.builds(
    Findings,
    purpose=st.sampled_from(["classifier", "ranking"]),
    answers=st.integers(1, 5_000),
    items=st.integers(2, 500),
    judges=st.integers(0, 5),
    learned=st.booleans(),
    agreement=shares(),
    judge_agreement=st.none() | shares(0.3),
    forecast=st.builds(Forecast, *[st.floats(0, 0.1)] * 4),
    could_use_encoder=st.booleans(),
    labels=st.integers(0, 80),
    in_order=shares(),
    separation=st.none() | st.floats(0, 1),
    level_from=st.sampled_from([None, "labels"]),
)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(ANY_FINDINGS)
def test_judges_who_have_seen_every_pair_are_never_told_to_go_on(found):
    advice = advise(found, Circumstances(is_collection=True, items=found.items, pairs_left=0))
    assert advice.action != "continue" and advice.steps and advice.verdict.sentence
    assert Findings.from_json(json.loads(json.dumps(found.to_json()))) == found


@settings(max_examples=300, derandomize=True, deadline=None)
@given(ANY_FINDINGS)
def test_the_advice_speaks_with_one_voice(found):
    advice = advise(found)
    said = " ".join(map(str, advice.steps))
    assert len(re.findall(r"\d more (?:pair|answer)", said)) <= 1
    assert not re.search(r"\b1 (more |new )?(pair|answer|item|judge)s", " ".join(advice.lines()))
    if advice.action == "stop":
        assert not advice.verdict.is_grave
    else:
        assert "stop judging" not in said


GOOD = Findings(
    purpose="classifier",
    answers=600,
    items=300,
    learned=True,
    agreement=Estimate(0.88, 0.83, 0.93),
    forecast=Forecast(0.002, 0.004),
)


def test_the_grade_goes_by_the_interval():
    assert "fairly well" in advise(GOOD).verdict.sentence
    surer = dataclasses.replace(GOOD, agreement=Estimate(0.88, 0.86, 0.9))
    assert "items well" in advise(surer).verdict.sentence


def test_a_collection_is_told_the_labels_that_could_be_used_and_what_judging_costs():
    at = Circumstances(is_collection=True, unmeasured=100, labels_left=200, pace=6)
    found = dataclasses.replace(GOOD, labels=44, forecast=Forecast(0.04))
    pairs, labels = advise(found, at).steps
    assert re.search(r"\b500\b.*\b50 min", pairs.text)
    assert "could use 44" in labels.text


@pytest.mark.parametrize("agreement", [Estimate(0.47, 0.43, 0.52), Estimate(0.55, 0.51, 0.59)])
def test_labels_and_a_lucky_lead_do_not_end_the_judging(agreement):
    accuracy = Estimate(0.86, 0.74, 0.93)
    advice = advise(dataclasses.replace(GOOD, agreement=agreement, labels=50, accuracy=accuracy))
    assert advice.verdict.is_grave and advice.action != "stop"


@pytest.mark.parametrize(("in_order", "action"), [(0.96, "stop"), (0.9, "continue")])
def test_a_ranking_that_is_nearly_all_in_order_is_finished(in_order, action):
    order = Estimate(in_order, in_order - 0.02, in_order + 0.02)
    found = dataclasses.replace(GOOD, purpose="ranking", in_order=order, forecast=Forecast(0.02))
    assert advise(found).action == action


@pytest.mark.parametrize("low", ["reliability", "separation"])
def test_a_ranking_is_not_called_reliable_above_a_low_reliability(low):
    found = dataclasses.replace(GOOD, purpose="ranking", in_order=Estimate(0.89, 0.86, 0.92))
    assert "is reliable" in advise(found).verdict.sentence
    assert "is reliable" not in advise(dataclasses.replace(found, **{low: 0.6})).verdict.sentence


@pytest.mark.parametrize("answers", [604, 600, 596])
def test_judging_as_many_as_advised_leads_to_measuring(answers):
    found = dataclasses.replace(GOOD, answers=answers, forecast=Forecast(0.04))
    advised = int(re.search(r"about (\d+) more", advise(found).steps[0].text)[1])
    at = Circumstances(is_collection=True, unmeasured=advised)
    assert advise(found, at).steps[0] == advise(None, at).steps[0]
