"""The estimator, its feature encoding, the saved model and the fit report."""
