"""The latent model: an answer is a likelihood on a sum of effects. Start at `model.LatentModel`.

The effects    effects, prior (those of a score), kernels, landmarks, graph, prompts
The answers    likelihoods, observations, amounts
The judges     scales (their part in the fit), judges (what is said of them), profiles
The inference  basis, posterior, solving, evidence
Its uses       intervals, information
"""
