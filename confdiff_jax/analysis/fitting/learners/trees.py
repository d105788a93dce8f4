"""Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006), and their blend with the GP.

Trees need a regression target for each item, which the Gaussian process (GP) supplies. For picks it
is the GP's score. For amounts it is the GP's score or probability, moved toward the value that best
fits the item's own pairs.

Every leaf holds several different items, and the trees are grown on rounded inputs. Leaves of
single items could be matched across trees by their values, and the thresholds would box each in.
"""

import dataclasses
import functools
from typing import ClassVar, Self

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr
from scipy.special import expit, logit

from confdiff_jax.analysis.features import Features
from confdiff_jax.analysis.fitting.learners.gaussian_process import ProcessScorer
from confdiff_jax.analysis.fitting.learners.learner import Arrays, Fold, prefixed, unprefixed
from confdiff_jax.analysis.latent.landmarks import SMALLEST_GROUP, rounded
from confdiff_jax.analysis.latent.model import LatentModel

# Folds only measure quality, and a report fits up to fifteen, so they get fewer trees.
_TREES, _TREES_IN_A_FOLD = 64, 24
_MOST_INPUTS_TRIED, _MOST_LEAVES = 48, 20_000
_INPUTS_FROM_BLOCKS = 300
_PROCESS_WEIGHT = 0.3  # The Gaussian process's probability counts as this many answers.
_CORRECTION = 2.0  # How far a tree's targets are moved against the errors of the trees before it.
_LEAST_PROBABILITY = 1e-3
_ROWS_AT_ONCE, _STEPS_BETWEEN_CHECKS = 2_000, 4


@dataclasses.dataclass(frozen=True, eq=False)
class Forest:
    """Trees as plain arrays, with all their nodes in one numbering.

    Attributes:
        roots: each tree's first node.
        children: `(nodes, 2)` where an item goes if its input is at most the threshold, or above
            it. A leaf has -1.
        split_input, threshold, value: for each node.
        block_inputs: which columns of the concatenated blocks are inputs, after the dense features.
        holds_probabilities: the values are probabilities, and not scores.
    """

    roots: np.ndarray
    children: np.ndarray
    split_input: np.ndarray
    threshold: np.ndarray
    value: np.ndarray
    block_inputs: np.ndarray
    holds_probabilities: np.ndarray
    kind: ClassVar[str] = "trees"
    description = "randomised trees"

    @staticmethod
    def of(features: Features, fold: Fold, seed: int) -> "Forest":
        """Returns a forest that is fitted to the items of the fold's answers."""
        model, count = fold.latent(), _TREES if fold.held_out is None else _TREES_IN_A_FOLD
        models = model, *model.models
        heard = [m.answers.rows[m.posterior.answers.likelihood.weight > 0] for m in models]
        rows = np.unique(np.concatenate(heard))
        targets = _targets(model)[rows]
        return _grow(features.take(rows), targets, model.as_probabilities, count, seed)

    def score(self, features: Features) -> np.ndarray:
        parts = features.in_parts(_ROWS_AT_ONCE)
        mean = np.concatenate([self._mean_leaf(_inputs(part, self.block_inputs)) for part in parts])
        if self.holds_probabilities:
            return logit(np.clip(mean, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))
        return mean

    def to_arrays(self) -> Arrays:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        forest = cls(**arrays)
        nodes = np.arange(len(forest.children))[:, None]
        if ((forest.children <= nodes) & (forest.children[:, :1] >= 0)).any():
            raise ValueError("a tree has a loop")
        return forest

    @functools.cached_property
    def _steps(self) -> tuple[np.ndarray, np.ndarray]:
        """The flattened children and the split inputs, such that a leaf leads to itself."""
        is_leaf, nodes = self.children[:, :1] < 0, np.arange(len(self.children))[:, None]
        return np.where(is_leaf, nodes, self.children).ravel(), self.split_input * ~is_leaf[:, 0]

    def _mean_leaf(self, inputs: np.ndarray) -> np.ndarray:
        """Returns each item's mean leaf value. All items descend all trees together."""
        count, width = inputs.shape
        values, (following, split_input) = inputs.ravel(), self._steps
        node = np.repeat(self.roots, count)
        item, total = np.tile(np.arange(count), len(self.roots)), np.zeros(count)
        while len(node):
            start = item * width
            for _ in range(_STEPS_BETWEEN_CHECKS):
                is_above = values[start + split_input[node]] > self.threshold[node]
                node = following[2 * node + is_above]
            is_leaf = following[2 * node] == node
            total += np.bincount(item[is_leaf], self.value[node[is_leaf]], count)
            node, item = node[~is_leaf], item[~is_leaf]
        return total / len(self.roots)


