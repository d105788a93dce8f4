"""Whole simulated studies, drawn at random: the items, the judges, the pairing and the answers.

The judges do not answer as the model assumes. Their noise is normal or heavy-tailed, they lapse,
and the true scores may be skewed or fall into two clusters.
"""

import dataclasses
from typing import NamedTuple, Self

import numpy as np
from scipy.stats import rankdata

PAIRINGS = ("random", "matched", "divisions", "star", "adaptive", "groups")
ANSWERS = ("picks", "ties", "buttons", "ratings", "best-worst")
EXPLAINED = {"none": 0.0, "noise": 0.0, "half": 0.5, "helpful": 0.95}
FEATURES, NEW_ITEMS, ROUNDS = 5, 300, 8


@dataclasses.dataclass(frozen=True)
class Design:
    """What is varied. A `fit` is tested on new items, and a `rank` on the judged ones.

    Attributes:
        care: a usual judge's signal over their noise, for two items one deviation apart.
        taste: the deviation of a judge's own view, where the true scores' is 1.
        last_share: the last judge's share of the answers. None leaves all shares to chance.
        reach: how many places apart matched items may be, as a share of the items.
    """

    seed: int
    task: str = "rank"
    pairing: str = "random"
    answer: str = "picks"
    features: str = "none"
    items: int = 60
    answers: int = 600
    judges: int = 5
    guessers: int = 0
    reversed: int = 0
    are_named: bool = True
    care: float = 1.2
    taste: float = 0.0
    lean: float = 0.0
    shape: str = "normal"
    last_share: float | None = None
    reach: float = 0.15

    @classmethod
    def drawn(cls, seed: int) -> Self:
        rng = np.random.default_rng([seed, 0])

        def between(low: float, high: float) -> float:
            return float(np.exp(rng.uniform(np.log(low), np.log(high))))

        items, judges = round(between(15, 300)), round(between(1, 60))
        features = str(rng.choice(list(EXPLAINED), p=[0.5, 0.15, 0.15, 0.2]))
        answer = str(rng.choice(ANSWERS))
        can_fit = EXPLAINED[features] and answer in ANSWERS[:3] and items >= 40
        are_named = answer == "ratings" or rng.random() < 0.85
        # Were most judges reversed, the question would be theirs.
        reversed_ = rng.binomial((judges - 1) // 2, rng.choice([0, 0, 0.5])) if are_named else 0
        return cls(
            seed,
            task="fit" if can_fit and rng.random() < 0.7 else "rank",
            pairing=str(rng.choice(PAIRINGS)),
            answer=answer,
            features=features,
            items=items,
            answers=min(round(items * between(3, 30)), 4_000),
            judges=judges,
            guessers=int(rng.binomial(judges - 2 * reversed_ - 1, rng.choice([0, 0.15, 0.35]))),
            reversed=int(reversed_),
            are_named=bool(are_named),
            care=round(between(0.7, 3), 2),
            taste=float(rng.choice([0, 0.3, 0.7])) if judges > 1 and are_named else 0.0,
            lean=float(rng.choice([0, 0, 0.5])),
            shape=str(rng.choice(["normal", "skewed", "clusters"])),
            reach=round(between(0.1, 0.4), 2),
        )


class Study(NamedTuple):
    """`shown` has the items of each answer: one for a rating, two for a pair, four for a set.

    Attributes:
        truth, X: of the judged items, and then of new ones.
        given: a rating, a pair's answer from -1 to 1, or the places of the best and the worst.
        units: what a true gap of 1 gives: the log-odds for "picks", and the mean of "amounts".
        group: equal for items that the pairing may compare.
    """

    design: Design
    truth: np.ndarray
    X: np.ndarray
    shown: np.ndarray
    given: np.ndarray
    judge: np.ndarray
    units: dict[str, float]
    group: np.ndarray

    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns the `(n, 2)` pairs that the answers imply, and their values."""
        return _as_pairs(self.design.answer, self.shown, self.given, self.judge)


class _Judges:
    """The careful judges come first, then the reversed ones, and the guessers last."""

    def __init__(
        self, design: Design, truth: np.ndarray, X: np.ndarray, rng: np.random.Generator
    ) -> None:
        count, self.design, self.rng = design.judges, design, rng
        counts = count - design.reversed - design.guessers, design.reversed, design.guessers
        self.direction = np.repeat([1, -1, 0], counts)
        self.noise = np.exp(rng.normal(0, 0.25, count)) / design.care
        self.boldness = np.exp(rng.normal(0, 0.25, count))
        self.lean, self.generosity = rng.normal(0, [[design.lean], [0.5]], (2, count))
        of_features = rng.normal(size=(count, FEATURES)) @ X.T / FEATURES**0.5
        own = (rng.normal(size=(count, len(truth))) + of_features) / 2**0.5
        self.views = truth + design.taste * own
        self.shares = rng.dirichlet(np.full(count, rng.choice([0.7, 5])))
        if design.last_share is not None:
            rest = np.full(count - 1, (1 - design.last_share) / (count - 1))
            self.shares = np.r_[rest, design.last_share]
        self.tails, self.lapses = rng.choice([4, 100]), rng.choice([0, 0.03])

    def answer(self, shown: np.ndarray, judge: np.ndarray) -> np.ndarray:
        rng, kind, own = self.rng, self.design.answer, judge[:, None]
        is_guess = (self.direction[own] == 0) | (rng.random(own.shape) < self.lapses)
        liking = self.direction[own] * self.views[own, shown]
        seen = np.where(is_guess, rng.normal(size=shown.shape), liking)
        seen += self.noise[own] * rng.standard_t(self.tails, shown.shape)
        if kind == "best-worst":
            return np.c_[seen.argmax(axis=1), seen.argmin(axis=1)]
        boldness = self.boldness[judge] / np.hypot(1, 1 / self.design.care)
        if kind == "ratings":
            return np.clip(np.round(3 + self.generosity[judge] + boldness * seen[:, 0]), 1, 5)
        gap = boldness * (np.diff(seen)[:, 0] + self.lean[judge])
        if kind == "buttons":
            return np.clip(np.round(gap), -3, 3) / 3
        return np.sign(gap) * (np.abs(gap) > 0.4 * (kind == "ties"))

    def units(self, shown: np.ndarray, judge: np.ndarray, truth: np.ndarray) -> dict[str, float]:
        """Asks the same questions many times more, with the reversed judges turned round.

        Guessers are left out if they are named, and gave enough answers to be flagged.
        """
        direction, self.direction = self.direction, np.abs(self.direction)
        is_known = (np.bincount(judge) >= 20) & self.design.are_named
        judge = np.resize(judge[(direction != 0)[judge] | ~is_known[judge]], 30_000)
        shown = shown[self.rng.integers(len(shown), size=len(judge))]
        rows, c = _as_pairs(self.design.answer, shown, self.answer(shown, judge), judge)
        self.direction, gaps, unit = direction, np.diff(truth[rows])[:, 0], 0.0
        for _ in range(20):  # Newton's steps of a logistic regression. A tie is half a win.
            mean = np.tanh(unit * gaps / 2)
            unit += 2 * gaps @ (c - mean) / (gaps**2 @ (1 - mean**2))
        return {"picks": unit, "amounts": gaps @ c / (gaps @ gaps)}


def simulate(design: Design) -> Study:
    rng, items = np.random.default_rng([design.seed, 1]), design.items
    X, rest = rng.normal(size=(items + NEW_ITEMS, FEATURES)), rng.normal(size=items + NEW_ITEMS)
    signal = 0.8 * X[:, 0] + 0.5 * X[:, 1] + 0.5 * np.abs(X[:, 2])
    share = EXPLAINED[design.features]
    truth = share**0.5 * (signal - signal.mean()) + (1 - share) ** 0.5 * rest
    truth = {"skewed": np.exp(truth / 2), "clusters": truth + np.tanh(4 * truth)}.get(
        design.shape, truth
    )
    truth = (truth - truth[:items].mean()) / truth[:items].std()
    judges = _Judges(design, truth, X, rng)
    size = {"ratings": 1, "best-worst": 4}.get(design.answer, 2)
    count = design.answers // 2 if size == 4 else design.answers
    judge = rng.choice(design.judges, count, p=judges.shares)
    judge[: design.judges] = np.arange(design.judges)[:count]  # Everybody gives some answer.
    group = np.arange(items) % 3 * (design.pairing == "groups")

    shown, given = np.empty((0, size), int), None
    for some in np.array_split(judge, ROUNDS):
        standing = truth[:items]
        if design.pairing == "adaptive":
            standing = rng.normal(0, 0.01, items)
            if given is not None:
                rows, c = _as_pairs(design.answer, shown, given, judge[: len(shown)])
                won = np.bincount(rows.ravel(), np.outer(c, [-1, 1]).ravel(), items)
                standing += won / (np.bincount(rows.ravel(), minlength=items) + 1)
        more = _sets(design, standing, group, some, size, rng)
        answers = judges.answer(more, some)
        shown, given = np.r_[shown, more], answers if given is None else np.r_[given, answers]
    return Study(design, truth, X, shown, given, judge, judges.units(shown, judge, truth), group)


def _sets(
    design: Design,
    standing: np.ndarray,
    group: np.ndarray,
    judge: np.ndarray,
    size: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Returns the items to show. A judge who rates items keeps to the neighbours of one."""
    items, count = len(standing), len(judge)
    place = rankdata(standing, "ordinal")
    first = rng.integers(items, size=count)
    if size == 1:
        first = (judge * 0.618 % 1 * items).astype(int)
    is_near = np.ones((count, items), bool)
    if design.pairing in ("matched", "adaptive"):
        is_near = np.abs(place - place[first, None]) <= max(design.reach * items, 3)
    elif design.pairing == "divisions":  # One answer in twenty crosses to the next division.
        division = (place - 1) * 3 // items
        is_near = np.abs(division - division[first, None]) <= (rng.random((count, 1)) < 0.05)
    elif design.pairing == "groups":
        is_near = group == group[first, None]
    priority = rng.random((count, items)) + is_near
    if design.pairing == "star" and size > 1:
        priority[:, 0] = 3
    return rng.permuted(np.argsort(-priority, axis=1)[:, :size], axis=1)


def _as_pairs(
    kind: str, shown: np.ndarray, given: np.ndarray, judge: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    if kind == "ratings":  # Each rating against its judge's next four.
        order = np.argsort(judge, kind="stable")
        both = np.concatenate([np.c_[order[:-step], order[step:]] for step in range(1, 5)])
        both = both[np.equal(*judge[both].T)]
        return shown[both, 0], np.diff(given[both])[:, 0] / 4
    if kind != "best-worst":
        return shown, given
    level = np.eye(4)[given[:, 0]] - np.eye(4)[given[:, 1]]
    first, second = np.triu_indices(4, 1)
    c = np.sign(level[:, second] - level[:, first])
    return np.stack([shown[:, first], shown[:, second]], axis=2)[c != 0], c[c != 0]
