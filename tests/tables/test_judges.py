"""Who answered, in which file, and whether the answers are picks, amounts or ratings."""

import numpy as np
import pandas as pd
import pytest

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import (
    Options,
    holds_pairs,
    numbers,
    read_items,
    read_pairs,
)
from confdiff_jax.analysis.tables.records import ratings


@pytest.fixture
def items(file):
    return read_items(file("id,age\np,30\nq,40\nr,50\n", "items.csv"))


def judges(judgments):
    return [judgments.judge_names[j] if j >= 0 else None for j in judgments.judge]


@pytest.mark.parametrize(
    "name", ["judge", "Rater", "WorkerId", "annotator_id", "observer", "Participant ID", "who"]
)
def test_a_judge_is_recorded_and_is_no_feature(file, name):
    path = file(f"x_a,x_b,diff,{name}\n1,2,1,007\n1,3,-1,\n2,3,1,7\n2,1,1,007\n")
    items, judgments, _ = read_pairs(
        path, None, Options(col_judge="who" if name == "who" else None)
    )
    assert judges(judgments) == ["007", None, "7", "007"]
    assert list(items.features) == ["x"]


def test_the_kind_is_inferred_unless_the_layout_or_a_flag_settles_it(file):
    def read(content, **options):
        judgments = read_pairs(file(content), None, Options(**options)).judgments
        return judgments.kind, judgments.answer.tolist()

    assert read("x_a,x_b,diff\n1,2,.5\n1,3,-1\n") == ("amounts", [0.5, -1])
    assert read("x_a,x_b,diff\n1,2,.5\n1,3,-1\n", answers="picks") == ("picks", [1, -1])
    assert read("x_a,x_b,diff\n1,2,1\n1,3,-1\n", answers="amounts") == ("amounts", [1, -1])
    assert read("x_a,x_b,winner\n1,2,tie\n1,3,tie\n2,3,a\n") == ("picks", [0, 0, -1])


def test_at_random_is_recorded_and_is_no_feature(file):
    items, judgments, _ = read_pairs(file("x_a,x_b,diff,at_random\n1,2,1,yes\n1,3,1,0\n2,3,1,\n"))
    assert (judgments.at_random.tolist(), list(items.features)) == ([True, False, True], ["x"])


def test_each_of_several_files_stands_for_its_judge(file, items):
    paths = [
        file("item_a,item_b,diff,note\np,q,1,hard\n", "ann.csv"),
        file("item_a,item_b,diff\np,q,\n", "not started.csv"),
        file("Diff,Item B,Item A\n,p,q\n0.5,r,q\n", "bo.csv"),
        file("item_a,item_b,diff,judge\nr,p,-1,Ann\n", "more.csv"),
    ]
    _, judgments, notices = read_pairs(paths, items, Options(ignore=["note"]))
    assert judgments.rows.tolist() == [[0, 1], [1, 2], [2, 0]]
    assert (judges(judgments), judgments.kind) == (["ann", "bo", "ann"], "amounts")
    assert judgments.where(1) == f"{paths[2]}, row 3"
    assert any("judges" in notice and "'ann', 'bo'" in notice for notice in notices)


def test_inline_items_are_shared_between_files_with_their_own_decimal_marks(file):
    paths = [
        file('x_a,x_b,diff\n"1,200.5",2,1\n"1,500",2,1\n', "a.csv"),
        file("x_b;diff;x_a\n2;0,5;1.500\n", "b.csv"),
    ]
    items, judgments, _ = read_pairs(paths)
    assert numbers.parse(items.features["x"]).tolist() == [1200.5, 1500, 2]
    assert judgments.rows.tolist() == [[0, 2], [1, 2], [1, 2]]


def test_a_bad_cell_is_traced_to_its_own_file(file):
    paths = [file("x_a,x_b,diff\n1,2,1\n", "a.csv"), file("x_a,x_b,diff\n3,oops,1\n", "b.csv")]
    with pytest.raises(InputError, match=r"b\.csv, row 2, column 'x_b'"):
        numbers.parse(read_pairs(paths).items.features["x"])


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ("x_a,x_b,z_a,z_b,diff\n1,2,3,4,1\n", r"a\.csv.*b\.csv.*'z'.*--ignore"),
        ("x,rating\n1,2\n", r"a\.csv.*b\.csv.*ratings"),
        (None, "given twice"),
    ],
)
def test_files_that_do_not_go_together_are_refused(file, other, message):
    first = file("x_a,x_b,diff\n1,2,1\n", "a.csv")
    with pytest.raises(InputError, match=message):
        read_pairs([first, file(other, "b.csv") if other else first])


