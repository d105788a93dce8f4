"""`confdiff reproduce`: a whole table of experiments."""

import re
from pathlib import Path
from typing import Any

import click

from confdiff_jax._support.errors import InputError
from confdiff_jax.cli import runtime
from confdiff_jax.cli.command import Command
from confdiff_jax.cli.dataset_flags import dataset_flags
from confdiff_jax.papers.config import READING_FIELDS, flag
from confdiff_jax.papers.reproduce.targets import TARGETS

_TARGET_LINES = "".join(f"\n  {name:12} {target.title}" for name, target in TARGETS.items())


def _shard(_: Any, __: Any, text: str) -> slice:
    match = re.fullmatch(r"(\d+)/([1-9]\d*)", text)
    if not match or int(match[1]) > int(match[2]):
        raise click.BadParameter(f"give I/N with I at most N, like 3/8, not {text!r}.")
    return slice(int(match[1]) % int(match[2]), None, int(match[2]))


@click.command(cls=Command, epilog=f"\b\nTargets:{_TARGET_LINES}")
@click.argument("name", metavar="TARGET", type=click.Choice(list(TARGETS)))
@click.option(
    "--out",
    type=Path,
    default="runs/reproduce",
    show_default=True,
    help="The folder of cells and tables.",
)
@click.option(
    "--dataset",
    "datasets",
    multiple=True,
    help="Run only this data set, or the grid on your own data, as for run. Repeatable.",
)
@dataset_flags
@click.option(
    "--method",
    "methods",
    multiple=True,
    help="Run only this method, or add my_module:name as a row. Repeatable.",
)
@click.option(
    "--prior", "priors", type=float, multiple=True, help="Run only this prior. Repeatable."
)
@click.option("--seeds", type=int, help="Seeds in each cell.")
@click.option("--epochs", type=int, help="Epochs in each cell.")
@click.option("--tune", is_flag=True, default=None, help="Choose the settings by cross-validation.")
@click.option(
    "--shard",
    default="1/1",
    callback=_shard,
    metavar="I/N",
    help="Run one of N parts. Count I from 0 or from 1.",
)
@click.option("--dry-run", is_flag=True, help="List the missing cells and the time expected.")
@click.option("--no-run", is_flag=True, help="Only write the tables and figures of stored cells.")
@click.option("--quiet", is_flag=True, help="Show no progress within a cell.")
@runtime.machine_options
def reproduce(
    name: str, out: Path, shard: slice, dry_run: bool, no_run: bool, **flags: Any
) -> None:
    """Run the missing cells of a table or figure, and write it as Markdown, CSV and LaTeX.

    Each cell is stored as it finishes, so the same command carries on after an interruption.

    Examples:
      confdiff reproduce table2 --dataset optdigits --prior 0.5
      confdiff reproduce table2 --method my_module:my_method
      confdiff reproduce methods --dataset tumours.csv --col-label diagnosis
      confdiff reproduce table1 --shard $SLURM_ARRAY_TASK_ID/8
    """
    host_flags = {each: flags.pop(each) for each in runtime.HOST_FLAGS}
    reading = {each: flags.pop(each) for each in (*READING_FIELDS, "positive_classes")}
    names, whole = flags.pop("datasets"), TARGETS[name]

    from confdiff_jax.papers.datasets import is_benchmark

    has_own_data = not all(map(is_benchmark, names))
    if not has_own_data and (given := [each for each in reading if reading[each]]):
        raise InputError(f"{flag(given[0])} is for a --dataset of your own.")
    chosen = whole.narrowed(datasets=() if has_own_data else names, **flags)
    lanes = max((config.seeds for config in chosen.configs()[shard]), default=1)
    runtime.keep_freed_memory()
    runtime.start_jax(lanes=lanes, devices=flags["devices"], **host_flags)

    from confdiff_jax.papers.reproduce import documents, own_targets, sweep
    from confdiff_jax.papers.reproduce.store import Store
    from confdiff_jax.training.hosts import is_leader, on_leader

    if has_own_data:  # Only now, since all hosts must learn if one cannot read them.
        whole = own_targets.on_own_data(whole, names, out=out, **reading)
        chosen = whole.narrowed(**flags)
    store, configs = Store(out), [] if no_run else chosen.configs()[shard]
    if dry_run:
        click.echo(sweep.forecast(configs, store))
        return
    on_leader(lambda: documents.check_destination(whole, store))
    failures = {} if no_run else sweep.sweep(configs, store)
    if is_leader():
        documents.write(whole.widened(chosen), store)  # The files keep every stored cell.
        click.echo(documents.texts(chosen, store)[".md"], nl=False)
    if failures:
        causes = "".join(f"\n  {cell}: {error}" for cell, error in failures.items())
        raise click.ClickException(f"{len(failures)} of {len(configs)} cells failed:{causes}")
