"""How good a ranking is: whether it predicts answers, and how much of its order is settled."""

import math

import numpy as np
import pandas as pd
from scipy import sparse

from confdiff_jax._support.sample import Sample, quantile
from confdiff_jax.analysis.fitting.assessment.findings import Forecast, agreement_at
from confdiff_jax.analysis.fitting.ranking import SEED, RankingFit
from confdiff_jax.analysis.latent.effects import FeatureViews, ItemViews
from confdiff_jax.analysis.latent.model import LatentModel
from confdiff_jax.judgments import Judgments
from confdiff_jax.metrics import Estimate

_PARTS, _PAIRS_SAMPLED, _FEWEST_VIEWS = 10, 4_000, 20
_VALUES_DRAWN, _DRAWS = 2_000_000, (24, 400)
_TOSSES, _MOST_VALUES_TOSSED, _BY_CHANCE = 1_000, 5_000_000, 0.01


class Order:
    """What a ranking's posterior `draws` say of its order, over pairs that comparisons link.

    Attributes:
        in_order: the share of those pairs that are in the order that many judges would give.
        taste: the variance of a judge's own view of an item, over that of the true scores. It is
            None unless judges saw items again, since a view is otherwise just more noise.
    """

    def __init__(self, fit: RankingFit) -> None:
        self._answers, posterior, scores = fit.model.answers, fit.model.posterior, fit.scores
        count = _VALUES_DRAWN // max(len(self._answers), posterior.basis.width)
        self.draws = fit.draws(int(np.clip(count, *_DRAWS)), np.random.default_rng(SEED))
        first, second = _linked_pairs(fit.groups).T
        gaps, drawn = scores[second] - scores[first], self.draws[:, second] - self.draws[:, first]
        shares = np.mean(1 + np.sign(gaps * drawn), axis=1) / 2
        signal, error = np.mean(gaps**2) + 1e-12, np.mean((drawn - gaps) ** 2)
        self._noise, value, self.taste = float(error / signal), float(shares.mean()), None
        # The draws take the spread of the scores as known, though it is estimated from these items.
        from_spread = math.sqrt(self._noise * 2 / len(scores)) / (2 * math.pi)
        margin = quantile(0.95) * math.hypot(shares.std(), from_spread)
        self.in_order = Estimate(value, value - margin, value + margin).as_share()
        if posterior.basis.columns(ItemViews).sum() >= _FEWEST_VIEWS:
            views = posterior.variance_of(FeatureViews) * fit.model.prior.components.var(0).sum()
            views += posterior.variance_of(ItemViews)
            self.taste = float(views * fit.unit**2 / ((signal + error) / 2))

    def forecast(self, agreement: float) -> Forecast:
        """The same judges' tastes do not average out, so only new judges remove that noise."""
        efforts, now = (
            np.bincount(self._answers.judge + 1) / len(self._answers),
            self.in_order.value,
        )
        from_tastes = min((self.taste or 0) * float(efforts @ efforts), self._noise)
        noise = self._noise - from_tastes
        held_out = {"measured": agreement, "at_noise": noise * _PARTS / (_PARTS - 1)}
        same_judges, new_judges = (
            agreement_at(left, measured=now, at_noise=self._noise) - now
            for left in (from_tastes + noise / 2, self._noise / 2)
        )
        gain = agreement_at(noise / 2, **held_out) - agreement_at(noise, **held_out)
        return Forecast(gain, None, same_judges, new_judges if from_tastes > noise else None)


def held_out_agreement(model: LatentModel) -> Estimate | None:
    """Returns how often an answer, ties aside, is in the order that the other answers give.

    The interval is for these items, and allows for the judges. Prompts are held out whole, and it
    allows for them too. It is None if all are ties.
    """
    answers = model.judges.turned(model.answers)
    part = answers.source_numbers()
    if answers.prompts is not None:
        part = pd.factorize(answers.prompts[:, 1])[0]
    gaps = np.diff(model.scores_without(part % _PARTS))[:, 0]
    is_used = (answers.answer != 0) & (answers.weight > 0)
    is_used &= answers.at_random | (not answers.at_random[is_used].any())
    if not is_used.any():
        return None
    # A solver's rounding is no order.
    is_right = (1 + np.sign(gaps * answers.answer) * (np.abs(gaps) > 1e-4))[is_used] / 2
    by_judge = Sample(answers.weight[is_used], None, answers.judge[is_used])
    count = answers.take(is_used).count_given()
    # Each two answers about an item predict each other, so chance agreement is counted twice.
    variance = max(by_judge.variance(is_right), 2 * (np.var(is_right) + 1 / count) / count)
    if answers.prompts is not None:
        variance = max(variance, Sample(by_judge.weights, None, part[is_used]).variance(is_right))
    value, margin = by_judge.mean(is_right), quantile(0.95) * math.sqrt(variance)
    return Estimate(value, value - margin, value + margin).as_share()


def judges_concur(answers: Judgments) -> bool:
    """Returns whether the items' net wins differ more than if each judge's signs were a toss.

    With few items, this shows an order that held-out answers are too blunt to confirm. An answer
    with no known judge counts as a judge of its own.
    """
    if len(answers) * _TOSSES > _MOST_VALUES_TOSSED:
        return False
    own = answers.source_numbers() + len(answers.judge_names)
    judge = np.where(answers.judge < 0, own, answers.judge)
    leads = np.outer(answers.answer * answers.weight, [-1, 1]).ravel()
    net_wins = sparse.csr_array((leads, (answers.rows.ravel(), np.repeat(judge, 2))))
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (net_wins.shape[1], _TOSSES))
    signs[:, 0] = 1
    spread = np.sum((net_wins @ signs) ** 2, axis=0)
    return bool(np.mean(spread >= spread[0] - 1e-9) < _BY_CHANCE)


def _linked_pairs(groups: np.ndarray) -> np.ndarray:
    """Returns random pairs of two different items of one group."""
    rng, order, sizes = np.random.default_rng(0), np.argsort(groups), np.bincount(groups)
    first = rng.integers(len(groups), size=_PAIRS_SAMPLED)
    group = groups[order[first]]
    start, size = (np.cumsum(sizes) - sizes)[group], sizes[group]
    return order[np.c_[first, start + (first - start + rng.integers(1, size)) % size]]
