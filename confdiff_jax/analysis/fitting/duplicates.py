"""Finding near-duplicate items, such as two crops of a photo, which must be held out together."""

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from confdiff_jax.analysis.features import Features
from confdiff_jax.analysis.latent.graph import components

_DIMENSIONS, _MOST_COPIES = 16, 32
_JUMP, _HUGE_JUMP = 2.5, 25.0
_FEWEST_ORIGINALS = 5  # Fewer could not fill the folds.
_VALUES_AT_ONCE = 4_000_000
_MOST_ITEMS = 300_000


def near_duplicates(features: Features, identity: np.ndarray) -> np.ndarray:
    """Returns a number for each row, which is the same for one item and for near-duplicates.

    An item's near-duplicates are its nearest neighbours, if the next one is `_JUMP` times as far
    away. That needs no scale, and does not chain up items that are merely dense.
    """
    first = np.unique(identity, return_index=True)[1]
    if not 2 < len(first) <= _MOST_ITEMS:
        return identity
    points = _projected(features)[first]
    most = min(_MOST_COPIES, len(first) - 2)
    distances, neighbours = KDTree(points).query(points, most + 2, eps=_JUMP)
    # A large part of the items is more likely a class than copies, so it needs a far larger jump.
    jump = np.where(np.arange(most) < max(len(first) // 10, 1), _JUMP, _HUGE_JUMP)
    # Equal rows are one item already, unless they are equal by chance.
    is_jump = (distances[:, 2:] > jump * distances[:, 1:-1]) & (distances[:, 1:-1] > 1e-6)
    is_copy = np.cumsum(is_jump[:, ::-1], axis=1)[:, ::-1] > 0
    links = np.c_[np.nonzero(is_copy)[0], neighbours[:, 1:-1][is_copy]]
    together = components(links, len(first))
    return together[identity] if together.max() >= _FEWEST_ORIGINALS else identity


def _projected(features: Features) -> np.ndarray:
    """Returns the items in a few random dimensions, which keep their distances roughly."""
    rng, width = np.random.default_rng(0), int(np.prod(features.dense.shape[1:]))
    directions = rng.standard_normal((width, _DIMENSIONS), np.float32)
    directions /= np.float32(max(width, 1) ** 0.5)
    step = 1 + _VALUES_AT_ONCE // max(width, 1)
    chunks = (features.take(slice(start, start + step)) for start in range(0, len(features), step))
    points = np.concatenate([chunk.flat() @ directions for chunk in chunks])
    for _, kind, values in features.blocks:
        if kind not in ("length", "style"):
            size = 1 if sparse.issparse(values) or kind == "pretrained" else values.shape[1] ** 0.5
            directions = rng.standard_normal((values.shape[1], _DIMENSIONS), np.float32)
            points += values @ directions / size
    return points
