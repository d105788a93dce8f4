"""What to do next. Each step says how much of what, and what that should gain."""

import math
import shlex
from collections.abc import Iterator
from typing import Literal, NamedTuple

from confdiff_jax._support.progress import duration
from confdiff_jax.analysis.fitting.assessment.findings import Findings
from confdiff_jax.analysis.fitting.assessment.reliability import GOOD_ENOUGH, answers_to_reach
from confdiff_jax.analysis.reporting import verdicts
from confdiff_jax.analysis.reporting.circumstances import Circumstances
from confdiff_jax.analysis.reporting.words import counted, points, roughly
from confdiff_jax.analysis.tables.columns import quote

Action = Literal["check", "continue", "add items", "stop"]

ENOUGH_LABELS = 50
# A gain varies from one collection to the next by about its own size. So judging goes on well below
# the gain that would matter, and only a part of the forecast is promised.
_WORTHWHILE_GAIN, _PROMISED_SHARE = 0.013, 0.4
_MANY_PAIRS_FOR_AN_ITEM = 10
_ENOUGH_ITEMS = 100
# Tuning gives weight to rare words only once there are answers enough, which no forecast foresees.
_ANSWERS_FOR_WORDS = 500
_LITTLE_ROOM, _CLOSE_PLACES = 0.03, 0.02


class Step(NamedTuple):
    """One thing to do.

    Attributes:
        action: what it means for the judging, or None if the judging can go on or stop regardless.
        gain: the agreement that it promises from twice the answers, if it does.
        replaces: the keys of the warnings that it makes unnecessary.
    """

    action: Action | None
    title: str
    text: str
    gain: float | None = None
    replaces: tuple[str, ...] = ()


