"""Each judge's scale, side bias and noise, from how they follow what the other judges predict.

A judge is typical, with a scale near 1; a guesser, with 0; or reversed, with one near −1.
One who follows the others poorly, but agrees with themselves, is no guesser: they have a view of
their own, which the model allows for.
"""

import dataclasses
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import softmax

from confdiff_jax.analysis.latent.tastes import FEWEST_ANSWERS, Tastes
from confdiff_jax.judgments import Judgments

RANDOM, REVERSED, ONE_SIDED = "random", "reversed", "one-sided"
COLUMNS = (
    "answers",
    "agreement",
    "scale",
    "side_bias",
    "weight",
    "flag",
    "own_view",
    "camp",
    "is_model",
)

_PRIOR_ANSWERS = 20  # What is typical counts as this many of each judge's answers.
_PRIOR_JUDGES = np.array([17.0, 2.0, 1.0])  # Typical, guessers and reversed, among twenty.
_SURE = 0.9  # The probability from which a judge is flagged.
_CLEAR = 3.0  # Standard errors.
_LEAST_SPREAD, _MOST_SPREAD = 0.1, 0.3  # Of typical judges' scales.
_FOLLOWS_POORLY, _LEAST_TRUST = 0.5, 0.4  # As shares of a typical judge's slope.
# Few people misread a question. If more judges than both of these differ, and some show a taste of
# their own, then opposing the rest is a taste too.
_MOST_MISREADERS, _MISREADING_SHARE, _SHARE_WITH_TASTES = 4, 0.2, 0.05
_ONE_SIDED_BIAS = 0.55  # As a share of the root mean square of the judge's answers.
# Above this mean sign, a file or a judge may be putting the winner on a fixed side.
_SORTED_FILE, _SORTED_JUDGE = 0.7, 0.9
_SMALLEST_SCALE, _LARGEST_SCALE, _MOST_WEIGHT = 0.2, 3.0, 2.0
_FEWEST_TO_WEIGH = 8


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Judges:
    """The estimates for each judge, in the order of `Judgments.judge_names`.

    `ConfDiffClassifier.judges_` shows the `COLUMNS`, and docs/learners.md describes them.

    Attributes:
        noise: the variance of a judge's errors, where a typical judge's is 1.
        has_bias: false where the side that wins says something about the items, not the judge.
    """

    answers: np.ndarray
    agreement: np.ndarray
    scale: np.ndarray
    side_bias: np.ndarray
    weight: np.ndarray
    flag: np.ndarray
    own_view: np.ndarray
    camp: np.ndarray
    noise: np.ndarray
    has_bias: np.ndarray

    @classmethod
    def typical(cls, answers: Judgments) -> Self:
        """Returns judges who are all alike."""
        count = len(answers.judge_names)
        each = answers.take(answers.first_of_each_source()) if answers.are_from_sets else answers
        judge = answers.ratings().judge if answers.are_from_ratings else each.judge
        ones, signs = np.ones(count), np.sign(answers.answer)
        lean, decided = (
            np.bincount(answers.judge + 1, v, count + 1)[1:] for v in (signs, signs**2)
        )
        return cls(
            answers=np.bincount(judge[judge >= 0], minlength=count),
            agreement=np.nan * ones,
            scale=ones,
            side_bias=0 * ones,
            weight=ones,
            flag=np.full(count, "", object),
            own_view=ones < 0,
            camp=np.zeros(count, int),
            noise=ones,
            has_bias=(np.abs(lean) <= _SORTED_JUDGE * decided) & _sides_are_mixed(answers),
        )

    def of_answers(self, answers: Judgments) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns the scale, the noise and `has_bias` of each answer's judge."""
        scale = _of(np.where(self.weight > 0, self.scale, 0), 1, answers)
        return scale, _of(self.noise, 1, answers), _of(self.has_bias, False, answers)

    def weighed_by_scale_alone(self) -> Self:
        """Returns the judges with the weights that amounts have where noise is not allowed for."""
        weight = np.where(self.weight > 0, np.minimum(self.scale**2, _MOST_WEIGHT), 0)
        return dataclasses.replace(self, weight=weight)

    def corrected(self, answers: Judgments) -> Judgments:
        """Returns the answers as a typical judge would have given them. Some may get weight 0."""
        scale = _of(self.scale, 1, answers)
        answer = np.where(scale < 0, -1, 1) * (answers.answer - _of(self.side_bias, 0, answers))
        if answers.kind == "picks":
            answer = np.clip(answer, -1, 1)
        else:
            answer /= np.maximum(np.abs(scale), _SMALLEST_SCALE)
        weight = answers.weight * _of(self.weight, 1, answers)
        return dataclasses.replace(
            answers, answer=answer.astype(np.float32), weight=weight.astype(np.float32)
        )

    def turned(self, answers: Judgments) -> Judgments:
        """Returns the answers with reversed judges' turned round, and no weight for guessers'."""
        flag = _of(self.flag, "", answers)
        is_left_out = (flag != "") & (_of(self.weight, 1, answers) == 0)
        answer = np.where(flag == REVERSED, -answers.answer, answers.answer)
        return dataclasses.replace(answers, answer=answer, weight=answers.weight * ~is_left_out)

    def is_unflagged(self, answers: Judgments) -> np.ndarray:
        """Returns, for each answer, whether its judge has no flag."""
        return _of(self.flag == "", True, answers)

    def table(self, answers: Judgments) -> pd.DataFrame:
        """Returns a DataFrame with a row for each judge."""
        columns = {name: getattr(self, name) for name in COLUMNS[:-1]}
        columns["scale"] = np.where(self.answers > 0, self.scale, np.nan)
        columns["weight"] = self.weight * (self.answers > 0)
        columns["is_model"] = np.isin(np.arange(len(self.answers)), answers.model_judges)
        return pd.DataFrame(columns, pd.Index(answers.judge_names, name="judge"))


