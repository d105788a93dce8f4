"""A user's own module and method, which the stored pickles name. They must stay as they are."""

from flax import linen as nn

from confdiff_jax import risk


class Small(nn.Module):
    width: int

    @nn.compact
    def __call__(self, x, *, train, mask):
        return nn.Dense(1)(nn.tanh(nn.Dense(self.width)(x.reshape(len(x), -1))))[:, 0]


def matching(scores, batch, context):
    return risk.confdiff_match(*scores, batch.target, where=batch.mask)
