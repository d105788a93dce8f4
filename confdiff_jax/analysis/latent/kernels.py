"""The Gaussian process's kernels, each as a finite set of basis functions.

Each set is scaled so that, with standard normal coefficients, an item's variance is about 1.
"""

import dataclasses
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import linalg, sparse

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.features import Features
from confdiff_jax.analysis.latent.effects import MINOR, USUAL, Effect
from confdiff_jax.analysis.latent.landmarks import landmarks_for, squared_distances

DENSE = -1
"""The `source` of a kernel on the dense features. Any other is a position in `Features.blocks`."""

_MOST_BASIS_VALUES, _FEWEST_FUNCTIONS = 150_000_000, 150  # The basis is in memory twice.
_MOST_LINEAR_INPUTS = 300  # Beyond that, the widest radial kernel stands in for the linear one.
_SMALLEST_EIGENVALUE = 1e-5  # As a share of the largest.
_TOPICS, _TEXTS_PER_TOPIC, _COMPONENTS = 40, 4, 32
_VALUES_AT_ONCE = 2_000_000
_ENTRIES_PER_PAIR_OF_ITEMS = 3  # Texts with more are quicker to solve within the items' span.


class _Radial(NamedTuple):
    """The radial kernels on one source of features.

    Attributes:
        widths: each kernel's decay rate, in units of one over the mean squared distance between
            items, and the number of its eigenvectors to keep.
    """

    widths: dict[float, int]
    landmarks: int
    expected_variance: float


_RADIAL = {
    "table": _Radial({0.5: 200, 2.0: 500, 6.0: 500}, 1_000, USUAL),
    "pixels": _Radial({1.0: 100}, 1_000, MINOR),
    "topics": _Radial({1.0: 150}, 400, MINOR),
    "style": _Radial({0.5: 40}, 200, MINOR),
    "length": _Radial({1.0: 10}, 100, MINOR),
}


@dataclasses.dataclass(frozen=True, eq=False)
class Term:
    """A function of one source of features: inputs @ `weights` − `mean`.

    With `landmarks`, the inputs are the item's similarities to them, exp(−rate · squared distance),
    for each of the `rates`. Otherwise they are the features themselves. With a `projection`, the
    features are first multiplied by it and scaled to length 1.
    """

    source: int
    weights: np.ndarray
    mean: np.ndarray
    landmarks: np.ndarray | None = None
    rates: np.ndarray | None = None
    projection: np.ndarray | None = None

    def __call__(self, features: Features) -> np.ndarray:
        """Returns the term's value for each item."""
        values = _values(features, self.source, self.projection)
        if self.landmarks is None or self.rates is None:
            return values @ self.weights - self.mean
        weights = np.split(self.weights, len(self.rates))
        result = np.zeros((len(values), *self.weights.shape[1:]), self.weights.dtype)
        for rows in _chunks(len(values), len(self.landmarks)):
            distances = squared_distances(values[rows], self.landmarks)
            for rate, weights_at_rate in zip(self.rates, weights, strict=True):
                result[rows] += (
                    np.exp(-rate * distances).astype(weights_at_rate.dtype, copy=False)
                    @ weights_at_rate
                )
        return result - self.mean

    def plus(self, other: Self) -> Self:
        """Returns the sum of two terms with the same landmarks, so distances are computed once."""
        assert self.rates is not None and other.rates is not None
        return dataclasses.replace(
            self,
            weights=np.concatenate([self.weights, other.weights]),
            mean=self.mean + other.mean,
            rates=np.concatenate([self.rates, other.rates]),
        )


class Kernel(Effect):
    """An effect of the features, which can be applied to new items as a `term`.

    For a radial kernel, `functions.weights` has a column for each basis function. For a linear one,
    the basis functions are the features, and it is a single scale factor.
    """

    def __init__(
        self, functions: Term, values: Any, expected_variance: float, span: "_Span | None" = None
    ) -> None:
        super().__init__(values, expected_variance)
        self.functions, self.span = functions, span

    def term(self, coefficients: np.ndarray) -> Term:
        """Returns the weighted sum of the basis functions, or one for each column, as a term."""
        functions = self.functions
        is_linear = functions.landmarks is None
        if self.span:
            coefficients = self.span.features.T @ (self.span.mixtures @ np.float32(coefficients))
        weights = (
            functions.weights * coefficients if is_linear else functions.weights @ coefficients
        )
        mean = np.asarray(np.sum(functions.mean * coefficients.T, axis=-1))
        return dataclasses.replace(functions, weights=weights, mean=mean)


