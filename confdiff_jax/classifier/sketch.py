"""Recognising items by their features, without keeping them."""

import numpy as np
import pandas as pd

_SKETCH_SIZE = 1_000
_VALUES_AT_ONCE = 1_000_000


def hashes(items: np.ndarray) -> np.ndarray:
    """Returns a 64-bit hash of each prepared item."""
    flat = items.reshape(len(items), -1)
    factors = pd.util.hash_array(np.arange(1, flat.shape[1] + 1)) | np.uint64(1)
    step = 1 + _VALUES_AT_ONCE // flat.shape[1]
    parts = (flat[start : start + step] + np.float32(0) for start in range(0, len(flat), step))
    return pd.util.hash_array(np.concatenate([part.view(np.uint32) @ factors for part in parts]))


def sketch(items: np.ndarray, rows: np.ndarray) -> str:
    """Returns the smallest hashes, cut to 32 bits: in effect, a random sample of these rows."""
    return _short(hashes(items)[rows])[:_SKETCH_SIZE].astype(">u4").tobytes().hex()


def share_in(saved: str, items: np.ndarray) -> float:
    """Estimates the share of these distinct items that were among the sketched ones."""
    known, own = np.frombuffer(bytes.fromhex(saved), ">u4"), _short(hashes(items))
    if len(known) == _SKETCH_SIZE:
        own = own[own <= known[-1]]
    return float(np.isin(own, known).mean()) if len(own) else 0.0


def _short(values: np.ndarray) -> np.ndarray:
    return np.unique(values >> np.uint64(32))
