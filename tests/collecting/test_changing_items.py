"""Items come, go and change, and every answer stays with the item that it was about."""

import io
import json
import re
import shutil
import sqlite3
from importlib import resources
from pathlib import Path

import pandas as pd
import pytest

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import read_items
from confdiff_jax.collecting import database, reading
from confdiff_jax.collecting.jobs import Jobs
from tests.collecting import made_up
from tests.collecting.made_up import VERSION_1


def edit(path, change):
    change(pd.read_csv(path)).to_csv(path, index=False)


def answers_by_age(items=None):
    read = reading.read_folder(Path("study"), items and read_items(Path(items)))
    ages = read.items.features["age"].to_numpy().astype(float)[read.judgments.rows]
    return [
        (*pair, answer) for pair, answer in zip(ages.tolist(), read.judgments.answer, strict=True)
    ]


def items_given_after(study, count):
    """Returns the ids of the items in the next tasks of a judge who has had none."""
    study.simulate("bo", count)
    given = (
        "SELECT item_a FROM tasks WHERE judge = 2 UNION SELECT item_b FROM tasks WHERE judge = 2"
    )
    return {name for (name,) in study.rows(f"SELECT id FROM items WHERE position IN ({given})")}


@pytest.fixture(autouse=True)
def _in_scratch(confdiff):
    """The command's fixture works in the scratch folder."""


@pytest.mark.parametrize("has_ids", [True, False])
def test_answers_follow_their_items_through_a_reordering_and_another_spelling(start, has_ids):
    edit(made_up.table(Path("items.csv")), lambda t: t if has_ids else t.drop(columns="id"))
    study = start(Path("items.csv"))
    study.simulate("ann", 30)
    before, download = answers_by_age(), study.download("answers.csv")
    edit("items.csv", lambda t: t[::-1].assign(age=t.age.map("{:.2f}".format), extra=1))
    assert answers_by_age() == before
    study.look_again()
    assert study.rows("SELECT DISTINCT state FROM items") == [("present",)]
    pd.testing.assert_frame_equal(study.download("answers.csv"), download, check_dtype=False)


def test_new_pictures_get_pairs_and_a_deleted_one_keeps_its_answers(start, confdiff):
    study = start(made_up.pictures(Path("photos"), count=6, size=(64, 48)), ranks=True)
    study.simulate("ann", 12)
    before, in_hand = study.download("answers.csv"), study.tasks("ann")[0]
    ((gone,),) = study.rows(
        f"SELECT items.id FROM items JOIN tasks ON position = item_a AND tasks.id = {in_hand['id']}"
    )
    Path("photos", gone).rename("photos/arrived.jpg")
    Path("photos/cut.jpg").write_bytes(b"cut short")
    study.look_again()
    assert all(task["id"] != in_hand["id"] for task in study.tasks("ann"))
    assert study.send("ann", in_hand, 1).json["is_stored"]  # The judge had seen it.
    given = items_given_after(study, 15)
    assert "arrived.jpg" in given and not given & {gone, "cut.jpg"}
    assert all(words in study.page() for words in ("Gone: 1", gone, "Cannot be opened: 1"))
    pd.testing.assert_frame_equal(study.download("answers.csv").head(12), before)
    ranked = pd.read_csv(io.StringIO(confdiff("rank study --report page.html").stdout))
    assert len(ranked) == 7 and gone in set(ranked.id)


def test_a_fit_leaves_out_what_has_gone_and_says_so(study, confdiff):
    study.simulate("ann", 80)
    answers = study.download("answers.csv")
    edit("items.csv", lambda t: t[t.id != answers.item_a[0]])
    fit = confdiff("fit study --out model --json --model gp")
    lost = answers[["item_a", "item_b"]].eq(answers.item_a[0]).any(axis=1).sum()
    assert json.loads(fit.stdout)["pairs"] == len(answers) - lost
    assert f"Left out {lost} pairs" in fit.stderr and answers.item_a[0] in fit.stderr


