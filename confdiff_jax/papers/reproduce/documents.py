"""Writing a target's tables and figure, from the cells that have been run so far."""

import contextlib
import re

from confdiff_jax._support import files, plotting, replacing
from confdiff_jax._support.errors import InputError
from confdiff_jax.papers.reproduce import figures, table
from confdiff_jax.papers.reproduce.findings import findings, legend
from confdiff_jax.papers.reproduce.grid import Target
from confdiff_jax.papers.reproduce.outcomes import gather
from confdiff_jax.papers.reproduce.store import Store

_COMMENTS = {".md": "<!-- {} -->", ".tex": "% {}"}


def texts(target: Target, store: Store) -> dict[str, str]:
    """Returns the Markdown, CSV and LaTeX, by their file suffixes."""
    outcomes = gather(target, store)
    caption = legend(target, outcomes)
    notes = "".join(f"- {note}\n" for note in [caption, *findings(target, outcomes)])
    notes = notes.replace("<", r"\<")  # The names of a user's classes stay text.
    return {
        ".md": f"{target.title}.\n\n{table.markdown(target, outcomes)}\n{notes}",
        ".csv": table.as_csv(target, outcomes),
        ".tex": table.latex(target, outcomes, caption),
    }


def check_destination(target: Target, store: Store) -> None:
    """Refuses a folder in which `write` would replace a user's own file, or their edits."""
    page = store.folder / f"{target.name}.md"
    replacing.check_text(page, target.title)
    replacing.check_text(page.with_suffix(".tex"), table.LATEX_NEEDS)
    for path in map(page.with_suffix, (".png", ".pdf")):
        if target.picture and path.exists() and not page.exists():
            raise InputError(f"{path} has no table of ours beside it. Move it, or change --out.")
    replacing.check_table(page.with_suffix(".csv"), re.escape(",".join(table.columns(target))))


def write(target: Target, store: Store) -> None:
    """Writes the tables and any figure into the store's folder."""
    path, written = store.folder / target.name, texts(target, store)
    with contextlib.ExitStack() as tables:  # If one cannot be written, none is replaced.
        for suffix, text in written.items():
            partial = tables.enter_context(files.atomic_path(path.with_suffix(suffix)))
            if suffix in _COMMENTS:
                text = replacing.with_checksum(text, _COMMENTS[suffix])
            partial.write_text(text, encoding="utf-8", newline="")
    # After the tables, by which `check_destination` knows that a figure is ours.
    if target.picture and (figure := figures.draw(target, gather(target, store))):
        for suffix in (".png", ".pdf"):
            plotting.save(figure, path.with_suffix(suffix))
