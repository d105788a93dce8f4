"""No paid answer is dropped, bought twice or mixed with those to another prompt."""

import io
import json
import shutil
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from openpyxl.comments import Comment

from tests.asking.conftest import completion, faithful, sizes_in
from tests.formats.test_release_0_3 import STORED

pytest.importorskip("openai")


def edit(old, new):
    Path("items.csv").write_text(Path("items.csv").read_text().replace(old, new))


def test_other_texts_with_the_same_ids_are_refused(ask, server):
    ask()
    paid = Path("m.csv").read_bytes()
    edit("A thing", "A poem")
    assert "--out" in ask(code=2)
    assert Path("m.csv").read_bytes() == paid and len(server.requests) == 40


def test_a_changed_item_keeps_both_answers_and_each_goes_with_its_text(ask, server, confdiff):
    def best(flags):
        return pd.read_csv(io.StringIO(confdiff(f"rank m.csv {flags}").stdout)).id[:8].tolist()

    ask()
    edit("size 0\n", "size 90\n")
    ask()
    assert "i0" in best("--items items.csv") and "i0" in best("")
    edit("size 90\n", "size 0\n")
    ask()
    assert len(server.requests) == len(pd.read_csv("m.csv")) == 41
    assert "i0" not in best("--items items.csv")


@pytest.mark.parametrize("addition", ["column", "sheet", "comment", "title"])
def test_what_a_person_added_stops_it_before_any_request(ask, server, addition):
    ask("--out m.xlsx --limit 5")
    book = openpyxl.load_workbook("m.xlsx")
    if addition == "column":
        book.active["O1"], book.active["O2"] = "checked", "yes"
    elif addition == "sheet":
        book.create_sheet("Notes")["A1"] = "Ask Ann"
    elif addition == "comment":
        book.active["C2"].comment = Comment("Odd", "Ann")
    else:
        book.active.insert_rows(1)
        book.active["A1"] = "First try"
    book.save("m.xlsx")
    edited = Path("m.xlsx").read_bytes()
    assert "m.xlsx" in ask("--out m.xlsx", code=2)
    assert Path("m.xlsx").read_bytes() == edited and len(server.requests) == 5


def test_a_column_added_during_a_run_loses_neither_it_nor_the_answers(ask, server):
    ask("--limit 5")
    plain = pd.read_csv("m.csv")

    def answer(request):
        if len(server.requests) == 6:
            plain.assign(checked="yes").to_csv("m.csv", index=False)
        return faithful(request)

    server.answer = answer
    assert "m.csv" in ask(code=2) and "checked" in pd.read_csv("m.csv")
    plain.to_csv("m.csv", index=False)
    ask()
    assert len(server.requests) == pd.read_csv("m.csv").log_odds.count() == 40


def test_a_journal_survives_a_run_with_another_question_and_is_merged_once(ask, server):
    ask("--limit 10")
    rows = json.loads(pd.read_csv("m.csv").to_json(orient="records"))
    pd.read_csv("m.csv")[:6].to_csv("m.csv", index=False)
    Path("m.csv.journal").write_text("\n".join(map(json.dumps, rows[3:])))
    ask("--question 'Is it small?'", code=2)
    ask()
    assert len(server.requests) == len(pd.read_csv("m.csv")) == 40


def test_prompts_with_and_without_a_shared_part_are_not_mixed(ask, server):
    pd.read_csv("items.csv").assign(prompt="Name a thing").to_csv("items.csv", index=False)
    ask("--about pairs --limit 2")
    assert "--within" in ask("--about pairs --limit 4 --within prompt", code=2)


def test_a_file_of_0_3_0_carries_on_with_the_offered_flags(ask, server):
    for name in ("items.csv", "asked.csv"):
        shutil.copy(STORED / "collection" / name, name)
    stored, flags = pd.read_csv("asked.csv"), "--model stand-in --out asked.csv"
    stored[:-2].to_csv("asked.csv", index=False)
    server.answer = lambda _: completion("yes", [{"token": "yes", "logprob": -0.1}])
    offered = ask(f"{flags} --limit 0", code=2).rpartition(": ")[2]
    ask(f"{flags} {offered} --limit {len(stored)}")
    assert len(server.requests) == 2 and "maker" in str(server.requests)
    assert (
        pd.read_csv("asked.csv")[:-2]
        .drop(columns="reply")
        .equals(stored[:-2].drop(columns="reply"))
    )


def counting(tokens):
    """A faithful server whose `usage` is this function of the prompt."""

    def answer(request):
        status, body, headers = faithful(request)
        return status, body | {"usage": tokens(request["messages"][0]["content"])}, headers

    return answer


def lengthen(ending):
    items = pd.read_csv("items.csv")
    items.loc[:2, "text"] += ending
    items.to_csv("items.csv", index=False)


@pytest.mark.parametrize(
    ("ending", "context"),
    [
        (" and so on" * 30 + " wonderful" * 1_700, 4096),
        (" it" * 5_000, 3000),
        ("很好" * 9_000, 2050),
    ],
    ids=["barely", "odd context", "Chinese"],
)
def test_a_prompt_that_the_server_cuts_is_blank_until_its_context_is_raised(
    ask, server, ending, context
):
    lengthen(ending)
    server.answer = counting(lambda text: {"prompt_tokens": min(len(text.encode()) // 4, context)})
    assert "OLLAMA_CONTEXT_LENGTH" in ask("--at-once 1")
    answers = pd.read_csv("m.csv", index_col="item_a").log_odds
    assert set(answers.index[answers.isna()]) == {"i0", "i1", "i2"} and len(server.requests) == 41
    server.answer, server.requests = faithful, []
    ask()
    assert sorted(map(sizes_in, server.requests)) == [[0], [1], [2]]
    assert pd.read_csv("m.csv").log_odds.notna().tolist() == [True] * 40


@pytest.mark.parametrize(
    ("ending", "tokens", "requests"),
    [
        (" unquestionably" * 900, lambda t: {"prompt_tokens": len(t.split())}, 40),
        ("很好" * 999, lambda t: {"prompt_tokens": int(len(t) / 1.8)}, 40),
        (" " * 9_000 + "x" + " it" * 200, lambda t: {"prompt_tokens": len(t.split()) + 9}, 40),
        (" it" * 999, lambda _: {"prompt_tokens": 0}, 40),
        (" it" * 999, lambda _: "none", 40),
        (
            " it" * 999,
            lambda _: {"prompt_tokens": 200, "prompt_tokens_details": {"cached_tokens": 900}},
            40,
        ),
        (" it" * 999, lambda t: {"prompt_tokens": len(t.split()) // 2}, 43),
        (" it" * 999, lambda t: {"prompt_tokens": min(len(t.split()) + 3068, 4096)}, 43),
    ],
    ids=["long words", "Chinese", "spaces", "zero", "no usage", "cache", "few", "just fits"],
)
def test_a_whole_prompt_is_not_taken_for_a_cut_one(ask, server, ending, tokens, requests):
    lengthen(ending)
    server.answer = counting(tokens)
    ask()
    assert (pd.read_csv("m.csv").log_odds.count(), len(server.requests)) == (40, requests)
