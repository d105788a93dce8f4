"""Sets of items, ranked or with the best and the worst named, from the file to the intervals."""

import dataclasses
import io
import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata

from confdiff_jax import ConfDiffClassifier, InputError
from confdiff_jax.analysis.latent.likelihoods import likelihood_for
from confdiff_jax.analysis.tables import Options, limits, read_pairs

RANKED = "item1,item2,item3,rank1,rank2,rank3"


def read(path, **flags):
    return read_pairs(path, None, Options(**flags), features_required=False)


def outcomes(found):
    """Returns each set's pairs, as (ahead, behind), or for a tie as a frozenset."""
    answers, by_set = found.judgments, {}
    ids = np.array(found.items.ids.tolist())[answers.rows].tolist()
    for number, (a, b), c in zip(answers.source_numbers(), ids, answers.answer, strict=True):
        by_set.setdefault(number, set()).add({1: (b, a), -1: (a, b), 0: frozenset((a, b))}[c])
    return list(by_set.values())


def ranked_table(truth, count, size, rng, step=1e-9):
    """Returns sets that are ranked with Gumbel noise, once that is rounded to this `step`."""
    shown = np.argsort(rng.random((count, len(truth))))[:, :size]
    seen = (truth[shown] + rng.gumbel(size=shown.shape)) / step + rng.random((count, 1))
    names = [f"{stem}{n + 1}" for stem in ("item", "rank") for n in range(size)]
    ranks = rankdata(-np.floor(seen), "min", axis=1).astype(int)
    return pd.DataFrame(np.c_[shown, ranks], columns=names)


@pytest.mark.parametrize(
    "header", ["item1,item2,item3,item4,best,worst", "Item1,Item2,Item3,Item4,BestItem,WorstItem"]
)
def test_a_set_gives_the_pairs_that_it_implies(file, header):
    items, answers, _ = read(
        file(f"{header},judge\n007,7,c,d,7,d,ann\na,b,c,d,,,ann\na,b,c,,c,a,bo\n")
    )
    ids = np.array(items.ids.tolist())[answers.rows]
    found = {(row, *pair) for row, pair in zip(answers.source_row, ids, strict=True)}
    first = {(2, "007", "7"), (2, "c", "7"), (2, "d", "7"), (2, "d", "007"), (2, "d", "c")}
    assert found == first | {(4, "a", "c"), (4, "b", "c"), (4, "a", "b")}
    assert (answers.answer == 1).all() and answers.judge_names == ("ann", "bo")


@pytest.mark.parametrize(
    ("choices", "message"),
    [("z,a", "'z'.* set"), ("a,a", "both the best"), ("a,", "blank")],
)
def test_an_impossible_choice_is_located(file, choices, message):
    with pytest.raises(InputError, match=f"row 2.*{message}"):
        read(file(f"item1,item2,item3,best,worst\na,b,c,{choices}\n"))


def test_a_set_counts_as_one_answer_so_that_intervals_hold(confdiff):
    rng = np.random.default_rng(0)
    truth, sets = (
        rng.normal(0, 0.6, 300),
        np.array([rng.choice(300, 4, replace=False) for _ in range(3_000)]),
    )
    halves = []
    for half in np.split(sets, 2):
        order = np.take_along_axis(half, np.argsort(truth[half] + rng.normal(size=half.shape)), 1)
        table = pd.DataFrame(half, columns=[f"item{n}" for n in range(1, 5)])
        table.assign(best=order[:, -1], worst=order[:, 0]).to_csv("sets.csv", index=False)
        halves.append(
            pd.read_csv(io.StringIO(confdiff("rank sets.csv").stdout), index_col="id").sort_index()
        )
    a, b = halves
    assert (
        0.92
        < np.mean(abs(a.score - b.score) < np.hypot(a.high - a.score, b.high - b.score))
        < 0.995
    )
    assert np.corrcoef(halves[0].score, truth)[0, 1] > 0.85


