"""`confdiff fit`: from a file of judged pairs to a saved model and its report."""

from pathlib import Path
from typing import Any

import click

from confdiff_jax._support import files, replacing
from confdiff_jax._support.progress import notice
from confdiff_jax.cli import command, fitted, pairs_argument, runtime, table_flags
from confdiff_jax.cli.command import Command, json_line, json_option
from confdiff_jax.cli.table_flags import existing_file, existing_path, tell

_SETTINGS = ("prior", "method", "model", "epochs", "rescale", "amounts", "answers")


@click.command(cls=Command)
@pairs_argument.argument
@click.option("--items", type=existing_path, help="The items' features, unless PAIRS holds them.")
@click.option("--out", type=Path, required=True, help="A folder for the model and its report.")
@click.option("--report", type=Path, metavar="FILE", help="Also write a report that shows items.")
@click.option("--prior", type=float, help="The share of positives, if you know it.")
@click.option("--labels", type=existing_file, help="A few labelled items, drawn at random.")
@click.option(
    "--method",
    default="confdiff-match",
    show_default=True,
    help="Or another confdiff method, bradley-terry, or my_module:name.",
)
@click.option(
    "--model",
    help="gp, trees, blend, a network such as mlp, or my_module:name.  [default: by the data]",
)
@click.option(
    "--epochs",
    type=click.IntRange(1),
    help="A network's most epochs.  [default: by the number of pairs]",
)
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True)
@click.option(
    "--rescale", is_flag=True, help="Estimate how far the judges understate, and undo it."
)
@click.option(
    "--amounts",
    type=click.Choice(["probabilities", "grades"]),
    help="Whether amounts are differences of probabilities, or only grade how far one item is "
    "ahead.  [default: by the data]",
)
@fitted.question_option
@fitted.model_judge_option
@fitted.encoder_option
@fitted.kind_option
@table_flags.table_flags(*table_flags.ALL_FLAGS)
@json_option
def fit(out: Path, report: Path | None, seed: int, as_json: bool, **flags: Any) -> None:
    """Learn a classifier from judged PAIRS, and write a report on how far to trust it.

    If a network's fit is interrupted, the same command resumes it.

    Examples:
      confdiff fit pairs.csv --items patients.csv --out model
      confdiff fit sheet.xlsx --scale 3 --prior 0.3 --out model
      confdiff fit ann.xlsx bo.xlsx --scale 3 --out model
      confdiff fit pairs.csv --items photos --prior 0.5 --out model
      confdiff fit study --out model
    """
    options = table_flags.options_of(flags, features=tuple(flags["kinds"]))
    judged = pairs_argument.read(flags, options)

    from confdiff_jax.analysis.encoders import pretrained
    from confdiff_jax.analysis.fitting import folds
    from confdiff_jax.analysis.reporting import classifier_page, model_judges, pages
    from confdiff_jax.analysis.reporting.advice import advise
    from confdiff_jax.classifier import fit_and_report, saved

    saved.check_destination(out)
    replacing.check_text(report, pages.TITLE)
    flags["model"] = fitted.own_module(flags["model"])
    settings = {name: flags[name] for name in _SETTINGS}
    with pretrained.reporting():
        problem = fit_and_report.problem_of(judged, **settings, random_state=seed, verbose=True)
    notice(problem.describe())
    if problem.learner.is_network:
        command.say_that_it_resumes()
        runtime.start_jax(lanes=folds.FOLDS)
    remembered, source = pairs_argument.worth_remembering(flags), pairs_argument.source(flags)
    model, done = fit_and_report.fit_into(out, problem, judged.items, remembered, source)
    figures = model.figures(done)
    if report:
        files.write_text(report, classifier_page.render(figures, source, ids=judged.items.ids))
    report = report or out / saved.REPORT

    summary, advice = model.summary.to_json(), advise(figures.findings, source.circumstances)
    amounts, checked = model.summary.describe_amounts(), done.model_checks
    tell(filter(None, [amounts, *advice.lines(), *model_judges.lines(checked)]))
    if as_json:
        places = {"model": str(out), "report": str(report)}
        checks = {"model_judge_checks": [model_judges.to_json(each) for each in checked]}
        click.echo(json_line(summary | advice.to_json() | checks | places))
    else:
        click.echo("\n".join([*fitted.figure_lines(summary), f"{'report':10} {report}"]))
