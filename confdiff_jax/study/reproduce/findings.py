"""The sentences under a table or a figure, each computed from its cells."""

import itertools
import statistics
from collections.abc import Iterator, Sequence

import numpy as np

from confdiff_jax.study.reproduce.grid import Target
from confdiff_jax.study.reproduce.notes import signed
from confdiff_jax.study.reproduce.outcomes import Outcome, blocks, drawable
from confdiff_jax.study.reproduce.published import BEST_METHOD, published
from confdiff_jax.study.reproduce.targets import AS_IN_THE_TEXT, FULL_TEACHER, NO_PRIOR
from confdiff_jax.study.result import Result

Row = dict[tuple[str, ...], Result]
"""One method's results, by their labels on the other axes."""

_TOLERANCE = 0.01
_MOST_NAMED = 4


def findings(target: Target, outcomes: Sequence[Outcome]) -> list[str]:
    """Returns what the cells that were run show."""
    if target.picture:
        outcomes = [outcome for block in drawable(outcomes) for row in block for outcome in row]
        if not outcomes:
            return ["Too few cells were run to draw the figure."]
    at = [axis.field for axis in target.axes].index("method")
    rows: dict[str, Row] = {variant.label: {} for variant in target.axes[at].variants}
    for outcome in outcomes:
        if outcome.result:
            labels = outcome.labels
            rows[labels[at]][labels[:at] + labels[at + 1 :]] = outcome.result
    match, no_prior = rows.get("confdiff-match", {}), rows.get(NO_PRIOR.label, {})
    if target.picture == "log-log":
        return list(_slopes(target, outcomes))
    if target.picture == "lines":
        return [*_means(rows), *_with_fewest_pairs(target, rows)]
    if target.picture == "heat maps":
        return [*_means(rows), *_ordering(rows, [axis.heading for axis in target.axes[-2:]])]
    if target.published == "beside":
        text = rows.get(AS_IN_THE_TEXT.label, {})
        return [
            *_agreement(outcomes),
            *_ordering(rows),
            *_mean_gap(text, "the `paper` preset", rows.get(BEST_METHOD, {}), "`release`"),
        ]
    oracle = rows.get("oracle-hard", {})
    return [
        *(_against_published(match) if target.published else ()),
        *_mean_gap(oracle, "`oracle-hard`, with the true labels,", match, "`confdiff-match`"),
        *_mean_gap(no_prior, "matching without the prior", match, "`confdiff-match`"),
        *(_prior_errors(no_prior) if match else _rare_priors(no_prior)),
    ]


def _gaps(row: Row, base: Row) -> list[float]:
    return [row[key].accuracy.mean - base[key].accuracy.mean for key in base if key in row]


def _tally(name: object, gaps: Sequence[float]) -> str:
    """Says how many gaps are within the tolerance or above it, and their mean in points."""
    kept_up = sum(gap >= -_TOLERANCE for gap in gaps)
    return f"`{name}` {kept_up} of {len(gaps)} ({signed(100 * statistics.fmean(gaps), 1)})"


def _agreement(outcomes: Sequence[Outcome]) -> Iterator[str]:
    gaps: dict[object, list[float]] = {}
    for outcome in outcomes:
        if outcome.measured and outcome.published:
            gap = outcome.measured.mean - outcome.published.mean
            gaps.setdefault(outcome.config.method, []).append(gap)
    if gaps:
        counts = (_tally(method, own) for method, own in reversed(gaps.items()))
        yield (
            "Cells within 1.0 point of the published mean, or above it (and the mean difference in "
            f"points): {', '.join(counts)}."
        )


def _ordering(rows: dict[str, Row], headings: Sequence[str] = ()) -> Iterator[str]:
    """Checks the paper's claims. `headings` name any axes after the prior and the data set."""

    def place(prior: str, dataset: str, *rest: str) -> str:
        named = (f"{heading} = {label}" for heading, label in zip(headings, rest, strict=True))
        return f"{dataset} at {' and '.join(named) or prior}"

    pcomp = [name for name in rows if name.startswith("pcomp-")]
    claims = {
        "ABS ≥ ReLU": ("confdiff-abs", ["confdiff-relu"]),
        "ReLU ≥ unbiased": ("confdiff-relu", ["confdiff-unbiased"]),
        "ABS ≥ every Pcomp method": ("confdiff-abs", pcomp),
    }
    verdicts = []
    for claim, (better, others) in claims.items():
        leads = {
            key: result.accuracy.mean - max(rows[other][key].accuracy.mean for other in others)
            for key, result in rows.get(better, {}).items()
            if others and all(key in rows.get(other, {}) for other in others)
        }
        failed = [
            f"{place(*key)}, by {-100 * lead:.2f} points" for key, lead in leads.items() if lead < 0
        ]
        if leads:
            named = f" (not {'; '.join(failed)})" if 0 < len(failed) <= _MOST_NAMED else ""
            verdicts.append(f"{claim} in {len(leads) - len(failed)} of {len(leads)}{named}")
    if verdicts:
        settings = " and ".join(headings) or "data set and prior"
        yield f"The paper's ordering, for each {settings}: {', '.join(verdicts)}."


