"""What a fit found, and what more answers would add, as far as the advice needs it."""

import dataclasses
import math
from typing import Any, Literal, NamedTuple, Self

from confdiff_jax.held_out import records
from confdiff_jax.metrics import Estimate

PROMISED_CHANCE = 0.8


class Forecast(NamedTuple):
    """What more work should add to the agreement, as shares of the pairs.

    Attributes:
        more_pairs: from as many answers again, drawn as these were.
        new_items: from as many answers again about as many new items. It is None for a ranking.
        in_order: what as many answers again add to a ranking's share of pairs in the true order.
        new_judges: the same, if they come from as many new judges. It is None unless the judges'
            tastes are most of the noise.
    """

    more_pairs: float
    new_items: float | None = None
    in_order: float | None = None
    new_judges: float | None = None


class Need(NamedTuple):
    """What gives two systems the promised chance of ending up clearly apart, in either order.

    Attributes:
        prompts: so many more, judged as these were.
        votes: or so many more on the same prompts. It is None unless votes are `lacking`.
        with_new_judges: the judges must grow with the prompts, or their tastes would not even out.
    """

    lacking: Literal["prompts", "votes", "judges"]
    prompts: int
    votes: int | None = None
    with_new_judges: bool = False


class Neighbours(NamedTuple):
    """Two systems that are next to each other, and neither clearly apart nor clearly alike."""

    ahead: str
    behind: str
    gap: Estimate
    need: Need


class Standing(NamedTuple):
    """How far a leaderboard is settled: so many of its `pairs` of systems are clearly `apart`.

    Attributes:
        leader: the system that is clearly ahead of all others, if one is.
        next_to_settle: the highest neighbours that are left or, once there is a leader, those that
            would take the least.
        unjudged: the systems that no answer is about.
    """

    prompts: int
    pairs: int
    apart: int
    leader: str | None
    next_to_settle: Neighbours | None
    unjudged: int


@dataclasses.dataclass(frozen=True, kw_only=True)
class Findings:
    """The figures of a classifier or of a ranking. A collection stores them as JSON.

    Attributes:
        answers, items: people's answers, and the items that those are about.
        form: what those answers are: "pairs", "ratings" or "sets".
        learned: held-out answers, or labels, are predicted clearly better than by chance.
        agreement: the share of held-out pairs that are put in the judges' order.
        judge_agreement: how often two judges put one pair in the same order.
        warnings: as in `Quality`.
        could_use_encoder: the items have text or pictures, and no pretrained model saw them.
        labels: the number of labelled items that were used.
        leaks: each column that may hold the answers, with its kind.
        positives: the share of positives that was given or estimated, and what the data allow.
        called_positive: the share of the judged items that the model labels 1.
        level_from: as in `Summary`.
        prior_is_doubtful: an estimated prior is vague, or the data contradict a given one.
        only_ranks: the answers are picks or grades, which say nothing of probabilities.
        within_groups: pairs compare items only within groups, such as users or topics.
        in_order: the share of pairs of items that a ranking has in their true order.
        separation: a ranking's scale separation reliability, if it is sound and describes it.
        reliability: its overall reliability, if that is given.
        standing: if its items are systems, compared on prompts.
    """

    purpose: Literal["classifier", "ranking"]
    answers: int
    items: int
    learned: bool
    agreement: Estimate | None
    judge_agreement: Estimate | None = None
    form: str = "pairs"
    judges: int = 0
    forecast: Forecast | None = None
    warnings: dict[str, str] = dataclasses.field(default_factory=dict)
    could_use_encoder: bool = False
    labels: int = 0
    labels_are_opposed: bool = False
    leaks: dict[str, str] = dataclasses.field(default_factory=dict)
    accuracy: Estimate | None = None
    positives: Estimate | None = None
    called_positive: float | None = None
    level_from: str | None = None
    prior_is_doubtful: bool = False
    only_ranks: bool = False
    within_groups: bool = False
    in_order: Estimate | None = None
    separation: float | None = None
    reliability: float | None = None
    standing: Standing | None = None

    def to_json(self) -> dict[str, Any]:
        values = records.to_json(self)
        values["outlook"] = values.pop("forecast")  # Collections store it under this older name.
        return values

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        return records.from_json(cls, saved | {"forecast": saved.get("outlook")})


def agreement_at(noise: float, *, measured: float, at_noise: float) -> float:
    """Returns the agreement at this `noise`, given the one `measured` at another.

    Noise is a variance, over that of the signal. If scores and answers are jointly normal with
    correlation ρ, they agree on the order of a pair with probability ½ + asin(ρ)/π, and noise
    lowers ρ by the factor 1/√(1 + noise). `benchmarks/advice.py` checks this by following it.

    >>> round(agreement_at(1.0, measured=0.7, at_noise=1.0), 3)
    0.7
    >>> round(agreement_at(0.0, measured=0.7, at_noise=1.0), 3)
    0.812
    """
    correlation = math.sin(math.pi * max(measured - 0.5, 0))
    without_noise = min(correlation * math.sqrt(1 + at_noise), 1)
    return 0.5 + math.asin(without_noise / math.sqrt(1 + noise)) / math.pi


def answers_to_reach(goal: float, reliability: float, answers: int) -> int | None:
    """Returns how many more answers would reach the goal, by Spearman and Brown's formula.

    Returns None if the reliability is too low to extrapolate from.

    >>> answers_to_reach(0.8, 0.5, 100), answers_to_reach(0.8, 0.9, 100)
    (300, 0)
    """
    if reliability < 0.2:
        return None
    factor = goal * (1 - reliability) / (reliability * (1 - goal))
    return max(round(answers * (factor - 1)), 0)
