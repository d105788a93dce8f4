"""The slow jobs, which run in a worker process. They read the database, and never write it."""

import dataclasses
import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from confdiff_jax import files, replacing, tables
from confdiff_jax.assessment.warnings import OPPOSITE_LABELS
from confdiff_jax.classifier import fit_and_report, rank_files
from confdiff_jax.classifier.fitted_model import FittedModel
from confdiff_jax.collecting import exports, items, overview
from confdiff_jax.collecting.assessments import Assessment
from confdiff_jax.collecting.collection import (
    MODEL,
    MODEL_ARCHIVE,
    MODEL_REPORT,
    PROBABILITIES,
    RANKING_REPORT,
    RANKS,
    SCORES,
    Collection,
)
from confdiff_jax.collecting.reading import Snapshot, source_of
from confdiff_jax.errors import InputError
from confdiff_jax.fitting import choosing, procedure
from confdiff_jax.fitting.settings import Settings
from confdiff_jax.reporting import (
    classifier_page,
    model_judges,
    pages,
    ranking_output,
    ranking_page,
)

_PLACES_ON_THE_PAGE, _LONGEST_NAME = 20, 120
_OPPOSED = (
    "The items that the judges put ahead mostly got a no. Check that the yes/no question asks what "
    "the comparing one does. confdiff rank still gives the items' order."
)
_PREDICTED = "(probability,label|score,low,high)"
# An item's own column must not pass for one of those that `replacing` checks.
_NAMES_OF_OURS = ("probability", "label", "score", "low", "high", "group", "call")


class Jobs:
    """The jobs that `Worker.run` can name. Each method takes and returns JSON values."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._stamps: list[object] | None = None
        self._source: items.Source | InputError | None = None

    def choose(self, count: int) -> dict[str, Any]:
        """Returns the next pairs to ask, by the items' numbers."""
        snapshot = self._snapshot()
        collection, is_shown = snapshot.collection, snapshot.matching.is_shown
        if is_shown.sum() < 2 and not snapshot.trouble:
            return {"rows": [], "at_random": []}
        read, candidates = snapshot.for_fit(is_shown), None
        if collection.within:
            groups = pd.factorize(snapshot.matching.stored.pair_group[is_shown])[0]
            candidates = choosing.pairs_within(groups, np.random.default_rng(len(read.judgments)))
        chosen = choosing.choose(
            read.items.features,
            count,
            read.judgments,
            seed=0,
            kinds=collection.kinds,
            encoder=collection.encoder,
            candidates=candidates,
            for_ranking=bool(collection.ranks),
        )
        numbers = np.flatnonzero(is_shown)[chosen.rows]
        return {"rows": numbers.tolist(), "at_random": chosen.at_random.tolist()}

    def assess(self, save: bool) -> dict[str, Any]:
        """Does what `confdiff fit` or `rank` would, and returns an `Assessment` as a dict.

        With `save`, it also writes the model and its downloads. A ranking's are always written.
        """
        snapshot = self._snapshot()
        found = self._rank(snapshot) if snapshot.collection.ranks else self._fit(snapshot, save)
        return found.to_json()

    def _snapshot(self) -> Snapshot:
        collection = Collection.read(self._folder)
        known = self._source if isinstance(self._source, items.Source) else None
        if (stamps := items.stamps(self._folder, collection, known)) != self._stamps:
            self._stamps, self._source = stamps, source_of(self._folder, collection)
        return Snapshot.of(self._folder, collection, self._source)

    def _fit(self, snapshot: Snapshot, save: bool) -> Assessment:
        read, collection = snapshot.for_fit(), snapshot.collection
        settings = Settings(kinds=collection.kinds, encoder=collection.encoder)
        problem = fit_and_report.problem_of(settings, read.items, read.judgments, read.labelled)
        if save:
            folder, reading, origin = self._folder, collection.flags_for_predict, self._origin()
            try:
                model, fit = fit_and_report.fit_into(
                    folder / MODEL, problem, settings, read.items, reading, origin
                )
            except InputError as error:  # Its remedy is for files, and this page takes no flags.
                if str(error) in OPPOSITE_LABELS.values():
                    raise InputError(_OPPOSED) from None
                raise
            self._write_archive()
            self._write_predictions(snapshot, model)
            page = classifier_page.render(model, fit, origin, ids=read.items.ids)
            _write_report(folder / MODEL_REPORT, page)
        else:
            fit = procedure.Fit(problem)
            model = FittedModel.of(fit, settings)
        found = Assessment.of(model.findings(fit), model.judges, len(snapshot.pairs), is_saved=save)
        return dataclasses.replace(found, model_judges=model_judges.lines(model_judges.of_fit(fit)))

    def _rank(self, snapshot: Snapshot) -> Assessment:
        collection, compared, judgments, labelled, _ = snapshot.for_ranking()
        (ranking,) = rank_files.rankings(
            compared, judgments, labelled, collection.kinds, collection.encoder
        )
        table = ranking_output.table([ranking])
        replacing.check_table(self._folder / RANKS, ranking_output.header_pattern(table))
        tables.write_table(table, self._folder / RANKS, bom=True)
        _write_report(self._folder / RANKING_REPORT, ranking_page.render([ranking], self._origin()))
        top = table[["id", "score", "low", "high"]].head(_PLACES_ON_THE_PAGE).to_numpy().tolist()
        return dataclasses.replace(
            Assessment.of(ranking.findings, ranking.judges, len(snapshot.pairs), is_saved=True),
            top=[[str(tables.cells.spell(name))[:_LONGEST_NAME], *scores] for name, *scores in top],
            reliability=ranking.reliability,
            model_judges=model_judges.lines(ranking.model_judges),
        )

    def _origin(self) -> pages.Source:
        """A report is sent on, so it has the folder's name and not its path."""
        return pages.Source(None, [self._folder.name], overview.circumstances(self._folder))

    def _write_archive(self) -> None:
        with (
            files.atomic_path(self._folder / MODEL_ARCHIVE) as partial,
            zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive,
        ):
            for path in self._folder.glob(f"{MODEL}/[!.]*"):
                archive.write(path, path.relative_to(self._folder))

    def _write_predictions(self, snapshot: Snapshot, model: FittedModel) -> None:
        """Writes the probabilities or the scores, and removes an older fit's other file."""
        matching = snapshot.matching
        assert matching.source is not None
        present = np.flatnonzero(matching.is_present)
        present = present[np.argsort(matching.rows[present])]  # In the order of their file.
        features = matching.source.items.features.take(matching.rows[present])
        found = pd.DataFrame(model.predictions(features))
        named = exports.item_columns(snapshot, {"": present}, "id")
        named = named.rename(columns={name: f"item_{name}" for name in _NAMES_OF_OURS})
        own = ",".join(f"'?{re.escape(name)}" for name in named)  # A quote guards a formula.
        new, old = (PROBABILITIES, SCORES) if model.has_cut else (SCORES, PROBABILITIES)
        for name in (new, old):
            replacing.check_table(self._folder / name, f"(id,)?{_PREDICTED}(,{own})?")
        parts = [named, found] if matching.has_ids else [found, named]
        tables.write_table(pd.concat(parts, axis=1), self._folder / new, bom=True)
        (self._folder / old).unlink(missing_ok=True)


def _write_report(path: Path, page: str) -> None:
    replacing.check_text(path, pages.TITLE)
    files.write_text(path, page)
