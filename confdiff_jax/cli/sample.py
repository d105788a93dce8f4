"""`confdiff sample`: a sheet of random pairs for judges to fill in."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from confdiff_jax.cli import fitted
from confdiff_jax.cli.command import Command
from confdiff_jax.cli.table_flags import ITEM_FLAGS, existing_items, options_of, table_flags, tell
from confdiff_jax.errors import InputError

if TYPE_CHECKING:
    from confdiff_jax.judgments import AnswerKind
    from confdiff_jax.tables import Items

_EXAMPLES = """\b
Examples:
  confdiff sample patients.csv --pairs 500 --out sheet.xlsx
  confdiff sample photos --pairs 300 --question "Which is sharper?" --out sheet.xlsx
"""
_ADVICE = {
    "amounts": "In its diff column, answer from -3 (a, much more) through 0 to +3 (b, much more). "
    "Then fit with --scale 3.",
    "picks": "In its diff column, answer a, b or tie.",
}


@click.command(cls=Command, epilog=_EXAMPLES)
@click.argument("items", type=existing_items)
@click.option("--pairs", type=click.IntRange(1), required=True, help="How many pairs to draw.")
@click.option(
    "--out", type=Path, required=True, help="A new .csv, .tsv, .xlsx, .parquet or .jsonl file."
)
@click.option("--question", metavar="TEXT", help="What to ask the judges, beside each pair.")
@click.option(
    "--answers",
    type=click.Choice(["picks", "amounts"]),
    default="amounts",
    show_default=True,
    help="Whether judges say only who is ahead, or by how much.",
)
@click.option(
    "--no-features",
    is_flag=True,
    help="Allow items with nothing to learn from, for rank or for a fit with other --items.",
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@fitted.kind_option
@table_flags(*ITEM_FLAGS, "ignore")
def sample(
    items: Path,
    pairs: int,
    out: Path,
    question: str | None,
    answers: "AnswerKind",
    no_features: bool,
    seed: int,
    kinds: dict[str, str],
    **flags: Any,
) -> None:
    """Write a sheet of random pairs of ITEMS, a table or a folder of pictures, to fill in."""
    from confdiff_jax import tables
    from confdiff_jax.tables import sheet

    table = tables.read_items(items, options_of(flags, features=tuple(kinds)))
    tell(table.notices)
    sheet.check_sheet(table, out, pairs)
    if not no_features:
        tell([_features_of(table, kinds)])
    rows = sheet.independent_pairs(len(table.features), pairs, seed)
    sheet.write_sheet(table, out, rows, answers=answers, question=question)
    tell([f"Wrote {pairs:,} pairs to {out}. {_ADVICE[answers]}"])


def _features_of(items: "Items", kinds: dict[str, str]) -> str:
    """Says what a fit would learn from, so that no judge's time is spent on items with nothing."""
    from confdiff_jax.encoders import fit_encoder
    from confdiff_jax.encoders.table import NoFeaturesError
    from confdiff_jax.tables import pictures

    advice = (
        "Add columns that describe the items, or give one's --kind. If the sheet is only for rank, "
        "or the fit will have other --items, pass --no-features."
    )
    if items.ids is not None and not items.features.columns:
        why = f" {pictures.why_not_found(items.ids)}." if pictures.names_pictures(items.ids) else ""
        source = items.features.source
        raise InputError(f"{source} has only ids, so nothing to learn from.{why} {advice}")
    try:
        encoder = fit_encoder(items.features, kinds)
    except NoFeaturesError as error:
        raise InputError(f"{error} {advice}") from error
    return "\n  ".join(["A fit will learn from:", *encoder.describe()])
