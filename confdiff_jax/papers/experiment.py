"""The paper's experiment, from a config to a result. Read `Experiment.carry_out` first."""

import dataclasses
import functools
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from confdiff_jax.dataset import Dataset
from confdiff_jax.held_out.adjustments import Adjustment, decide
from confdiff_jax.held_out.quality import Quality, assess
from confdiff_jax.held_out.scores import HeldOutScores
from confdiff_jax.papers import (
    datasets,
    identity,
    labeller,
    networks,
    own_settings,
    presets,
    seed_figures,
    tuning,
)
from confdiff_jax.papers.config import Config
from confdiff_jax.papers.result import Accuracy, Result, Seconds
from confdiff_jax.papers.task import Task, draw_task, examples_of
from confdiff_jax.papers.workspace import TimeLeft, Workspace
from confdiff_jax.training import hosts
from confdiff_jax.training.cost import cost_of
from confdiff_jax.training.layout import Hardware
from confdiff_jax.training.loop import Trained
from confdiff_jax.training.method import Method
from confdiff_jax.training.recipe import Lane, Recipe

_LAST_EPOCHS = 10


@dataclasses.dataclass(frozen=True)
class Experiment:
    """A resolved config with its data and each seed's task: checked, and ready to train."""

    config: Config
    method: Method
    dataset: Dataset
    tasks: list[Task]

    @classmethod
    def prepare(cls, config: Config) -> Self:
        """Loads the data and draws the pairs. Bad settings fail here, before any writing."""
        config = own_settings.with_data_read(config)
        method, dataset = presets.method_of(config), config.dataset
        presets.model_of(config)  # A misspelt name should not have to wait for a download.
        if not config.has_own_data:
            data_dir = None if config.data_dir is None else Path(config.data_dir)
            dataset = hosts.on_every_host(
                lambda: datasets.load(config.dataset, data_dir=data_dir, mirror=config.mirror),
                f"load {config.dataset}",
            )
        presets.check_augmentation(config, dataset.items.shape[1:])
        config = presets.resolve(config, dataset.items.shape[1:], len(dataset.class_names))
        cost_of(presets.model_of(config), dataset.items.shape[1:])  # The model must fit the items.
        tasks = [draw_task(config, dataset, method.data, seed) for seed in config.seed_numbers]
        return cls(config, method, dataset, tasks)

    @property
    def items(self) -> np.ndarray:
        return self.dataset.items

    def carry_out(self, workspace: Workspace, started: float | None = None) -> Result:
        """Trains the labellers, then the method on all seeds together, and scores it."""
        started, config = started or time.perf_counter(), self.config
        figures: dict[str, list[Any]] = {}
        warnings: list[str] = []
        confidences: Any = [None] * config.seeds
        if self.method.uses_labeller:
            confidences = labeller.confidences(config, self.tasks, workspace)
            figures["labeller_mean_confidence"] = [float(own.mean()) for own in confidences]
            if config.has_own_data:
                warnings += labeller.warnings(self.tasks, confidences)
        labeller_seconds = workspace.train_seconds
        lanes = [self._lane(*own) for own in zip(self.tasks, confidences, strict=True)]

        if config.tune:
            arguments = (tuning.grid(config, self.method), self.method, self._recipe())
            figures["tuned"] = [tuning.select(*arguments, lane, workspace) for lane in lanes]
            lanes = list(map(tuning.with_settings, lanes, figures["tuned"]))
        if self.method.data == "confdiff" and lanes[0].held_out is not None:
            trained, qualities = self._train_and_assess(lanes, workspace, figures)
            figures |= seed_figures.figures(qualities)
            warnings += seed_figures.warnings(config, qualities)
        else:
            trained = self._train(lanes, workspace, "method")

        accuracy, test_figures = self._test(lanes, trained)
        train_seconds = workspace.train_seconds - labeller_seconds
        seconds = Seconds(time.perf_counter() - started, workspace.compile_seconds, train_seconds)
        settings, figures = identity.settings(config), figures | test_figures
        kept = None
        if not workspace.only_result:
            kept = networks.stored(workspace.model, self.dataset, self.tasks, trained.kept)
        return Result(accuracy, seconds, settings, figures, warnings, trained.history, kept)

    def workspace(self, **options: Any) -> Workspace:
        """Returns a workspace on the hardware that the config asks for."""
        config = self.config
        memory = None if config.memory_gb is None else int(config.memory_gb * 2**30)
        hardware = Hardware(devices=config.devices, split=config.split, memory=memory)
        model, time_left = presets.model_of(config), TimeLeft(self.flops())
        return Workspace(model, self.items, hardware, config.quiet, time_left, **options)

    def flops(self) -> float:
        """Returns the count of operations that the whole experiment needs."""
        task = self.tasks[0]
        return expected_flops(self.config, self.items.shape[1:], (len(task.pool), task.test.size))

    def _lane(self, task: Task, confidence: np.ndarray | None) -> Lane:
        config = self.config
        train, held_out = examples_of(config, task, self.method, confidence, self.items)
        return Lane(
            seed=task.seed,
            train=train,
            held_out=held_out,
            test=task.test,
            epochs=config.epochs,
            learning_rate=config.lr,
            weight_decay=config.weight_decay,
            prior=None if config.no_prior else config.prior * config.prior_factor,
            options=config.options,
            offset=task.offset,
            scale=task.scale,
            # Noise on each of a category's many zeros would swamp its single one.
            noise_factor=config.dataset.is_number if config.has_own_data else 1.0,
        )

    def _recipe(self) -> Recipe:
        names = ("loss", "schedule", "averaging", "shift", "flip", "input_noise", "precision")
        sides = self.tasks[0].drawn.shape[1]
        # Ordered pairs always share a pass: separate ones would erase the gap between their sides.
        random_order = self.method.data == "confdiff" and not self.config.sort_pairs
        return Recipe(
            # The batch size counts pairs, so single items come twice as many at a time.
            batch_size=(self.config.batch_size or 0) * 2 // sides,
            separate_passes=self.config.preset == "release" and random_order,
            **{name: getattr(self.config, name) for name in names},
        )

    def _train(self, lanes: list[Lane], workspace: Workspace, stage: str) -> Trained:
        title = self.method.name if stage == "method" else f"{self.method.name} ({stage})"
        tested = _LAST_EPOCHS if workspace.only_result and not self._keeps_an_epoch(lanes) else None
        options: dict[str, Any] = {"saving": workspace.stage(stage), "tested_epochs": tested}
        options["on_epoch"] = functools.partial(workspace.on_epoch, stage)
        return workspace.train(self.method, self._recipe(), lanes, title, **options)

    def _keeps_an_epoch(self, lanes: list[Lane]) -> bool:
        return lanes[0].held_out is not None or self.config.schedule == "cosine"

    def _train_and_assess(
        self, lanes: list[Lane], workspace: Workspace, figures: dict[str, list[Any]]
    ) -> tuple[Trained, list[Quality]]:
        """Follows the estimator's decisions on the scale, the start and the level."""
        config, prior, stages = self.config, lanes[0].prior, {}

        def fit(tried: Sequence[Adjustment], stage: str) -> list[HeldOutScores]:
            adjusted = list(map(seed_figures.adjusted, lanes, tried))
            stages[stage] = self._train(adjusted, workspace, stage)
            return seed_figures.held_out_scores(config, self.tasks, adjusted, stages[stage])

        decisions = decide(fit, len(lanes), prior=prior, rescale=config.rescale)
        if config.rescale:
            figures["shrinkage"] = [each.adjustment.shrinkage for each in decisions]
        if any(stage.startswith("start") for stage in stages):
            figures["start"] = [each.adjustment.start for each in decisions]
        qualities = [assess(each.held_out, prior) for each in decisions]
        if prior is not None:  # The final fit would repeat this one.
            return stages["method"], qualities
        final = [
            seed_figures.adjusted(lane, each.adjustment)._replace(prior=each.prior)
            for lane, each in zip(lanes, decisions, strict=True)
        ]
        trained = self._train(final, workspace, "anchored" if config.anchors else "final")
        return trained, qualities

    def _test(self, lanes: list[Lane], trained: Trained) -> tuple[Accuracy, dict[str, list[Any]]]:
        """The paper averages the last ten epochs. A schedule reports the epoch that it keeps."""
        history = trained.history
        names = ("test_recall", "held_out_loss", "test_accuracy")
        curves: dict[str, np.ndarray] = {name: history[name] for name in names if name in history}
        if self._keeps_an_epoch(lanes):
            kept = (trained.kept.epoch - 1, np.arange(self.config.seeds))
            figures = {name: curve[kept].tolist() for name, curve in curves.items()}
            figures["kept_epoch"] = trained.kept.epoch.tolist()
        else:
            figures = {name: each[-_LAST_EPOCHS:].mean(0).tolist() for name, each in curves.items()}
            figures["last_epoch_accuracy"] = history["test_accuracy"][-1].tolist()
        if self.tasks[0].logits is not None:
            figures["excess_risk"] = seed_figures.excess_risks(self.tasks, trained)
        return Accuracy.of(figures.pop("test_accuracy")), figures


def expected_flops(
    config: Config,
    item_shape: tuple[int, ...],
    split: tuple[int, int],
    *,
    with_labeller: bool = True,
) -> float:
    """Counts a resolved config's operations. `split` is the numbers of training and test rows."""
    method, (training_rows, test_rows) = presets.method_of(config), split
    fits = 1 + config.rescale + bool(config.no_prior and config.held_out)
    if config.tune:
        fits += len(tuning.grid(config, method)) * (tuning.FOLDS - 1)
    drawn = 2 * (config.pairs or 0) * config.pair_share
    tested = min(test_rows, config.test_items or test_rows)
    # Scoring an item is a third of the work of training on it.
    passes = (config.epochs or 0) * (fits * drawn + tested / 3)
    if with_labeller and method.uses_labeller:
        labelled = min(training_rows, config.labeller_items or training_rows)
        passes += (config.labeller_epochs or 0) * labelled
    return config.seeds * passes * cost_of(presets.model_of(config), item_shape).flops
