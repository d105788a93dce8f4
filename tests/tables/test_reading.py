import csv
import datetime
import time
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import (
    Options,
    cells,
    frames,
    limits,
    numbers,
    read_chunks,
    read_items,
    read_pairs,
    read_table,
    write_table,
)

CLEAN = "id_a,id_b,town_a,town_b,diff\n007,NA,Köln,Oslo,0.4\n7,007,Oslo,Köln,-0.25\n"
SEMICOLONS = CLEAN.replace(",", ";")
MESSY = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 without a bom": CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "windows-1252": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("ö", "o\u0308", 1),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "quoted decimal commas": CLEAN.replace("0.4", '"0,4"').replace("-0.25", '"-0,25"'),
    "sep line": "sep=;\n" + SEMICOLONS,
    "pipes": CLEAN.replace(",", "|"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "title": "Risk study, spring\n\n" + CLEAN,
    "padded title": "Risk study;;;;\n;;;;\n" + SEMICOLONS,
    "blank rows": CLEAN.replace("\n7", "\n\n  \n,,,,\n7") + "\n\n",
    "header case and spaces": CLEAN.replace("id_a,id_b", " ID A ,Id_B").replace("diff", "Diff "),
    "spaces after separators": CLEAN.replace("Oslo", '"Oslo"').replace(",", ", "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "plus": CLEAN.replace("0.4", "+0.4"),
    "percent": CLEAN.replace("0.4", "40%").replace("-0.25", "-25 %"),
    "unicode minus": CLEAN.replace("-", "−"),
    "pandas index": "".join(f"{i or ''},{x}\n" for i, x in enumerate(CLEAN.splitlines())),
}


@pytest.mark.parametrize("form", MESSY)
def test_a_messy_file_gives_the_clean_result(file, form):
    pairs = read_pairs(file(MESSY[form]))
    assert pairs.judgments.answer.tolist() == pytest.approx([0.4, -0.25])
    assert pairs.items.ids.to_numpy()[pairs.judgments.rows].tolist() == [
        ["007", "NA"],
        ["7", "007"],
    ]
    assert list(pairs.items.features) == ["town"]
    assert cells.text(pairs.items.features["town"]).to_pylist() == ["Köln", "Oslo", "Oslo"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b,c\n1,2,3\n\n4,5\n", r"row 4: 2\D+3 cells"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "row 3, column 3: '5'.* name"),
        ("a,,c,d\n1,2,3,4\n", "row 2, column 2: '2'.* name"),
        ("age,Age \n1,2\n", "two .*'Age'"),
        ('a,b\n1,"open\n2,x\n', r'row 2: a quote \("\) opens'),
        ('a,b\n1,"open\n2,"x"\n3,y\n', r'row 2: a quote \("\) opens'),
        ("1.5,2\n3,4\n", "row 1: numbers.* names"),
        ("a,b\n", "no rows"),
        ("", "is empty"),
        ("a\né\n".encode("utf-16")[:-1], "cannot be decoded"),
        (b"\xd0\xcf\x11\xe0" + bytes(99), "old or password-protected"),
        (bytes(range(32)) * 9, "is not CSV"),
        (b"PAR1 cut short", "damaged"),
        ('{"a": 1}\n\n{"a": \n', "row 3: JSON needs"),
        ('{"a": 1, "a": 2}\n', "row 1: .*'a' appears twice"),
        ('{"a":' * 100_000 + "\n", " 100 levels"),
        ('{"a":' * 101 + "1" + "}" * 101, r"row 1\b.* 100 levels"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_fault_is_named(file, content, message):
    with pytest.raises(InputError, match=rf"t\.csv.*{message}"):
        read_table(file(content))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.csv.* exist"):
        read_table(tmp_path / "gone.csv")


def test_rows_are_numbered_as_a_spreadsheet_shows_them(file):
    path = file('sep=,\nTitle\n\nx,note,z\n1,"two\nlines",1\n\n2,,1\n')
    table = read_table(path, notices=(notices := []))
    assert table.index.tolist() == [4, 6]
    assert "row 3" in notices[0]


def test_a_code_page_is_announced(file):
    read_table(file("town\nМосква\n".encode("cp1251")), notices=(notices := []))
    assert "cp1251" in notices[0]


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("1,234.5", 1234.5),
        ("1.234,5", 1234.5),
        ("1\u202f234,5", 1234.5),
        ("1'234.5", 1234.5),
        ("1,234,567", 1234567),
        ("1,23,456", 123456),
        ("(12.5)", -12.5),
        ("12.5-", -12.5),
        ("$1,200.50", 1200.5),
        ("１２", 12),
        ("1,5E-3", 0.0015),
        ("12.3%", 0.123),
        ("n/a", np.nan),
    ],
)
def test_numbers_as_people_write_them(written, value):
    np.testing.assert_equal(
        numbers.parse(frames.of_caller(pd.DataFrame({"x": [written, "1"]}))["x"]), [value, 1]
    )


@pytest.mark.parametrize(
    "written", ["12 kg", "1,2,3", "10²", "#DIV/0!", "inf", "1e999", "1_0", "."]
)
def test_a_stray_word_is_located(file, written):
    table = read_table(file(f"x\ty\n1\t1\n{written}\t1\n"))
    with pytest.raises(InputError, match=r"t\.csv, row 3, column 'x': .* number"):
        numbers.parse(table["x"])


@pytest.mark.parametrize(
    ("content", "decimal", "value"),
    [
        ("x;y\n1,234;0,5\n", None, 1.234),
        ("x;y\n1.234;0,5\n", None, 1234),
        ('x,y\n"1,234",0.5\n', None, 1234),
        ("x,y\n1.234,5\n", None, 1.234),
        ("x;y\n1,234;5\n", ",", 1.234),
        ("x;y\n1,234;5\n", ".", 1234),
        ("x;icd\n12.500;250.01\n", ",", 12500),
    ],
)
def test_the_file_or_a_flag_settles_the_decimal_mark(file, content, decimal, value):
    assert numbers.parse(read_table(file(content), Options(decimal=decimal))["x"]) == [value]


@pytest.mark.parametrize("content", ['x,y\n"1,234",5\n', "x;y\n1.234;5\n"])
def test_an_unclear_decimal_mark_is_not_guessed(file, content):
    with pytest.raises(InputError, match=r"row 2, column 'x'.*--decimal"):
        numbers.parse(read_table(file(content))["x"])


def test_xlsx_cells_mean_what_they_show(book):
    path = book(
        ["Title"],
        ["id", "share", "day", "x", "typed"],
        [7, 0.07, datetime.date(2024, 2, 1), 1.234, "0,5"],
        formats={"A3": "000", "B3": "0%"},
    )
    table = read_table(path)
    assert table.loc[3, ["id", "share", "day"]].tolist() == ["007", "7%", "2024-02-01"]
    assert numbers.parse(table["x"]) == [1.234]


def test_several_sheets_need_a_choice(book):
    path = book(["x"], [1], Second=[["x"], [2]], Empty=[])
    with pytest.raises(InputError, match=r"sheets 'Sheet', 'Second'\. .*--sheet"):
        read_table(path)
    assert read_table(path, Options(sheet="second"))["x"].tolist() == [2]


def test_notes_are_not_a_table_and_sheets_are_found_by_their_role(book):
    table = read_table(book(["Read me"], Data=[["x", "y"], [1, 2]]), notices=(notices := []))
    assert list(table) == ["x", "y"] and "'Data'" in notices[0]
    path = book(
        Pairs=[["item_a", "item_b", "diff"], [2, 1, 0]], Items=[["id", "x"], [1, 5], [2, 6]]
    )
    assert read_pairs(path, read_items(path)).judgments.rows.tolist() == [[1, 0]]


def test_a_formula_gives_its_stored_result_or_an_error(book, tmp_path):
    path = book(["x", "y"], [1, 1], [2, "=A3*2"])
    with pytest.raises(InputError, match=r"row 3, column B: .*formula"):
        read_table(path)
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "saved.xlsx", "w") as new:
        for name in old.namelist():
            part = old.read(name).replace(b"<v />", b"<v/>").replace(b"<v></v>", b"<v/>")
            new.writestr(name, part.replace(b"<v/>", b"<v>4</v>"))
    assert read_table(tmp_path / "saved.xlsx")["y"].tolist() == [1, 4]


