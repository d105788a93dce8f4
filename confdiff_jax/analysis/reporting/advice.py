"""The one function that turns figures into a verdict and next steps.

The terminal, both reports and the organiser's page all show its words, so they cannot disagree.
"""

from typing import Any, NamedTuple

from confdiff_jax.analysis.fitting.assessment.findings import Findings
from confdiff_jax.analysis.reporting import steps, verdicts
from confdiff_jax.analysis.reporting.circumstances import Circumstances
from confdiff_jax.analysis.reporting.steps import Action, Step
from confdiff_jax.analysis.reporting.verdicts import Verdict

FROM_FILES = Circumstances()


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


def advise(found: Findings | None, at: Circumstances = FROM_FILES) -> Advice:
    """Returns the advice. `found` is None for a collection that has not been measured yet."""
    if found is None:
        return Advice(Verdict(""), [steps.before_any_figures(at)], [])
    said = steps.WARNINGS_COVERED | ({"unconnected"} if at.pairs_within else set())
    warnings = [text for key, text in found.warnings.items() if key not in said]
    return Advice(verdicts.of(found), steps.after(found, at), warnings)
