"""Pictures and pretrained encoders: what they add.

`accuracy` takes a folder of PNG files through `sample`, `fit` and `predict`. An answer is the
difference of two pictures' shares of votes for an animal, which Peterson, Battleday, Griffiths and
Russakovsky collected (CIFAR-10H, ICCV 2019). It needs `cifar10` and `cifar10h` in
CONFDIFF_DATA_DIR. `--tuning` uses other pictures, which is how to compare defaults.

`layers` compares fits on the encoder's last layer and on four. The questions about how a picture
looks are simulated, since no such answers from people are at hand.
"""

import argparse
import io
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from PIL import Image, ImageFilter
from scipy.stats import somersd

from confdiff_jax import ConfDiffClassifier
from confdiff_jax.analysis.encoders.pretrained import encoding
from confdiff_jax.analysis.fitting.choosing import random_pairs

ANIMALS = slice(2, 8)
JUDGED, PAIRS, TESTED, TESTED_IN_TUNING, SEEDS = 300, 300, 1_000, 500, 3


def data(name: str) -> Path:
    if "CONFDIFF_DATA_DIR" not in os.environ:
        raise SystemExit("Set CONFDIFF_DATA_DIR to the folder that holds cifar10/ and cifar10h/.")
    return Path(os.environ["CONFDIFF_DATA_DIR"]) / name


def cifar() -> pd.DataFrame:
    return pd.read_parquet(data("cifar10/test-00000-of-00001.parquet"))


def write_folder(folder: Path, rows: pd.DataFrame) -> Path:
    folder.mkdir()
    for number, cell in rows["img"].items():
        Image.open(io.BytesIO(cell["bytes"])).save(folder / f"{number}.png")
    return folder


def confdiff(*arguments: object) -> str:
    """Returns what the command says on stderr."""
    command = [sys.executable, "-m", "confdiff_jax", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return done.stderr


def on_encoding(said: str) -> str:
    return " ".join(line for line in said.splitlines() if line.startswith("Encoded"))


def accuracy(scratch: Path, encoder: str, *, for_tuning: bool) -> None:
    pictures, votes = cifar(), np.load(data("cifar10h/cifar10h-counts.npy"))
    share = votes[:, ANIMALS].sum(axis=1) / votes.sum(axis=1)
    is_animal = pictures["label"].isin(range(10)[ANIMALS]).to_numpy()
    order = np.random.default_rng(0).permutation(len(pictures))
    order = order[JUDGED + TESTED :] if for_tuning else order
    judged = write_folder(scratch / "judged", pictures.iloc[order[:JUDGED]])
    others = order[JUDGED:][: TESTED_IN_TUNING if for_tuning else TESTED]
    tested = write_folder(scratch / "tested", pictures.iloc[others])

    def numbers(ids: pd.Series) -> np.ndarray:
        return ids.str.removesuffix(".png").to_numpy(int)

    flags, scores = ["--amounts", "probabilities"], []  # They are differences of shares of votes.
    flags += ["--encoder", encoder]
    model, predictions = scratch / "model", scratch / "predictions.csv"
    for seed in range(SEEDS):
        sheet = scratch / f"sheet-{seed}.csv"
        confdiff("sample", judged, "--pairs", PAIRS, "--seed", seed, "--out", sheet)
        pairs = pd.read_csv(sheet)
        pairs["diff"] = share[numbers(pairs["item_b"])] - share[numbers(pairs["item_a"])]
        pairs.to_csv(sheet, index=False)
        said = confdiff("fit", sheet, *flags, "--out", model)
        confdiff("predict", model, tested, "--out", predictions)
        predicted = pd.read_csv(predictions)
        scores.append(np.mean(predicted["label"] == is_animal[numbers(predicted["id"])]))
        print(f"Seed {seed}: accuracy {scores[-1]:.3f}. {on_encoding(said)}", flush=True)
    print(f"Mean accuracy on {len(others):,} other pictures: {np.mean(scores):.3f}")
    if encoder != "none":
        print("A second fit:", on_encoding(confdiff("fit", sheet, *flags, "--out", model)))


def _questions() -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """Returns pictures, of which some are blurred, and their true scores for each question."""
    votes, rng = (
        np.load(data("cifar10h/cifar10h-counts.npy"))[: 2 * JUDGED],
        np.random.default_rng(0),
    )
    blurs = rng.uniform(0, 0.8, len(votes))
    files = [
        Image.open(io.BytesIO(cell["bytes"])).filter(ImageFilter.GaussianBlur(float(blur)))
        for cell, blur in zip(cifar()["img"], blurs, strict=False)
    ]
    # Another definition than the built-in measures', so that no question is one of them exactly.
    lab = np.array([np.asarray(each.convert("YCbCr"), float).reshape(-1, 3) for each in files])
    return pd.DataFrame({"picture": files}), {
        "animal, by people's votes": votes[:, ANIMALS].sum(axis=1) / votes.sum(axis=1),
        "vivid, simulated": np.quantile(np.hypot(*(lab[..., 1:] - 128).T), 0.8, axis=0),
        "bright, simulated": np.median(lab[..., 0], axis=1),
        "sharp, simulated": -blurs,
    }


def _agreement(items: pd.DataFrame, truth: np.ndarray) -> float:
    shares, score = [], (truth - truth.mean()) / truth.std()
    for rng in map(np.random.default_rng, range(SEEDS)):
        rows = random_pairs(JUDGED, PAIRS, rng)
        c = np.sign(np.diff(score[rows])[:, 0] + rng.normal(0, 0.7, PAIRS))
        found = ConfDiffClassifier().fit(rows, c, items[:JUDGED]).decision_function(items[JUDGED:])
        shares.append((1 + somersd(truth[JUDGED:].round(1), found).statistic) / 2)
    return float(np.mean(shares))


def layers() -> None:
    pictures, truths = _questions()
    print("Pairs of new pictures in order: with the last layer alone, and with four")
    for name, truth in truths.items():
        with mock.patch.object(encoding, "_LAYERS_USED", 1):
            last = _agreement(pictures, truth)
        print(f"{name}: {last:.3f}, {_agreement(pictures, truth):.3f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["accuracy", "layers"], nargs="?", default="accuracy")
    parser.add_argument("--encoder", default="auto", help="as for fit")
    parser.add_argument("--tuning", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    os.environ["CONFDIFF_CACHE_PREDICTIONS"] = "1"
    if arguments.what == "layers":
        layers()
    else:
        with tempfile.TemporaryDirectory() as scratch:
            accuracy(Path(scratch), arguments.encoder, for_tuning=arguments.tuning)