def _means(rows: dict[str, Row]) -> Iterator[str]:
    ran = {name: row for name, row in rows.items() if row}
    common = set.intersection(*map(set, ran.values())) if ran else set()
    if common:
        accuracies = {name: [row[key].accuracy.mean for key in common] for name, row in ran.items()}
        listed = (
            f"{name} {statistics.fmean(own):.3f} ({min(own):.3f})"
            for name, own in accuracies.items()
        )
        yield f"The mean (and least) accuracy over {len(common)} settings: {'; '.join(listed)}."


def _with_fewest_pairs(target: Target, rows: dict[str, Row]) -> Iterator[str]:
    share, teacher = target.axes[-1].variants[0].label, rows.get(FULL_TEACHER.label, {})
    levels = {key: result for key, result in teacher.items() if key[-1] == share}
    verdicts = [
        _tally(name, gaps)
        for name, row in rows.items()
        if row is not teacher and (gaps := _gaps(row, levels))
    ]
    if verdicts:
        yield (
            f"Panels in which {share} of the pairs come within 1.0 point of `pcomp-teacher` with "
            f"all of them, or above it (and the mean difference in points): {', '.join(verdicts)}."
        )


def _slopes(target: Target, outcomes: Sequence[Outcome]) -> Iterator[str]:
    slopes = []
    for row in itertools.chain.from_iterable(blocks(outcomes)):
        sizes = zip(target.axes[-1].values, row, strict=True)
        points = [(size, outcome.measured.mean) for size, outcome in sizes if outcome.measured]
        if len(points) > 1:
            x, y = np.log(points).T
            slopes.append(f"`{row[0].labels[-2]}` {signed(np.polyfit(x, y, 1)[0], 2)}")
    if slopes:
        yield f"Slopes on log-log axes, where the theorem's bound has −0.50: {', '.join(slopes)}."


def _against_published(match: Row) -> Iterator[str]:
    ratios = [
        (1 - result.accuracy.mean) / (1 - theirs.mean)
        for result in match.values()
        if (theirs := published(result.config["dataset"], result.config["prior"], BEST_METHOD))
    ]
    if ratios:
        wins = sum(ratio < 1 for ratio in ratios)
        mean = statistics.geometric_mean(ratios) if all(ratios) else 0
        yield (
            f"`confdiff-match` beats the published `{BEST_METHOD}` in {wins} of {len(ratios)} "
            f"cells, with {mean:.3f} of its error in geometric mean. The published image cells "
            "used another test cut, which leaves out whole classes."
        )


def _mean_gap(row: Row, name: str, base: Row, base_name: str) -> Iterator[str]:
    if gaps := _gaps(row, base):
        gap = 100 * statistics.fmean(gaps)
        yield (
            f"On average over {len(gaps)} cells, {name} is {abs(gap):.2f} points "
            f"{'above' if gap > 0 else 'below'} {base_name}."
        )


def _rare_priors(row: Row) -> Iterator[str]:
    for result in row.values():
        prior, own = result.config["prior"], result.diagnostics
        yield (
            f"At p = {prior:g} the estimated prior is {np.mean(own['prior_estimate']):.3f} "
            f"(at most {max(own['prior_estimate']):.3f} in a seed), the recall is "
            f"{np.mean(own['test_recall']):.2f}, and always saying no scores {1 - prior:.3f}."
        )


def _prior_errors(row: Row) -> Iterator[str]:
    errors: list[float] = []
    widths: dict[str, list[float]] = {}
    for labels, result in row.items():
        own = result.diagnostics
        errors += list(np.abs(np.subtract(own["prior_estimate"], own["labeller_mean_confidence"])))
        widths.setdefault(labels[-1], []).extend(high - low for low, high in own["prior_interval"])
    if errors:
        yield (
            "Without the prior, its estimate differs from the labeller's mean confidence by "
            f"{np.mean(errors):.3f} on average, and by {max(errors):.3f} at most, over "
            f"{len(errors)} runs."
        )
        listed = (f"{name} {np.mean(own):.3f} ({max(own):.3f})" for name, own in widths.items())
        yield f"The mean (and greatest) width of the prior's interval: {', '.join(listed)}."
