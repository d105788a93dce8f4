"""Starting a new collection or resuming one, and settling whether it classifies or ranks."""

import contextlib
import dataclasses
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow.compute as pc

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis import contents
from confdiff_jax.analysis.tables import Items, Options, cells, media, pictures, roles
from confdiff_jax.analysis.tables.columns import listed
from confdiff_jax.analysis.tables.files import item_lists
from confdiff_jax.collecting import backups, collection, crowd, database, links, recordings
from confdiff_jax.collecting.asking import answer_file, joining
from confdiff_jax.collecting.background import Assessor, Chooser, Watcher
from confdiff_jax.collecting.collection import DATABASE, UNTAGGED, Collection, is_collection
from confdiff_jax.collecting.database import Database
from confdiff_jax.collecting.inventory import Inventory
from confdiff_jax.collecting.items import Source, read_again
from confdiff_jax.collecting.matching import Matching
from confdiff_jax.collecting.showing import pairing
from confdiff_jax.collecting.showing.display import Display
from confdiff_jax.collecting.showing.visible import is_yes_or_no, read_visible
from confdiff_jax.collecting.site import Site
from confdiff_jax.judgments import AnswerKind

_Start = tuple[Collection, Source | None]  # The settings, and their items if those can be read.

_DEFAULT_JUDGE = "judge 1"
_FIXED = {
    "question": "another --question",
    "answers": "other --answers",
    "reading": "other flags for reading its items",
    "within": "another --within, or none",
}
# These may change, since they do not affect the answers already given.
_FREE = ("yes_no_question", "ranks", "instructions", "quota", "completion", "most_judges")
_MOST_WORDS_OF_A_NAME, _MOST_LETTERS_OF_A_NAME = 3, 30


@dataclasses.dataclass(frozen=True, kw_only=True)
class Request:
    """The flags of `confdiff collect`. Resuming needs none. `Collection` describes most of them.

    Attributes:
        items: their file or folder. When resuming, it says where they have moved to.
        judges: those who are not in the folder yet are added.
        reading: the flags that say how to read the items, such as `--col-id`.
        model_answers: files of `confdiff ask`, which are copied into the folder.
    """

    items: Path | None = None
    question: str | None = None
    yes_no_question: str | None = None
    answers: AnswerKind | None = None
    judges: Sequence[str] = ()
    reading: dict[str, Any] = dataclasses.field(default_factory=dict)
    ignore: Sequence[str] = ()
    show: Sequence[str] = ()
    kinds: dict[str, str] = dataclasses.field(default_factory=dict)
    encoder: str | None = None
    ranks: bool | None = None
    within: str | None = None
    systems: Sequence[str] | None = None
    instructions: str | None = None
    open_link: bool = False
    quota: int | None = None
    completion: str | None = None
    most_judges: int | None = None
    model_answers: Sequence[Path] = ()

    def applied_to(self, settings: Collection) -> Collection:
        given = {name: value for name in _FREE if (value := getattr(self, name)) is not None}
        if self.encoder:  # It is a folder, or a name on the hub.
            path = Path(self.encoder)
            given["encoder"] = str(path.resolve()) if path.is_dir() else self.encoder
        settings = dataclasses.replace(settings, kinds=settings.kinds | self.kinds, **given)
        if settings.completion and not settings.quota:
            raise InputError("--completion needs --quota, which says when a judge has finished.")
        return settings


