"""Pictures and pretrained encoders: what they add, and what they cost.

`accuracy` takes a folder of PNG files through `sample`, `fit` and `predict`. An answer is the
difference of two pictures' shares of votes for an animal, which Peterson, Battleday, Griffiths and
Russakovsky collected (CIFAR-10H, ICCV 2019). It needs `cifar10` and `cifar10h` in
CONFDIFF_DATA_DIR. `--tuning` uses other pictures, which is how to compare defaults.

`measures` and `prefix` compare fits with and without those. The questions about how a picture looks
are simulated, since no such answers from people are at hand.

`cost` times encoding beside transformers itself, and measures the memory of `predict`.
"""

import argparse
import io
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import people_data
from PIL import Image
from scipy.stats import somersd

from confdiff_jax import ConfDiffClassifier
from confdiff_jax.analysis.encoders.pixels import Picture
from confdiff_jax.analysis.encoders.pretrained import choosing
from confdiff_jax.analysis.fitting.choosing import random_pairs

ANIMALS = slice(2, 8)
JUDGED, PAIRS, TESTED, TESTED_IN_TUNING, SEEDS = 300, 300, 1_000, 500, 3
TIMED, REPEATS, STREAMED = 64, 3, (1_000, 10_000)
SMALL_SIDE = 28
# A child's `ru_maxrss` starts from its parent's peak, so it reports its own. This needs Linux.
MEASURED = """
import atexit
from confdiff_jax.cli import main
atexit.register(lambda: print(open("/proc/self/status").read()))
main()
"""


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


