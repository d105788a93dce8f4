"""A target's results as a Markdown table and as CSV."""

import csv
import io
from collections import Counter
from collections.abc import Sequence

from confdiff_jax.study.reproduce.findings import Results, findings
from confdiff_jax.study.reproduce.published import published
from confdiff_jax.study.reproduce.store import Store, settings_of
from confdiff_jax.study.reproduce.targets import Cell, Target
from confdiff_jax.study.result import Accuracy, Result


def gather(target: Target, store: Store) -> Results:
    """Pairs each cell with what the store has for it."""
    return [(cell, store.nearest(settings_of(cell.config))) for cell in target.cells()]


def markdown(target: Target, results: Results) -> str:
    """Returns the table, what was really run, and the findings. Each block's best is bold."""
    lines = [_line(["Prior", "Method", *(column.label for column in target.columns)])]
    lines.append(_line(["---"] * (2 + len(target.columns))))
    for prior in target.priors:
        block = [(cell, result) for cell, result in results if cell.prior == prior]
        if target.reference:
            datasets = {cell.column.label: cell.config.dataset for cell, _ in block}.values()
            theirs = [str(published(name, prior, target.reference) or "") for name in datasets]
            lines.append(_line([f"{prior:g}", f"published {target.reference}", *theirs]))
        for row in target.rows:
            entries = [_entry(cell, result, block) for cell, result in block if cell.row == row]
            lines.append(_line([f"{prior:g}", row.label, *entries]))
    notes = [*_what_was_run(results), *findings(target, results)]
    return "\n".join([f"{target.title}.", "", *lines, "", *(f"- {note}" for note in notes)]) + "\n"


def as_csv(results: Results) -> str:
    """Returns one line for each cell, whose figures are empty if it was not run."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["prior", "row", "column", "mean", "std", "seeds", "epochs", "published_mean"])
    for cell, result in results:
        figures = [""] * 5
        if result:
            accuracy, theirs = result.accuracy, _published(result)
            figures = [
                f"{accuracy.mean:.5f}",
                "" if accuracy.std is None else f"{accuracy.std:.5f}",
            ]
            figures += [
                result.config["seeds"],
                result.config["epochs"],
                str(theirs.mean) if theirs else "",
            ]
        writer.writerow([cell.prior, cell.row.label, cell.column.label, *figures])
    return text.getvalue()


def _published(result: Result) -> Accuracy | None:
    """Only the `release` preset does what the published cells did."""
    config = result.config
    if config["preset"] != "release":
        return None
    return published(config["dataset"], config["prior"], config["method"])


def _entry(cell: Cell, result: Result | None, block: Results) -> str:
    if result is None:
        return "not run"
    # Oracles are a yardstick: they do not compete.
    rivals = [
        other.accuracy.mean
        for place, other in block
        if other and place.column == cell.column and not place.row.label.startswith("oracle")
    ]
    is_best = (
        len(rivals) > 1
        and not cell.row.label.startswith("oracle")
        and result.accuracy.mean == max(rivals)
    )
    text = f"**{result.accuracy}**" if is_best else str(result.accuracy)
    if theirs := _published(result):
        text += f" (published {theirs.mean:.3f}, {result.accuracy.mean - theirs.mean:+.3f})"
    return text


def _what_was_run(results: Results) -> list[str]:
    """Names each column's usual seeds and epochs, and every cell that had others."""
    lengths: dict[str, list[tuple[Cell, str]]] = {}
    for cell, result in results:
        if result:
            length = f"{result.config['seeds']} × {result.config['epochs']}"
            lengths.setdefault(cell.column.label, []).append((cell, length))
    columns: dict[str, list[str]] = {}
    exceptions = []
    for label, cells in lengths.items():
        usual = Counter(length for _, length in cells).most_common(1)[0][0]
        columns.setdefault(usual, []).append(label)
        exceptions += [
            f"{own} for {c.row.label} on {label} at {c.prior:g}" for c, own in cells if own != usual
        ]
    parts = [
        f"{usual} for {', '.join(labels)}" if len(columns) > 1 else usual
        for usual, labels in columns.items()
    ]
    return (
        [f"Test accuracy, mean ± std. Seeds × epochs: {'; '.join(parts + exceptions)}."]
        if parts
        else []
    )


def _line(entries: Sequence[str]) -> str:
    return "| " + " | ".join(entries) + " |"
