"""The layouts that survey, crowd and preference tools export, each with its right result."""

import csv
import io
import json
import re

import numpy as np
import pandas as pd
import pytest

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import Options, holds_pairs, read_items, read_pairs
from confdiff_jax.cli import table_flags
from tests.tables.offers import offered, read, refusal


@pytest.fixture
def items(file):
    return read_items(file("id,age\np,30\nq,40\nr,50\n", "items.csv"))


def with_answers(heading, *answers):
    """Returns CSV for the pairs (p, q), (q, r), (r, p) and so on."""
    text = io.StringIO()
    rows = [("pqr"[n % 3], "qrp"[n % 3], answer) for n, answer in enumerate(answers)]
    csv.writer(text).writerows([("item_a", "item_b", heading), *rows])
    return text.getvalue()


def selected(side):
    return json.dumps([{"selected": side}])


@pytest.mark.parametrize(
    ("heading", "answers", "expected"),
    [
        ("winner", ["model_b", "tie (bothbad)", "model_a"], [1, 0, -1]),
        ("choice", ["Right", "Tie", "LEFT"], [1, 0, -1]),
        ("diff", ["B", "equal", "A"], [1, 0, -1]),
        ("winner", ["Response 2 is better", "both", "Response 1 is better"], [1, 0, -1]),
        ("winner", ["item_b", "", "item_a"], [1, -1]),
        ("winner", ["q", "draw", "r"], [1, 0, -1]),
        ("label", ["q", "r", "r"], [1, 1, -1]),
        ("is_A_selected", [0, 0.5, 1], [1, 0, -1]),
        ("bWins", ["TRUE", "yes", "no"], [1, 1, -1]),
        ("left_won", [1, 1, 1], [-1, -1, -1]),
        ("pw", [selected("right"), selected("none"), selected("left")], [1, -1]),
        ("choice", ['{"choices": ["B"]}', '{"a": true, "b": false}'], [1, -1]),
    ],
)
def test_a_column_names_the_winner(file, items, heading, answers, expected):
    path = file(with_answers(heading, *answers))
    judgments = read_pairs(path, items).judgments
    assert (judgments.answer.tolist(), judgments.kind) == (expected, "picks")
    assert holds_pairs(path)


def test_ids_that_look_like_sides_or_codes_are_still_ids(file):
    for rows in ("b,a,a\nc,b,c\n", "2,1,1\n3,2,3\n"):
        pairs = read_pairs(file("item_a,item_b,winner\n" + rows), features_required=False)
        assert pairs.judgments.answer.tolist() == [1, -1]


@pytest.mark.parametrize("flag", [None, "winner_model_b", "winner_model_a"])
def test_a_column_for_each_outcome(file, flag):
    rows = "1,2,0,1,0\n2,3,0,0,1\n3,1,1,0,0\n1,3,0,0,0\n"
    path = file("x_a,x_b,winner_model_a,winner_model_b,winner_tie\n" + rows)
    items, judgments, _ = read_pairs(path, None, Options(col_diff=flag))
    assert (judgments.answer.tolist(), list(items.features)) == ([1, 0, -1], ["x"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (with_answers("winner", *"ab" * 9, "c"), "row 20, column 'winner': 'c' names neither"),
        (with_answers("winner", *"qrp" * 6, "r"), "row 20, column 'winner': 'r' names neither"),
        ("item_a,item_b,a_wins,b_wins\np,q,1,1\n", "row 2.* outcome"),
    ],
)
def test_a_bad_winner_is_located(file, items, content, message):
    with pytest.raises(InputError, match=message):
        read_pairs(file(content), items)


@pytest.mark.parametrize(
    ("header", "options", "feature"),
    [
        ("response_1,response_2,diff", {}, "response"),
        ("response_1,response_2,diff", {"col_a": "response_1", "col_b": "response_2"}, "response"),
        ("text1,text2,diff", {}, "text"),
        ("left,right,diff", {}, "text"),
        ("left_note,right_note,diff", {}, "note"),
        ("loser,winner,worker", {}, "text"),
        ("mild,harsh,worker", {"col_chosen": "harsh", "col_rejected": "mild"}, "text"),
        ("say_b,say_a,worker", {"col_chosen": "say_a", "col_rejected": "say_b"}, "say"),
    ],
)
def test_sides_may_hold_the_texts_themselves(file, header, options, feature):
    items, judgments, _ = read_pairs(
        file(f"{header}\nso so,far better,1\n"), None, Options(**options)
    )
    assert (list(items.features), judgments.answer.tolist()) == ([feature], [1])
    assert items.features[feature].to_numpy()[judgments.rows].tolist() == [["so so", "far better"]]


