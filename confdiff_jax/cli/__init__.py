"""The `confdiff` command. Each command parses, calls and prints, and loads JAX only to work."""

import atexit
import gc

import click

from confdiff_jax.cli.ask import ask
from confdiff_jax.cli.collect import collect
from confdiff_jax.cli.evaluate import evaluate
from confdiff_jax.cli.fit import fit
from confdiff_jax.cli.predict import predict
from confdiff_jax.cli.rank import rank
from confdiff_jax.cli.reproduce import reproduce
from confdiff_jax.cli.run import run
from confdiff_jax.cli.sample import sample


@click.group(
    commands=[run, reproduce, sample, collect, ask, fit, rank, predict, evaluate],
    context_settings={"max_content_width": 100},
)
@click.version_option(package_name="confdiff-jax")
def main() -> None:
    """Turn comparisons of items into a classifier or a ranking."""
    # Collecting the libraries' objects on the way out would take a fifth of a short command.
    atexit.register(gc.freeze)