@pytest.mark.parametrize("has_ids", [True, False])
def test_with_every_item_gone_the_answers_are_downloaded_and_ranked(start, confdiff, has_ids):
    edit(made_up.table(Path("items.csv")), lambda t: t if has_ids else t.drop(columns="id"))
    study = start(Path("items.csv"))
    study.simulate("ann", 40)
    before = study.download("answers.csv")
    start.close()
    Path("items.csv").rename("away.csv")
    study = start(Path("items.csv"))
    pd.testing.assert_frame_equal(study.download("answers.csv"), before)
    assert "no longer at" in study.page()
    reply = study.client.post(f"{study.link('ann')}next").json
    assert reply["is_paused"] and not reply["tasks"] and reply["last"] is None
    assert len(pd.read_csv(io.StringIO(confdiff("rank study").stdout))) > 30
    assert "no longer at" in confdiff("fit study --out model", code=2).stderr
    Path("away.csv").rename("items.csv")
    study.look_again()
    assert study.tasks("ann") and "no longer at" not in study.page()


def test_a_slip_in_the_file_does_not_stop_the_judging(study):
    edit("items.csv", lambda t: pd.concat([t, t.head(1)]))
    study.look_again()
    assert re.search(r"row 62\b.*p000.*row 2\b", study.page()) and len(study.tasks("ann")) == 2


@pytest.mark.parametrize("decision", ["same", "new"])
def test_a_changed_item_is_named_and_hidden_until_the_organiser_decides(start, decision):
    study = start(made_up.table(Path("items.csv"), count=4), ranks=True)
    study.simulate("ann", 6)
    edit("items.csv", lambda t: t.assign(age=t.age.where(t.id != "p001", 99)))
    study.look_again()
    assert "Changed: 1" in study.page() and "p001" in study.page()
    assert "p001" not in items_given_after(study, 3) and len(answers_by_age()) == 6
    study.form(**{decision: 1})
    assert "Changed" not in study.page() and "99" in study.tasks("bo")[0]["html"]
    ids = study.download("answers.csv").head(6)[["item_a", "item_b"]].stack()
    assert (ids == "p001").sum() == (3 if decision == "same" else 0)
    assert len(answers_by_age()) == (9 if decision == "same" else 6)
    assert len(study.tasks("ann")) == (0 if decision == "same" else 2)


def test_a_judge_reports_an_item_and_the_organiser_retires_and_restores_it(start):
    study = start(made_up.table(Path("items.csv"), count=5), ranks=True)
    task = study.tasks("ann")[0]
    ((number,),) = study.rows(f"SELECT item_b FROM tasks WHERE id = {task['id']}")
    sent = {"attempt": 0, "answer": None, "seconds": 1, "broken": 1}
    study.client.post(f"{study.link('ann')}tasks/{task['id']}/answer", json=sent)
    study.simulate("ann", 20)
    name = f"p{number:03}"
    assert len(answers := study.download("answers.csv")) == 6 and name not in answers.to_numpy()
    assert "Reported as broken: 1" in study.page() and "by ann" in study.page()
    study.form(retire=number)
    assert name not in items_given_after(study, 20)
    study.form(restore=number)
    assert name in items_given_after(study, 20)
    assert study.form(**{"retire-named": "nobody"}).status_code == 400
    study.form(**{"retire-named": name})
    assert "Retired: 1" in study.page()


def test_ids_that_are_added_later_move_no_answer(start):
    edit(made_up.table(Path("items.csv")), lambda t: t.drop(columns="id"))
    study = start(Path("items.csv"))
    study.simulate("ann", 40)
    before, numbered = answers_by_age(), pd.read_csv("items.csv").assign(id=range(1, 61))
    numbered.to_csv("numbered.csv", index=False)
    assert answers_by_age("numbered.csv") == before
    numbered[["id", "age"]].to_csv("fewer.csv", index=False)
    with pytest.raises(InputError, match="had no ids"):
        answers_by_age("fewer.csv")
    numbered[["id", "age"]].assign(id=range(2, 62)).to_csv("as_downloaded.csv", index=False)
    assert answers_by_age("as_downloaded.csv") == before

    Jobs(Path("study")).assess(save=True)
    assert study.download("fitted/probabilities.csv").age.tolist() == numbered.age.tolist()
    shutil.copy("numbered.csv", "items.csv")
    study.look_again()
    first = study.download("answers.csv").iloc[0]
    assert numbered.age[int(first.item_a) - 1] == before[0][0]


