"""Where yes begins in a ranking, from some labelled items, and which are too close to call."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from confdiff_jax._support.sample import quantile
from confdiff_jax.analysis.fitting import calibration
from confdiff_jax.analysis.fitting.assessment.claims import support_from
from confdiff_jax.analysis.fitting.ranking import RankingFit
from confdiff_jax.held_out.scores import ScoredLabels
from confdiff_jax.judgments import Labels
from confdiff_jax.metrics import Estimate

YES, NO, TOO_CLOSE = "yes", "no", "too close"
_CLEAR = 2.0  # Standard errors.


class Boundary(NamedTuple):
    """The score at which yes and no are equally likely, or else why the labels show none.

    `calls` has `YES`, `NO` or `TOO_CLOSE` for each item, or "" if there is no boundary.
    """

    labels: int
    score: Estimate | None
    calls: np.ndarray
    why_none: str = ""
    are_opposed: bool = False


def boundary(fit: RankingFit, labels: Labels) -> Boundary:
    """Returns the boundary. Labels of items that were not judged are not used."""
    place = pd.Index(fit.rows).get_indexer(labels.rows)
    scored = ScoredLabels(fit.scores[place[place >= 0]], labels.values[place >= 0])
    none = Boundary(len(scored.values), None, np.full(len(fit.scores), "", object))
    if len(np.unique(scored.values)) < 2:
        return none._replace(why_none="The labels of the ranked items do not hold a yes and a no.")
    if (support := support_from(scored)) < -_CLEAR:
        why = "The items that the judges put ahead are mostly labelled no."
        return none._replace(why_none=why, are_opposed=True)
    if support < _CLEAR:
        return none._replace(why_none="The items labelled yes do not clearly score higher.")
    score = calibration.even_odds(scored, fit.scores)
    lead = fit.scores - score.value
    reach = np.where(lead > 0, score.high - score.value, score.value - score.low)
    is_clear = np.abs(lead) > np.hypot(quantile(0.95) * fit.errors, reach)
    calls = np.where(is_clear, np.where(lead > 0, YES, NO), TOO_CLOSE)
    return Boundary(len(scored.values), score, calls.astype(object))
