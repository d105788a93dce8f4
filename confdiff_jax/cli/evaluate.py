"""`confdiff evaluate`: a saved model against labelled items, or against pairs with no labels."""

from pathlib import Path
from typing import Any

import click

from confdiff_jax.cli import fitted, pairs_argument, table_flags
from confdiff_jax.cli.command import Command, json_line, json_option
from confdiff_jax.cli.table_flags import existing_file, existing_path, tell

_SINGLE_FIGURES = {
    "auc": ("AUC", "the area under the ROC curve; chance is 0.5"),
    "brier": ("Brier", "the mean squared error of the probabilities"),
    "mean_squared_error": ("MSE", "the mean squared error of the differences"),
}


@click.command(cls=Command)
@click.argument("model", type=existing_path)
@click.argument("file", type=existing_file)
@click.option("--items", type=existing_path, help="The items' features, unless FILE holds them.")
@fitted.module_option
@fitted.moved_encoder_option
@table_flags.table_flags(*(name for name in table_flags.ALL_FLAGS if name != "context"))
@json_option
def evaluate(
    model: Path,
    file: Path,
    items: Path | None,
    module: str | None,
    encoder: str | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Check MODEL on new items: a FILE of their labels, or of judged pairs of them.

    Examples:
      confdiff evaluate model labelled.csv
      confdiff evaluate model new_pairs.csv --items new_patients.csv
    """
    from confdiff_jax.analysis import tables
    from confdiff_jax.analysis.encoders import pretrained
    from confdiff_jax.classifier import evaluation, saved

    opened = saved.read(model, fitted.own_module(module), encoder)
    flags["encoding"] = flags["encoding"] or opened.code_page
    flags = table_flags.with_remembered(flags, opened.summary.reading, file, items)
    options = table_flags.options_of(flags, features=opened.summary.features, context=())
    table = pairs_argument.read_items(items, [file], options) if items else None
    if tables.holds_pairs(file, options):
        compared, judgments, notices = tables.read_pairs(file, table, options)
        if opened.summary.answers == "amounts":  # A model of picks uses only their order anyway.
            notices += (judgments.describe_kind(),)
        with pretrained.reporting():
            figures = evaluation.on_pairs(opened, compared, judgments)
    else:
        labelled = tables.read_labels(file, table, options)
        with pretrained.reporting():
            notices, figures = labelled.notices, evaluation.on_labels(opened, labelled)

    tell([*notices, *(f"Warning: {text}" for text in figures["warnings"].values())])
    single = [
        f"{title:10} {figures[name]:.3f}  {meaning}"
        for name, (title, meaning) in _SINGLE_FIGURES.items()
        if figures.get(name) is not None
    ]
    lines = [*fitted.figure_lines(figures), *single]
    click.echo(json_line(figures) if as_json else "\n".join(lines))
