"""What the commands on users' files share: a few flags, and figures in words."""

from pathlib import Path
from typing import Any

import click

_SHARES = {
    "accuracy": "accuracy",
    "precision": "precision",
    "recall": "recall",
    "agreement": "ranking",
    "judge_agreement": "judges",
}
_REMARKS = {
    "agreement": "pairs put in the judges' order; guessing gets 0.5",
    "judge_agreement": "two answers to one pair that agree",
}
_SOURCES = {
    "labels": "on the labelled items",
    "pairs": "if the answers are true differences of probabilities",
}


def _kinds(_: Any, __: Any, texts: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in text for text in texts):
        raise click.BadParameter("give COLUMN=KIND, like zip=category.")
    return {column: kind for column, _, kind in (text.rpartition("=") for text in texts)}


kind_option = click.option(
    "--kind",
    "kinds",
    multiple=True,
    callback=_kinds,
    metavar="COLUMN=KIND",
    help="Read a column as number, category, boolean, date, date-dmy, date-mdy, text, "
    "embedding or picture.",
)
encoder_option = click.option(
    "--encoder",
    metavar="NAME",
    help="A frozen model that gives features of text and pictures: none, pretrained for our "
    "choice, a name on the Hugging Face hub, or a folder.  [default: for a classifier our choice, "
    "if it can be downloaded and is quick enough; for a ranking, none]",
)
moved_encoder_option = click.option(
    "--encoder", metavar="FOLDER", help="The fit's pretrained encoder, if its folder has moved."
)
model_judge_option = click.option(
    "--model-judge",
    "model_judges",
    multiple=True,
    metavar="NAME",
    help="A judge that is a model, which counts as far as people bear it out. It may be repeated.",
)
table_out_option = click.option(
    "--out",
    type=Path,
    help="A .csv, .tsv, .xlsx, .parquet or .jsonl file.  [default: CSV on stdout]",
)
question_option = click.option(
    "--question", metavar="TEXT", help="What the judges were asked, for the report to name."
)
module_option = click.option(
    "--model", "module", metavar="my_module:name", help="Your own module, if the fit used one."
)


def own_module(model: str | None) -> Any:
    """Imports `my_module:name`, and leaves any other name as it is."""
    if not model or ":" not in model:
        return model
    from flax import linen as nn

    from confdiff_jax.training.plugins import load_object

    return load_object(model, nn.Module)


def figure_lines(figures: dict[str, Any]) -> list[str]:
    """Returns a line for each figure that is there, or says that none can be given."""
    if not figures.get("learned", True):
        return [f"{'accuracy':10} not given: nothing was learned that held-out pairs confirm"]
    remarks = _REMARKS | {"accuracy": _SOURCES.get(figures.get("accuracy_from", ""), "")}
    lines = [
        f"{title:10} {share['value']:.3f}  ({share['low']:.3f} to {share['high']:.3f})  "
        f"{remarks.get(name, '')}".rstrip()
        for name, title in _SHARES.items()
        if (share := figures.get(name))
    ]
    if withheld := figures.get("withheld"):
        lines.append(f"{'accuracy':10} not given. {withheld.partition('. ')[0].rstrip('.')}.")
    low, high = figures.get("prior_interval", (0, 1))
    if high - low < 1 and figures["prior"] is not None:
        interval = f"{low:.3f} to {high:.3f}"
        allowed = (
            f"as given; the data allow {interval}" if figures["prior_given"] else f"({interval})"
        )
        lines.append(f"{'prior':10} {figures['prior']:.3f}  {allowed}")
    return lines
