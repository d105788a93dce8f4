"""A target's results as a table: Markdown, LaTeX and CSV."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from confdiff_jax.papers.reproduce.findings import signed
from confdiff_jax.papers.reproduce.grid import Target
from confdiff_jax.papers.reproduce.outcomes import BEST_METHOD, Block, Outcome, blocks, published

LATEX_NEEDS = r"% Needs \usepackage{booktabs,adjustbox}."
_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "`": "",
    "±": r"$\pm$",
    "×": r"$\times$",
    "≥": r"$\geq$",
    "−": "$-$",
    "²": "$^2$",
    "ε": r"$\epsilon$",
    "σ": r"$\sigma$",
}


class _Entry(NamedTuple):
    text: str
    is_best: bool = False
    aside: str = ""


def markdown(target: Target, outcomes: Sequence[Outcome]) -> str:
    """Returns the table. The best figure in each column of a block is bold."""

    def line(entries: Sequence[_Entry]) -> str:
        texts = (re.sub(r"([|*<\\])", r"\\\1", entry.text) for entry in entries)
        shown = (
            (f"**{text}**" if entry.is_best else text) + entry.aside
            for text, entry in zip(texts, entries, strict=True)
        )
        return f"| {' | '.join(shown)} |\n"

    header = _header(target)
    rows = [row for block in _shown(outcomes) for row in _rows(target, block)]
    return "".join(map(line, [header, [_Entry("---")] * len(header), *rows]))


def latex(target: Target, outcomes: Sequence[Outcome], caption: str) -> str:
    """Returns a `table*` that fits on one page."""

    def line(entries: Sequence[_Entry]) -> str:
        shown = (
            (rf"\textbf{{{_tex(text)}}}" if is_best else _tex(text))
            + (rf"{{\scriptsize{_tex(aside)}}}" if aside else "")
            for text, is_best, aside in entries
        )
        return " & ".join(shown) + r" \\"

    alignment = "l" * (len(target.axes) - 1) + "c" * len(target.axes[-1].variants)
    lines = [
        LATEX_NEEDS,
        r"\begin{table*}",
        r"\centering",
        rf"\caption{{{_tex(f'{target.title}. {caption}')}}}",
        r"\begin{adjustbox}{max width=\textwidth, max totalheight=0.8\textheight}",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        line(_header(target)),
    ]
    for block in _shown(outcomes):
        lines += [r"\midrule", *map(line, _rows(target, block))]
    ending = [r"\bottomrule", r"\end{tabular}", r"\end{adjustbox}", r"\end{table*}", ""]
    return "\n".join(lines + ending)


def columns(target: Target) -> list[str]:
    """Returns the header of `as_csv`."""
    figures = ["mean", "std", "seeds", "epochs", "published_mean", "published_std", "difference"]
    return [*(axis.heading for axis in target.axes), *figures]


def as_csv(target: Target, outcomes: Sequence[Outcome]) -> str:
    """Returns one line for each cell, whose figures are empty if it was not run."""
    text = io.StringIO()
    headings = [axis.heading for axis in target.axes]
    writer = csv.DictWriter(text, columns(target), lineterminator="\n")
    writer.writeheader()
    for outcome in outcomes:
        ours, theirs = outcome.measured, outcome.published
        values: dict[str, float | None] = {}
        if outcome.result and ours:
            values |= {name: outcome.result.config[name] for name in ("seeds", "epochs")}
            values |= {"mean": ours.mean, "std": ours.std}
        if theirs:
            values |= {"published_mean": theirs.mean, "published_std": theirs.std}
            values["difference"] = ours and ours.mean - theirs.mean
        shown = {name: f"{value:.5g}" for name, value in values.items() if value is not None}
        writer.writerow(dict(zip(headings, outcome.labels, strict=True)) | shown)
    return text.getvalue()


def _shown(outcomes: Sequence[Outcome]) -> Iterator[Block]:
    """Leaves out the blocks and the rows in which nothing was run."""
    for block in blocks(outcomes):
        yield [row for row in block if any(outcome.result for outcome in row)]


def _header(target: Target) -> list[_Entry]:
    *left, across = target.axes
    prefix = f"{across.heading} = " if len(across.heading) == 1 else ""
    names = [*(axis.heading for axis in left), *(prefix + each.label for each in across.variants)]
    return list(map(_Entry, names))


def _rows(target: Target, block: Block) -> Iterator[list[_Entry]]:
    if target.published == "above":
        labels = (*block[0][0].labels[:-2], f"published {BEST_METHOD}")
        theirs = (published(o.config.dataset, o.config.prior, BEST_METHOD) for o in block[0])
        yield [*map(_Entry, labels), *(_Entry(str(each or "")) for each in theirs)]
    best = [_best(target, column) for column in zip(*block, strict=True)]
    for row in block:
        entries = (_entry(target, *each) for each in zip(row, best, strict=True))
        yield [*(_Entry(each.label + each.remark) for each in row[0].place[:-1]), *entries]


def _best(target: Target, column: Sequence[Outcome]) -> float | None:
    rivals = [o.measured.mean for o in column if o.measured and not o.place[-2].yardstick]
    if len(rivals) < 2 or target.axes[-2].field != "method":
        return None
    return max(rivals) if target.measure == "accuracy" else min(rivals)


def _entry(target: Target, outcome: Outcome, best: float | None) -> _Entry:
    ours, theirs = outcome.measured, outcome.published
    if ours is None:
        return _Entry("not run")
    text = str(ours)
    if target.measure != "accuracy":
        text = f"{ours.mean:.5f}" + ("" if ours.std is None else f" ± {ours.std:.5f}")
    aside = ""
    if theirs:
        aside = f" ({theirs.mean:.3f}, {signed(ours.mean - theirs.mean, 3)})"
    return _Entry(text, ours.mean == best and not outcome.place[-2].yardstick, aside)


def _tex(text: str) -> str:
    return text.translate(str.maketrans(_LATEX))
