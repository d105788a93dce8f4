"""`rank`: a score and an interval for each judged item, from its answers and any features."""

import dataclasses
import functools
import numbers
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from confdiff_jax._support import files, replacing
from confdiff_jax._support.errors import ConfDiffWarning, InputError
from confdiff_jax.analysis.fitting.board.board import Board
from confdiff_jax.analysis.fitting.ranking import RankingFit
from confdiff_jax.analysis.fitting.ranking_figures import RankingFigures
from confdiff_jax.analysis.reporting import boards, pages, ranking_page
from confdiff_jax.classifier import arguments
from confdiff_jax.held_out.warnings import Warnings
from confdiff_jax.judgments import AnswerKind


@dataclasses.dataclass(frozen=True, eq=False)
class Ranking:
    """What `rank` returns. A pickle of it keeps the attributes, and cannot draw or report.

    Attributes:
        items: `score`, its 95% interval from `low` to `high`, `comparisons` and the standard error
            `se`, indexed by the row number of each judged item. Scores average 0. For picks, the
            difference of two is the log-odds that the higher is picked. For amounts, it is the
            answer to expect.
        judges: as `ConfDiffClassifier.judges_`.
        groups: a group number for each item. Two items are in one group if a chain of comparisons
            links them.
        answers: "picks" or "amounts".
        warnings: messages for the user, keyed by a short name for each cause.
    """

    items: pd.DataFrame
    judges: pd.DataFrame
    groups: pd.Series
    answers: AnswerKind
    warnings: Warnings

    # These are no fields, so that `dataclasses.asdict` and a pickle hold only plain data.
    _figures: ClassVar[RankingFigures | None] = None
    _reliability: ClassVar[dict[str, float | None] | None] = None

    @classmethod
    def of(cls, figures: RankingFigures) -> Self:
        fit, index = figures.fit, pd.Index(figures.fit.rows, name="row")
        ranking = cls(
            pd.DataFrame(fit.columns(), index).sort_index(),
            figures.judges.copy(),
            pd.Series(fit.groups, index, name="group").sort_index(),
            figures.answers.kind,
            dict(figures.warnings),
        )
        object.__setattr__(ranking, "_figures", figures)
        return ranking

    @property
    def reliability(self) -> dict[str, float | None]:
        """The reliabilities "overall", "ssr" and "split_half". One that may mislead is None.

        The first estimates the scores' squared correlation with the true ones. The scale separation
        reliability and the split-half one, over the judges, are as studies of comparative judgement
        report them. They use only who won, and need about eight comparisons for each item.
        """
        return dict(self._reliability or self._fitted().reliability)

    def board(self, names: Sequence[Any] | None = None) -> dict[str, Any]:
        """Returns a leaderboard's figures, as `confdiff rank --json` has them under "board".

        It needs `within`, `controls` or `split`. `names` has a name for each row number.
        """
        if (board := self._named(names).board) is None:
            raise InputError("A board needs within, controls or split. Call rank with one.")
        return boards.to_json(board)

    def draws(self, n: int, random_state: Any = 0) -> pd.DataFrame:
        """Returns `n` draws of all the scores from their posterior: a row for each draw.

        Its columns are the rows of `items`. Any mean or contrast of each draw has that quantity's
        uncertainty, though like the scores it is pulled toward 0 where answers are few.

        >>> draws = rank([[0, 1]] * 9, [1] * 9).draws(200)
        >>> draws.shape, bool((draws[1] > draws[0]).mean() > 0.95)
        ((200, 2), True)
        """
        if not isinstance(n, numbers.Integral) or n < 1:
            raise InputError(f"n must be a positive whole number, not {n!r}.")
        fit = self._fitted().fit
        rng = np.random.default_rng(check_random_state(random_state).randint(2**31))
        columns = pd.Index(fit.rows, name="row")
        return pd.DataFrame(fit.origin + fit.draws(int(n), rng), columns=columns).sort_index(axis=1)

    def write_report(
        self, path: str | Path, *, question: str | None = None, names: Sequence[Any] | None = None
    ) -> None:
        """Writes one self-contained HTML page. `names` has a name for each row number."""
        replacing.check_text(Path(path), pages.TITLE)
        page = ranking_page.render([self._named(names)], pages.Source(question))
        files.write_text(Path(path), page)

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name != "_figures"}
        return state | ({"_reliability": self.reliability} if self._figures else {})

    def _named(self, names: Sequence[Any] | None) -> RankingFigures:
        figures = self._fitted()
        if names is None:
            return figures
        column = arguments.check_names(names, int(figures.fit.rows.max()) + 1)
        board = figures.board and dataclasses.replace(figures.board, names=column)
        return dataclasses.replace(figures, names=column, board=board)

    def _fitted(self) -> RankingFigures:
        if self._figures is None:
            raise InputError("This ranking is a copy without its answers. Call rank again.")
        return self._figures


