"""The `confdiff` command. Each command parses, calls and prints, and loads JAX only to work."""

import click

from confdiff_jax.cli.reproduce import reproduce
from confdiff_jax.cli.run import run


@click.group(commands=[run, reproduce], context_settings={"max_content_width": 100})
@click.version_option(package_name="confdiff-jax")
def main() -> None:
    """Learn a binary classifier from unlabelled pairs with a confidence difference."""
