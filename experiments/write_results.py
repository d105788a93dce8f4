"""Rebuilds the tables and figures in `results/` from its cells, and the findings in the docs."""

import re
import statistics
from pathlib import Path

from confdiff_jax._support import files, plotting
from confdiff_jax.papers.reproduce import documents
from confdiff_jax.papers.reproduce.findings import findings, legend
from confdiff_jax.papers.reproduce.outcomes import BEST_METHOD, gather, published
from confdiff_jax.papers.reproduce.store import Store
from confdiff_jax.papers.reproduce.targets import TARGETS

PAGE = Path(__file__).parents[1] / "docs" / "results.md"
STORE = Store(Path(__file__).parent / "results")


def section(name: str) -> str:
    """Returns a target's findings, and a link to its full table."""
    target, path = TARGETS[name], f"../experiments/results/{name}"
    outcomes = gather(target, STORE)
    parts = [
        "\n".join(f"- {finding}" for finding in findings(target, outcomes)),
        f"[Full table]({path}.md), from `confdiff reproduce {name}`. {legend(target, outcomes)}",
    ]
    return "\n\n".join(parts) + "\n"


def filled(page: str) -> str:
    """Returns the page with each marked section up to date."""
    marked = r"(<!-- (\w+) -->\n).*?(<!-- end -->)"
    return re.sub(marked, lambda m: m[1] + section(m[2]) + m[3], page, flags=re.DOTALL)


def draw_headline() -> None:
    """Draws each data set's test error, averaged over the three priors."""
    names = {"confdiff-match": "ours, from as many pairs", "oracle-hard": "true labels"}
    errors: dict[str, dict[str, list[float]]] = {}
    for outcome in gather(TARGETS["beyond"], STORE):
        _, method, dataset = outcome.labels
        if method == BEST_METHOD:
            theirs = published(outcome.config.dataset, outcome.config.prior, method)
            name, accuracy = "ConfDiff-ABS, as published", theirs
        else:
            name, accuracy = names.get(method), outcome.measured
        if name and accuracy:
            errors.setdefault(name, {}).setdefault(dataset, []).append(100 - 100 * accuracy.mean)
    figure, ((axis,),) = plotting.panels(1, 1, (8.0, 2.8))
    colours = ("#999999", *plotting.COLOURS[::4])
    for shift, colour, (name, own) in zip((-0.27, 0, 0.27), colours, errors.items(), strict=True):
        places = [place + shift for place in range(len(own))]
        bars = axis.bar(places, list(map(statistics.fmean, own.values())), 0.27, color=colour)
        bars.set_label(name)
        axis.bar_label(bars, fmt="%.1f", fontsize=7)
    axis.set_xticks(range(len(own)), list(own))
    axis.set_ylabel("Test error (%)")
    axis.grid(False)
    axis.legend(frameon=False)
    plotting.save(figure, STORE.folder / "headline.png")


if __name__ == "__main__":
    draw_headline()
    for target in TARGETS.values():
        documents.write(target, STORE)
    files.write_text(PAGE, filled(PAGE.read_text(encoding="utf-8")))
