"""Trying other starting levels, where no prior is given and the pairs do not pin it down.

From a probability of ½ a model can fit noise in both directions, and with rare positives it never
comes down to the true level. So it is also started as if either class were rare.
"""

from collections.abc import Sequence

import numpy as np

from confdiff_jax import metrics
from confdiff_jax.classifier.assessment import Evidence, assess

STARTS = (0.0, -3.0, 3.0)
"""Logits that are added to every score. The first is the usual one."""

_LEAST_GAIN = 0.01  # In R². Where all starts fit alike, the middle one risks the least.


def is_unsettled(evidence: Evidence) -> bool:
    """Says whether the usual start left the level open."""
    return bool({"no signal", "wide prior"} & assess(evidence, None).warnings.keys())


def best(by_start: Sequence[Evidence]) -> int:
    """Returns the index of the start that best explains the held-out pairs."""
    usual, *others = (metrics.explained_variance(*e.columns, **e.sample) for e in by_start)
    # A usual start that has not shown that it learned anything gets no credit for luck.
    to_beat = (usual.value if usual.low > 0 else 0) + _LEAST_GAIN
    return int(np.argmax([to_beat, *(other.value for other in others)]))
