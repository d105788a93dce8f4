"""The look that all figures share. Matplotlib is slow to import, so it loads on first use."""

from pathlib import Path
from typing import Any

from confdiff_jax._support import files

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")


def panels(rows: int, columns: int, size: tuple[float, float] = (4.0, 3.2)) -> tuple[Any, Any]:
    """Returns a figure and its 2-D array of axes, without touching pyplot's global state."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False)
    for axis in axes.flat:
        axis.set_prop_cycle(color=COLOURS)
        axis.spines[["top", "right"]].set_visible(False)
        axis.grid(alpha=0.25)
    return figure, axes


def save(figure: Any, path: Path) -> None:
    """Writes a figure atomically, in the format of its suffix."""
    import matplotlib

    with files.atomic_path(path) as partial:
        # Journals refuse Type 3 fonts, and a date would make every rebuild differ.
        metadata = {"CreationDate": None} if path.suffix == ".pdf" else None
        with matplotlib.rc_context({"pdf.fonttype": 42}):
            figure.savefig(partial, format=path.suffix[1:], dpi=150, metadata=metadata)
