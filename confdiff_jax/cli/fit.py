"""`confdiff fit`: from a file of judged pairs to a saved model and its report."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from confdiff_jax.cli import fitted, runtime, table_flags
from confdiff_jax.cli.command import Command, json_option, print_json
from confdiff_jax.cli.table_flags import existing_file, tell
from confdiff_jax.errors import ConfDiffWarning

if TYPE_CHECKING:
    from confdiff_jax.tables import PairsFile

_EXAMPLES = """\b
Examples:
  confdiff fit pairs.csv --items patients.csv --out model
  confdiff fit sheet.xlsx --scale 3 --prior 0.3 --out model
"""


def _kinds(_: Any, __: Any, texts: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in text for text in texts):
        raise click.BadParameter("give COLUMN=KIND, like zip=category.")
    return {column: kind for column, _, kind in (text.rpartition("=") for text in texts)}


@click.command(cls=Command, epilog=_EXAMPLES)
@click.argument("pairs", type=existing_file)
@click.option("--items", type=existing_file, help="The items' features, unless PAIRS holds them.")
@click.option("--out", type=Path, required=True, help="A folder for the model and its report.")
@click.option("--prior", type=float, help="The share of positives, if you know it.")
@click.option(
    "--labels", type=existing_file, help="A few labelled items, chosen at random, as anchors."
)
@click.option(
    "--method",
    default="confdiff-match",
    show_default=True,
    help="Or another confdiff method, bradley-terry, or my_module:name.",
)
@click.option("--model", help="mlp (default), linear, or my_module:name.")
@click.option(
    "--epochs", type=click.IntRange(1), help="The most epochs.  [default: by the number of pairs]"
)
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True)
@click.option(
    "--rescale", is_flag=True, help="Estimate how far the judges understate, and undo it."
)
@click.option(
    "--kind",
    "kinds",
    multiple=True,
    callback=_kinds,
    metavar="COLUMN=KIND",
    help="Read a column as number, category, boolean, date, date-dmy, date-mdy, text or embedding.",
)
@table_flags.table_flags(*table_flags.ALL_FLAGS)
@json_option
def fit(
    pairs: Path,
    items: Path | None,
    out: Path,
    labels: Path | None,
    seed: int,
    as_json: bool,
    **flags: Any,
) -> None:
    """Learn a classifier from judged PAIRS, and write a report on how far to trust it."""
    reading = {name: flags.pop(name) for name in table_flags.ALL_FLAGS}
    options = table_flags.options_of(reading, features=tuple(flags["kinds"]))
    from confdiff_jax import tables

    table = tables.read_items(items, options) if items else None
    judged = tables.read_pairs(pairs, table, options)
    labelled = tables.read_labels(labels, table or judged.items, options) if labels else None
    tell([*judged.notices, *(labelled.notices if labelled else ())])

    from confdiff_jax.classifier import fitting, saved
    from confdiff_jax.classifier.estimator import ConfDiffClassifier

    runtime.start_jax(lanes=fitting.FOLDS)
    saved.check_destination(out)
    flags["model"] = fitted.own_module(flags["model"])
    classifier = ConfDiffClassifier(random_state=seed, verbose=True, **flags)
    with warnings.catch_warnings(action="ignore", category=ConfDiffWarning):
        classifier.fit(
            judged.judgments.rows,
            judged.judgments.answer,
            judged.items.features,
            sample_weight=judged.judgments.weight,
            anchors=labelled and (labelled.items.features, labelled.labels),
            item_ids=judged.items.identity,
        )
    summary = classifier.summary_
    summary["reading"] = table_flags.worth_remembering(reading)
    classifier.save(out)
    classifier.write_report(out / saved.REPORT, pair_names=_PairNames(judged))

    tell(f"Warning: {text}" for text in summary["warnings"].values())
    if as_json:
        print_json({**summary, "model": str(out), "report": str(out / saved.REPORT)})
    else:
        click.echo(
            "\n".join([*fitted.figure_lines(summary), f"{'report':10} {out / saved.REPORT}"])
        )


class _PairNames(Sequence[str]):
    """Names a pair by its row in the file and its ids, only when the report asks."""

    def __init__(self, judged: "PairsFile") -> None:
        self._judged = judged

    def __len__(self) -> int:
        return len(self._judged.judgments.rows)

    def __getitem__(self, position: Any) -> Any:
        ids, name = self._judged.items.ids, f"row {self._judged.judgments.source_row[position]}"
        return (
            name
            if ids is None
            else f"{name}: {' and '.join(ids.take(self._judged.judgments.rows[position]).tolist())}"
        )