@contextlib.contextmanager
def opened(folder: Path, request: Request) -> Iterator[Site]:
    """Locks the folder, and yields the `Site` to serve. Bad input leaves no folder behind."""
    names = [links.checked_name(name) for name in request.judges]
    collection.check_destination(folder)
    notices: list[str] = []
    new = None if is_collection(folder) else _checked(folder, request, notices)
    with collection.claimed(folder):
        backups.set_aside_foreign_log(folder)
        if new is None or is_collection(folder):  # Another server may have been quicker.
            new = _checked(folder, request, notices)
        settings, source = new
        # The version is written first, so that no earlier release opens an upgraded database.
        settings.write(folder)
        for path in request.model_answers:
            collection.keep_model_answers(folder, path.name, path.read_bytes())
        # A port is saved on first serving. After that, a missing database is an error.
        if settings.port is None and not (folder / DATABASE).exists():
            database.create(folder)
        with contextlib.closing(Database(folder)) as db:
            with db.transaction() as connection:
                if request.open_link:
                    crowd.set_open(connection, True)
                has_a_link = links.judges(connection) or crowd.OpenLink.read(connection).token
                for name in names or ([] if has_a_link else [_DEFAULT_JUDGE]):
                    links.add_judge(connection, name)
            inventory = Inventory(folder, settings, db, source)
            watcher, chooser = Watcher(db, inventory), Chooser(folder, db, inventory)
            routines = watcher, chooser, Assessor(folder, db, settings)
            try:
                yield Site(folder, settings, db, inventory, *routines, notices)
            finally:
                for routine in routines:
                    routine.stop()
                shutil.rmtree(folder / UNTAGGED, ignore_errors=True)


def _checked(folder: Path, request: Request, notices: list[str]) -> _Start:
    settings, source = (_resumed if is_collection(folder) else _new)(folder, request, notices)
    for path in request.model_answers:
        if not answer_file.holds_answers(path):
            raise InputError(f"--with takes a file that confdiff ask wrote, and {path} is not one.")
        if source:
            joining.with_answers_of([path], source.items, None, notices)
    return settings, source


def _new(folder: Path, request: Request, notices: list[str]) -> _Start:
    if request.items is None:
        raise InputError(f"{folder} is not a collection. Start one from ITEMS.")
    if not (request.question or "").strip():
        raise InputError('A new collection needs a --question, such as "Is this review kind?"')
    flags: dict[str, Any] = request.reading
    options = Options(
        **flags, ignore=request.ignore, features=tuple(request.kinds), systems=request.systems
    )
    classifies = request.yes_no_question or is_yes_or_no(str(request.question))
    found = pairing.settle(
        request.items, options, request.within, compares=bool(request.ranks or not classifies)
    )
    options, within = found.options, found.within
    items, groups = read_visible(
        request.items, options, within, show=request.show, may_show_ids=bool(request.ranks)
    )
    if options.systems is not None:
        flags = flags | {"systems": list(options.systems), "more_systems": options.more_systems}
    fixed = Collection(
        question=str(request.question),
        answers=request.answers or "amounts",
        items=collection.places_of(request.items, folder),
        columns=list(items.features),
        reading={"encoding": None} | flags,
        within=within,
    )
    settings = request.applied_to(fixed)
    source = Source(items, contents.of_items(items, settings.columns), groups)
    for path in filter(Path.is_file, filter(media.media_type, source.files)):
        recordings.check(path)
    notices += [*found.notices, *items.notices]
    if found.is_contest and settings.ranks is None and not classifies:
        notices.append("The systems are ranked. For a classifier of outputs, pass --no-rank.")
        settings = dataclasses.replace(settings, ranks=True)
    return _with_purpose(settings, items, notices), source


