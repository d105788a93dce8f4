"""A judge's page, and the requests that its script makes."""

import math
import time
from sqlite3 import Connection
from typing import Any

import flask
from flask import abort, g, request

from confdiff_jax.analysis.tables import media
from confdiff_jax.collecting import crowd, links, recordings, tasks, wording
from confdiff_jax.collecting.assigning import TASKS_AHEAD, Assigner
from confdiff_jax.collecting.collection import UNTAGGED
from confdiff_jax.collecting.showing.display import CARD_PIXELS, ENLARGED_PIXELS, Display
from confdiff_jax.collecting.showing.visible import is_yes_or_no
from confdiff_jax.collecting.site import current_site, routes_of
from confdiff_jax.collecting.tasks import Task

routes = routes_of("judge", links.judge_with)

_TASK = f"/tasks/<int(max={2**63 - 1}):number>"
_MOST_SECONDS = 3_600
_MOST_PAIRS_IN_ONE_BAR = 200
_MOST_BYTES_AT_ONCE = 2_000_000
_KEEP_FOR_AN_HOUR = {"Cache-Control": "private, max-age=3600"}


@routes.get("/")
def page() -> str:
    site = current_site()
    with site.db.transaction() as db:
        crowd.claim(db, g.judge, crowd.Visitor.of(request.args))
    return flask.render_template(
        "judge.html",
        collection=site.collection,
        name=g.judge.name,
        has_media=bool(site.inventory.catalogue.display.looks.media),
        is_yes_or_no=is_yes_or_no(site.collection.question),
    )


@routes.post("/next")
def next_tasks() -> dict[str, Any]:
    with current_site().db.transaction() as db:
        progress = _progress(db)
    return _with_html(progress)


@routes.post(f"{_TASK}/answer")
def answer(number: int) -> dict[str, Any]:
    """Stores an answer, and replies with the next tasks once it is on disk.

    The JSON body has `attempt`, `seconds` and `answer`, which is null for a skip. A skip may have
    `broken`, the side from 0 whose item the judge reports.
    """
    site, sent = current_site(), _request_body()
    given, seconds, side = sent.get("answer", math.nan), sent.get("seconds"), sent.get("broken")
    if not isinstance(seconds, int | float) or not seconds >= 0:
        abort(400, "seconds must be a number, and not negative.")
    with site.db.transaction() as db:
        task = _task(db, number)
        offered = [choice.answer for choice in _prompt(task).choices]
        if given is not None and (type(given) is not int or given not in offered):
            abort(400, f"answer must be null or one of {offered}.")
        if side is not None:
            if given is not None or type(side) is not int or not 0 <= side < len(task.items):
                abort(400, "broken must be a side of the task, and goes with a skip.")
            query = "INSERT OR IGNORE INTO reports (item, judge) VALUES (?, ?)"
            db.execute(query, [task.items[side], g.judge.id])
        is_stored = tasks.finish(db, task, sent["attempt"], given, min(seconds, _MOST_SECONDS))
        progress = _progress(db)
    return _with_html(progress) | {"is_stored": is_stored}


@routes.post(f"{_TASK}/undo")
def undo(number: int) -> dict[str, Any]:
    """Reopens a task, and replies with the next tasks. The JSON body has `attempt`."""
    attempt = _request_body()["attempt"]
    with current_site().db.transaction() as db:
        task = _task(db, number)
        # The work for which a code was given must stay, and an undone task must be answerable.
        has_code = current_site().collection.completion and _progress(db)["completion"]
        if not has_code and _assigner(db).can_show(task.items):
            tasks.undo(db, task, attempt)
            db.execute("UPDATE judges SET completed_at = NULL WHERE id = ?", [g.judge.id])
        progress = _progress(db)
    return _with_html(progress)


@routes.get(f"{_TASK}/pictures/<int:side>/<int:picture>")
def picture(number: int, side: int, picture: int) -> flask.Response:
    """Serves a task's picture.

    The address names the task and not the item, since even an item's position could hint at its
    class.
    """
    display, row = _item(number, side)
    if picture >= len(display.looks.pictures):
        abort(404)
    pixels = ENLARGED_PIXELS if "enlarged" in request.args else CARD_PIXELS
    content, media_type = display.picture(row, picture, pixels)
    return flask.Response(content, mimetype=media_type, headers=_KEEP_FOR_AN_HOUR)


@routes.get(f"{_TASK}/recordings/<int:side>/<int:recording>")
def recording(number: int, side: int, recording: int) -> flask.Response:
    """Serves a task's sound or video, or the range of it that a player asks for."""
    display, row = _item(number, side)
    if recording >= len(display.looks.media):
        abort(404)
    path = display.recording(row, recording)
    media_type = media.media_type(path) or abort(404)
    # A player asks for all the rest and then reads slowly, which would hold one of the few threads.
    if request.range and (start := request.range.ranges[0][0]) >= 0:
        stop = min(request.range.ranges[0][1] or math.inf, start + _MOST_BYTES_AT_ONCE)
        request.environ["HTTP_RANGE"] = f"bytes={start}-{stop - 1}"
    copy = recordings.untagged(path, current_site().folder.resolve() / UNTAGGED)
    response = flask.send_file(copy, media_type, etag=False)
    for telling in ("Content-Disposition", "Last-Modified", "Expires"):
        response.headers.remove(telling)
    response.headers.update(_KEEP_FOR_AN_HOUR)
    return response


