"""The flags of `run` and `reproduce` that say how to read labelled data, and what is positive."""

import click

from confdiff_jax.cli.fitted import kind_option
from confdiff_jax.cli.flag_groups import together
from confdiff_jax.cli.table_flags import table_flags

dataset_flags = together(
    click.option(
        "--positive-classes",
        callback=lambda _, __, text: text and tuple(name.strip() for name in text.split(",")),
        metavar="A,B",
        help="The labels or folders that are positive. In run, also a benchmark's indices from 0.",
    ),
    table_flags("col_label", "ignore", "sheet", "decimal", "encoding"),
    kind_option,
    click.option("--picture-size", type=int, help="Squeeze pictures to this side.  [default: 32]"),
)
