"""Whatever is done to a file, reading and encoding it gives a result or an `InputError`."""

import os
import random
import zipfile

import numpy as np
import pandas as pd
import pytest

from confdiff_jax.classifier.features import Encoder
from confdiff_jax.errors import InputError
from confdiff_jax.tables import read_items, read_pairs, write_table

ROUNDS = int(os.environ.get("CONFDIFF_FUZZ_ROUNDS", "80"))
SPLICES = b'" , ; \n \r \0 \xff \xc3 { } [ ] - % 1e999 NaN null 99/99/99 _a \\ud800'.split(b" ")
PAIRS = pd.DataFrame(
    {
        "id_a": ["007", "b", "c"],
        "id_b": ["b", "c", "d"],
        "x_a": [1.5, 2, None],
        "x_b": [2, None, 4],
        "day_a": ["31/01/2024"] * 3,
        "day_b": ["2024-02-01 10:00"] * 3,
        "e_a": [[1.0, 2.0]] * 3,
        "e_b": [[3.0, 4.0]] * 3,
        "user": ["é, x", "u", "u"],
        "diff": [0.5, -1, 0],
    }
)


def damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(data) + 1)
        splice = rng.choice([rng.choice(SPLICES), rng.randbytes(1), b""])
        data[at : at + rng.choice([0, len(splice), len(splice), 9])] = splice
    return bytes(data)


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet", ".xlsx", ".npy"])
def test_only_input_errors_come_out(tmp_path, suffix):
    good, path = tmp_path / f"good{suffix}", tmp_path / f"t{suffix}"
    np.save(good, np.eye(3)) if suffix == ".npy" else write_table(PAIRS, good)
    rng, refused = random.Random(0), 0
    for _ in range(ROUNDS):
        if suffix == ".xlsx":  # Inside the archive, where no checksum catches it.
            with zipfile.ZipFile(good) as old, zipfile.ZipFile(path, "w") as new:
                for name in old.namelist():
                    part = old.read(name)
                    new.writestr(name, damaged(part, rng) if "sheet1" in name else part)
        else:
            path.write_bytes(damaged(good.read_bytes(), rng))
        try:
            items = read_items(path) if suffix == ".npy" else read_pairs(path).items
            assert np.isfinite(Encoder.fit(items.features).transform(items.features)).all()
        except InputError:
            refused += 1
    assert 0 < refused < ROUNDS
