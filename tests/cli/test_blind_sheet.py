"""A sheet shows what a page would, and is not written if nobody could judge it."""

import re
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from PIL import Image

from confdiff_jax.analysis.tables import read_pairs, read_table
from tests.collecting import made_up


def in_sight(path):
    sheet = openpyxl.load_workbook(path).active
    cells = (cell for row in sheet for cell in row if cell.number_format != ";;;")
    return " ".join(
        str(cell.value) for cell in cells if not sheet.column_dimensions[cell.column_letter].hidden
    )


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "jsonl"])
def test_a_sheet_holds_no_hidden_column(confdiff, suffix):
    items = pd.read_csv(made_up.texts(Path("items.csv"), count=10))
    items.assign(gold_score=range(10), model=["a", "b"] * 5, town="Ayr").to_csv(
        "items.csv", index_label="id"
    )
    for flag, shown in (("", {"review"}), ("--show town", {"review", "town"})):
        sheet = Path(f"{len(shown)}.{suffix}")
        confdiff(f"sample items.csv --pairs 9 {flag} --out {sheet}")
        stems = {name.removesuffix("_a") for name in read_table(sheet)}
        assert stems & {"review", "town", "gold_score", "model"} == shown


def test_ids_and_paths_are_out_of_sight_and_still_read_back(confdiff):
    made_up.pictures(Path("photos"), size=(16, 16))
    confdiff("sample photos --pairs 9 --out sheet.xlsx")
    assert not re.search("ripe|green", in_sight("sheet.xlsx"))
    with zipfile.ZipFile("sheet.xlsx") as parts:
        assert not any(b"secret" in parts.read(name) for name in parts.namelist())
    pd.read_excel("sheet.xlsx").assign(diff=1).to_excel("sheet.xlsx", index=False)
    items = read_pairs(Path("sheet.xlsx")).items
    assert items.features["picture"].tolist() == [f"photos/{each}" for each in items.ids.tolist()]


def test_a_sheet_leads_to_its_recordings(confdiff):
    made_up.tones(Path("tones"), seconds=1)
    confdiff("sample tones --pairs 3 --out sheet.csv")
    assert all(Path(each).is_file() for each in pd.read_csv("sheet.csv").recording_a)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("id,age\na,old\nb,1\nc,2\nd,3", "'old'"),
        ("id,photo\na,here.png\nb,gone.png", "gone.png"),
        ("id,photo\na,here.png\nb,", "row 3"),
        ("id\nx.png\ny.png", "x.png"),
        ("file,size\nmy cat.jpg,1\nmy dog.jpg,2", "my cat.jpg"),
        ("url\nhttp://127.0.0.1/x.png\nhttp://127.0.0.1/y.png", "URL"),
    ],
)
def test_faulty_items_stop_it_before_anybody_judges(confdiff, table, cause):
    Image.new("RGB", (4, 4)).save("here.png")
    Path("items.csv").write_text(table)
    said = confdiff("sample items.csv --pairs 1 --out sheet.xlsx", 2).stderr
    assert cause in said and not Path("sheet.xlsx").exists()
    for flag in re.findall(r"--show \w+|--ignore file", said):
        confdiff(f"sample items.csv --pairs 1 {flag} --out {flag[2:6]}.xlsx")


def test_too_many_thumbnails_stop_it_and_the_offered_size_works(confdiff, monkeypatch):
    monkeypatch.setattr("confdiff_jax.collecting.sheets.sheet.MOST_THUMBNAILS", 5)
    made_up.pictures(Path("photos"), size=(16, 16))
    said = confdiff("sample photos --pairs 3 --out sheet.xlsx", 2).stderr
    confdiff(f"sample photos {re.search('--pairs .*', said)[0]} --out sheet.xlsx")
    assert len(openpyxl.load_workbook("sheet.xlsx").active._images) == 4


@pytest.mark.parametrize("more", [{}, {"label": 1}, {"embedding": f"[{'0.25, ' * 20}1]"}])
def test_a_sheet_of_bare_ids_shows_them(confdiff, more):
    pd.DataFrame({"id": ["Ash", "Oak"], **more}).to_csv("items.csv", index=False)
    confdiff("sample items.csv --pairs 1 --out sheet.xlsx")
    assert "Ash" in in_sight("sheet.xlsx")


def test_items_without_ids_are_known_again_whichever_columns_a_sheet_showed(confdiff):
    items = pd.read_csv(made_up.texts(Path("items.csv"), count=10))
    items.assign(length=range(10)).to_csv("items.csv", index=False)
    for then, now in (("", "--show length"), ("--show length", "--ignore length")):
        first = f"first{len(then)}.csv"
        confdiff(f"sample items.csv --pairs 5 {then} --out {first}")
        pd.read_csv(first).assign(diff=-2).to_csv(first, index=False)
        confdiff(f"sample items.csv --pairs 5 {now} --after {first} --out next{len(now)}.csv")
