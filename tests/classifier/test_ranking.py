import io
import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import spearmanr

from confdiff_jax import ConfDiffWarning, InputError, rank


def contest(items, answers, kind="picks", seed=0):
    rng = np.random.default_rng(seed)
    truth, first = (
        rng.normal(0, 1.5 if kind == "picks" else 0.15, items),
        rng.integers(items, size=answers),
    )
    rows = np.c_[first, (first + rng.integers(1, items, size=answers)) % items]
    gaps = np.diff(truth[rows])[:, 0]
    if kind == "picks":
        return rows, np.where(rng.random(answers) < expit(gaps), 1, -1), truth
    return rows, np.clip(gaps + rng.normal(0, 0.15, answers), -1, 1), truth


@pytest.mark.filterwarnings("ignore:The comparisons fall")
@pytest.mark.parametrize("kind", ["picks", "amounts"])
@pytest.mark.parametrize(("items", "answers"), [(1_000, 4_000), (400, 12_000)])
def test_intervals_hold_the_truth(kind, items, answers):
    rows, c, truth = contest(items, answers, kind)
    ranking = rank(rows, c)
    found = ranking.items
    truth = truth[found.index] - truth[found.index].mean()
    assert ranking.answers == kind
    assert 0.9 < np.mean((found.low < truth) & (truth < found.high)) < 0.99
    assert found.comparisons.sum() == 2 * answers


def test_an_item_that_always_won_is_first_and_finite_and_only_judged_items_are_listed():
    rows, c, _ = contest(20, 300)
    rows = np.r_[rows, [[n, 99] for n in range(20)] * 2]
    found = rank(rows, np.r_[c, np.ones(40)]).items
    assert list(found) == ["score", "low", "high", "comparisons", "se"]
    assert list(found.index) == [*range(20), 99]
    assert found.score.idxmax() == 99
    assert np.isfinite(found.to_numpy()).all()


def test_scores_do_not_depend_on_the_items_numbers():
    rows = np.transpose(np.triu_indices(15, 1))
    rows, c = np.r_[rows, rows[:, ::-1]], np.repeat([1, -1], len(rows))
    expected, number = rank(rows, c).items, np.random.default_rng(0).permutation(15)
    np.testing.assert_allclose(rank(number[rows], c).items.loc[number], expected, atol=1e-6)
    assert expected.score.is_monotonic_increasing
    np.testing.assert_allclose(expected.score, -expected.score[::-1], atol=0.01)


def test_two_items_get_intervals_that_mirror_each_other():
    found = rank([[0, 1]] * 10, [1] * 7 + [-1] * 3).items
    assert (found.low[0], found.high[0]) == pytest.approx((-found.high[1], -found.low[1]), abs=1e-4)
    assert found.low[1] < 0 < found.score[1]


@pytest.mark.parametrize(("answer", "message"), [(0, r"\btie\b"), (1, "Side b.*every")])
def test_answers_that_are_all_alike_draw_a_warning(answer, message):
    rows, _, _ = contest(10, 60)
    with pytest.warns(ConfDiffWarning, match=message):
        found = rank(rows, np.full(60, answer)).items
    assert (found.low + 0.01 < found.high).all()


@pytest.mark.parametrize("items", [2, 5])
def test_judges_who_answer_once_are_as_good_as_unnamed_ones(items):
    rows, c, _ = contest(items, 300)
    named, unnamed = (rank(rows, c, judges=judges).items for judges in (np.arange(300), None))
    np.testing.assert_allclose(named, unnamed, atol=0.1)


def test_unconnected_groups_are_named():
    rows, c, _ = contest(10, 100)
    with pytest.warns(ConfDiffWarning, match="2 unconnected groups"):
        ranking = rank(np.r_[rows, rows + 10], np.r_[c, c])
    assert ranking.groups.tolist() == [0] * 10 + [1] * 10


@pytest.mark.filterwarnings("ignore:The comparisons fall")
def test_features_help_items_with_few_answers():
    rows, c, truth = contest(400, 600)
    X = np.c_[truth, truth] + np.random.default_rng(1).normal(size=(400, 2))
    alone, helped = (rank(rows, c, items).items for items in (None, X))
    before, after = (spearmanr(r.score, truth[r.index]).statistic for r in (alone, helped))
    assert after > before + 0.15
    assert (helped.high - helped.low).mean() < (alone.high - alone.low).mean()


@pytest.mark.parametrize(
    ("rows", "c", "message"),
    [
        ([[0, -1]], [1], "no row -1"),
        ([[0, 0]], [0], "two different items"),
        ([[0, 1]], [2], "-1 to 1"),
    ],
)
def test_bad_arguments_are_named(rows, c, message):
    with pytest.raises(InputError, match=message):
        rank(rows, c)


def test_the_command_ranks_several_sheets_of_ids_best_first(confdiff, tmp_path):
    rows, c, truth = contest(30, 900)
    ids = np.array(["007", "=SUM(A1)", *(f"t{n}" for n in range(28))])
    pairs = pd.DataFrame({"item_a": ids[rows[:, 0]], "item_b": ids[rows[:, 1]], "diff": c})
    for name, part in zip(
        ("ann", "bo", "cy"), (pairs[:300], pairs[300:600], pairs[600:]), strict=True
    ):
        part.assign(diff=-part["diff"] if name == "cy" else part["diff"]).to_csv(
            f"{name}.csv", index=False
        )
    result = confdiff("rank ann.csv bo.csv cy.csv")
    table = pd.read_csv(io.StringIO(result.stdout), dtype={"id": str})
    assert list(table) == ["id", "score", "low", "high", "comparisons", "se"]
    assert table.score.is_monotonic_decreasing
    assert {"007", "'=SUM(A1)"} < set(table.id)
    assert spearmanr(table.score, pd.Series(truth, ids)[table.id.str.lstrip("'")]).statistic > 0.9
    assert "taken as picks" in result.stderr
    assert re.search("'cy'[^'.]*backwards", result.stderr)

    confdiff("rank ann.csv --out ranks.xlsx")
    confdiff("rank ann.csv --out ranks.xlsx")
    assert "not replaced" in confdiff("rank ann.csv --out bo.csv", code=2).stderr