def test_json_lines_may_mix_types_nest_and_leave_keys_out(file):
    path = file('{"id": 1, "u": {"age": 3}}\n\n{"id": "02", "day": "2024-01-02"}\n', "t.jsonl")
    table = read_table(path)
    assert table.index.tolist() == [1, 3]
    assert table["id"].tolist() == ["1", "02"]
    np.testing.assert_equal(numbers.parse(table["u.age"]), [3, np.nan])
    dated = file('{"id": "2024-01-02T10:00"}\n', "d.jsonl")
    assert read_table(dated)["id"].tolist() == ["2024-01-02T10:00"]


def test_parquet_keeps_long_ids_exact(tmp_path):
    pq.write_table(pa.table({"id": [2**60 + 1, None], "x": [1, 2]}), tmp_path / "t.parquet")
    assert cells.text(read_table(tmp_path / "t.parquet")["id"])[0].as_py() == str(2**60 + 1)


@pytest.mark.parametrize("array", [np.array([[{}]], object), np.zeros(3), np.array([["a"]])])
def test_npy_must_be_a_plain_matrix(tmp_path, array):
    np.save(tmp_path / "t.npy", array)
    with pytest.raises(InputError, match=r"t\.npy"):
        read_table(tmp_path / "t.npy")


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet", ".jsonl"])
def test_chunks_add_up_to_the_whole(tmp_path, small_chunks, suffix):
    codes = ["1"] * 110 + ["007", "x"] * 5
    frame = pd.DataFrame({"code": codes, "x": np.arange(120) / 8, "note": ["a\n\nb,c", "d"] * 60})
    path = tmp_path / f"t{suffix}"
    write_table(frame, path)
    whole, chunks = read_table(path), list(read_chunks(path))
    assert len(chunks) > 3
    for parts in ([whole], chunks):
        assert [code for part in parts for code in part["code"].tolist()] == codes
        assert [note for part in parts for note in part["note"].tolist()] == frame["note"].tolist()
        assert [x for part in parts for x in numbers.parse(part["x"])] == frame["x"].tolist()
    assert [row for chunk in chunks for row in chunk.index] == whole.index.tolist()


