"""The short cut for one row, against the way that longer tables go."""

import datetime

import numpy as np
import pandas as pd
import pytest

from confdiff_jax import InputError
from confdiff_jax.analysis.encoders import TableEncoder
from confdiff_jax.analysis.encoders.lone_row import LoneRow

FITTED = pd.DataFrame(
    {
        "size": [1.5, None, 4.0, 9.0],
        "town": ["Ely", "New York", "NA", "1.50"],
        "age": [20, 31, 47, 80],
        "smokes": ["yes", "no", None, "no"],
        "seen": ["2024-01-31", "2023-05-06", None, "1999-12-31"],
        "shop_id": ["ab", "AB", "ab", "c"],
    }
)
KINDS = {"town": "category", "shop_id": "category", "size": "number", "age": "number"}
PLAIN = {"size": 2.25, "town": "new york", "age": 33, "smokes": "Yes", "seen": "2024-02-29"}
CELLS = {
    "size": [-1e14, 7, True, None, np.nan, np.inf, "2,5", "many", 10**30, np.float32(0.1)],
    "town": ["ELY", " Ely", "Ely ", "Hull", "na", "n/a", "", None, 1.5, "+1,5", "Ｅly", True],
    "smokes": [True, False, "n", "T", 1, 0.0, "maybe", "", None],
    "seen": ["1900-01-01", "2023-02-29", "31/01/2024", "2024-13-01", datetime.date(2024, 1, 2), ""],
}


def outcome(encoder, table):
    try:
        features = encoder.transform(table)
    except InputError:
        return "refused"
    return features.dense[0].tolist(), features.is_category.tolist(), features.blocks


def test_a_lone_row_gets_what_it_would_among_others():
    encoder = TableEncoder.fit(FITTED[list(PLAIN)], {k: KINDS[k] for k in PLAIN.keys() & KINDS})
    assert LoneRow(encoder.kinds, encoder.spans)(pd.DataFrame([PLAIN])) is not None
    rows = [PLAIN | {name: cell} for name, cells in CELLS.items() for cell in cells]
    rows += [PLAIN | {"extra": [1]}, {name.upper(): cell for name, cell in PLAIN.items()}]
    for row in [PLAIN, *rows, dict(reversed(PLAIN.items())), {"age": 3}]:
        lone, twice = (outcome(encoder, pd.DataFrame([row] * count)) for count in (1, 2))
        assert lone == twice, row


def test_a_lone_text_gets_what_it_would_among_others():
    texts = ["I saw a cat, a CAT!", "a", "天気 ist schön 🙂", "so  so\tso", "I saw 天気 so"]
    encoder = TableEncoder.fit(
        pd.DataFrame({"text": texts + [f"{t} 2" for t in texts]}), {"text": "text"}
    )
    table = pd.DataFrame({"text": [*texts, "", None, "qqq", "cat saw I"]})
    together = encoder.transform(table).blocks
    for row in range(len(table)):
        for lone, among in zip(
            encoder.transform(table[row : row + 1]).blocks, together, strict=True
        ):
            assert lone.values.dtype == among.values.dtype
            assert abs(lone.values - among.values[[row]]).max() < 1e-6, (row, lone.kind)


def test_an_id_keeps_its_case_and_repeated_names_are_refused():
    encoder = TableEncoder.fit(FITTED, KINDS)
    lower, upper = (
        outcome(encoder, pd.DataFrame([PLAIN | {"shop_id": cell}])) for cell in ("ab", "AB")
    )
    assert "refused" != lower != upper
    with pytest.raises(InputError, match="two columns named 'age'"):
        TableEncoder.fit(FITTED[["age"]], {"age": "number"}).transform(FITTED[["age", "age"]][:1])


def test_a_model_of_an_array_takes_a_frame_of_python_numbers():
    array = np.random.default_rng(0).normal(size=(9, 3))
    encoder = TableEncoder.fit(array)
    for some in (array[:1], array):
        frame = pd.DataFrame(some).astype(object)
        assert (encoder.transform(frame).dense == encoder.transform(some).dense).all()
