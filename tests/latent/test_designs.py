"""Whole studies, of designs that a model can get badly wrong while it is good on average."""

import dataclasses
import importlib
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import linalg
from scipy.special import expit
from scipy.stats import spearmanr
from sklearn.linear_model import LogisticRegression

from confdiff_jax import TrainingError, choose_pairs, rank
from confdiff_jax.analysis.latent import graph, solving


@pytest.fixture
def benchmark(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module("random_studies")


def test_random_studies_beat_the_plain_baseline_and_their_intervals_hold(benchmark):
    runs = pd.DataFrame(benchmark.run(benchmark.Design.drawn(seed)) for seed in range(20))
    lead = runs.ours - runs.baseline
    assert lead.mean() > 0.02
    assert lead[runs.baseline > 0.7].min() > -0.05, runs.seed[lead.idxmin()]
    assert runs.coverage.mean() > 0.9


@pytest.mark.parametrize("share", [0.04, 0.079, 0.12])
def test_a_light_guesser_does_not_take_over_from_two_careful_judges(benchmark, share):
    trio = benchmark.Design(0, "fit", answer="buttons", features="helpful", judges=3, guessers=1)
    trio = dataclasses.replace(trio, items=120, answers=900, care=3, last_share=share)
    for seed in range(2):
        found = benchmark.run(dataclasses.replace(trio, seed=seed))
        assert found["ours"] > found["baseline"] - 0.02


def neighbours(rng, items, count, reach):
    first = rng.integers(items - 1, size=count)
    return np.c_[first, np.minimum(first + rng.integers(1, reach + 1, count), items - 1)]


@pytest.mark.parametrize("sides", ["at random", "the stronger second"])
def test_pairs_matched_by_ability_give_the_whole_order(sides):
    rng = np.random.default_rng(0)
    truth, rows = np.sort(rng.normal(0, 1.5, 200)), neighbours(rng, 200, 2_000, 30)
    rows = rng.permuted(rows, axis=1) if sides == "at random" else rows
    c = np.where(rng.random(2_000) < expit(np.diff(truth[rows])[:, 0]), 1, -1)
    found, truth = rank(rows, c).items, truth - truth.mean()
    assert spearmanr(found.score, truth)[0] > 0.95
    assert np.mean((found.low < truth) & (truth < found.high)) > 0.9


def test_the_trends_are_the_laplacian_s_low_eigenvectors_and_random_pairs_have_none():
    rng = np.random.default_rng(0)
    rows = neighbours(rng, 150, 1_500, 15)
    pairs = np.eye(150)[rows[:, 1]] - np.eye(150)[rows[:, 0]]
    values, vectors = linalg.eigh(pairs.T @ pairs, np.diag(np.sum(pairs**2, axis=0)))
    trends = graph.slow_trends(rows, 150, 20)
    for n in (0, 1):
        assert abs(np.corrcoef(trends[:, n], vectors[:, n + 1])[0, 1]) > 0.999
    ratio = np.ptp(trends[:, 0]) / np.ptp(trends[:, 1])
    assert ratio == pytest.approx(values[2] / values[1], rel=0.2)
    assert np.sum(graph.slow_trends(rng.integers(150, size=(1_500, 2)), 150, 20) ** 2) < 1


def test_chosen_pairs_are_not_taken_for_a_league():
    rng = np.random.default_rng(0)
    truth, rows, c = rng.normal(size=60), np.empty((0, 2), int), np.empty(0)
    at_random = []
    for _ in range(8):
        new, is_random = choose_pairs(60, 75, rows, c)
        at_random += list(is_random)
        seen = 2 * np.diff(truth[new])[:, 0] + rng.logistic(size=75)
        rows, c = np.r_[rows, new], np.r_[c, np.sign(seen)]
    pairs = np.eye(60)[rows[:, 1]] - np.eye(60)[rows[:, 0]]
    plain = LogisticRegression(C=4, fit_intercept=False).fit(pairs, c).coef_[0]
    assert np.corrcoef(rank(rows, c, at_random=at_random).items.score, plain)[0, 1] > 0.995


def test_a_single_judge_s_lean_is_shown():
    rng = np.random.default_rng(0)
    truth, rows = rng.normal(size=40), rng.integers(40, size=(1_000, 2))
    gaps = np.diff(truth[rows])[:, 0]
    c = np.where(rng.random(1_000) < expit(gaps + 0.8), 1, -1)
    true = 2 * np.mean(expit(gaps + 0.8) - expit(gaps))
    assert rank(rows, c, judges=["ann"] * 1_000).judges.side_bias["ann"] == pytest.approx(
        true, abs=0.07
    )


def test_files_that_list_the_winner_second_can_be_joined_with_others():
    rng = np.random.default_rng(0)
    truth, rows, judge = (
        rng.normal(size=200),
        rng.integers(200, size=(3_000, 2)),
        np.arange(3_000) % 10,
    )
    c = np.where(rng.random(3_000) < expit(np.diff(truth[rows])[:, 0]), 1, -1)
    swap = (c < 0) & (judge < 7)
    for names in (judge, None):
        found = rank(
            np.where(swap[:, None], rows[:, ::-1], rows), np.where(swap, 1, c), judges=names
        )
        assert np.corrcoef(found.items.score, rank(rows, c).items.score)[0, 1] > 0.99
        assert not found.judges.flag.any()


def test_a_few_answers_under_another_name_change_little():
    rng = np.random.default_rng(0)
    truth, rows = rng.normal(size=60), rng.integers(60, size=(1_500, 2))
    c = np.where(rng.random(1_500) < expit(np.diff(truth[rows])[:, 0]), 1, -1)
    one, two = (rank(rows, c, judges=np.arange(1_500) < n).items for n in (0, 5))
    assert np.std(two.score - one.score) < 0.05
    assert two.se.mean() == pytest.approx(one.se.mean(), rel=0.1)


def test_a_side_that_each_item_keeps_to_is_no_lean():
    found = rank([[0, 1]] * 100, [1] * 80 + [-1] * 20, judges=["ann"] * 100)
    assert expit(np.diff(found.items.score)[0]) == pytest.approx(0.8, abs=0.03)
    assert found.items.high[0] < found.items.low[1]


@pytest.mark.parametrize("floor", [False, True], ids=["whole scale", "mostly the lowest"])
def test_one_crowd_of_raters_has_no_camps_and_no_guessers(confdiff, floor):
    rng = np.random.default_rng(0)
    truth, judge = rng.normal(size=200), np.arange(2_400) // 40
    item = np.concatenate([rng.permutation(200)[:40] for _ in range(60)])
    seen = truth[item] + rng.normal(3 - 2.5 * floor, 0.8, 60)[judge] + rng.normal(0, 0.7, 2_400)
    ratings = {"id": item, "judge": judge, "rating": np.clip(np.round(seen), 1, 5)}
    pd.DataFrame(ratings).to_csv("ratings.csv", index=False)
    judges = pd.DataFrame(json.loads(confdiff("rank ratings.csv --json").stdout)["judges"])
    assert len(judges) == 60 and not judges.camp.any() and not judges.flag.any()


def test_a_solve_that_does_not_converge_is_an_error():
    sizes = np.geomspace(1e-9, 1, 5_000, dtype=np.float32)[:, None]
    with pytest.raises(TrainingError, match="had not converged"):
        solving.conjugate_gradients(lambda x: sizes * x, np.copy, np.ones((5_000, 1)))
