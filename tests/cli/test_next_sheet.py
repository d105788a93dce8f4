import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit


def pairs_in(sheet):
    return [frozenset(pair) for pair in zip(sheet.x_a.round(6), sheet.x_b.round(6), strict=True)]


def filled_in(path, picks=False):
    read, write = (pd.read_excel, "to_excel") if path.endswith("xlsx") else (pd.read_csv, "to_csv")
    sheet = read(path)
    c = np.round(3 * (expit(4 * sheet.x_b) - expit(4 * sheet.x_a)))
    sheet["diff"] = np.where(sheet.x_b > sheet.x_a, "b", "a") if picks else c
    getattr(sheet, write)(path, index=False)
    return sheet


@pytest.fixture
def items(confdiff):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 2)).round(4), columns=["x", "z"])
    frame.to_csv("no_ids.csv", index=False)
    frame.assign(id=[f"p{n}" for n in range(80)]).to_csv("items.csv", index=False)


@pytest.mark.parametrize(("table", "suffix"), [("items.csv", "xlsx"), ("no_ids.csv", "csv")])
def test_the_next_sheet_has_new_pairs_and_marks_the_random_ones(items, confdiff, table, suffix):
    confdiff(f"sample {table} --pairs 60 --out first.{suffix}")
    first = filled_in(f"first.{suffix}")
    confdiff(f"sample {table} --pairs 50 --after first.{suffix} --out second.{suffix}")
    second = filled_in(f"second.{suffix}")
    assert len(set(pairs_in(second)) - set(pairs_in(first))) == 50
    assert second.at_random.sum() == 10
    nearest = np.minimum(second.x_a.abs(), second.x_b.abs())  # The boundary is at x = 0.
    assert nearest[~second.at_random].mean() < np.minimum(first.x_a.abs(), first.x_b.abs()).mean()
    fit = confdiff(f"fit first.{suffix} second.{suffix} --scale 3 --out model --json")
    summary = json.loads(fit.stdout)
    assert (summary["pairs"], summary["features"]) == (110, ["x", "z"])


def test_each_judge_gets_a_sheet_with_a_small_overlap_and_no_pair_twice(items, confdiff):
    seen = {"ann": [], "Bo B": []}
    for line, stem in (
        ("--answers picks", "one"),
        ("--after one-ann.csv --after one-Bo_B.csv", "two"),
    ):
        told = confdiff(f"sample items.csv --pairs 100 --judges 'ann,Bo B' {line} --out {stem}.csv")
        assert re.search(r"diff.*\ba\b.*\bb\b.*\btie\b", told.stderr)
        sheets = {name: filled_in(f"{stem}-{name.replace(' ', '_')}.csv", True) for name in seen}
        for name, sheet in sheets.items():
            assert set(sheet.judge) == {name}
            seen[name] += pairs_in(sheet)
        ann, bo = (set(pairs_in(sheet)) for sheet in sheets.values())
        assert (len(ann | bo), len(ann & bo)) == (100, 10)
    assert [len(set(pairs)) for pairs in seen.values()] == [110, 110]


def test_nothing_is_written_if_a_sheet_exists_or_the_items_have_changed(items, confdiff, tmp_path):
    (tmp_path / "s-bo.csv").write_text("answers")
    assert "exists" in confdiff("sample items.csv --pairs 9 --judges ann,bo --out s.csv", 2).stderr
    assert (
        "different names"
        in confdiff("sample items.csv --pairs 9 --judges a,A --out s.csv", 2).stderr
    )
    assert not (tmp_path / "s-ann.csv").exists()
    confdiff("sample no_ids.csv --pairs 40 --out first.csv")
    filled_in("first.csv")
    pd.read_csv("no_ids.csv")[:40].to_csv("fewer.csv", index=False)
    assert (
        "same items"
        in confdiff("sample fewer.csv --pairs 9 --after first.csv --out s.csv", 2).stderr
    )


def test_a_first_sheet_repeats_no_pair_and_follows_its_seed(confdiff):
    pd.DataFrame({"x": range(10)}).to_csv("ten.csv", index=False)
    for name, seed in zip("abc", (0, 0, 1), strict=True):
        confdiff(f"sample ten.csv --pairs 45 --seed {seed} --out {name}.csv")
    a, b, c = (pairs_in(pd.read_csv(f"{name}.csv")) for name in "abc")
    assert a == b != c and len(set(a)) == 45


def test_a_sheet_of_ids_can_be_followed_by_another_and_ranked(confdiff):
    pd.DataFrame({"id": range(40)}).to_csv("ids.csv", index=False)
    confdiff("sample ids.csv --pairs 200 --out first.csv")
    first = pd.read_csv("first.csv")
    first.assign(diff=np.sign(first.item_b - first.item_a)).to_csv("first.csv", index=False)
    confdiff("sample ids.csv --pairs 10 --after first.csv --out second.csv")
    assert sorted(pd.read_csv("second.csv").at_random) == [False] * 8 + [True] * 2
    confdiff("rank first.csv --out ranks.csv")
    assert pd.read_csv("ranks.csv").id[0] > 30


def test_answers_from_1_to_3_are_not_taken_for_a_sheet_s(items, confdiff):
    pairs = {"item_a": "p0", "item_b": ["p1", "p2", "p3"], "diff": [1, 2, 3]}
    pd.DataFrame(pairs).to_csv("survey.csv", index=False)
    line = "sample items.csv --pairs 5 --after survey.csv --out next.csv"
    assert "--scale 1,2,3" in confdiff(line, 2).stderr
    confdiff(f"{line} --scale 1,2,3")
