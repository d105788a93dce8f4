"""The open link. Opening it changes nothing, so a preview enrols nobody: its button does."""

import hashlib

import flask
from flask import request
from werkzeug import Response

from confdiff_jax.collecting import crowd, links
from confdiff_jax.collecting.database import new_token
from confdiff_jax.collecting.site import current_site, routes_of

routes = routes_of("join", lambda db, t: links.is_same_token(t, crowd.OpenLink.read(db).token))

_COOKIE, _COOKIE_SECONDS = "judge", 365 * 24 * 3_600


@routes.get("/")
def page() -> str:
    site, visitor = current_site(), crowd.Visitor.of(request.args)
    with site.db.transaction() as db:
        if not (judge := crowd.returning(db, visitor, request.cookies.get(_COOKIE, ""))):
            crowd.check_room(db, site.collection.most_judges)
    return flask.render_template(
        "join.html", collection=site.collection, is_back=bool(judge), ticket=new_token()
    )


@routes.post("/")
def join() -> Response:
    site, visitor = current_site(), crowd.Visitor.of(request.args)
    # A second tap comes before the first one's cookie, but with the same ticket, and so one token.
    ticket = request.form.get("ticket") or new_token()
    offered = hashlib.blake2b(ticket.encode(), digest_size=16).hexdigest()
    with site.db.transaction() as db:
        remembered = request.cookies.get(_COOKIE, "")
        token = crowd.admit(db, visitor, remembered, offered, site.collection.most_judges)
    response = flask.redirect(f"../../judge/{token}/", 303)
    # With no path, the browser keeps it for this link alone, whatever a proxy has put before it.
    response.set_cookie(_COOKIE, token, _COOKIE_SECONDS, path=None, httponly=True, samesite="Lax")
    return response
