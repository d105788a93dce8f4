"""The slow jobs, which run in a worker process. They read the database, and never write it."""

import dataclasses
import shutil
import tempfile
from pathlib import Path
from typing import Any

from confdiff_jax import files, tables
from confdiff_jax.classifier import fit_and_report
from confdiff_jax.classifier.fitted_model import FittedModel
from confdiff_jax.collecting import overview
from confdiff_jax.collecting.assessments import Assessment
from confdiff_jax.collecting.collection import MODEL, MODEL_ARCHIVE, PROBABILITIES, Collection
from confdiff_jax.collecting.items import read_again
from confdiff_jax.collecting.reading import read_answers
from confdiff_jax.fitting import choosing, procedure
from confdiff_jax.fitting.settings import Settings
from confdiff_jax.reporting.pages import Source


class Jobs:
    """The jobs that `Worker.run` can name. Each method takes and returns JSON values."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._collection = folder, Collection.read(folder)
        self._items = read_again(folder, self._collection)

    def choose(self, count: int) -> dict[str, Any]:
        """Returns the next pairs to ask."""
        judgments = read_answers(self._folder, self._collection, self._items).judgments
        kinds, encoder = self._collection.kinds, self._collection.encoder
        chosen = choosing.choose(
            self._items.features, count, judgments, seed=0, kinds=kinds, encoder=encoder
        )
        return {"rows": chosen.rows.tolist(), "at_random": chosen.at_random.tolist()}

    def assess(self, save: bool) -> dict[str, Any]:
        """Fits as `confdiff fit` does, and returns an `Assessment` as a dict.

        With `save`, it also writes the model, its report and the organiser's downloads.
        """
        read = read_answers(self._folder, self._collection, self._items)
        settings = Settings(kinds=self._collection.kinds, encoder=self._collection.encoder)
        problem = fit_and_report.problem_of(settings, read.items, read.judgments, read.labelled)
        if save:
            model, fit = fit_and_report.fit_into(
                self._folder / MODEL,
                problem,
                settings,
                read.items,
                self._collection.flags_for_predict,
                self._source(),
            )
            self._write_downloads(model)
        else:
            fit = procedure.fit(problem)
            model = FittedModel.of(fit, settings)
        judges = model.judges
        return Assessment(
            found=model.findings(fit),
            is_saved=save,
            agreements=judges["agreement"].dropna().to_dict(),
            flags=judges["flag"][judges["flag"] != ""].to_dict(),
        ).to_json()

    def _source(self) -> Source:
        """A report is sent on, so it has the folder's name and not its path."""
        name, circumstances = self._folder.name, overview.circumstances(self._folder)
        return Source(None, [name], dataclasses.replace(circumstances, folder=name))

    def _write_downloads(self, model: FittedModel) -> None:
        s = model.probability(self._items.features)
        table = self._items.with_columns(probability=s.astype("float32"), label=1 * (s >= 0.5))
        tables.write_table(table, self._folder / PROBABILITIES, bom=True)
        with tempfile.TemporaryDirectory() as scratch:
            archive = shutil.make_archive(str(Path(scratch) / MODEL), "zip", self._folder, MODEL)
            with files.atomic_path(self._folder / MODEL_ARCHIVE) as partial:
                shutil.copyfile(archive, partial)
