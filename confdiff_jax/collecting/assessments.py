"""What each refit found, kept so that the organiser can see quality grow with the answers."""

import dataclasses
import json
from pathlib import Path
from sqlite3 import Connection
from typing import Any, Self

from confdiff_jax.collecting import database
from confdiff_jax.reporting.findings import Findings


@dataclasses.dataclass(frozen=True, kw_only=True)
class Assessment:
    """The figures of one refit.

    Attributes:
        is_saved: the organiser asked for it, and its files are in the folder.
        agreements, flags: each judge's agreement and flag, by name, for the judges who have one.
        is_outdated: an earlier release made it, so it lacks figures that the advice needs.
    """

    found: Findings
    is_saved: bool
    agreements: dict[str, float]
    flags: dict[str, str]
    is_outdated: bool = False

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"found": self.found.to_json()}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        if "found" not in saved:
            saved = _from_version_1(saved)
        values: Any = saved | {"found": Findings.from_json(saved["found"])}
        return cls(**values)


def add(db: Connection, assessment: Assessment) -> None:
    db.execute("INSERT INTO assessments (content) VALUES (?)", [json.dumps(assessment.to_json())])


def read(folder: Path) -> list[Assessment]:
    """Returns all of a collection's assessments, the oldest first."""
    rows = database.read(folder, "SELECT content FROM assessments ORDER BY id")
    return [Assessment.from_json(json.loads(content)) for (content,) in rows]


def latest(assessments: list[Assessment], *, saved: bool = False) -> Assessment | None:
    """Returns the newest, or the newest whose files were saved."""
    return next((each for each in reversed(assessments) if each.is_saved or not saved), None)


def _from_version_1(saved: dict[str, Any]) -> dict[str, Any]:
    figures = ("labels", "learned", "agreement", "judge_agreement", "accuracy", "positives")
    found = {"purpose": "classifier", "answers": saved["pairs"], "items": 0}
    kept = {name: saved[name] for name in ("is_saved", "agreements", "flags")}
    return kept | {"found": found | {name: saved[name] for name in figures}, "is_outdated": True}
