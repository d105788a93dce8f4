"""Cells that read without an error, and could still come out meaning something else."""

import datetime

import numpy as np
import pandas as pd
import pytest

from confdiff_jax import InputError
from confdiff_jax.analysis.encoders import TableEncoder
from confdiff_jax.analysis.tables import (
    Options,
    dates,
    frames,
    read_items,
    read_labels,
    read_pairs,
    stream_items,
)


@pytest.mark.parametrize(
    "cells", [("0,5", "1,5", "+2"), (".5", "1e3", "-0.250"), ("007", "7", "x")]
)
def test_a_category_is_the_same_read_whole_or_streamed(file, cells):
    path = file("id;dose\n" + "".join(f"p{n};{cell}\n" for n, cell in enumerate(cells)))
    whole = read_items(path).features
    encoder = TableEncoder.fit(whole, {"dose": "category"})
    (streamed,) = stream_items(path)
    np.testing.assert_array_equal(
        encoder.transform(streamed.features).dense, encoder.transform(whole).dense
    )
    assert encoder.transform(whole).dense.sum(axis=0).tolist() == [1, 1, 1]


def test_an_id_is_no_feature_when_its_item_meets_many_users(file):
    rows = [f"u{user},s{n},s{n + 1},{n},{n + 1},0.5\n" for n in range(30) for user in range(3)]
    judged = read_pairs(
        file("user,sku_a,sku_b,x_a,x_b,diff\n" + "".join(rows)), None, Options(context=["user"])
    )
    assert set(TableEncoder.fit(judged.items.features, None, judged.items.identity).columns) == {
        "x",
        "user",
    }


@pytest.mark.parametrize(
    ("name", "years"), [("date of birth", [1955, 1948, 2010]), ("due", [1955, 2048, 2010])]
)
def test_years_of_two_digits(name, years):
    days = dates.parse(
        frames.of_caller(pd.DataFrame({name: ["1/15/55", "15-Jan-48", "3/20/10"]}))[name], "mdy"
    )
    epoch = datetime.date(1970, 1, 1)
    assert [(epoch + datetime.timedelta(day)).year for day in days] == years


def test_one_padded_number_does_not_make_a_column_of_codes():
    pressures = pd.DataFrame({"bp": ["095", *map(str, range(100, 160))]})
    assert "number" in TableEncoder.fit(pressures).describe()[0]


def test_one_workbook_may_hold_the_items_and_the_pairs(book):
    patients = [("id", "age"), ("p", 30), ("q", 40)]
    path = book(Patients=patients, Judged=[("item_a", "item_b", "diff"), ("p", "q", 0.5)])
    options = Options(sheet="Judged", items_sheet="Patients")
    assert read_pairs(path, read_items(path, options), options).judgments.rows.tolist() == [[0, 1]]


def test_slips_are_pointed_out(file):
    judged = read_pairs(file("id_a,id_b,x_a,x_b,diff\np,q,1,2,0.5\np,p,1,1,1\nq,r,2,3,\n"))
    assert any("row 3:" in notice and "itself" in notice for notice in judged.notices)
    with pytest.raises(InputError, match=r"labels\.csv, row 2.*'r'.*judged.*--items"):
        read_labels(file("id,label\nr,1\n", "labels.csv"), judged.items)
    (items,) = stream_items(file("patient_id,x\n1,2\n"))
    assert "--col-id" in items.notices[0]


def test_a_row_of_totals_is_no_item(file):
    items = read_items(file("id,x\np,1\nq,2\nr,4\nTotal,7\n"))
    assert items.ids.tolist() == ["p", "q", "r"] and "row 5" in items.notices[0]
    assert read_labels(file("id,x,label\np,1,1\nq,2,0\nTotal,3,1\n")).labels.tolist() == [1, 0]
    assert len(read_items(file("id,x\nShell,1\nBP,2\nTotal,9\n")).features) == 3


def test_an_item_s_weight_is_not_taken_for_its_rating_s(file):
    path = file("id,height,weight,rating\np,170,60,1\nq,180,90,2\nr,160,70,4\n")
    with pytest.raises(InputError, match=r"(?s)--col-weight weight.*--kind weight=number"):
        read_pairs(path)
    as_feature = read_pairs(path, None, Options(features=["weight"]))
    assert list(as_feature.items.features) == ["height", "weight"]
    assert read_pairs(path, None, Options(col_weight="weight")).judgments.weight.min() > 1


def test_a_spreadsheet_s_serial_in_a_date_column_is_a_date():
    written = frames.of_caller(
        pd.DataFrame({"day": ["45322.5", "2024-01-31 12:00", "45323", "1 Feb 2024"]})
    )
    assert dates.parse(written["day"], "").tolist() == [19753.5, 19753.5, 19754, 19754]
