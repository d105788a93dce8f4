"""What an encoder hands to a learner: a row of numbers for each item."""

import dataclasses
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from scipy import sparse

BlockKind = Literal["words", "characters", "length", "style", "pixels", "pretrained"]


class Block(NamedTuple):
    """One group of a column's features, to which the Gaussian process gives its own kernel.

    "words" and "characters" are sparse TF-IDF rows. "length" is the logarithm of a text's length,
    and "style" a few standardised measures of how it is written, or of how a picture looks.
    "pixels" are a small picture's, standardised. "pretrained" rows are a frozen model's vectors,
    each of length 1. They are not `is_familiar` if the model knows few of the texts' words.
    """

    column: str
    kind: BlockKind
    values: Any
    is_familiar: bool = True


@dataclasses.dataclass(frozen=True, eq=False)
class Features:
    """Encoded items.

    Attributes:
        dense: `(n, d)` standardised inputs from a table, or `(n, ...)` images as they are.
        blocks: the features that are not among the dense ones, such as those of texts.
        is_category: `(d,)`, true for the dense inputs that stand for a category's levels.
        offset, scale: a network sees `(dense - offset) * scale`, so images can stay `uint8` in
            memory.
    """

    dense: np.ndarray
    blocks: tuple[Block, ...] = ()
    is_category: np.ndarray | None = None
    offset: Any = 0.0
    scale: Any = 1.0

    def __len__(self) -> int:
        return len(self.dense)

    @property
    def are_images(self) -> bool:
        """Whether an item is an array with more than one axis."""
        return self.dense.ndim > 2

    def flat(self) -> np.ndarray:
        """Returns the dense features as standardised `(n, d)` float32, with images flattened.

        It leaves out `blocks`, which hold the features of text and of pretrained encoders.
        """
        if not self.are_images:
            return self.dense
        scaled = (self.dense - np.float32(self.offset)) * np.float32(self.scale)
        return scaled.reshape(len(self), int(np.prod(self.dense.shape[1:])))

    def for_network(self) -> Self:
        """Returns the same features with the blocks appended to `dense`, as a network needs.

        No block may be sparse. An encoder that is fitted for a network gives text as dense inputs.
        """
        if not self.blocks:
            return self
        # Each block is scaled to a norm of about 6, which is that of 36 standardised columns.
        more = [
            values * np.float32(6 if kind == "pretrained" else 6 / values.shape[1] ** 0.5)
            for _, kind, values, _ in self.blocks
        ]
        dense, is_category = np.hstack([self.dense, *more]), self.is_category
        if is_category is not None:
            is_category = np.pad(is_category, (0, dense.shape[1] - len(is_category)))
        return dataclasses.replace(self, dense=dense, blocks=(), is_category=is_category)

    def take(self, rows: np.ndarray | slice) -> Self:
        """Returns the features of the items at these positions."""
        blocks = tuple(block._replace(values=block.values[rows]) for block in self.blocks)
        return dataclasses.replace(self, dense=self.dense[rows], blocks=blocks)

    def in_parts(self, size: int) -> Iterator[Self]:
        """Yields the features of so many items at a time, and at least one part."""
        return (self.take(slice(start, start + size)) for start in range(0, len(self) or 1, size))

    def followed_by(self, other: Self) -> Self:
        """Returns the features of these items, and then of the other ones."""

        def joined(first: Any, second: Any) -> Any:
            if sparse.issparse(first):
                return sparse.vstack([first, second], format="csr")
            return np.concatenate([first, second])

        blocks = tuple(
            own._replace(values=joined(own.values, more.values))
            for own, more in zip(self.blocks, other.blocks, strict=True)
        )
        return dataclasses.replace(self, dense=joined(self.dense, other.dense), blocks=blocks)
