"""The one rule for the columns that a page, a sheet and a prompt show."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import Options
from confdiff_jax.collecting.showing.visible import read_visible
from tests.collecting import made_up

ROWS = range(12)
COLUMNS = {
    "essay": [f"It was the {n}th time that they had met, and it went no better." for n in ROWS],
    "short": [f"Yes, {n}." for n in ROWS],
    "word": ["Yes", "No"] * 6,
    "chinese": [f"这家饭店的服务非常好{n}" for n in ROWS],
    "maker": ["gpt", "llama", "human"] * 4,
    "long maker": [f"Llama 3 70B Instruct at a temperature of 0.{n % 3}, " * 2 for n in ROWS],
    "asked": [f"What is six times {n // 3}?" for n in ROWS],
    "group": [f"g{n // 3}" for n in ROWS],
    "number": [1.5 * n for n in ROWS],
    "person": [f"Cumings, Mrs. John Bradley the {n}th" for n in ROWS],
    "two words": [f"Big day{n}" for n in ROWS],
    "rare remark": [None] * 11 + ["called back on Monday morning"],
    "some remarks": [None] * 4 + [f"called back on the {n}th of May" for n in range(8)],
    "time": [f"2024-01-{n + 1:02} 10:00" for n in ROWS],
}


def visible(tmp_path, columns, within=None, show=(), **options):
    table = pd.DataFrame({name: COLUMNS[sort] for name, sort in columns.items()})
    table.to_csv(tmp_path / "x.csv", index_label="id")
    return read_visible(tmp_path / "x.csv", Options(**options), within, show=show)[0]


@pytest.mark.parametrize(
    ("shown", "hidden", "within"),
    [
        ({"story": "essay"}, {"model": "maker", "seconds": "number", "arm": "word"}, None),
        ({"story": "chinese"}, {"arm": "maker"}, None),
        ({"output": "short"}, {"arm": "maker", "tokens": "number"}, None),
        ({"output": "word"}, {"System": "maker", "tokens": "number"}, None),
        ({"guess": "short"}, {"author": "maker", "tokens": "number"}, None),
        ({"guess": "word"}, {"modelName": "maker"}, None),
        ({"model_output": "short"}, {"model": "long maker", "setup": "long maker"}, None),
        ({"title": "two words", "body": "essay"}, {"outlet": "maker"}, None),
        ({"pros": "essay", "cons": "essay"}, {"reviewer_notes": "essay"}, None),
        ({"comment": "essay"}, {"is_rude": "word"}, None),
        ({"prompt": "asked", "reply": "short"}, {"model": "maker", "topic": "group"}, None),
        ({"prompt": "asked", "guess": "number"}, {"model": "maker"}, None),
        ({"task": "asked", "topic": "group", "reply": "short"}, {"model": "maker"}, "task"),
        ({"story": "essay"}, {"prompt": "maker"}, None),
        ({"query": "asked", "price": "number", "pool": "word"}, {}, "query"),
        ({"Name": "person", "age": "number", "response": "word"}, {}, None),
        ({"model": "maker", "price": "number", "sold": "time"}, {}, None),
        ({"title": "two words", "budget": "number"}, {}, None),
        ({"model": "two words"}, {}, None),
        ({"age": "number", "history": "rare remark"}, {}, None),
        ({"age": "number", "notes": "some remarks"}, {}, None),
    ],
)
def test_beside_a_text_only_its_title_prompt_and_group_show(tmp_path, shown, hidden, within):
    items = visible(tmp_path, hidden | shown, within)
    assert list(items.features) == list(shown)
    assert all(repr(name) in " ".join(items.notices) for name in hidden | shown)
    everything = visible(tmp_path, hidden | shown, within, show=list(hidden))
    assert list(everything.features) == list(hidden | shown)


def test_beside_a_picture_values_and_remarks_are_hidden(tmp_path):
    files = sorted(made_up.pictures(tmp_path / "photos", size=(8, 8)).rglob("*.jpg"))
    table = pd.DataFrame({"photo": files, "camera": COLUMNS["maker"], "notes": COLUMNS["essay"]})
    table.to_csv(tmp_path / "x.csv", index=False)
    assert read_visible(tmp_path / "x.csv", Options(), None)[0].features.columns == ["photo"]
    (tmp_path / "photos").rename(tmp_path / "moved")
    with pytest.raises(InputError, match=files[0].name):
        read_visible(tmp_path / "x.csv", Options(), None)


def test_a_column_that_may_hold_the_answer_must_be_declared_a_feature(tmp_path):
    columns = {"story": "essay", "credit_score": "number", "label": "word"}
    for name in ("credit_score", "label"):
        with pytest.raises(InputError, match=f"--kind {name}="):
            visible(tmp_path, columns, show=[name])
    declared = {"features": ["credit_score"]}
    with pytest.raises(InputError, match="--show credit_score"):
        visible(tmp_path, columns, **declared)
    assert "credit_score" in visible(tmp_path, columns, show=["credit_score"], **declared).features
    for name in ("id", "typo", "story"):
        with pytest.raises(InputError, match="--show"):
            visible(tmp_path, columns, show=[name], ignore=["story"])


@pytest.mark.parametrize("within", [None, "source"])
@pytest.mark.parametrize("name", ["prediction", "target_text"])
def test_an_output_that_is_named_like_an_answer_is_asked_about(tmp_path, name, within):
    columns = {"source": "asked", name: "essay", "system": "maker"}
    for show in ([], [name]):
        with pytest.raises(InputError, match=f"--kind {name}=text"):
            visible(tmp_path, columns, within, show)
    shown = visible(tmp_path, columns, within, features=[name]).features.columns
    assert name in shown and "system" not in shown


def test_a_sheet_names_its_flags_for_fit_and_the_next_one_keeps_its_columns(confdiff):
    items = {"story": COLUMNS["essay"], "credit_score": COLUMNS["number"]}
    pd.DataFrame(items).to_csv("x.csv", index_label="id")
    flags = "--show credit_score --kind credit_score=number"
    said = confdiff(f"sample x.csv --pairs 40 --out first.csv {flags}").stderr
    sheet = pd.read_csv("first.csv")
    sheet.assign(diff=3 * np.sign(sheet.item_b - sheet.item_a)).to_csv("first.csv", index=False)
    fit = confdiff(f"fit first.csv --model gp --out m --json {said.split('fit with ')[-1]}")
    assert "credit_score" in json.loads(fit.stdout)["features"]

    after = "sample x.csv --pairs 5 --after first.csv --out next.csv"
    assert "--show credit_score" in confdiff(after, code=2).stderr
    confdiff(f"{after} {flags}")
    assert "credit_score_a" in pd.read_csv("next.csv")
    confdiff(f"{after} --out other.csv --ignore credit_score")


def test_what_a_sheet_hid_is_not_learned_from_the_table_of_items(confdiff):
    pd.DataFrame({"story": COLUMNS["essay"], "stars": ROWS}).to_csv("x.csv", index_label="id")
    confdiff("sample x.csv --pairs 40 --out sheet.csv")
    sheet = pd.read_csv("sheet.csv")
    sheet.assign(diff=np.sign(sheet.item_b - sheet.item_a)).to_csv("sheet.csv", index=False)
    fit = "fit sheet.csv --items x.csv --model gp --out m --json"
    result = confdiff(fit)
    assert json.loads(result.stdout)["features"] == ["story"] and "'stars'" in result.stderr
    assert "stars" in json.loads(confdiff(f"{fit} --kind stars=number").stdout)["features"]


def test_the_prompt_has_no_maker_until_the_offered_flag_is_pasted(ask, server):
    pytest.importorskip("openai")
    pd.read_csv("items.csv").assign(**{"base model": "gpt"}).to_csv("items.csv", index=False)
    said = ask("--limit 1")
    assert "gpt" not in str(server.requests)
    Path("m.csv").unlink()
    ask("--limit 1 " + re.search("--show .*", said)[0])
    assert "gpt" in str(server.requests)
