"""Deciding, from held-out scores, on rescaling, the initial logit and the prior.

The papers' experiments and the estimator both decide here. The caller supplies a function that fits
with items held out, and `decide` calls it for each option worth trying.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from confdiff_jax.held_out import level
from confdiff_jax.held_out.scores import HeldOutScores
from confdiff_jax.metrics import Estimate

# A network that starts at a probability of ½ can fit noise in both directions, and with rare
# positives its mean never falls to the true prior. So logits that suit a rare class are tried too.
_OTHER_STARTS = (-3.0, 3.0)
_LEAST_GAIN = 0.01  # The gain in R² that another start needs to replace the default, the safest.


class Adjustment(NamedTuple):
    """The two settings of a fit that are chosen on held-out scores.

    Attributes:
        shrinkage: the answers are divided by this.
        start: the logit that training starts from.
    """

    shrinkage: float = 1.0
    start: float = 0.0


class Decision(NamedTuple):
    """The adjustment and the prior for the final fit, and the held-out scores with them.

    `prior` is the given one, or else the estimate, so that the final model agrees with its report.
    """

    adjustment: Adjustment
    prior: float | None
    held_out: HeldOutScores | None


HeldOutFit = Callable[[Sequence[Adjustment], str], Sequence[HeldOutScores | None]]
"""Fits each data set with its adjustment, and returns its held-out scores.

The second argument names the stage, so that each stage can have its own checkpoints.
"""


def decide(
    fit: HeldOutFit,
    count: int,
    *,
    prior: float | None,
    rescale: bool,
    depends_on_start: bool = True,
    context: tuple[str, ...] = (),
) -> list[Decision]:
    """Returns a decision for each of `count` data sets of amounts.

    An experiment has a data set for each seed, and trains them side by side. Other starts are tried
    only if the learner `depends_on_start`, no prior is given, and the pairs fail to fix it.
    """
    adjustments = [Adjustment()] * count
    if rescale:
        adjustments = [
            Adjustment(level.shrinkage(scores, None if context else prior) if scores else 1.0)
            for scores in fit(adjustments, "scale")
        ]
    held_out = fit(adjustments, "method")
    if prior is not None or context:
        return [Decision(a, prior, scores) for a, scores in zip(adjustments, held_out, strict=True)]

    held_out = list(held_out)
    uncertain = [n for n, scores in enumerate(held_out) if scores and _level_is_open(scores)]
    if depends_on_start and uncertain:
        others = [
            fit([each._replace(start=start) for each in adjustments], f"start{start:+g}")
            for start in _OTHER_STARTS
        ]
        for n in uncertain:
            tried = [held_out[n], *(other[n] for other in others)]
            best = _best_start([scores.r_squared() for scores in tried if scores])
            adjustments[n] = adjustments[n]._replace(start=(0.0, *_OTHER_STARTS)[best])
            held_out[n] = tried[best]
    return [
        Decision(adjustment, _estimated_prior(scores), scores)
        for adjustment, scores in zip(adjustments, held_out, strict=True)
    ]


def _informative_sample(scores: HeldOutScores) -> HeldOutScores | None:
    """Returns the random pairs, if the model explains the answers at all."""
    return scores.drawn_at_random() if scores.r_squared().low > 0 else None


def _level_is_open(scores: HeldOutScores) -> bool:
    sample = _informative_sample(scores)
    return sample is None or level.is_open(level.prior_interval(sample))


def _estimated_prior(scores: HeldOutScores | None) -> float:
    if scores and (sample := _informative_sample(scores)):
        return level.estimated_prior(sample, level.prior_interval(sample))
    return scores.mean_probability if scores else 0.5


def _best_start(r_squared: Sequence[Estimate]) -> int:
    """Returns the position of the start with the best held-out R². The first is the default."""
    usual, *others = (each.value for each in r_squared)
    # The default start's R² counts only if it is significantly above 0.
    return int(np.argmax([(usual if r_squared[0].low > 0 else 0) + _LEAST_GAIN, *others]))