def rank(
    rows: Any,
    c: Any,
    items: Any = None,
    judges: Any = None,
    answers: str | None = None,
    *,
    counts: Any = None,
    sample_weight: Any = None,
    at_random: Any = None,
    encoder: str | None = None,
    model_judges: Sequence[str] | None = None,
    within: Any = None,
    controls: Mapping[str, Any] | None = None,
    split: Any = None,
    elo: bool = False,
) -> Ranking:
    """Returns a score and a 95% interval for each judged item, and a table of the judges.

    For picks with no features or judges, this is Bradley and Terry's model with a normal prior, so
    an item that won every time still gets a finite score.

    Args:
        rows: `(n, 2)` row numbers of the two items of each pair.
        c: `(n,)` answers from -1 to 1. A positive one puts the second item ahead.
        items: an array or a DataFrame of features, which help items that have few answers.
        judges: `(n,)` the name of each answer's judge.
        answers: "picks" or "amounts". None infers it, and the result says which.
        counts: `(n,)` how many times each answer was given, as if its row were repeated.
        sample_weight: `(n,)` how much each answer matters, against their mean.
        at_random: `(n,)` from `choose_pairs`, false for the pairs that it chose.
        encoder: a pretrained model for the items' text or pictures: "pretrained" for our choice,
            a name on the Hugging Face hub, or a folder.
        model_judges: the names of the judges that are models. They inform the score as far as
            people's answers bear them out.
        within: `(n,)` the prompt of each answer, if the items are systems. The intervals are then
            for new prompts.
        controls: `(n,)` differences, the second side's less the first's, by name. A liking for
            each, such as length, is taken out of the scores.
        split: `(n,)` the category of each answer, for a board of each.
        elo: gives the scores on the Elo scale, around 1,000.

    >>> ranking = rank([[0, 1], [1, 2], [0, 2]], [1, 1, 1])
    >>> ranking.items.sort_values("score", ascending=False).index.tolist()
    [2, 1, 0]
    """
    # Without features, any row number will do.
    anything = np.empty((np.iinfo(np.int32).max, 0))
    table, rows = arguments.check_pairs(rows, anything if items is None else items)
    judgments = arguments.check_answers(
        rows,
        c,
        kind=answers,
        counts=counts,
        sample_weight=sample_weight,
        judges=judges,
        at_random=at_random,
        model_judges=model_judges,
    )
    features = None if items is None else table
    fit = functools.partial(RankingFit, items=features, encoder=encoder, elo=elo)
    if within is None and split is None and controls is None:
        ranking = Ranking.of(RankingFigures(fit(judgments), features))
    else:
        battles = arguments.check_battles(judgments, len(rows), within, controls, split)
        ranking = Ranking.of(RankingFigures.of_board(Board.of(battles, None, fit), None))
    for text in ranking.warnings.values():
        warnings.warn(text, ConfDiffWarning, stacklevel=2)
    return ranking
