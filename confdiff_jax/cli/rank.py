"""`confdiff rank`: a score and an interval for each judged item, the best first."""

from pathlib import Path
from typing import Any

import click

from confdiff_jax._support import files, replacing
from confdiff_jax.cli import fitted, pairs_argument, table_flags
from confdiff_jax.cli.command import Command, json_line, json_option
from confdiff_jax.cli.table_flags import existing_file, existing_path, tell


@click.command(cls=Command)
@pairs_argument.argument
@click.option("--items", type=existing_path, help="The items, for --features, --by and the report.")
@click.option(
    "--features",
    **table_flags.COLUMN_LIST,
    help="Columns that help to place items with few answers.  [default: none]",
)
@fitted.table_out_option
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
    out: Path | None, report: Path | None, by: str | None, as_json: bool, **flags: Any
) -> None:
    """Write a score and its 95% interval for each item in PAIRS, the best first.

    A file with several questions is ranked for each.

    Examples:
      confdiff rank picks.csv --out ranking.csv --report ranking.html
      confdiff rank ann.xlsx bo.xlsx --items reviews.csv --features text --scale 3
      confdiff rank picks.csv --items answers.csv --by author
      confdiff rank study
    """
    features, context = flags["features"] or (), flags["context"] or ()
    named = (*features, *flags["kinds"], *filter(None, [by]))
    options = table_flags.options_of(flags, features=named, context=context, each_question=True)
    from confdiff_jax.analysis import tables
    from confdiff_jax.analysis.encoders import pretrained
    from confdiff_jax.analysis.fitting.preparation import people_and_models
    from confdiff_jax.analysis.reporting import pages, ranking_output, ranking_page
    from confdiff_jax.classifier import rank_files

    replacing.check_text(report, pages.TITLE)
    judged = pairs_argument.read(flags, options, for_ranking=True)
    tell([people_and_models(judged.judgments)[0].describe_kind()])
    with pretrained.reporting():
        rankings = rank_files.rankings(judged, features=features, by=by, tell=tell)
    source = pairs_argument.source(flags)
    table = ranking_output.table(rankings, judged.items.context)
    if out or not as_json:
        replacing.check_table(out, ranking_output.header_pattern(table))
        tables.write_table(table, out)
    if report:
        files.write_text(report, ranking_page.render(rankings, source))
    tell(["\n".join(ranking_output.lines(rankings, source))])
    if as_json:
        values = ranking_output.to_json(rankings, table, source)
        click.echo(json_line(values | {"report": report and str(report)}))
