"""Features of texts and pictures from a pretrained model, which stays frozen.

JAX or PyTorch is imported only when something is not in the cache.
"""

from confdiff_jax.analysis.encoders.pretrained.choosing import AUTO
from confdiff_jax.analysis.encoders.pretrained.encoding import Pretrained
from confdiff_jax.analysis.encoders.pretrained.encoding_counts import reporting

__all__ = ["AUTO", "Pretrained", "reporting"]