class _Lines(NamedTuple):
    """Each judge's line through (predicted, answer), with the answers divided by their `size`."""

    size: np.ndarray
    slope: np.ndarray
    slope_variance: np.ndarray
    bias: np.ndarray
    bias_variance: np.ndarray
    noise: np.ndarray
    residual: np.ndarray


class Panel:
    """The answers that have a known judge, ready to be compared."""

    def __init__(self, answers: Judgments, components: np.ndarray) -> None:
        self.typical, self._is_known = Judges.typical(answers), answers.judge >= 0
        self._may_have_bias = _sides_are_mixed(answers)
        self._answers = answers if self._is_known.all() else answers.take(self._is_known)
        self._tastes = Tastes(self._answers, components)
        self._c = self._answers.answer.astype(float)
        self._count = self._total(1.0) + 1e-9

    def first_guess(self) -> Judges:
        """Returns typical judges, except that those who oppose the majority are turned round."""
        mean = self.typical.has_bias * self._total(self._c) / self._count
        is_opposed = self._tastes.opposed(
            self._c - mean[self._answers.judge], self.typical.answers > 0
        )
        return dataclasses.replace(self.typical, scale=np.where(is_opposed, -1.0, 1.0))

    def estimate(self, predicted: np.ndarray) -> Judges:
        """Returns the estimates, given each answer as predicted without its own judge's answers."""
        x, c, judge, typical = predicted[self._is_known], self._c, self._answers.judge, self.typical
        # Where the winner is always put on one side, leaning to that side is not a bias.
        follows = np.abs(self._total(np.sign(c) * x)) > _CLEAR * np.sqrt(self._total(x * x))
        has_bias = typical.has_bias | (self._may_have_bias & ~follows)
        lines = self._lines(x, has_bias)
        with np.errstate(invalid="ignore"):
            agreement = self._total(c * x > 0) / self._total(c * x != 0)
        judges = dataclasses.replace(typical, agreement=agreement)

        is_consistent = self._tastes.self_consistency(lines.residual) > _CLEAR
        if kinds := _kinds(lines, is_consistent, typical.answers >= FEWEST_ANSWERS):
            chances, scale, own_view = kinds
            rms = np.sqrt(self._total(c * c) / self._count)
            least_bias = np.maximum(_ONE_SIDED_BIAS * rms, _CLEAR * np.sqrt(lines.bias_variance))
            found = [np.abs(lines.bias) > least_bias, *(chances[:0:-1] > _SURE)]
            flag = np.select(found, [ONE_SIDED, REVERSED, RANDOM], "").astype(object)
            flag[typical.answers < FEWEST_ANSWERS] = ""
            trusted = np.maximum(scale, (flag == "") * _LEAST_TRUST)
            scale = np.where(flag == REVERSED, scale, trusted) * lines.size
            # Weighting a few answers by how they agree with the rest would only inflate the lead.
            is_unknown = typical.answers < _FEWEST_TO_WEIGH
            scale = np.where(is_unknown, 1, np.clip(scale, -_LARGEST_SCALE, _LARGEST_SCALE))
            noise = np.where(is_unknown, 1, lines.noise)
            # An amount is divided by the scale, and so its noise by the square. A pick cannot be.
            weight = scale**2 / noise if self._answers.kind == "amounts" else np.abs(scale)
            is_flat = np.abs(scale) < _SMALLEST_SCALE
            is_useless = (flag == RANDOM) | ((flag == ONE_SIDED) & is_flat)
            judges = dataclasses.replace(
                judges,
                scale=scale,
                side_bias=_shrunk(lines.bias, lines.bias_variance, flag != ONE_SIDED),
                weight=np.where(is_useless, 0, np.minimum(weight, _MOST_WEIGHT)),
                flag=flag,
                own_view=own_view & (flag == ""),
                noise=noise,
                has_bias=has_bias,
            )
        turned = np.where(judges.flag == REVERSED, -1, 1)[judge] * (c - lines.bias[judge])
        camp = self._tastes.camps(turned / lines.size[judge], judges.weight > 0)
        return dataclasses.replace(judges, camp=camp)

    def _total(self, values: np.ndarray | float) -> np.ndarray:
        answers = self._answers
        return np.bincount(answers.judge, answers.weight * values, len(answers.judge_names))

    def _lines(self, x: np.ndarray, has_bias: np.ndarray) -> _Lines:
        """Regresses each judge's answers on the predictions."""
        c, judge, n, total = self._c, self._answers.judge, self._count, self._total
        x = x / (np.sqrt(np.mean(x**2)) or 1)
        sx, sxx, sc, sxc = total(x), total(x * x) + 1e-9, total(c), total(x * c)
        # A pseudo-answer with no bias keeps the line solvable for a judge with one answer.
        determinant = (n + 1) * sxx - sx**2
        bias = has_bias * (sxx * sc - sx * sxc) / determinant
        slope = (sxc - bias * sx) / sxx
        residual = c - slope[judge] * x - bias[judge]

        def moderated(values: np.ndarray, used: float) -> np.ndarray:
            """Returns each judge's mean square, pulled toward that of all."""
            squares, free = total(values**2), np.maximum(n - used, 0)
            # The answers' own size stands in where each judge's line fits their few exactly.
            pooled = max((squares.sum() + np.mean(c**2)) / (free.sum() + 1), 1e-4)
            return (squares + _PRIOR_ANSWERS * pooled) / (free + _PRIOR_ANSWERS)

        noise, size = moderated(residual, 1 + has_bias), np.sqrt(moderated(c, 0))
        if self._answers.kind == "picks":
            size = np.ones(len(n))
        size /= np.median(size[np.unique(judge)])
        variance = noise * np.where(has_bias, (n + 1) / determinant, 1 / sxx)
        variance += self._tastes.variance_from_views(residual, x) / sxx**2
        return _Lines(
            size,
            slope / size,
            variance / size**2,
            bias,
            noise * sxx / determinant,
            noise / np.median(noise[np.unique(judge)]),
            residual / size[judge],
        )