@pytest.mark.parametrize(
    "header", [RANKED, "entry1Id,entry2Id,entry3Id,entry1rank,entry2rank,entry3rank"]
)
def test_ranked_sets_give_their_pairs_and_ties(file, header):
    rows = "007,7,c,2,1,2,ann,1\na,b,c,,,,ann,1\n,b,c,,2,1,bo,3\na,b,c,1,1,1,bo,1\n"
    found = read(path := file(f"{header},judge,weight\n{rows}"))
    assert outcomes(found) == [
        {("7", "007"), ("7", "c"), frozenset(["007", "c"])},
        {("c", "b")},
        set(map(frozenset, ["ab", "ac", "bc"])),
    ]
    answers = found.judgments
    assert (answers.kind, answers.form, answers.count_given()) == ("picks", "sets", 3)
    assert answers.judge.tolist() == [0, 0, 0, 1, 1, 1, 1]
    assert answers.weight.tolist() == [1, 1, 1, 3, 1, 1, 1]
    assert outcomes(read(path, reverse=True))[1] == {("b", "c")}


def test_a_rank_goes_with_the_item_of_its_number(file):
    found = read(file("rank2,item1,rank1,item2,plan_a,plan_b\n1,x,2,y,p,q\n"))
    assert outcomes(found) == [{("y", "x")}]


@pytest.mark.parametrize(
    ("row", "column"),
    [
        ("a,b,,1,2,3", "rank3"),
        ("a,b,a,1,2,3", "item3"),
        ("a,b,c,1,top,3", "rank2"),
        ("a,b,c,1,0,2", "rank2"),
        ("a,b,c,1,,2", "item2"),
        (",b,,,1,", "item2"),
    ],
    ids=["no item", "an item twice", "text", "zero", "no rank", "one item"],
)
def test_a_bad_ranked_set_is_located(file, row, column):
    with pytest.raises(InputError, match=f"row 3, column '{column}'"):
        read(file(f"{RANKED}\na,b,c,1,2,3\n{row}\n"))


@pytest.mark.parametrize(
    ("content", "named"),
    [("item1,item2,item3,rank1,rank2\na,b,c,1,2\n", "rank3"), (f"{RANKED}\na,b,c,,,\n", "0 of 1")],
)
def test_a_file_that_lacks_ranks_is_refused(file, content, named):
    with pytest.raises(InputError, match=named):
        read(file(content))


def test_too_many_pairs_in_sets_are_refused(file, monkeypatch):
    monkeypatch.setattr(limits, "PAIRS_IN_SETS", limits.PAIRS_IN_SETS._replace(most=5))
    with pytest.raises(InputError, match="limit of 5"):
        read(file(f"{RANKED}\na,b,c,1,2,3\na,b,c,3,2,1\n"))


def test_two_players_places_in_a_league_are_not_the_answer(file):
    games = "\nx,y,1,20,y\ny,z,20,7,y\nz,w,7,3,z\n"
    assert read(file(f"item1,item2,rank1,rank2,winner{games}")).judgments.form == "pairs"
    with pytest.raises(InputError, match="--col-diff won"):
        read(file(f"item1,item2,rank1,rank2,won{games}"))


def test_pairs_with_a_column_of_rankings_are_the_same_sets(file):
    # The judges' numbers for their rankings overlap, and most pairs are ties.
    pairs = ["a,b,0,1,ann", "b,c,0,1,ann", "c,a,0,1,ann", "a,b,1,1,bo", "d,b,0,1,bo", "d,a,-1,1,bo"]

    def of(rows, **flags):
        return read(file("\n".join(["item_a,item_b,diff,ranking,judge", *rows])), scale=1, **flags)

    whole = read(file(f"{RANKED}\na,b,c,1,1,1\na,b,d,2,1,1\n", "sets.csv"))
    assert outcomes(of(pairs)) == outcomes(whole) and of(pairs).judgments.kind == "picks"
    assert of(pairs, ignore=["ranking"]).judgments.form == "pairs"
    for last in ([], ["d,a,1,1,bo"], ["b,a,-1,1,bo"], ["d,a,-0.5,1,bo"]):
        assert of(pairs[:-1] + last).judgments.form == "pairs"


