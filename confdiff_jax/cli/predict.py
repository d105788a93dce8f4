"""`confdiff predict`: a probability and a label for each item."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from confdiff_jax.cli import fitted, table_flags
from confdiff_jax.cli.command import Command
from confdiff_jax.errors import InputError

_OUR_COLUMNS = (["probability", "label"], ["id", "probability", "label"])
_STANDING_WARNINGS = (
    "no signal",
    "untested",
    "context",
    "signs only",
    "wide prior",
    "contradicted prior",
)


@click.command(
    cls=Command, epilog="\b\nExample:\n  confdiff predict model new_patients.csv --out risk.csv"
)
@click.argument("model", type=click.Path(exists=True, path_type=Path))
@click.argument("items", type=table_flags.existing_file)
@click.option(
    "--threshold",
    type=float,
    default=0.5,
    show_default=True,
    help="The probability from which the label is 1.",
)
@click.option(
    "--out",
    type=Path,
    help="A .csv, .tsv, .xlsx, .parquet or .jsonl file.  [default: CSV on stdout]",
)
@fitted.module_option
@table_flags.table_flags(*table_flags.ITEM_FLAGS)
def predict(
    model: Path, items: Path, threshold: float, out: Path | None, module: str | None, **flags: Any
) -> None:
    """Write the probability and the label of each of ITEMS, in their order."""
    if not 0 <= threshold <= 1:
        raise InputError(f"--threshold is a probability from 0 to 1, not {threshold}.")
    if out and out.is_file() and not _holds_predictions(out):
        raise InputError(f"{out} exists, and is not a file of predictions. Choose another --out.")
    from confdiff_jax import tables

    classifier = fitted.load_classifier(model, module)
    summary = classifier.summary_
    flags = table_flags.with_remembered(flags, summary.get("reading", {}), items)
    table_flags.tell(
        f"Warning: {text}"
        for cause, text in summary["warnings"].items()
        if cause in _STANDING_WARNINGS
    )

    def predictions() -> Iterator[Any]:
        for number, chunk in enumerate(tables.stream_items(items, table_flags.options_of(flags))):
            table_flags.tell(chunk.notices if number == 0 else ())
            s = classifier.predict_proba(chunk.features)[:, 1]
            yield chunk.with_columns(
                probability=s.astype("float32"), label=(s >= threshold).astype(int)
            )

    tables.write_table(predictions(), out)


def _holds_predictions(path: Path) -> bool:
    from confdiff_jax import tables

    try:
        with contextlib.closing(tables.read_chunks(path)) as chunks:
            return list(next(chunks).columns) in _OUR_COLUMNS
    except InputError:
        return path.stat().st_size == 0
