"""The benchmark data sets as NumPy arrays: found, fetched, verified, decoded and cached."""

from confdiff_jax.dataset import Dataset
from confdiff_jax.papers.datasets.catalogue import NAMES
from confdiff_jax.papers.datasets.loading import is_benchmark, load, load_fashion_votes

__all__ = ["NAMES", "Dataset", "is_benchmark", "load", "load_fashion_votes"]
