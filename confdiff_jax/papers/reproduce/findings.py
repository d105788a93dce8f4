"""The few sentences under a table: what its numbers are, and what they show."""

import collections
import statistics
from collections.abc import Iterator, Sequence

import numpy as np

from confdiff_jax.papers.reproduce.grid import Target
from confdiff_jax.papers.reproduce.outcomes import BEST_METHOD, Outcome, blocks, drawable, published
from confdiff_jax.papers.reproduce.targets import AS_IN_THE_TEXT, FULL_TEACHER, NO_PRIOR

Row = dict[tuple[str, ...], float]
"""One method's mean accuracies, by their labels on the other axes."""

_TOLERANCE = 0.01
_MATCH = "confdiff-match"
_COMPARED = (
    (BEST_METHOD, "confdiff-relu"),
    ("confdiff-relu", "confdiff-unbiased"),
    (BEST_METHOD, "pcomp-teacher"),
    (BEST_METHOD, AS_IN_THE_TEXT.label),
    (_MATCH, BEST_METHOD),
    (_MATCH, NO_PRIOR.label),
    ("oracle-hard", _MATCH),
)


def legend(target: Target, outcomes: Sequence[Outcome]) -> str:
    """Says what the numbers are, and what was run. A cell that a figure repeats counts once."""
    cells = list({repr(outcome.config): outcome for outcome in outcomes}.values())
    if not (ran := [outcome.result.config for outcome in cells if outcome.result]):
        return "No cell was run."
    lengths = collections.Counter(
        f"{each['seeds']} × {each['epochs']}{', tuned' * each['tune']}" for each in ran
    )
    own = dict.fromkeys(
        f" For {each['dataset']}, the positive classes are {', '.join(each['positive_classes'])}, "
        f"with {each['pairs']:,} pairs at a prior of {each['prior']:g}."
        for each in ran
        if "dataset_content" in each
    )
    measure = target.measure.replace("accuracy", "test accuracy").replace("_", " ")
    return (
        f"Each cell is the {measure}, as the mean ± standard deviation over seeds."
        + " In brackets are the published mean, and ours minus it." * (target.published == "beside")
        + f" Cells by seeds × epochs: {'; '.join(f'{n} at {k}' for k, n in lengths.most_common())}."
        + f" {len(cells) - len(ran)} of {len(cells)} cells were not run." * (len(ran) < len(cells))
        + "".join(own)
    )


def findings(target: Target, outcomes: Sequence[Outcome]) -> list[str]:
    """Returns what the cells that were run show."""
    if target.picture:
        outcomes = [outcome for block in drawable(outcomes) for row in block for outcome in row]
    if target.picture == "log-log":
        return list(_slopes(target, outcomes))
    at = [axis.field for axis in target.axes].index("method")
    rows: dict[str, Row] = collections.defaultdict(dict)
    for outcome in outcomes:
        if outcome.measured:
            labels = outcome.labels
            rows[labels[at]][labels[:at] + labels[at + 1 :]] = outcome.measured.mean
    found = [*_against_published(target, outcomes)]
    for first, second in _COMPARED:
        if gaps := _gaps(rows[first], rows[second]):
            found.append(f"`{first}` against `{second}`: {_tally(gaps)}.")
    fewest = target.axes[-1].variants[0].label
    full = rows.pop(FULL_TEACHER.label, {})
    teacher = {key: mean for key, mean in full.items() if key[-1] == fewest}
    for name, row in rows.items():
        if gaps := _gaps(row, teacher):
            found.append(
                f"`{name}` on {fewest} of the pairs against `pcomp-teacher` on all: {_tally(gaps)}."
            )
    return found


def signed(value: float, decimals: int) -> str:
    """Spells a difference with its sign.

    >>> signed(-0.26, 1), signed(-0.01, 1)
    ('−0.3', '+0.0')
    """
    return f"{value:+z.{decimals}f}".replace("-", "−")


def _gaps(row: Row, base: Row) -> list[float]:
    return [row[key] - base[key] for key in base if key in row]


def _tally(gaps: Sequence[float]) -> str:
    kept_up, mean = sum(gap >= -_TOLERANCE for gap in gaps), 100 * statistics.fmean(gaps)
    return f"{signed(mean, 2)} points, and ahead or within a point in {kept_up} of {len(gaps)}"


def _against_published(target: Target, outcomes: Sequence[Outcome]) -> Iterator[str]:
    gaps, ratios = collections.defaultdict(list), []
    for outcome in outcomes:
        config, ours = outcome.config, outcome.measured
        if ours and outcome.published:
            gaps[config.method].append(ours.mean - outcome.published.mean)
        is_headline = target.published == "above" and _MATCH in outcome.labels
        if ours and is_headline and (best := published(config.dataset, config.prior, BEST_METHOD)):
            ratios.append((1 - ours.mean) / (1 - best.mean))
    for method, own in reversed(gaps.items()):
        yield f"`{method}` against its published accuracy: {_tally(own)}."
    if ratios:
        mean = statistics.geometric_mean(ratios) if all(ratios) else 0
        yield (
            f"`{_MATCH}` beats the published `{BEST_METHOD}` in {sum(r < 1 for r in ratios)} of "
            f"{len(ratios)} cells, and makes {abs(1 - mean):.0%} {'fewer' if mean < 1 else 'more'} "
            "errors on average (a geometric mean). For images, the test subsets differ."
        )


def _slopes(target: Target, outcomes: Sequence[Outcome]) -> Iterator[str]:
    for row in (row for block in blocks(outcomes) for row in block):
        sizes = zip(target.axes[-1].values, row, strict=True)
        if len(points := [(n, each.measured.mean) for n, each in sizes if each.measured]) > 1:
            slope = signed(np.polyfit(np.log(points)[:, 0], np.log(points)[:, 1], 1)[0], 2)
            yield f"On log-log axes, `{row[0].labels[-2]}` has a slope of {slope}."
