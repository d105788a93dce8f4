"""A file of `confdiff ask` in a fit, a ranking and a collection."""

import io
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from confdiff_jax.collecting.opening import Request, opened
from tests.asking.conftest import completion, faithful, sizes_in
from tests.collecting.conftest import Study

pytest.importorskip("openai")
VERSION_1 = Path(__file__).parents[1] / "formats" / "model-answers-1.csv"


def people(count, among=40, sizes=range(40)):
    rng = np.random.default_rng(0)
    rows = np.array([rng.choice(among, 2, replace=False) for _ in range(count)])
    picks = np.sign(np.diff(np.array(sizes)[rows])[:, 0] + rng.normal(0, 8, count))
    table = pd.DataFrame(rows, columns=["item_a", "item_b"]).map("i{}".format)
    table.assign(diff=picks, judge=rng.choice(["ann", "bo"], count)).to_csv(
        "people.csv", index=False
    )


def ranked(confdiff, line):
    found = json.loads(confdiff(f"rank {line} --json --report page.html").stdout)
    scores = pd.DataFrame(found["items"])
    return found, scores.score.corr(scores.id.str[1:].astype(int), method="spearman")


@pytest.mark.parametrize("about", ["items", "pairs"])
def test_a_good_model_ranks_even_what_nobody_judged_and_people_alone_are_counted(
    ask, confdiff, about
):
    ask(f"--about {about}")
    people(90, among=30)
    found, correlation = ranked(confdiff, "people.csv m.csv")
    assert correlation > max(ranked(confdiff, "people.csv")[1], 0.95) and len(found["items"]) == 40
    assert (
        found["answers"] == "picks" and sum(each["comparisons"] for each in found["items"]) == 180
    )
    (check,), answers = found["model_judge_checks"], pd.read_csv("people.csv")
    if about == "items":
        truth = np.sign(answers.item_b.str[1:].astype(int) - answers.item_a.str[1:].astype(int))
        assert check["agreement"]["value"] == pytest.approx(
            (truth == answers["diff"]).mean(), abs=0.02
        )
    assert check["is_worth_using"] and (
        check["first_share"] is None if about == "items" else check["first_share"] > 0.9
    )


def test_a_model_that_answers_at_random_is_called_not_worth_using(ask, server, confdiff):
    def at_random(request):
        (size,) = sizes_in(request)
        return faithful(request | {"messages": f"size {size * 17 % 40}"})

    server.answer = at_random
    ask()
    people(600)
    found, correlation = ranked(confdiff, "m.csv people.csv")
    assert "not worth" in Path("page.html").read_text()
    assert correlation > ranked(confdiff, "people.csv")[1] - 0.01
    assert found["model_judge_checks"][0]["is_worth_using"] is False


def test_the_report_names_the_item_on_which_people_and_the_model_differ(ask, confdiff):
    ask()
    people(800, sizes=[45, *range(1, 40)])
    ranked(confdiff, "people.csv m.csv --items items.csv")
    differing = Path("page.html").read_text().partition("differ most")[2]
    assert (
        differing.index(">i0<") < differing.index("<b>higher</b>") < differing.index("</div></div>")
    )


def test_alone_it_fits_and_says_that_nobody_has_checked_it(ask, confdiff):
    ask()
    for line in ("fit m.csv --items items.csv --out model --model gp", "rank m.csv"):
        said = confdiff(line).stderr
        assert "Nobody has checked" in said and "Ask people" in said and "ranks new" not in said
    assert "Pass --items" in confdiff("fit m.csv --out model", code=2).stderr
    assert ranked(confdiff, "m.csv --reverse")[1] < -0.95
    for page in (Path("page.html"), Path("model/report.html")):
        assert "The data were model-labelled answers (m) about 40 items" in page.read_text()


def test_the_methods_count_only_what_people_judged(ask, confdiff):
    ask()
    people(300, among=12)
    found, _ = ranked(confdiff, "people.csv m.csv")
    assert "2 judges gave 300 answers about 12 items" in Path("page.html").read_text()
    assert not found["pairs_were_chosen"]
    assert found["model_judge_checks"][0]["is_worth_using"] is not False  # It is perfect.


