"""Landmarks for radial kernels. They are saved with a model, so none may give an item away.

They are made from the rounded means of small groups of similar items (microaggregation). No item
is in two groups, so the means cannot be solved for the items.
"""

import numpy as np

SMALLEST_GROUP = 3
_COPIES = 0.01  # Items count as copies if their squared distance is under this share of the mean.
_STEPS_PER_SPREAD = 4
# Few items give few groups, so there are more landmarks than groups.
_EXTRA_PER_GROUP, _MOST_EXTRA = 4, 600


def landmarks_for(points: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray | None:
    """Returns up to `most` landmarks, or None if too few points differ to make a group.

    They are scattered around the groups' means, about as widely as the points are.
    """
    distances = squared_distances(points, points)
    # Only the first of several copies is kept, since their mean would be that point.
    is_copy = np.tril(distances <= _COPIES * distances.mean() + 1e-9, -1).any(axis=1)
    if np.sum(~is_copy) < SMALLEST_GROUP:
        return None
    groups = [points[members] for members in _groups(distances, np.flatnonzero(~is_copy))]
    means = np.array([group.mean(axis=0) for group in groups])
    scatter = np.sqrt(np.mean([group.var(axis=0) for group in groups], axis=0))
    spread = np.sqrt(points.var(axis=0).mean())
    count = min(most, len(means) + min(_EXTRA_PER_GROUP * len(means), _MOST_EXTRA))
    centres = rounded(means, spread)[np.resize(rng.permutation(len(means)), count)]
    scatter = np.maximum(rounded(scatter, spread), spread / _STEPS_PER_SPREAD)
    return (centres + scatter * rng.standard_normal(centres.shape)).astype(np.float16)


def rounded(values: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Rounds to a power of two near a quarter of `spread`, so that no exact value shows."""
    step = np.exp2(np.round(np.log2(np.maximum(spread, 1e-9) / _STEPS_PER_SPREAD)))
    return np.round(values / step) * step + np.float32(0)  # -0.0 is 0.0


def squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Returns the squared distance from each row of `first` to each row of `second`."""
    first, second = first.astype(np.float64), second.astype(np.float64)
    distances = first @ (-2 * second.T)
    distances += np.einsum("ij,ij->i", first, first)[:, None]
    distances += np.einsum("ij,ij->i", second, second)
    return np.maximum(distances, 0, out=distances)


def _groups(distances: np.ndarray, members: np.ndarray) -> list[np.ndarray]:
    """Halves the members across their longest axis, until another cut would leave too few."""
    if len(members) < 2 * SMALLEST_GROUP:
        return [members]
    among = distances[np.ix_(members, members)]
    along = among[among[0].argmax()]
    for _ in range(4):  # Power iteration, toward the first principal component.
        along = among @ (along - along.mean()) / among.max()
    members = members[np.argsort(along, kind="stable")]
    half = len(members) // (2 * SMALLEST_GROUP) * SMALLEST_GROUP
    return _groups(distances, members[:half]) + _groups(distances, members[half:])
