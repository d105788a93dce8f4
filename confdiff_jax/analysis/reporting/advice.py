"""The one function that turns figures into a verdict and next steps: `advise`.

The terminal, both reports and the organiser's page all show its words, so they cannot disagree.
Only one step ever says how much more to judge, and what that should gain.
"""

import math
import shlex
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from confdiff_jax._support.progress import duration
from confdiff_jax.analysis.fitting.assessment.findings import (
    Findings,
    Forecast,
    Standing,
    answers_to_reach,
)
from confdiff_jax.analysis.reporting import boards, verdicts
from confdiff_jax.analysis.reporting.verdicts import GOOD_RELIABILITY, Verdict
from confdiff_jax.analysis.reporting.words import counted, points, roughly
from confdiff_jax.analysis.tables.columns import quote

Action = Literal["check", "continue", "add items", "stop"]

FIRST_FIGURES = 30
"""A collection is first measured when this many pairs are judged."""

_CHECKS = {"opposed judges": "Check the judges", "contradicted prior": "Check the prior"}
_FOR_LABELS = {"no cut", "signs only", "grades", "wide prior", "opposite labels"}
# The steps speak in the place of these warnings, which give advice of their own.
_COVERED = {*_CHECKS, *_FOR_LABELS, "no people", "no signal", "few pairs", "leak"}

# A gain varies from one collection to the next by about its own size. So judging goes on well below
# the gain that would matter, and only a part of the forecast is promised.
_WORTHWHILE_GAIN, _PROMISED_SHARE = 0.013, 0.4
_SETTLED = 0.95  # Twice the answers mend 3 in 10 of the pairs that are out of order: 1.5 points.
_ANSWERS_TO_EXPECT_LEARNING, _FOR_A_RANKING, _FOR_EACH_RANKED_ITEM = 500, 300, 5
_ENOUGH_LABELS, _ENOUGH_ITEMS, _MANY_PAIRS_FOR_AN_ITEM = 50, 100, 10
_NEARLY_ALL = 0.95  # A count is rounded, so judging as many as advised may fall this short.
_PROMPTS_FOR_FIRST_PLACE = 3  # So many times the prompts again are worth it, to find the best.
_LITTLE_ROOM, _CLOSE_PLACES = 0.03, 0.02


class Circumstances(NamedTuple):
    """What a collection knows and a fit does not. The defaults are for answers in files.

    Attributes:
        items: those that a fit would use, and those that are yet to be judged.
        unmeasured: the pairs that were judged since the figures were worked out.
        pairs_left, labels_left: how many more its judges can be asked, or None for any number.
        ranks, pairs_within: its purpose is a ranking; it pairs items only within groups.
        pace: the seconds that an answer takes.
        prompts: the groups that it has to ask about.
    """

    is_collection: bool = False
    unmeasured: int = 0
    items: int = 0
    pairs_left: int | None = None
    labels_left: int | None = None
    ranks: bool = False
    pairs_within: bool = False
    pace: float | None = None
    prompts: int = 0


class Step(NamedTuple):
    """One thing to do. Its `action` is None if the judging can go on or stop regardless."""

    action: Action | None
    title: str
    text: str

    def __str__(self) -> str:
        return f"{self.title}. {self.text}"


class Advice(NamedTuple):
    """What to think of a result, what to do, and any warnings that those leave unsaid."""

    verdict: Verdict
    steps: list[Step]
    warnings: list[str]

    @property
    def action(self) -> Action:
        """What the steps mean for the judging."""
        return next((step.action for step in self.steps if step.action), "stop")

    def lines(self) -> list[str]:
        """Returns the advice for a terminal."""
        numbered = (f"  {n}. {step}" for n, step in enumerate(self.steps, 1))
        return [*(f"Warning: {text}" for text in self.warnings), str(self.verdict), *numbered]

    def to_json(self) -> dict[str, Any]:
        said = [str(step) for step in self.steps]
        return {"verdict": str(self.verdict), "action": self.action, "steps": said}


_FROM_FILES = Circumstances()
_MEASURING = Step("continue", "Measuring", "New figures are on their way. Judging can go on.")


