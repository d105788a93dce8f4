import copy
import datetime
import json
import random
import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.encoders import TableEncoder
from confdiff_jax.analysis.tables import limits, read_chunks, read_table, write_table
from confdiff_jax.analysis.tables.files import delimited

N = 40


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    words = ["cough", "fever", "pain", "mild", "severe", "since", "monday"]
    frame = pd.DataFrame(
        {
            "Body Mass": rng.normal(70, 9, N).round(3),
            "ward": rng.choice(["north", "south", "NA"], N),
            "code": rng.choice(["007", "7", "12"], N),
            "smoker": pd.array(rng.random(N) < 0.5, "boolean"),
            "seen": pd.date_range("2024-01-01", periods=N, freq="31h"),
            "note": [" ".join(rng.choice(words, 4)) for _ in range(N)],
            "vector": rng.normal(size=(N, 3)).round(4).tolist(),
        }
    )
    frame.loc[3, list(frame.columns[1:])] = None
    frame.loc[4, "Body Mass"] = None
    return frame.assign(id=range(N), site="same", serial=[f"X-{i}" for i in range(N)])


def encode(values, new=None, **kinds):
    encoder = TableEncoder.fit(pd.DataFrame({"x": values}), kinds)
    return encoder.transform(pd.DataFrame({"x": values if new is None else new})).dense


def kinds_of(encoder):
    return [entry["kind"] for entry in encoder.to_json()]


