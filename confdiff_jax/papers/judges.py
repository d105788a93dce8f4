"""Simulates judges who do not answer with exact confidence differences."""

import numpy as np


def corrupt(
    rng: np.random.Generator,
    c: np.ndarray,
    *,
    multiplicative_noise: float = 0.0,
    additive_noise: float = 0.0,
    shrink: float = 1.0,
    scale_points: int | None = None,
    random_share: float = 0.0,
) -> np.ndarray:
    """Returns c as imperfect judges would give it. The corruptions apply in the order listed.

    Each has its own random stream, so settings compared under one seed share their noise.

    Args:
        rng: The source of those streams.
        c: Exact confidence differences.
        multiplicative_noise: σ of a factor N(1, σ²). As in the paper, the result is not clipped.
        additive_noise: σ of a term N(0, σ²). The result is clipped to [−1, 1].
        shrink: A factor on every answer, for judges who avoid the ends of the scale.
        random_share: The chance that an answer is replaced by a uniform one.
        scale_points: Rounds to this many evenly spaced answers from −1 to 1. Two keep the sign.

    >>> corrupt(np.random.default_rng(0), np.array([-0.9, 0.1, 0.4]), scale_points=5).tolist()
    [-1.0, 0.0, 0.5]
    """
    factors, terms, guesses = rng.spawn(3)
    answers = c * factors.normal(1, multiplicative_noise, c.shape)
    if additive_noise:
        answers = np.clip(answers + terms.normal(0, additive_noise, c.shape), -1, 1)
    guessed = guesses.random(c.shape) < random_share
    answers = np.where(guessed, guesses.uniform(-1, 1, c.shape), shrink * answers)
    if scale_points is not None:
        half = (scale_points - 1) / 2
        answers = np.round((np.clip(answers, -1, 1) + 1) * half) / half - 1
    return answers.astype(np.result_type(c, np.float32))
