"""The report: one HTML page on how far to trust a model, for a reader who is no statistician."""

from confdiff_jax.classifier.report.page import render

__all__ = ["render"]
