"""`ConfDiffClassifier`: the scikit-learn face of the engine."""

import math
import numbers
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from flax import linen as nn
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from confdiff_jax import models
from confdiff_jax._held_out import sigmoid
from confdiff_jax.classifier import arguments, problem, report, saved, scoring, sketch
from confdiff_jax.classifier.fitting import Fitter
from confdiff_jax.classifier.preparation import Preparation
from confdiff_jax.errors import ConfDiffWarning, InputError
from confdiff_jax.progress import notice
from confdiff_jax.training.method import Method

_SMALLEST_IMAGE_TO_CONVOLVE = 24


class ConfDiffClassifier(ClassifierMixin, BaseEstimator):
    """A binary classifier learned from pairs and their confidence differences.

    Args:
        method: a ConfDiff method's name, "bradley-terry", or a `Method`.
        prior: the share of positives. With None, `confdiff-match` estimates it.
        model: a built-in model's name, or a Linen module called as `(x, *, train, mask)`.
            None means "convnet" for images of at least 24 × 24, and "mlp" otherwise.
        epochs: the length of the schedule. Held-out pairs choose where it stops.
        batch_size, learning_rate, weight_decay: None takes the recommended recipe's.
        rescale: estimate how far the judges understate differences, and undo it.
        kinds: column kinds that override the inferred ones, like `{"zip": "category"}`.
        verbose: show how each column is read, and progress bars, on stderr.

    Attributes:
        classes_: `[0, 1]`.
        prior_: the prior that was given, or else the estimate.
        prior_interval_: the priors that held-out pairs allow, at 95% confidence.
        summary_: what the report says, as JSON values: accuracy and its interval, warnings...
    """

    _items: Any
    _details: report.Details | None

    def __init__(
        self,
        method: str | Method = "confdiff-match",
        prior: float | None = None,
        *,
        model: str | nn.Module | None = None,
        epochs: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        weight_decay: float | None = None,
        rescale: bool = False,
        kinds: Mapping[str, str] | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.method = method
        self.prior = prior
        self.model = model
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.rescale = rescale
        self.kinds = kinds
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        pairs: Any,
        c: Any,
        items: Any = None,
        *,
        sample_weight: Any = None,
        anchors: Any = None,
        item_ids: Any = None,
    ) -> Self:
        """Learns from judged pairs. `c > 0` means that the second item is the more likely positive.

        Args:
            pairs: `(n, 2, ...)` features, or `(n, 2)` row numbers into `items`.
            c: `(n,)` differences from -1 to 1.
            items: an array or a DataFrame with a row for each item.
            sample_weight: `(n,)` weights.
            anchors: a few labelled items chosen at random, as `(features, labels)` or
                `(row numbers, labels)`.
            item_ids: which rows of `items` are the same item, if some are, as one product is
                for several users. Such rows are held out together.
        """
        self._check_numbers()
        seed = int(check_random_state(self.random_state).randint(2**31))
        judged = arguments.check_pairs(pairs, c, items, sample_weight)
        posed = problem.pose(judged, anchors, item_ids, self.kinds)
        method, posed, notes = problem.choose_method(self.method, self.prior, posed)
        model = self.model or _default_model(posed.preparation.item_shape)
        if self.verbose:
            notice("\n  ".join(["The features:", *posed.preparation.describe()]))
        fit = Fitter(
            model=models.build(model),
            method=method,
            prior=None if self.prior is None else float(self.prior),
            epochs=self.epochs,
            batch_size=self.batch_size,
            learning_rate=self.learning_rate,
            weight_decay=self.weight_decay,
            rescale=self.rescale,
            seed=seed,
            verbose=self.verbose,
        ).fit(posed)

        given = np.arange(len(c)) if sample_weight is None else np.flatnonzero(sample_weight)
        summary = report.summary_of(posed, fit, method.name, self.prior, notes)
        self._restore(model, posed.preparation, fit.variables, fit.threshold, summary)
        self._sketch = sketch.sketch(posed.items, np.unique(posed.pairs.rows))
        self._details = report.details_of(fit, given, np.asarray(c))
        # `GridSearchCV` calls `score` without the items.
        self._items = judged.items if judged.by_row else None
        for text in summary["warnings"].values():
            warnings.warn(text, ConfDiffWarning, stacklevel=2)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Returns each item's log-odds of being positive."""
        check_is_fitted(self)
        items = self._preparation.transform(arguments.as_table(X))
        scores = scoring.scores_of(
            models.build(self._model), self._variables, self._preparation, items
        )
        return scores - np.float32(self._threshold)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Returns `(n, 2)` probabilities of the classes 0 and 1."""
        positive = sigmoid(self.decision_function(X))
        return np.stack([1 - positive, positive], axis=1)

    def predict(self, X: Any) -> np.ndarray:
        """Returns 0 or 1 for each item."""
        return (self.decision_function(X) >= 0).astype(np.int64)

    def score(self, pairs: Any, c: Any, items: Any = None, *, sample_weight: Any = None) -> float:
        """Returns minus the mean squared error of the differences, which needs no labels.

        Row numbers without `items` refer to the items of the last `fit`.
        """
        check_is_fitted(self)
        if items is None and arguments.holds_row_numbers(pairs):
            items = self._items
        judged = arguments.check_pairs(pairs, c, items, sample_weight)
        used, rows = np.unique(judged.pairs.rows, return_inverse=True)
        s = self.predict_proba(arguments.take(judged.items, used))[rows.reshape(-1, 2), 1]
        errors = self.summary_["shrinkage"] * (s[:, 1] - s[:, 0]) - judged.pairs.target
        return -float(np.average(errors**2, weights=judged.pairs.weight))

    def write_report(self, path: str | Path, *, pair_names: Sequence[str] | None = None) -> None:
        """Writes one self-contained HTML page on the fit. `pair_names` has a name for each pair."""
        check_is_fitted(self)
        report.write(Path(path), self.summary_, self._details, pair_names)

    def save(self, path: str | Path) -> None:
        """Saves to a folder, atomically. It replaces an earlier model, and nothing else."""
        check_is_fitted(self)
        parameters = {name: _plain(value) for name, value in self.get_params(deep=False).items()}
        record = {
            "parameters": {**parameters, "method": getattr(self.method, "name", self.method)},
            "model": self._model if isinstance(self._model, str) else None,
            "preparation": self._preparation.to_json(),
            "threshold": self._threshold,
            "summary": self.summary_,
            "items_sketch": self._sketch,
        }
        saved.write(Path(path), record, self._variables)

    @classmethod
    def load(cls, path: str | Path, model: nn.Module | None = None) -> Self:
        """Loads what `save` wrote. `model` is the user's own module, if the fit used one."""
        folder = Path(path)
        record = saved.read_record(folder)
        try:
            if record["model"] is None and model is None:
                raise InputError(
                    f"The model in {folder} is the user's own module. Pass it as model."
                )
            loaded = cls(**record["parameters"])
            if record["model"] is None:
                loaded.model = model
            chosen: Any = record["model"] or model
            preparation = Preparation.from_json(record["preparation"])
            module = models.build(chosen)
            variables = saved.read_variables(
                folder, record["weights"], module, preparation.item_shape
            )
            loaded._restore(
                chosen, preparation, variables, float(record["threshold"]), record["summary"]
            )
            loaded._sketch = bytes.fromhex(record["items_sketch"]).hex()
        except InputError:
            raise
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"The model in {folder} is damaged ({error!r:.200}).") from error
        return loaded

    def _restore(
        self,
        model: Any,
        preparation: Preparation,
        variables: Any,
        threshold: float,
        summary: dict[str, Any],
    ) -> None:
        self._model, self._preparation = model, preparation
        self._variables, self._threshold = variables, threshold
        self._items = None
        self._details = None
        self.summary_ = summary
        self.classes_ = np.array([0, 1])
        self.prior_ = summary["prior"]
        self.prior_interval_ = tuple(summary["prior_interval"])

    def _check_numbers(self) -> None:
        for name in ("epochs", "batch_size", "learning_rate", "weight_decay"):
            value, is_count = getattr(self, name), name in ("epochs", "batch_size")
            if value is None or (name == "weight_decay" and value == 0):
                continue
            if not (
                isinstance(value, numbers.Integral if is_count else numbers.Real)
                and 0 < float(value) < math.inf
            ):
                kind = "whole number" if is_count else "number"
                raise InputError(f"{name} must be a positive {kind}, not {value!r}.")


def _default_model(item_shape: tuple[int, ...]) -> str:
    is_image = len(item_shape) in (2, 3) and min(item_shape[:2]) >= _SMALLEST_IMAGE_TO_CONVOLVE
    return "convnet" if is_image else "mlp"


def _plain(value: Any) -> Any:
    """Returns a parameter as a JSON value. A module or a generator has none."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Mapping):
        return dict(value)
    return value if isinstance(value, str | int | float) else None
