"""Reading answers for a fit, with the statistical test for context."""

import functools

from confdiff_jax import tables
from confdiff_jax.fitting.context import changes_answers

read_pairs = functools.partial(tables.read_pairs, changes_answers=changes_answers)
