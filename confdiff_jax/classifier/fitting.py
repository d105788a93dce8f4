"""Fitting users' pairs: hold items out to stop and to assess, then train on everything."""

import dataclasses
from typing import Any, NamedTuple

import jax
import numpy as np
from flax import linen as nn

from confdiff_jax import pairs as pair_tools
from confdiff_jax.classifier import folds, starts, verdict
from confdiff_jax.classifier.assessment import Evidence, held_out_shrinkage
from confdiff_jax.classifier.preparation import Preparation
from confdiff_jax.classifier.verdict import Verdict
from confdiff_jax.errors import InputError
from confdiff_jax.pairs import Examples
from confdiff_jax.training import fast
from confdiff_jax.training.loop import Trained, train
from confdiff_jax.training.method import Method
from confdiff_jax.training.recipe import Lane, Recipe

FOLDS = 5
# Beyond either size, one held-out part is evidence enough, and five fits would take long.
_MOST_ITEMS_TO_CROSS_FIT, _MOST_PAIRS_TO_CROSS_FIT = 10_000, 100_000
_MOST_WATCHED_PAIRS = 20_000
_SMALLEST_IMAGE_TO_SHIFT = 16
_MOST_ANCHOR_WEIGHT = 10.0


class Problem(NamedTuple):
    """What to learn from.

    Attributes:
        items: the prepared items, with any anchors' own rows at the end.
        identity: for each of those rows, a number for the item itself.
        context, telling: as in `Grouping`.
        swap_sides: train on the pairs with their sides in random order.
        start: the logit that training starts from.
    """

    items: np.ndarray
    identity: np.ndarray
    pairs: Examples
    anchors: Examples | None
    context: tuple[str, ...]
    telling: np.ndarray
    preparation: Preparation
    swap_sides: bool = False
    start: float = 0.0


class Pilot(NamedTuple):
    """The models that were trained with items held out.

    Attributes:
        evidence: held-out scores of the pairs at `positions`, or None if there are none.
    """

    history: dict[str, np.ndarray]
    kept_epoch: int
    evidence: Evidence | None
    positions: np.ndarray


class Fit(NamedTuple):
    """The final model, and the verdict on its pilot."""

    variables: Any
    threshold: float
    seconds_per_epoch: float
    shrinkage: float
    pilot: Pilot
    verdict: Verdict


