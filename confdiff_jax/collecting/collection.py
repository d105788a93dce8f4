"""A collection: the folder that `collect` writes, and its settings in `collection.json`."""

import contextlib
import dataclasses
import enum
import os
from pathlib import Path
from typing import Any, Self

import filelock

from confdiff_jax._support import files
from confdiff_jax._support.errors import InputError
from confdiff_jax.judgments import AnswerKind
from confdiff_jax.migrations.collections import upgraded_settings

RECORD, DATABASE = "collection.json", "answers.sqlite"
LOG, LOG_INDEX = f"{DATABASE}-wal", f"{DATABASE}-shm"  # SQLite keeps these while it is open.
MODEL_ANSWERS, UNTAGGED = "model-answers", ".untagged"
MOST_JUDGES = 500
_LOCK, _HEADING = ".lock", ("format", "version")
_FORMAT, VERSION = "confdiff-collection", 2  # The version covers the database's tables too.


class Fitted(enum.StrEnum):
    """What a fit or a ranking writes into the folder."""

    MODEL, MODEL_ARCHIVE, MODEL_REPORT = "model", "model.zip", "report.html"
    PROBABILITIES, SCORES = "probabilities.csv", "scores.csv"
    RANKS, RANKING_REPORT = "ranks.csv", "ranking.html"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Collection:
    """The content of `collection.json`.

    Attributes:
        yes_no_question: what to ask about a single item, if not `question`.
        items: their file or folder, as an absolute path and as one relative to the collection's.
        fingerprint: only in a collection that began as version 1, a hash of its items' file.
        columns: those that the judges see, and that the model learns from. With none, they see ids.
        reading, kinds, encoder: the flags that say how to read the items. An `encoding` of None
            is detected. Earlier releases stored none, and read Windows-1252. It has
            `systems` if the items are outputs, or were said not to be.
        ranks: the purpose is a ranking, not a classifier. Version 1 leaves that open.
        within: the column whose value two items must share to be paired.
        instructions, quota, completion: what a judge reads first, how many answers they give, and
            the code or address that they then get.
        most_judges: how many may come by the open link.
        host, port: where the server last listened.
    """

    question: str
    yes_no_question: str | None = None
    answers: AnswerKind
    items: list[str]
    columns: list[str]
    reading: dict[str, Any]
    kinds: dict[str, str] = dataclasses.field(default_factory=dict)
    encoder: str | None = None
    fingerprint: str | None = None
    ranks: bool | None = None
    within: str | None = None
    instructions: str | None = None
    quota: int | None = None
    completion: str | None = None
    most_judges: int = MOST_JUDGES
    host: str | None = None
    port: int | None = None

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Reads a folder's settings, and refuses them if missing, damaged or too new."""
        if not (folder / RECORD).is_file():
            raise InputError(f"{folder} was not written by confdiff collect: it has no {RECORD}.")
        record = files.read_document(folder / RECORD, _FORMAT, VERSION, sealed=True)
        settings = {name: value for name, value in record.items() if name not in _HEADING}
        return cls(**upgraded_settings(settings, folder))

    def write(self, folder: Path) -> None:
        files.write_document(folder / RECORD, _FORMAT, VERSION, vars(self), sealed=True)

    @property
    def flags_for_predict(self) -> dict[str, str]:
        """The flags in `reading` that other files of such items are likely to need too."""
        return {name: flag for name, flag in self.reading.items() if name in ("col_id", "decimal")}

    @property
    def completion_is_address(self) -> bool:
        return (self.completion or "").lower().startswith(("https://", "http://"))

    @property
    def steps(self) -> int:
        """A pair's answer is a whole number from `-steps`, for A, to `steps`, for B."""
        return 3 if self.answers == "amounts" else 1


def is_collection(path: Path) -> bool:
    return (path / RECORD).is_file()


def fitted_files(folder: Path, collection: Collection) -> dict[str, Path]:
    """Returns what the last fit or ranking wrote, by the names under which it is downloaded."""
    report, others = folder / Fitted.RANKING_REPORT, [Fitted.RANKS]
    if not collection.ranks:
        others = [Fitted.MODEL_ARCHIVE, Fitted.PROBABILITIES, Fitted.SCORES]
        # Until its next fit, the collection of an earlier release has only the report in its model.
        if not (report := folder / Fitted.MODEL_REPORT).exists():
            report = folder / Fitted.MODEL / Fitted.MODEL_REPORT
    found = {"report.html": report} | {name: folder / name for name in others}
    return {name: path for name, path in found.items() if path.is_file()}


def model_answers_in(folder: Path) -> list[Path]:
    """Returns the files that `--with` has copied into the folder."""
    return sorted(folder.glob(f"{MODEL_ANSWERS}/[!.]*"))


def keep_model_answers(folder: Path, name: str, content: bytes) -> None:
    """Adds a file of a model's answers, without replacing another file of the same name."""
    first = path = folder / MODEL_ANSWERS / Path(name).name.lstrip(".")
    count = 1
    while path.exists() and path.read_bytes() != content:
        path = first.with_stem(f"{first.stem}-{(count := count + 1)}")
    files.write_bytes(path, content)


def places_of(items: Path, folder: Path) -> list[str]:
    """Returns the items' relative and absolute paths.

    One of them still works after the collection's folder is moved, with or without the items.
    """
    places = [str(items.resolve())]
    with contextlib.suppress(ValueError):  # Windows has no relative path to another drive.
        places.insert(0, Path(os.path.relpath(items.resolve(), folder.resolve())).as_posix())
    return places


def check_destination(folder: Path) -> None:
    """Refuses anything but a new folder, an empty one, or an earlier collection."""
    files.check_writable(folder)
    if folder.exists() and not is_collection(folder):
        names = (path.name for path in folder.iterdir())
        if any(name != _LOCK and not name.endswith(files.PARTIAL_SUFFIX) for name in names):
            raise InputError(f"{folder} holds other files. Choose a new or empty folder.")


def claimed(folder: Path, patience: float = 1) -> contextlib.AbstractContextManager[Any]:
    """Locks the folder for one server, until its process ends. `patience` is in seconds."""
    check_destination(folder)
    try:
        return filelock.FileLock(folder / _LOCK).acquire(timeout=patience)
    except filelock.Timeout:
        raise InputError(
            f"Another server is collecting into {folder}. Use its links, or stop it first."
        ) from None
