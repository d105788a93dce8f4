"""`confdiff rank`: a score and an interval for each judged item, the best first."""

from pathlib import Path
from typing import Any

import click

from confdiff_jax._support import files, replacing
from confdiff_jax._support.errors import InputError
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
    "--board", type=Path, metavar="FILE", help="Also write the systems' scores, if --by names them."
)
@click.option(
    "--within",
    metavar="COLUMN",
    help="The prompts on which systems were compared.  [default: prompt, or its like]",
)
@click.option(
    "--control",
    "controls",
    multiple=True,
    metavar="length|style|COLUMN",
    help="Take a liking for this out of the scores. It can be repeated.",
)
@click.option("--split", metavar="COLUMN", help="Also give a board for each category in this.")
@click.option("--elo", is_flag=True, help="Give the scores on the Elo scale, around 1,000.")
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
    out: Path | None, report: Path | None, board: Path | None, as_json: bool, **flags: Any
) -> None:
    """Write a score and its 95% interval for each item in PAIRS, the best first.

    A file with several questions is ranked for each.

    Examples:
      confdiff rank picks.csv --out ranking.csv --report ranking.html
      confdiff rank ann.xlsx bo.xlsx --items reviews.csv --features text --scale 3
      confdiff rank votes.csv --items outputs.csv --by system --control style --elo
      confdiff rank study
    """
    features, context = flags["features"] or (), flags["context"] or ()
    of_boards = [flags["by"], flags["within"], flags["split"], *flags["controls"]]
    named = (*features, *flags["kinds"], *filter(None, of_boards))
    options = table_flags.options_of(flags, features=named, context=context, each_question=True)
    from confdiff_jax.analysis import tables
    from confdiff_jax.analysis.encoders import pretrained
    from confdiff_jax.analysis.fitting.preparation import people_and_models
    from confdiff_jax.analysis.reporting import pages, ranking_output, ranking_page
    from confdiff_jax.classifier import rank_files

    replacing.check_text(report, pages.TITLE)
    judged = pairs_argument.read(flags, options, for_ranking=True)
    tell([people_and_models(judged.judgments)[0].describe_kind()])
    given = {name: flags[name] for name in rank_files.Request._fields if flags[name]}
    asked = rank_files.Request(**given)
    with pretrained.reporting():
        rankings = rank_files.rankings(judged, asked, tell)
    source = pairs_argument.source(flags)
    table = ranking_output.table([each.listed for each in rankings], asked.context_in(judged))
    written = {out: table} if out or not as_json else {}
    if board:
        if not all(each.board for each in rankings):
            raise InputError("--board needs systems that met on prompts. See --by and --within.")
        written[board] = ranking_output.table(rankings)
    for path, rows in written.items():
        replacing.check_table(path, ranking_output.header_pattern(rows))
    for path, rows in written.items():
        tables.write_table(rows, path)
    if written and not board and rankings[0].listed is not rankings[0]:
        tell(["The table has the single outputs. For one of the systems, pass --board FILE."])
    if report:
        files.write_text(report, ranking_page.render(rankings, source))
    tell(["\n".join(ranking_output.lines(rankings, source))])
    if as_json:
        values = ranking_output.to_json(rankings, table, source)
        click.echo(json_line(values | {"report": report and str(report)}))
