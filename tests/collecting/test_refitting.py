"""The background routines, a step at a time, with real workers."""

import re
import subprocess
import sys
import threading

import pytest

from confdiff_jax.collecting import assessments, background
from confdiff_jax.collecting.worker import JobError, Worker

QUEUE = "SELECT count(*), sum(at_random) FROM queue"


def test_pairs_are_chosen_and_after_a_failure_judging_goes_on_at_random(study, tmp_path, capsys):
    chooser, items = study.site.chooser, tmp_path / "items.csv"
    chooser.rest_for_each_second = 0
    study.simulate("ann", 10)
    chooser.step()
    assert study.rows(QUEUE) == [(0, None)]
    study.simulate("ann", 30)
    chooser.step()
    ((queued, at_random),) = study.rows(QUEUE)
    assert queued > 50 and 0.1 < at_random / queued < 0.3

    chooser._worker.stop()  # As if it had crashed. Its successor will find no items.
    items.rename(tmp_path / "away.csv")
    study.simulate("ann", 24)
    chooser.step()
    assert "Choosing pairs failed" in study.page() and "no longer at" in study.page()
    assert "Choosing pairs failed" in capsys.readouterr().err
    study.simulate("bo", 3)
    not_repeats = "pair NOT IN (SELECT pair FROM tasks WHERE judge = 1 AND pair IS NOT NULL)"
    assert study.rows(f"SELECT min(at_random) FROM tasks WHERE {not_repeats}") == [(1,)]

    (tmp_path / "away.csv").rename(items)
    study.simulate("ann", 24)
    chooser.step()
    assert "failed" not in study.page() and study.rows(QUEUE)[0][0] > 0


def test_a_refit_flags_a_judge_and_a_fit_that_fails_says_why(start):
    study = start(judges=["ann", "bo", "cy"])
    assessor = study.site.assessor
    study.simulate("ann", 3)
    study.client.post(study.organiser, data={"fit": ""})
    assert "Fitting…" in study.page()
    assessor.step()
    assert re.search(r"\b10 judged pairs\D*3\b", study.page()) and "Fitting…" not in study.page()

    for name in ("ann", "bo", "cy"):
        study.simulate(name, 40 if name == "cy" else 70, backwards=name == "cy")
    assert "at least 10" not in study.page()
    assessor.step()
    assert assessments.read(study.folder) == []  # It is resting.
    assessor._rests_until = 0
    assessor.step()
    (found,) = assessments.read(study.folder)
    assert found.flags == {"cy": "reversed"} and found.found.agreement.value > 0.8
    assert "question backwards" in study.page() and "<circle" in study.page()

    study.client.post(study.organiser, data={"fit": ""})
    assessor.step()
    saved = assessments.read(study.folder)[-1]
    labels = study.download("labels.csv")
    assert set(labels.judge[labels.judge_flag == "reversed"]) == {"cy"}
    # The first refit, too, left out the labels of the judge whom it flagged.
    assert saved.is_saved and saved.found.labels == found.found.labels == sum(labels.judge != "cy")
    with study.client.get(f"{study.organiser}fitted/report.html") as report:
        assert report.headers["Content-Security-Policy"].startswith("sandbox")


def test_the_last_few_answers_are_assessed_once_the_judges_pause(study, monkeypatch):
    asked = []

    def fail(_, job, **arguments):
        asked.append(job)
        raise JobError("No memory.")

    monkeypatch.setattr(Worker, "run", fail)
    assessor = study.site.assessor
    assessor.rest_for_each_second = 0
    for count in (40, 2):
        study.simulate("ann", count)
        assessor.step()
    assert asked == ["assess"] and re.search(r"failed.*No memory\.", study.page())
    monkeypatch.setattr(background, "_SECONDS_OF_QUIET", -1)
    assessor.step()
    assessor.step()
    assert asked == ["assess"] * 2


def test_the_fit_button_cuts_a_refit_short_and_that_is_no_failure(study, monkeypatch):
    started, stopped, asked = threading.Event(), threading.Event(), []

    def run_until_stopped(_, job, save):
        asked.append(save)
        started.set()
        stopped.wait(60)
        raise JobError("Ended.")

    monkeypatch.setattr(Worker, "run", run_until_stopped)
    monkeypatch.setattr(Worker, "stop", lambda _: stopped.set())
    assessor = study.site.assessor
    study.simulate("ann", 40)
    (refit := threading.Thread(target=assessor.step)).start()
    started.wait(60)
    assessor.ask_for_model()
    refit.join()
    assert stopped.is_set() and assessor.failure is None
    assessor.step()
    assert asked == [False, True]


def test_a_worker_that_dies_in_a_job_is_reported(tmp_path, monkeypatch):
    def start(_):
        script = "import sys; input(); sys.exit(9)"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        return subprocess.Popen([sys.executable, "-c", script], text=True, **pipes)

    monkeypatch.setattr(Worker, "_start", start)
    with pytest.raises(JobError, match=r"code 9\b"):
        Worker(tmp_path).run("choose", count=1)


def test_a_worker_ends_with_its_server(tmp_path):
    with Worker(tmp_path)._start() as process:
        process.stdin.close()
        assert process.wait(60) == 0