def advise(found: Findings | None, at: Circumstances = _FROM_FILES) -> Advice:
    """Returns the advice. `found` is None for a collection that has not been measured yet."""
    if found is None:
        return Advice(Verdict(""), [_before_any_figures(at)], [])
    said = _COVERED | ({"unconnected"} if at.pairs_within else set())
    warnings = [text for key, text in found.warnings.items() if key not in said]
    return Advice(verdicts.of(found), _steps(found, at), warnings)


def _before_any_figures(at: Circumstances) -> Step:
    if not at.unmeasured:
        return Step("continue", "Send the judges their links", "Nobody has answered yet.")
    if at.unmeasured >= FIRST_FIGURES or (at.pairs_left == 0 and at.ranks):
        return _MEASURING
    if at.pairs_left == 0:
        return _more_items(at.items, at)
    return Step("continue", "Keep going", f"The first figures come after {FIRST_FIGURES} pairs.")


def _steps(found: Findings, at: Circumstances) -> list[Step]:
    """Returns the steps, the gravest first. After a fault, it is too soon to stop or spend more."""
    if faults := list(_faults(found, at)):
        return faults
    if found.standing:
        return [_to_settle_the_board(found, found.standing, at)]
    if not verdicts.order_shown(found):
        return [_to_show_an_order(found, at), *_encoder(found, at)]
    pairs, labels = _to_improve_the_order(found, at), list(_labels(found, at))
    if pairs and pairs.action == "stop" and labels:  # The judges' work is not over.
        pairs = pairs._replace(title="There are enough pairs")
    steps = [pairs, *labels] if pairs and pairs.action == "continue" else [*labels, pairs]
    return [*filter(None, steps), *_threshold(found), *_encoder(found, at)]


def _faults(found: Findings, at: Circumstances) -> Iterator[Step]:
    if "no people" in found.warnings:
        text = (
            "Have people judge about 100 pairs, drawn at random, and give their answers beside "
            "the model's. That shows whether to trust it, and corrects it where it is wrong."
        )
        yield Step("continue", "Ask people", text)
    if found.labels_are_opposed and verdicts.order_shown(found):
        remedy = "Run it again with --reverse, or correct the labels."
        if at.is_collection:
            remedy = "Check that the yes/no question asks what the comparing one does."
        text = f"The items that the judges put ahead are mostly labelled no. {remedy}"
        yield Step("check", "Check the labels", text)
    for name, kind in found.leaks.items():
        anew = "start a new collection" if at.is_collection else "fit again"
        text = (
            f"{quote(name)} reproduces the answers almost exactly. If it gives them away, {anew} "
            f"with --ignore {shlex.quote(name)}. If it truly decides them, {_again(at)} with "
            f"--kind {shlex.quote(f'{name}={kind}')}."
        )
        yield Step("check", "Check a column", text)
    for key, title in _CHECKS.items():
        if key in found.warnings:
            yield Step("check", title, found.warnings[key])


