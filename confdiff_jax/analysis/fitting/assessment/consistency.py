"""How well the judges agree with each other."""

import numpy as np

from confdiff_jax._support.sample import Sample, quantile
from confdiff_jax.judgments import Judgments
from confdiff_jax.metrics import Estimate

_FEWEST_REPEATED_PAIRS = 20
_STRICTER = 1.6


def is_clearly_below_half(agreement: Estimate) -> bool:
    """Asks for more than the interval does, which pure noise would pass once in forty times."""
    return agreement.value + _STRICTER * (agreement.high - agreement.value) < 0.5


def judge_agreement(answers: Judgments) -> Estimate | None:
    """Returns how often two judges put one pair in the same order, ties aside.

    Returns None if too few pairs were answered more than once. Where the judge is unknown, each
    answer counts as a different judge's. Chosen pairs are the close ones, so they are left out.
    """
    answers = answers.random_sample()
    answers = answers.take(answers.answer != 0)
    if not len(answers):
        return None
    pair, answer = answers.distinct_pairs()
    judge = np.where(
        answers.judge < 0, len(answers.judge_names) + np.arange(len(pair)), answers.judge
    )
    keys, pair_and_judge = np.unique(pair.astype(np.int64) << 32 | judge, return_inverse=True)

    def cross_products(values: np.ndarray) -> np.ndarray:
        """Returns, for each pair, the sum of products of every two answers by different judges."""
        within_judges = np.bincount(keys >> 32, np.bincount(pair_and_judge, values) ** 2)
        return np.bincount(pair, values) ** 2 - within_judges

    comparisons = cross_products(np.ones(len(pair)))
    repeated = comparisons > 0
    if repeated.sum() < _FEWEST_REPEATED_PAIRS:
        return None
    agreeing = (1 + cross_products(np.sign(answer))[repeated] / comparisons[repeated]) / 2
    rows = np.empty((len(repeated), 2), int)
    rows[pair] = answers.rows
    sample = Sample(np.bincount(pair)[repeated], rows[repeated])
    value, margin = sample.mean(agreeing), sample.margin(sample.variance(agreeing), quantile(0.95))
    return Estimate(value, value - margin, value + margin).as_share()
