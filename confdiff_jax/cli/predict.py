"""`confdiff predict`: a probability and a label for each item, or else a score."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from confdiff_jax._support import replacing
from confdiff_jax._support.errors import InputError
from confdiff_jax._support.progress import bar, notice
from confdiff_jax.cli import fitted, table_flags
from confdiff_jax.cli.command import Command

if TYPE_CHECKING:
    from confdiff_jax.analysis.encoders import Encoder
    from confdiff_jax.analysis.tables import Items, Options

_ROWS_FOR_AN_ENCODER = 256
_HEADER = r"(id,)?(probability,label|(probability,label,)?score,low,high)"


@click.command(cls=Command)
@click.argument("model", type=table_flags.existing_path)
@click.argument("items", type=table_flags.existing_path)
@click.option(
    "--threshold", type=float, help="The probability from which the label is 1.  [default: 0.5]"
)
@click.option(
    "--scores", is_flag=True, help="Add each score on the scale of rank, with its 95% interval."
)
@fitted.table_out_option
@click.option("--extrapolate", is_flag=True, help="Accept numbers that are far from the fit's.")
@fitted.module_option
@fitted.moved_encoder_option
@table_flags.table_flags(*table_flags.ITEM_FLAGS)
def predict(
    model: Path,
    items: Path,
    threshold: float | None,
    scores: bool,
    out: Path | None,
    extrapolate: bool,
    module: str | None,
    encoder: str | None,
    **flags: Any,
) -> None:
    """Write the probability and the label of each of ITEMS, in their order.

    If nothing in the fit showed where yes begins, it writes scores in their place.

    Examples:
      confdiff predict model new_patients.csv --out risk.csv
    """
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f"--threshold is a probability from 0 to 1, not {threshold}.")
    replacing.check_table(out, _HEADER)
    from confdiff_jax.analysis import tables
    from confdiff_jax.analysis.encoders import pretrained
    from confdiff_jax.analysis.encoders.drift_checks import DriftChecks
    from confdiff_jax.analysis.reporting import verdicts
    from confdiff_jax.classifier import saved
    from confdiff_jax.held_out.warnings import NO_CUT

    opened = saved.read(model, fitted.own_module(module), encoder)
    flags["encoding"] = flags["encoding"] or opened.code_page
    flags = table_flags.with_remembered(flags, opened.summary.reading, items)
    if not opened.has_cut:
        if threshold is not None:
            raise InputError(f"--threshold needs probabilities. {NO_CUT['no cut']}")
        notice(NO_CUT["no cut"])
    if caveat := verdicts.caveat(opened.figures().findings):
        notice(f"Warning: {caveat}")
    if scores and opened.scale.item_variance is None:
        notice("Warning: This model has no intervals for its scores. To get them, fit it again.")

    options = table_flags.options_of(flags, features=opened.encoder.columns)
    checks = DriftChecks(opened.encoder)

    def predictions() -> Iterator[Any]:
        for number, chunk in enumerate(_chunks(items, options, opened.encoder)):
            table_flags.tell(chunk.notices if number == 0 else ())
            columns = opened.predictions(chunk.features, threshold, with_scores=scores)
            checks.see(chunk.features)
            yield chunk.with_columns(**columns)
        if not extrapolate:
            checks.check_units()

    with pretrained.reporting(show_bars=False):
        tables.write_table(predictions(), out)
    if warning := checks.warning():
        notice(f"Warning: {warning}")


def _chunks(items: Path, options: "Options", encoder: "Encoder") -> Iterator["Items"]:
    """Streams the items. If they will be slow, a first pass counts them and checks any pictures."""
    from confdiff_jax.analysis.encoders import TableEncoder
    from confdiff_jax.analysis.tables import pictures, stream_items

    if not isinstance(encoder, TableEncoder) or not (encoder.pretrained or encoder.pictures):
        yield from stream_items(items, options)
        return
    total, done = 0, 0
    for chunk in stream_items(items, options):
        total += len(chunk.features)
        for name in encoder.pictures:
            pictures.check(encoder.column(chunk.features, name))
    with bar("Predicting", total, show=total > _ROWS_FOR_AN_ENCODER) as update:
        for chunk in stream_items(items, options):
            for start in range(0, len(chunk.features), _ROWS_FOR_AN_ENCODER):
                part = chunk.take(slice(start, start + _ROWS_FOR_AN_ENCODER))
                yield part
                update(done := done + len(part.features), "")
