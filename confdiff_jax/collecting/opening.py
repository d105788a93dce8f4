"""Starting a new collection, or resuming one."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from confdiff_jax.collecting import database, links
from confdiff_jax.collecting.background import Assessor, Chooser
from confdiff_jax.collecting.collection import (
    DATABASE,
    Collection,
    check_destination,
    claimed,
    is_collection,
    places_of,
)
from confdiff_jax.collecting.database import Database
from confdiff_jax.collecting.items import fingerprint, ids_of, read_again, read_new
from confdiff_jax.collecting.showing import Display
from confdiff_jax.collecting.site import Site
from confdiff_jax.errors import InputError
from confdiff_jax.judgments import AnswerKind
from confdiff_jax.tables import Items, Options, pictures, roles
from confdiff_jax.tables.columns import listed

_DEFAULT_JUDGE = "judge 1"
_FIXED = {
    "question": "another --question",
    "answers": "other --answers",
    "reading": "other flags for reading its items",
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Request:
    """The flags of `confdiff collect`. Resuming needs none, and any must match the folder.

    Attributes:
        items: their file or folder. When resuming, it says where they have moved to.
        judges: those who are not in the folder yet are added.
        reading: the flags that say how to read the items, such as `--col-id`.
    """

    items: Path | None = None
    question: str | None = None
    yes_no_question: str | None = None
    answers: AnswerKind | None = None
    judges: Sequence[str] = ()
    reading: dict[str, str] = dataclasses.field(default_factory=dict)
    ignore: Sequence[str] = ()
    kinds: dict[str, str] = dataclasses.field(default_factory=dict)
    encoder: str | None = None


@contextlib.contextmanager
def opened(folder: Path, request: Request) -> Iterator[Site]:
    """Locks the folder, and yields the `Site` to serve. Bad input leaves no folder behind."""
    names = [links.checked_name(name) for name in request.judges]
    check_destination(folder)
    new = None if is_collection(folder) else _new(folder, request)
    with claimed(folder):
        if new and not is_collection(folder):
            collection, items = new
            collection.write(folder)
        else:
            collection, items = _resumed(folder, request)
        # A port is saved on first serving. After that, a missing database is an error.
        if collection.port is None and not (folder / DATABASE).exists():
            database.create(folder, ids_of(items))
        with contextlib.closing(Database(folder)) as db:
            with db.transaction() as connection:
                for name in names or ([] if links.judges(connection) else [_DEFAULT_JUDGE]):
                    links.add_judge(connection, name)
            jobs = Chooser(folder, db), Assessor(folder, db)
            try:
                yield Site(folder, collection, items, Display(items.features), db, *jobs)
            finally:
                for job in jobs:
                    job.stop()


def _new(folder: Path, request: Request) -> tuple[Collection, Items]:
    """Checks a request for a new collection, and returns its settings and its items."""
    if request.items is None:
        raise InputError(f"{folder} is not a collection. Start one from ITEMS.")
    if not (request.question or "").strip():
        raise InputError('A new collection needs a --question, such as "Is this review kind?"')
    flags: dict[str, Any] = request.reading
    items = read_new(
        request.items, Options(**flags, ignore=request.ignore, features=tuple(request.kinds))
    )
    if not Display(items.features).columns:
        raise InputError(f"{request.items} has only lists of numbers, which judges cannot read.")
    for name in pictures.picture_columns(items.features):
        pictures.check(items.features[name])
    items = _check_learnable(items, request.kinds, request.encoder)
    collection = Collection(
        question=str(request.question),
        yes_no_question=request.yes_no_question,
        answers=request.answers or "amounts",
        items=places_of(request.items, folder),
        fingerprint=fingerprint(request.items, items),
        columns=items.features.columns,
        reading=request.reading,
        kinds=request.kinds,
        encoder=_absolute(request.encoder),
    )
    return collection, items


def _resumed(folder: Path, request: Request) -> tuple[Collection, Items]:
    """Returns an existing collection and its items, and refuses flags that conflict with it."""
    stored = collection = Collection.read(folder)
    for name, other in _FIXED.items():
        if (given := getattr(request, name)) and given != getattr(stored, name):
            raise InputError(
                f"{folder} was started with {other}. To start anew, choose another --out. "
                f"To carry on: confdiff collect {folder}"
            )
    if shown := roles.keys(request.ignore) & roles.keys(stored.columns):
        raise InputError(
            f"The judges of {folder} are shown {listed(sorted(shown))}. To hide a column, choose "
            "another --out. To fit without it, pass --ignore to confdiff fit."
        )
    if hidden := roles.keys(request.kinds) - roles.keys(stored.columns):
        raise InputError(
            f"--kind names {listed(sorted(hidden))}, which the judges of {folder} are not shown. "
            "To show another column, choose another --out."
        )
    # These settings may change, since they do not affect the answers already given.
    collection = dataclasses.replace(
        stored,
        items=places_of(request.items, folder) if request.items else stored.items,
        yes_no_question=request.yes_no_question or stored.yes_no_question,
        kinds=stored.kinds | request.kinds,
        encoder=_absolute(request.encoder) or stored.encoder,
    )
    items = read_again(folder, collection)
    if (collection.encoder, collection.kinds) != (stored.encoder, stored.kinds):
        items = _check_learnable(items, collection.kinds, collection.encoder)
    if collection != stored:
        collection.write(folder)
    return collection, items


def _absolute(encoder: str | None) -> str | None:
    """Returns an encoder's folder as an absolute path, and a hub name unchanged."""
    return str(Path(encoder).resolve()) if encoder and Path(encoder).is_dir() else encoder


def _check_learnable(items: Items, kinds: dict[str, str], encoder: str | None) -> Items:
    """Tries fitting the encoder, so that a fault shows before the judges spend any time.

    Returns the items, with a warning among their notices if they have no usable feature.
    """
    from confdiff_jax.encoders import fit_encoder  # It is slow to import, and a restart needs none.
    from confdiff_jax.encoders.table import NoFeaturesError

    try:
        fit_encoder(items.features, kinds, pretrained=encoder)
    except NoFeaturesError as error:
        warning = f"Warning: {error} So the items can be ranked, but no model can be fitted."
        return items.with_notice(warning)
    return items
