import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from confdiff_jax.analysis.tables import Items, frames, read_items
from confdiff_jax.collecting import wording
from confdiff_jax.collecting.showing.display import Display


def test_long_texts_go_on_cards_and_values_in_rows_and_vectors_nowhere():
    items = {
        "story": ["word " * 30, None],
        "town": ["Ayr", "Ayr"],
        "dose": [0.1 + 0.2, float("nan")],
        "price": [1234567.5, 20_000.0],
        "latitude": [51.507350, 51.507351],
        "embedding": [[0.5, 1.0], [0.1, 0.2]],
    }
    display = Display.of(Items(frames.of_caller(pd.DataFrame(items)), None))
    assert [display.card(row).texts for row in (0, 1)] == [{"story": "word " * 30}, {"story": ""}]
    assert [(row.name, row.values, row.differs) for row in display.rows([0, 1])] == [
        ("town", ["Ayr", "Ayr"], False),
        ("dose", ["0.3", ""], True),
        ("price", ["1234567.5", "20000"], True),
        ("latitude", ["51.50735", "51.507351"], True),
    ]


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ([9999.999, 1234567890123.46], ["9 999.999", "1 234 567 890 123.460"]),
        ([1999, 2024], ["1999", "2024"]),
        ([-(2**62), 5], ["-4 611 686 018 427 387 904", "5"]),
        (np.float32([0.1, np.nan]), ["0.1", ""]),
        ([1e-30, np.inf], ["1e-30", "inf"]),
        (["01234567", "1,5"], ["01234567", "1,5"]),
    ],
)
def test_numbers_are_exact_and_line_up(values, shown):
    table = frames.of_caller(pd.DataFrame({"value": values, "town": "Ayr"}))
    row, _ = Display.of(Items(table, None)).rows([0, 1])
    assert [value.replace("\u202f", " ") for value in row.aligned] == shown


@pytest.mark.parametrize(
    ("question", "strongest"),
    [
        ("Which is better?", "much better"),
        ("Which reply is less rude?", "much less"),
        ("Is this one better?", "much more"),
        ("Which needs better grammar?", "by far"),
        ("¿Cuál es peor?", "by far"),
    ],
)
def test_the_buttons_fit_the_question(start, question, strongest):
    choices = wording.for_pair(start(question=question).site.collection).choices
    assert [choice.answer for choice in choices] == list(range(-3, 4))
    assert choices[0].detail == choices[-1].detail == strongest


@pytest.mark.parametrize(
    "question", ["Which is frailer?", "Pick the better house", "¿Cuál es mejor?"]
)
def test_a_question_about_two_items_is_reworded_for_one(start, question):
    collection = start(question=question).site.collection
    assert wording.for_pair(collection).question == question
    assert wording.for_single_item(collection).question.startswith("Does this one")
    start.close()
    collection = start(question=None, yes_no_question="Frail?").site.collection
    assert wording.for_single_item(collection).question == "Frail?"


def test_a_white_logo_and_a_scan_of_12_bits_are_visible(tmp_path):
    logo = Image.new("RGBA", (20, 20), (255, 255, 255, 0))
    logo.paste((255, 255, 255, 255), (5, 5, 15, 15))
    logo.save(tmp_path / "logo.png")
    Image.fromarray(np.linspace(0, 4095, 400).reshape(20, 20).astype("uint16")).save(
        tmp_path / "scan.png"
    )
    display = Display.of(read_items(tmp_path))
    for row in (0, 1):
        low, high = Image.open(io.BytesIO(display.picture(row, 0, 64)[0])).convert("L").getextrema()
        assert high - low > 190
