"""From answers to a result: `tables`, `encoders`, `latent`, `fitting`, `reporting`, in that order."""
