"""`Judgments`: the record of people's answers that readers produce and every fit consumes."""

import dataclasses
import math
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

AnswerKind = Literal["picks", "amounts"]

# Two random yes/no labels tie with probability p² + (1 − p)², which is never below a half.
_LEAST_TIES_OF_HARD_LABELS = 0.45
_MOST_TIES_EXPLAINED_BY_CHANCE = 0.15
_RECURRING_ITEMS_TO_COMPARE = 20
_COLUMN_DEFAULTS = {
    "weight": np.float32(1),
    "judge": np.int32(-1),
    "at_random": np.True_,
    "question": np.int32(-1),
    "source_file": np.int32(0),
}


class Labels(NamedTuple):
    """Labelled items: their row numbers in the table of items, and a label of 0 or 1 for each."""

    rows: np.ndarray
    values: np.ndarray

    def take(self, index: np.ndarray) -> "Labels":
        """Returns the labels that a mask or an array of positions selects."""
        return Labels(self.rows[index], self.values[index])


class Ratings(NamedTuple):
    """Each rating's judge and item, and for each pair the positions of its two ratings."""

    judge: np.ndarray
    item: np.ndarray
    of_pair: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Judgments:
    """Answers about pairs of items, one row for each. Build one with `Judgments.of`.

    Attributes:
        rows: `(n, 2)` positions of the two items, a and b, in the table of items.
        answer: `(n,)` from -1 to 1. It is positive if b is the more likely positive, 0 for a tie.
        kind: "picks" say only which item is ahead, and "amounts" by how much.
        kind_reason: why they are taken as that kind, as a clause to print after "because".
        weight: `(n,)` sample weights.
        judge: `(n,)` positions in `judge_names`, or -1 where the judge is not known.
        at_random: `(n,)`, true if the pair was drawn at random, and false if a model chose it.
        question: `(n,)` positions in `question_names`, or -1 where the question is not known.
        question_column: the column that names the questions, for messages.
        given: `(n, 2)` the number of the rating, set or pair that each side comes from. Only a
            pair made from ratings has two different numbers.
        source_row: `(n,)` the answer's row in its file, or its position in the caller's array.
        source_file: `(n,)` positions in `file_names`, which is empty if no file was read.
        are_from_ratings: the pairs were made from ratings of single items. A pair's source is
            then the rating of its side b, which other pairs may share.
        are_from_sets: the pairs were made from sets of items, which were ranked or had their best
            and worst named. A set is the source of all its pairs.
        winner_is_second: the file's layout puts the winner on side b.
        kind_was_inferred: from the answers' values, so a part of them may be of another kind.
        model_judges: the positions in `judge_names` of the judges that are models, not people.
        asked_judges: those of them that `confdiff ask` asked, whose answers are amounts whatever
            the others are. Each maps to how often it chose the first of a pair, if it saw pairs.
        outputs, prompts: for a leaderboard, whose items are systems, `(n, 2)` numbers for the two
            outputs that were compared, and for the prompts that those respond to.
        category: `(n,)` numbers for the categories that are each to have a board.
        controls: `(n, few)` differences, b less a, in what judges like apart from quality.
    """

    rows: np.ndarray
    answer: np.ndarray
    kind: AnswerKind
    kind_reason: str = "you said so"
    weight: np.ndarray
    judge: np.ndarray
    at_random: np.ndarray
    question: np.ndarray
    given: np.ndarray
    source_row: np.ndarray
    source_file: np.ndarray
    judge_names: tuple[str | int, ...] = ()
    question_names: tuple[str, ...] = ()
    question_column: str = "question"
    file_names: tuple[str, ...] = ()
    are_from_ratings: bool = False
    are_from_sets: bool = False
    winner_is_second: bool = False
    kind_was_inferred: bool = False
    model_judges: tuple[int, ...] = ()
    asked_judges: dict[int, float | None] = dataclasses.field(default_factory=dict)
    outputs: np.ndarray | None = None
    prompts: np.ndarray | None = None
    category: np.ndarray | None = None
    controls: np.ndarray | None = None

    @classmethod
    def of(
        cls, rows: ArrayLike, answer: ArrayLike, *, kind: AnswerKind | None = None, **fields: Any
    ) -> Self:
        """Builds the record, with defaults for the columns that are missing or None in `fields`.

        The kind is inferred if it is None. Picks keep only their sign.
        """
        rows, answer = np.asarray(rows, np.int32), np.asarray(answer, np.float32)
        if kind is None:
            kind, fields["kind_reason"] = infer_kind(rows, answer)
            fields["kind_was_inferred"] = True
        for name, default in _COLUMN_DEFAULTS.items():
            given = np.full(len(rows), default) if fields.get(name) is None else fields[name]
            fields[name] = np.asarray(given, default.dtype)
        if fields.get("given") is None:
            fields["given"] = np.repeat(np.arange(len(rows), dtype=np.int32)[:, None], 2, axis=1)
        fields.setdefault("source_row", np.arange(len(rows)))
        answer = np.sign(answer) if kind == "picks" else answer
        return cls(rows=rows, answer=answer, kind=kind, **fields)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def are_only_models(self) -> bool:
        """Whether no person gave any of the answers."""
        return bool(np.isin(self.judge, self.model_judges).all())

    @property
    def has_several_judges(self) -> bool:
        """Whether two or more named judges gave the answers."""
        return bool(np.count_nonzero(np.bincount(self.judge + 1)[1:]) > 1)

    @property
    def pairs_share_noise(self) -> bool:
        """Whether one answer of a judge's is behind several of the pairs."""
        return self.are_from_ratings or self.are_from_sets

    def take(self, index: np.ndarray | slice) -> Self:
        """Returns the answers that a slice, a mask or an array of positions selects."""
        return dataclasses.replace(self, **{name: v[index] for name, v in self._columns().items()})

    def followed_by(self, other: Self) -> Self:
        """Returns these answers and then `other`'s, which must have the same judges and files."""
        more = other._columns() | {"given": other.given + self.given.max(initial=-1) + 1}
        joined: Any = {name: np.concatenate([v, more[name]]) for name, v in self._columns().items()}
        return dataclasses.replace(self, **joined)

    def first_of_each_source(self) -> np.ndarray:
        """Returns the position of the first answer from each source, in order.

        That is every position, unless the pairs were made from ratings or from sets.
        """
        if not self.pairs_share_noise:
            return np.arange(len(self))
        return np.sort(np.unique(self.source_numbers(), return_index=True)[1])

    def source_numbers(self) -> np.ndarray:
        """Returns a number from 0 for each answer, which the pairs from one source share."""
        if not self.pairs_share_noise:
            return np.arange(len(self))
        return np.unique(self.given[:, 1], return_inverse=True)[1]

    @property
    def form(self) -> str:
        """What the judges gave: "pairs", "ratings" or "sets"."""
        return "ratings" if self.are_from_ratings else "sets" if self.are_from_sets else "pairs"

    def count_given(self) -> int:
        """Returns how many answers the judges gave: pairs, ratings or sets."""
        if self.are_from_ratings:
            return len(self.ratings().item)
        return len(self.first_of_each_source())

    def items_given(self) -> np.ndarray:
        """Returns each item's row once for each pair, rating or set that it is in."""
        if self.are_from_sets:
            return np.unique(self.source_numbers()[:, None] << 32 | self.rows) & 0xFFFFFFFF
        return self.ratings().item if self.are_from_ratings else self.rows.ravel()

    def asking(self, question: str) -> Self:
        """Returns the same answers, as answers to this one question."""
        asked = np.zeros(len(self), np.int32)
        return dataclasses.replace(self, question=asked, question_names=(question,))

    def by_question(self) -> list[Self]:
        """Returns the answers to each question, or just all of them if there are not several."""
        if len(self.question_names) < 2:
            return [self]
        parts = (self.take(self.question == n) for n in range(len(self.question_names)))
        named = zip(parts, self.question_names, strict=True)
        return [part.asking(name) for part, name in named if len(part)]

    def ratings(self) -> Ratings:
        """Returns the ratings that the pairs were made from, if they `are_from_ratings`."""
        _, first, of_pair = np.unique(self.given, return_index=True, return_inverse=True)
        return Ratings(self.judge[first // 2], self.rows.ravel()[first], of_pair.reshape(-1, 2))

    def taken_as(self, kind: AnswerKind, reason: str) -> Self:
        """Returns the same answers as picks, which keep only their sign, or as amounts."""
        is_kept = np.isin(self.judge, list(self.asked_judges)) & (not self.are_only_models)
        answer = np.where(is_kept | (kind != "picks"), self.answer, np.sign(self.answer))
        return dataclasses.replace(self, answer=answer, kind=kind, kind_reason=reason)

    def with_unit_weights(self) -> Self:
        """Returns the same answers, with weights that add up to the number of independent ones.

        Only differences between items are used, so a rating counts for the share of its judge's
        ratings that are of other items: m ratings of m items count as m - 1 answers. The pairs
        of a set are divided by their `design_effects`.
        """
        count: float = len(self)
        if self.are_from_ratings:
            judge, item, _ = self.ratings()
            of_same_item = _times_seen(judge.astype(np.int64) << 32 | item)
            count = float(np.sum(1 - of_same_item / _times_seen(judge)))
        mean = self.weight.sum(dtype=float) / max(count, 1)
        weight = self.weight / np.float32(mean)
        if self.are_from_sets:
            weight /= self.design_effects()
        return dataclasses.replace(self, weight=weight)

    def design_effects(self) -> np.ndarray:
        """Returns, for each pair from a set, how many such pairs tell as much as one independent.

        An item's pairs in a set share its noise. Among items that are all alike, that multiplies
        the variance of its net wins by this: (k + 1)/3 for k ranked items, and more with ties, as
        in Friedman's test. It is pooled over the sets that have the same number of pairs.

        >>> order = Judgments.of(np.transpose(np.triu_indices(5, 1)), np.ones(10))
        >>> one_set = dataclasses.replace(order, given=0 * order.given, are_from_sets=True)
        >>> one_set.design_effects().round(3)[0].item()
        2.0
        """
        source = self.source_numbers()
        pairs = np.bincount(source)
        members, member = np.unique(source[:, None] << 32 | self.rows, return_inverse=True)
        net_wins = np.bincount(member.ravel(), np.outer(self.answer, [-1, 1]).ravel())
        found = np.bincount(pairs[members >> 32], net_wins**2)[size := pairs[source]]
        if_independent = np.bincount(size, 2 * self.answer**2)[size]
        # Where all are ties, it is about the number of items.
        return np.maximum((found + 1e-9 * np.sqrt(size)) / (if_independent + 1e-9), 1)

    def random_sample(self) -> Self:
        """Returns the answers to pairs that were drawn at random, or all if there are none."""
        is_mixed = self.at_random.any() and not self.at_random.all()
        return self.take(self.at_random) if is_mixed else self

    def distinct_pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns each answer's pair number, and its value with the sides in a standard order.

        A pair has one number whichever way round it was shown. In the standard order, the item with
        the lower row number is side a.
        """
        pair = np.unique(pair_keys(self.rows), return_inverse=True)[1]
        return pair, np.where(self.rows[:, 0] > self.rows[:, 1], -self.answer, self.answer)

    def _columns(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}

    def renumbered(self, new_row: np.ndarray) -> Self:
        """Returns the same answers, with the item at row i now at `new_row[i]`."""
        return dataclasses.replace(self, rows=new_row[self.rows].astype(np.int32))

    def about_outputs(self) -> Self:
        """Returns the same answers with any `outputs` as their items, in place of the systems."""
        if self.outputs is None:
            return self
        return dataclasses.replace(self, rows=self.outputs, outputs=None, prompts=None)

    def describe_kind(self) -> str:
        """Returns a notice of the answers' kind, the reason for it, and how to override it."""
        other = "amounts" if self.kind == "picks" else "picks"
        return (
            f"The answers are taken as {self.kind}, because {self.kind_reason}. "
            f"If they are {other}, pass --answers {other}."
        )

    def where(self, position: int) -> str:
        """Returns where the user can find an answer, such as "row 7" or "pair 6"."""
        if not self.file_names:
            return f"pair {self.source_row[position]}"
        row = f"row {self.source_row[position]}"
        several = len(self.file_names) > 1
        return f"{self.file_names[self.source_file[position]]}, {row}" if several else row


def pair_keys(rows: np.ndarray) -> np.ndarray:
    """Returns an integer for each of `(n, 2)` pairs, which is the same for (a, b) and (b, a)."""
    first, second = rows.astype(np.int64).T
    return np.minimum(first, second) << 32 | np.maximum(first, second)


def are_systems(rows: np.ndarray, prompts: np.ndarray) -> bool:
    """Returns whether the items meet several prompts, as systems do and their outputs do not.

    Both arrays are `(n, 2)`. It goes by most of the answers, as one text may answer two prompts.
    """
    some_prompt = np.zeros(rows.max() + 1, prompts.dtype)
    some_prompt[rows] = prompts
    meets_several = np.bincount(rows.ravel(), (prompts != some_prompt[rows]).ravel()) > 0
    return bool(meets_several[rows].mean() >= 0.5)


def _times_seen(values: np.ndarray) -> np.ndarray:
    _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    return counts[place]


def infer_kind(rows: np.ndarray, answer: np.ndarray) -> tuple[AnswerKind, str]:
    """Returns whether answers are picks or amounts, and why.

    Answers of -1, 0 and +1 can be either kind. They are amounts if they look like differences of
    yes/no labels: about half or more are ties, or no item both wins and loses.

    >>> rows = np.arange(8).reshape(4, 2)
    >>> [infer_kind(rows, np.array(c))[0] for c in ([1, -1, 1, 0], [1, 0, -1, 0], [1, 0.5, 1, 1])]
    ['picks', 'amounts', 'amounts']
    """
    if not np.isin(answer, (-1, 0, 1)).all():
        return "amounts", "some lie between a tie and the end of the scale"
    ties = float(np.mean(answer == 0))
    if ties == 0:
        return "picks", "each is -1 or +1"
    by_chance = min(1 / math.sqrt(len(answer)), _MOST_TIES_EXPLAINED_BY_CHANCE)
    if ties >= _LEAST_TIES_OF_HARD_LABELS - by_chance:
        return "amounts", f"{ties:.0%} are ties, as with differences of yes/no labels"
    if ties >= 0.05 and _no_item_both_wins_and_loses(rows, answer):
        return "amounts", "no item is both ahead and behind, as with differences of yes/no labels"
    return "picks", "each is -1, +1 or a tie, and most are not ties"


def _no_item_both_wins_and_loses(rows: np.ndarray, answer: np.ndarray) -> bool:
    loser, winner = np.where(answer[:, None] > 0, rows, rows[:, ::-1])[answer != 0].T
    losers, winners = np.divmod(np.unique(loser.astype(np.int64) << 32 | winner), 1 << 32)
    losses, wins = (np.bincount(side, minlength=rows.max() + 1) for side in (losers, winners))
    recurring = np.count_nonzero(wins + losses > 1)
    return bool(recurring >= _RECURRING_ITEMS_TO_COMPARE and not np.any(wins * losses))
