"""A researcher's own labelled data, read for the papers' experiment.

This is the one bridge from `papers` to the readers of `analysis`, and loads only for such data.
"""
