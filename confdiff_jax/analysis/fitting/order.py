"""A standard order for items and answers, so that results do not depend on the order they came in.

A fit draws random numbers for its folds, landmarks and simulations. In this order, the same item
gets the same numbers whatever it is called, and wherever it stands in its file.
"""

import numpy as np
import pandas as pd
from pandas.util import hash_array

from confdiff_jax.judgments import Judgments

_ROUNDS = 3


def standard_order(answers: Judgments, content: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the positions of the items in the standard order, and those of the answers.

    `content` is a hash of each item's features. Items with the same hash, and judges, are told
    apart by their answers, by colour refinement (Weisfeiler and Leman, 1968).
    """
    item, judge = content.copy(), np.zeros(len(answers.judge_names) + 1, np.uint64)
    first, second = answers.rows.T
    own = hash_array(answers.answer.astype(float) + 0.0)  # -0.0 is 0.0
    for _ in range(_ROUNDS):
        hashes = own + judge[answers.judge]
        for side in (first, second):
            hashes = hash_array(hashes + item[side] + np.uint64(1))
        np.add.at(item, first, hashes)
        np.add.at(item, second, hash_array(hashes))
        np.add.at(judge, answers.judge, hashes)
    # Copies of an answer are scattered, so that the first answers are a fair sample of all.
    copy = pd.Series(hashes).groupby(hashes).cumcount().to_numpy(np.uint64)
    hashes = np.where(copy > 0, hash_array(hashes + copy), hashes)
    return np.argsort(item, kind="stable"), np.argsort(hashes, kind="stable")
