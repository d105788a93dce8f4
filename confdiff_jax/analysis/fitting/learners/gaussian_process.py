"""The latent model's own score, a Gaussian process, as a scorer of new items."""

import dataclasses
import functools
import itertools
from typing import ClassVar, Self

import numpy as np

from confdiff_jax.analysis.features import Features
from confdiff_jax.analysis.fitting.learners.learner import Arrays, Fold, prefixed, unprefixed
from confdiff_jax.analysis.latent.effects import Effect, Intercept, ItemEffects
from confdiff_jax.analysis.latent.kernels import DENSE, Term
from confdiff_jax.analysis.latent.likelihoods import moderation_factor
from confdiff_jax.analysis.latent.model import LatentModel
from confdiff_jax.analysis.latent.posterior import Hessian

_MOST_DRAWS, _ITEMS_PER_DRAW = 16, 4


@dataclasses.dataclass(frozen=True, eq=False)
class ProcessScorer:
    """A term for each source of features, and an intercept.

    If `intercept` is a vector, it gives as many scores for each item.
    """

    terms: tuple[Term, ...]
    intercept: np.ndarray
    kind: ClassVar[str] = "gp"
    description = "a Gaussian process"

    @classmethod
    def of(cls, features: Features, fold: Fold, seed: int) -> Self:
        """Returns the posterior mean of a new item's score."""
        model = fold.latent()
        unknown = model.posterior.variance_of(ItemEffects) * model.as_probabilities
        factor = moderation_factor(unknown)  # Averaging over the item effect flattens the sigmoid.
        return cls._of(model, {effect: factor * c for effect, c in model.for_new_items().items()})

    @classmethod
    def of_errors(cls, model: LatentModel, distinct_items: int, seed: int) -> Self:
        """Returns posterior draws of that mean's error, apart from the item effect.

        A draw's weights are a mixture of the items' features, so as many draws as items could be
        solved for them.
        """
        count = min(_MOST_DRAWS, max(1, distinct_items // _ITEMS_PER_DRAW))
        draws = Hessian(model.posterior).draws(count, np.random.default_rng(seed))
        return cls._of(model, model.posterior.split(draws))

    @classmethod
    def _of(cls, model: LatentModel, coefficients: dict[Effect, np.ndarray]) -> Self:
        kernels = model.prior.kernels
        (intercept,) = (c[0] for effect, c in coefficients.items() if isinstance(effect, Intercept))
        if not model.as_probabilities:  # Only gaps are known, so the scores are centred.
            means = (kernel.values.mean(axis=0) @ coefficients[kernel] for kernel in kernels)
            intercept = 0 * intercept - sum(means)
        terms = [kernel.term(coefficients[kernel]) for kernel in kernels]
        radial = [term for term in terms if term.source == DENSE and term.rates is not None]
        others = [term for term in terms if term not in radial]
        merged = [functools.reduce(Term.plus, radial)] if radial else []
        return cls((*merged, *others), np.asarray(intercept, float))

    def score(self, features: Features) -> np.ndarray:
        start = np.zeros((len(features), *self.intercept.shape)) + self.intercept
        return sum((term(features) for term in self.terms), start)

    def to_arrays(self) -> Arrays:
        arrays = {"intercept": self.intercept}
        for number, term in enumerate(self.terms):
            fields = {name: np.asarray(v) for name, v in vars(term).items() if v is not None}
            arrays |= prefixed(str(number), fields)
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        saved = itertools.takewhile(bool, (unprefixed(str(n), arrays) for n in itertools.count()))
        terms = tuple(Term(int(fields.pop("source")), **fields) for fields in saved)
        return cls(terms, arrays["intercept"])
