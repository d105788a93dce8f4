import re

import numpy as np
import pandas as pd
import pytest

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import (
    Options,
    holds_pairs,
    numbers,
    read_items,
    read_labels,
    read_pairs,
    stream_items,
    vectors,
    write_table,
)
from tests.tables.offers import offered, read, refusal

ITEMS = "id,age\n007,30\n7,40\nNA,50\n"


@pytest.fixture
def items(file):
    return read_items(file(ITEMS, "items.csv"))


def sides(pairs, name):
    return pairs.items.features[name].to_numpy()[pairs.judgments.rows].tolist()


def said(record, pattern):
    return any(re.search(pattern, notice) for notice in record.notices)


def test_ids_are_text_and_ties_repeats_and_judges_are_ordinary(file, items):
    pairs = read_pairs(file("item_a,item_b,diff,judge\n007,7,0,A\n007,7,.5,B\nNA,7,-1,A\n"), items)
    assert sides(pairs, "age") == [[30, 40], [30, 40], [50, 40]]
    assert pairs.judgments.answer.tolist() == [0, 0.5, -1]
    assert list(pairs.items.features) == ["age"]
    assert pairs.judgments.judge_names == ("A", "B")


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet", ".jsonl"])
def test_typed_ids_match_text_ids(file, tmp_path, suffix):
    path = tmp_path / f"items{suffix}"
    write_table(pd.DataFrame({"id": [1.0, 20.0], "age": [5, 6]}), path)
    pairs = read_pairs(file("item_a,item_b,diff\n20,1,.5\n"), read_items(path))
    assert pairs.judgments.rows.tolist() == [[1, 0]]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("7,x,.1,1", r"column 'item_b': .*items\.csv.* id 'x'"),
        ("7,na,.1,1", "column 'item_b': .* id 'na'.* case"),
        (",7,.1,1", "column 'item_a': .*blank"),
        ("7,007,2,1", r"column 'diff': 2 is outside -1 to \+1.*--scale"),
        ("7,007,big,1", "column 'diff': 'big'.* number"),
        ("7,007,.1,-2", "column 'weight': .*-2 .*negative"),
        ("7,007,.1,", "column 'weight': .*blank"),
    ],
)
def test_a_bad_cell_is_located(file, items, rows, message):
    with pytest.raises(InputError, match=rf"t\.csv, row 4, {message}"):
        read_pairs(file(f"item_a,item_b,diff,weight\n7,NA,,\n7,NA,-.5,1\n{rows}\n"), items)


def test_a_duplicate_id_names_both_rows(file):
    with pytest.raises(InputError, match=r"row 4, column 'id': .*'a'.* row 2"):
        read_items(file("id,x\na,1\nb,2\na,3\n"))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("x,y,diff\n1,2,0\n", {}, "no column 'item_a'.*--col-a"),
        ("x_a,x_b\n1,2\n", {}, "no column 'diff'"),
        ("x_a,x_b,diff\n1,2,\n", {}, r"t\.csv.*'diff'.*blank"),
        ("x_a,x_b,y_a,diff\n1,2,3,0\n", {}, "no column 'y_b'"),
        ("item_a,item_b,diff\n1,2,0\n", {}, "features.*--items"),
        ("chosen,rejected\n1,2\n", {}, "features.*--items"),
        ("x_a,x_b,diff\n1,2,0\n", {"ignore": ["z"]}, "--ignore names 'z'"),
        ("x_a,x_b,diff\n1,2,0\n", {"context": ["z"]}, "--context names 'z'"),
        ("x_a,x_b,diff\n1,2,0\n", {"col_weight": "z"}, "no column 'z'.*--col-weight"),
        ("x_a,x_b,diff\n1,2,0\n", {"scale": 0}, "--scale must be"),
        ("x_chosen,x_rejected,margin\n1,2,-.5\n", {}, "row 2, column 'margin': -0.5 is negative"),
    ],
)
def test_a_bad_layout_names_the_fix(file, content, options, message):
    with pytest.raises(InputError, match=message):
        read_pairs(file(content), None, Options(**options))


def test_flags_name_other_columns(file):
    options = Options(
        col_a="Left", col_b="right", col_diff="d", col_weight="w", col_id="code", ignore=["Z"]
    )
    items = read_items(file("code,x,z\n1.0,1,1\n1,2,2\n", "items.csv"), options)
    pairs = read_pairs(file("left,right,d,w\n1,1.0,.5,2\n"), items, options)
    assert (pairs.judgments.rows.tolist(), pairs.judgments.weight.tolist()) == ([[1, 0]], [2])
    assert list(pairs.items.features) == ["x"]


