from importlib import metadata

import flax
import jax
import pytest

from confdiff_jax.models import flax_check


@pytest.mark.parametrize(
    ("needs", "remedy"),
    [
        ("jax>=0.6.0", f'Upgrade Flax, and keep JAX: .* "jax=={jax.__version__}"'),
        ("jax>=99.1", 'Upgrade JAX: pip install "jax>=99.1"'),
    ],
)
def test_a_pair_that_fails_is_named_with_the_one_to_upgrade(monkeypatch, needs, remedy):
    monkeypatch.setattr(flax.core.tracers, "current_trace", lambda: jax.core.no_such_function())
    monkeypatch.setattr(metadata, "requires", lambda name: ["numpy>=1", needs])
    cause = f"Flax {flax.__version__} does not work with JAX {jax.__version__} .*no_such_function"
    with pytest.raises(ImportError, match=f"{cause}.*{remedy}"):
        flax_check.check()