def confdiff(*arguments: object) -> tuple[str, float]:
    """Returns what the command says on stderr, and its peak memory in MB."""
    command = [sys.executable, "-c", MEASURED, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return done.stderr, int(re.findall(r"VmHWM:\s*(\d+)", done.stdout)[-1]) / 1024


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
    flags += [] if encoder == "none" else ["--encoder", encoder]
    model, predictions = scratch / "model", scratch / "predictions.csv"
    for seed in range(SEEDS):
        sheet = scratch / f"sheet-{seed}.csv"
        confdiff("sample", judged, "--pairs", PAIRS, "--seed", seed, "--out", sheet)
        pairs = pd.read_csv(sheet)
        pairs["diff"] = share[numbers(pairs["item_b"])] - share[numbers(pairs["item_a"])]
        pairs.to_csv(sheet, index=False)
        said = confdiff("fit", sheet, *flags, "--out", model)[0]
        confdiff("predict", model, tested, "--out", predictions)
        predicted = pd.read_csv(predictions)
        scores.append(np.mean(predicted["label"] == is_animal[numbers(predicted["id"])]))
        print(f"Seed {seed}: accuracy {scores[-1]:.3f}. {on_encoding(said)}", flush=True)
    print(f"Mean accuracy on {len(others):,} other pictures: {np.mean(scores):.3f}")
    if encoder != "none":
        print("A second fit:", on_encoding(confdiff("fit", sheet, *flags, "--out", model)[0]))


def measures() -> None:
    pictures, votes = (
        cifar()[: 2 * JUDGED],
        np.load(data("cifar10h/cifar10h-counts.npy"))[: 2 * JUDGED],
    )
    files = [Image.open(io.BytesIO(cell["bytes"])) for cell in pictures["img"]]
    # Another definition than the measures', so that no question is one of them exactly.
    lab = np.array([np.asarray(each.convert("YCbCr"), float).reshape(-1, 3) for each in files])
    truths = {
        "animal, by people's votes": votes[:, ANIMALS].sum(axis=1) / votes.sum(axis=1),
        "vivid, simulated": np.quantile(np.hypot(*(lab[..., 1:] - 128).T), 0.8, axis=0),
        "bright, simulated": np.median(lab[..., 0], axis=1),
    }
    items, fit = pd.DataFrame({"picture": [cell["bytes"] for cell in pictures["img"]]}), Picture.fit

    def agreement(truth: np.ndarray, seed: int) -> float:
        rng, score = np.random.default_rng(seed), (truth - truth.mean()) / truth.std()
        rows = random_pairs(JUDGED, PAIRS, rng)
        c = np.sign(np.diff(score[rows])[:, 0] + rng.normal(0, 0.7, PAIRS))
        model = ConfDiffClassifier(encoder="pretrained").fit(rows, c, items[:JUDGED])
        return (
            1 + somersd(truth[JUDGED:].round(1), model.decision_function(items[JUDGED:])).statistic
        ) / 2

    print("Pairs of new pictures in order: without the measures, and with them")
    for name, truth in truths.items():
        with mock.patch.object(
            Picture, "fit", lambda column: replace(fit(column), has_measures=False)
        ):
            without = np.mean([agreement(truth, seed) for seed in range(SEEDS)])
        print(f"{name}: {without:.3f}, {np.mean([agreement(truth, s) for s in range(SEEDS)]):.3f}")


def prefix() -> None:
    def score(split: people_data.Split) -> float:
        rows, c = split.rows[:1_000], split.c[:1_000]
        model = ConfDiffClassifier(encoder="pretrained").fit(rows, c, split.items)
        return split.score(model.decision_function(split.held_out))

    print("1,000 answers, on the splits for tuning: without the prefix, and with it")
    for name in people_data.TEXT_SETS:
        splits = [people_data.split(name, seed, for_tuning=True) for seed in range(SEEDS)]
        with mock.patch.dict(choosing.PREFIXES, clear=True):
            without = np.mean(list(map(score, splits)))
        print(f"{name}: {without:.3f}, {np.mean(list(map(score, splits))):.3f}", flush=True)


def cost(scratch: Path, encoder: str) -> None:
    from confdiff_jax.analysis.encoders.pretrained import choose
    from confdiff_jax.analysis.encoders.pretrained.locating import locate

    os.environ["CONFDIFF_CACHE_DIR"] = str(scratch / "cache")
    source = locate(choose(encoder, ["pictures"])["pictures"].name).folder
    pictures = cifar()
    _time(scratch, write_folder(scratch / "timed", pictures[:TIMED]), source)

    # The same weights on smaller pictures, or 11,000 of them would take a quarter of an hour.
    small = shutil.copytree(source, scratch / "small")
    settings = json.loads((small / "preprocessor_config.json").read_text())
    for name in settings.keys() & {"size", "crop_size"}:
        is_number = isinstance(settings[name], int)
        settings[name] = SMALL_SIDE if is_number else dict.fromkeys(settings[name], SMALL_SIDE)
    (small / "preprocessor_config.json").write_text(json.dumps(settings))
    _memory(scratch, pictures, small)


def _time(scratch: Path, folder: Path, source: Path) -> None:
    import torch
    from transformers import AutoModel
    from transformers.models.auto.image_processing_auto import AutoImageProcessor

    from confdiff_jax.analysis import tables
    from confdiff_jax.analysis.encoders import fit_encoder

    prepare = AutoImageProcessor.from_pretrained(source, backend="pil")
    model, files = AutoModel.from_pretrained(source), sorted(folder.iterdir())

    def directly() -> None:
        for start in range(0, len(files), 16):
            batch = [Image.open(file).convert("RGB") for file in files[start : start + 16]]
            with torch.inference_mode():
                model(**prepare(batch, return_tensors="pt"))

    def ours() -> None:
        """All that a fit does: list, check and hash the files, encode them, and fill the cache."""
        shutil.rmtree(scratch / "cache", ignore_errors=True)
        items = tables.read_items(folder).features
        fit_encoder(items, pretrained=str(source)).transform(items)

    seconds = {directly: [], ours: []}
    for _ in range(REPEATS):  # The least of these leaves out loading the model.
        for way, times in seconds.items():
            start = time.perf_counter()
            way()
            times.append(time.perf_counter() - start)
    theirs, own = (1000 * min(times) / len(files) for times in seconds.values())
    print(f"A picture takes {own:.0f} ms, and {theirs:.0f} ms directly: {own / theirs:.2f} times.")


def _memory(scratch: Path, pictures: pd.DataFrame, encoder: Path) -> None:
    from confdiff_jax import ConfDiffClassifier

    rows = np.random.default_rng(0).integers(TIMED, size=(PAIRS, 2))
    files = [scratch / "timed" / f"{number}.png" for number in range(TIMED)]
    is_animal = pictures["label"].isin(range(10)[ANIMALS]).to_numpy(float)
    classifier = ConfDiffClassifier(prior=0.6, answers="amounts", encoder=encoder)
    classifier.fit(rows, np.diff(is_animal[rows])[:, 0], files).save(scratch / "model")
    for count in STREAMED:
        shutil.rmtree(scratch / "cache")
        folder = write_folder(scratch / str(count), pictures[:count])
        said, peak = confdiff("predict", scratch / "model", folder, "--out", scratch / "out.csv")
        print(f"predict on {count:,} pictures peaks at {peak:.0f} MB. {on_encoding(said)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "what", choices=["accuracy", "measures", "prefix", "cost"], nargs="?", default="accuracy"
    )
    parser.add_argument("--encoder", default="pretrained", help="as for fit, or none")
    parser.add_argument("--tuning", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.what == "accuracy":
            accuracy(Path(scratch), arguments.encoder, for_tuning=arguments.tuning)
        elif arguments.what == "cost":
            cost(Path(scratch), arguments.encoder)
        else:
            {"measures": measures, "prefix": prefix}[arguments.what]()