@pytest.mark.parametrize(
    ("written", "options", "c"),
    [
        ("-3", {"scale": 3}, -1),
        ("40", {"scale": 100}, 0.4),
        ("40%", {"scale": 100}, 0.4),
        ("0.4", {"reverse": True}, -0.4),
    ],
)
def test_scale_and_direction(file, written, options, c):
    pairs = read_pairs(file(f"x_a,x_b,diff\n1,2,{written}\n"), None, Options(**options))
    assert pairs.judgments.answer.tolist() == pytest.approx([c])


def test_a_half_filled_sheet_counts_what_is_left(file):
    pairs = read_pairs(file("x_a,x_b,diff\n1,2,\n3,4,.5\n5,6, \n"))
    assert (sides(pairs, "x"), pairs.judgments.source_row.tolist()) == ([[3, 4]], [3])
    assert said(pairs, "2 of 3 pairs.*judged")


def test_inline_items_are_recognised_when_they_recur(file):
    pairs = read_pairs(file("x_a,t_a,x_b,t_b,diff\n1,p,2,,0\n2,,1.0,p,0\n1,q,2,p,0\n"))
    assert sides(pairs, "x") == [[1, 2], [2, 1], [1, 2]]
    assert pairs.judgments.rows[0].tolist() == pairs.judgments.rows[1, ::-1].tolist()
    assert len(pairs.items.features) == 4


def test_an_id_whose_features_change_is_still_one_item(file):
    pairs = read_pairs(file("id_a,id_b,x_a,x_b,diff\np,q,1,2,0\nq,p,2,3,0\n"))
    assert sides(pairs, "x") == [[1, 2], [2, 3]]
    assert pairs.items.identity[pairs.judgments.rows].tolist() == [[0, 1], [1, 0]]


def test_a_stray_word_is_traced_to_its_own_file_and_side(file, items):
    inline = read_pairs(file("x_a,x_b,diff\n1,2,0\n3,oops,0\n")).items.features
    with pytest.raises(InputError, match=r"t\.csv, row 3, column 'x_b'"):
        numbers.parse(inline.iloc[::-1]["x"])
    path = file("item_a,item_b,user_age,diff\n7,NA,1,0\n7,NA,old,0\n")
    with pytest.raises(InputError, match=r"t\.csv, row 3, column 'user_age'"):
        numbers.parse(
            read_pairs(path, items, Options(context=["user_age"])).items.features.user_age
        )


def test_context_is_a_feature_of_both_sides(file):
    path = file("user,item_a,item_b,diff\nu,7,NA,.1\nv,7,007,-.2\nu,NA,7,0\n")
    given = {"items": file(ITEMS, "items.csv"), "for_fit": True}
    pairs, pooled, judged = (read(path, f, **given) for f in offered(refusal(path, **given)))
    assert (list(pooled.items.features), judged.judgments.judge_names) == (["age"], ("u", "v"))
    assert sides(pairs, "user") == [["u", "u"], ["v", "v"], ["u", "u"]]
    assert sides(pairs, "age") == [[40, 50], [40, 30], [50, 40]]
    assert pairs.items.identity[pairs.judgments.rows].tolist() == [[1, 2], [1, 0], [2, 1]]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ["x"]),
        ({"context": ["ward"]}, ["x", "ward"]),
        ({"context": ["Judge"]}, ["x", "judge"]),
        ({"context": (), "features": ["serial"]}, ["x", "serial"]),
    ],
)
def test_context_is_told_from_bookkeeping(file, options, expected):
    rows = "".join(
        f"{i},{-i},0,w{i % 2},j{i % 2},{i},2024-01-0{1 + i % 2},same\n" for i in range(8)
    )
    path = file("x_a,x_b,diff,ward,judge,serial,judged_at,study\n" + rows)
    assert list(read_pairs(path, None, Options(**options)).items.features) == expected


def test_pairs_may_cross_users(file):
    path = file("x_a,x_b,user_a,user_b,diff\n1,2,u,u,0\n1,2,v,u,0\n")
    pairs = read_pairs(path, None, Options(context=["user"]))
    assert sides(pairs, "user") == [["u", "u"], ["v", "u"]]