class _Span(NamedTuple):
    """A linear kernel's basis within the span of the items, for few items with many features.

    Attributes:
        values: the basis functions at the items.
        mixtures: each function's weights are this mixture of the items' `features`.
    """

    values: np.ndarray
    features: Any
    mixtures: np.ndarray

    @classmethod
    def of(cls, features: Any) -> Self:
        by_column = features.tocsc()
        parts = (by_column[:, some].toarray() for some in _chunks(*features.shape[::-1]))
        sizes, vectors = linalg.eigh(sum(part @ part.T for part in parts))
        kept = sizes > _SMALLEST_EIGENVALUE * sizes[-1]
        mixtures = vectors[:, kept] / np.sqrt(sizes[kept])
        return cls(mixtures * sizes[kept], features, mixtures)


def kernels_for(features: Features, rng: np.random.Generator) -> list[Kernel]:
    """Returns a linear and three radial kernels for dense features, and those of each block."""
    kernels: list[Kernel] = []
    budget = _MOST_BASIS_VALUES // len(features)
    if inputs := int(np.prod(features.dense.shape[1:])):
        if budget < _FEWEST_FUNCTIONS:
            raise InputError(
                f"A Gaussian process on {len(features):,} items would not fit in memory: its limit "
                f"is {_MOST_BASIS_VALUES // _FEWEST_FUNCTIONS:,}. Use the model 'mlp'."
            )
        if inputs <= min(_MOST_LINEAR_INPUTS, budget / 2):
            kernels += _linear(features, DENSE, USUAL)
            budget -= inputs
        kernels += _radial(features, DENSE, _RADIAL["table"], budget, rng)
    for source, block in enumerate(features.blocks):
        if block.kind == "pretrained":
            kernels += _of_a_layer(features, source, budget, rng)
        elif block.kind in _RADIAL:
            kernels += _radial(features, source, _RADIAL[block.kind], budget, rng)
        else:
            kernels += _linear(features, source, 3 * MINOR)
        if block.kind == "characters":
            kernels += _topics(features, source, budget, rng)
    return kernels


def principal_components(features: Features, seed: int) -> np.ndarray:
    """Returns `(items, few)` the features' leading components, with a total variance of about 1."""
    from sklearn.utils.extmath import randomized_svd

    sources = [block.values for block in features.blocks if block.kind != "characters"]
    parts = [np.empty((len(features), 0))]
    values: Any
    for values in [features.flat(), *sources]:
        if min(values.shape) > _COMPONENTS:
            left, sizes, _ = randomized_svd(values, _COMPONENTS, n_iter=2, random_state=seed)
            values = left * sizes
        centred = values.toarray() if sparse.issparse(values) else values
        centred = centred - centred.mean(axis=0)
        if spread := np.sqrt(np.sum(centred**2) / len(centred)):
            parts.append(centred / spread)
    return np.hstack(parts) / np.sqrt(max(len(parts) - 1, 1))