def _to_settle_the_board(found: Findings, standing: Standing, at: Circumstances) -> Step:
    if at.is_collection and standing.unjudged:
        why = f"{counted(standing.unjudged, 'system')} had no answer yet."
        return _more_answers(found, at, 2 * found.answers * standing.unjudged // found.items, why)
    if "unconnected" in found.warnings:
        text = "Some systems never met, even through others. Judge pairs that cross the groups."
        return Step("continue", "Link the groups", text)
    if (pair := standing.next_to_settle) is None:
        text = "Each system is clearly apart from the next, or as good as equal to it."
        return Step("stop", "You can stop judging", text)
    is_in_order = found.in_order and round(found.in_order.value, 2) >= _SETTLED
    is_too_dear = pair.need.prompts > _PROMPTS_FOR_FIRST_PLACE * standing.prompts
    if is_in_order and standing.apart and (standing.leader or is_too_dear):
        return Step(
            "stop", "You can stop judging", f"Only close places are left. {boards.need(pair)}"
        )
    # A collection has prompts in hand, so its judges can go on until those are used up.
    if at.is_collection and at.pairs_left != 0 and standing.prompts < at.prompts:
        return Step("continue", "Keep going", boards.need(pair))
    actions: dict[str, tuple[Action, str]] = {
        "prompts": ("add items", "Add prompts"),
        "votes": ("continue", "Keep going"),
        "judges": ("check", "Add judges"),
    }
    is_used_up = at.pairs_left == 0 and pair.need.lacking == "votes"
    return Step(*actions["judges" if is_used_up else pair.need.lacking], boards.need(pair))


def _to_show_an_order(found: Findings, at: Circumstances) -> Step:
    is_model, items = found.purpose == "classifier", max(found.items, at.items)
    enough = max(_FOR_A_RANKING, _FOR_EACH_RANKED_ITEM * items)
    if (missing := (_ANSWERS_TO_EXPECT_LEARNING if is_model else enough) - found.answers) > 0:
        count = max(missing, found.answers // 2)
        return _more_answers(found, at, count, "That should show whether there is an order.")
    judges_agree = found.judge_agreement and found.judge_agreement.low > 0.5
    if is_model and items < _ENOUGH_ITEMS and (judges_agree or not found.judge_agreement):
        return _more_items(items, at)
    if is_model and judges_agree:
        text = (
            "The judges agree with each other, so they see something that the model cannot. "
            "Give it columns that show that. More pairs are unlikely to help until then."
        )
        return Step("check", "Check the items' features", text)
    text = (
        f"Nothing shows that the judges agree{', or that the features matter' * is_model}. Answer "
        "a few pairs yourself, and make the question more precise. More pairs are unlikely to help."
    )
    return Step("check", "Check the question and the items", text)


def _to_improve_the_order(found: Findings, at: Circumstances) -> Step | None:
    is_model, forecast, separation = found.purpose == "classifier", found.forecast, found.separation
    if not is_model and (unseen := at.items - found.items) > 0:
        why = f"{counted(unseen, 'item')} had no answer yet."
        return _more_answers(found, at, found.answers, why)
    if verdicts.is_too_early(found):
        count = max(verdicts.FEWEST_ANSWERS * is_model - found.answers, found.answers)
        return _more_answers(found, at, count, "That will show more exactly how good the order is.")
    if forecast is None:  # A loaded model has no answers to forecast from.
        return None
    if found.in_order and round(found.in_order.value, 2) >= _SETTLED:
        return _enough(forecast)
    wants_twice = forecast.more_pairs >= _WORTHWHILE_GAIN
    to_reach = separation and answers_to_reach(GOOD_RELIABILITY, separation, found.answers)
    if to_reach and (to_reach > found.answers or not wants_twice):
        why = f"That should bring the scale separation reliability from {separation:.2f} to 0.8."
        return _more_answers(found, at, to_reach, why)
    if wants_twice:
        promise = points(_PROMISED_SHARE * forecast.more_pairs)
        why = f"That should add {promise} of agreement with the judges, or more."
        return _more_answers(found, at, found.answers, why)
    # Tuning gives weight to rare words only once there are answers enough, which no forecast sees.
    if found.could_use_encoder and (missing := _ANSWERS_TO_EXPECT_LEARNING - found.answers) > 0:
        why = "A model of words or pixels often improves late, so it is too soon to tell."
        return _more_answers(found, at, max(missing, found.answers // 2), why)
    if (gain := forecast.new_items or 0) >= _WORTHWHILE_GAIN:
        text = (
            f"More pairs of these would add little. About {roughly(found.items, 'new item')}, in "
            f"{roughly(found.answers, 'pair')}, should add {points(_PROMISED_SHARE * gain)} of "
            "agreement or more."
        )
        return Step("add items", "Add new items", text)
    return _enough(forecast)


def _more_answers(found: Findings, at: Circumstances, count: int, why: str) -> Step:
    """Asks for this many more than were measured, or for what would let the judges give them."""
    if at.unmeasured and (at.unmeasured >= _NEARLY_ALL * count or at.pairs_left == 0):
        return _MEASURING
    items = max(found.items, at.items)
    # Once each item has many answers, only new items can show whether a model works.
    is_untested = verdicts.is_too_early(found) or not verdicts.order_shown(found)
    lacks_items = is_untested and found.answers >= _MANY_PAIRS_FOR_AN_ITEM * items
    if found.purpose == "classifier" and (lacks_items or at.pairs_left == 0):
        return _more_items(items, at)
    if at.pairs_left == 0:
        more = counted(max(found.judges, 1), "more judge")
        return Step("check", "Add judges", f"The judges have seen every pair. Add {more}.")
    count -= at.unmeasured
    if at.pairs_left and at.pairs_left < count:
        count, why = at.pairs_left, "Those are all that these judges have left."
    ask = f"{'Collect' if found.form == 'ratings' else 'Judge'} about "
    ask += roughly(count, f"more {found.form.removesuffix('s')}")
    ask += f", which is {duration(count * at.pace)} of judging" if at.pace else ""
    if found.forecast and found.forecast.new_judges:
        why += " Ask new judges, since most of the doubt comes from these judges' own tastes."
    if "unconnected" in found.warnings and not at.is_collection:  # A collection chooses its pairs.
        why += " To compare the groups directly, let some pairs cross them."
    return Step("continue", "Keep going", f"{ask}. {why}")


def _more_items(items: int, at: Circumstances) -> Step:
    to_rank = "restart with --rank" if at.is_collection else "use confdiff rank"
    text = (
        "A model is tested on items that it has not seen, and more pairs of these will not do. Add "
        f"about {roughly(max(_ENOUGH_ITEMS - items, items), 'item')}, with some five pairs for "
        f"each. To order just these items, {to_rank}."
    )
    return Step("add items", "Add new items", text)


def _enough(forecast: Forecast) -> Step:
    text = "Twice the answers would probably add under 1.5 points of agreement with the judges."
    if (gain := forecast.new_judges or forecast.in_order or 0) >= _CLOSE_PLACES:
        who = "As many again from new judges" if forecast.new_judges else "They"
        text += f" {who} would settle only close places: {points(gain)} more of pairs in order."
    return Step("stop", "You can stop judging", text)


def _labels(found: Findings, at: Circumstances) -> Iterator[Step]:
    left = _ENOUGH_LABELS if at.labels_left is None else at.labels_left
    wanted = min(_ENOUGH_LABELS - found.labels, left)
    is_settled = found.purpose == "ranking" or (found.accuracy and not found.prior_is_doubtful)
    if is_settled or wanted <= 0 or at.pairs_left == 0:
        return
    gain = "what share of the items are positive, and " * (found.level_from != "prior")
    gain += "how often the model's labels are right"
    if at.is_collection:
        text = (
            f"It takes about {counted(found.labels + wanted, 'yes/no answer')} to show {gain}, and "
            f"the last fit could use {found.labels}. They come among the pairs. If a ranking is "
            "all that you need, do without them."
        )
    else:
        text = (
            f"Draw {counted(wanted, 'more item' if found.labels else 'item')} at random"
            f"{', with some from each group' * found.within_groups}. Mark each as positive or not, "
            f"and pass all the labels as --labels. That shows {gain}."
        )
        text += " If you know the share, pass it as --prior." * (found.level_from is None)
    yield Step("continue", "Get some yes/no labels", text)


def _threshold(found: Findings) -> Iterator[Step]:
    if found.called_positive in (0, 1) and found.positives:
        flag = f"--threshold {found.positives.value:.2g}"
        text = f"To pick out the items that are above the average, pass {flag} to confdiff predict."
        yield Step(None, "Move the threshold", text)


def _encoder(found: Findings, at: Circumstances) -> Iterator[Step]:
    """Judges who agree a share a of the time leave a model at most (1 + √(2a − 1))/2."""
    order, between = verdicts.order_shown(found), found.judge_agreement
    best = (1 + math.sqrt(max(2 * between.high - 1, 0))) / 2 if between else 1.0
    is_said = "no encoder" in found.warnings
    if (
        found.could_use_encoder
        and not is_said
        and best - (order.value if order else 0.5) >= _LITTLE_ROOM
    ):
        text = (
            f"{_again(at).capitalize()} with --encoder pretrained (a download). It needs no more "
            "answers, and often adds several points for text and pictures."
        )
        yield Step(None, "Try a pretrained encoder", text)


def _again(at: Circumstances) -> str:
    return "restart confdiff collect" if at.is_collection else "fit again"