def test_chosen_and_rejected(file, items):
    pairs = read_pairs(file("chosen,rejected,margin\n7,NA,.5\n"), items)
    assert (sides(pairs, "age"), pairs.judgments.answer.tolist()) == ([[50, 40]], [0.5])
    texts = read_pairs(
        file("prompt,chosen,rejected,score_chosen,score_rejected\nq,I can,No way,9,1\n")
    )
    assert (sides(texts, "text"), texts.judgments.answer.tolist()) == ([["No way", "I can"]], [1])
    assert list(texts.items.features) == ["text", "prompt"]


def test_an_answer_does_not_leak_in_as_a_feature(file):
    path = file("id,x,Label,diff\n1,2,0,1\n")
    assert list(read_items(path).features) == ["x"]
    assert said(read_items(path), "left out 'Label', 'diff'")
    assert list(read_items(path, Options(features=["label"])).features) == ["x", "Label"]
    assert list(read_pairs(file("v_a,v_b,y_a,y_b,diff\n1,2,0,1,1\n")).items.features) == ["v"]
    assert list(read_items(file("id,x,y\n1,2,3\n")).features) == ["x", "y"]


def test_embeddings_as_npy_or_lists(file, tmp_path, small_chunks):
    array = np.arange(60, dtype=np.float16).reshape(20, 3)
    np.save(tmp_path / "e.npy", np.asfortranarray(array))
    pairs = read_pairs(file("item_a,item_b,diff\n19,0,1\n"), read_items(tmp_path / "e.npy"))
    np.testing.assert_equal(vectors.parse(pairs.items.features["embedding"]), array)
    assert pairs.judgments.rows.tolist() == [[19, 0]]
    lines = '{"e_a": [1, 2], "e_b": [3, 4], "diff": 0}\n{"e_a": [3, 4], "e_b": [5, 6], "diff": 0}\n'
    assert read_pairs(file(lines, "t.jsonl")).judgments.rows.tolist() == [[0, 1], [1, 2]]


@pytest.mark.parametrize("words", ["1 0", "+1 -1", "Yes no", "TRUE false", "1.0 0.0"])
def test_labels_by_id(file, items, words):
    labelled = read_labels(file("id,label\nNA,{}\n7,\n007,{}\n".format(*words.split())), items)
    assert labelled.labels.tolist() == [1, 0]
    assert labelled.items.features["age"].tolist() == [50, 30]
    assert said(labelled, "1 of 3 items.*label")


def test_labels_with_their_own_features_or_context(file, items):
    own = read_labels(file("id,age,sick\nnew,9,yes\n"), items, Options(col_label="sick"))
    assert own.items.features.to_dict("list") == {"age": [9]}
    both = read_labels(file("id,user,label\n7,u,1\n7,v,0\n"), items)
    assert both.items.features.to_dict("list") == {"age": [40, 40], "user": ["u", "v"]}


def test_labels_by_the_ids_of_inline_pairs(file):
    items = read_pairs(file("id_a,id_b,x_a,x_b,diff\np,q,1,2,0\n")).items
    assert read_labels(file("id,label\nq,1\n"), items).items.features["x"].tolist() == [2]


@pytest.mark.parametrize(
    ("rows", "message"),
    [("NA,2", "'label': 2 "), ("NA,-1", "both -1 and 0"), ("7,1", "'7'.* row 2")],
)
def test_a_bad_label_is_located(file, items, rows, message):
    with pytest.raises(InputError, match=f"row 3, column.*{message}"):
        read_labels(file(f"id,label\n7,0\n{rows}\n"), items)


def test_pairs_are_told_from_labelled_items(file):
    assert holds_pairs(file("x_a,x_b,diff\n1,2,0\n"))
    assert holds_pairs(file("chosen,rejected\n1,2\n"))
    assert not holds_pairs(file("vitamin_a,vitamin_b,label\n1,2,0\n"))
    assert not holds_pairs(file("margin,label\n1,0\n"))
    with pytest.raises(InputError, match=r"--col-label.*--col-diff"):
        holds_pairs(file("x,y\n1,2\n"))


def test_predictions_stream_to_stdout_in_order(file, small_chunks, capsys):
    path = file("id,x\n" + "".join(f"{i:03},{i}\n" for i in range(30)))
    write_table(
        (c.with_columns(p=numbers.parse(c.features["x"])) for c in stream_items(path)), None
    )
    assert capsys.readouterr().out == path.read_text().replace("id,x", "id,p")
