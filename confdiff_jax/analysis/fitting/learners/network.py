"""The learner that trains a neural network with the fast recipe, all folds side by side."""

import dataclasses
import math
from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np
from flax import linen as nn

from confdiff_jax import pairs
from confdiff_jax.analysis.features import Features
from confdiff_jax.analysis.fitting.learners.learner import Fold, Learned, Training
from confdiff_jax.analysis.fitting.learners.network_scoring import NetworkScorer
from confdiff_jax.analysis.fitting.learners.network_stages import Stage, resumed
from confdiff_jax.analysis.fitting.settings import Settings
from confdiff_jax.judgments import Judgments
from confdiff_jax.pairs import Examples
from confdiff_jax.training import fast
from confdiff_jax.training.loop import Saving, Trained, train
from confdiff_jax.training.method import Method
from confdiff_jax.training.recipe import Lane

_MOST_WATCHED_PAIRS = 20_000
_MOST_LABEL_WEIGHT = 10.0
_LEAST_PATIENCE, _PATIENCE_SHARE = 5, 0.15
_LATE_SHARE_OF_THE_FALL = 0.1


@dataclasses.dataclass
class Network:
    """A setting of None takes the fast recipe's value for this many `pairs`.

    The held-out fit returns its best epoch as `tuning`, and the final fit stops after that epoch.
    With a folder for `checkpoints`, a fit that was cut short carries on where it stopped.
    """

    name: str
    module: nn.Module
    method: Method
    seed: int
    pairs: int
    settings: Settings
    checkpoints: Path | None = None
    description = "a neural network"
    is_network = True

    def fit(self, features: Features, folds: Sequence[Fold], tuning: int | None = None) -> Learned:
        features = features.for_network()
        family = fast.recipe_for(self.module, features.dense.shape[1:])
        lanes = [self._lane(features, fold, family) for fold in folds]
        is_final = folds[0].held_out is None
        patience = max(_LEAST_PATIENCE, math.ceil(_PATIENCE_SHARE * lanes[0].epochs))
        stage = Stage(
            model=self.module,
            method=self.method,
            recipe=family.for_engine(self.settings.batch_size),
            items=features.dense,
            lanes=lanes,
            stop_after=tuning if is_final else None,
            patience=None if is_final else patience,
        )
        title = ("final fit" if is_final else "held-out fit") if self.settings.verbose else None
        if self.checkpoints is None:
            return self._train(stage, title, None)
        return resumed(stage, self.checkpoints, title, self._train)

    def _train(self, stage: Stage, title: str | None, saving: Saving | None) -> Learned:
        lanes = stage.lanes
        epochs, is_final = lanes[0].epochs, lanes[0].held_out is None
        trained = train(**vars(stage), saving=saving, title=title)
        kept_epoch, epochs_run = int(np.median(trained.kept.epoch)), len(trained.history["risk"])
        is_cut_short = not is_final and kept_epoch == epochs
        is_improving = is_cut_short and _is_still_falling(trained.history["held_out_loss"])
        training = Training(epochs, kept_epoch, trained.seconds / epochs_run, is_improving)
        scorers = [self._last_scorer(stage, trained, number) for number in range(len(lanes))]
        return Learned(scorers, kept_epoch, training)

    def _last_scorer(self, stage: Stage, trained: Trained, number: int) -> NetworkScorer:
        """Returns a lane's model after its last epoch.

        Its best epoch was chosen on the pairs that it is measured on, and so would flatter it.
        """
        lane, epochs_run = stage.lanes[number], len(trained.history["risk"])
        variables = jax.tree.map(lambda a: a[number], trained.last_variables)
        scorer = NetworkScorer(self.module, variables, float(trained.kept.threshold[number]))
        if self.method.finalize is None or trained.kept.epoch[number] == epochs_run:
            return scorer
        some = lane.train.take(slice(_MOST_WATCHED_PAIRS))
        items = Features(stage.items[some.rows.ravel()], offset=lane.offset, scale=lane.scale)
        scores = scorer.score(items).reshape(-1, 2) + scorer.threshold
        threshold = float(self.method.finalize(tuple(scores.T), some, lane.prior))
        return dataclasses.replace(scorer, threshold=threshold)

    def _lane(self, features: Features, fold: Fold, family: fast.FastRecipe) -> Lane:
        settings, decay, held_out = self.settings, self.settings.weight_decay, None
        if fold.held_out is not None:
            held_out = self._padded(_examples(fold.held_out.take(slice(_MOST_WATCHED_PAIRS))))
        examples = _examples(fold.train)
        if fold.labels is not None and (count := len(fold.labels.rows)):
            # Labels are few, so they are weighted up towards a tenth of the data, within a limit.
            weight = np.full(count, np.clip(0.1 * examples.size / count, 1, _MOST_LABEL_WEIGHT))
            rows = np.stack([fold.labels.rows] * 2, axis=1)
            labelled = Examples.of(rows, fold.labels.values, weight, anchor=True)
            examples = pairs.concatenate([examples, labelled])
        return Lane(
            seed=self.seed,
            train=self._padded(examples),
            held_out=held_out,
            epochs=settings.epochs or family.epochs(self.pairs),
            learning_rate=settings.learning_rate or family.lr,
            weight_decay=family.weight_decay if decay is None else decay,
            # Training on picks ends by cutting the scores at the prior, so it needs one.
            prior=0.5 if fold.prior is None and fold.train.kind == "picks" else fold.prior,
            start=fold.start,
            options=self.method.options_with({}),
            offset=np.asarray(features.offset),
            scale=np.asarray(features.scale),
            # Noise on each of a category's many zeros would swamp its single one.
            noise_factor=1.0 if features.is_category is None else ~features.is_category,
        )

    def _padded(self, examples: Examples) -> Examples:
        """Pads to whole batches, so that folds of about the same size share a compilation."""
        batch_size = self.settings.batch_size or fast.BATCH_SIZE
        return examples.padded(examples.size + -examples.size % batch_size)


def _examples(answers: Judgments) -> Examples:
    return Examples.of(answers.rows, answers.answer, answers.weight)


def _is_still_falling(losses: np.ndarray) -> bool:
    """Returns whether the lanes' loss fell in every epoch of the second half, and not slightly."""
    losses = losses.mean(axis=1)
    late = losses[(len(losses) - 1) // 2 :]
    late_fall, whole_fall = late[0] - late[-1], losses[0] - losses[-1]
    return bool(np.all(np.diff(late) < 0) and late_fall >= _LATE_SHARE_OF_THE_FALL * whole_fall)
