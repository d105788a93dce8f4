import numpy as np
import pytest
from scipy.special import logit
from scipy.stats import norm

from confdiff_jax import Config, run


@pytest.mark.parametrize("prior", [0.5, 0.2])
def test_pconf_nears_the_bayes_rate_on_overlapping_gaussians(prior):
    # The classes' means are two standard deviations apart, and the prior moves the best boundary.
    shift = logit(prior) / 2
    bayes = prior * norm.cdf(1 + shift) + (1 - prior) * norm.cdf(1 - shift)
    config = Config(
        dataset="gaussians",
        prior=prior,
        method="pconf",
        preset="fast",
        model="linear",
        seeds=2,
        quiet=True,
    )
    np.testing.assert_allclose(run(config).accuracy.per_seed, bayes, atol=0.015)
