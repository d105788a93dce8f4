"""The organiser's page, its forms and its downloads."""

import tempfile
from pathlib import Path
from typing import Any

import flask
from flask import abort, request
from werkzeug import Response

from confdiff_jax import tables
from confdiff_jax.collecting import assessments, chart, exports, links, overview
from confdiff_jax.collecting.collection import MODEL, MODEL_ARCHIVE, PROBABILITIES
from confdiff_jax.collecting.site import current_site
from confdiff_jax.errors import InputError
from confdiff_jax.reporting.advice import advise
from confdiff_jax.tables.columns import quote

routes = flask.Blueprint(
    "organiser", __name__, url_prefix="/organiser/<token>", static_folder="static"
)

_FITTED_FILES = {
    "model.zip": MODEL_ARCHIVE,
    "report.html": f"{MODEL}/report.html",
    "probabilities.csv": PROBABILITIES,
}
_REPORT_POLICY = "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'"


@routes.url_value_preprocessor
def _check_token(_: str | None, values: dict[str, Any] | None) -> None:
    """Gives a 404 unless the link has the organiser's token. It runs before every route here."""
    assert values is not None
    with current_site().db.transaction() as db:
        if not links.is_same_token(values.pop("token"), links.organiser_token(db)):
            abort(404)


@routes.get("/")
def page(refusal: str | None = None) -> str:
    site = current_site()
    # Read before the history, so that a model saved in between is not missed.
    is_saving = site.assessor.is_saving
    history = assessments.read(site.folder)
    latest = assessments.latest(history)
    judges = overview.of_judges(site.folder, latest)
    current = latest.found if latest and not latest.is_outdated else None
    totals = overview.Totals.of(judges)
    return flask.render_template(
        "organiser.html",
        site=site,
        is_saving=is_saving,
        judges=judges,
        totals=totals,
        latest=latest and latest.found,
        saved=(saved := assessments.latest(history, saved=True)) and saved.found,
        advice=advise(current, overview.circumstances(site.folder)),
        chart=chart.of_history(history),
        longest_name=links.LONGEST_NAME,
        refusal=refusal,
    )


@routes.post("/")
def submit_form() -> Response | tuple[str, int]:
    """Handles all of the page's forms: fitting a model, and adding, closing or renewing a link.

    They post to the page's own address, so that its relative links still work when it shows an
    error.
    """
    site, form = current_site(), request.form
    if "fit" in form:
        site.assessor.ask_for_model()
        return flask.redirect(".", 303)
    try:
        with site.db.transaction() as db:
            judges = {str(judge.id): judge.id for judge in links.judges(db)}
            if "close" in form:
                links.close_link(db, judges.get(form["close"]) or abort(400))
            elif "renew" in form:
                links.renew_link(db, judges.get(form["renew"]) or abort(400))
            elif not links.add_judge(db, form["name"]):
                raise InputError(f"There already is a judge named {quote(form['name'].strip())}.")
    except InputError as error:
        return page(str(error)), 400
    return flask.redirect(".", 303)


@routes.get("/<any('answers.csv', 'labels.csv'):name>")
def answers(name: str) -> Response:
    """Serves the judged pairs or the yes/no answers as CSV."""
    site = current_site()
    if name == "labels.csv":
        table = exports.labels_table(site.folder, site.items)
    else:
        table = exports.pairs_table(site.folder, site.collection, site.items)
    with tempfile.TemporaryDirectory() as scratch:
        tables.write_table(table, Path(scratch) / name, bom=True)  # It escapes formulas.
        content = (Path(scratch) / name).read_bytes()
    headers = {"Content-Disposition": f"attachment; filename={name}"}
    return flask.Response(content, mimetype="text/csv", headers=headers)


@routes.get("/fitted/<name>")
def fitted(name: str) -> Response:
    """Serves the saved model, its report or its probabilities."""
    path = _FITTED_FILES.get(name) or abort(404)
    is_report = name == "report.html"
    response = flask.send_from_directory(
        current_site().folder.resolve(), path, as_attachment=not is_report
    )
    response.headers["Cache-Control"] = "no-store"
    if is_report:
        response.headers["Content-Security-Policy"] = _REPORT_POLICY
    return response
