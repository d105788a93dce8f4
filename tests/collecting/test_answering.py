"""No answer is lost, and none is stored twice."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from confdiff_jax.collecting import assigning

ANSWERS = "SELECT id, answer FROM tasks WHERE finished_at IS NOT NULL"


def undo(study, name, last):
    return study.client.post(f"{study.link(name)}tasks/{last['id']}/undo", json=last).json


def test_an_answer_is_in_the_file_when_the_reply_comes_with_the_next_two_tasks(study):
    first, second = study.tasks("ann")
    reply = study.send("ann", first, -2).json
    assert study.rows(ANSWERS) == [(first["id"], -2)]
    assert (reply["is_stored"], reply["answered"], len(reply["tasks"])) == (True, 1, 2)
    assert reply["tasks"][0] == second
    with study.site.db.transaction() as db:
        assert db.execute("PRAGMA synchronous").fetchone()[0] == 2  # Each commit is flushed.


def test_an_answer_sent_many_times_at_once_is_stored_once(study):
    task = study.tasks("ann")[0]
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda _: study.send("ann", task, 3).json, range(12)))
    assert all(reply["is_stored"] and reply["answered"] == 1 for reply in replies)
    assert study.rows("SELECT count(*), count(answer) FROM tasks") == [(3, 1)]


def test_of_two_tabs_the_first_answer_stands_and_the_second_is_told(study):
    task = study.tasks("ann")[0]
    assert study.tasks("ann")[0] == task
    study.send("ann", task, 3)
    assert not study.send("ann", task, -3).json["is_stored"]
    assert study.rows(ANSWERS) == [(task["id"], 3)]


def test_undo_steps_back_one_task_at_a_time_and_a_repeat_changes_nothing(study):
    first, second = study.tasks("ann")
    study.send("ann", first, 1)
    last = study.send("ann", second, None).json["last"]
    reply = undo(study, "ann", last)
    assert undo(study, "ann", last) == reply
    assert reply["tasks"][0]["html"] == second["html"]
    assert study.rows(ANSWERS) == [(first["id"], 1)]
    reply = undo(study, "ann", reply["last"])
    assert [task["id"] for task in reply["tasks"]] == [first["id"], second["id"]]
    assert (reply["last"], reply["answered"]) == (None, 0)


def test_a_request_that_was_held_up_cannot_overrule_a_later_one(study):
    task = study.tasks("ann")[0]
    last = study.send("ann", task, 1).json["last"]
    again = undo(study, "ann", last)["tasks"][0]
    assert not study.send("ann", task, 1).json["is_stored"]
    study.send("ann", again, -1)
    undo(study, "ann", last)
    assert study.rows(ANSWERS) == [(task["id"], -1)]


@pytest.mark.parametrize(
    "sent",
    [
        '{"attempt": 0, "seconds": 1, "answer": 4}',
        '{"attempt": 0, "seconds": 1, "answer": 1.0}',
        '{"attempt": 0, "seconds": 1, "answer": true}',
        '{"attempt": 0, "seconds": 1, "answer": [1]}',
        '{"attempt": 0, "seconds": 1}',
        '{"attempt": 0, "seconds": NaN, "answer": 1}',
        '{"attempt": 0, "seconds": "1", "answer": 1}',
        '{"attempt": 99999999999999999999, "seconds": 1, "answer": 1}',
        "[1]",
        "[" * 10_000,
        '{"attempt": 0, "seconds": 1, "answer": 1, "broken": 0}',
        '{"attempt": 0, "seconds": 1, "answer": null, "broken": 2}',
        "{",
    ],
    ids=lambda sent: sent[:60],
)
def test_a_malformed_answer_is_refused(study, sent):
    address = f"{study.link('ann')}tasks/{study.tasks('ann')[0]['id']}/answer"
    assert study.client.post(address, data=sent, mimetype="application/json").status_code == 400
    assert study.rows(ANSWERS) == []


def test_picks_take_only_their_three_answers(start):
    study = start(answers="picks")
    task = study.tasks("ann")[0]
    assert task["html"].count("data-answer") == 3
    assert [study.send("ann", task, answer).status_code for answer in (2, -1)] == [400, 200]


def test_a_full_disk_confirms_nothing_and_the_retry_is_stored(study, monkeypatch, capsys):
    def fail(*_):
        raise sqlite3.OperationalError("database or disk is full")

    task = study.tasks("ann")[0]
    with monkeypatch.context() as patch:
        patch.setattr(assigning.Assigner, "next_tasks", fail)
        assert study.send("ann", task, 2).status_code == 503
    assert study.rows(ANSWERS) == []
    assert "disk is full" in capsys.readouterr().err
    assert study.send("ann", task, 2).json["answered"] == 1
