import pandas as pd

from confdiff_jax.collecting import wording
from confdiff_jax.collecting.showing import Display
from confdiff_jax.tables import Table


def test_long_texts_go_on_cards_and_values_in_rows_and_vectors_nowhere():
    items = {
        "story": ["word " * 30, None],
        "town": ["Ayr", "Ayr"],
        "dose": [0.1 + 0.2, float("nan")],
        "price": [1234567.5, 20_000.0],
        "embedding": [[0.5, 1.0], [0.1, 0.2]],
    }
    display = Display(Table.of(pd.DataFrame(items)))
    assert [display.card(row).texts for row in (0, 1)] == [{"story": "word " * 30}, {"story": ""}]
    assert [(*row, row.differs) for row in display.rows([0, 1])] == [
        ("town", ["Ayr", "Ayr"], False),
        ("dose", ["0.3", ""], True),
        ("price", ["1234567.50", "20000"], True),
    ]


def test_a_question_about_two_items_is_reworded_for_one(start):
    collection = start(question="Which is frailer?").site.collection
    assert wording.for_pair(collection).question == "Which is frailer?"
    assert wording.for_single_item(collection).question.startswith("Does this one")
    start.close()
    collection = start(question=None, yes_no_question="Frail?").site.collection
    assert wording.for_single_item(collection).question == "Frail?"
