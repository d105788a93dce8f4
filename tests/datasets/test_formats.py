import random
import struct
import tracemalloc

import numpy as np
import pytest

from confdiff_jax.papers.datasets import formats

IDX = struct.pack(">HBB3I", 0, 8, 3, 2, 3, 4) + bytes(range(24))


def test_idx_is_big_endian_and_row_major():
    np.testing.assert_array_equal(formats.parse_idx(IDX), np.arange(24).reshape(2, 3, 4))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "does not start as an IDX"),
        (b"<html>Not found</html>", "does not start as an IDX"),
        (b"\0\0\x0d" + IDX[3:], "does not start as an IDX"),
        (IDX[:10], "ends inside its header"),
        (IDX[:-1], "23 bytes follow"),
        (IDX + b"\0", "25 bytes follow"),
        (struct.pack(">HBB3I", 0, 8, 3, 2**31, 2**31, 4), "0 bytes follow"),  # 0 modulo 2**64
    ],
)
def test_bad_idx_is_explained(content, message):
    with pytest.raises(ValueError, match=message):
        formats.parse_idx(content)


def test_fuzzed_idx_is_read_exactly_or_refused_and_never_allocates():
    rng, outcomes = random.Random(0), set()
    tracemalloc.start()
    try:
        for _ in range(3000):
            content = bytearray(IDX)
            for _ in range(rng.randint(1, 3)):
                content[rng.randrange(20)] = rng.choice([0, 1, 255, rng.randrange(256)])
            content = bytes(content[: rng.choice([len(IDX), rng.randrange(len(IDX))])])
            try:
                array = formats.parse_idx(content)
            except ValueError:
                outcomes.add("refused")
            else:
                outcomes.add("read")
                header = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
                assert header + array.tobytes() == content
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert outcomes == {"read", "refused"}
    assert peak < 1e6
