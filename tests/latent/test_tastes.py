"""Judges who are careful, and see things differently."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import spearmanr

from confdiff_jax import ConfDiffClassifier, ConfDiffWarning, rank
from tests.warned import allowing


def pairs_of(rng, items, count):
    first = rng.integers(items, size=count)
    return np.c_[first, (first + rng.integers(1, items, size=count)) % items]


def picks(rng, views, judge, rows):
    """`views` has each judge's score of each item."""
    gaps = np.diff(views[judge[:, None], rows])[:, 0]
    return np.where(rng.random(len(gaps)) < expit(gaps), 1, -1)


@pytest.mark.parametrize(("wrong", "count"), [(2, 5), (4, 10)])
@allowing("flagged judges", "signs only")
def test_a_large_reversed_minority_is_found_and_does_no_harm(world, wrong, count):
    X, posterior, rows, c = world(300, 500)
    judge = np.arange(500) % count
    c = np.sign(c + np.random.default_rng(0).normal(0, 0.1, 500)) * np.where(judge < wrong, -1, 1)
    fitted = ConfDiffClassifier(prior=np.mean(posterior > 0.5)).fit(rows, c, X, judges=judge)
    assert fitted.judges_.flag.tolist() == ["reversed"] * wrong + [""] * (count - wrong)
    assert np.mean(fitted.predict(X) == (posterior > 0.5)) > 0.93


@allowing("signs only", "no cut")
def test_judges_who_follow_another_feature_are_a_camp_and_not_noise():
    rng = np.random.default_rng(0)
    X, rows, judge = rng.normal(size=(400, 4)), pairs_of(rng, 400, 600), np.arange(600) % 5
    c = picks(rng, 4 * X[:, [0, 0, 0, 1, 1]].T, judge, rows)
    with pytest.warns(ConfDiffWarning, match=r"groups\D*0\D+1\D+2\D*;\D*3\D+4"):
        judges = ConfDiffClassifier().fit(rows, c, X, judges=judge).judges_
    assert judges.camp.tolist() == [1, 1, 1, 2, 2]
    assert not judges.flag.any() and judges.weight.min() > 0.5


@allowing("flagged judges")
def test_a_guesser_and_one_with_a_view_of_their_own_are_told_apart():
    rng = np.random.default_rng(0)
    views = np.tile(rng.normal(0, 2, 30), (7, 1))
    views[5], views[6] = 0, rng.normal(0, 3, 30)
    rows, judge = pairs_of(rng, 30, 1_050), np.arange(1_050) % 7
    with pytest.warns(ConfDiffWarning, match="'6' answered consistently"):
        judges = rank(rows, picks(rng, views, judge, rows), judges=judge).judges
    assert judges.flag.tolist() == [""] * 5 + ["random", ""]
    assert judges.own_view.tolist() == [False] * 6 + [True]
    assert judges.weight[6] > 0.5


@allowing("own views", "low agreement")
def test_a_busy_judge_s_taste_does_not_swamp_the_rest():
    rng = np.random.default_rng(0)
    truth, rows = rng.normal(0, 1.5, 60), pairs_of(rng, 60, 3_600)
    judge = np.where(np.arange(3_600) < 600, np.arange(3_600) % 6, 6)
    views = np.tile(truth, (7, 1))
    views[6] += rng.normal(0, 2.5, 60)
    c = picks(rng, views, judge, rows)
    named, pooled = (
        spearmanr(rank(rows, c, judges=j).items.score, truth)[0] for j in (judge, None)
    )
    assert named > 0.83 > 0.75 > pooled


@allowing("own views", "camps", "low agreement")
def test_intervals_allow_for_tastes():
    held = {"named": [], "pooled": []}
    for seed in range(4):
        rng = np.random.default_rng(seed)
        truth, rows, judge = rng.normal(size=20), pairs_of(rng, 20, 2_000), np.arange(2_000) % 10
        c = picks(rng, truth + rng.normal(size=(10, 20)), judge, rows)
        # Over all judges, the log-odds of a pick are about 0.75 of the gap.
        truth = 0.75 * (truth - truth.mean())
        for name, judges in (("named", judge), ("pooled", None)):
            found = rank(rows, c, judges=judges).items
            held[name] += list((found.low < truth) & (truth < found.high))
    assert np.mean(held["named"]) > 0.88 > 0.8 > np.mean(held["pooled"])


@allowing("camps", "own views")
def test_where_tastes_differ_widely_nobody_is_turned_round():
    rng = np.random.default_rng(0)
    liking = np.r_[np.linspace(-1.5, -0.5, 10), np.linspace(0.5, 2, 20)]
    views = np.outer(liking, np.linspace(-2, 2, 9)) + rng.normal(0, 0.8, (30, 9))
    rows, judge = pairs_of(rng, 9, 2_100), np.arange(2_100) % 30
    ranking = rank(rows, picks(rng, views, judge, rows), judges=judge)
    assert not ranking.judges.flag.any()
    assert "camps" in ranking.warnings
    assert spearmanr(ranking.items.score, range(9))[0] > 0.8


@allowing("low agreement")
def test_nobody_is_flagged_on_a_handful_of_answers_and_a_discounted_busy_judge_is_named():
    rng = np.random.default_rng(0)
    views = np.outer([1, 1, 1, 1, 1, 0.17, -1], rng.normal(0, 4, 40))
    judge = np.r_[np.arange(1_500) % 5, np.full(600, 5), np.full(8, 6)]
    rows = pairs_of(rng, 40, len(judge))
    with pytest.warns(ConfDiffWarning, match="'5'.* less closely"):
        judges = rank(rows, picks(rng, views, judge, rows), judges=judge).judges
    assert not judges.flag.any()


@allowing("camps", "own views", "flagged judges", "low agreement")
def test_two_halves_of_a_real_panel_with_tastes_agree(data_dir):
    answers = pd.read_parquet(data_dir / "people/panels/judgments.parquet")
    answers = answers[answers.panel == "Spehar2016_expt2-Thr"]
    rows = pd.factorize(answers[["rejected", "chosen"]].to_numpy().ravel())[0].reshape(-1, 2)
    judge = pd.factorize(answers.judge)[0]
    with pytest.warns(ConfDiffWarning, match="Side b.*every"):
        a, b = (
            rank(rows[m], np.ones(m.sum()), judges=judge[m])
            for m in (judge % 2 == 0, judge % 2 == 1)
        )
    assert a.items.score.corr(b.items.score) > 0.3
    assert (a.judges.flag != "").mean() < 0.1
