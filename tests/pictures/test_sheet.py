import io
import re
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from PIL import Image

from confdiff_jax.analysis.tables import Options, pictures, read_items, read_pairs
from confdiff_jax.collecting.sheets.sheet import write_sheet

ROWS = np.array([[0, 1], [3, 2], [1, 3]])


def test_each_thumbnail_lies_on_its_own_cell(tmp_path, draw):
    draw(tmp_path / "pics", 4)
    write_sheet(read_items(tmp_path / "pics"), tmp_path / "s.xlsx", ROWS, question="=Redder?")
    sheet = openpyxl.load_workbook(tmp_path / "s.xlsx").active
    names = ["item_a", "item_b", "picture_a", "picture_b", "question", "diff"]
    assert [cell.value for cell in sheet[1]] == names
    assert (sheet["E2"].value, sheet["E2"].data_type) == ("=Redder?", "s")
    assert len(sheet._images) == ROWS.size
    for image in sheet._images:
        corner, shown = image.anchor._from, Image.open(image.ref)
        own = Image.open(tmp_path / sheet.cell(corner.row + 1, corner.col + 1).value)
        assert np.abs(np.asarray(shown, float) - own.resize(shown.size)).mean() < 3
        assert sheet.row_dimensions[corner.row + 1].height > 0.75 * shown.height


@pytest.mark.parametrize(
    ("answers", "options", "expected"),
    [("amounts", Options(scale=3), np.arange(-3, 4) / 3), ("picks", Options(), [-1, 0, 1])],
)
def test_the_drop_down_s_answers_read_back(tmp_path, answers, options, expected):
    texts = ["a short text", "a long text that has to be wrapped " * 12]
    pd.DataFrame({"id": ["x", "y"], "text": texts}).to_csv(tmp_path / "items.csv", index=False)
    path, rows = tmp_path / "s.xlsx", np.tile([0, 1], (len(expected), 1))
    more = {"judge": ["ann"] * len(rows), "at_random": np.arange(len(rows)) > 0}
    write_sheet(
        read_items(tmp_path / "items.csv"), path, rows, answers=answers, question="Q", **more
    )

    book = openpyxl.load_workbook(path)
    sheet = book.active
    assert sheet["D2"].alignment.wrap_text and sheet.row_dimensions[2].height > 100
    assert sheet["F1"].value == "diff" and "about the same" in sheet["F1"].number_format
    (drop_down,) = sheet.data_validations.dataValidation
    cells = [cell for (cell,) in sheet[str(drop_down.sqref)]]
    for cell, entry in zip(cells, drop_down.formula1.strip('"').split(","), strict=True):
        cell.value = entry
    book.save(path)

    items, judgments, notices = read_pairs(path, None, options)
    np.testing.assert_allclose(judgments.answer, expected, atol=1e-6)
    assert (judgments.kind, judgments.judge_names) == (answers, ("ann",))
    assert judgments.at_random.tolist() == more["at_random"].tolist()
    assert list(items.features) == ["text"] and "question" not in " ".join(notices)


@pytest.mark.parametrize("suffix", [".xlsx", ".csv", ".parquet"])
@pytest.mark.parametrize("source", ["pics", "items.csv", "items.parquet", "items.npy"])
def test_a_sheet_leads_back_to_its_pictures(tmp_path, monkeypatch, source, suffix):
    monkeypatch.chdir(tmp_path)
    array = np.random.default_rng(0).integers(256, size=(4, 8, 8, 3), dtype=np.uint8)
    Path("pics").mkdir()
    paths = [f"pics/{number}.png" for number in range(4)]
    for path, values in zip(paths, array, strict=True):
        Image.fromarray(values).save(path)
    pd.DataFrame({"photo": paths}).to_csv("items.csv", index=False)
    pd.DataFrame({"photo": [Path(p).read_bytes() for p in paths]}).to_parquet("items.parquet")
    np.save("items.npy", array)

    sheet = Path(f"out/sheet{suffix}")
    write_sheet(read_items(Path(source)), sheet, ROWS)
    kind = {".xlsx": "excel"}.get(suffix, suffix[1:])
    filled = getattr(pd, f"read_{kind}")(sheet).assign(diff=1)
    getattr(filled, f"to_{kind}")(sheet, index=False)
    monkeypatch.chdir("pics")
    items, judgments, _ = read_pairs(tmp_path / sheet)
    (column,) = (items.features[name] for name in items.features)
    read = np.stack([pictures.open_picture(column, i) for i in range(len(column))])
    np.testing.assert_array_equal(read[judgments.rows], array[ROWS])


def test_a_thumbnail_carries_no_exif(tmp_path):
    exif = Image.Exif()
    exif[0x010E] = "a private note"
    Image.new("RGB", (900, 300)).save(tmp_path / "a.jpg", exif=exif, comment="a private note")
    content = pictures.thumbnail(read_items(tmp_path).features["picture"], 0, 90)
    assert Image.open(io.BytesIO(content)).size == (90, 30) and b"private" not in content


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("id\nx\ny\n", "only ids"),
        ("id,size\nx,1\ny,1\n", "'size'.*same"),
    ],
)
def test_sample_says_when_items_have_nothing_to_learn_from(confdiff, table, cause):
    Path("items.csv").write_text(table)
    told = confdiff("sample items.csv --pairs 5 --out sheet.csv").stderr
    assert re.search(f"{cause}.*--no-features", told)
    assert "learn" not in confdiff("sample items.csv --pairs 5 --out same.csv --no-features").stderr
    assert len(pd.read_csv("sheet.csv")) == 5
    assert len(pd.read_csv("same.csv")) == 5
