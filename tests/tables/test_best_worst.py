import io

import numpy as np
import pandas as pd
import pytest

from confdiff_jax import InputError
from confdiff_jax.analysis.tables import read_pairs


def read(path):
    return read_pairs(path, features_required=False)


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