def test_every_chunk_has_the_files_columns_and_decimal_mark(file, small_chunks):
    late = file('{"a": 1}\n' * 20 + '{"a": 1, "b": 2}\n', "t.jsonl")
    assert {tuple(chunk) for chunk in read_chunks(late)} == {("a", "b")}
    for wanted, names in ((["b"], ("a", "b")), (["a"], ("a",))):
        assert {tuple(c) for c in read_chunks(late, Options(features=wanted))} == {names}
    commas = file("x;y\n0,5;1\n" + "1,234;1\n" * 20 + "40%;1\n")
    assert numbers.parse(read_table(commas)["x"])[-2] == 1.234
    assert {x for c in read_chunks(commas) for x in numbers.parse(c["x"])} == {0.5, 1.234, 0.4}


@pytest.mark.parametrize("name", ["ROWS", "CELLS", "COLUMNS", "XLSX_BYTES", "XLSX_ROWS"])
def test_a_limit_is_named(book, monkeypatch, name):
    limit = getattr(limits, name)._replace(most=2)
    monkeypatch.setattr(limits, name, limit)
    with pytest.raises(InputError, match=f"limit of 2 {limit.what}"):
        read_table(book(["a", "b", "c"], *[[1, 2, 3]] * 3))


def test_an_endless_line_is_refused(file, monkeypatch):
    monkeypatch.setattr(limits, "LINE", limits.LINE._replace(most=99))
    with pytest.raises(InputError, match="limit of 99 characters"):
        read_table(file("x" * 200))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("rows_before", [0, 1021, 1022, 1023, 9000])
def test_the_first_accent_may_come_anywhere(file, encoding, rows_before):
    words = ["abc"] * rows_before + ["é€"] + ["ü" * 9] * 2000
    path = file("\n".join(["word", *words]).encode(encoding))
    assert read_table(path)["word"].tolist() == words


def test_text_without_any_ascii_is_still_utf_8(file):
    words = ["日本語😀" * 700] * 3
    assert read_table(file("\n".join(["文", *words])))["文"].tolist() == words


