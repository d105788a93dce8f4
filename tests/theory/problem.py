"""A problem with six kinds of item, so that every expectation is a short, exact sum.

A distribution over pairs, or a sample from it, is a vector of weights on all 36 pairs.
"""

import numpy as np

X = np.array([-2.0, -1.0, -0.3, 0.4, 1.2, 2.0])
DENSITY = np.array([0.25, 0.25, 0.2, 0.15, 0.1, 0.05])
BAYES_SCORES = 1.5 * X - 0.4
POSTERIOR = 1 / (1 + np.exp(-BAYES_SCORES))
PRIOR = DENSITY @ POSTERIOR
POSITIVES = DENSITY * POSTERIOR / PRIOR
NEGATIVES = DENSITY * (1 - POSTERIOR) / (1 - PRIOR)

FIRST, SECOND = np.indices((6, 6)).reshape(2, -1)
PAIRS = DENSITY[FIRST] * DENSITY[SECOND]
C = POSTERIOR[SECOND] - POSTERIOR[FIRST]

# A poor classifier, for the identities that must hold for every classifier.
SCORES = np.array([-1.5, 0.7, -0.2, 2.0, -0.6, 1.1])


def class_risks(g, loss, prior=PRIOR):
    """Each class's part of the true risk."""
    return prior * POSITIVES @ np.asarray(loss(g, 1)), (1 - prior) * NEGATIVES @ np.asarray(
        loss(g, -1)
    )


def true_risk(g, loss, prior=PRIOR):
    return sum(class_risks(g, loss, prior))


def samples(size, repeats):
    """How often each pair turns up, in `repeats` samples of `size` pairs."""
    return np.random.default_rng(size).multinomial(size, PAIRS, repeats).astype(np.float32)