@pytest.mark.parametrize(
    "content",
    [
        "item_a,item_b,diff,prompt\nNew York,Oslo,1,hi\n",
        "city_a,city_b,winner\nNew York,Oslo,Oslo\n",
        "winner,loser\nOslo,New York\n",
    ],
)
def test_a_ranking_needs_only_ids(file, content):
    items, judgments, _ = read_pairs(file(content), features_required=False)
    assert items.ids.to_numpy()[judgments.rows].tolist() == [["New York", "Oslo"]]
    assert (items.features.shape, judgments.answer.tolist()) == ((2, 0), [1])


def above(items, judgments, name="age"):
    """Returns each answer with the lower of its items first."""
    values = numbers.parse(items.features[name])[judgments.rows]
    signs = np.sign(values[:, 1] - values[:, 0])
    return sorted(
        zip(map(sorted, values.tolist()), (signs * judgments.answer).tolist(), strict=True)
    )


RATINGS = "id,judge,rating\np,kind,4\nq,kind,5\np,harsh,1\nq,harsh,2\nr,harsh,\nr,alone,3\n"


@pytest.mark.parametrize(
    ("options", "c"), [({}, 0.25), ({"scale": "0:8"}, 0.125), ({"reverse": True}, -0.25)]
)
def test_generosity_cancels_in_ratings(file, items, options, c):
    read, judgments, notices = read_pairs(file(RATINGS), items, Options(**options))
    assert above(read, judgments) == [([30, 40], c)] * 2
    assert (judgments.kind, sorted(judges(judgments))) == ("amounts", ["harsh", "kind"])
    assert any("run from 1 to 5" in notice for notice in notices) == ("scale" not in options)


def test_ratings_in_words_with_features_beside_them(file):
    path = file("id,age,seconds,verdict\np,30,4,poor\nq,40,9,good\np,30,2,poor\n")
    options = Options(col_rating="verdict", scale="poor,fair,good")
    items, judgments, _ = read_pairs(path, None, options)
    assert (list(items.features), above(items, judgments)) == (["age"], [([30, 40], 1)] * 2)


@pytest.mark.parametrize(
    ("content", "scale", "message"),
    [
        (RATINGS, "1:4", "row 3, column 'rating': 5 is outside 1 to 4"),
        (RATINGS, 5.0, "--scale.*1:5"),
        ("id,rating\np,3\nq,3\n", None, r"t\.csv.*rating.*same"),
        ("id,judge,rating\np,a,1\nq,b,2\n", None, r"t\.csv.*judge.*two"),
        ("name,rating\np,1\nq,2\n", None, "--col-id"),
    ],
)
def test_bad_ratings_are_refused(file, items, content, scale, message):
    with pytest.raises(InputError, match=message):
        read_pairs(file(content), items, Options(scale=scale))


def test_each_rating_counts_about_once_at_a_linear_cost():
    counts = [1, 2, 3, 4, 8, 9, 10, 5000]
    judge = np.random.default_rng(0).permutation(np.repeat(np.arange(len(counts)), counts))
    two, weight = ratings.pairing(judge, np.arange(len(judge)))
    assert (judge[two[:, 0]] == judge[two[:, 1]]).all()
    assert len(np.unique(np.sort(two), axis=0)) == len(two) <= 4 * len(judge)
    share = np.bincount(two.ravel(), np.repeat(weight / 2, 2), len(judge))
    np.testing.assert_allclose(share, 1 - 1 / pd.Series(counts)[judge])


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (RATINGS, True),
        ("x_1,x_2,winner\n1,2,left\n", True),
        ("x_a,x_b,is_a_selected\n1,2,1\n", True),
        ("winner,loser\np,q\n", True),
        ("worker,left,right,label\nw,p,q,q\n", True),
        ("left,right,label\n3,4,1\n", False),
        ("id,rating,label\np,4,1\n", False),
        ("q_1,q_2,score,label\n3,4,5,1\n", False),
    ],
)
def test_every_layout_is_told_from_labelled_items(file, content, expected):
    assert holds_pairs(file(content)) == expected