@pytest.mark.parametrize("ranks", [(1, 2), (1, 2, 3, 4, 5), (1, 1, 2, 3, 3), (1, 2, 2, 2, 3)])
def test_the_design_effect_is_that_over_all_orders_of_like_items(file, ranks):
    names = [f"{stem}{n + 1}" for stem in ("item", "rank") for n in range(len(ranks))]
    orders = np.array(list(itertools.permutations(ranks)))
    table = pd.DataFrame([[*"abcde"[: len(ranks)], *order] for order in orders], columns=names)
    leads = np.sign(orders[:, 1:] - orders[:, :1])  # The first item's.
    found = read(file(table.to_csv(index=False))).judgments.design_effects()
    np.testing.assert_allclose(found, leads.sum(axis=1).var() / leads.var(axis=0).sum(), 1e-6)


@pytest.mark.parametrize("shape", ["whole", "ties", "some pairs lost", "items merged"])
@pytest.mark.parametrize("spread", [0.3, 3.0])
def test_the_curvature_is_the_variance_of_the_slope(file, shape, spread):
    rng = np.random.default_rng(0)
    truth = np.tile(rng.normal(0, spread, 20), 2)
    table = ranked_table(truth, 600, 8, rng, 2.0 if shape == "ties" else 1e-9)
    items, answers, _ = read(file(table.to_csv(index=False)))
    answers = answers.renumbered(np.array(items.ids, int) % (20 if shape == "items merged" else 40))
    is_kept = rng.random(len(answers)) < (0.6 if shape == "some pairs lost" else 1)
    answers = answers.take(is_kept & (np.diff(answers.rows)[:, 0] != 0)).with_unit_weights()
    gaps = np.diff(truth[answers.rows])[:, 0]
    likelihood = likelihood_for(answers, as_probabilities=False).tuned(gaps, 0)
    slope, curvature = likelihood.derivatives(gaps)
    by_set = np.zeros((600, 40))
    np.add.at(by_set, (answers.given, answers.rows), np.outer(slope, [-1, 1]))
    assert 0.8 < np.sum(by_set**2) / (2 * curvature.sum()) < 1.2
    rise = likelihood.loss(gaps + 1e-4 * slope) - likelihood.loss(gaps - 1e-4 * slope)
    assert rise / 2e-4 == pytest.approx(slope @ slope, rel=1e-3)
    held_out = dataclasses.replace(likelihood, weight=0 * likelihood.weight)
    assert not np.any(held_out.derivatives(gaps))


def test_ranked_sets_give_log_odds_whose_intervals_hold(confdiff):
    rng = np.random.default_rng(0)
    truth = rng.normal(0, 1.2, 200)
    table = ranked_table(truth, 400, 10, rng)
    table.to_csv("sets.csv", index=False)
    found = pd.read_csv(io.StringIO(confdiff("rank sets.csv").stdout), index_col="id").sort_index()
    true = truth - truth.mean()
    assert 0.9 < np.mean((found.low < true) & (true < found.high)) < 0.99
    assert np.polyfit(found.score, true, 1)[0] == pytest.approx(1, abs=0.07)
    assert found.comparisons.tolist() == np.bincount(table.iloc[:, :10].values.ravel()).tolist()


def test_a_classifier_learns_from_ranked_sets_and_counts_them(confdiff):
    rng = np.random.default_rng(0)
    x = rng.normal(size=60)
    pd.DataFrame({"id": range(60), "x": x}).to_csv("items.csv", index=False)
    ranked_table(2 * x, 70, 5, rng, step=2.0).to_csv("sets.csv", index=False)
    confdiff("fit sets.csv --items items.csv --prior 0.5 --out m.confdiff")
    fitted = ConfDiffClassifier.load("m.confdiff")
    assert (fitted.summary_["form"], fitted.summary_["answers_given"]) == ("sets", 70)
    assert np.corrcoef(fitted.decision_function(pd.DataFrame({"x": x})), x)[0, 1] > 0.95
