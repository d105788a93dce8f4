"""The learner that trains a neural network with the fast recipe, all folds side by side.

It trains in stages: the held-out fits, and the final one. A stage is stored under a hash of all
that decides its outcome, so it is never taken for another. `HASH/` has the checkpoints of a stage
in training, and `HASH.npz` the outcome of a finished one.
"""

import dataclasses
import hashlib
import math
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np
from flax import linen as nn

from confdiff_jax import pairs
from confdiff_jax._support import files
from confdiff_jax._support.progress import notice
from confdiff_jax._support.version import version
from confdiff_jax.analysis.features import Features
from confdiff_jax.analysis.fitting.learners.learner import Fold, Learned, prefixed, unprefixed
from confdiff_jax.analysis.fitting.learners.network_scoring import NetworkScorer
from confdiff_jax.analysis.fitting.settings import Settings
from confdiff_jax.judgments import Judgments
from confdiff_jax.pairs import Examples
from confdiff_jax.training import fast, network
from confdiff_jax.training.loop import Saving, Trained, train
from confdiff_jax.training.method import Method
from confdiff_jax.training.plugins import source_digest
from confdiff_jax.training.recipe import Lane, Recipe

_VERSION = 1  # Of a stored stage.
_MOST_WATCHED_PAIRS = 20_000
_MOST_LABEL_WEIGHT = 10.0
_LEAST_PATIENCE, _PATIENCE_SHARE = 5, 0.15
_LATE_SHARE_OF_THE_FALL = 0.1


