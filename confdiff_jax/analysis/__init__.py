"""From answers to a result, by way of `tables`, `encoders`, `latent`, `fitting`, `reporting`."""
