"""Commands that worked in 0.1.0, on input that later checks find fault with."""

import re

import numpy as np
import pandas as pd
import pytest
from PIL import Image

IDS = [f"p{number}" for number in range(8)]


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize(
    ("columns", "told"),
    [
        ({}, "only ids"),
        ({"label": [0, 1] * 4}, "only ids"),
        ({"age": ["old", *range(7)]}, "would refuse .* 'old'"),
        ({"seen": [f"0{day}/02/2024" for day in range(1, 9)]}, "would refuse .* 'seen'"),
        ({"photo": ["here.png"] * 4 + ["gone.png"] * 4}, "would refuse .*gone.png"),
        ({"photo": ["here.png"] * 4 + [None] * 4}, "would refuse .*missing"),
    ],
)
def test_sample_writes_its_sheet_and_says_what_a_fit_would_lack(confdiff, columns, told, suffix):
    Image.new("RGB", (4, 4)).save("here.png")
    pd.DataFrame({"id": IDS, **columns}).to_csv("items.csv", index=False)
    result = confdiff(f"sample items.csv --pairs 10 --out sheet.{suffix}")
    assert re.search(told, result.stderr)
    sheet = (pd.read_csv if suffix == "csv" else pd.read_excel)(f"sheet.{suffix}")
    assert len(sheet) == 10 and {*sheet.item_a, *sheet.item_b} <= set(IDS)
    if "photo" in columns:
        assert {*sheet.photo_a.fillna("")} == {name or "" for name in columns["photo"]}


def test_a_sheet_of_ids_can_be_followed_by_another_and_ranked(confdiff):
    pd.DataFrame({"id": range(40)}).to_csv("ids.csv", index=False)
    confdiff("sample ids.csv --pairs 200 --out first.csv")
    first = pd.read_csv("first.csv")
    first.assign(diff=np.sign(first.item_b - first.item_a)).to_csv("first.csv", index=False)
    confdiff("sample ids.csv --pairs 10 --after first.csv --out second.csv")
    assert sorted(pd.read_csv("second.csv").at_random) == [False] * 8 + [True] * 2
    confdiff("rank first.csv --out ranks.csv")
    assert pd.read_csv("ranks.csv").id[0] > 30
