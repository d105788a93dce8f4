"""The files that the server fits: what they hold, and that an organiser's notes in them last."""

import dataclasses
import io
import re
import shutil
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from confdiff_jax._support.errors import InputError
from confdiff_jax.collecting.jobs import Jobs
from confdiff_jax.collecting.worker import JobError, Worker
from tests.collecting import made_up


@pytest.fixture(autouse=True)
def _in_this_process(confdiff, monkeypatch):
    """A real worker would load JAX anew for each test."""

    def run(_, job, **arguments):
        try:
            return getattr(Jobs(Path("study")), job)(**arguments)
        except InputError as error:
            raise JobError(str(error)) from error

    monkeypatch.setattr(Worker, "run", run)


def fit(study):
    study.form(fit="")
    study.site.assessor.step()
    return study.page()


def fitted(study, name):
    with study.client.get(f"{study.organiser}fitted/{name}") as response:
        return response.data if response.status_code == 200 else None


def test_the_report_shows_items_and_the_model_has_none(start):
    study = start(made_up.texts(Path("reviews.csv")))
    study.simulate("ann", 120)
    fit(study)
    starts = [text[:70].encode() for text in pd.read_csv("reviews.csv").review]
    assert any(text in fitted(study, "report.html") for text in starts)
    with zipfile.ZipFile(io.BytesIO(fitted(study, "model.zip"))) as archive:
        assert {"model/model.json", "model/report.html"} < set(archive.namelist())
        assert not any(text in archive.read(name) for name in archive.namelist() for text in starts)
    Path("study/report.html").unlink()  # As in the folder of an earlier release.
    assert fitted(study, "report.html") == Path("study/model/report.html").read_bytes()


def test_scores_are_offered_until_yes_and_no_answers_set_the_cut(start):
    items = pd.read_csv(made_up.table(Path("items.csv"))).drop(columns="id")
    items.rename(columns={"region 0": "group"}).to_csv("items.csv", index=False)
    start(Path("items.csv"), ranks=True, answers="picks").simulate("ann", 60)
    start.close()
    study = start(Path("items.csv"), ranks=False)
    page = fit(study)
    assert "fitted/scores.csv" in page and "probabilit" not in page.partition("Results")[2]
    assert list(study.download("fitted/scores.csv"))[:3] == ["score", "low", "high"]
    study.simulate("bo", 100)
    page = fit(study)
    assert "fitted/probabilities.csv" in page and "scores.csv" not in page and "failed" not in page
    assert "probability" in study.download("fitted/probabilities.csv")
    assert fitted(study, "scores.csv") is None


def test_yes_and_no_answers_that_oppose_the_pairs_give_no_model(study, confdiff):
    study.simulate("ann", 240)
    with study.site.db.transaction() as db:
        db.execute("UPDATE tasks SET answer = 1 - answer WHERE item_b IS NULL")
    page = fit(study)
    assert "The fit failed" in page and "--reverse" in page and "confdiff fit study" in page
    assert fitted(study, "model.zip") is None and study.tasks("ann")
    confdiff("fit study --reverse --model gp --out model")


@pytest.mark.parametrize("ranks", [True, False])
def test_notes_in_a_fitted_file_are_kept_and_judging_goes_on(start, ranks):
    study = start(ranks=ranks)
    study.simulate("ann", 100)
    fit(study)
    for name in ("ranks.csv", "ranking.html") if ranks else ("probabilities.csv", "report.html"):
        path = Path("study", name)
        path.write_text(noted := path.read_text().replace("\n", ",checked\n", 1))
        assert f"study/{name}" in fit(study) and path.read_text() == noted
        study.simulate("ann", 1)
        path.rename(name)
    assert "failed" not in fit(study) and path.exists()


def test_a_ranking_does_without_the_stored_encoder_once_a_picture_has_gone(start, confdiff):
    study = start(made_up.pictures(Path("photos"), count=6, size=(64, 48)), ranks=True)
    study.simulate("ann", 15)
    dataclasses.replace(study.site.collection, encoder="pretrained").write(study.folder)
    Path("photos/green/000.jpg").unlink()
    assert "failed" not in fit(study) and len(study.download("fitted/ranks.csv")) == 6
    ranked = confdiff("rank study")
    assert len(pd.read_csv(io.StringIO(ranked.stdout))) == 6 and "--encoder" in ranked.stderr


@pytest.mark.parametrize(("ranks", "is_lost"), [(True, True), (False, False)])
def test_a_restore_offers_no_file_that_is_lost_or_from_other_answers(
    start, confdiff, ranks, is_lost
):
    def offered(study):
        names = set(re.findall(r'href="fitted/(.+?)"', study.page()))
        assert all(fitted(study, name) for name in names)
        return names

    study = start(ranks=ranks)
    study.simulate("ann", 60)
    fit(study)
    before, report = offered(study), fitted(study, "report.html")
    start.close()
    confdiff("collect study --backup one.sqlite")
    if is_lost:
        shutil.rmtree("study")
    confdiff("collect --restore one.sqlite --out study")
    assert is_lost or report in map(Path.read_bytes, Path("study").glob("replaced-*.html"))
    study = start()
    assert not (offered(study) or fitted(study, "report.html")) and 'id="lost"' in study.page()
    study.site.assessor.step() if ranks else fit(study)  # A ranking comes back by itself.
    assert offered(study) == before != set() and 'id="lost"' not in study.page()


def test_the_page_counts_the_items_that_the_last_fit_did_not_score(start):
    def unscored(study):
        study.look_again()
        return re.findall(r'id="unscored".*?(\d+)', study.page())

    items = pd.read_csv(made_up.table(Path("items.csv")))
    items[:-9].to_csv("items.csv", index=False)
    study = start(Path("items.csv"))
    study.simulate("ann", 60)
    items[1:-9].to_csv("items.csv", index=False)
    fit(study)
    assert unscored(study) == []
    items.drop(index=1).to_csv("items.csv", index=False)  # Nine come, one is back and one goes.
    assert unscored(study) == ["10"]
    fit(study)
    assert unscored(study) == []


def test_items_that_have_left_are_marked_and_hide_none_that_are_unjudged(start, confdiff):
    names = [f"name {letter}" for letter in "abcdefghijklmnopqr"]
    Path("names.csv").write_text("\n".join(["name", *names[:8]]))
    study = start(Path("names.csv"))
    for judge in ("ann", "bo"):
        study.simulate(judge, 28)
    fit(study)
    study.form(**{"retire-named": "name h"})
    Path("names.csv").write_text("\n".join(["name", *names[:6], *names[7:]]))
    study.look_again()
    marks = re.findall(r'<bdi>([\w ]+)</bdi> <span class="flag">(\w+)', study.page())
    assert dict(marks) == {"name h": "retired", "name g": "gone"}
    told = confdiff("rank study").stderr
    assert "10 items" in study.page() and "10 items" in told and "'name g', 'name h'" in told
