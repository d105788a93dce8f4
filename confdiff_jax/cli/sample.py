"""`confdiff sample`: sheets of pairs for judges to fill in."""

import contextlib
import dataclasses
import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from confdiff_jax._support.errors import InputError
from confdiff_jax.cli import fitted, pairs_argument, table_flags
from confdiff_jax.cli.command import Command
from confdiff_jax.cli.table_flags import ITEM_FLAGS, existing_path, tell

if TYPE_CHECKING:
    import pandas as pd

    from confdiff_jax.analysis.tables import Items, Options
    from confdiff_jax.judgments import AnswerKind, Judgments

_FLAGS_OF_EARLIER_ANSWERS = (
    *("col_a", "col_b", "col_diff", "col_chosen", "col_rejected", "col_judge"),
    *("scale", "blank", "where", "shown", "reverse"),
)
_SCALE_OF_A_SHEET = 3.0
_ADVICE = {
    "amounts": "In the diff column, answer from -3 (a, much more) through 0 to +3 (b, much more).",
    "picks": "In the diff column, answer a, b or tie.",
}
_NO_FIT = (
    "The sheet will do for rank, or for a fit with other --items. To fit "
    "from the sheet alone, add columns that describe the items. --no-features hides this notice."
)


@click.command(cls=Command)
@click.argument("items", type=existing_path)
@click.option("--pairs", type=click.IntRange(1), required=True, help="How many pairs to draw.")
@click.option(
    "--out", type=Path, required=True, help="A new .csv, .tsv, .xlsx, .parquet or .jsonl file."
)
@click.option(
    "--after",
    type=existing_path,
    multiple=True,
    metavar="PAIRS",
    help="Answers so far, in files or a collection, to choose the most informative pairs by.",
)
@click.option(
    "--judges",
    metavar="ann,bo",
    help="Share the pairs out: a sheet for each, with a small overlap.",
)
@click.option("--question", metavar="TEXT", help="What to ask the judges, beside each pair.")
@click.option(
    "--answers",
    type=click.Choice(["picks", "amounts"]),
    help="Whether judges say only who is ahead, or by how much.  [default: as before, or amounts]",
)
@click.option(
    "--no-features",
    is_flag=True,
    help="Skip the check of what a fit could learn from, and choose all pairs at random.",
)
@click.option(
    "--rank/--no-rank",
    "for_ranking",
    default=None,
    help="Choose for a ranking, or a classifier.  [default: a ranking only for systems' outputs]",
)
@click.option("--within", metavar="COLUMN", help="Pair only items that have the same value here.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@table_flags.show_option
@fitted.encoder_option
@fitted.kind_option
@table_flags.table_flags(*ITEM_FLAGS, "ignore", "systems", *_FLAGS_OF_EARLIER_ANSWERS)
def sample(
    items: Path,
    pairs: int,
    out: Path,
    after: tuple[Path, ...],
    judges: str | None,
    question: str | None,
    answers: "AnswerKind | None",
    no_features: bool,
    for_ranking: bool | None,
    within: str | None,
    seed: int,
    show: tuple[str, ...],
    encoder: str | None,
    kinds: dict[str, str],
    **flags: Any,
) -> None:
    """Write a sheet of pairs of ITEMS, a table or a folder of pictures, to fill in.

    Examples:
      confdiff sample patients.csv --pairs 500 --out sheet.xlsx
      confdiff sample photos --pairs 300 --question "Which is sharper?" --out sheet.xlsx
      confdiff sample patients.csv --pairs 100 --after sheet.xlsx --judges ann,bo --out next.xlsx
    """
    import numpy as np

    from confdiff_jax.analysis.appearance import Appearance
    from confdiff_jax.analysis.encoders import pretrained
    from confdiff_jax.analysis.fitting import choosing
    from confdiff_jax.analysis.tables.records import outputs
    from confdiff_jax.collecting.sheets import sheet
    from confdiff_jax.collecting.showing import pairing
    from confdiff_jax.collecting.showing.visible import is_yes_or_no, read_visible

    options = table_flags.options_of(flags, features=tuple(kinds), context=())
    paths = {None: out} if judges is None else _sheet_of_each(judges, out)
    compares = for_ranking or not is_yes_or_no(question or "")
    found = pairing.settle(items, options, within, compares=compares)
    options, within = found.options, found.within
    table, groups = read_visible(items, options, within, show=show, may_show_ids=True)
    tell([*found.notices, *table.notices])
    for path in paths.values():
        sheet.check_sheet(table, path, -(-pairs // len(paths)))
    features = table.features
    if not (no_features or _tell_features(table, kinds)):
        features = features[[]]
    earlier = _earlier_answers(after, table, options) if after else None
    answers = answers or (earlier.kind if earlier else "amounts")
    hides_ids = any(Appearance.of(table.features))
    if options.systems and table.ids is not None:
        table = dataclasses.replace(table, ids=outputs.masked(table.ids))
    elif hides_ids and table.ids is not None and out.suffix.lower() != ".xlsx":
        tell([f"{out} shows the ids. If they could sway a judge, write .xlsx, which hides them."])

    codes, rng = np.unique(groups, return_inverse=True)[1], np.random.default_rng(seed)
    with pretrained.reporting():
        chosen = choosing.choose(
            features,
            pairs,
            earlier,
            seed,
            kinds=kinds,
            encoder=encoder or pretrained.AUTO,
            candidates=choosing.pairs_within(codes, rng) if within else None,
            for_ranking=found.is_contest and compares if for_ranking is None else for_ranking,
            only_at_random=no_features,
        )
    names = [name for name in paths if name]
    shares = sheet.share_out(chosen, names, earlier, seed) if names else [chosen]
    lines = []
    # Either every judge gets a sheet or none does, since a second try would refuse to overwrite.
    with contextlib.ExitStack() as on_failure:
        for (name, path), (rows, at_random) in zip(paths.items(), shares, strict=True):
            if not len(rows):
                lines.append(f"No pair is left for {name or 'the judges'}, so there is no {path}.")
                continue
            sheet.write_sheet(
                table,
                path,
                rows,
                answers=answers,
                question=question,
                at_random=at_random,
                judge=[name] * len(rows) if name else None,
                hides_ids=hides_ids,
                hides_paths=bool(options.systems),
            )
            on_failure.callback(path.unlink)
            random = f", {at_random.sum():,} of them drawn at random" * bool(after)
            lines.append(f"Wrote {len(rows):,} pairs to {path}{random}.")
        on_failure.pop_all()
    to_fit = ["--scale 3"] * (answers == "amounts")
    to_fit += [f"--kind {shlex.quote('='.join(each))}" for each in kinds.items()]
    tell([*lines, _ADVICE[answers] + f" Then fit with {' '.join(to_fit)}" * bool(to_fit)])
    if options.systems:
        named = [f"--systems {shlex.quote(','.join(options.systems))}"] * bool(flags["systems"])
        to_rank = " ".join(["--items", shlex.quote(str(items)), *named])
        tell([f"The sheet's ids name no system. To rank the systems, add {to_rank}"])


def _sheet_of_each(judges: str, out: Path) -> dict[str | None, Path]:
    names = [name.strip() for name in judges.split(",") if name.strip()]
    in_files = [re.sub(r"[^\w.-]+", "_", name) for name in names]
    if not names or len({name.casefold() for name in in_files}) < len(names):
        raise InputError(f"--judges needs different names, separated by commas, not {judges!r}.")
    return {
        name: out.with_stem(f"{out.stem}-{own}") for name, own in zip(names, in_files, strict=True)
    }


def _earlier_answers(paths: tuple[Path, ...], items: "Items", options: "Options") -> "Judgments":
    """Returns answers whose rows are those of `items`."""
    from confdiff_jax.analysis import tables
    from confdiff_jax.analysis.encoders import equality
    from confdiff_jax.collecting.showing.visible import only

    if any(path.is_dir() for path in paths):
        read_folder = pairs_argument.read_collection(paths, items, options)
        tell(text for text in read_folder.notices if text not in items.notices)
        return read_folder.judgments

    tops = [tables.read_top(path, options.preferring("pairs")) for path in paths]
    for top in tops:
        _check_same_columns(top, items, options)

    def read(options: "Options") -> "tables.PairsFile":
        by_id = items if items.ids is not None else None
        return tables.read_pairs(paths, by_id, options, features_required=False)

    try:
        compared, judgments, notices = read(options)
    except InputError as error:  # A sheet asks for -3 to +3. Any other fault shows again below.
        if options.scale is not None or not all(tables.frames.match(top, "diff") for top in tops):
            raise
        compared, judgments, notices = read(dataclasses.replace(options, scale=_SCALE_OF_A_SHEET))
        steps = judgments.answer * _SCALE_OF_A_SHEET
        if steps.min() >= 0 or abs(steps - steps.round()).max() > 1e-3:
            raise error from None  # They may well run from 1 to 3, or be on several scales.
        notices += ("The earlier answers are read as running from -3 to +3, as in a sheet.",)
    tell([*(text for text in notices if text not in items.notices), judgments.describe_kind()])
    if items.ids is not None:
        return judgments
    shown_then = only(items, compared.features).features  # --show may have added columns since.
    rows = equality.positions_in(
        items.features if shown_then.columns.empty else shown_then, compared.features
    )
    if (rows < 0).any():
        raise InputError(
            f"The earlier answers are about items that {items.source} does not have. "
            "Give the same items as before."
        )
    return judgments.renumbered(rows)


def _check_same_columns(earlier: "pd.DataFrame", items: "Items", options: "Options") -> None:
    """Refuses to hide what an earlier sheet showed, since a fit could not join the two."""
    from confdiff_jax.analysis.tables import frames, origins, roles
    from confdiff_jax.analysis.tables.columns import key, listed

    settled = roles.keys([*options.ignore, *roles.ID, options.col_id])
    if gone := [
        n for n in items.ignored if key(n) not in settled and frames.match(earlier, f"{n}_a")
    ]:
        names = shlex.quote(",".join(gone))
        raise InputError(
            f"{origins.source(earlier)} has {listed(gone)}, which this sheet would hide. To do "
            f"without, give --ignore {names} here and to fit. To carry on as before, pass "
            f"--show {names}"
        )


def _tell_features(items: "Items", kinds: dict[str, str]) -> bool:
    """Says what a fit would learn from, and returns whether it could. A fault in them stops it."""
    from confdiff_jax.analysis.encoders import fit_encoder
    from confdiff_jax.analysis.encoders.table import NoFeaturesError

    if items.features.columns.empty:
        tell([f"{items.source} has only ids, so nothing to learn from. {_NO_FIT}"])
        return False
    try:
        encoder = fit_encoder(items.features, kinds)
    except NoFeaturesError as error:
        tell([f"{error} {_NO_FIT}"])
        return False
    tell(["\n  ".join(["A fit will learn from:", *encoder.describe()])])
    return True
