"""What each refit found, kept so that the organiser can see quality grow with the answers."""

import dataclasses
import json
from pathlib import Path
from sqlite3 import Connection
from typing import Any, Self

import numpy as np
import pandas as pd

from confdiff_jax.analysis.fitting.assessment.findings import Findings
from confdiff_jax.collecting import database
from confdiff_jax.migrations.collections import upgraded_assessment


@dataclasses.dataclass(frozen=True, kw_only=True)
class Assessment:
    """The figures of one refit.

    Attributes:
        is_saved: the organiser asked for it, and its files are in the folder.
        agreements, flags: each judge's agreement and flag, by name, for the judges who have one.
        is_outdated: an earlier release made it, so it lacks figures that the advice needs.
        pairs: how many had been judged, which includes any that could not be used.
        top, reliability: a ranking's first places (name, score, low, high), and reliabilities.
        top_items: the numbers of the items in those places.
        model_judges: what is said of each.
        item_count, absent: how many items a saved model's collection had, and those that were not
            there to be scored. Earlier releases kept neither.
    """

    found: Findings
    is_saved: bool
    agreements: dict[str, float]
    flags: dict[str, str]
    is_outdated: bool = False
    pairs: int = 0
    top: list[list[Any]] = dataclasses.field(default_factory=list)
    top_items: list[int] = dataclasses.field(default_factory=list)
    item_count: int | None = None
    absent: list[int] = dataclasses.field(default_factory=list)
    model_judges: list[str] = dataclasses.field(default_factory=list)
    reliability: dict[str, float | None] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, found: Findings, judges: pd.DataFrame, pairs: int, *, is_saved: bool) -> Self:
        judges = judges[~judges["is_model"]]
        flags = judges["flag"].dropna()
        agreements, flags = judges["agreement"].dropna().to_dict(), flags[flags != ""].to_dict()
        return cls(found=found, is_saved=is_saved, agreements=agreements, flags=flags, pairs=pairs)

    def count_unscored(self, is_present: np.ndarray) -> int:
        """Returns how many of the items that are present now a saved model's downloads lack."""
        if self.item_count is None:
            return 0
        present = np.flatnonzero(is_present)
        return int(np.sum((present >= self.item_count) | np.isin(present, self.absent)))

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"found": self.found.to_json()}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        saved = upgraded_assessment(saved)
        values: Any = saved | {"found": Findings.from_json(saved["found"])}
        return cls(**values)


def add(db: Connection, as_json: dict[str, Any]) -> None:
    db.execute("INSERT INTO assessments (content) VALUES (?)", [json.dumps(as_json)])


def read(folder: Path, *, of_ranking: bool = False) -> list[Assessment]:
    """Returns a collection's assessments of its classifier or its ranking, the oldest first."""
    rows = database.read(folder, "SELECT content FROM assessments ORDER BY id")
    every = (Assessment.from_json(json.loads(content)) for (content,) in rows)
    return [each for each in every if (each.found.purpose == "ranking") == of_ranking]


def latest(assessments: list[Assessment], *, saved: bool = False) -> Assessment | None:
    """Returns the newest, or the newest whose files were saved."""
    return next((each for each in reversed(assessments) if each.is_saved or not saved), None)
