import numpy as np
import pytest
from scipy.special import expit

from confdiff_jax import ConfDiffClassifier, ConfDiffWarning, metrics, rank
from confdiff_jax.analysis.fitting.assessment.judges import judge_agreement
from confdiff_jax.judgments import Judgments
from tests.warned import allowing

NAMES = np.array(["ann", "bo", "cy", "di", "ed", "flo", "guess", "wrong", "right"])
FLAGS = {"guess": "random", "wrong": "reversed", "right": "one-sided"}


def spoiled(c, kind, seed=0):
    rng = np.random.default_rng(seed)
    judges, c = rng.choice(NAMES, len(c)), c + rng.normal(0, 0.1, len(c))
    c = np.select(
        [judges == "guess", judges == "wrong", judges == "right"], [rng.permutation(c), -c, 1], c
    )
    return (np.sign(c) if kind == "picks" else np.clip(c, -1, 1)), judges


@pytest.mark.parametrize("kind", ["picks", "amounts"])
@pytest.mark.parametrize(
    "settings",
    [{}, {"model": "linear", "epochs": 30, "learning_rate": 0.2}],
    ids=["default", "network"],
)
@allowing("signs only", "flagged judges", "grades")
def test_bad_judges_are_flagged_and_do_no_harm(world, kind, settings):
    X, posterior, rows, c = world(300, 900, slope=8, bias=-2)
    c, judges = spoiled(c, kind)
    with pytest.warns(ConfDiffWarning, match="'wrong'[^'.]*backwards"):
        told = ConfDiffClassifier(prior=0.4, **settings).fit(rows, c, X, judges=judges)
    assert told.judges_.flag.to_dict() == {name: FLAGS.get(name, "") for name in NAMES}
    assert list(told.judges_)[:6] == [
        "answers",
        "agreement",
        "scale",
        "side_bias",
        "weight",
        "flag",
    ]
    assert told.judges_.answers.sum() == 900
    assert told.judges_.scale["wrong"] == pytest.approx(-1, abs=0.25)
    assert told.judges_.side_bias["right"] > 0.8
    assert told.judges_.weight[["guess", "right"]].max() < 0.1
    if kind == "amounts":
        pooled = ConfDiffClassifier(prior=0.4, **settings).fit(rows, c, X)
        errors = [np.abs(each.predict_proba(X)[:, 1] - posterior).mean() for each in (told, pooled)]
        assert errors[0] < errors[1] / 2
        truth = np.where(told.predict(X), posterior, 1 - posterior).mean()
        assert told.summary_["accuracy"]["value"] == pytest.approx(truth, abs=0.04)
        assert pooled.summary_["accuracy"] is None


@allowing("low agreement")
def test_a_cautious_judge_is_rescaled_and_not_flagged(world):
    _, _, rows, c = world(100, 1_200)
    judge = np.arange(1_200) % 6
    c = (0.6 * c + np.random.default_rng(0).normal(0, 0.1, 1_200)) * np.where(judge == 0, 0.35, 1)
    judges = rank(rows, c, judges=judge).judges
    assert not judges.flag.any()
    assert judges.scale[0] / judges.scale[1] == pytest.approx(0.35, abs=0.08)


@pytest.mark.parametrize("everyone", [True, False])
@allowing("sorted pairs")
def test_a_judge_who_lists_the_winner_second_is_not_one_sided(world, everyone):
    _, _, rows, c = world(100, 900)
    judge = np.arange(900) % 6
    swap = (c < 0) & (everyone | (judge == 0))
    rows, c = np.where(swap[:, None], rows[:, ::-1], rows), np.where(swap, -c, c)
    judges = rank(rows, np.sign(c), judges=judge).judges
    assert not judges.flag.any()
    assert judges.weight.min() > 0.7


@pytest.mark.parametrize("judges", [["ann"] * 400, range(400), [None, "", np.nan, "bo"] * 100])
@allowing("wide prior")
def test_one_judge_or_one_for_each_answer_changes_next_to_nothing(world, judges):
    X, _, rows, c = world()
    c = np.clip(c + np.random.default_rng(0).normal(0, 0.2, 400), -1, 1)
    plain, told = (ConfDiffClassifier(model="gp").fit(rows, c, X, judges=j) for j in (None, judges))
    assert np.std(told.predict_proba(X)[:, 1] - plain.predict_proba(X)[:, 1]) < 0.04
    assert (told.judges_.flag != "").mean() < 0.02
    assert plain.judges_.empty


@allowing("no signal", "no cut")
def test_no_judge_is_flagged_where_nothing_can_be_learned(world):
    X, _, rows, _ = world()
    noise = np.random.default_rng(0).choice([-1, 1], 400)
    classifier = ConfDiffClassifier().fit(rows, noise, X, judges=np.arange(400) % 5)
    assert not classifier.summary_["learned"]
    assert not classifier.judges_.flag.any()


def test_intervals_allow_for_answers_that_share_a_judge():
    rng, held = np.random.default_rng(0), {"told": [], "not told": []}
    for _ in range(100):
        judge, gaps = np.arange(2_000) % 20, np.ones(2_000)
        c = np.where(rng.random(2_000) < expit(rng.normal(0, 1, 20))[judge], 1, -1)
        for name, judges in (("told", judge), ("not told", None)):
            found = metrics.agreement(0 * gaps, gaps, c, judges=judges)
            held[name].append(found.low < 0.5 < found.high)
    assert np.mean(held["told"]) >= 0.88
    assert np.mean(held["not told"]) < 0.6


def test_the_judges_agreement_is_that_of_every_two_answers_by_different_judges():
    rng = np.random.default_rng(0)
    pair, judge = np.repeat(np.arange(40), 3), rng.integers(4, size=120)
    c = rng.choice([-1, 1], 120, p=[0.2, 0.8])
    by_pair = [
        [c[i] == c[j] for i in own for j in own if judge[i] != judge[j]]
        for own in np.arange(120).reshape(40, 3)
    ]
    expected = np.mean([np.mean(each) for each in by_pair if each])
    swap, rows = rng.random(120) < 0.5, np.c_[2 * pair, 2 * pair + 1]
    rows, c = np.where(swap[:, None], rows[:, ::-1], rows), np.where(swap, -c, c)
    answers = Judgments.of(rows, c, judge=judge, judge_names=tuple("abcd"))
    assert judge_agreement(answers).value == pytest.approx(expected)
    assert judge_agreement(answers.take(slice(None, None, 3))) is None


@pytest.mark.parametrize(("busy", "others"), [(400, 5), (600, 2)])
@allowing("flagged judges")
def test_a_busy_reversed_judge_does_not_outvote_the_rest(world, busy, others):
    _, posterior, rows, c = world(60, 900)
    judge = np.where(np.arange(900) < busy, 0, 1 + np.arange(900) % others)
    ranking = rank(rows, np.where(judge == 0, -1, 1) * np.sign(c), judges=judge)
    assert ranking.judges.flag.tolist() == ["reversed"] + [""] * others
    assert np.corrcoef(ranking.items.score, posterior)[0, 1] > 0.8


@allowing("no signal")
def test_two_judges_who_oppose_each_other_are_told_so(world):
    X, _, rows, c = world(pairs=100)
    with pytest.warns(ConfDiffWarning, match="opposite orders"):
        ConfDiffClassifier().fit(np.r_[rows, rows], np.r_[c, -c], X, judges=np.arange(200) // 100)
