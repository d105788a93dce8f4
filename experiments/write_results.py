"""Rebuilds the tables and figures in `results/` from its cells, and those in `docs/results.md`."""

import re
from pathlib import Path

from confdiff_jax import files
from confdiff_jax.study.reproduce import documents
from confdiff_jax.study.reproduce.store import Store
from confdiff_jax.study.reproduce.targets import TARGETS

PAGE = Path(__file__).parents[1] / "docs" / "results.md"
STORE = Store(Path(__file__).parent / "results")


def section(name: str) -> str:
    """Returns a target's Markdown, with its figure, if it has one, in place of its table."""
    target = TARGETS[name]
    title, table, notes = documents.texts(target, STORE)[".md"].split("\n\n")
    path = f"../experiments/results/{name}"
    if not table.split("\n")[2:]:
        return f"{title}\n\n{notes}"
    if target.picture:
        table = f"![{target.title}]({path}.png)\n\n[The same as a table.]({path}.md)"
    return f"{title}\n\n{table}\n\n{notes}"


def filled(page: str) -> str:
    """Returns the page with each marked section up to date."""
    marked = r"(<!-- (\w+) -->\n).*?(<!-- end -->)"
    return re.sub(marked, lambda m: m[1] + section(m[2]) + m[3], page, flags=re.DOTALL)


if __name__ == "__main__":
    for target in TARGETS.values():
        documents.write(target, STORE)
    files.write_text(PAGE, filled(PAGE.read_text(encoding="utf-8")))
