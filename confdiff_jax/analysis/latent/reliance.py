"""How far to rely on a pretrained encoder, and how far on the same column's built-in features.

Where the encoder knows what is judged, words and pixels add mostly noise. Where it knows nothing,
as of another language, it is the noise. A hundred answers cannot set each of a dozen variances, but
they can weigh those two accounts, and so say what the variances are expected to be.
"""

from collections.abc import Sequence

import numpy as np
import scipy
from scipy import linalg, sparse

from confdiff_jax.analysis.features import Features
from confdiff_jax.analysis.latent.effects import Effect, ItemEffects
from confdiff_jax.analysis.latent.kernels import DENSE, Kernel
from confdiff_jax.judgments import Judgments

# Under each account: the factors on the layers' expected variances and on the others', and their
# firmness, which keeps a few answers from undoing the weighing one kernel at a time.
_ACCOUNTS = np.array([[1, 0.1, 4], [0.01, 1, 1]])
_CHANCES, _CHANCES_IF_UNFAMILIAR = (0.8, 0.2), (0.02, 0.98)
_MOST_ANSWERS = 400
_ITEM_VARIANCE = 0.075  # Where the features give an answer's gap a variance of 1.
_SIGNALS_TO_NOISE = np.array([0.1, 0.3, 1, 3])


def weigh_encoders(kernels: Sequence[Kernel], features: Features, answers: Judgments) -> None:
    """Sets the expected variance of each kernel of a column that has an encoder."""
    blocks = {
        k: features.blocks[k.functions.source] for k in kernels if k.functions.source != DENSE
    }
    some = answers.take(np.flatnonzero(answers.weight)[:_MOST_ANSWERS])
    for column in dict.fromkeys(b.column for b in blocks.values() if b.kind == "pretrained"):
        own = [kernel for kernel, block in blocks.items() if block.column == column]
        layers = [kernel for kernel in own if blocks[kernel].kind == "pretrained"]
        sides = layers, [kernel for kernel in own if kernel not in layers]
        log_chances = np.log(_CHANCES if blocks[layers[0]].is_familiar else _CHANCES_IF_UNFAMILIAR)
        if some.answer.any():
            others = _covariance([kernel for kernel in kernels if kernel not in own], some)
            of_sides = [_covariance(side, some) for side in sides]
            of_items = _covariance([ItemEffects(len(features), _ITEM_VARIANCE)], some)
            log_chances += [
                _log_evidence(others + np.tensordot(account, of_sides, 1), of_items, some.answer)
                for account in _ACCOUNTS[:, :2]
            ]
        *factors, firmness = np.exp(scipy.special.softmax(log_chances) @ np.log(_ACCOUNTS))
        for side, factor in zip(sides, factors, strict=True):
            for kernel in side:
                kernel.expected_variance *= factor
                kernel.firmness = firmness


def _covariance(effects: Sequence[Effect], answers: Judgments) -> np.ndarray:
    """Returns the covariance that these effects are expected to give the answers' gaps."""
    total = np.zeros((len(answers), len(answers)))
    for effect in effects:
        gaps = effect.values[answers.rows[:, 1]] - effect.values[answers.rows[:, 0]]
        products = gaps @ gaps.T
        total += effect.expected_variance * (
            products.toarray() if sparse.issparse(products) else products
        )
    return total


def _log_evidence(of_features: np.ndarray, of_items: np.ndarray, answers: np.ndarray) -> float:
    """Takes the answers as normal, with an unknown noise and any of a few strengths of signal."""
    sizes, vectors = linalg.eigh(of_features / (of_features.diagonal().mean() or 1) + of_items)
    variances = 1 + np.outer(_SIGNALS_TO_NOISE, sizes)
    squares = np.sum((answers @ vectors) ** 2 / variances, axis=1)
    return scipy.special.logsumexp(-(np.log(variances).sum(1) + len(answers) * np.log(squares)) / 2)