def _of_a_layer(
    features: Features, source: int, budget: int, rng: np.random.Generator
) -> list[Kernel]:
    """Returns a radial kernel on one of an encoder's layers, which share a size and a variance."""
    block = features.blocks[source]
    layers = sum((each.column, each.kind) == (block.column, block.kind) for each in features.blocks)
    radial = _Radial({1.0: 800 // layers}, max(400, 1_000 // layers), 4 * MINOR / layers)
    return _radial(features, source, radial, budget, rng)


def _topics(features: Features, source: int, budget: int, rng: np.random.Generator) -> list[Kernel]:
    """Returns a radial kernel on a text's topics, from latent semantic analysis.

    Two texts can then be similar without sharing their rare terms. A topic is a mixture of texts,
    and is saved, so there are far too few of them to be solved for the texts.
    """
    from sklearn.utils.extmath import randomized_svd

    values = features.blocks[source].values
    # A text with many copies would be a topic by itself.
    distinct = np.sort(np.unique(values @ rng.random(values.shape[1]), return_index=True)[1])
    if (count := min(_TOPICS, len(distinct) // _TEXTS_PER_TOPIC, values.shape[1])) < 3:
        return []
    components = randomized_svd(
        values[distinct], count, n_iter=2, random_state=rng.integers(2**31)
    )[2]
    # The first component is common to all texts.
    projection = np.ascontiguousarray(components[1:].T)
    return _radial(features, source, _RADIAL["topics"], budget, rng, projection)


def _linear(features: Features, source: int, expected_variance: float) -> list[Kernel]:
    """Returns the linear kernel of a source, or no kernel if its features are constant."""
    values = _values(features, source)
    mean = values.mean(axis=0, dtype=np.float64)
    variance = (values * values).sum(dtype=np.float64) / len(features) - mean @ mean
    if variance < 1e-6:
        return []
    factor = np.asarray(variance**-0.5, np.float32)
    if not sparse.issparse(values):
        centre = (factor * mean).astype(np.float32)
        return [Kernel(Term(source, factor, centre), values * factor - centre, expected_variance)]
    # Centring would make a sparse matrix dense, and a constant cancels in differences anyway.
    values, term = values * factor, Term(source, factor, np.zeros(()))
    span = (
        _Span.of(values) if values.nnz > _ENTRIES_PER_PAIR_OF_ITEMS * len(features) ** 2 else None
    )
    return [Kernel(term, span.values if span else values, expected_variance, span)]


def _radial(
    features: Features,
    source: int,
    radial: _Radial,
    budget: int,
    rng: np.random.Generator,
    projection: np.ndarray | None = None,
) -> list[Kernel]:
    """Returns radial (RBF) kernels of at most `budget` functions, or none if few items differ.

    Nyström's method gives the basis: the kernel's leading eigenvectors among the landmarks.
    """
    widths, most_landmarks, expected_variance = radial
    share = min(1, budget / sum(widths.values()))
    chosen = rng.permutation(len(features))[: 2 * most_landmarks]
    points = _values(features.take(chosen), source, projection)
    if (landmarks := landmarks_for(points, most_landmarks, rng)) is None:
        return []
    mean_distance = 2 * points.var(axis=0, dtype=np.float64).sum()
    between, from_items = (squared_distances(each, landmarks) for each in (landmarks, points))
    kernels = []
    for sharpness, most_kept in widths.items():
        rate = sharpness / mean_distance
        similarity = np.exp(-rate * between).astype(np.float32)
        means = similarity.mean(axis=0)
        centred = similarity - means - means[:, None] + means.mean()
        values, vectors = linalg.eigh(centred, driver="evd", check_finite=False)
        kept = np.flatnonzero(values > _SMALLEST_EIGENVALUE * values[-1])[-int(share * most_kept) :]
        weights = vectors[:, kept] / np.sqrt(values[kept])
        weights -= weights.mean(axis=0)  # Removes what rounding left of the constant direction.
        at_items = np.exp(-rate * from_items).astype(np.float32) @ weights
        spread = np.sqrt(at_items.var(axis=0).sum())
        weights, mean = weights / spread, at_items.mean(axis=0) / spread
        term = Term(source, weights, mean, landmarks, np.array([rate]), projection)
        kernels.append(Kernel(term, term(features), expected_variance))
    return kernels


def _chunks(count: int, width: int) -> list[slice]:
    step = 1 + _VALUES_AT_ONCE // width
    return [slice(start, start + step) for start in range(0, count, step)]


def _values(features: Features, source: int, projection: np.ndarray | None = None) -> Any:
    values = features.flat() if source == DENSE else features.blocks[source].values
    if projection is None:
        return values
    projected = values @ projection
    return projected / np.maximum(np.linalg.norm(projected, axis=1, keepdims=True), 1e-9)
