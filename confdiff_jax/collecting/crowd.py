"""Judges from a crowd: the open link, and who is who among those that come by it.

A platform's id for a worker is no secret, so it never opens a judge's link by itself. The id of one
submission is known only to its worker. Each submission is a judge, with its own quota and code.
"""

import re
import time
from collections.abc import Mapping
from sqlite3 import Connection
from typing import NamedTuple, Self

from confdiff_jax.analysis.tables.columns import key
from confdiff_jax.collecting import links
from confdiff_jax.collecting.database import new_token
from confdiff_jax.collecting.links import Judge

# What Prolific and Mechanical Turk add to an address: the worker, the study, and the submission.
_PARAMETERS = (
    ("prolific_pid", "study_id", "session_id"),
    ("prolific_id", "study_id", "session_id"),
    ("workerid", "hitid", "assignmentid"),
)
_PREVIEW = "ASSIGNMENT_ID_NOT_AVAILABLE"
_ID = re.compile(r"[\w.@-]{1,36}", re.ASCII)


class NotAdmittedError(Exception):
    """Somebody cannot judge. The message is for them."""


class OpenLink(NamedTuple):
    """`is_open` says whether it takes new judges. Those who have `joined` can always return."""

    token: str | None
    is_open: bool
    joined: int

    @classmethod
    def read(cls, db: Connection) -> Self:
        query = "SELECT open_token, is_open, (SELECT count(joined_at) FROM judges) FROM organiser"
        return cls(*db.execute(query).fetchone())


class Visitor(NamedTuple):
    """Who an address says that its visitor is. `worker` is None if it does not say."""

    worker: str | None
    study: str | None = None
    session: str | None = None

    @classmethod
    def of(cls, query: Mapping[str, str]) -> Self:
        given = {name.lower(): value.strip() for name, value in query.items()}
        if given.get("assignmentid") == _PREVIEW:
            raise NotAdmittedError("This is a preview. Accept the task, and then you can start.")
        for names in _PARAMETERS:
            if names[0] in given:
                worker, *rest = (
                    given[n] if _ID.fullmatch(given.get(n, "")) else None for n in names
                )
                if worker is None:  # Such as a placeholder, which would make everybody one judge.
                    raise NotAdmittedError(
                        "Your id did not come through. Open the study from the site where you "
                        "found it."
                    )
                return cls(worker, *rest)
        return cls(None)


def set_open(db: Connection, is_open: bool) -> None:
    db.execute(
        "UPDATE organiser SET open_token = ifnull(open_token, ?), is_open = ?",
        [new_token(), is_open],
    )


def returning(db: Connection, visitor: Visitor, remembered: str) -> Judge | None:
    """Returns who the visitor already is. `remembered` is the token that their browser keeps."""
    in_browser = links.judge_with(db, remembered)
    if visitor.worker is None:
        return in_browser
    joined = (judge for judge in links.judges(db) if judge.joined_at and judge.worker)
    earlier = [judge for judge in joined if str(judge.worker).lower() == visitor.worker.lower()]
    if visitor.session:
        own = [judge for judge in earlier if links.is_same_token(visitor.session, judge.session)]
    else:
        own = [judge for judge in earlier if judge == in_browser]
    # A worker who was shut out cannot start another submission either.
    if any(judge.token is None for judge in own or earlier):
        raise NotAdmittedError("The organiser has closed your part in this study.")
    return own[0] if own else None


def check_room(db: Connection, most_judges: int) -> None:
    link = OpenLink.read(db)
    if not link.is_open or link.joined >= most_judges:
        state = "full" if link.is_open else "closed"
        raise NotAdmittedError(f"This study is {state}, and takes no more judges. Thank you.")


def admit(db: Connection, visitor: Visitor, remembered: str, token: str, most_judges: int) -> str:
    """Returns the token of the judge that the visitor is, or makes them one with `token`."""
    if judge := returning(db, visitor, remembered) or links.judge_with(db, token):
        return str(judge.token)
    check_room(db, most_judges)
    taken = {links.ORGANISER, *(key(judge.name) for judge in links.judges(db))}
    name, count = visitor.worker or "guest 1", 1
    while key(name) in taken:
        name = f"{visitor.worker or 'guest'} {(count := count + 1)}"
    db.execute(
        "INSERT INTO judges (name, token, worker, study, session, joined_at) "
        "VALUES (?, ?, ?, ?, ?, ?)",
        [name, token, *visitor, time.time()],
    )
    return token


def claim(db: Connection, judge: Judge, visitor: Visitor) -> None:
    """Keeps a judge's own link to the first submission that uses it, so two never pass for one."""
    if visitor.worker is None:
        return
    for known, given in ((judge.worker, visitor.worker), (judge.session, visitor.session)):
        if known and given and known.lower() != given.lower():
            raise NotAdmittedError(
                "This link is for one submission, and it has been used. Ask the organiser for the "
                "study's open link."
            )
    if judge.session is None:
        query = "UPDATE judges SET worker = ?, study = ifnull(?, study), session = ? WHERE id = ?"
        db.execute(query, [*visitor, judge.id])
