"""Collections whose purpose is a ranking: names, answers within a prompt, and recordings."""

import io
import itertools
import re
from pathlib import Path

import pandas as pd
import pytest

from confdiff_jax.collecting import background
from tests.collecting import made_up

NAMES = [
    f"{first} {last}" for first in ("Red", "Calm", "Old", "Wild") for last in ("Fox", "Elm", "Bay")
]


@pytest.fixture(autouse=True)
def _in_scratch(confdiff):
    """The command's fixture works in the scratch folder."""


@pytest.fixture
def prompts():
    rows = [
        (f"a{n}", f"Prompt {n // 3}", f"Answer number {n}", f"model {n % 3}") for n in range(60)
    ]
    pd.DataFrame(rows, columns=["id", "prompt", "answer", "author"]).to_csv("x.csv", index=False)
    return Path("x.csv")


@pytest.mark.parametrize("heading", ["name", "id"])
def test_names_are_ranked_from_the_first_answer_to_the_downloads(start, monkeypatch, heading):
    monkeypatch.setattr(background, "_SECONDS_OF_QUIET", -1)
    Path("names.csv").write_text("\n".join([heading, *NAMES]))
    study = start(Path("names.csv"), question="Which is the better name?")
    for name in ("ann", "bo"):
        study.simulate(name, 100)
    assert study.rows("SELECT count(*), count(item_b) FROM tasks") == [(132, 132)]
    study.site.assessor.step()
    ranks, page = study.download("fitted/ranks.csv"), study.page()
    assert set(ranks.id[:4]) == set(NAMES[-4:]) and set(ranks.id[-4:]) == set(NAMES[:4])
    assert "failed" not in page and "is reliable" in page and "Split-half" in page
    assert re.findall(r"</span> <bdi>(.+?)</bdi> <b>", page) == ranks.id.tolist()
    with study.client.get(f"{study.organiser}fitted/report.html") as report:
        assert "Which is the better name?" in report.text


def test_after_the_advised_pairs_the_page_waits_for_the_refit(start, monkeypatch):
    monkeypatch.setattr(background, "_SECONDS_OF_QUIET", -1)
    Path("names.csv").write_text("\n".join(["name", *NAMES]))
    study = start(Path("names.csv"), judges=["ann"])
    study.simulate("ann", 5)
    study.site.assessor.step()
    study.simulate("ann", int(re.search(r"about (\d+) more pair", study.page())[1]))
    assert "Measuring" in study.page() and "Add judges" not in study.page()


def test_two_items_and_one_answer_give_a_ranking_and_no_failure(start, monkeypatch):
    monkeypatch.setattr(background, "_SECONDS_OF_QUIET", -1)
    Path("names.csv").write_text("name\nAsh\nOak")
    study = start(Path("names.csv"), judges=["ann"])
    study.simulate("ann", 5)
    study.site.assessor.step()
    assert study.download("fitted/ranks.csv").id.tolist() == ["Oak", "Ash"]
    assert "Add judges" in study.page() and "failed" not in study.page()


def test_pairs_stay_within_a_prompt_which_is_shown_once(start, prompts, confdiff):
    study = start(prompts, within="prompt", ignore=["author"], ranks=True)
    html = study.tasks("ann")[0]["html"]
    assert (html.count("Prompt "), html.count("Answer number")) == (1, 2)
    assert html.index("Prompt ") < html.index("Answer number") and "model" not in html
    study.simulate("ann", 35)
    study.site.chooser.step()
    assert study.rows("SELECT count(*) FROM queue WHERE NOT at_random")[0][0] > 10
    for name in ("ann", "bo"):
        study.simulate(name, 100)
    pairs = study.rows("SELECT item_a / 3, item_b / 3 FROM tasks")
    assert len(pairs) == 2 * 60 and all(a == b for a, b in pairs)
    assert re.search(r"\d\. 'model 2' +-?\d", confdiff("rank study --by author").stderr)


def test_judges_do_not_see_the_model_unless_shown_and_it_is_still_ranked(start, prompts, confdiff):
    pd.read_csv(prompts).rename(columns={"author": "model"}).to_csv(prompts, index=False)
    study = start(prompts, within="prompt", ranks=True)
    assert "model" not in study.tasks("ann")[0]["html"]
    study.simulate("ann", 60)
    assert re.search(r"\d\. 'model 2' +-?\d", confdiff("rank study --by model").stderr)
    start.close()
    assert "another --out" in confdiff("collect study --show model", code=2).stderr
    Path("study").rename("blind")
    start(prompts, within="prompt", show=["model"], ranks=True)
    start.close()
    assert "model" in start(prompts).tasks("ann")[0]["html"]