@dataclasses.dataclass
class Network:
    """A setting of None takes the fast recipe's value for this many `pairs`.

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

    def fit(self, features: Features, folds: Sequence[Fold], kept_epoch: int = 0) -> Learned:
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
            stop_after=kept_epoch if is_final else None,
            patience=None if is_final else patience,
        )
        title = ("final fit" if is_final else "held-out fit") if self.settings.verbose else None
        return stage.resumed(self.checkpoints, title) if self.checkpoints else stage.trained(title)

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


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Stage:
    """The arguments of one call of `training.loop.train` that decide its outcome."""

    model: nn.Module
    method: Method
    recipe: Recipe
    items: np.ndarray
    lanes: Sequence[Lane]
    stop_after: int | None
    patience: int | None

    def key(self) -> str:
        """Returns a hash of every field, of this package's version, and of any user's code."""
        method, (leaves, structure) = self.method, jax.tree.flatten(list(self.lanes))
        settings = (
            (_VERSION, version()),
            (method.name, method.version, source_digest(*method.functions)),
            _describe(self.model, self.items.shape[1:]),
            (self.recipe, self.stop_after, self.patience, str(structure)),
        )
        digest = hashlib.sha256(repr(settings).encode())
        for array in map(np.ascontiguousarray, (self.items, *leaves)):
            digest.update(f"{array.dtype}{array.shape}".encode())
            digest.update(array.data)
        return digest.hexdigest()[:20]

    def trained(self, title: str | None, saving: Saving | None = None) -> Learned:
        trained, epochs = train(**vars(self), saving=saving, title=title), self.lanes[0].epochs
        kept_epoch, epochs_run = int(np.median(trained.kept.epoch)), len(trained.history["risk"])
        is_cut_short = self.lanes[0].held_out is not None and kept_epoch == epochs
        is_improving = is_cut_short and _is_still_falling(trained.history["held_out_loss"])
        scorers = [self._last_scorer(trained, number) for number in range(len(self.lanes))]
        return Learned(scorers, epochs, kept_epoch, trained.seconds / epochs_run, is_improving)

    def resumed(self, folder: Path, title: str | None) -> Learned:
        """Returns the stored outcome, or else trains from the last checkpoint and stores it."""
        checkpoints = folder / self.key()
        outcome = checkpoints.with_suffix(".npz")
        if outcome.exists():
            try:
                learned = read(outcome, self.model, self.items.shape[1:])
            except Exception as error:  # A damaged file raises many kinds.
                notice(f"{outcome} is unusable, so its stage is trained again: {error!s:.300}")
            else:
                if title:
                    notice(f"{title}: finished before the interruption, so not repeated.")
                return learned
        # The outcome is stored without Orbax, so a short fit never has to import that.
        learned = self.trained(title, Saving(checkpoints, at_end=False))
        write(outcome, learned)
        shutil.rmtree(checkpoints, ignore_errors=True)
        return learned

    def _last_scorer(self, trained: Trained, number: int) -> NetworkScorer:
        """Returns a lane's model after its last epoch.

        Its best epoch was chosen on the pairs that it is measured on, and so would flatter it.
        """
        lane, epochs_run = self.lanes[number], len(trained.history["risk"])
        variables = jax.tree.map(lambda a: a[number], trained.last_variables)
        scorer = NetworkScorer(self.model, variables, float(trained.kept.threshold[number]))
        if self.method.finalize is None or trained.kept.epoch[number] == epochs_run:
            return scorer
        some = lane.train.take(slice(_MOST_WATCHED_PAIRS))
        items = Features(self.items[some.rows.ravel()], offset=lane.offset, scale=lane.scale)
        scores = scorer.score(items).reshape(-1, 2) + scorer.threshold
        threshold = float(self.method.finalize(tuple(scores.T), some, lane.prior))
        return dataclasses.replace(scorer, threshold=threshold)


def write(path: Path, learned: Learned) -> None:
    """Stores a finished stage as plain arrays. The archive has a checksum for each."""
    arrays = {"version": _VERSION, "lanes": len(learned.scorers), **learned._asdict()}
    for lane, scorer in enumerate(arrays.pop("scorers")):
        arrays |= prefixed(str(lane), scorer.to_arrays())
    with files.atomic_path(path) as partial, partial.open("wb") as file:
        np.savez(file, **arrays)


def read(path: Path, module: nn.Module, item_shape: tuple[int, ...]) -> Learned:
    """Reads what `write` stored."""
    with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
        arrays = dict(archive)
    if arrays["version"] != _VERSION:
        raise ValueError(f"it has format version {arrays['version']}, not {_VERSION}")
    scorers = [
        NetworkScorer.from_arrays(unprefixed(str(lane), arrays), module, item_shape)
        for lane in range(int(arrays["lanes"]))
    ]
    return Learned(scorers, *(arrays[name].item() for name in Learned._fields[1:]))


def _describe(module: nn.Module, item_shape: tuple[int, ...]) -> str:
    """Returns text that changes whenever the module comes to compute something else."""
    if type(module).__module__.startswith("confdiff_jax."):
        return re.sub(r" at 0x\w+", "", repr(module))

    # A user's module may take code and constants from anywhere, and its program shows them all.
    def both_modes(key: jax.Array, x: jax.Array) -> tuple[object, ...]:
        variables = network.initial_variables(module, key, item_shape)
        return tuple(network.apply(module, variables, x, key=each) for each in (key, None))

    x = jax.ShapeDtypeStruct((2, *item_shape), np.float32)
    program = jax.jit(both_modes).lower(jax.random.key(0), x).as_text()
    return f"{source_digest(type(module))} {program}"


def _examples(answers: Judgments) -> Examples:
    return Examples.of(answers.rows, answers.answer, answers.weight)


def _is_still_falling(losses: np.ndarray) -> bool:
    """Returns whether the lanes' loss fell in every epoch of the second half, and not slightly."""
    losses = losses.mean(axis=1)
    late = losses[(len(losses) - 1) // 2 :]
    late_fall, whole_fall = late[0] - late[-1], losses[0] - losses[-1]
    return bool(np.all(np.diff(late) < 0) and late_fall >= _LATE_SHARE_OF_THE_FALL * whole_fall)
