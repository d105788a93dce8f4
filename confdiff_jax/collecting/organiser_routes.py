"""The organiser's page, its forms and its downloads."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

import flask
import pandas as pd
from flask import abort, request
from werkzeug import Response

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis import tables
from confdiff_jax.analysis.reporting.advice import advise
from confdiff_jax.analysis.tables.columns import quote
from confdiff_jax.collecting import assessments, backups, crowd, exports, links, overview
from confdiff_jax.collecting.collection import fitted_files
from confdiff_jax.collecting.matching import CHANGED, label_of
from confdiff_jax.collecting.reading import Snapshot
from confdiff_jax.collecting.site import current_site, routes_of

routes = routes_of("organiser", lambda db, t: links.is_same_token(t, links.organiser_token(db)))

_ABOUT_ITEMS = ("retire", "retire-named", "restore", "same", "new", "dismiss")
_REPORT_POLICY = "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'"


@routes.get("/")
def page(refusal: str | None = None) -> str:
    site = current_site()
    # Read before the history, so that a model saved in between is not missed.
    is_saving, catalogue = site.assessor.is_saving, site.inventory.catalogue
    history = _history()
    latest = assessments.latest(history)
    judges = overview.of_judges(site.folder, latest)
    current = latest if latest and not latest.is_outdated else None
    totals = judges[["pairs", "labels", "skipped"]].sum().astype(int).to_dict()
    with site.db.transaction() as db:
        open_link = crowd.OpenLink.read(db)
    unmeasured = max(totals["pairs"] - (current.pairs if current else 0), 0)
    at = overview.circumstances(site.folder, judges)._replace(unmeasured=unmeasured)
    return flask.render_template(
        "organiser.html",
        site=site,
        catalogue=catalogue,
        listings=overview.of_items(site.folder, catalogue.matching.stored),
        label_of=label_of,
        open_link=open_link,
        is_saving=is_saving,
        fitted=fitted_files(site.folder, site.collection),
        judges=judges.replace({float("nan"): None}).to_dict("records"),
        totals=totals,
        latest=latest,
        saved=assessments.latest(history, saved=True),
        advice=advise(current.found if current else None, at),
        chart=overview.chart_of(history),
        longest_name=links.LONGEST_NAME,
        refusal=refusal,
    )


@routes.post("/")
def submit_form() -> Response | tuple[str, int]:
    """Handles all of the page's forms: fitting, the links, and decisions about items.

    They post to the page's own address, so that its relative links still work when it shows an
    error.
    """
    site, form = current_site(), request.form
    try:
        if "fit" in form:
            site.assessor.ask_for_model()
        elif decision := next((name for name in _ABOUT_ITEMS if name in form), None):
            _decide(decision, form[decision])
        else:
            _change_links(form)
    except InputError as error:
        return page(str(error)), 400
    return flask.redirect(".", 303)


@routes.get("/<any('answers.csv', 'labels.csv', 'judges.csv', 'backup.sqlite'):name>")
def download(name: str) -> Response:
    """Serves the judged pairs, the yes/no answers, the judges or a backup, as they are now."""
    site = current_site()
    with tempfile.TemporaryDirectory() as scratch:
        if name == "backup.sqlite":
            backups.back_up(site.folder, Path(scratch, name))
        else:
            tables.write_table(_table(name), Path(scratch, name), bom=True)  # It escapes formulas.
        content = Path(scratch, name).read_bytes()
    media_type = "text/csv" if name.endswith(".csv") else "application/vnd.sqlite3"
    headers = {"Content-Disposition": f"attachment; filename={name}"}
    return flask.Response(content, mimetype=media_type, headers=headers)


@routes.get("/fitted/<name>")
def fitted(name: str) -> Response:
    """Serves what the last fit or ranking wrote."""
    site, is_report = current_site(), name == "report.html"
    path = fitted_files(site.folder, site.collection).get(name) or abort(404)
    response = flask.send_file(path.resolve(), as_attachment=not is_report)
    response.headers["Cache-Control"] = "no-store"
    if is_report:
        response.headers["Content-Security-Policy"] = _REPORT_POLICY
    return response


def _history() -> list[assessments.Assessment]:
    site = current_site()
    return assessments.read(site.folder, of_ranking=bool(site.collection.ranks))


def _table(name: str) -> pd.DataFrame:
    site, latest = current_site(), assessments.latest(_history())
    if name == "judges.csv":
        return exports.judges_table(overview.of_judges(site.folder, latest))
    source = site.inventory.catalogue.matching.source
    snapshot = Snapshot.of(site.folder, site.collection, lambda: source)
    if name == "labels.csv":
        return exports.labels_table(snapshot, latest.flags if latest else {})
    return exports.pairs_table(snapshot)


def _decide(decision: str, which: str) -> None:
    """`which` is an item's number, "all" for every changed item, or with "retire-named" a name."""
    site = current_site()
    matching = site.inventory.catalogue.matching
    stored = matching.stored
    if decision == "retire-named":
        decision, numbers = "retire", [matching.number_of(which.strip())]
    elif which == "all":
        numbers = stored.index[stored.state == CHANGED].tolist()
    else:
        numbers = [int(which)] if which.isdecimal() and int(which) < len(stored) else abort(400)
    if decision != "dismiss":
        site.inventory.decide(decision, numbers)
    with site.db.transaction() as db:
        db.executemany("DELETE FROM reports WHERE item = ?", [[number] for number in numbers])


def _change_links(form: Mapping[str, str]) -> None:
    with current_site().db.transaction() as db:
        judges = {str(judge.id): judge.id for judge in links.judges(db)}
        if "open" in form:
            crowd.set_open(db, form["open"] == "yes")
        elif "close" in form:
            links.close_link(db, judges.get(form["close"]) or abort(400))
        elif "renew" in form:
            links.renew_link(db, judges.get(form["renew"]) or abort(400))
        elif not links.add_judge(db, form["name"]):
            raise InputError(f"There already is a judge named {quote(form['name'].strip())}.")
