"""`confdiff collect`: a web server that asks judges the pairs worth asking."""

import contextlib
from pathlib import Path
from typing import Any

import click

from confdiff_jax import stopping
from confdiff_jax.cli import fitted, table_flags
from confdiff_jax.cli.command import Command
from confdiff_jax.errors import InputError
from confdiff_jax.progress import notice

_EXAMPLES = """\b
Examples:
  confdiff collect photos --question "Is this plant diseased?" --judges ann,bo --out study
  confdiff collect study
  confdiff collect --demo
"""
_DEMO_FOLDER = Path("runs", "demo")


@click.command(cls=Command, epilog=_EXAMPLES)
@click.argument(
    "source", metavar="ITEMS|FOLDER", type=click.Path(exists=True, path_type=Path), required=False
)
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
@click.option("--host", help="0.0.0.0 lets other machines in.  [default: 127.0.0.1]")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    help="0 takes any free one.  [default: as last time, or 8642]",
)
@fitted.encoder_option
@fitted.kind_option
@table_flags.table_flags(*table_flags.ITEM_FLAGS, "ignore")
def collect(
    source: Path | None,
    demo: bool,
    out: Path | None,
    judges: str | None,
    host: str | None,
    port: int | None,
    ignore: tuple[str, ...] | None,
    **flags: Any,
) -> None:
    """Ask judges about ITEMS on a web page, or carry on with the FOLDER of an earlier start.

    ITEMS is a table, or a folder of pictures. It prints a link for each judge, and one for the
    organiser's page, which says when to stop and fits the model.
    """
    from confdiff_jax.collecting.collection import is_collection

    if demo == (source is not None):
        raise InputError("Give one of ITEMS, the FOLDER of an earlier start, or --demo.")
    if source is None:
        from confdiff_jax.collecting import tomatoes

        out = out or _DEMO_FOLDER
        source = tomatoes.table_for(out)
        flags["question"] = flags["question"] or tomatoes.QUESTION
    if is_collection(source) and out and out.resolve() != source.resolve():
        raise InputError(f"{source} is a collection already. To carry on, leave --out out.")
    if not is_collection(source) and out is None:
        raise InputError(
            f"{source} is not a collection to carry on with. To start one from these items, "
            "pass --question and --out."
        )
    from confdiff_jax.collecting import opening, server, wording

    folder, reading = out or source, {name: flags.pop(name) for name in table_flags.ITEM_FLAGS}
    request = opening.Request(
        items=None if is_collection(source) else source,
        judges=[name for name in (judges or "").split(",") if name.strip()],
        reading={name: value for name, value in reading.items() if value is not None},
        ignore=ignore or (),
        **flags,
    )
    with opening.opened(folder, request) as site:
        from confdiff_jax.tables.columns import listed

        count, shown = len(site.items.features), listed(site.display.columns)
        table_flags.tell([*site.items.notices, f"{count:,} items. The judges see {shown}."])
        if demo:
            notice(tomatoes.STEPS)
        elif site.display.picture_count and not site.collection.encoder:
            notice(
                "To learn from pictures with fewer pairs, pass --encoder pretrained (a download)."
            )
        if wording.compares(site.collection.question) and not site.collection.yes_no_question:
            notice(
                "Now and then a judge is asked about one item. Word that with --yes-no-question."
            )
        with contextlib.suppress(stopping.Terminated):  # A server's ordinary end, like Ctrl-C.
            server.serve(site, host, port, _print_links)
    notice(f"\nStopped. Every answer is saved. To carry on: confdiff collect {folder}")


def _print_links(links: list[tuple[str, str]]) -> None:
    width = max(len(name) for name, _ in links)
    click.echo("\n".join(f"{name:{width}}  {link}" for name, link in links))
    notice("Give each judge their own link, and keep the organiser's. Ctrl-C stops the server.")
