import numpy as np
import pandas as pd
import pytest

from confdiff_jax import ConfDiffClassifier, InputError, choose_pairs
from confdiff_jax.analysis.features import Features
from confdiff_jax.analysis.latent.information import Uncertainty
from confdiff_jax.analysis.latent.model import LatentModel
from confdiff_jax.analysis.latent.prior import ScorePrior
from confdiff_jax.judgments import Judgments, pair_keys
from tests.warned import allowing


@pytest.mark.parametrize("kind", ["picks", "amounts"])
def test_a_fifth_is_random_no_pair_repeats_and_sides_are_shuffled(world, kind):
    X, posterior, rows, c = world(60, 300)
    c = np.sign(c) if kind == "picks" else c
    new, at_random = choose_pairs(X, 200, rows, c)
    assert new.shape == (200, 2) and at_random.sum() == 40
    assert 10 < at_random[:100].sum() < 30
    assert len(set(pair_keys(new)) - set(pair_keys(rows))) == 200
    assert (new[:, 0] != new[:, 1]).all()
    assert 0.38 < np.mean(np.diff(np.abs(posterior[new] - 0.5)) > 0) < 0.62
    np.testing.assert_array_equal(choose_pairs(X, 200, rows, c)[0], new)


def test_without_answers_all_are_random_and_pairs_repeat_only_when_none_is_left():
    new, at_random = choose_pairs(pd.DataFrame({"x": range(5)}), 15)
    assert at_random.all()
    assert len(set(pair_keys(new[:10]))) == 10
    rows = np.resize(new[:9], (45, 2))
    more, _ = choose_pairs(pd.DataFrame({"x": range(5)}), 12, rows, np.diff(rows)[:, 0] / 4)
    assert len(more) == 12 and pair_keys(new[9:10])[0] in pair_keys(more)


@allowing("wide prior")
def test_chosen_pairs_teach_more_than_random_ones(world):
    errors = []
    for seed in range(3):
        X, posterior, random_rows, _ = world(800, 160, slope=10, bias=-15, seed=seed)
        rng = np.random.default_rng(seed)

        def answer(rows, rng=rng, posterior=posterior):
            return np.clip(np.diff(posterior[rows])[:, 0] + rng.normal(0, 0.1, len(rows)), -1, 1)

        rows, c, at_random = np.empty((0, 2), int), [], []
        for _ in range(4):
            new, is_random = choose_pairs(X, 40, rows, c)
            rows, c, at_random = np.r_[rows, new], [*c, *answer(new)], [*at_random, *is_random]
        fits = (
            ConfDiffClassifier(model="gp").fit(rows, c, X, at_random=at_random),
            ConfDiffClassifier(model="gp").fit(random_rows, answer(random_rows), X),
        )
        errors.append([np.var(each.predict_proba(X)[:, 1] - posterior) for each in fits])
    chosen, random = np.mean(errors, axis=0)
    assert chosen < 0.7 * random


def test_the_running_updates_choose_as_recomputing_everything_does(world):
    X, _, rows, c = world(50, 60)
    features, rng = Features(np.float32((X - X.mean(0)) / X.std(0))), np.random.default_rng(0)
    fitted = LatentModel.fit(ScorePrior.of(50, features, 0), Judgments.of(rows, c))
    uncertainty, candidates = (
        Uncertainty(fitted, np.arange(50), rng),
        rng.integers(50, size=(80, 2)),
    )
    counts, expected = uncertainty._pairs_of_item + 1, []
    precision = np.eye(uncertainty._loadings.shape[1])
    for _ in range(6):
        J, noise = (
            uncertainty._gradients(candidates),
            uncertainty._noise_of(candidates, 1.0, counts),
        )
        left = [
            np.trace(uncertainty._target_gram @ np.linalg.inv(precision + np.outer(j, j) / v))
            for j, v in zip(J, noise, strict=True)
        ]
        best = next(n for n in np.argsort(left) if n not in expected)
        expected.append(best)
        precision += np.outer(J[best], J[best]) / noise[best]
        counts[candidates[best]] += 1
    assert uncertainty.best(candidates, 6).tolist() == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n": 0}, "positive whole"),
        ({"rows": [[0, 1]]}, "go together"),
        ({"items": [[1]]}, "two items"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        choose_pairs(**{"items": np.eye(4), "n": 2} | arguments)