def test_each_kind_is_inferred_and_described(frame):
    encoder = TableEncoder.fit(frame)
    expected = ["number", "category", "category", "boolean", "date", "ngrams", "embedding"]
    assert kinds_of(encoder) == expected + ["skipped"] * 3
    assert encoder.describe()[3] == "'smoker': yes or no, some missing"
    assert encoder.describe()[8] == "'site': not used: it is the same for every item"
    inputs = encoder.transform(frame).dense
    assert (inputs.dtype, inputs.shape) == (np.float32, (N, encoder.width))
    assert np.isfinite(inputs).all()


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet", ".jsonl"])
def test_a_file_whole_or_in_chunks_gives_the_frames_inputs(frame, tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", 600)
    path = tmp_path / f"t{suffix}"
    write_table(frame, path)
    encoder, expected = (
        TableEncoder.fit(read_table(path)),
        TableEncoder.fit(frame).transform(frame).dense,
    )
    np.testing.assert_array_equal(encoder.transform(read_table(path)).dense, expected)
    chunks = [encoder.transform(chunk).dense for chunk in read_chunks(path)]
    np.testing.assert_array_equal(np.vstack(chunks), expected)


def test_a_rows_inputs_do_not_depend_on_its_neighbours(frame):
    encoder = TableEncoder.fit(frame)
    alone = [encoder.transform(frame.iloc[[row]]).dense for row in range(6)]
    np.testing.assert_array_equal(np.vstack(alone), encoder.transform(frame).dense[:6])
    assert encoder.transform(frame.iloc[:0]).dense.shape == (0, encoder.width)


def test_columns_match_by_name(frame):
    encoder = TableEncoder.fit(frame)
    other = frame[encoder.columns[::-1]].rename(columns={"Body Mass": " body_mass"}).assign(z=1)
    np.testing.assert_array_equal(encoder.transform(other).dense, encoder.transform(frame).dense)
    with pytest.raises(InputError, match="no column 'ward'"):
        encoder.transform(frame.drop(columns="ward"))


@pytest.mark.parametrize(("scale", "shift"), [(1e-200, 0), (1e200, 0), (1, 1e9)])
def test_scale_and_offset_matter_only_by_the_rounding_of_the_statistics(scale, shift):
    x = np.random.default_rng(0).normal(size=500)
    inputs = encode(x * scale + shift)
    np.testing.assert_allclose(inputs, encode(x), atol=0.05, rtol=0.1)
    assert (inputs.mean(), inputs.std()) == pytest.approx((0, 1), abs=0.01)


def test_outliers_neither_explode_nor_flatten_the_rest():
    inputs = encode([*np.linspace(0, 1, 999), 1e308, -1e308])
    assert np.abs(inputs).max() < 30 and inputs[:999].std() > 0.5


def test_names_that_differ_only_by_case_are_two_columns():
    frame = pd.DataFrame({"Sc.Var.Maxis": [1, 2, 4], "Sc.Var.maxis": [9, 3, 5]})
    encoder = TableEncoder.fit(frame, {"Sc.Var.maxis": "category"})
    assert kinds_of(encoder) == ["number", "category"]
    loaded = TableEncoder.from_json(encoder.to_json())
    np.testing.assert_array_equal(
        loaded.transform(frame.iloc[:, ::-1]).dense, encoder.transform(frame).dense
    )
    with pytest.raises(InputError, match=r"'sc.var.maxis'.*'Sc.Var.Maxis'.*'Sc.Var.maxis'"):
        TableEncoder.fit(frame, {"sc.var.maxis": "category"})


def test_half_an_emoji_is_an_unknown_character():
    frame = pd.DataFrame({"x": pd.Series(["good \ud83d", "bad", "bad"], dtype=object)})
    assert TableEncoder.fit(frame).to_json()[0]["levels"] == ["bad", "good \ufffd"]


def test_a_rare_value_beyond_the_sample_still_counts():
    x = np.zeros(400_000)
    x[1] = 1e-9
    assert np.ptp(encode(x)) > 1


def test_missing_values_get_their_own_input():
    assert encode([1, None, 3])[:, 1].tolist() == [0, 1, 0]
    assert encode([1, 3], [None]).tolist() == [[0]]


def test_categories():
    assert encode(["a", "a", "b"], [" B", "Ｂ", "new"]).tolist() == [[0, 1], [0, 1], [0, 0]]
    assert encode(["08", "45", "61"]).shape == (3, 1)
    assert encode(["007", "007", "7"], ["7", 7]).tolist() == [[0, 1], [0, 1]]
    assert encode([1.5, 1.5, None], ["1.50", "NA"], x="category").tolist() == [[1, 0], [0, 1]]
    many = encode([f"u{i}" for i in range(1000)] * 2)
    assert many.shape[1] == 64 and len(np.unique(many, axis=0)) == 1000


def test_a_recurring_id_is_a_category_and_a_unique_one_is_skipped():
    frame = pd.DataFrame({"user_id": [1, 2, 3] * 2, "patient_id": range(6), "x": range(6)})
    assert kinds_of(TableEncoder.fit(frame)) == ["category", "skipped", "number"]


def test_a_stray_word_is_located_unless_the_kind_is_forced(tmp_path):
    (tmp_path / "t.csv").write_text("id,dose\na,1\nb,2\nc,high\n")
    table = read_table(tmp_path / "t.csv")
    with pytest.raises(InputError, match=r"t\.csv, row 4, column 'dose': 'high'.*dose=category"):
        TableEncoder.fit(table)
    assert TableEncoder.fit(table, {"Dose": "category"}).width == 3


@pytest.mark.parametrize(
    "written",
    [
        ["31/01/2024", "01/02/2024"],
        ["1/31/24", "2/1/24"],
        ["31.01.2024", "1.2.2024"],
        ["2024/01/31", "2024/02/01"],
        ["31 Jan 2024", "February 1, 2024"],
        ["2024-01-31T01:00+01:00", "2024-02-01T00:00Z"],
        [datetime.date(2024, 1, 31), datetime.date(2024, 2, 1)],
    ],
)
def test_dates_as_people_write_them(written):
    np.testing.assert_array_equal(encode(written), encode(["2024-01-31", "2024-02-01"]))


@pytest.mark.parametrize(
    ("name", "written"),
    [("x", ["45322", "45323", "2024-02-02"]), ("Start date", [45322, 45323, 45324])],
)
def test_a_spreadsheet_s_serials_are_dates(name, written):
    table = pd.DataFrame({name: written})
    expected = encode(["2024-01-31", "2024-02-01", "2024-02-02"])
    np.testing.assert_array_equal(TableEncoder.fit(table).transform(table).dense, expected)


def test_the_order_of_day_and_month_is_settled_once():
    unclear, day_first = ["01/02/2024", "03/04/2024"], ["31/01/2024", "01/02/2024"]
    with pytest.raises(InputError, match=r"row 0, column 'x'.*x=date-dmy"):
        encode(unclear)
    np.testing.assert_array_equal(
        encode(unclear, x="date-mdy"), encode(["2024-01-02", "2024-03-04"])
    )
    np.testing.assert_array_equal(encode(day_first, unclear[:1]), encode(day_first)[1:])
    with pytest.raises(InputError, match=r"row 0, column 'x': '01/31/2024'.*day first"):
        encode(day_first, ["01/31/2024"])


def test_text_is_hashed_the_same_in_every_process():
    saved = [{"column": "x", "kind": "text", "words": ["fever"], "buckets": 100}]
    inputs = (
        TableEncoder.from_json(saved).transform(pd.DataFrame({"x": ["Fever! 123456789"]})).dense
    )
    assert np.flatnonzero(inputs).tolist() == [0, 1 + 0xCBF43926 % 100]  # CRC-32's check value


@pytest.mark.parametrize(
    ("items", "kinds", "message"),
    [
        (pd.DataFrame({"x": [[1, 2], [3, 4], [5]]}), {}, "row 2, column 'x'.* 2 numbers"),
        (pd.DataFrame({"x": ["[1]", "[2]", "[q]"]}), {}, "row 2, column 'x'.*not a list"),
        (pd.DataFrame({"x": [1, np.inf]}), {}, "row 1, column 'x': inf .*finite"),
        (pd.DataFrame({"x": [1, 1]}), {}, "learn.*'x'"),
        (pd.DataFrame([[1, 2]], columns=["x", "x"]), {}, "two .*'x'"),
        (pd.DataFrame({"x": [1, 2]}), {"y": "number"}, "--kind names 'y'"),
        (pd.DataFrame({"x": [1, 2]}), {"x": "colour"}, "'colour'.* kind.*category"),
        (np.array([[1, np.nan], [2, -np.inf]]), {}, r"infinite at \[1, 1\]"),
        (np.zeros(3), {}, r"shape \(n, features\)"),
        (np.zeros((0, 3)), {}, r"\(0, 3\)"),
        ([["a"]], {}, "Pass a DataFrame"),
    ],
)
def test_bad_items_are_refused(items, kinds, message):
    with pytest.raises(InputError, match=message):
        TableEncoder.fit(items, kinds)


@pytest.mark.parametrize("name", ["CATEGORIES", "ENCODED"])
def test_a_limit_is_named(monkeypatch, name):
    monkeypatch.setattr(limits, name, getattr(limits, name)._replace(most=2))
    with pytest.raises(InputError, match=rf" 2 {re.escape(getattr(limits, name).what)}"):
        encode(list("abcabc"))


def test_arrays_are_encoded_without_large_copies():
    x = np.random.default_rng(0).random((200_000, 40), np.float32)
    x[5, 1] = np.nan
    tracemalloc.start()
    inputs = TableEncoder.fit(x).transform(x).dense
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert inputs.shape == (200_000, 41) and inputs[5, [1, 40]].tolist() == [0, 1]
    assert peak < 1.4 * inputs.nbytes


def test_arrays_and_frames_of_numbers_stand_in_for_each_other():
    x = np.arange(12).reshape(4, 3) ** 2
    expected = TableEncoder.fit(x).transform(x).dense
    np.testing.assert_array_equal(TableEncoder.fit(x).transform(pd.DataFrame(x)).dense, expected)
    np.testing.assert_array_equal(TableEncoder.fit(pd.DataFrame(x)).transform(x).dense, expected)
    with pytest.raises(InputError, match=r"shape \(n, 3\)"):
        TableEncoder.fit(x).transform(x[:, :2])


def test_json_round_trip(frame):
    encoder = TableEncoder.fit(frame)
    loaded = TableEncoder.from_json(json.loads(json.dumps(encoder.to_json(), allow_nan=False)))
    np.testing.assert_array_equal(loaded.transform(frame).dense, encoder.transform(frame).dense)


def test_damaged_json_is_refused_or_harmless(frame):
    good, rng, refused = TableEncoder.fit(frame).to_json(), random.Random(0), 0
    for _ in range(200):
        saved = node = copy.deepcopy(good)
        while True:
            at = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
            if not (isinstance(node[at], dict | list) and node[at]) or rng.random() < 0.2:
                break
            node = node[at]
        node[at] = rng.choice([None, -1, 0, 10**400, float("nan"), "x", "\ud800", [], {}, [[]]])
        try:
            assert np.isfinite(TableEncoder.from_json(saved).transform(frame).dense).all()
        except InputError:
            refused += 1
    assert refused > 100
