"""The one function that turns figures into a verdict and next steps.

The terminal, both reports and the organiser's page all show its words, so they cannot disagree.
"""

from typing import Any, NamedTuple

from confdiff_jax.analysis.fitting.assessment.findings import Findings
from confdiff_jax.analysis.reporting import verdicts
from confdiff_jax.analysis.reporting.circumstances import Circumstances
from confdiff_jax.analysis.reporting.steps import Action, Planner, Step
from confdiff_jax.analysis.reporting.verdicts import Verdict

FIRST_FIGURES = 30
"""A collection is first measured when this many pairs are judged."""

FROM_FILES = Circumstances()
_GRAVEST_FIRST: tuple[Action, ...] = ("check", "continue", "add items", "stop")


class Advice(NamedTuple):
    """What to think of a result, and what to do.

    Attributes:
        action, headline: what the steps mean for the judging, in a word and as a title.
        warnings: those that the steps do not already say.
    """

    verdict: Verdict
    action: Action
    headline: str
    steps: list[Step]
    warnings: list[str]

    def lines(self) -> list[str]:
        """Returns the advice for a terminal."""
        return [
            *(f"Warning: {text}" for text in self.warnings),
            f"{self.verdict.sentence} {self.verdict.detail}".rstrip(),
            *(f"  {n}. {step.title}. {step.text}" for n, step in enumerate(self.steps, 1)),
        ]

    def to_json(self) -> dict[str, Any]:
        return {
            "verdict": f"{self.verdict.sentence} {self.verdict.detail}".rstrip(),
            "action": self.action,
            "steps": [f"{step.title}. {step.text}" for step in self.steps],
        }


def advise(found: Findings | None, circumstances: Circumstances = FROM_FILES) -> Advice:
    """Returns the advice. `found` is None for a collection that has not been measured yet."""
    if found is None:
        step = _before_any_figures(circumstances)
        return Advice(Verdict(""), step.action or "continue", step.title, [step], [])
    steps = list(Planner(found, circumstances).steps())
    deciding = next((s for action in _GRAVEST_FIRST for s in steps if s.action == action), None)
    if deciding and deciding.action == "check":  # It is too soon to stop, or to spend more.
        steps = [step for step in steps if step.action != "stop"]
        steps.sort(key=lambda step: step.action != "check")
    said = {key for step in steps for key in step.replaces}
    said |= {"unconnected"} if circumstances.pairs_within else set()  # That is by design.
    return Advice(
        verdicts.of_ranking(found) if found.purpose == "ranking" else verdicts.of_model(found),
        (deciding and deciding.action) or "stop",
        deciding.title if deciding else "",
        steps,
        [text for key, text in found.warnings.items() if key not in said],
    )


def _before_any_figures(at: Circumstances) -> Step:
    if not at.answers:
        return Step("continue", "Send the judges their links", "Nobody has answered yet.")
    if at.answers >= FIRST_FIGURES or (at.pairs_left == 0 and at.ranks):
        return Step("continue", "Measuring", "The first figures are on their way. Judging goes on.")
    if at.pairs_left == 0:
        return Step(
            "add items",
            "Add new items",
            "The judges have seen every pair, and those are too few for a model, which needs about "
            "100 items. To order just these, restart with --rank.",
        )
    return Step("continue", "Keep going", f"The first figures come after {FIRST_FIGURES} pairs.")