@dataclasses.dataclass(frozen=True, eq=False)
class Blend:
    """The two weights are equal and not tuned, so they cannot bias the held-out figures."""

    process: ProcessScorer
    forest: Forest
    kind: ClassVar[str] = "blend"
    description = "the average of a Gaussian process and randomised trees"

    @classmethod
    def of(cls, features: Features, fold: Fold, seed: int) -> Self:
        return cls(ProcessScorer.of(features, fold, seed), Forest.of(features, fold, seed))

    def score(self, features: Features) -> np.ndarray:
        both = np.stack([self.process.score(features), self.forest.score(features)])
        return logit(expit(both).mean(axis=0)) if self.forest.holds_probabilities else both.mean(0)

    def to_arrays(self) -> Arrays:
        return prefixed("gp", self.process.to_arrays()) | prefixed("trees", self.forest.to_arrays())

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        process = ProcessScorer.from_arrays(unprefixed("gp", arrays))
        return cls(process, Forest.from_arrays(unprefixed("trees", arrays)))


def _targets(model: LatentModel) -> np.ndarray:
    """Returns each item's regression target."""
    scores, observed = model.posterior.scores, model.posterior.answers
    if model.answers.kind == "picks":
        return scores - scores.mean()
    likelihood = observed.likelihood
    root = np.sqrt(likelihood.weight)
    gaps = sparse.diags_array(root) @ observed.design[:, : len(scores)]
    expected = likelihood.expected(observed.gaps(model.posterior.values), 0, likelihood.boldness)
    errors = root * (likelihood.answer - expected) / likelihood.boldness
    move = lsqr(gaps, errors, damp=_PROCESS_WEIGHT**0.5, atol=1e-3, btol=1e-3)[0]
    if model.as_probabilities:
        return np.clip(expit(scores) + move, 0, 1)
    return scores - scores.mean() + move / model.unit.factor


def _grow(
    features: Features, targets: np.ndarray, are_probabilities: bool, count: int, seed: int
) -> Forest:
    """Returns a forest of `count` trees that are fitted to the targets."""
    # Imported here, since a saved forest predicts without scikit-learn.
    from sklearn import config_context
    from sklearn.tree import ExtraTreeRegressor

    block_inputs = _most_informative(features, targets)
    inputs = _inputs(features, block_inputs)
    inputs, targets, copies = _merged(rounded(inputs, inputs.std(axis=0)), targets)
    grower = ExtraTreeRegressor(
        max_features=min(inputs.shape[1], _MOST_INPUTS_TRIED),
        min_samples_leaf=SMALLEST_GROUP + len(targets) // _MOST_LEAVES,
        random_state=np.random.RandomState(seed),
    )
    trees, by_column, errors = [], np.asfortranarray(inputs), np.zeros(len(targets))
    # For a few hundred items, scikit-learn's checks would take longer than the trees.
    with config_context(skip_parameter_validation=True):
        for grown in range(1, count + 1):
            # Leaves of several items blur the targets, which the later trees make up for.
            corrected = targets - _CORRECTION * errors
            trees.append(grower.fit(by_column, corrected, copies, check_input=False).tree_)
            errors += (trees[-1].predict(inputs).ravel() - targets - errors) / grown
    sizes = [tree.node_count for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    children = np.vstack([np.c_[tree.children_left, tree.children_right] for tree in trees])
    children = np.where(children < 0, -1, children + np.repeat(roots, sizes)[:, None])
    return Forest(
        roots,
        children.astype(np.int32),
        np.concatenate([tree.feature for tree in trees], dtype=np.int32),
        np.concatenate([tree.threshold for tree in trees]),
        np.concatenate([tree.value.ravel() for tree in trees], dtype=np.float32),
        block_inputs,
        np.asarray(are_probabilities),
    )


def _merged(inputs: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the distinct rows, their mean targets, and how many copies there were of each."""
    rows = np.ascontiguousarray(inputs).view(f"V{inputs[0].nbytes}").ravel()
    _, first, row, copies = np.unique(
        rows, return_index=True, return_inverse=True, return_counts=True
    )
    return inputs[first], np.bincount(row, targets) / copies, copies


def _most_informative(features: Features, targets: np.ndarray) -> np.ndarray:
    """Returns the blocks' columns that covary most with the targets, since all are too many."""
    covariances = _side_by_side(features).T @ (targets - targets.mean())
    return np.sort(np.argsort(-np.abs(covariances))[:_INPUTS_FROM_BLOCKS])


def _inputs(features: Features, block_inputs: np.ndarray) -> np.ndarray:
    if not features.blocks:
        return np.asarray(features.flat(), np.float32)
    chosen = _side_by_side(features)[:, block_inputs].toarray()
    return np.hstack([features.flat(), chosen], dtype=np.float32)


def _side_by_side(features: Features) -> sparse.csr_array:
    blocks = [sparse.csr_array(block.values) for block in features.blocks]
    return sparse.hstack(blocks, "csr") if blocks else sparse.csr_array((len(features), 0))