def schema(folder):
    query = "SELECT t.name, c.* FROM sqlite_master t, pragma_table_info(t.name) c ORDER BY 1, 2"
    with sqlite3.connect(Path(folder, "answers.sqlite")) as db:
        return [*db.execute(query), *db.execute("PRAGMA user_version")]


def test_version_1_is_read_untouched_and_then_upgraded_to_the_tables_of_a_new_one(start):
    shutil.copytree(VERSION_1, ".", dirs_exist_ok=True)
    before = answers_by_age()
    assert (
        Path("study/answers.sqlite").read_bytes()
        == (VERSION_1 / "study/answers.sqlite").read_bytes()
    )
    start(Path("items.csv"))
    start.close()
    database.create(Path("new"))
    assert schema("study") == schema("new")
    edit("items.csv", lambda t: t[::-1])
    assert answers_by_age() == before


@pytest.mark.parametrize("statements", range(1, 19, 3))
def test_an_upgrade_that_is_cut_short_loses_nothing(start, monkeypatch, statements):
    shutil.copytree(VERSION_1, ".", dirs_exist_ok=True)
    before = answers_by_age()
    script = (resources.files("confdiff_jax.migrations") / "collection-1-to-2.sql").read_text()
    steps = script.split(";\n")[:-2]
    with sqlite3.connect("study/answers.sqlite") as db:
        db.executescript(f"PRAGMA journal_mode = WAL; {';'.join(steps[:statements])};")
        shutil.copytree("study", "killed")
        db.rollback()
    db.close()
    shutil.rmtree("study")
    Path("killed").rename("study")
    assert len(start(Path("items.csv")).download("answers.csv")) == 42
    assert answers_by_age() == before


@pytest.mark.parametrize("decision", ["same", "new", "put back"])
def test_version_1_with_edited_items_waits_for_the_organiser(start, confdiff, decision):
    shutil.copytree(VERSION_1, ".", dirs_exist_ok=True)
    before = answers_by_age()
    edit("items.csv", lambda t: t[::-1].assign(age=t.age + 100))
    for _ in ("before the upgrade", "after it"):
        for command in ("fit study --out model", "rank study", "rank study --items items.csv"):
            assert "items.csv differs" in confdiff(command, code=2).stderr
        start.close()
        study = start(Path("items.csv"))
        assert "Changed: 20" in study.page() and not study.tasks("ann")
    if decision == "put back":
        shutil.copy(VERSION_1 / "items.csv", ".")
        study.look_again()
        assert answers_by_age() == before
    else:
        study.form(**{decision: "all"})
        kept = [(a + 100, b + 100, answer) for a, b, answer in before]
        assert answers_by_age() == (kept if decision == "same" else [])
    assert study.tasks("ann") and len(study.download("answers.csv")) == 42
    confdiff("rank study")


def test_naming_the_edited_file_does_not_apply_old_answers_to_a_changed_item(study):
    study.simulate("ann", 30)
    before, name = answers_by_age(), study.download("answers.csv").item_a[0]
    shutil.copy("items.csv", "old.csv")
    edit("items.csv", lambda t: t.assign(age=t.age.where(t.id != name, 999)))
    assert answers_by_age("items.csv") == answers_by_age() != before
    assert answers_by_age("old.csv") == before


@pytest.mark.parametrize("restarts", [False, True])
def test_with_every_picture_gone_the_judges_are_not_shown_the_paths(start, restarts):
    paths = sorted(made_up.pictures(Path("photos"), count=8, size=(64, 48)).rglob("*.jpg"))
    pd.DataFrame({"id": list("abcdefgh"), "photo": paths}).to_csv("photos.csv", index=False)
    study = start(Path("photos.csv"), ranks=True)
    study.simulate("ann", 1)
    Path("photos").rename("away")
    if restarts:
        start.close()
        study = start(Path("photos.csv"))
    study.look_again()
    assert not study.tasks("bo") and "000.jpg" in study.page()
    Path("away").rename("photos")
    study.look_again()
    assert study.rows("SELECT state, count(*) FROM items") == [("present", 8)]
