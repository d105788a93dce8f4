"""`confdiff rank`: a score and an interval for each judged item, the best first."""

from pathlib import Path
from typing import Any

import click

from confdiff_jax import files
from confdiff_jax.cli import fitted, pairs_argument, table_flags
from confdiff_jax.cli.command import Command, json_option, print_json
from confdiff_jax.cli.table_flags import existing_file, existing_items, tell
from confdiff_jax.errors import InputError

_EXAMPLES = """\b
Examples:
  confdiff rank picks.csv --out ranking.csv --report ranking.html
  confdiff rank ann.xlsx bo.xlsx --items reviews.csv --scale 3
  confdiff rank picks.csv --items answers.csv --by author
  confdiff rank study
"""
_FIRST_COLUMNS = ["id", "score", "low", "high", "comparisons"]


@click.command(cls=Command, epilog=_EXAMPLES)
@pairs_argument.argument
@click.option("--items", type=existing_items, help="Features, which help items with few answers.")
@click.option(
    "--out",
    type=Path,
    help="A .csv, .tsv, .xlsx, .parquet or .jsonl file.  [default: CSV on stdout]",
)
@click.option("--report", type=Path, metavar="FILE", help="Also write a page, such as ranks.html.")
@click.option("--by", metavar="COLUMN", help="Compare the groups of items in this column.")
@click.option(
    "--labels", type=existing_file, help="Ids with a yes or no, to find where yes begins."
)
@fitted.question_option
@fitted.model_judge_option
@fitted.encoder_option
@fitted.kind_option
@table_flags.table_flags(*table_flags.ALL_FLAGS)
@json_option
def rank(
    pairs: tuple[Path, ...],
    items: Path | None,
    out: Path | None,
    report: Path | None,
    by: str | None,
    labels: Path | None,
    question: str | None,
    encoder: str | None,
    kinds: dict[str, str],
    model_judges: tuple[str, ...],
    as_json: bool,
    **flags: Any,
) -> None:
    """Write a score and its 95% interval for each item in PAIRS, the best first.

    A file with several questions is ranked for each.
    """
    options = table_flags.options_of(
        flags,
        features=(*kinds, *filter(None, [by])),
        context=flags["context"] or (),
        each_question=True,
    )
    fitted.check_replaceable(out, lambda columns: columns[:5] == _FIRST_COLUMNS, "ranks")
    if report:
        _check_report(report, out)
    from confdiff_jax import tables
    from confdiff_jax.classifier import rank_files
    from confdiff_jax.encoders import pretrained
    from confdiff_jax.fitting import roster
    from confdiff_jax.reporting import ranking_output, ranking_page

    compared, judgments, labelled, kinds, encoder = pairs_argument.read(
        pairs, items, options, kinds=kinds, encoder=encoder, features_required=False
    )
    if labels:
        labelled = tables.read_labels_by_id(labels, compared, options)
        tell(labelled.notices)
    judgments = roster.with_model_judges(judgments, model_judges)
    tell([roster.split(judgments)[0].describe_kind()])
    with pretrained.reporting():
        rankings = rank_files.rankings(compared, judgments, labelled, kinds, encoder, by, tell)
    source = pairs_argument.source(pairs, [items, labels], question)
    table = ranking_output.table(rankings, compared.context)
    if out or not as_json:
        tables.write_table(table, out)
    if report:
        files.write_text(report, ranking_page.render(rankings, source))
    tell(ranking_output.lines(rankings, source))
    if as_json:
        print_json(
            ranking_output.to_json(rankings, table, source) | {"report": report and str(report)}
        )


def _check_report(report: Path, out: Path | None) -> None:
    """Refuses a place where the page could not be saved, or would replace some other file."""
    files.check_local(report, "--report")
    files.check_writable(report.parent)
    if out and report.resolve() == out.resolve():
        raise InputError("--report and --out name the same file.")
    if report.exists() and report.stat().st_size:
        with report.open("rb") as file:
            if b"<title>How far to trust this ranking" not in file.read(1_000):
                raise InputError(f"{report} exists, and is not a ranking's report. Choose another.")
