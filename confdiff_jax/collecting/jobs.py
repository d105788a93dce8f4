"""The slow jobs, which run in a worker process. They read the database, and never write it."""

import dataclasses
import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from confdiff_jax._support import files, replacing
from confdiff_jax.analysis import tables
from confdiff_jax.analysis.encoders.encoder import with_caching
from confdiff_jax.analysis.encoders.pretrained import AUTO
from confdiff_jax.analysis.fitting import choosing, procedure
from confdiff_jax.analysis.fitting.board.choosing import Outputs
from confdiff_jax.analysis.reporting import classifier_page, ranking_output, ranking_page
from confdiff_jax.analysis.reporting.model_judges import lines as checks_in_words
from confdiff_jax.analysis.reporting.pages import TITLE, Source
from confdiff_jax.classifier import fit_and_report, rank_files
from confdiff_jax.classifier.fitted_model import FittedModel
from confdiff_jax.collecting import exports, items, overview
from confdiff_jax.collecting.assessments import Assessment
from confdiff_jax.collecting.collection import Collection, Fitted
from confdiff_jax.collecting.reading import Snapshot

_PLACES_ON_THE_PAGE, _LONGEST_NAME = 20, 120
_PREDICTIONS = Fitted.PROBABILITIES, Fitted.SCORES  # A model with no cut gives the second.
_PREDICTED = "(id,)?(probability,label|score,low,high)"


class Jobs:
    """The jobs that `Worker.run` can name. Each method takes and returns JSON values."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._stamps: list[object] | None = None
        self._source: items.Source | None = None

    def choose(self, count: int) -> dict[str, Any]:
        """Returns the next pairs to ask, by the items' numbers."""
        snapshot = self._snapshot()
        collection, is_shown = snapshot.collection, snapshot.matching.is_shown
        if is_shown.sum() < 2 and not snapshot.trouble:
            return {"rows": [], "at_random": []}
        read, candidates, outputs = snapshot.for_choosing(), None, None
        if collection.within:
            groups = pd.factorize(snapshot.matching.stored.pair_group[is_shown])[0]
            candidates = choosing.pairs_within(groups, np.random.default_rng(len(read.judgments)))
            if read.by:
                systems = pd.factorize(read.items.features[read.by], use_na_sentinel=False)[0]
                outputs = Outputs(systems, groups) if systems.any() else None
        chosen = choosing.choose(
            read.items.features,
            count,
            read.judgments,
            seed=0,
            kinds=read.kinds,
            encoder=read.encoder or AUTO,
            candidates=candidates,
            outputs=outputs,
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

        def read_items_if_changed() -> items.Source | None:
            if (stamps := items.stamps(self._folder, collection, self._source)) != self._stamps:
                self._source, self._stamps = items.read_again(self._folder, collection), stamps
            return self._source

        return Snapshot.of(self._folder, collection, read_items_if_changed)

    def _fit(self, snapshot: Snapshot, save: bool) -> Assessment:
        judged, collection = snapshot.for_fit(), snapshot.collection
        problem, compared = fit_and_report.problem_of(judged), judged.items
        if save:
            folder, reading, origin = self._folder, collection.flags_for_predict, self._origin()
            self._check_nothing_was_edited(collection)
            model, fit = fit_and_report.fit_into(
                folder / Fitted.MODEL, problem, compared, reading, origin
            )
            page = classifier_page.render(model.figures(fit), origin, ids=compared.ids)
            files.write_text(folder / Fitted.MODEL_REPORT, page)
            self._write_downloads(snapshot, model)
        else:
            fit = procedure.Fit(problem)
            model = FittedModel.of(fit)
        found = model.figures(fit).findings
        return dataclasses.replace(
            Assessment.of(found, model.judges, len(snapshot.pairs), is_saved=save),
            model_judges=checks_in_words(fit.model_checks),
            item_count=len(snapshot.matching.stored),
            absent=np.flatnonzero(~snapshot.matching.is_present).tolist() if save else [],
        )

    def _rank(self, snapshot: Snapshot) -> Assessment:
        (ranking,) = rank_files.rankings(snapshot.for_ranking())
        fit, table = ranking.fit, ranking_output.table([ranking.listed])
        replacing.check_table(self._folder / Fitted.RANKS, ranking_output.header_pattern(table))
        replacing.check_text(report := self._folder / Fitted.RANKING_REPORT, TITLE)
        tables.write_table(table, self._folder / Fitted.RANKS, bom=True)
        files.write_text(report, ranking_page.render([ranking], self._origin()))
        first = ranking_output.table([ranking]).head(_PLACES_ON_THE_PAGE)
        top = first[["id", "score", "low", "high"]].to_numpy().tolist()
        return dataclasses.replace(
            Assessment.of(ranking.findings, ranking.judges, len(snapshot.pairs), is_saved=True),
            top=[[str(tables.cells.spell(name))[:_LONGEST_NAME], *scores] for name, *scores in top],
            top_items=[] if ranking.board else fit.rows[fit.best_first][: len(top)].tolist(),
            reliability=ranking.reliability,
            model_judges=checks_in_words(ranking.model_checks),
        )

    def _origin(self) -> Source:
        """A report is sent on, so it has the folder's name and not its path."""
        return Source(None, [self._folder.name], overview.circumstances(self._folder))

    def _check_nothing_was_edited(self, collection: Collection) -> None:
        # Items with no ids come with their own columns. A quote guards a name like a formula.
        own = "|".join(map(re.escape, collection.columns))
        header = f"{_PREDICTED}(,id(,('|item_)?(?i:{own}))*)?"
        for name in _PREDICTIONS:
            replacing.check_table(self._folder / name, header)
        replacing.check_text(self._folder / Fitted.MODEL_REPORT, TITLE)

    def _write_downloads(self, snapshot: Snapshot, model: FittedModel) -> None:
        folder, matching = self._folder, snapshot.matching
        assert matching.source is not None
        present = np.flatnonzero(matching.is_present)
        present = present[np.argsort(matching.rows[present])]  # In the order of their file.
        features = matching.source.items.features.take(matching.rows[present])
        # Every save scores these same items.
        caching = dataclasses.replace(model, encoder=with_caching(model.encoder, True))
        found = pd.DataFrame(caching.predictions(features))
        named = exports.item_columns(snapshot, {"": present}, "id")
        # An item's own column must not pass for one of ours.
        named = named.rename(columns={name: f"item_{name}" for name in replacing.OUR_COLUMNS})
        parts = [named, found] if matching.has_ids else [found, named]
        new, outdated = _PREDICTIONS if model.has_cut else reversed(_PREDICTIONS)
        tables.write_table(pd.concat(parts, axis=1), folder / new, bom=True)
        (folder / outdated).unlink(missing_ok=True)
        with (
            files.atomic_path(folder / Fitted.MODEL_ARCHIVE) as partial,
            zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive,
        ):
            for path in folder.glob(f"{Fitted.MODEL}/[!.]*"):
                archive.write(path, path.relative_to(folder))
