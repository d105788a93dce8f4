import contextlib
import csv
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import (
    Options,
    cells,
    numbers,
    read_items,
    read_pairs,
    read_table,
    write_table,
)
from confdiff_jax.collecting.sheets.sheet import write_sheet

SUFFIXES = [".csv", ".tsv", ".xlsx", ".parquet", ".jsonl"]
FORMULAS = ["=1+1", "+x", "-x", "@SUM(A1)", "'=quoted", "#N/A", "-5"]

texts = st.text("aé€07 ,;\t|\n\"'=+-.%", min_size=1, max_size=8).filter(lambda t: t == t.strip())
floats = st.floats(-1e12, 1e12).map(lambda x: float(f"{x:.15g}"))  # Excel keeps 15 digits.
tables = st.lists(st.tuples(texts, floats | st.just(np.nan), texts), min_size=1, max_size=6)


def assert_reads_back(path, rows, code_page=None):
    table = read_table(path, Options(encoding=code_page), stays_text=["id", "note"].__contains__)
    ids, xs, notes = map(list, zip(*rows, strict=True))
    assert (cells.ids(table["id"]).tolist(), table["note"].tolist()) == (ids, notes)
    np.testing.assert_array_equal(numbers.parse(table["x"]), xs)


@pytest.mark.parametrize("suffix", SUFFIXES)
@given(rows=tables)
def test_a_table_survives_our_writer(tmp_path_factory, suffix, rows):
    path = tmp_path_factory.getbasetemp() / f"ours{suffix}"
    write_table(pd.DataFrame(rows, columns=["id", "x", "note"]), path)
    assert_reads_back(path, rows)


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@given(
    rows=tables.filter(lambda rows: not any(t[0] == "'" for r in rows for t in (r[0], r[2]))),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    end=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    mark=st.sampled_from(".,"),
)
def test_a_table_survives_each_dialect(
    tmp_path_factory, separator, rows, encoding, end, quoting, mark
):
    path = tmp_path_factory.getbasetemp() / "theirs.csv"
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file, delimiter=separator, lineterminator=end, quoting=quoting)
        writer.writerow(["id", "x", "note"])
        writer.writerows((i, f"{x:.16e}".replace(".", mark), note) for i, x, note in rows)
    assert_reads_back(path, rows, "cp1252")  # Random letters are in no language.


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_text_never_becomes_a_formula(tmp_path, suffix):
    path = tmp_path / f"t{suffix}"
    write_table(pd.DataFrame({"=name": FORMULAS}), path)
    if suffix == ".csv":
        assert [x for x in path.read_text().split() if x[0] in "=+-@"] == ["-5"]
    else:
        assert {cell.data_type for (cell,) in openpyxl.load_workbook(path).active} == {"s"}
    assert read_table(path)["=name"].tolist() == FORMULAS


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_failed_write_leaves_the_old_file(file, suffix):
    def chunks():
        yield pd.DataFrame({"x": [1]})
        raise InputError("a later row is bad")

    path = file("old", f"t{suffix}")
    with pytest.raises(InputError):
        write_table(chunks(), path)
    assert [p.read_text() for p in path.parent.iterdir()] == ["old"]


def test_an_unknown_format_is_refused(tmp_path):
    with pytest.raises(InputError, match=r" \.csv.* \.xlsx"):
        write_table(pd.DataFrame({"x": [1]}), tmp_path / "t.xls")


@pytest.fixture
def items(file):
    content = "id;age;town;label\n007;1.030;Köln;1\n7;40,5;=Oslo;0\n1E5;50;Rom;1\n"
    return read_items(file(content, "items.csv"))


def some_pairs(count):
    return np.resize([[0, 1], [2, 0], [1, 2]], (count, 2))


def assert_right_items(path, items):
    ages = {"007": 1030, "7": 40.5, "1E5": 50}
    for pairs in (read_pairs(path), read_pairs(path, items)):
        assert list(pairs.items.features) == ["age", "town"]
        assert len(pairs.judgments.answer) == 10
        read = zip(
            pairs.items.ids.tolist(), numbers.parse(pairs.items.features["age"]), strict=True
        )
        assert set(read) == set(ages.items())
    return pairs


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_half_filled_sheet_reads_back(items, tmp_path, suffix):
    path = tmp_path / f"sheet{suffix}"
    write_sheet(items, path, some_pairs(20))
    sheet = read_table(path, stays_text=["item_a", "item_b"].__contains__)
    assert list(sheet)[:7] == ["item_a", "item_b", "age_a", "age_b", "town_a", "town_b", "diff"]
    write_table(sheet.assign(diff=[0.5, None] * 10), path)
    assert_right_items(path, items)


def test_a_sheet_survives_a_spreadsheet_that_rewrites_ids(items, tmp_path):
    path = tmp_path / "sheet.csv"
    write_sheet(items, path, some_pairs(10))
    rows = list(csv.reader(io.StringIO(path.read_text("utf-8-sig"))))
    drawn = [row[:2] for row in rows[1:]]
    for row in rows[1:]:
        row[6] = "0.5"
        for place, cell in enumerate(row):
            with contextlib.suppress(ValueError):
                row[place] = f"{float(cell):g}".replace(".", ",")
    path.write_bytes("".join(";".join(row) + "\r\n" for row in rows).encode("cp1252"))
    pairs = assert_right_items(path, items)
    assert pairs.items.ids.to_numpy()[pairs.judgments.rows].tolist() == drawn


def test_a_sheet_never_overwrites(items, tmp_path):
    write_sheet(items, tmp_path / "sheet.csv", some_pairs(1))
    with pytest.raises(InputError, match=r"sheet\.csv.*judgments"):
        write_sheet(items, tmp_path / "sheet.csv", some_pairs(1))


def test_a_lone_carriage_return_is_quoted(tmp_path):
    write_table(pd.DataFrame({"id": ["a\rb", 'c"'], "x": [1, 2]}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_bytes() == b'id,x\n"a\rb",1\n"c""",2\n'


def test_xlsx_refuses_what_xml_cannot_hold_and_keeps_what_looks_like_an_escape(tmp_path):
    with pytest.raises(InputError, match="xlsx cannot hold"):
        write_table(pd.DataFrame({"id": ["a\uffff"]}), tmp_path / "t.xlsx")
    write_table(pd.DataFrame({"id": ["a_x000D_b", "_x0041_"]}), tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx")["id"].tolist() == ["a_x000D_b", "_x0041_"]


def test_json_is_strict(tmp_path):
    write_table(pd.DataFrame({"x": [-np.inf], "e": [[1.0, np.inf]]}), tmp_path / "t.jsonl")
    assert (tmp_path / "t.jsonl").read_text() == '{"x": "-inf", "e": [1.0, "inf"]}\n'
