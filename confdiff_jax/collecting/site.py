"""What all routes share: the open collection, which `current_site` gives, and a token's check."""

import dataclasses
import random
from collections.abc import Callable, Sequence
from pathlib import Path
from sqlite3 import Connection
from typing import Any

import flask

from confdiff_jax.collecting.background import Assessor, Chooser, Watcher
from confdiff_jax.collecting.collection import Collection
from confdiff_jax.collecting.database import Database
from confdiff_jax.collecting.inventory import Inventory


@dataclasses.dataclass(frozen=True, eq=False)
class Site:
    """An open collection. Its three routines do nothing until they are started.

    `notices` are what the organiser should be told about its opening.
    """

    folder: Path
    collection: Collection
    db: Database
    inventory: Inventory
    watcher: Watcher
    chooser: Chooser
    assessor: Assessor
    notices: Sequence[str] = ()
    rng: random.Random = dataclasses.field(default_factory=random.Random)


def current_site() -> Site:
    return flask.current_app.extensions["site"]


def routes_of(role: str, holder_of: Callable[[Connection, str], object]) -> flask.Blueprint:
    """Returns routes under /ROLE/TOKEN, which give a 404 unless `holder_of` knows the token.

    What it returns is kept for the request under the role's name, as in `g.judge`.
    """
    routes = flask.Blueprint(role, __name__, url_prefix=f"/{role}/<token>", static_folder="static")

    @routes.url_value_preprocessor
    def check_token(_: str | None, values: Any) -> None:
        with current_site().db.transaction() as db:
            setattr(flask.g, role, holder_of(db, values.pop("token")) or flask.abort(404))

    return routes
