"""What is said of a model judge is true of its own answers."""

import json

import numpy as np
import pandas as pd
import pytest


def checked(confdiff, rows, peoples, models):
    """Ranks people's and a model's answers to the same pairs."""
    pairs = pd.DataFrame(rows, columns=["item_a", "item_b"])
    both = [pairs.assign(diff=peoples, judge="ann"), pairs.assign(diff=models, judge="m")]
    pd.concat(both).to_csv("pairs.csv", index=False)
    found = json.loads(confdiff("rank pairs.csv --model-judge m --json").stdout)
    return found, found["model_judge_checks"][0]


@pytest.mark.parametrize("lean", [0, 2])
def test_agreement_is_that_of_its_answers_and_a_lean_draws_a_warning(lean, confdiff):
    rng = np.random.default_rng(0)
    rows = rng.permuted(rng.permutation(np.transpose(np.triu_indices(40, 1)))[:500], axis=1)
    gaps = np.diff(rng.normal(size=40)[rows])[:, 0]
    peoples, models = np.sign(gaps + rng.normal(size=(2, 500)) + [[0], [lean]])
    found, check = checked(confdiff, rows, peoples, models)
    assert check["agreement"]["value"] == pytest.approx(np.mean(peoples == models))
    assert check["ranking_agreement"]["value"] > check["agreement"]["value"]
    assert ("model leans" in found["warnings"]) == bool(lean)


@pytest.mark.parametrize(("agreement", "least", "most"), [(0.58, 0, 25), (0.9, 150, 400)])
def test_on_unlinked_pairs_its_worth_follows_its_agreement(agreement, least, most, confdiff):
    peoples = np.random.default_rng(0).choice([-1, 1], 400)
    models = np.where(np.arange(400) < 400 * agreement, peoples, -peoples)
    _, check = checked(confdiff, np.arange(800).reshape(-1, 2), peoples, models)
    assert least < check["worth_in_answers"] < most
    assert check["is_worth_using"] == bool(least)
