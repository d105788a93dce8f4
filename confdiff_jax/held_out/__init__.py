"""What held-out scores say of the prior and of a model's quality, for `papers` and `analysis`."""