def test_features_follow_the_side_that_a_flag_calls_chosen(file):
    options = Options(col_chosen="item_a", col_rejected="item_b")
    items, judgments, _ = read_pairs(file("item_a,item_b,x_a,x_b\np,q,9,1\n"), None, options)
    assert items.features["x"].to_numpy()[judgments.rows].tolist() == [[1, 9]]


def test_numbered_questions_are_not_sides(file):
    with pytest.raises(InputError, match="--col-a"):
        read_pairs(file("q_1,q_2,q_3,diff\n1,2,3,1\n"))


def test_ids_are_found_under_any_name(file, items):
    pairs = read_pairs(file("condition_B,condition_A,is_A_selected\np,r,1\n"), items)
    assert (pairs.judgments.rows.tolist(), pairs.judgments.answer.tolist()) == ([[2, 0]], [-1])


def test_one_real_row_shows_the_direction(file, items):
    path = file(with_answers("diff", 0, -0.5))
    for reverse, order in ((False, "q .*above r"), (True, "r .*above q")):
        notice = read_pairs(path, items, Options(reverse=reverse)).notices[-1]
        assert re.search(rf"row 3\b.* {order}\b", notice)


LIKERT = ["B somewhat more", "A much more", "About the same", "B much more"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (with_answers("diff", 7, 4, 1, 4, 7), [1, 0, -1, 0, 1]),
        (with_answers("diff", 95, 50, 25, 0), [0.9, 0, -0.5, -1]),
        (with_answers("diff", 4, 0, -2), [1, 0, -0.5]),
    ],
)
def test_the_scale_that_a_refusal_advises_works(file, content, expected):
    path = file(content)
    found = [read(path, flags).judgments.answer.tolist() for flags in offered(refusal(path))]
    assert pytest.approx(expected) in found


def test_words_are_listed_and_read_in_the_order_given(file, items):
    path = file(with_answers("diff", "Left, clearly", "same", "Right, clearly"))
    with pytest.raises(InputError, match=r"'Left, clearly', 'Right, clearly', 'same'.*--scale"):
        read_pairs(path, items)
    pairs = read_pairs(path, items, Options(scale='"Left, clearly",same,"Right, clearly"'))
    assert pairs.judgments.answer.tolist() == [-1, 0, 1]


def test_each_row_may_have_its_own_scale(file):
    path = file("item_a,item_b,score,most\np,q,5,10\nq,r,-2,2\n")
    assert read(path, "--scale most").judgments.answer.tolist() == [0.5, -1]


def test_a_percentage_is_a_place_on_a_range(file, items):
    pairs = read_pairs(file(with_answers("diff", "75%", 75)), items, Options(scale="0:100"))
    assert pairs.judgments.answer.tolist() == [0.5, 0.5]


@pytest.mark.parametrize(
    ("scale", "message"),
    [
        ("7:1", "LOW:HIGH rising"),
        ("top", "no column 'top'"),
        ("no,No", "repeated word"),
        ("About the same,B much more", "--scale.*'About the same'.*middle"),
        ("A much more,About the same,B much more", "row 2.*'B somewhat more' "),
    ],
)
def test_a_bad_scale_is_refused(file, items, scale, message):
    with pytest.raises(InputError, match=message):
        read_pairs(file(with_answers("diff", *LIKERT)), items, Options(scale=scale))


def test_mixed_questions_advise_where(file, items):
    path = file("item_a,item_b,criteria,round,diff\np,q,fun,1,1\np,q,risk,1,-1\nq,r,fun,2,.5\n")
    where = ["criteria=fun"]
    assert f"--where {where[0]}" in offered(refusal(path))
    assert read_pairs(path, items, Options(where=where)).judgments.answer.tolist() == [1, 0.5]
    narrower = read_pairs(path, items, Options(where=[*where, "Round=2.0"]))
    assert narrower.judgments.source_row.tolist() == [4]
    assert read_pairs(path, items, Options(context=["criteria"])).items.context == ("criteria",)
    with pytest.raises(InputError, match="no 'criteria' is 'fn'; it has 'fun', 'risk'"):
        read_pairs(path, items, Options(where=["criteria=fn"]))


