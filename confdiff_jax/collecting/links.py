"""The judges and the organiser, and the tokens in their links."""

import secrets
from sqlite3 import Connection
from typing import NamedTuple

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables.columns import key, quote
from confdiff_jax.collecting.database import new_token

LONGEST_NAME = 40
ORGANISER, OPEN_LINK = "organiser", "open-link"
_SELECT = "SELECT id, name, token, worker, session, joined_at FROM judges"


class Judge(NamedTuple):
    """`token` is None if the judge's link is closed. schema.sql describes the rest."""

    id: int
    name: str
    token: str | None
    worker: str | None
    session: str | None
    joined_at: float | None


def judges(db: Connection) -> list[Judge]:
    return [Judge(*row) for row in db.execute(f"{_SELECT} ORDER BY id")]


def organiser_token(db: Connection) -> str:
    return db.execute("SELECT token FROM organiser").fetchone()[0]


def judge_with(db: Connection, token: str) -> Judge | None:
    """Returns the judge whose open link has this token."""
    start = token[:8]  # The index is searched by the start alone, which is all that timing shows.
    near = db.execute(f"{_SELECT} WHERE token >= ? AND token < ?", [start, f"{start}g"])
    return next((Judge(*row) for row in near if is_same_token(token, row["token"])), None)


def is_same_token(given: str, known: str | None) -> bool:
    """Compares two tokens in constant time, so that timing reveals nothing about the known one."""
    return known is not None and secrets.compare_digest(given.encode(), known.encode())


def checked_name(name: str) -> str:
    """Returns a judge's name with its spaces tidied, and refuses one that cannot be shown."""
    name = " ".join(name.split())
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
        raise InputError(
            f"A judge's name needs 1 to {LONGEST_NAME} visible characters, unlike {quote(name)}."
        )
    if key(name) == ORGANISER:
        raise InputError(f"A judge cannot be named {ORGANISER}: the two links would be mixed up.")
    return name


def add_judge(db: Connection, name: str) -> bool:
    """Adds a judge with a new link. Returns False if there already is one of that name."""
    name = checked_name(name)
    if any(key(judge.name) == key(name) for judge in judges(db)):
        return False
    db.execute("INSERT INTO judges (name, token) VALUES (?, ?)", [name, new_token()])
    return True


def close_link(db: Connection, judge: int) -> None:
    """Makes a judge's link stop working. Their answers stay."""
    db.execute("UPDATE judges SET token = NULL WHERE id = ?", [judge])


def renew_link(db: Connection, judge: int) -> None:
    """Gives a new link to a judge whose link is closed. The old one stays closed."""
    db.execute("UPDATE judges SET token = ? WHERE id = ? AND token IS NULL", [new_token(), judge])