def _task(db: Connection, number: int) -> Task:
    """Returns the judge's task. The header tells their page that the link itself still works."""
    unknown = flask.Response("There is no such task.", 404, {"Confdiff-Task": "unknown"})
    return tasks.find(db, g.judge.id, number) or abort(unknown)


def _item(number: int, side: int) -> tuple[Display, int]:
    """Returns the display, and the row in it, of one side of the judge's task."""
    site = current_site()
    with site.db.transaction() as db:
        task, catalogue = _task(db, number), site.inventory.catalogue
    if side >= len(task.items) or not catalogue.shows(task.items):
        abort(404)
    return catalogue.display, catalogue.rows(task.items)[side]


def _request_body() -> dict[str, Any]:
    """Returns the request's JSON object, or gives a 400 if it has no valid `attempt`."""
    try:
        sent = request.get_json()
    except RecursionError:
        abort(400, "The JSON is nested too deeply.")
    attempt = sent.get("attempt") if isinstance(sent, dict) else None
    if type(attempt) is not int or not 0 <= attempt < 2**31:
        abort(400, "Send an object with the task's attempt, which is a whole number.")
    return sent


def _assigner(db: Connection) -> Assigner:
    site = current_site()
    g.catalogue = site.inventory.catalogue
    return Assigner(db, g.judge.id, g.catalogue, site.rng, asks_yes_or_no=not site.collection.ranks)


def _progress(db: Connection) -> dict[str, Any]:
    """Returns the judge's next tasks, how far they have come, and the task to undo."""
    collection, judge, assigner = current_site().collection, g.judge.id, _assigner(db)
    answered, last = tasks.answered_by(db, judge), tasks.last_finished(db, judge)
    left = TASKS_AHEAD if collection.quota is None else max(collection.quota - answered, 0)
    ahead = assigner.next_tasks(min(left, TASKS_AHEAD))
    is_paused = bool(left) and not g.catalogue.pair_count
    # Whoever runs out of pairs may have skipped some, or reported an item, but not most of them.
    asked = min(collection.quota or 0, g.catalogue.pair_count)
    is_complete = not ahead and not is_paused and 2 * answered >= asked
    if is_complete:
        query = "UPDATE judges SET completed_at = ? WHERE id = ? AND completed_at IS NULL"
        db.execute(query, [time.time(), judge])
    completion = collection.completion if is_complete else None
    can_undo = last and assigner.can_show(last.items) and not completion
    return {
        "tasks": ahead,
        "answered": answered,
        "quota": collection.quota,
        "last": {"id": last.id, "attempt": last.attempt} if last and can_undo else None,
        "share_done": 1.0 if is_complete else _share_done(db, answered),
        "is_paused": is_paused,
        "is_complete": is_complete,
        "completion": completion,
        "completion_is_address": collection.completion_is_address,
    }


def _share_done(db: Connection, answered: int) -> float | None:
    """Returns how much of their work the judge has done, or None if it has no end in sight."""
    quota, pairs = current_site().collection.quota, g.catalogue.pair_count
    shares = [answered / quota] if quota else []
    if 0 < pairs <= _MOST_PAIRS_IN_ONE_BAR:
        query = "SELECT count(pair) FROM tasks WHERE judge = ? AND finished_at IS NOT NULL"
        shares.append(db.execute(query, [g.judge.id]).fetchone()[0] / pairs)
    return min(max(shares), 1) if shares else None


def _with_html(progress: dict[str, Any]) -> dict[str, Any]:
    """Returns the progress with its tasks rendered.

    Call it outside the transaction, so that other judges do not wait for the rendering.
    """
    shown = [{"id": t.id, "attempt": t.attempt, "html": _html(t)} for t in progress["tasks"]]
    return progress | {"tasks": shown}


def _html(task: Task) -> str:
    """Each task is sent twice, first as the one behind the screen, and is rendered once."""
    catalogue = g.catalogue
    if (html := catalogue.rendered.pop(task.id, None)) is not None:
        return html
    display, rows = catalogue.display, catalogue.rows(task.items)
    html = catalogue.rendered[task.id] = flask.render_template(
        "task.html",
        task=task,
        prompt=_prompt(task),
        shared=display.card(rows[0], shared=True),
        cards=[display.card(row) for row in rows],
        rows=display.rows(rows),
        is_only_sound=lambda side, n: recordings.is_only_sound(display.recording(rows[side], n)),
    )
    return html


def _prompt(task: Task) -> wording.Prompt:
    words = wording.for_single_item if task.item_b is None else wording.for_pair
    return words(current_site().collection)
