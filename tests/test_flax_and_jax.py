import subprocess
import sys
from importlib import metadata

import flax
import jax
import pytest

from confdiff_jax.models import flax_check


def test_a_user_s_own_module_starts_once_the_risks_are_imported():
    script = (
        "import jax; from flax import linen as nn; from confdiff_jax import risk;"
        "print(*nn.Dense(1).init(jax.random.key(0), jax.numpy.ones(1)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "params\n"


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
