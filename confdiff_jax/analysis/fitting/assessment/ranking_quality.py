"""How good a ranking is: whether it predicts answers, and how much of its order is settled."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from confdiff_jax._support.sample import Sample, quantile
from confdiff_jax.analysis.fitting.assessment.forecast import Forecast, agreement_at
from confdiff_jax.analysis.latent.model import LatentModel
from confdiff_jax.held_out.quality import beats_chance
from confdiff_jax.judgments import Judgments
from confdiff_jax.metrics import Estimate

_PARTS = 10
_PAIRS_SAMPLED = 4_000
_TOSSES, _MOST_VALUES_TOSSED, _BY_CHANCE = 1_000, 5_000_000, 0.01
_NEAR_NEIGHBOURS, _CLEAR = 0.25, 3.0  # A correlation, and standard errors.


class Order(NamedTuple):
    """What posterior draws say of the order, over pairs of items that comparisons link.

    Attributes:
        in_order: the share of those pairs that are in the order that many judges would give.
        noise: the variance of a gap's error, over that of the estimated gaps.
        spread: the variance of the true scores.
    """

    in_order: Estimate
    noise: float
    spread: float


def held_out_agreement(model: LatentModel) -> Estimate | None:
    """Returns how often an answer, ties aside, is in the order that the other answers give.

    The interval is for these items, and allows for the judges. It is None if all are ties.
    """
    answers = model.judges.turned(model.answers)
    gaps = np.diff(model.scores_without(answers.source_numbers() % _PARTS))[:, 0]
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
    value, margin = by_judge.mean(is_right), quantile(0.95) * math.sqrt(variance)
    return Estimate(value, value - margin, value + margin).as_share()


def shows_an_order(answers: Judgments, agreement: Estimate | None) -> bool:
    """Returns whether the answers agree with each other clearly more than by chance."""
    return agreement is not None and (beats_chance(agreement) or _judges_concur(answers))


def _judges_concur(answers: Judgments) -> bool:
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


def order_of(scores: np.ndarray, draws: np.ndarray, groups: np.ndarray) -> Order:
    """Returns the figures of the order. `draws` are `(draws, items)`."""
    first, second = _linked_pairs(groups).T
    gaps, drawn = scores[second] - scores[first], draws[:, second] - draws[:, first]
    shares = np.mean(1 + np.sign(gaps * drawn), axis=1) / 2
    signal, error = np.mean(gaps**2) + 1e-12, np.mean((drawn - gaps) ** 2)
    noise = float(error / signal)
    # The draws take the spread of the scores as known, though it is estimated from these items.
    from_spread = math.sqrt(noise * 2 / len(scores)) / (2 * math.pi)
    value = float(shares.mean())
    margin = quantile(0.95) * math.hypot(shares.std(), from_spread)
    in_order = Estimate(value, value - margin, value + margin).as_share()
    return Order(in_order, noise, float(signal + error) / 2)


def forecast(order: Order, agreement: float, taste: float, answers: Judgments) -> Forecast:
    """Returns what as many answers again would add. `taste` is the variance of judges' views.

    The same judges' tastes do not average out, so only new judges remove that part of the noise.
    """
    efforts = np.bincount(answers.judge + 1) / len(answers)
    from_tastes = min(taste * float(efforts @ efforts) / order.spread, order.noise)
    noise = order.noise - from_tastes
    held_out = {"measured": agreement, "at_noise": noise * _PARTS / (_PARTS - 1)}
    in_order = {"measured": order.in_order.value, "at_noise": order.noise}
    return Forecast(
        more_pairs=agreement_at(noise / 2, **held_out) - agreement_at(noise, **held_out),
        in_order=agreement_at(from_tastes + noise / 2, **in_order) - order.in_order.value,
        new_judges=agreement_at(order.noise / 2, **in_order) - order.in_order.value
        if from_tastes > noise
        else None,
    )


def pairs_were_chosen(answers: Judgments, scores: np.ndarray, groups: np.ndarray) -> bool:
    """Returns whether pairs are marked as chosen, or match items of like score, as those do."""
    if not answers.at_random.all():
        return True
    is_judged = np.isin(np.arange(len(scores)), answers.rows)  # Only a model saw the others.
    means = np.bincount(groups, scores * is_judged) / np.maximum(np.bincount(groups, is_judged), 1)
    centred = scores - means[groups]
    first, second = centred[answers.rows].T
    alike = 2 * (first @ second) / (first @ first + second @ second + 1e-12)
    return bool(alike > max(_NEAR_NEIGHBOURS, _CLEAR / math.sqrt(len(first))))


def _linked_pairs(groups: np.ndarray) -> np.ndarray:
    """Returns random pairs of two different items of one group."""
    rng, order, sizes = np.random.default_rng(0), np.argsort(groups), np.bincount(groups)
    first = rng.integers(len(groups), size=_PAIRS_SAMPLED)
    group = groups[order[first]]
    start, size = (np.cumsum(sizes) - sizes)[group], sizes[group]
    return order[np.c_[first, start + (first - start + rng.integers(1, size)) % size]]
