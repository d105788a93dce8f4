"""The table that `judges_` shows, who in it needs a look, and how well the judges agree."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtr

from confdiff_jax._support.sample import Sample, quantile
from confdiff_jax.analysis.latent.effects import ItemEffects, MatchedPairs
from confdiff_jax.analysis.latent.kernels import Kernel
from confdiff_jax.analysis.latent.model import LatentModel
from confdiff_jax.analysis.tables.columns import listed
from confdiff_jax.held_out.warnings import Warnings
from confdiff_jax.judgments import Judgments
from confdiff_jax.metrics import Estimate

_FLAG_PHRASES = {
    "random": "seemed to answer at random",
    "reversed": "seemed to have the question backwards",
    "one-sided": "favoured one side",
}
_NAMES_SHOWN, _FEWEST_REPEATED_PAIRS = 5, 20
_BUSY_SHARE, _BUSY_ANSWERS, _LOW_WEIGHT = 0.1, 100, 0.6
_FAR_BELOW, _BY_CHANCE = 0.15, 0.05
_NOTABLE_LEAN, _CLEAR = 0.1, 1.5  # Chance gives a lean of about 1 / √answers.


def judge_table(model: LatentModel) -> pd.DataFrame:
    """Returns a row for each judge. A model judge's weight is its share of the scores' variance."""
    answers, slopes = model.answers, model.outside_slopes()
    table = model.judges.table(answers)
    rest = sum(map(model.posterior.variance_of, (Kernel, ItemEffects, MatchedPairs)))
    for own, slope in zip(model.models, slopes, strict=True):
        signs = np.sign(np.diff(own.posterior.scores[answers.rows])[:, 0] * answers.answer)
        explained = max(slope, 0) ** 2 / (slopes @ slopes + rest)
        found = len(own.answers), (1 + signs.sum() / max(signs @ signs, 1)) / 2, explained
        table.loc[table.index[own.answers.judge[0]], ["answers", "agreement", "weight"]] = found
    return table


def flagged(table: pd.DataFrame) -> list[str]:
    return [str(name) for name in table.index[table["flag"] != ""]]


def people(table: pd.DataFrame) -> pd.DataFrame:
    """Returns the people who answered: those who need a look, and then the busiest."""
    lacking = {"is_model", "own_view", "camp"} - set(table)  # In an earlier release's model.
    rows = table.assign(**dict.fromkeys(lacking, 0)).query("answers > 0 and is_model == 0").copy()
    answers, agreement = rows["answers"].astype(int), rows["agreement"].astype(float)
    usual = (answers * agreement).sum() / max(answers[agreement.notna()].sum(), 1)
    is_unlikely = bdtr((answers * agreement).round(), answers, usual) * len(rows) < _BY_CHANCE
    rows["is_low"] = is_unlikely & (agreement < usual - _FAR_BELOW) & (rows["flag"] == "")
    rows["leans"] = rows["side_bias"].abs() >= (_CLEAR / answers**0.5).clip(_NOTABLE_LEAN)
    rows["needs_a_look"] = (rows["flag"] != "") | rows["is_low"]
    order = ["needs_a_look", "own_view", "leans", "answers"]
    return rows.sort_values(order, ascending=False, kind="stable")


def judge_warnings(table: pd.DataFrame, answers: Judgments) -> Warnings:
    """Returns a warning for each of: no people, flags, camps or own views, and low agreement."""

    def names(which: pd.Series) -> str:
        return listed(list(rows.index[which]), _NAMES_SHOWN)

    rows, found = people(table), {}
    if answers.are_only_models:
        found["no people"] = (
            "Only models answered, so every figure measures agreement with them. Nobody has "
            "checked that they answer as people would."
        )
    if (is_flagged := rows.flag != "").any():
        each = ((names(rows.flag == flag), phrase) for flag, phrase in _FLAG_PHRASES.items())
        said = " ".join(f"{who} {phrase}." for who, phrase in each if who)
        found["judges"] = (
            f"Flagged {is_flagged.sum():,} of {len(rows):,} judges. {said} The fit corrects or "
            "leaves out their answers."
        )
    if rows.camp.any():
        found["camps"] = (
            "There are two groups of judges, who hardly agree with each other: "
            f"{names(rows.camp == 1)}; and {names(rows.camp == 2)}. The score is an average over "
            "both. If they read the question in two ways, make it more precise, or fit each group "
            "by itself."
        )
    elif rows.own_view.any():
        found["own views"] = (
            f"{names(rows.own_view)} answered consistently, but not as the others did. "
            "That is taken as a view of their own, and not as noise."
        )
    is_busy = rows.answers >= max(_BUSY_SHARE * rows.answers.sum(), _BUSY_ANSWERS)
    is_poor = (rows.is_low | is_busy) & (rows.weight < _LOW_WEIGHT) & ~is_flagged & ~rows.own_view
    for are_busy, poor in rows[is_poor].groupby(is_busy):
        found["busy judges" if are_busy else "low agreement"] = (
            f"{listed(poor.index, _NAMES_SHOWN)} followed the other judges much less closely than "
            f"most, in {poor.answers.sum():,} answers. Each of those counts for "
            f"{np.average(poor.weight, weights=poor.answers):.1f} of a typical one, on average."
        )
    return found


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
    judge = np.where(answers.judge < 0, 2**32 - 1 - np.arange(len(pair)), answers.judge)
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
    return mean_over_pairs(agreeing, rows[repeated], np.bincount(pair)[repeated]).as_share()


def mean_over_pairs(values: np.ndarray, rows: np.ndarray, weight: Any = 1.0) -> Estimate:
    """Returns the mean, with a 95% interval that allows for the items that the pairs share."""
    sample = Sample(np.ones(len(rows)) * weight, rows)
    value, margin = sample.mean(values), sample.margin(sample.variance(values), quantile(0.95))
    return Estimate(value, value - margin, value + margin)
