"""The sentences under a table, each computed from its cells."""

import statistics
from collections.abc import Iterator, Sequence

import numpy as np

from confdiff_jax.study.reproduce.published import published
from confdiff_jax.study.reproduce.targets import (
    MATCH,
    MATCH_NO_PRIOR,
    ORACLE,
    Cell,
    Target,
    Variant,
)
from confdiff_jax.study.result import Result

Results = Sequence[tuple[Cell, Result | None]]


def findings(target: Target, results: Results) -> list[str]:
    """Returns what the cells that were run show."""

    def row(variant: Variant) -> dict[tuple[str, float], Result]:
        return {(c.column.label, c.prior): r for c, r in results if r and c.row == variant}

    match, no_prior = row(MATCH), row(MATCH_NO_PRIOR)
    return [
        *(_against_published(match, target.reference) if target.reference else ()),
        *_mean_gap(match, row(ORACLE), "`oracle-hard`, which has the true labels,"),
        *_mean_gap(match, no_prior, "matching without the prior"),
        *_estimated_priors(no_prior),
    ]


def _against_published(match: dict[tuple[str, float], Result], reference: str) -> Iterator[str]:
    ratios = [
        (1 - result.accuracy.mean) / (1 - theirs.mean)
        for (_, prior), result in match.items()
        if (theirs := published(result.config["dataset"], prior, reference))
    ]
    if ratios:
        wins = sum(ratio < 1 for ratio in ratios)
        mean = statistics.geometric_mean(ratios) if all(ratios) else 0
        yield (
            f"`confdiff-match` beats the published `{reference}` in {wins} of {len(ratios)} cells, "
            f"with {mean:.3f} of its error in geometric mean. The published image cells used "
            "another test cut, which leaves out whole classes."
        )


def _mean_gap(
    match: dict[tuple[str, float], Result], others: dict[tuple[str, float], Result], name: str
) -> Iterator[str]:
    gaps = [
        100 * (others[key].accuracy.mean - match[key].accuracy.mean)
        for key in match
        if key in others
    ]
    if gaps:
        gap = statistics.fmean(gaps)
        yield (
            f"On average over {len(gaps)} cells, {name} is {abs(gap):.2f} points "
            f"{'above' if gap > 0 else 'below'} `confdiff-match`."
        )


def _estimated_priors(results: dict[tuple[str, float], Result]) -> Iterator[str]:
    figures = {key: result.diagnostics for key, result in results.items()}
    if len(figures) <= 3:
        for (column, prior), own in figures.items():
            yield (
                f"{column} at p = {prior:g}: the estimated prior is "
                f"{np.mean(own['prior_estimate']):.3f} "
                f"(at most {max(own['prior_estimate']):.3f} in a seed), the recall is "
                f"{np.mean(own['test_recall']):.2f}, and always saying no scores {1 - prior:.3f}."
            )
        return
    errors = np.concatenate(
        [
            np.subtract(own["prior_estimate"], own["labeller_mean_confidence"])
            for own in figures.values()
        ]
    )
    yield (
        f"Without the prior, its estimate differs from the labeller's mean confidence by "
        f"{np.abs(errors).mean():.3f} on average, and by {np.abs(errors).max():.3f} at most, over "
        f"{len(errors)} runs."
    )
    widths: dict[str, list[float]] = {}
    for (column, _), own in figures.items():
        widths.setdefault(column, []).extend(high - low for low, high in own["prior_interval"])
    listed = ", ".join(
        f"{column} {np.mean(each):.3f} ({max(each):.3f})" for column, each in widths.items()
    )
    yield f"The mean (and greatest) width of the prior's interval: {listed}."
