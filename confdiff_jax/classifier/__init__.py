"""The estimator, the fitted model, its saved form and its report."""