def test_short_rows_keep_their_places(file, small_chunks):
    table = read_table(file("x,y,note\n" + '1,"a\nb"\n2,c,d\n\n3,e\n' * 9))
    assert table["x"].tolist() == [1, 2, 3] * 9
    assert table["note"].fillna("").tolist() == ["", "d", ""] * 9
    assert table.index[:4].tolist() == [2, 3, 5, 6]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("CELL", 'x,y\n1,"' + "words\n" * 200 + '"\n'),
        ("LINE", '{"x": "' + "w" * 999 + '"}'),
        ("JSON_ARRAY", '[{"x": "' + "w" * 999 + '"}]'),
    ],
)
def test_an_oversized_cell_is_refused_by_its_limit(file, monkeypatch, small_chunks, name, content):
    assert len(read_table(file(content))) == 1
    monkeypatch.setattr(limits, name, getattr(limits, name)._replace(most=99))
    with pytest.raises(InputError, match=r"t\.csv.* limit\D* 99 "):
        read_table(file(content))


@pytest.mark.parametrize("content", ['[{"a": 1}, {"a": 2}', '[{"a": 1}, 2]', '[{"a": 1}]{"a": 2}'])
def test_a_broken_json_array_is_refused(file, content):
    with pytest.raises(InputError, match=r"t\.json(, row 2)?: JSON needs"):
        read_table(file(content, "t.json"))


def test_half_an_emoji_in_json_is_an_unknown_character(file):
    assert read_table(file('{"t": "a\\ud83d"}', "t.jsonl"))["t"].tolist() == ["a\ufffd"]


def test_binary_cells_in_parquet_are_text_or_codes(tmp_path):
    blobs = [b"text", b"\xff\x00", b"\x89PNG" * 999, None]
    pq.write_table(pa.table({"blob": blobs, "x": range(4)}), tmp_path / "t.parquet")
    text, short, picture, blank = cells.arrow(
        read_table(tmp_path / "t.parquet")["blob"]
    ).to_pylist()
    assert (text, short, len(picture), blank) == ("text", "bytes:ff00", 38, None)


def test_escapes_in_xlsx_text_are_undone(book):
    assert read_table(book(["note"], ["one_x000D_\ntwo"]))["note"].tolist() == ["one\ntwo"]


def sparse_book(tmp_path, filled):
    workbook = openpyxl.Workbook()
    for place, value in filled.items():
        workbook.active.cell(*place, value)
    workbook.save(tmp_path / "t.xlsx")
    return tmp_path / "t.xlsx"


def test_work_follows_the_filled_cells_of_a_sheet(tmp_path):
    path = sparse_book(tmp_path, {(1, 1): "x", (1, 16_384): "y", (10_000, 1): 5})
    started = time.process_time()
    assert read_table(path).index.tolist() == [10_000]
    assert time.process_time() - started < 5


@pytest.mark.parametrize("columns", [[16_384], range(1, 3000)])
def test_a_sheet_of_nearly_all_blanks_is_refused(tmp_path, columns):
    header = {(1, column): f"c{column}" for column in columns}
    first = {(2, column): 1 for column in columns}
    path = sparse_book(tmp_path, header | first | {(n, columns[0]): 1 for n in range(3, 3000)})
    with pytest.raises(InputError, match=limits.XLSX_BLANKS.what):
        read_table(path)


def test_short_rows_cannot_blow_a_small_file_up(file):
    header = ",".join(f"c{n}" for n in range(2000))
    with pytest.raises(InputError, match=limits.OMITTED.what):
        read_table(file(header + "\nx,y,z" * 11_000))


def test_text_after_a_closing_quote_is_read_only_in_a_row_of_one_line(file):
    assert read_table(file('a,b\n"Hi" she said,x\n'))["a"].tolist() == ["Hi she said"]
    with pytest.raises(InputError, match=r"t\.csv, row 2"):
        read_table(file('a,b\n"Hi" she said,"x\ny"\n'))


def test_a_long_cell_is_read_and_the_csv_module_keeps_the_caller_s_limit(file):
    limit = csv.field_size_limit()
    assert read_table(file(f"a,b\n{'w' * 2 * limit},x\n"))["a"].tolist() == ["w" * 2 * limit]
    assert csv.field_size_limit() == limit