def _resumed(folder: Path, request: Request, notices: list[str]) -> _Start:
    """Refuses flags that conflict with the collection. Its answers stay in reach without items."""
    stored = Collection.read(folder)
    reading = stored.reading | {n: v for n, v in request.reading.items() if n == "encoding"}
    if request.reading.get("no_header") and "no_header" not in reading and len(stored.columns) == 1:
        # The heading was an item. The others keep their content, and so their answers.
        stored = dataclasses.replace(stored, columns=[item_lists.LINE_COLUMN])
        reading["no_header"] = True
    systems = {} if request.systems is None else {"systems": list(request.systems)}
    if min(len(request.systems or ()), len(reading.get("systems", ()))) > 1:
        reading |= systems | {"more_systems": False}  # A wide table's systems may come and go.
    stored = dataclasses.replace(stored, reading=reading)
    request = dataclasses.replace(request, reading=reading | request.reading | systems)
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
    for flag, names in (("--kind", request.kinds), ("--show", request.show)):
        if hidden := roles.keys(names) - roles.keys(stored.columns):
            raise InputError(
                f"{flag} names {listed(sorted(hidden))}, which the judges of {folder} are not "
                "shown. To show another column, choose another --out."
            )
    settings = request.applied_to(stored)
    if request.items:
        settings = dataclasses.replace(settings, items=collection.places_of(request.items, folder))
    has_moved = settings.items[-1] != stored.items[-1]
    try:
        source = read_again(folder, settings)
    except InputError:
        if has_moved:
            raise
        return settings, None
    if stored.port is not None or (folder / DATABASE).exists():
        with database.reading(folder) as db:
            known = database.stored_items(db)
        if has_moved and len(known) and (Matching.of(known, source).rows < 0).all():
            raise InputError(
                f"{request.items} has none of the items of {folder}. Choose another --out."
            )
    notices.append(f"Judges see {listed(Display.of(source.items).columns)}.")
    now, before = ((each.encoder, each.kinds, each.ranks) for each in (settings, stored))
    if settings.ranks is None or now != before:
        settings = _with_purpose(settings, source.items, notices)
    return settings, source


def _with_purpose(settings: Collection, items: Items, notices: list[str]) -> Collection:
    """Settles the purpose, unless a flag has: a ranking, if there is nothing to learn from."""
    why = _why_only_to_rank(items, settings)
    if why and settings.ranks is None:
        notices.append(f"{why} So they are ranked. For a classifier, pass --no-rank.")
    elif why and not settings.ranks:
        notices.append(f"Warning: {why} So they can be ranked, but a classifier will learn little.")
    ranks = bool(why) if settings.ranks is None else settings.ranks
    return dataclasses.replace(settings, ranks=ranks)


def _why_only_to_rank(items: Items, settings: Collection) -> str | None:
    """Returns why a classifier has nothing to learn from, or None if it has something.

    It encodes no item, but checks them and any encoder's name, so that a fault shows before the
    judges spend any time. Our own choice of encoder is left for the workers to download.
    """
    # These are slow to import, and a restart needs none.
    from confdiff_jax.analysis.encoders import TableEncoder
    from confdiff_jax.analysis.encoders.pretrained import choosing
    from confdiff_jax.analysis.encoders.table import NoFeaturesError

    if items.features.columns.empty:
        return "The items have only their ids."
    try:
        encoder = TableEncoder.fit(items.features, settings.kinds)
    except NoFeaturesError as error:
        return str(error)
    if settings.encoder == choosing.USUAL_MODELS:
        choosing.check_has_media(encoder.media.values())
    elif choosing.names_a_model(settings.encoder):
        encoder.with_pretrained(str(settings.encoder))
    has_encoder = choosing.names_a_model(settings.encoder)
    wants_a_model = has_encoder or settings.kinds or settings.yes_no_question
    return "The items are only names." if _are_names(items) and not wants_a_model else None


def _are_names(items: Items) -> bool:
    """Returns whether the items are one column of short texts, nearly all different."""
    first, *others = (items.features[name] for name in items.features)
    names = cells.arrow(first)
    if others or not cells.is_text(names.type) or pictures.holds_pictures(first):
        return False
    words = pc.utf8_split_whitespace(names.drop_null())
    every = words.flatten()
    return (
        len(every) <= _MOST_WORDS_OF_A_NAME * len(words)
        and pc.mean(pc.utf8_length(names)).as_py() <= _MOST_LETTERS_OF_A_NAME
        and len(names.unique()) > 0.9 * len(words)
        and pc.match_substring_regex(names, r"^[-+\d.,/:% ]+$").true_count <= len(words) / 2
    )
