import jax
import numpy as np

from confdiff_jax.pairs import Examples, concatenate, ordered

PAIRS = Examples.of([[0, 1], [2, 3], [4, 5]], [0.5, -0.25, 0.0], [1, 2, 3])


def test_single_items_get_one_column_and_unit_weights():
    items = Examples.of([7, 8], [0, 1])
    assert items.rows.tolist() == [[7], [8]]
    assert items.weight.tolist() == [1, 1]
    assert (items.rows.dtype, items.target.dtype) == (np.int32, np.float32)


def test_padding_is_masked_and_weightless():
    padded = PAIRS.padded(5)
    assert padded.rows.shape == (5, 2)
    assert padded.mask.tolist() == [True, True, True, False, False]
    assert padded.weight.tolist() == [1, 2, 3, 0, 0]


def test_take_keeps_the_fields_aligned_under_jit():
    taken = jax.jit(Examples.take)(PAIRS, np.array([2, 0]))
    assert taken.rows.tolist() == [[4, 5], [0, 1]]
    assert taken.weight.tolist() == [3, 1]


def test_concatenate_keeps_anchors_apart():
    joined = concatenate([PAIRS, Examples.of([[9, 9]], [1], anchor=True)])
    assert joined.size == 4
    assert joined.anchor.tolist() == [False, False, False, True]


def test_ordered_puts_the_more_positive_item_first_and_drops_ties():
    result = ordered(PAIRS)
    assert result.rows.tolist() == [[1, 0], [2, 3]]
    assert result.target.tolist() == [-0.5, -0.25]
    assert result.weight.tolist() == [1, 2]
