"""`confdiff collect`: a web server that asks judges the pairs worth asking."""

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from confdiff_jax._support import stopping
from confdiff_jax._support.errors import InputError
from confdiff_jax._support.progress import notice
from confdiff_jax.cli import fitted, table_flags
from confdiff_jax.cli.command import Command

if TYPE_CHECKING:
    from confdiff_jax.collecting.site import Site

_DEMO_FOLDER = Path("runs", "demo")


@click.command(cls=Command)
@click.argument("source", metavar="ITEMS|FOLDER", type=table_flags.existing_path, required=False)
@click.option(
    "--demo",
    is_flag=True,
    help="Try it on built-in pictures of tomatoes, in place of ITEMS.  [--out: runs/demo]",
)
@click.option("--question", metavar="TEXT", help='What to judge, such as "Is this review kind?"')
@click.option(
    "--yes-no-question",
    metavar="TEXT",
    help='What to ask about one item, if --question compares two ("Which is kinder?").',
)
@click.option("--out", type=Path, metavar="FOLDER", help="A new folder for the answers.")
@click.option("--judges", metavar="NAMES", help="Separated by commas.  [default: one judge]")
@click.option(
    "--answers",
    type=click.Choice(["picks", "amounts"]),
    help="Three buttons, or seven that also say by how much.  [default: amounts]",
)
@click.option(
    "--rank/--no-rank",
    "ranks",
    default=None,
    help="Rank the items, or learn a classifier.  "
    "[default: rank systems' outputs, and if nothing can be learned]",
)
@click.option("--within", metavar="COLUMN", help="Pair only items that have the same value here.")
@table_flags.show_option
@click.option(
    "--instructions", type=table_flags.existing_file, help="A text that judges read first."
)
@click.option(
    "--with",
    "model_answers",
    type=table_flags.existing_file,
    multiple=True,
    help="A file of confdiff ask, to start from. Judges never see it.",
)
@click.option("--open-link", is_flag=True, help="One link by which anybody can become a judge.")
@click.option("--most-judges", type=click.IntRange(1), help="How many may do so.  [default: 500]")
@click.option("--quota", type=click.IntRange(1), help="How many answers each judge gives.")
@click.option("--completion", metavar="CODE_OR_URL", help="What a judge gets on finishing.")
@click.option(
    "--backup", type=Path, metavar="FILE", help="Only copy FOLDER's answers to a new file."
)
@click.option("--restore", type=table_flags.existing_file, help="Only put such a backup back.")
@click.option("--host", help="0.0.0.0 lets other machines in.  [default: 127.0.0.1]")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    help="0 takes any free one.  [default: as last time, or 8642]",
)
@fitted.encoder_option
@fitted.kind_option
@table_flags.table_flags(*table_flags.ITEM_FLAGS, "ignore", "systems")
def collect(
    source: Path | None,
    demo: bool,
    out: Path | None,
    judges: str | None,
    host: str | None,
    port: int | None,
    ignore: tuple[str, ...] | None,
    instructions: Path | None,
    backup: Path | None,
    restore: Path | None,
    **flags: Any,
) -> None:
    """Ask judges about ITEMS on a web page, or carry on with the FOLDER of an earlier start.

    ITEMS is a table, or a folder of pictures or recordings. It prints a link for each judge, and
    one for the organiser's page, which says when to stop and gives the model or the ranking.

    Examples:
      confdiff collect photos --question "Is this plant diseased?" --judges ann,bo --out study
      confdiff collect names.csv --question "Which name is better?" --rank --out study
      confdiff collect outputs.csv --question "Which is clearer?" --out study
      confdiff collect study --open-link --quota 60 --completion C1A2B3C4
      confdiff collect study --backup monday.sqlite
      confdiff collect --demo
    """
    from confdiff_jax.collecting.collection import is_collection

    if backup or restore:
        _back_up_or_restore(source or out, backup, restore)
        return
    if demo == (source is not None):
        raise InputError("Give one of ITEMS, the FOLDER of an earlier start, or --demo.")
    if source is None:
        from confdiff_jax.collecting import tomatoes

        out = out or _DEMO_FOLDER
        source = tomatoes.table_for(out)
        flags["question"] = flags["question"] or tomatoes.QUESTION
        flags["show"] += tuple(set(tomatoes.FACTS) - set(ignore or ()))
    if is_collection(source) and out and out.resolve() != source.resolve():
        raise InputError(f"{source} is a collection already. To carry on, leave --out out.")
    if not is_collection(source) and out is None:
        raise InputError(
            f"{source} is not a collection to carry on with. To start one from these items, "
            "pass --question and --out."
        )
    from confdiff_jax.collecting import opening, server

    folder, reading = out or source, {name: flags.pop(name) for name in table_flags.ITEM_FLAGS}
    request = opening.Request(
        items=None if is_collection(source) else source,
        judges=[name for name in (judges or "").split(",") if name.strip()],
        reading={name: value for name, value in reading.items() if value is not None},
        ignore=ignore or (),
        instructions=_read_instructions(instructions) if instructions else None,
        **flags,
    )
    with opening.opened(folder, request) as site:
        table_flags.tell(_introduction(site))
        if demo:
            notice(tomatoes.STEPS)
        with contextlib.suppress(stopping.Terminated):  # A server's ordinary end, like Ctrl-C.
            server.serve(site, host, port, _print_links)
    notice(f"\nStopped. Every answer is saved. To carry on: confdiff collect {folder}")


def _introduction(site: "Site") -> list[str]:
    from confdiff_jax.collecting.showing.visible import is_yes_or_no

    catalogue, collection, lines = site.inventory.catalogue, site.collection, list(site.notices)
    if not catalogue.pair_count:
        return [*lines, "There is no pair to show. The answers are on the organiser's page."]
    lines.append(f"{len(catalogue.shown):,} items.")
    if collection.ranks:
        return lines
    if not (collection.yes_no_question or is_yes_or_no(collection.question)):
        lines.append(
            "Now and then a judge is asked about one item. Word that with --yes-no-question, or "
            "pass --rank if you want only a ranking."
        )
    return lines


def _read_instructions(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig").strip()
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not plain text in UTF-8. Save it as that.") from error


def _back_up_or_restore(folder: Path | None, backup: Path | None, restore: Path | None) -> None:
    from confdiff_jax.collecting import backups

    if folder is None or (backup and restore):
        raise InputError("Give the collection's FOLDER, and one of --backup and --restore.")
    if backup:
        count = backups.back_up(folder, backup)
        notice(f"{backup} has {count:,} answers, and every link. Keep it private.")
    elif restore:
        count = backups.restore(folder, restore)
        notice(f"Restored {count:,} answers. To carry on: confdiff collect {folder}")


def _print_links(links: list[tuple[str, str]]) -> None:
    width = max(len(name) for name, _ in links)
    click.echo("\n".join(f"{name:{width}}  {link}" for name, link in links))
    notice("Give each judge their own link, and keep the organiser's. Ctrl-C stops the server.")
