"""A count stands for a repeated row, and a weight only says how much an answer matters."""

import numpy as np
import pandas as pd
import pytest

from confdiff_jax import ConfDiffClassifier, rank
from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import Options, read_items, read_pairs

TALLY = "winner,loser,weight\nx,y,7\ny,x,3\ny,z,6\nz,y,2\nx,z,9\n"


def read(path, items=None, **flags):
    return read_pairs(path, items, Options(**flags), features_required=False)


@pytest.mark.parametrize(
    "lines",
    [
        ["item_a,item_b,diff,judge", "x,y,1,ann", "w,x,1,cy", "y,z,0,bo", "x,z,-1,bo"],
        ["id,rating,judge", "x,1,ann", "w,5,cy", "y,4,ann", "x,2,ann"],
        ["item1,item2,item3,best,worst", "x,y,z,x,z", "w,x,y,w,x", "x,y,z,y,x", "y,z,v,v,z"],
        ["item1,item2,rank1,rank2", "x,y,1,2", "w,x,2,1", "y,z,1,1", "z,x,2,1"],
    ],
    ids=["pairs", "ratings", "best and worst", "ranked sets"],
)
def test_a_count_is_the_same_as_repeating_the_row(file, lines):
    counts = [3, 0, 2, 1]
    counted = "\n".join(f"{line},{n}" for line, n in zip(lines, ["count", *counts], strict=True))
    repeated = read(file("\n".join(np.repeat(lines, [1, *counts])), "repeated.csv"))
    renamed = file(counted.replace("count", "votes"), "votes.csv")
    for found in (read(file(counted)), read(renamed, col_count="votes")):
        assert found.items.ids.tolist() == repeated.items.ids.tolist()
        ours, theirs = found.judgments, repeated.judgments
        assert (ours.count_given(), ours.judge_names) == (6, theirs.judge_names)
        for name in ("rows", "answer", "judge", "weight", "given"):
            np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name))
        assert set(ours.source_row) <= {2, 4, 5}


@pytest.mark.filterwarnings("ignore::confdiff_jax.ConfDiffWarning")
def test_counts_in_python_are_the_same_as_repeating_the_pairs():
    rng = np.random.default_rng(0)
    X, rows, counts = rng.normal(size=(30, 2)), rng.integers(30, size=(60, 2)), np.arange(60) % 4
    c, judges = np.sign(np.diff(X[rows, 0])[:, 0]), rng.choice(["ann", "bo"], 60)
    each = np.repeat(np.arange(60), counts)
    pd.testing.assert_frame_equal(
        rank(rows, c, judges=judges, counts=counts).items,
        rank(rows[each], c[each], judges=judges[each]).items,
    )


@pytest.mark.filterwarnings("ignore::confdiff_jax.ConfDiffWarning")
def test_a_fit_counts_every_answer_and_its_report_lists_a_doubtful_row_once(tmp_path):
    rows, counts = np.transpose(np.triu_indices(12, 1)).tolist(), [8] * 66 + [3]
    X, c = np.sort(np.random.default_rng(0).normal(size=(12, 2)), axis=0), [1] * 66 + [-1]
    fitted = ConfDiffClassifier(model="gp").fit([*rows, [0, 11]], c, X, counts=counts)
    assert fitted.summary_["answers_given"] == sum(counts)
    fitted.write_report(tmp_path / "r.html", pair_names=["usual"] * 66 + ["the slip"])
    assert (tmp_path / "r.html").read_text().count("the slip") == 1


@pytest.mark.parametrize("count", ["1.5", "-1", "", "5000000", "1e300"])
def test_an_impossible_count_is_refused(file, count):
    with pytest.raises(InputError, match=r"t\.csv.*'count'"):
        read(file(f"winner,loser,count\nx,y,2\ny,z,{count}\n"))
    with pytest.raises(InputError, match="counts"):
        rank([[0, 1], [1, 2]], [1, 1], counts=[2, float(count or "nan")])


def test_the_limit_is_on_all_the_files_together(file):
    paths = [file("winner,loser,count\nx,y,3000000\n", name) for name in ("a.csv", "b.csv")]
    with pytest.raises(InputError, match="5,000,000"):
        read(paths)


def test_an_item_s_feature_named_count_is_not_taken_for_one(file):
    path = file("id,rating,count\nx,1,40\ny,4,7\nx,2,40\n")
    with pytest.raises(InputError, match=r"(?s)--col-count count.*--kind count=number"):
        read(path)
    assert read(path, col_count="count").judgments.count_given() == 87
    as_feature = read(path, features=["count"])
    assert (as_feature.judgments.count_given(), list(as_feature.items.features)) == (3, ["count"])

    items = read_items(file("id,count\nx,40\ny,7\n", "items.csv"))
    both = read(file("winner,loser,count\nx,y,5\n"), items, features=["count"])
    assert (len(both.judgments), both.items.features["count"].tolist()) == (5, [40, 7])


def test_the_weights_of_a_tally_are_counts_unless_a_flag_says_otherwise(file):
    found = read(file(TALLY))
    assert (len(found.judgments), set(found.judgments.weight)) == (27, {1})
    assert any("--col-weight weight" in notice for notice in found.notices)
    assert read(file(TALLY), col_weight="weight").judgments.weight.tolist() == [7, 3, 6, 2, 9]


@pytest.mark.parametrize(
    "text",
    [
        TALLY.replace("7", "7.5"),
        TALLY + "x,y,1\n",
        "winner,loser,weight\nx,y,7\ny,x,3\ny,z,6\nx,z,9\n",
        "winner,loser,judge,weight\nx,y,expert,3\ny,x,novice,1\n",
        "item_a,item_b,diff,weight\nx,y,0.8,3\nx,y,0.5,1\n",
    ],
    ids=["a fraction", "an outcome twice", "mostly one outcome", "by judge", "two amounts"],
)
def test_other_weights_stay_weights(file, text):
    assert len(read(file(text)).judgments) == text.count("\n") - 1
