"""A warning or a figure must be true of the data that it appears beside."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binomtest

from confdiff_jax import ConfDiffClassifier
from confdiff_jax.analysis.fitting.assessment.claims import share
from confdiff_jax.held_out.quality import assess
from confdiff_jax.held_out.scores import HeldOutScores
from confdiff_jax.judgments import Judgments
from tests.warned import allowing


def assessed(score_of, answer_of=lambda c: c, *, count=3_000, prior=None):
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 6, (count, 2))
    c = answer_of(np.diff(expit(logits))[:, 0])
    answers = Judgments.of(np.arange(2 * count).reshape(-1, 2), c, kind="amounts")
    return assess(HeldOutScores(answers, score_of(logits, rng)), prior)


@pytest.mark.parametrize("offset", [-4, -1, 0, 3])
def test_the_estimated_prior_lies_inside_its_interval(offset):
    quality = assessed(lambda logits, rng: logits + offset)
    assert quality.prior_interval[0] <= quality.prior <= quality.prior_interval[1]
    assert quality.prior == pytest.approx(0.5, abs=0.06)


def test_only_small_answers_are_called_small():
    weak = assessed(lambda logits, rng: (logits + rng.normal(0, 25, logits.shape)) / 100, prior=0.5)
    assert weak.learned and "small differences" not in weak.warnings
    timid = assessed(lambda logits, rng: np.tanh(logits) * 0.8, lambda c: 0.4 * c, prior=0.5)
    assert "span only 40%" in timid.warnings["small differences"]


def test_a_ranking_stands_only_if_its_interval_does():
    def mostly_ties(c):
        return np.where(np.arange(len(c)) < 4, c, 0)

    answers = Judgments.of(np.arange(80).reshape(-1, 2), mostly_ties(np.ones(40)), kind="amounts")
    scores = np.c_[np.full(40, -4), np.where(np.arange(40) < 4, 4, -4)]
    quality = assess(HeldOutScores(answers, scores), None)
    assert quality.agreement.low < 0.5
    assert not any("ranking stands" in text for text in quality.warnings.values())
    assert (
        "ranking stands"
        in assessed(lambda logits, rng: logits / 20, lambda c: c / 4).warnings["wide prior"]
    )


@allowing("no signal", "few pairs", "no cut")
def test_repeats_neither_look_sorted_nor_hide_how_few_the_pairs_are(world):
    X, _, rows, c = world(pairs=60)
    c[:38], c[38:] = np.abs(c[:38]), -np.abs(c[38:])  # As lopsided as chance often is.
    found = ConfDiffClassifier().fit(np.tile(rows, (10, 1)), np.tile(c, 10), X).summary_["warnings"]
    assert "sorted pairs" not in found
    assert found["few pairs"].startswith("60 different pairs")


def test_good_data_draw_no_warning(world):
    X, _, rows, c = world(slope=8)
    assert ConfDiffClassifier().fit(rows, c, X).summary_["warnings"] == {}


@allowing("no signal", "no cut", "signs only")
def test_noise_is_seldom_taken_for_signal_although_the_kernels_were_tuned_on_it():
    claims = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        rows, c = rng.integers(60, size=(120, 2)), rng.choice([-1, 1], 120)
        claims.append(
            ConfDiffClassifier().fit(rows, c, rng.normal(size=(60, 5))).summary_["learned"]
        )
    assert sum(claims) <= 1


@pytest.mark.parametrize(("hits", "count"), [(0, 5), (7, 20), (50, 50)])
def test_a_share_has_wilson_s_interval(hits, count):
    expected = binomtest(hits, count).proportion_ci(method="wilson")
    assert share(np.arange(count) < hits) == pytest.approx((hits / count, *expected))
