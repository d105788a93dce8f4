"""A target's results as a figure, with a panel for each block that has something to show."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from confdiff_jax._support import plotting
from confdiff_jax.papers.reproduce.grid import Target
from confdiff_jax.papers.reproduce.outcomes import Block, Outcome, drawable

_MOST_COLUMNS = 4
_MARKERS = "osD^vPX"  # So that the lines can be told apart in grey too.


def draw(target: Target, outcomes: Sequence[Outcome]) -> Any:
    """Returns the figure, or None if there is nothing to draw."""
    panels = drawable(outcomes)
    if not target.picture or not panels:
        return None
    rows = [panel[0][0].labels[:-3] for panel in panels]
    columns = rows.count(rows[0]) if rows.count(rows[0]) <= _MOST_COLUMNS + 1 else _MOST_COLUMNS
    size = (3.6, 3.1) if len(panels) > 1 else (5.6, 4.0)
    figure, axes = plotting.panels(math.ceil(len(panels) / columns), columns, size)
    for axis, panel in itertools.zip_longest(axes.flat, panels):
        if panel is None:
            axis.set_visible(False)
            continue
        prior, *others = panel[0][0].labels[:-2]
        axis.set_title(", ".join([*others, f"prior {prior}"]), fontsize=10, parse_math=False)
        axis.set_xlabel(target.axes[-1].heading)
    if target.picture == "heat maps":
        _heat_maps(figure, axes, target, panels)
    else:
        _line_panels(figure, axes, target, panels)
    return figure


def _statistic(panel: Block, name: str) -> np.ndarray:
    """Returns the mean or std of each cell, with NaN where there is none."""
    return np.array([[getattr(o.measured, name, None) for o in row] for row in panel], float)


def _line_panels(figure: Any, axes: Any, target: Target, panels: Sequence[Block]) -> None:
    across = target.axes[-1]
    x, legend = np.array(across.values), {}
    for axis, panel in zip(axes.flat, panels, strict=False):
        means, spreads = _statistic(panel, "mean"), _statistic(panel, "std")
        for index, (row, mean, spread) in enumerate(zip(panel, means, spreads, strict=True)):
            if np.isnan(mean).all():
                continue
            variant, colour = row[0].place[-2], plotting.COLOURS[index % len(plotting.COLOURS)]
            is_level = across.field in variant.settings
            style = {"ls": "--"} if is_level else {"marker": _MARKERS[index % len(_MARKERS)]}
            (legend[variant.label],) = axis.plot(x, mean, color=colour, ms=4, **style)
            if target.picture == "log-log":  # Mean less std may be negative, and off the axes.
                seeds = [o.measured.per_seed if o.measured else [np.nan] for o in row]
                band = [min(own) for own in seeds], [max(own) for own in seeds]
            else:
                band = mean - spread, mean + spread
            axis.fill_between(x, *band, color=colour, alpha=0.15, lw=0)
        if target.picture == "log-log":
            axis.set(xscale="log", yscale="log")
            bound = 2 * np.nanmax(means * np.sqrt(x)) / np.sqrt(x)
            (legend["1/√n"],) = axis.plot(x, bound, color="black", ls=":")
        axis.set_xticks(x, [variant.label for variant in across.variants])
        axis.tick_params(labelsize=8)
    for axis in axes[:, 0]:
        axis.set_ylabel(_measure(target))
    columns = min(len(legend), 2 * axes.shape[1])
    figure.legend(legend.values(), legend, loc="outside upper center", ncols=columns, frameon=False)


def _heat_maps(figure: Any, axes: Any, target: Target, panels: Sequence[Block]) -> None:
    down, across = target.axes[-2:]
    means = np.stack([_statistic(panel, "mean") for panel in panels])
    low, high = np.nanmin(means), np.nanmax(means)
    for axis, values in zip(axes.flat, means, strict=False):
        image = axis.imshow(values, cmap="cividis", vmin=low, vmax=high, aspect="auto")
        for (row, column), value in np.ndenumerate(values):
            text = "not run" if np.isnan(value) else f"{value:.3f}"
            colour = "white" if value < (low + high) / 2 else "black"
            axis.text(column, row, text, ha="center", va="center", color=colour, fontsize=8)
        axis.set_xticks(range(len(across.variants)), [each.label for each in across.variants])
        axis.set_yticks(range(len(down.variants)), [each.label for each in down.variants])
        axis.set_ylabel(down.heading)
        axis.grid(False)
    figure.colorbar(image, ax=axes, label=_measure(target), pad=0.01)


def _measure(target: Target) -> str:
    return "Test accuracy" if target.measure == "accuracy" else "Excess risk"
