"""`confdiff sample`: a sheet of random pairs for judges to fill in."""

from pathlib import Path
from typing import Any

import click

from confdiff_jax.cli.command import Command
from confdiff_jax.cli.table_flags import ITEM_FLAGS, existing_file, options_of, table_flags, tell


@click.command(
    cls=Command, epilog="\b\nExample:\n  confdiff sample patients.csv --pairs 500 --out sheet.xlsx"
)
@click.argument("items", type=existing_file)
@click.option("--pairs", type=click.IntRange(1), required=True, help="How many pairs to draw.")
@click.option(
    "--out", type=Path, required=True, help="A new .csv, .tsv, .xlsx, .parquet or .jsonl file."
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@table_flags(*ITEM_FLAGS, "ignore")
def sample(items: Path, pairs: int, out: Path, seed: int, **flags: Any) -> None:
    """Write a sheet of random pairs of ITEMS for judges to fill in."""
    from confdiff_jax import tables

    table = tables.read_items(items, options_of(flags))
    tables.write_sheet(table, out, pairs=pairs, seed=seed)
    advice = "In its diff column, say how much likelier b is to be positive than a, from -1 to +1."
    tell([*table.notices, f"Wrote {pairs:,} pairs to {out}. {advice}"])
