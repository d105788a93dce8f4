"""A fit on memory-mapped images that exceed a cap on the process's memory. It needs Linux.

The images are ten noisy float32 copies of Fashion, and the judgments are simulated from its labels.
The cap is RLIMIT_DATA, which counts all private memory, but not the cached pages of a mapped file.
"""

import multiprocessing
import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import confdiff_jax
from confdiff_jax.papers import datasets

COPIES, CAP = 10, 1_800_000_000
# Rounding grows over an MLP's thousands of steps, but not over a linear model's gentle ones.
RATES = {"linear": 1e-3, "mlp": None}


def write_images(path: Path) -> np.ndarray:
    """Returns the simulated confidence in each image."""
    fashion, rng = datasets.load("fashion"), np.random.default_rng(0)
    shape = (COPIES * len(fashion.items), *fashion.items.shape[1:])
    images = np.lib.format.open_memmap(path, "w+", np.float32, shape)
    for copy in np.split(images, COPIES):
        copy[:] = fashion.items + 16 * rng.random(copy.shape, np.float32)
    print(f"{len(images):,} images, {images.nbytes / 1e9:.2f} GB, under a cap of {CAP / 1e9} GB")
    return np.tile(fashion.classes % 2 == 0, COPIES).astype(np.float32)


def fit(
    path: Path, belief: np.ndarray, model: str, cap: int, mmap_mode: str | None
) -> tuple[np.ndarray, float]:
    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    images = np.load(path, mmap_mode=mmap_mode)
    rows = np.random.default_rng(0).permutation(len(images)).reshape(-1, 2)
    classifier = confdiff_jax.ConfDiffClassifier(
        prior=0.5, model=model, epochs=1, learning_rate=RATES[model]
    )
    classifier.fit(rows, np.diff(belief[rows])[:, 0], items=images)
    return classifier.predict_proba(images[:10_000]), classifier.summary_["seconds_per_epoch"]


def in_a_new_process(*arguments: object) -> tuple[np.ndarray, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(fit, *arguments).result()


def main(path: Path) -> None:
    belief = write_images(path)
    try:
        in_a_new_process(path, belief, "linear", CAP, None)
        raise SystemExit("The images fit under the cap, so this shows nothing.")
    except MemoryError:
        print("Loaded whole under the cap: MemoryError")
    for model in sys.argv[1:] or RATES:
        ways = {"mapped under the cap": (CAP, "r"), "resident": (resource.RLIM_INFINITY, None)}
        found = []
        for way, arguments in ways.items():
            probabilities, seconds = in_a_new_process(path, belief, model, *arguments)
            found.append(probabilities[:, 1])
            accuracy = np.mean((found[-1] >= 0.5) == belief[: len(found[-1])])
            print(f"{model}, {way}: {seconds:.1f} s an epoch, training accuracy {accuracy:.4f}")
        gaps = np.abs(found[0] - found[1])
        print(
            f"  The probabilities differ by {gaps.mean():.2g} on average, {gaps.max():.2g} at most"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch) / "images.npy")
