"""The task that one seed sets: its split, its scaling, its test set and its training examples."""

import warnings
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from confdiff_jax._support.errors import InputError
from confdiff_jax.dataset import Dataset, OwnDataset
from confdiff_jax.pairs import Examples, swapped
from confdiff_jax.papers import judges, sampling
from confdiff_jax.papers.config import JUDGE_FIELDS, Config
from confdiff_jax.training.method import LabellerView, Method, Supervision


class Task(NamedTuple):
    """What is drawn for a seed before any confidence is known.

    Attributes:
        positive: the true class of every item.
        pool: the rows of the training split.
        drawn: the `(n, 2)` or `(n, 1)` rows that the method will learn from.
        logits: every item's exact log-odds at this prior, if the data set is simulated.
    """

    seed: int
    positive: np.ndarray
    pool: np.ndarray
    drawn: np.ndarray
    test: Examples
    offset: Any
    scale: Any
    logits: np.ndarray | None


def stream(seed: int, purpose: str) -> np.random.Generator:
    """Returns a seed's random numbers for one purpose, which no other setting disturbs."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode())])


def positive_items(config: Config, dataset: Dataset) -> np.ndarray:
    """Returns whether each item is positive. A benchmark's classes go by index, others by name."""
    chosen: Any = config.positive_classes or ()
    if isinstance(dataset, OwnDataset):
        chosen = list(map(dataset.class_names.index, chosen))
    return np.isin(dataset.classes, chosen)


def split_for(seed: int, dataset: Dataset, positive: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the training rows and the test rows: the data set's own, or else the seed's."""
    if dataset.train_size is None:
        return sampling.split_by_class(stream(seed, "split"), positive)
    return np.arange(dataset.train_size), np.arange(dataset.train_size, len(positive))


def draw_task(config: Config, dataset: Dataset, data: Supervision, seed: int) -> Task:
    """Follows the protocol. A seed gives the same pairs to all methods that learn from them."""
    positive = positive_items(config, dataset)
    pool, rest = split_for(seed, dataset, positive)
    # The authors' code cuts only the image sets' official test split in class order.
    in_class_order = _is_as_released(config) and dataset.train_size is not None
    test = sampling.cut_to_prior(
        stream(seed, "test"),
        rest,
        positive,
        config.prior,
        classes=dataset.classes if in_class_order else None,
        limit=config.test_items,
    )
    # Padded to the uncut size, so that every prior has the same shapes and one compilation.
    test_size = min(len(rest), config.test_items or len(rest))
    return Task(
        seed,
        positive,
        pool,
        _draw_rows(config, data, seed, pool, positive),
        Examples.of(test, positive[test]).padded(test_size),
        *_scaling(config, dataset, pool),
        _exact_logits(config, dataset),
    )


def examples_of(
    config: Config, task: Task, method: Method, confidence: np.ndarray | None, items: np.ndarray
) -> tuple[Examples, Examples | None]:
    """Returns the examples to train on and those held out. `confidence` is that of `task.drawn`."""
    rows, data = task.drawn, method.data
    if confidence is None or data in ("labels", "pcomp"):
        target = task.positive[rows[:, 0]] if data == "labels" else np.zeros(len(rows))
    elif rows.shape[1] == 1:
        target = confidence[:, 0]
    else:
        exact = confidence[:, 1] - confidence[:, 0]
        faults = {name: getattr(config, name) for name in JUDGE_FIELDS}
        target = judges.corrupt(stream(task.seed, "judges"), exact, **faults)
    examples = Examples.of(rows, np.sign(target) if data == "signs" else target)
    if config.sort_pairs:
        examples = swapped(examples, examples.target < 0)
    if method.annotations and confidence is not None:
        confidence = np.where(examples.rows == rows, confidence, confidence[:, ::-1])  # As sorted.
        known = confidence, task.positive[examples.rows], items[examples.rows]
        annotations = {
            name: _annotation(name, annotate, LabellerView(*known, stream(task.seed, f"+{name}")))
            for name, annotate in method.annotations.items()
        }
        examples = examples._replace(annotations=annotations)
    kept = examples.size - round(examples.size * (config.held_out or 0))
    if kept == 0:
        raise InputError(f"--held-out {config.held_out} leaves nothing to train on.")
    held_out = examples.take(slice(kept, None))
    return examples.take(slice(kept)), held_out if held_out.size else None


def _annotation(name: str, annotate: Callable[[LabellerView], Any], view: LabellerView) -> Any:
    values = np.asarray(annotate(view))
    is_numeric = values.dtype.kind in "biuf" and np.isfinite(values).all()
    if values.shape[:1] != view.labels.shape[:1] or not is_numeric:
        raise InputError(
            f"The annotation {name!r} must give finite numbers for each of {len(view.labels):,} "
            f"examples, and gave {values.dtype} with shape {values.shape}."
        )
    return values


def _draw_rows(
    config: Config, data: Supervision, seed: int, pool: np.ndarray, positive: np.ndarray
) -> np.ndarray:
    pairs, rng = config.pairs or 0, stream(seed, "pairs")
    used = max(1, round(pairs * config.pair_share))
    if data == "pcomp":
        return sampling.draw_pcomp(rng, pool, positive, config.prior, pairs).rows[:used]
    if data == "pconf":
        rows = sampling.draw_positives(rng, pool, positive, 2 * pairs)
        return rows[: max(1, round(len(rows) * config.pair_share)), None]
    rows = sampling.draw_pairs(rng, pool, positive, config.prior, pairs)[:used]
    return rows.reshape(-1, 1) if data in ("labels", "confidences") else rows


def _exact_logits(config: Config, dataset: Dataset) -> np.ndarray | None:
    if dataset.log_ratio is None:
        return None
    sign = 1 if config.positive_classes == (0,) else -1
    return sign * dataset.log_ratio + np.log(config.prior / (1 - config.prior))


def _is_as_released(config: Config) -> bool:
    """The released code's raw inputs and test cut serve only to match its published figures."""
    return config.preset == "release" and not config.has_own_data


def _scaling(config: Config, dataset: Dataset, pool: np.ndarray) -> tuple[Any, Any]:
    items = dataset.items
    if _is_as_released(config):
        return 0.0, 1.0
    if items.dtype == np.uint8:
        return 0.0, 1 / 255
    if isinstance(dataset, OwnDataset):
        return _own_scaling(items[pool].reshape(-1, items.shape[-1]), dataset.is_number)
    columns = items[pool]
    spread = columns.std(axis=0)
    return columns.mean(axis=0), 1 / np.where(spread > 0, spread, 1)


def _own_scaling(values: np.ndarray, is_number: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Standardises each column or channel. One that never varies in training is shut out."""
    with warnings.catch_warnings(action="ignore"):  # NumPy warns of a column that is all missing.
        mean, spread = (f(values, axis=0, dtype=np.float64) for f in (np.nanmean, np.nanstd))
        varies = np.nanmin(values, axis=0) < np.nanmax(values, axis=0)
    is_scaled = varies & is_number
    return np.where(is_scaled, mean, 0), varies / np.where(is_scaled, spread, 1)