@dataclasses.dataclass(frozen=True, kw_only=True)
class Fitter:
    """The estimator's settings, resolved. None takes the fast recipe's value."""

    model: nn.Module
    method: Method
    prior: float | None
    epochs: int | None
    batch_size: int | None
    learning_rate: float | None
    weight_decay: float | None
    rescale: bool
    seed: int
    verbose: bool

    def fit(self, problem: Problem) -> Fit:
        """Trains on folds of the items, and judges those models before training the final one."""
        owner = self._owners(problem)
        pilot, shrinkage = self._cross_fit(problem, owner), 1.0
        if self.rescale and pilot.evidence:
            shrinkage = held_out_shrinkage(pilot.evidence, None if problem.context else self.prior)
            stretched = problem.pairs._replace(target=problem.pairs.target / np.float32(shrinkage))
            problem = problem._replace(pairs=stretched)
            pilot = self._cross_fit(problem, owner)
        seeks_level = self.prior is None and not problem.context
        if seeks_level and pilot.evidence and starts.is_unsettled(pilot.evidence):
            others = (self._cross_fit(problem._replace(start=s), owner) for s in starts.STARTS[1:])
            pilots = [pilot, *others]
            best = starts.best([each.evidence for each in pilots if each.evidence])
            problem, pilot = problem._replace(start=starts.STARTS[best]), pilots[best]
        signs = self.method.data == "signs"
        found = verdict.reach(pilot.evidence, self.prior, problem.context, signs=signs)

        # Given the level that was found, the final model agrees with the report.
        level = found.prior if seeks_level else self.prior
        lane = self._lane(problem, self._examples(problem))._replace(prior=level)
        final = self._train(problem, [lane], "final fit", stop_after=pilot.kept_epoch)
        kept = jax.tree.map(lambda array: array[0], final.kept)
        return Fit(
            kept.variables,
            float(kept.threshold),
            final.seconds / pilot.kept_epoch,
            shrinkage,
            pilot,
            found,
        )

    def _owners(self, problem: Problem) -> np.ndarray:
        """Returns for each row the lane that never trains on it, or -1."""
        rows = problem.identity[problem.pairs.rows]
        rng = np.random.default_rng(self.seed)
        fold = folds.fold_of_items(rows, problem.identity.max() + 1, FOLDS, rng)
        is_small = (
            len(np.unique(rows)) <= _MOST_ITEMS_TO_CROSS_FIT
            and len(rows) <= _MOST_PAIRS_TO_CROSS_FIT
        )
        # A fold with an item that is in every pair would leave nothing to train on.
        usable = [
            k for k in range(FOLDS) if (fold[rows] != k).all(axis=1).any() and k in fold[rows]
        ]
        if not usable:
            raise InputError("The pairs are too few, or cover too few items, to hold any out.")
        lane_of_fold = np.full(FOLDS, -1)
        chosen = usable if is_small else usable[:1]
        lane_of_fold[chosen] = range(len(chosen))
        return lane_of_fold[fold][problem.identity]

    def _cross_fit(self, problem: Problem, owner: np.ndarray) -> Pilot:
        """Trains each lane without its own items, then scores each item by its own lane."""
        examples, lanes = self._examples(problem), []
        for index in range(owner.max() + 1):
            # Any pair with a held-out item helps to choose the epoch.
            held = (owner[examples.rows] == index).any(axis=1)
            watched = np.random.default_rng(self.seed).permutation(np.flatnonzero(held))
            held_out = self._in_whole_batches(examples.take(watched[:_MOST_WATCHED_PAIRS]))
            lanes.append(self._lane(problem, examples.take(~held))._replace(held_out=held_out))
        trained = self._train(problem, lanes, "held-out fit")
        kept_epoch = int(np.median(trained.kept.epoch))

        first, second = owner[problem.pairs.rows].T
        # Each lane gives a context a level of its own, so two lanes' scores do not compare there.
        comparable = first == second if problem.context else second >= 0
        positions = np.flatnonzero((first >= 0) & comparable & problem.telling)
        if not len(positions):
            return Pilot(trained.history, kept_epoch, None, positions)
        pairs, anchors = problem.pairs.take(positions), problem.anchors
        paired = np.unique(pairs.rows)
        wanted = paired if anchors is None else np.union1d(paired, anchors.rows)
        scores = np.zeros(len(owner))
        by_lane = trained.score(np.broadcast_to(wanted, (len(lanes), len(wanted))))
        scores[wanted] = by_lane[np.maximum(owner[wanted], 0), np.arange(len(wanted))]

        labelled = None
        if anchors is not None:
            # Within a context, anchors are trained on, so only those held out can testify.
            unseen = anchors.take(owner[anchors.rows[:, 0]] >= 0) if problem.context else anchors
            labelled = (scores[unseen.rows[:, 0]], unseen.target) if unseen.size else None
        by_identity = pairs._replace(rows=problem.identity[pairs.rows])
        evidence = Evidence(by_identity, scores[pairs.rows], anchors=labelled)
        return Pilot(trained.history, kept_epoch, evidence, positions)

    def _examples(self, problem: Problem) -> Examples:
        """One level for all items comes from the prior. A level for each context needs anchors."""
        pairs, anchors = problem.pairs, problem.anchors
        if problem.swap_sides:
            swap = np.random.default_rng([self.seed, 1]).random(pairs.size) < 0.5
            pairs = pair_tools.swapped(pairs, swap)
        if anchors is None or not problem.context:
            return pairs
        # Anchors are few, so they count as a tenth of the data if a modest weight gets there.
        weight = np.clip(0.1 * pairs.size / anchors.size, 1, _MOST_ANCHOR_WEIGHT)
        return pair_tools.concatenate(
            [pairs, anchors._replace(weight=anchors.weight * np.float32(weight))]
        )

    def _lane(self, problem: Problem, examples: Examples) -> Lane:
        recipe, preparation = self._family(problem), problem.preparation
        return Lane(
            seed=self.seed,
            train=self._in_whole_batches(examples),
            epochs=self.epochs or recipe.epochs(problem.pairs.size),
            learning_rate=self.learning_rate or recipe.lr,
            weight_decay=recipe.weight_decay if self.weight_decay is None else self.weight_decay,
            prior=self.prior,
            start=problem.start,
            options=self.method.options_with({}),
            offset=np.asarray(preparation.offset),
            scale=np.asarray(preparation.scale),
        )

    def _in_whole_batches(self, examples: Examples) -> Examples:
        """Pads, so that folds of about the same size share a compilation."""
        return examples.padded(
            examples.size + -examples.size % (self.batch_size or fast.BATCH_SIZE)
        )

    def _train(self, problem: Problem, lanes: list[Lane], title: str, **options: Any) -> Trained:
        family, shape = self._family(problem), problem.items.shape[1:]
        is_large_image = len(shape) == 3 and min(shape[:2]) >= _SMALLEST_IMAGE_TO_SHIFT
        # No mirroring: it would change the meaning of a digit or of an X-ray.
        recipe = Recipe(
            batch_size=self.batch_size or fast.BATCH_SIZE,
            schedule="cosine",
            averaging=family.averaging,
            shift=family.shift if is_large_image else 0,
            input_noise=family.input_noise,
        )
        shown = title if self.verbose else None
        return train(self.model, self.method, recipe, problem.items, lanes, title=shown, **options)

    def _family(self, problem: Problem) -> fast.FastRecipe:
        return fast.recipe_for(self.model, problem.items.shape[1:])
