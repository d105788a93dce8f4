"""Held-out pairs from two Gaussian classes, scored by a fixed and imperfect model."""

import dataclasses
import functools

import numpy as np


def sigmoid(g):
    return 0.5 + 0.5 * np.tanh(g / 2)


@dataclasses.dataclass(frozen=True)
class World:
    """Classes `gap` standard deviations apart. The model sees the feature through `blur`."""

    prior: float
    gap: float = 5.0
    blur: float = 0.5
    sharpness: float = 1.0
    offset: float = 0.0

    def items(self, rng, count):
        """Labels, exact posteriors and the model's scores."""
        y = rng.random(count) < self.prior
        x = rng.normal(self.gap * (y - 0.5))
        base = np.log(self.prior / (1 - self.prior))
        seen = self.gap * rng.normal(x, self.blur) / (1 + self.blur**2) + base
        return y, sigmoid(self.gap * x + base), self.sharpness * seen + self.offset

    def pairs(self, rng, count, *, items=None, noise=0.0):
        """g1, g2, c and rows. Given a number of `items`, they recur."""
        if items is None:
            rows = np.arange(2 * count).reshape(count, 2)
        else:
            first = rng.integers(items, size=count)
            rows = np.stack([first, (first + rng.integers(1, items, size=count)) % items], axis=1)
        _, posterior, g = self.items(rng, items or 2 * count)
        c = posterior[rows[:, 1]] - posterior[rows[:, 0]] + rng.normal(0, noise, count)
        return g[rows[:, 0]], g[rows[:, 1]], c, rows

    def mean_probability(self, rng, count):
        """The keywords that pass on the model's mean probability over `count` other items."""
        s = sigmoid(self.items(rng, count)[2])
        return {"mean_probability": s.mean(), "mean_error": s.std() / np.sqrt(count)}

    @functools.cached_property
    def population(self):
        return self.items(np.random.default_rng(0), 1_000_000)

    def truth(self, threshold=0.5):
        """The model's quality against true labels."""
        y, _, g = self.population
        said = sigmoid(g) >= threshold
        return {
            "accuracy": np.mean(said == y),
            "precision": y[said].mean(),
            "recall": said[y].mean(),
        }
