"""Features of texts and pictures from a pretrained model, which stays frozen.

The optional libraries are imported only when such a model is used, and PyTorch only when
something is not in the cache.
"""

from confdiff_jax.analysis.encoders.pretrained.choosing import choose
from confdiff_jax.analysis.encoders.pretrained.encoding import Pretrained
from confdiff_jax.analysis.encoders.pretrained.encoding_counts import reporting
from confdiff_jax.analysis.encoders.pretrained.locating import Medium

__all__ = ["Medium", "Pretrained", "choose", "reporting"]