def _kinds(
    lines: _Lines, is_consistent: np.ndarray, is_regular: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """Returns `(3, judges)` chances of each kind, the relative slopes, and who has their own view.

    It fits a mixture of the three kinds by expectation-maximisation. It returns None if the judges
    do not predict each other, since there is then nothing to compare one with.
    """
    slope, variance = lines.slope, lines.slope_variance
    usual = float(np.average(np.abs(slope), weights=1 / (variance + np.median(variance))))
    spread, shares, is_possible = _MOST_SPREAD, _PRIOR_JUDGES, np.ones((3, len(slope)), bool)
    for _ in range(15):
        means = np.c_[[usual, 0, -usual]]
        widths = variance + np.c_[[1, 0, 1]] * (spread * usual) ** 2
        log_chances = np.log(shares)[:, None] - ((slope - means) ** 2 / widths + np.log(widths)) / 2
        own_view = is_consistent & is_regular & (np.abs(slope) < _FOLLOWS_POORLY * usual)
        is_possible[1] = ~is_consistent
        is_possible[2] = is_regular & ~own_view
        chances = softmax(np.where(is_possible, log_chances, -np.inf), axis=0)
        shares, weights = _PRIOR_JUDGES + chances.sum(axis=1), chances[::2] * ~own_view / widths[0]
        turned = np.stack([slope, -slope])
        usual = float(np.sum(weights * turned) / (weights.sum() + 1e-12))
        if usual <= 0:
            return None
        excess = np.sum(weights / widths[0] * ((turned - usual) ** 2 - variance))
        between = max(excess / np.sum(weights / widths[0]), 0) ** 0.5 / usual
        spread = float(np.clip(between, _LEAST_SPREAD, _MOST_SPREAD))
    sign = np.where(chances[2] > _SURE, -1, 1)
    differ = own_view | (chances[2] > 0.5)
    are_many = differ.sum() > max(_MOST_MISREADERS, _MISREADING_SHARE * is_regular.sum())
    if are_many and is_consistent[is_regular].mean() > _SHARE_WITH_TASTES:
        is_guess = chances[1] > _SURE
        return np.stack([~is_guess, is_guess, is_guess & False]), 1.0 - is_guess, differ
    precision = 1 / (variance + np.median(variance))
    # Each two judges predict each other, so their agreement is counted twice.
    is_clear = (sign * slope) @ precision > _CLEAR * np.sqrt(2 * variance @ precision**2)
    if not is_clear or sign[is_regular].sum() <= 0 < is_regular.sum():
        return None
    trust = (spread * usual) ** 2 / widths[0]
    shrunk = means / usual + np.c_[[1, 0, 1]] * trust * (slope - means) / usual
    scale = np.where(own_view, 1, np.sum(chances * shrunk, axis=0))
    return chances, scale, own_view


def _of(values: np.ndarray, typical: float | str, answers: Judgments) -> np.ndarray:
    """Returns each answer's judge's value. An unknown judge's index, -1, picks the typical one."""
    return np.append(values, typical)[answers.judge]


def _sides_are_mixed(answers: Judgments) -> bool:
    """Returns False if one side nearly always wins, or if items keep to one side."""
    signs = np.sign(answers.answer)
    as_a, as_b = (np.bincount(side, minlength=answers.rows.max() + 1) for side in answers.rows.T)
    on_one_side, on_both = as_a @ (as_a - 1) + as_b @ (as_b - 1), 2 * as_a @ as_b
    is_sorted = abs(signs.sum()) >= _SORTED_FILE * np.count_nonzero(signs)
    return not (answers.pairs_share_noise or is_sorted or on_one_side > 3 * on_both)


def _shrunk(estimate: np.ndarray, variance: np.ndarray, is_usual: np.ndarray) -> np.ndarray:
    """Returns the usual judges' estimates shrunk toward 0, by empirical Bayes."""
    precision = is_usual / variance
    between = precision**2 @ (estimate**2 - variance) / (precision @ precision + 1e-12)
    spread = np.where(is_usual, max(between, 0), estimate**2)
    return estimate * spread / (spread + variance)
