"""Pickles of a `Config` or a `Result` from 0.1.0 and 0.2.0 name two modules at this address."""

import sys

from confdiff_jax.papers import config, result

sys.modules |= {f"{__name__}.config": config, f"{__name__}.result": result}