def test_answers_about_an_item_that_has_changed_are_left_out(ask, confdiff):
    ask()
    Path("items.csv").write_text(Path("items.csv").read_text().replace("size 3\n", "size 33\n"))
    result = confdiff("rank m.csv --items items.csv")
    assert re.search(r"m\.csv.*\b1\D*changed", result.stderr)
    assert "i3" not in pd.read_csv(io.StringIO(result.stdout)).id.tolist()


def test_a_collection_keeps_every_file_and_outlives_the_items_that_they_are_about(ask, confdiff):
    items = pd.read_csv("items.csv")
    for half in (0, 1):
        items[half::2].to_csv("half.csv", index=False)
        ask(f"--out {half}/m.csv", items="half.csv")
    halves = [Path("0/m.csv"), Path("1/m.csv")]
    request = Request(
        items=Path("items.csv"), question="Is it large?", judges=["ann"], model_answers=halves
    )
    with opened(Path("study"), request) as site:
        assert "40 model-labelled answers" in confdiff("rank study").stderr
        items.assign(id=items.id + "0x", text=items.text + "!").to_csv("items.csv", index=False)
        study = Study(site)
        study.look_again()
        study.simulate("ann", 40)
    assert re.search(r"Left out.*\.csv", confdiff("fit study --out model --model gp").stderr)


def test_items_without_ids_are_matched_by_content_and_ratings_stay_ratings(ask, confdiff):
    items = pd.read_csv("items.csv")[["text"]]
    items.to_csv("texts.csv", index=False)
    ask(items="texts.csv")
    items.assign(judge="ann", rating=np.arange(40) // 8)[::-1].to_csv("rated.csv", index=False)
    summary = json.loads(confdiff("fit rated.csv m.csv --out model --model gp --json").stdout)
    assert (summary["answers_given"], summary["model_judges"]) == (40, ["m"])
    assert summary["model_judge_checks"][0]["agreement"]["value"] == 1
    assert len(pd.read_csv(io.StringIO(confdiff("predict model texts.csv").stdout))) == 40


def test_a_file_about_other_items_or_with_one_answer_for_all_is_refused(ask, server, confdiff):
    server.answer = lambda _: completion("yes", [{"token": "yes", "logprob": -0.1}])
    ask()
    assert "tell items apart" in confdiff("rank m.csv", code=2).stderr
    Path("other.csv").write_text("id,x\na,1\nb,2\n")
    said = confdiff("rank m.csv --items other.csv", code=2).stderr
    assert re.search(r"m\.csv.*other\.csv.*'text'", said)


def test_a_collection_starts_from_it_and_shows_judges_nothing_of_it(ask, confdiff):
    ask()
    request = Request(
        items=Path("items.csv"),
        question="Is it large?",
        ranks=True,
        judges=["ann"],
        answers="picks",
        model_answers=[Path("m.csv")],
    )
    with opened(Path("study"), request) as site:
        Path("m.csv").unlink()
        study = Study(site)
        assert ranked(confdiff, "study")[1] > 0.95
        study.simulate("ann", 40)
        site.chooser.step()
        site.assessor.step()
        assert "is worth using" in study.page()
        gaps = dict(study.rows("SELECT at_random, avg(abs(item_a - item_b)) FROM queue GROUP BY 1"))
        assert gaps[0] < 5 < gaps[1]  # People get the pairs that the model leaves in doubt.
        assert (
            "model" not in study.tasks("ann")[0]["html"] + study.client.get(study.link("ann")).text
        )
        assert len(study.download("answers.csv")) == 40


def test_version_1_of_the_file_opens(confdiff):
    assert pd.read_csv(io.StringIO(confdiff(f"rank {VERSION_1}").stdout)).id.tolist() == [
        "i2",
        "i1",
        "i0",
    ]
    Path("later.csv").write_text(VERSION_1.read_text().replace("answers 1", "answers 2"))
    assert "Upgrade confdiff-jax" in confdiff("rank later.csv", code=2).stderr