@pytest.mark.parametrize("columns", [["id"], ["id", "answer"]])
def test_a_column_that_is_added_later_is_not_shown(start, prompts, columns):
    items = pd.read_csv(prompts)[columns]
    items.to_csv(prompts, index=False)
    start(prompts, ranks=True).simulate("ann", 3)
    start.close()
    items.assign(text="A secret remark on " + items.id, gold_score=9).to_csv(prompts, index=False)
    study = start(prompts)
    assert not re.search("secret|gold", study.tasks("ann")[0]["html"])
    assert study.rows("SELECT DISTINCT state FROM items") == [("present",)]


def test_a_hidden_column_or_a_subfolder_can_be_the_group(start, prompts, tmp_path):
    study = start(prompts, within="author", ignore=["author"], ranks=True)
    study.simulate("ann", 30)
    assert "model" not in study.tasks("ann")[0]["html"]
    assert all(a == b for a, b in study.rows("SELECT item_a % 3, item_b % 3 FROM tasks"))
    start.close()
    Path("study").rename("first")
    study = start(made_up.pictures(tmp_path / "photos", count=6), within="folder", ranks=True)
    study.simulate("ann", 30)
    assert (
        sorted(study.rows("SELECT item_a / 3, item_b / 3 FROM tasks"))
        == [(0, 0)] * 3 + [(1, 1)] * 3
    )


def test_sample_chooses_after_a_collection(study, confdiff):
    study.simulate("ann", 60)
    confdiff("sample items.csv --pairs 20 --after study --out next.csv")
    sheet, asked = pd.read_csv("next.csv"), study.download("answers.csv")
    old, new = (
        {frozenset(pair) for pair in t[["item_a", "item_b"]].to_numpy()} for t in (asked, sheet)
    )
    assert len(new) == 20 and not old & new and 0 < sheet.at_random.sum() < 10


def test_the_purpose_can_change_and_the_answers_stay(start, confdiff):
    start().simulate("ann", 16)
    start.close()
    study = start(ranks=True)
    study.simulate("ann", 16)
    assert study.rows("SELECT count(answer) FROM tasks WHERE item_b IS NULL") == [(2,)]
    assert len(pd.read_csv(io.StringIO(confdiff("rank study").stdout))) > 20


def test_a_list_with_no_heading_is_asked_about_and_the_flag_loses_no_answer(start):
    Path("names.csv").write_text("moss\nfern\nreed\n")
    study = start(Path("names.csv"))
    assert re.search(r"names\.csv.*'moss'.*--no-header", " ".join(study.site.notices))
    study.simulate("ann", 1)
    start.close()
    study = start(Path("names.csv"), reading={"no_header": True})
    study.simulate("ann", 9)
    pairs = study.download("answers.csv")[["item_a", "item_b"]].to_numpy()
    assert sorted(map(sorted, pairs)) == [["fern", "moss"], ["fern", "reed"], ["moss", "reed"]]


@pytest.mark.parametrize("heading", ["", "Name\n"])
def test_a_text_file_is_a_list_with_each_name_once(start, confdiff, heading):
    names = ["moss", "fern", "reed, tall"][: 2 if heading else 3]
    Path("names.txt").write_text(heading + "\n".join([*names, "fern"]))
    every_pair = sorted(map(sorted, itertools.combinations(names, 2)))
    for _ in ("starts", "carries on"):
        study = start(Path("names.txt"))
        study.simulate("ann", 9)
        pairs = study.download("answers.csv").filter(regex="(?i)^(item|name)_[ab]").to_numpy()
        assert sorted(map(sorted, pairs)) == every_pair
        start.close()
    confdiff("sample names.txt --pairs 9 --out sheet.csv")
    sheet = pd.read_csv("sheet.csv").iloc[:, :2].to_numpy()
    assert set(map(frozenset, sheet)) == set(map(frozenset, every_pair))


def test_a_text_file_s_first_line_stays_the_heading_that_a_collection_took_it_for(start):
    Path("names.csv").write_text("moss\nfern\nreed\n")
    start(Path("names.csv")).simulate("ann", 1)
    start.close()
    study = start(Path("names.csv").rename("names.txt"))
    assert study.rows("SELECT state FROM items") == [("present",)] * 2


def test_a_kind_for_a_hidden_column_offers_to_show_it(start, prompts, confdiff):
    pd.read_csv(prompts).assign(credit_score=range(60)).to_csv(prompts, index=False)
    # With no --quota, --completion would stop a server that had not refused, so none can hang.
    for command in (
        "collect --question Q --completion C --out study",
        "sample --pairs 5 --out s.csv",
    ):
        told = confdiff(f"{command} {prompts} --kind credit_score=number", code=2).stderr
        assert "--show credit_score" in told
    study = start(prompts, kinds={"credit_score": "number"}, show=["credit_score"])
    assert "credit_score" in study.tasks("ann")[0]["html"]
