"""What is said of each judge. The thresholds here choose words, and change nothing in the model."""

import dataclasses
from typing import Self

import numpy as np
import pandas as pd

from confdiff_jax.analysis.latent.profiles import Profiles
from confdiff_jax.analysis.latent.scales import Scales
from confdiff_jax.judgments import Judgments

RANDOM, REVERSED, ONE_SIDED = "random", "reversed", "one-sided"

_FEWEST_ANSWERS = 20  # That are not ties. A handful can look like anything.
_SURE, _CLEAR = 0.9, 3.0  # A probability, and standard errors.


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Judges:
    """The columns of `judges_`, as docs/learners.md describes them, and the `scales` behind them.

    They are in the order of `Judgments.judge_names`.
    """

    answers: np.ndarray
    agreement: np.ndarray
    scale: np.ndarray
    side_bias: np.ndarray
    weight: np.ndarray
    flag: np.ndarray
    own_view: np.ndarray
    camp: np.ndarray
    scales: Scales

    @classmethod
    def of(
        cls,
        answers: Judgments,
        scales: Scales,
        leans: np.ndarray | float = 0.0,
        predicted: np.ndarray | float = 0.0,
        profiles: Profiles | None = None,
    ) -> Self:
        """Takes what the side added to each answer, and the gap that the other judges imply."""
        c, names, attention = answers.answer, len(answers.judge_names), 1 - scales.guessing

        def total(values: np.ndarray | float) -> np.ndarray:
            return np.bincount(answers.judge + 1, answers.weight * values, names + 1)[1:]

        each = answers.take(answers.first_of_each_source()) if answers.are_from_sets else answers
        judge = answers.ratings().judge if answers.are_from_ratings else each.judge
        given, count = np.bincount(judge + 1, minlength=names + 1)[1:], total(1.0) + 1e-9
        side_bias = total(leans) / count
        size = np.sqrt(total(c**2) / count)
        is_one_sided = np.abs(side_bias) > size * np.maximum(0.55, _CLEAR / np.sqrt(count))
        found = [
            is_one_sided,
            scales.reversal * (scales.opposition < 0.5) > _SURE,
            scales.guessing > _SURE,
        ]
        is_regular = given * total(c != 0) / count >= _FEWEST_ANSWERS - 1e-3
        flag = np.where(is_regular, np.select(found, [ONE_SIDED, REVERSED, RANDOM], ""), "")
        with np.errstate(invalid="ignore"):
            agreement = total(c * predicted > 0) / total(c * predicted != 0)
        known = agreement[is_regular & ~np.isnan(agreement)]
        usual = max(np.median(known), 0.5) if len(known) > 1 else np.nan
        follows_poorly = agreement - 0.5 < (usual - 0.5) / 2
        # An amount is divided by the care, and so its noise by the square. A pick cannot be.
        weight = attention * np.abs(scales.care) ** (2 if answers.kind == "amounts" else 1)
        is_left_out = (flag != "") & (scales.guessing > _SURE)
        turned = np.where(np.append(flag, "")[answers.judge] == REVERSED, -c, c)
        return cls(
            answers=given,
            agreement=agreement,
            scale=scales.influence * (scales.boldness if answers.kind == "amounts" else 1),
            side_bias=side_bias,
            weight=np.minimum(weight, 2) * ~is_left_out,
            flag=flag.astype(object),
            own_view=is_regular & (flag == "") & follows_poorly & (scales.consistency > _CLEAR + 1),
            camp=_camps(profiles, turned, is_regular & ~is_left_out),
            scales=scales,
        )

    def corrected(self, answers: Judgments) -> Judgments:
        """Returns the answers as a typical judge would have given them. Some may get weight 0."""
        care, boldness, _ = self.scales.of_answers(answers)
        sign = np.where(_of(self.flag, "", answers) == REVERSED, -1, 1)
        answer = sign * (answers.answer - _of(self.side_bias, 0, answers))
        if answers.kind == "picks":
            answer = np.clip(answer, -1, 1)
        else:  # A small care is too uncertain to divide by.
            answer /= boldness * np.maximum(np.abs(care), 0.5)
        weight = answers.weight * _of(self.weight, 1, answers) * (sign * care > 0)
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


COLUMNS = (*(field.name for field in dataclasses.fields(Judges)[:-1]), "is_model")


def _camps(profiles: Profiles | None, values: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Returns 1 or 2 for the judges of two camps that hardly agree, and otherwise 0.

    Any crowd can be split a little. So a split is found in one half of each judge's answers, by an
    eigenvector of their agreement, and must show itself again in the other half.
    """
    camp = np.zeros(len(among), int)
    if profiles is None or among.sum() < 4:
        return camp
    found, (judges, products, variances) = (profiles.agreement(values, among, n) for n in (0, 1))
    for vector in np.linalg.eigh(found.z_scores)[1].T[[-2, -1]]:
        larger = np.sign(vector) == (np.sign(np.sign(vector).sum()) or 1)
        blocks = np.ix_(larger, larger), np.ix_(~larger, ~larger), np.ix_(larger, ~larger)
        overlap = np.array([variances[block].sum() for block in blocks]) + 1e-30
        alike = np.array([products[block].sum() for block in blocks]) / overlap
        within, between, error = alike[:2], alike[2], np.sqrt([2, 2, 1] / overlap)
        is_clear = within - max(between, 0) > _CLEAR * np.hypot(error[:2], error[2])
        if is_clear.all() and between < within.min() / 3 and np.mean(~larger) >= 0.15:
            camp[judges] = np.where(larger, 1, 2)
    return camp


def _of(values: np.ndarray, typical: float | str, answers: Judgments) -> np.ndarray:
    """Returns each answer's judge's value. An unknown judge's index, -1, picks the typical one."""
    return np.append(values, typical)[answers.judge]
