"""The web application: its three sets of routes, and the rules that hold for every response."""

import mimetypes
import sqlite3

import flask
import jinja2
from werkzeug import Response
from werkzeug.exceptions import HTTPException

from confdiff_jax._support.errors import InputError
from confdiff_jax._support.progress import duration, notice
from confdiff_jax.analysis.appearance import direction
from confdiff_jax.collecting import join_routes, judge_routes, markdown, organiser_routes
from confdiff_jax.collecting.crowd import NotAdmittedError
from confdiff_jax.collecting.site import Site

LARGEST_REQUEST = 16_384  # Bytes.

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "media-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
        "frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",  # The URL holds the token, so it must not reach other sites.
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}


def create_app(site: Site) -> flask.Flask:
    """Returns the Flask application. Every route needs a token in its path, even static files."""
    # Windows' registry may call these plain text, which a browser then refuses to use.
    mimetypes.add_type("text/javascript", ".js")
    mimetypes.add_type("text/css", ".css")
    mimetypes.add_type("image/svg+xml", ".svg")
    app = flask.Flask(__name__, static_folder=None)
    app.extensions["site"] = site
    app.config.update(MAX_CONTENT_LENGTH=LARGEST_REQUEST)
    app.jinja_options = {
        "autoescape": True,
        "undefined": jinja2.StrictUndefined,
        "trim_blocks": True,
        "lstrip_blocks": True,
    }
    app.jinja_env.filters |= {
        "percent": "{:.0%}".format,
        "thousands": "{:,}".format,
        "duration": duration,
        "direction": direction,
        "markdown": markdown.as_html,
    }
    for routes in (judge_routes.routes, join_routes.routes, organiser_routes.routes):
        app.register_blueprint(routes)
        app.add_url_rule(str(routes.url_prefix), f"{routes.name}.without_slash", _with_slash)
    app.after_request(_with_headers)
    app.register_error_handler(404, _not_found)
    app.register_error_handler(NotAdmittedError, _not_admitted)
    for fault in (sqlite3.Error, OSError, InputError):
        app.register_error_handler(fault, _unavailable)
    return app


def _with_slash() -> Response:
    """Redirects a link that lost its last slash.

    The redirect is relative, since Flask's own absolute one would bypass a reverse proxy.
    """
    query = flask.request.query_string.decode("latin-1")
    return flask.redirect(f"{flask.request.path.rpartition('/')[2]}/{query and '?'}{query}")


def _with_headers(response: flask.Response) -> flask.Response:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    return response


def _not_found(_: HTTPException) -> tuple[str, int, dict[str, str]]:
    """Gives the same 404 for a wrong token, a closed link and an unknown path.

    The header lets the page's script tell this from the 404 of a proxy that cannot reach the
    server.
    """
    why = "It may have been cut short, or closed. Ask the organiser for your link."
    page = flask.render_template("no_entry.html", title="This link does not work", why=why)
    return page, 404, {"Confdiff-Link": "unknown"}


def _not_admitted(error: Exception) -> tuple[str, int]:
    page = flask.render_template("no_entry.html", title="You cannot start here", why=str(error))
    return page, 403


def _unavailable(error: Exception) -> tuple[str, int]:
    """Gives a 503 for a fault such as a full disk. The judge's page then resends its answer."""
    notice(f"Warning: a request failed: {error}")
    return "The server cannot use its files just now. Its terminal says why.", 503