class Planner:
    """Yields the steps for one result, the gravest first."""

    def __init__(self, found: Findings, circumstances: Circumstances) -> None:
        self._found, self._at = found, circumstances
        self._items = max(found.items, circumstances.items)
        self._can_continue = circumstances.pairs_left != 0
        self._is_dense = found.answers >= _MANY_PAIRS_FOR_AN_ITEM * self._items

    def steps(self) -> Iterator[Step]:
        found = self._found
        if "no people" in found.warnings:
            text = (
                "Have people judge about 100 pairs, drawn at random, and give their answers beside "
                "the model's. That shows whether to trust it, and corrects it where it is wrong."
            )
            yield Step("continue", "Ask people", text, replaces=("no people",))
            return
        yield from self._faults()
        if not found.learned:
            yield from self._after_learning_nothing()
        elif found.purpose == "ranking":
            yield from self._for_a_ranking()
        elif not (found.labels_are_opposed or found.leaks):
            yield from self._encoder()
            yield from self._for_a_model()
            yield from self._labels()

    def _faults(self) -> Iterator[Step]:
        found, is_collection = self._found, self._at.is_collection
        if found.labels_are_opposed:
            remedy = (
                "Check that the yes/no question asks what the comparing one does."
                if is_collection
                else "Run it again with --reverse, or correct the labels."
            )
            text = f"The items that the judges put ahead are mostly labelled no. {remedy}"
            yield Step("check", "Check the labels", text, replaces=("opposite labels",))
        for name, kind in found.leaks.items():
            hide, accept = (
                f"--ignore {shlex.quote(name)}",
                f"--kind {shlex.quote(f'{name}={kind}')}",
            )
            text = (
                f"If the judges should not see it, start a new collection with {hide}. If it truly "
                f"decides the answer, restart confdiff collect with {accept}"
                if is_collection
                else f"If it was filled in from them, fit again with {hide}. If it truly decides "
                f"the answer, fit again with {accept}."
            )
            text = f"{quote(name)} reproduces the answers almost exactly. {text}"
            yield Step("check", "Check a column", text, replaces=("leak",))
        if opposed := found.warnings.get("opposed judges"):
            yield Step("check", "Check the judges", opposed, replaces=("opposed judges",))

    def _after_learning_nothing(self) -> Iterator[Step]:
        found, said = self._found, ("no signal", "few pairs")
        enough = verdicts.answers_to_expect_learning(found, self._items)
        is_model = found.purpose == "classifier"
        if found.answers < enough and self._can_continue and not (is_model and self._is_dense):
            text = f"{self._judge(enough - found.answers)} That should show whether there is"
            yield from self._encoder()
            yield Step("continue", "Keep going", f"{text} anything to learn.", replaces=said)
            return
        between = found.judge_agreement
        judges_agree = between is not None and between.low > 0.5
        if is_model and found.items < _ENOUGH_ITEMS and (judges_agree or between is None):
            yield from self._encoder()
            yield self._enough_items()._replace(replaces=said)
        elif is_model and judges_agree:
            yield from self._encoder()
            yield Step(
                "check",
                "Check the items' features",
                "The judges agree with each other, so they see something that the model cannot. "
                "Give it columns that show that. More pairs are unlikely to help until then.",
                replaces=said,
            )
        elif found.answers < enough:
            yield self._more_judges("That should show whether they agree.")._replace(replaces=said)
        else:
            yield Step(
                "check",
                "Check the question and the items",
                f"After {counted(found.answers, 'answer')}, there is no sign that the judges agree"
                f"{', or that the features show what they see' * is_model}. Answer a few pairs "
                "yourself, and make the question more precise. More pairs are unlikely to help.",
                replaces=said,
            )
            yield from self._encoder()

    def _for_a_model(self) -> Iterator[Step]:
        found, forecast = self._found, self._found.forecast
        is_early = verdicts.is_too_early(found)
        if is_early and (self._is_dense or not self._can_continue):
            yield self._enough_items()
        elif is_early:
            more = max(verdicts.FEWEST_ANSWERS - found.answers, found.answers)
            text = f"{self._judge(more)} That will show more exactly how good the model is."
            yield Step("continue", "Keep going", text, replaces=("few pairs",))
        elif forecast is None:  # A loaded model has no answers to forecast from.
            return
        elif forecast.more_pairs >= _WORTHWHILE_GAIN and self._can_continue:
            yield self._twice_the_answers(forecast.more_pairs)
        elif found.could_use_encoder and found.answers < _ANSWERS_FOR_WORDS and self._can_continue:
            text = self._judge(max(_ANSWERS_FOR_WORDS - found.answers, found.answers // 2))
            why = "A model of words or pixels often improves late, so it is too soon to tell."
            yield Step("continue", "Keep going", f"{text} {why}")
        elif (gain := forecast.new_items or 0) >= _WORTHWHILE_GAIN:
            spent = (
                "More pairs of these items would add little"
                if self._can_continue
                else "The judges have seen every pair"
            )
            yield Step(
                "add items",
                "Add new items",
                f"{spent}. About {roughly(found.items)} new items, in {roughly(found.answers)} "
                f"pairs, should add {points(_PROMISED_SHARE * gain)} of agreement or more.",
            )
        else:
            yield self._enough()

    def _for_a_ranking(self) -> Iterator[Step]:
        found, forecast = self._found, self._found.forecast
        assert forecast is not None
        wanted: list[Step] = []
        if (unseen := self._items - found.items) > 0:
            text = f"{counted(unseen, 'item')} had no answer yet. {self._judge(found.answers)}"
            wanted.append(Step("continue", "Keep going", text))
        elif forecast.more_pairs >= _WORTHWHILE_GAIN or verdicts.is_too_early(found):
            wanted.append(self._twice_the_answers(forecast.more_pairs))
        if found.separation is not None and found.separation < GOOD_ENOUGH:
            more = answers_to_reach(GOOD_ENOUGH, found.separation, found.answers)
            text = f"The scale separation reliability is {found.separation:.2f}"
            if more is not None:
                text += (
                    f", and about {roughly(more)} more answers should bring it to {GOOD_ENOUGH}."
                )
                wanted.append(Step("continue", f"Reach a reliability of {GOOD_ENOUGH}", text))
        gain = forecast.new_judges or 0
        why = f"That should put {points(gain)} more of the pairs of items in the true order."
        if wanted and not self._can_continue:
            yield self._more_judges(why if gain else "The order is still settling.")
            return
        yield from wanted or [self._enough()]
        if gain >= _CLOSE_PLACES:
            yield Step(
                None,
                "Ask more judges",
                "Most of the doubt that is left comes from these judges' own tastes. Ask "
                f"{counted(found.judges, 'new judge')} for as many answers again. {why}",
            )

    def _encoder(self) -> Iterator[Step]:
        """Judges who agree a share a of the time leave a model at most (1 + √(2a − 1))/2."""
        found, is_collection = self._found, self._at.is_collection
        agreement, between = found.agreement, found.judge_agreement
        best = (1 + math.sqrt(max(2 * between.high - 1, 0))) / 2 if between else 1.0
        room = best - (agreement.value if agreement and found.learned else 0.5)
        if not found.could_use_encoder or room < _LITTLE_ROOM:
            return
        how = "Restart confdiff collect with" if is_collection else "Fit again with"
        yield Step(
            None,
            "Try a pretrained encoder",
            f"{how} --encoder pretrained (a download). It needs no more answers, and often adds "
            "several points for text and pictures."
            + f" How far the judges agree leaves room for up to {100 * room:.0f} points."
            * bool(between),
        )

    def _labels(self) -> Iterator[Step]:
        found, at = self._found, self._at
        if (always := verdicts.constant_label(found)) and found.positives:
            yield Step(
                None,
                "Move the threshold",
                f"No judged item is {'less' if always == 'yes' else 'more'} likely than not to be "
                "positive. To pick out those above the average, pass --threshold "
                f"{found.positives.value:.2g} to confdiff predict.",
            )
        if found.level_from == "prior" and found.prior_is_doubtful:
            text = (
                "The data do not bear out the --prior that you gave. Correct it, or leave it out."
            )
            yield Step(
                "check", "Check the share of positives", text, replaces=("contradicted prior",)
            )
        is_settled = found.accuracy is not None and not found.prior_is_doubtful
        wanted = min(
            ENOUGH_LABELS - found.labels,
            ENOUGH_LABELS if at.labels_left is None else at.labels_left,
        )
        if is_settled or wanted <= 0 or (at.is_collection and not self._can_continue):
            return
        gain = "how often the model's labels are right"
        if found.level_from != "prior":
            gain = f"what share of the items are positive, and {gain}"
        if at.is_collection:
            text = (
                f"It takes about {found.labels + wanted} yes/no answers to show {gain}, and the "
                f"last fit could use {found.labels}. They come among the pairs. If a ranking is "
                "all that you need, do without them."
            )
        else:
            more = " more" * bool(found.labels)
            each = ", with some from each group," * found.within_groups
            text = (
                f"Mark {wanted}{more} items, drawn at random{each} as positive or not, and "
                f"{'add them to' if found.labels else 'pass them as'} --labels. That shows {gain}."
            )
        if found.level_from is None:
            text += " Until then the model gives only scores."
            text += " If you know the share, pass it as --prior." * (not at.is_collection)
        said = ("no cut", "signs only", "grades", *("wide prior",) * (not found.labels))
        yield Step("continue", "Get some yes/no labels", text, replaces=said)

    def _twice_the_answers(self, forecast: float) -> Step:
        gain = math.floor(200 * _PROMISED_SHARE * forecast) / 200
        text = self._judge(self._found.answers)
        if not gain or (self._at.pairs_left or math.inf) < self._found.answers:
            return Step("continue", "Keep going", f"{text} The order is still settling.")
        text += f" That should add {points(gain)} of agreement with the judges, or more."
        return Step("continue", "Keep going", text, gain)

    def _enough(self) -> Step:
        text = "Twice the answers would probably add under 1.5 points of agreement with the judges."
        if (
            gain := self._found.forecast and self._found.forecast.in_order
        ) and gain >= _CLOSE_PLACES:
            text += (
                f" They would still put {points(gain)} more of the pairs of items in the true "
                "order, so go on if close places matter."
            )
        return Step("stop", "You can stop judging", text)

    def _enough_items(self) -> Step:
        more = max(_ENOUGH_ITEMS - self._items, self._items)
        to_rank = "restart with --rank" if self._at.is_collection else "use confdiff rank"
        return Step(
            "add items",
            "Add new items",
            f"A model is tested on items that it has not seen, and {self._found.items:,} are too "
            f"few for that. Add about {roughly(more)}, with some five pairs for each. To order "
            f"just these items, {to_rank}.",
        )

    def _more_judges(self, gain: str) -> Step:
        count = counted(max(self._found.judges, 1), "more judge")
        return Step("check", "Add judges", f"The judges have seen every pair. Add {count}. {gain}")

    def _judge(self, count: int) -> str:
        """Asks for this many more pairs than were fitted, less those that have come in since."""
        at, form = self._at, self._found.form
        count = max(count - max(at.answers - self._found.answers, 0), 1)
        count = min(count, at.pairs_left or count)
        cost = f", which is {duration(count * at.pace)} of judging" if at.pace else ""
        verb = "Collect" if form == "ratings" else "Judge"
        return f"{verb} about {roughly(count)} more {form}{cost}."
