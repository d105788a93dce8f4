"""`Site`: the open collection, which every route reaches through `current_site`."""

import dataclasses
import random
from collections.abc import Sequence
from pathlib import Path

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
