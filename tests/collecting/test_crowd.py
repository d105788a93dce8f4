"""Judges who come by the open link, give their quota, and are paid."""

import pytest

from tests.collecting import made_up

ANN, BO = "5f1a" * 6, "60bc" * 6


class Browser:
    """Keeps its own cookies."""

    def __init__(self, study, query=""):
        self.client = study.client.application.test_client()
        self.address = f"/join/{study.rows('SELECT open_token FROM organiser')[0][0]}/{query}"

    def join(self):
        response = self.client.post(self.address)
        self.link = response.location and response.location.removeprefix("../..")
        return response

    def answer(self, count):
        reply = self.client.post(f"{self.link}next").json
        for _ in range(count):
            sent = {"attempt": 0, "answer": 1, "seconds": 30}
            address = f"{self.link}tasks/{reply['tasks'][0]['id']}/answer"
            reply = self.client.post(address, json=sent).json
        return reply


@pytest.fixture
def study(start):
    return start(
        judges=[],
        open_link=True,
        quota=4,
        completion="C0DE42",
        most_judges=3,
        instructions="Mind <b>age</b>.",
    )


def test_a_preview_enrols_nobody(study):
    for query in ("", f"?PROLIFIC_PID={ANN}"):
        visitor = Browser(study, query)
        assert "Mind &lt;b&gt;age" in visitor.client.get(visitor.address).text
    for query in ("?assignmentId=ASSIGNMENT_ID_NOT_AVAILABLE", "?PROLIFIC_PID={{%PROLIFIC_PID%}}"):
        assert Browser(study, query).join().status_code == 403
    assert study.rows("SELECT * FROM judges") == []


def test_each_person_is_one_judge_and_carries_on(study):
    people = [Browser(study, query) for query in (f"?PROLIFIC_PID={ANN}", "?workerId=A1B2", "")]
    for count, person in enumerate(people, 1):
        person.join()
        person.answer(count)
    for count, person in enumerate(people, 1):
        link = person.link
        assert "Welcome back" in person.client.get(person.address).text
        person.join()
        assert (person.link, person.answer(0)["answered"]) == (link, count)
    assert study.download("judges.csv").judge.tolist() == [ANN, "A1B2", "guest 1"]


@pytest.mark.parametrize("session", ["", "&SESSION_ID=guessed", "&SESSION_ID={{%SESSION_ID%}}"])
@pytest.mark.parametrize("own_session", ["", "&SESSION_ID=own"])
def test_a_worker_s_id_neither_ends_their_work_nor_gives_their_code(study, own_session, session):
    own, other = (Browser(study, f"?PROLIFIC_PID={ANN}{each}") for each in (own_session, session))
    own.join()
    last = own.answer(3)["last"]
    other.join()
    assert other.client.post(f"{other.link}tasks/{last['id']}/undo", json=last).status_code == 404
    assert own.answer(1)["completion"] == "C0DE42"
    reply = other.answer(0)
    assert (reply["answered"], reply["completion"]) == (0, None)
    study.form(close=2)
    assert own.join().status_code == 303 and own.answer(0)["completion"] == "C0DE42"


@pytest.mark.parametrize("ids", [f"PROLIFIC_PID={ANN}&SESSION_ID", "workerId=A1&assignmentId"])
def test_a_submission_carries_on_in_another_browser_and_a_new_one_needs_its_own_answers(study, ids):
    phone, laptop = (Browser(study, f"?{ids}=first") for _ in range(2))
    for browser in (phone, laptop):
        browser.join()
        browser.answer(2)
    assert phone.answer(0)["completion"] == "C0DE42"
    phone.address = phone.address.replace("first", "second")
    phone.join()
    assert phone.answer(3)["completion"] is None
    table = study.download("judges.csv")[["session_id", "finished", "answers"]]
    assert table.to_numpy().tolist() == [["first", True, 4], ["second", False, 3]]


@pytest.mark.parametrize(
    ("answers", "rest", "code"),
    [(0, {}, None), (0, {"broken": 0}, None), (2, {}, None), (5, {}, "C0DE"), (6, {}, "C0DE")],
)
def test_where_the_pairs_run_out_a_code_needs_answers_to_half(start, tmp_path, answers, rest, code):
    items = made_up.table(tmp_path / "four.csv", count=4)
    person = Browser(study := start(items, ranks=True, open_link=True, quota=9, completion="C0DE"))
    person.join()
    reply, skip = person.answer(answers), {"attempt": 0, "answer": None, "seconds": 1} | rest
    while reply["tasks"]:
        address = f"{person.link}tasks/{reply['tasks'][0]['id']}/answer"
        reply = person.client.post(address, json=skip).json
    assert reply["completion"] == code
    assert study.download("judges.csv").finished.iloc[-1] == bool(code)


def test_the_code_comes_with_the_last_answer_and_the_table_says_who_finished(study):
    ann, bo = (
        Browser(study, f"?PROLIFIC_PID={each}&STUDY_ID=s1&SESSION_ID=x{each}") for each in (ANN, BO)
    )
    for person in (ann, bo):
        person.join()
        assert person.answer(3)["completion"] is None
        assert "C0DE42" not in person.client.get(person.link).text
    (last,) = ann.answer(0)["tasks"]
    reply = ann.answer(1)
    assert reply["last"] is None
    assert ann.client.post(f"{ann.link}tasks/{last['id']}/undo", json=last).json["answered"] == 4
    assert (reply["completion"], reply["tasks"], reply["share_done"]) == ("C0DE42", [], 1)
    table = study.download("judges.csv")[
        ["worker_id", "session_id", "finished", "answers", "minutes"]
    ]
    assert table.to_numpy().tolist() == [
        [ANN, f"x{ANN}", True, 4, 2],
        [BO, f"x{BO}", False, 3, 1.5],
    ]


def test_a_closed_or_full_link_takes_no_newcomer_but_lets_the_others_finish(study):
    first = Browser(study)
    first.join()
    study.form(open="no")
    assert "closed" in Browser(study).join().text and first.join().status_code == 303
    study.form(open="yes")
    assert [Browser(study).join().status_code for _ in range(3)] == [303, 303, 403]
    assert first.join().status_code == 303


def test_a_worker_whom_the_organiser_shut_out_stays_out_and_none_takes_a_named_judge(study):
    study.form(name="ann")
    worker = Browser(study, "?workerId=ann")
    worker.join()
    assert worker.link != study.link("ann")
    study.form(close=2)
    assert worker.join().status_code == 403
    assert Browser(study, "?workerId=ann&assignmentId=new").join().status_code == 403


def test_two_submissions_cannot_share_one_judge_s_own_link(study):
    study.form(name="ann")
    statuses = [
        study.client.get(f"{study.link('ann')}?PROLIFIC_PID={who}&SESSION_ID={session}").status_code
        for who, session in [(ANN, 1), (BO, 1), (ANN, 2), (ANN, 1)]
    ]
    assert statuses == [200, 403, 403, 200]
