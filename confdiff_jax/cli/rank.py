"""`confdiff rank`: a score and an interval for each judged item, the best first."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from confdiff_jax.cli import fitted, pairs_argument, table_flags
from confdiff_jax.cli.command import Command
from confdiff_jax.cli.table_flags import existing_items, tell

if TYPE_CHECKING:
    from confdiff_jax.tables import Items

_EXAMPLES = """\b
Examples:
  confdiff rank picks.csv --out ranking.csv
  confdiff rank ann.xlsx bo.xlsx --items reviews.csv --scale 3
  confdiff rank study
"""
_COLUMNS = ["id", "score", "low", "high", "comparisons"]


@click.command(cls=Command, epilog=_EXAMPLES)
@pairs_argument.argument
@click.option("--items", type=existing_items, help="Features, which help items with few answers.")
@click.option(
    "--out",
    type=Path,
    help="A .csv, .tsv, .xlsx, .parquet or .jsonl file.  [default: CSV on stdout]",
)
@fitted.model_judge_option
@fitted.encoder_option
@fitted.kind_option
@table_flags.table_flags(*(name for name in table_flags.ALL_FLAGS if name != "context"))
def rank(
    pairs: tuple[Path, ...],
    items: Path | None,
    out: Path | None,
    encoder: str | None,
    kinds: dict[str, str],
    model_judges: tuple[str, ...],
    **flags: Any,
) -> None:
    """Write a score and its 95% interval for each item in PAIRS, the best first."""
    options = table_flags.options_of(flags, features=tuple(kinds), context=(), one_question=True)
    fitted.check_replaceable(out, [_COLUMNS, [*_COLUMNS, "group"]], "ranks")
    import numpy as np

    from confdiff_jax import tables
    from confdiff_jax.classifier.ranking import rank_items
    from confdiff_jax.encoders import pretrained
    from confdiff_jax.fitting import roster

    compared, judgments, _, kinds, encoder = pairs_argument.read(
        pairs, items, options, kinds=kinds, encoder=encoder, features_required=False
    )
    judgments = roster.with_model_judges(judgments, model_judges)
    tell([roster.split(judgments)[0].describe_kind()])
    if compared.identity is not None:  # An item whose features differ between rows is still one.
        _, first_row, item = np.unique(compared.identity, return_index=True, return_inverse=True)
        judgments = judgments.renumbered(first_row[item])
    with pretrained.reporting():
        ranking = rank_items(judgments, compared.features, kinds, encoder)
    tell(f"Warning: {text}" for text in ranking.warnings.values())

    ranked = ranking.items.round(4)
    if ranking.groups.nunique() > 1:
        ranked["group"] = ranking.groups + 1
    ranked = ranked.loc[ranking.items["score"].sort_values(ascending=False, kind="stable").index]
    ranked.insert(0, "id", _names(compared, ranked.index.to_numpy()))
    tables.write_table(ranked, out)


def _names(items: "Items", rows: Any) -> Any:
    """Returns the items' ids, or else their values in the column with the most distinct ones."""
    from confdiff_jax.tables import cells, distinct

    if items.ids is not None:
        return cells.for_pandas(items.ids.take(rows).values)
    table = items.features.take(rows)
    counts = {name: len(distinct.distinct_rows([table[name]], len(rows))[1]) for name in table}
    best, first = max(counts, key=counts.__getitem__), table.columns[0]
    tell([f"The pairs have no ids, so each item goes by its {best!r}."])
    if first != best:
        tell([f"To rank the values of {first!r} instead, pass its columns as --col-a, --col-b."])
    return cells.for_pandas(table[best].values)