QUALTRICS = [
    ["Progress", "ResponseId", "UserLanguage", "item_a", "item_b", "Q1"],
    ["Progress", "Response ID", "User Language", "item_a", "item_b", "Which,\nof the two?"],
    [json.dumps({"ImportId": name}) for name in "uvwxyz"],
    *([90 + n % 2, f"R_{n}", ["EN", "ES"][n % 2], "p", "q", n % 3 - 1] for n in range(6)),
]


def test_qualtrics(file, book, items):
    text = io.StringIO()
    csv.writer(text).writerows(QUALTRICS)
    for path in (file(text.getvalue()), book(*QUALTRICS)):
        found, judgments, _ = read_pairs(path, items, Options(col_diff="Q1"))
        assert (list(found.features), judgments.answer.tolist()) == (["age"], [-1, 0, 1] * 2)
        assert judgments.source_row[0] == 4


def test_mturk(file, items):
    header = "HITId,WorkerId,AssignmentStatus,Input.item_a,Input.item_b,Answer.diff,Approve,Reject"
    rows = ["H0,W1,Approved,p,q,1", "H0,W2,Rejected,p,q,1,,lazy", "H1,W3,Approved,q,r,-1"] * 20
    found, judgments, _ = read_pairs(file("\n".join([header, *rows])), items)
    assert (list(found.features), judgments.judge_names) == (["age"], ("W1", "W3"))
    assert judgments.answer.tolist() == [1, -1] * 20


@pytest.mark.parametrize("indent", [None, 1])
def test_label_studio(file, items, small_chunks, indent):
    records = [
        {"annotator": n, "item_a": "p", "item_b": "q", "pw": [{"selected": side}]}
        for n, side in enumerate(["left", "right"] * 5)
    ]
    judgments = read_pairs(file(json.dumps(records, indent=indent), "t.json"), items).judgments
    assert judgments.answer.tolist() == [-1, 1] * 5
    assert judgments.source_row.tolist() == list(range(1, 11))


def test_a_column_that_changes_the_answers_is_context_only_if_it_is_named(file):
    rng = np.random.default_rng(0)
    x, turn = rng.normal(size=(400, 2)).round(2), rng.choice([-1, 1], 400)
    pairs = pd.DataFrame(x, columns=["x_a", "x_b"])
    path = file(pairs.assign(shop=turn, diff=np.sign(np.diff(x)[:, 0]) * turn).to_csv(index=False))
    flags = offered(refusal(path, for_fit=True))
    assert [read(path, each, for_fit=True).items.context for each in flags] == [()] * 3 + [
        ("shop",)
    ]


def test_remembered_flags_apply_only_to_the_layout_that_they_were_meant_for(file):
    blank = dict.fromkeys(table_flags.ALL_FLAGS)
    differences = file("x_a,x_b,diff,criteria\n1,2,3,fun\n", "d.csv")
    chosen, rated = file("x_chosen,x_rejected\n1,2\n", "c.csv"), file("x,rating\n1,2\n", "r.csv")

    def reused(fitted, path):
        given = blank | {"scale": 3.0, "reverse": True}
        flags = table_flags.with_remembered(
            blank, table_flags.worth_remembering(given, fitted), path
        )
        return flags["scale"], flags["reverse"]

    assert reused(differences, differences) == reused(chosen, chosen) == (3, True)
    assert reused(differences, chosen) == reused(None, chosen) == (3, None)
    assert reused(differences, rated) == (None, None)
    assert reused(differences, file("x_a,x_b,score\n1,2,1\n", "s.csv")) == (None, None)
    unknown = {"reverse": True, "layout": None}
    assert table_flags.with_remembered(blank, unknown, chosen)["reverse"]
    where = {"where": ["criteria=fun"]}
    assert table_flags.with_remembered(blank, where, differences) == blank | where
    assert table_flags.with_remembered(blank, where, chosen) == blank


def test_the_fit_s_scale_is_mentioned_for_pairs_but_not_for_labels(tmp_path, capsys):
    (tmp_path / "pairs.csv").write_text("id_a,id_b,diff\nx,y,2\n")
    (tmp_path / "labels.csv").write_text("id,label\nx,1\n")
    for name, is_mentioned in (("pairs.csv", True), ("labels.csv", False)):
        table_flags.with_remembered({"scale": None}, {"scale": 3}, tmp_path / name)
        assert ("scale = 3" in capsys.readouterr().err) == is_mentioned
