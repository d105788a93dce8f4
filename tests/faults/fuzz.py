"""Whatever is done to a file, reading it gives a result or an `InputError`, in bounded memory.

`python tests/faults/fuzz.py ROUNDS` prints, for each reader, how many files it refused.
"""

import json
import random
import resource
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

from confdiff_jax import ConfDiffClassifier, InputError
from confdiff_jax._support import files
from confdiff_jax.analysis.encoders import TableEncoder
from confdiff_jax.analysis.tables import read_items, read_pairs, write_table
from confdiff_jax.classifier import saved
from confdiff_jax.papers.datasets import formats

MEMORY_CAP = 3 * 2**30
STORED = Path(__file__).parents[1] / "formats" / "version-1"
SPLICES = b'" , ; \n \r \0 \xff \xc3 { } [ ] - % 1e999 NaN null 99/99/99 _a \\ud800'.split(b" ")
VALUES = (None, True, -1, 0, 10**12, 1e308, "", "resnet34", [], [10**9], [[]], {}, {"a": 1})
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
        "prompt": ["é, x", "u", "u"],
        "diff": [0.5, -1, 0],
    }
)
EXPORTS = {
    "words.csv": 'text1,text2,judge,winner,note\nso so,"a,\nb",j,left\nx y,so so,k,"[""tie""]"\n',
    "outcomes.csv": "x_a,x_b,winner_a,winner_b,winner_tie,ward\n"
    + "1,2,0,1,0,u\n2,3,0,0,1,v\n" * 9,
    "ratings.csv": "id,x,judge,rating,weight\np,1,j,4,1\nq,2,j,5,2\nr,3,j,,1\np,1,k,1,1\n",
    "array.json": json.dumps([{"x_1": [1], "x_2": [2], "pw": [{"selected": "left"}]}] * 3),
}


def damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(data) + 1)
        splice = rng.choice([rng.choice(SPLICES), rng.randbytes(1), b""])
        data[at : at + rng.choice([0, len(splice), len(splice), 9])] = splice
    return bytes(data)


def with_one_value_replaced(value, rng):
    if not (isinstance(value, dict | list) and value) or rng.random() < 0.1:
        return rng.choice(VALUES)
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = with_one_value_replaced(value[key], rng)
    return value


def table(folder, rng, suffix):
    good, path = folder / f"good{suffix}", folder / f"t{suffix}"
    if not good.exists():
        np.save(good, np.eye(3)) if suffix == ".npy" else write_table(PAIRS, good)
    if suffix == ".xlsx":  # Inside the archive, where no checksum catches it.
        with zipfile.ZipFile(good) as old, zipfile.ZipFile(path, "w") as new:
            for name in old.namelist():
                part = old.read(name)
                new.writestr(name, damaged(part, rng) if "sheet1" in name else part)
    else:
        path.write_bytes(damaged(good.read_bytes(), rng))
    items = read_items(path) if suffix == ".npy" else read_pairs(path).items
    assert np.isfinite(TableEncoder.fit(items.features).transform(items.features).dense).all()


def export(folder, rng, name):
    path = folder / name
    path.write_bytes(damaged(EXPORTS[name].encode(), rng))
    items, judgments, _ = read_pairs(path, features_required=rng.random() < 0.5)
    assert np.abs(judgments.answer).max() <= 1 and judgments.rows.max() < len(items.features)


def idx(folder, rng):
    content = damaged(b"\0\0\x08\x02\0\0\0\x02\0\0\0\x03abcdef", rng)
    try:
        array = formats.parse_idx(content)
    except ValueError as error:
        raise InputError(error) from error
    assert content.endswith(array.tobytes())


def model_bytes(folder, rng):
    """The checksums leave no third outcome: it is refused, or it is the same model."""
    shutil.copytree(STORED / "model", folder / "model", dirs_exist_ok=True)
    path = rng.choice(sorted((folder / "model").iterdir()))
    path.write_bytes(damaged(path.read_bytes(), rng))
    items = pd.read_csv(STORED / "predictions.csv")
    probabilities = ConfDiffClassifier.load(folder / "model").predict_proba(items)
    np.testing.assert_allclose(probabilities[:, 1], items.expected, atol=1e-5)


def model_values(folder, rng):
    """A record with a sound checksum, as another program might write it."""
    shutil.copytree(STORED / "model", folder / "model", dirs_exist_ok=True)
    if rng.random() < 0.5:  # in today's format
        ConfDiffClassifier.load(folder / "model").save(folder / "model")
    path = folder / "model" / saved.RECORD
    version = json.loads(path.read_text(encoding="utf-8"))["version"]
    record = files.read_document(path, "confdiff-model", version, sealed=True)
    part = rng.choice(["preparation" if version == 1 else "encoder"] * 6 + list(record))
    record[part] = with_one_value_replaced(record[part], rng)
    files.write_document(path, "confdiff-model", version, record, sealed=True)
    ConfDiffClassifier.load(folder / "model").predict(pd.read_csv(STORED / "predictions.csv"))


def refusals(rounds, reader, *arguments):
    refused = 0
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(rounds):
            try:
                reader(Path(folder), random.Random(seed), *arguments)
            except InputError:
                refused += 1
            except Exception as error:
                error.add_note(f"In {reader.__name__}{arguments}, with the seed {seed}.")
                raise
    return refused


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    rounds, suffixes = int(sys.argv[1]), (".csv", ".jsonl", ".parquet", ".xlsx", ".npy")
    counts = {suffix: refusals(rounds, table, suffix) for suffix in suffixes}
    counts |= {name: refusals(rounds, export, name) for name in EXPORTS}
    counts |= {each.__name__: refusals(rounds, each) for each in (idx, model_bytes, model_values)}
    print(json.dumps(counts))
