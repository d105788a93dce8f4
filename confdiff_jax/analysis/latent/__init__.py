"""The latent model of people's answers. Start at `model.LatentModel`.

The score      prior, kernels, basis
The answers    likelihoods, observations, amounts
The judges     judges, tastes
The inference  posterior, evidence, order
Its uses       intervals, information
"""
