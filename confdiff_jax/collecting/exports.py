"""The organiser's downloads: the answers as tables that `confdiff fit` reads, and the judges."""

import numpy as np
import pandas as pd

from confdiff_jax.analysis.tables import cells, numbers
from confdiff_jax.collecting.reading import Snapshot


def pairs_table(snapshot: Snapshot) -> pd.DataFrame:
    """Returns a row for each judged pair."""
    pairs = snapshot.pairs.reset_index()
    sides = {"_a": pairs.item_a.to_numpy(), "_b": pairs.item_b.to_numpy()}
    return item_columns(snapshot, sides, "item" if snapshot.matching.has_ids else "id").assign(
        diff=(pairs.answer / snapshot.collection.steps).round(4),
        at_random=pairs.at_random.astype(bool),
        **_who_and_when(pairs),
    )


def labels_table(snapshot: Snapshot, flags: dict[str, str]) -> pd.DataFrame:
    """Returns a row for each yes/no answer, with any flag that the last refit gave its judge."""
    singles = snapshot.singles.reset_index()
    return item_columns(snapshot, {"": singles.item_a.to_numpy()}, "id").assign(
        label=singles.answer, **_who_and_when(singles), judge_flag=singles.judge.map(flags)
    )


def judges_table(table: pd.DataFrame) -> pd.DataFrame:
    """Returns who finished, how fast and how well, from the table of `overview.of_judges`."""
    return pd.DataFrame(
        {
            "judge": table.name,
            "worker_id": table.worker,
            "study_id": table.study,
            "session_id": table.session,
            "finished": table.completed_at.notna(),
            "finished_at": _as_time(table.completed_at),
            "answers": table.pairs + table.labels,
            "skipped": table.skipped,
            "minutes": (table.seconds / 60).round(1),
            "median_seconds": table.pace.astype(float).round(1),
            "agreement": table.agreement.astype(float).round(3),
            "flags": table.remarks.map("; ".join),
        }
    )


def item_columns(snapshot: Snapshot, sides: dict[str, np.ndarray], id_name: str) -> pd.DataFrame:
    """Returns the columns that identify each side's item: its id, and with no ids its features.

    The file can then be fitted without the table of items.
    """
    matching, ids = snapshot.matching, snapshot.matching.ids()
    columns = {f"{id_name}{side}": ids[items] for side, items in sides.items()}
    if not matching.has_ids:
        features = matching.all_items(snapshot.collection.columns, with_lost_paths=True).features
        for name in features:
            for side, items in sides.items():
                values = numbers.portable(features[name].iloc[items])
                columns[f"{name}{side}"] = cells.for_pandas(values)
    return pd.DataFrame(columns)


def _who_and_when(answers: pd.DataFrame) -> dict[str, pd.Series]:
    when = _as_time(answers.finished_at)
    return {"judge": answers.judge, "judged_seconds": answers.seconds.round(1), "judged_at": when}


def _as_time(seconds: pd.Series) -> pd.Series:
    return pd.to_datetime(seconds, unit="s").dt.strftime("%Y-%m-%dT%H:%M:%SZ")
