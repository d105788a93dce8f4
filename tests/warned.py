"""A `ConfDiffWarning` fails a test, unless the test expects it or allows its cause."""

import pytest

_STARTS = {
    "low agreement": ".* followed the other judges much less closely",
    "camps": "There are two groups of judges",
    "chosen pairs": "No held-out pair was drawn at random",
    "context": "Both items of every pair have the same|The pairs stay within groups",
    "few pairs": r"\d+ different pairs are very few",
    "flagged judges": r"Flagged \d+ of \d+ judges",
    "grades": "The answers grade how far",
    "leak": "The column .* reproduces the answers",
    "no cut": "Nothing shows where yes begins",
    "no signal": "Nothing was learned",
    "one class": "Every labelled item has the same label",
    "own views": ".* answered consistently",
    "signs only": "Picks say which item is ahead",
    "small differences": "The judged differences span only",
    "sorted pairs": "(The pairs are sorted. o|O)ne side is ahead|Side . is ahead in every",
    "still improving": "Training ended while the model was still improving",
    "tied scores": "Many items have the same score",
    "untested": "No pair could be held out",
    "wide prior": "The pairs do not pin down the share of positives",
}


def allowing(*causes):
    """Returns a mark that lets a test meet the warnings of these causes, and no others."""
    starts = "|".join(_STARTS[cause] for cause in causes)
    return pytest.mark.filterwarnings(f"ignore:({starts}):confdiff_jax.ConfDiffWarning")
