"""An output replaces only a file that holds just what the command would write."""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from openpyxl.comments import Comment
from openpyxl.formatting.rule import ColorScaleRule
from openpyxl.styles import Font, PatternFill

from confdiff_jax import InputError, rank

MODEL = Path(__file__).parents[1] / "formats" / "release-0.3.0" / "models" / "median-cut"
COMMANDS = {"rank": "rank pairs.csv", "predict": f"predict {MODEL} {MODEL}.csv"}
FORMATS = {
    "csv": (pd.read_csv, lambda table, path: table.to_csv(path, index=False)),
    "xlsx": (pd.read_excel, lambda table, path: table.to_excel(path, index=False)),
    "parquet": (pd.read_parquet, pd.DataFrame.to_parquet),
    "jsonl": (
        lambda path: pd.read_json(path, lines=True),
        lambda table, path: table.to_json(path, orient="records", lines=True),
    ),
}


@pytest.fixture(autouse=True)
def _pairs(confdiff):
    Path("pairs.csv").write_text("item_a,item_b,diff\nant,bee,1\nbee,cat,1\ndog,elk,-1\n")


def assert_refused(confdiff, line, name):
    before = Path(name).read_bytes()
    assert Path(name).name in confdiff(line, code=2).stderr
    assert Path(name).read_bytes() == before


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("command", COMMANDS)
def test_a_table_is_replaced_until_a_person_adds_columns(confdiff, command, suffix):
    name, (read, write) = f"r.{suffix}", FORMATS[suffix]
    for _ in range(2):
        confdiff(f"{COMMANDS[command]} --out {name}")
    write(read(name).assign(owner="ann", note="check"), name)
    assert_refused(confdiff, f"{COMMANDS[command]} --out {name}", name)


def test_a_ranking_is_replaced_by_one_with_fewer_of_our_columns(confdiff):
    confdiff("rank pairs.csv --out r.csv")
    assert "group" in pd.read_csv("r.csv")
    Path("more.csv").write_text("item_a,item_b,diff\ncat,dog,1\n")
    confdiff("rank pairs.csv more.csv --out r.csv")
    assert "group" not in pd.read_csv("r.csv")


@pytest.mark.parametrize(
    ("command", "edit"),
    [
        ("rank", lambda table: table.assign(call="ask ann")),
        ("rank", lambda table: table.assign(question="why?")),
        ("rank", lambda table: pd.concat([table, pd.DataFrame({"id": ["checked on Monday"]})])),
        ("predict", lambda table: table.assign(label=1 - table.label)),
    ],
)
def test_notes_under_our_own_names_and_corrected_labels_are_kept(confdiff, command, edit):
    line = f"{COMMANDS[command]} --out r.csv"
    confdiff(line)
    edit(pd.read_csv("r.csv")).to_csv("r.csv", index=False)
    assert_refused(confdiff, line, "r.csv")


@pytest.mark.parametrize(
    "edit",
    [
        lambda book: book.create_sheet("notes").append(["mine"]),
        lambda book: setattr(book.active["A2"], "comment", Comment("check", "ann")),
        lambda book: setattr(book.active["A2"], "fill", PatternFill("solid", "FFFF00")),
        lambda book: setattr(book.active["A2"], "font", Font(color="FF0000")),
        lambda book: setattr(book.active["A2"], "font", Font(strike=True)),
        lambda book: book.active.conditional_formatting.add("B2:B6", ColorScaleRule("min")),
        lambda book: setattr(book.active["B2"], "value", "=B3+1"),
    ],
    ids=["sheet", "comment", "highlight", "red", "struck", "colour scale", "formula"],
)
def test_what_was_added_to_a_workbook_is_kept(confdiff, edit):
    confdiff("rank pairs.csv --out r.xlsx")
    edit(book := openpyxl.load_workbook("r.xlsx"))
    book.save("r.xlsx")
    assert_refused(confdiff, "rank pairs.csv --out r.xlsx", "r.xlsx")


def test_an_input_is_never_replaced(confdiff):
    confdiff("rank pairs.csv --out r.csv")
    assert_refused(confdiff, "rank pairs.csv --items r.csv --out ./r.csv", "r.csv")
    assert_refused(confdiff, "rank pairs.csv --report r.csv --out r.csv", "r.csv")
    assert_refused(confdiff, "rank pairs.csv --report r.csv", "r.csv")


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("rank pairs.csv --report r.html", "r.html"),
        ("fit numbers.csv --model gp --out model", "model/report.html"),
        ("reproduce table1 --no-run --out out", "out/table1.tex"),
        ("reproduce table1 --no-run --out out", "out/table1.md"),
    ],
)
def test_a_text_is_replaced_until_a_person_edits_it(confdiff, line, name):
    a, b = np.random.default_rng(0).random((2, 40))
    pd.DataFrame({"x_a": a, "x_b": b, "diff": b - a}).to_csv("numbers.csv", index=False)
    for _ in range(2):
        confdiff(line)
    with Path(name).open("a", encoding="utf-8") as file:
        file.write("My own remark.")
    assert_refused(confdiff, line, name)


def test_a_report_s_own_line_endings_are_not_taken_for_an_edit():
    ranking = rank([[0, 1]], [1])
    ranking.write_report("r.html", question="Which?\r\r\n")
    ranking.write_report("r.html", question="Second?")
    assert "Second?" in Path("r.html").read_text(encoding="utf-8")


def test_python_keeps_to_the_same_rule():
    with pytest.raises(InputError, match=r"pairs\.csv"):
        rank([[0, 1]], [1]).write_report("pairs.csv")
