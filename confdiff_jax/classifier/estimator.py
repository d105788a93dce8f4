"""`ConfDiffClassifier`: the fit as a scikit-learn estimator."""

import contextlib
import dataclasses
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from confdiff_jax._support import files, replacing
from confdiff_jax._support.errors import ConfDiffWarning, InputError
from confdiff_jax._support.progress import notice
from confdiff_jax._support.sample import sigmoid
from confdiff_jax.analysis.encoders import ItemRows, pretrained, take
from confdiff_jax.analysis.fitting import procedure
from confdiff_jax.analysis.fitting.learners.catalogue import OWN_MODULE
from confdiff_jax.analysis.fitting.problem import Problem
from confdiff_jax.analysis.fitting.settings import Settings
from confdiff_jax.analysis.reporting import classifier_page, pages
from confdiff_jax.classifier import arguments, saved
from confdiff_jax.classifier.fitted_model import FittedModel
from confdiff_jax.migrations import addresses, pickles

if TYPE_CHECKING:
    from flax import linen as nn

    from confdiff_jax.training.method import Method

_SET_BY_A_FIT = {
    *("_fitted", "_fit", "_items", "classes_", "n_features_in_", "feature_names_in_"),
    *("prior_", "prior_interval_", "judges_", "summary_"),
}

addresses.install()  # A pickle imports this module before it names any class of the fitted model.


@dataclasses.dataclass(repr=False, eq=False)  # scikit-learn has its own repr, and hashes by id.
class ConfDiffClassifier(ClassifierMixin, BaseEstimator):
    """A binary classifier learned from pairs and their confidence differences.

    Args:
        method: a ConfDiff method's name, "bradley-terry", or a `Method`.
        prior: the share of positives. With None, it is estimated from anchors or from differences
            of probabilities. With none of the three, the model gives only scores, and `predict`
            and `predict_proba` raise `InputError`.
        model: "gp" for a Gaussian process, "trees", "blend" for their average, a network's name,
            or a Linen module called as `(x, *, train, mask)`. None chooses from the data.
        answers: "picks" say only which item is ahead, and "amounts" by how much. None infers it.
        amounts: "probabilities" if they are differences of two items' probabilities, as in the
            paper, or "grades" if they only say how far one item is ahead. None decides by the
            data.
        encoder: a frozen model whose features join those of text and pictures. "auto" downloads
            our choice once, and does without it, with a warning, if there is no network or a CPU
            would take minutes. "pretrained" insists on it. It may also be a name on the Hugging
            Face hub, or a folder. With "none" or None, nothing is fetched.
        epochs: the length of a network's schedule. Held-out pairs choose where it stops.
        batch_size, learning_rate, weight_decay: a network's. None takes the recommended ones.
            Giving one of these, `epochs` or a paper's `method` makes the default model a network.
        rescale: estimate how far the judges understate differences, and undo it.
        kinds: column kinds that override the inferred ones, like `{"zip": "category"}`.
        verbose: show how each column is read, and progress bars, on stderr.

    Attributes:
        classes_: `[0, 1]`.
        n_features_in_: the number of columns of the items, used or not. Pictures have none.
        feature_names_in_: the names of those columns, if they have names.
        prior_: the prior that was given, or else the estimate, or None if nothing shows it.
        prior_interval_: the priors that held-out pairs allow, at 95% confidence.
        judges_: a DataFrame indexed by judge: answers, agreement, scale, side_bias, weight, flag
            (which is "random", "reversed", "one-sided" or ""), own_view, camp and is_model.
        summary_: what the report says, as JSON values: accuracy and its interval, warnings...
    """

    method: "str | Method" = "confdiff-match"
    prior: float | None = None
    _: dataclasses.KW_ONLY
    model: "str | nn.Module | None" = None
    answers: str | None = None
    amounts: str | None = None
    encoder: str | Path | None = pretrained.AUTO
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    weight_decay: float | None = None
    rescale: bool = False
    kinds: Mapping[str, str] | None = None
    random_state: Any = 0
    verbose: bool = False

    def fit(
        self,
        pairs: Any,
        c: Any,
        items: Any = None,
        *,
        counts: Any = None,
        sample_weight: Any = None,
        anchors: Any = None,
        item_ids: Any = None,
        judges: Any = None,
        at_random: Any = None,
        model_judges: Sequence[str] | None = None,
    ) -> Self:
        """Learns from judged pairs. `c > 0` means that the second item is the more likely positive.

        Args:
            pairs: `(n, 2, ...)` features, or `(n, 2)` row numbers into `items`.
            c: `(n,)` differences from -1 to 1.
            items: an array or a DataFrame with a row for each item. Pictures may also be a
                folder, or a list of paths or of Pillow images.
            counts: `(n,)` how many times each answer was given, as if its pair were repeated.
            sample_weight: `(n,)` how much each answer matters, against their mean.
            anchors: a few labelled items chosen at random, as `(features, labels)` or
                `(row numbers, labels)`.
            item_ids: which rows of `items` are the same item, if some are, as one product is
                for several users. Such rows are held out together.
            judges: `(n,)` the name of each answer's judge. Each one's scale, side bias and own
                view are estimated and allowed for.
            at_random: `(n,)`, false for pairs that were chosen, and not drawn at random. The
                figures of quality come from the random pairs only.
            model_judges: the names of the judges that are models. They inform the score as far as
                people's answers bear them out, and every figure of quality comes from people's.
        """
        settings = Settings(**{name: getattr(self, name) for name in Settings.__annotations__})
        table, rows = arguments.check_pairs(pairs, items, self.kinds or ())
        judgments = arguments.check_answers(
            rows,
            c,
            kind=self.answers,
            counts=counts,
            sample_weight=sample_weight,
            judges=judges,
            at_random=at_random,
            model_judges=model_judges,
        )
        labelled = arguments.check_anchors(anchors, len(table))
        identity = arguments.check_item_ids(item_ids, len(table))
        with pretrained.reporting() if self.verbose else contextlib.nullcontext():
            problem = Problem(settings, table, judgments, labelled, identity)
        if self.verbose:
            notice(problem.describe())
        fit = procedure.Fit(problem)
        fit.refuse_opposed_labels()
        # `GridSearchCV` calls `score` without the items.
        self._hold(FittedModel.of(fit), fit, None if items is None else table)
        for text in self._fitted.summary.quality.warnings.values():
            warnings.warn(text, ConfDiffWarning, stacklevel=2)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Returns each item's log-odds of being positive.

        Where nothing shows where yes begins, only their order and their differences mean anything.
        """
        items = self._new_items(X)
        return self._fitted.calibration(self._fitted.outputs(items))

    def predict_score(self, X: Any) -> pd.DataFrame:
        """Returns each item's `score` on the scale of `rank`, with a 95% interval: `low`, `high`.

        The interval holds the score that many judges would give the item. For a model that an
        earlier release fitted, its bounds are NaN, and the scores are not centred.
        """
        items = self._new_items(X)
        index = X.index if isinstance(X, pd.DataFrame | pd.Series) else None
        return pd.DataFrame(self._fitted.scores(items), index)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Returns `(n, 2)` probabilities of the classes 0 and 1, if anything backs them."""
        items = self._new_items(X)
        positive = sigmoid(self._fitted.log_odds(items))
        return np.stack([1 - positive, positive], axis=1)

    def predict(self, X: Any) -> np.ndarray:
        """Returns 0 or 1 for each item, if anything shows where yes begins."""
        items = self._new_items(X)
        return (self._fitted.log_odds(items) >= 0).astype(np.int64)

    def score(self, pairs: Any, c: Any, items: Any = None, *, sample_weight: Any = None) -> float:
        """Returns minus the mean squared error of the differences, which needs no labels.

        Row numbers without `items` refer to the items of the last `fit`, which neither `save` nor
        a pickle keeps.
        """
        check_is_fitted(self)
        if items is None and arguments.holds_row_numbers(pairs):
            items = self._items
        table, rows = arguments.check_pairs(pairs, items, self._fitted.encoder.columns)
        self._check_width(table)
        answers = arguments.check_answers(rows, c, kind="amounts", sample_weight=sample_weight)
        used, place = np.unique(rows, return_inverse=True)
        outputs = self._fitted.outputs(take(table, used))[place.reshape(-1, 2)]
        errors = self._fitted.expected_answers(outputs) - answers.answer
        return -float(np.average(errors**2, weights=answers.weight))

    def write_report(
        self,
        path: str | Path,
        *,
        pair_names: Sequence[str] | None = None,
        question: str | None = None,
    ) -> None:
        """Writes one self-contained HTML page on the fit. `pair_names` has a name for each pair.

        It makes a few more fits, on fewer pairs, and shows some items, by their row numbers. A
        loaded model has no pairs, so its page is short.
        """
        check_is_fitted(self)
        replacing.check_text(Path(path), pages.TITLE)
        figures, source = self._fitted.figures(self._fit), pages.Source(question)
        files.write_text(Path(path), classifier_page.render(figures, source, pair_names=pair_names))

    def save(self, path: str | Path) -> None:
        """Saves to a folder, atomically. It replaces an earlier model, and nothing else."""
        check_is_fitted(self)
        saved.write(Path(path), self._fitted)

    @classmethod
    def load(
        cls,
        path: str | Path,
        model: "nn.Module | None" = None,
        *,
        encoder: str | Path | None = None,
    ) -> Self:
        """Loads what `save` wrote. `model` is the user's own module, if the fit used one.

        `encoder` is the pretrained encoder's folder, if that has moved.
        """
        fitted = saved.read(Path(path), model, encoder)
        try:
            loaded = cls(**fitted.parameters)
        except TypeError as error:
            raise InputError(f"The model in {path} is damaged ({error!r:.200}).") from error
        if fitted.summary.learner == OWN_MODULE:
            loaded.model = model
        loaded._hold(fitted, None, None)
        return loaded

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        accepts = tags.input_tags
        accepts.allow_nan = accepts.sparse = accepts.three_d_array = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """Returns the parameters, and the fitted model in the form that `save` writes."""
        state = {k: v for k, v in super().__getstate__().items() if k not in _SET_BY_A_FIT}
        if hasattr(self, "_fitted"):
            state[saved.PICKLE_KEY] = saved.packed(self._fitted)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Undoes `__getstate__`, of this release or of any earlier one."""
        state = dict(pickles.upgraded(state))
        packed = state.pop(saved.PICKLE_KEY, None)
        ConfDiffClassifier.__init__(self)  # Gives defaults to the parameters added since.
        super().__setstate__(state)
        if packed:
            fitted, items = saved.unpacked(packed)
            self._hold(fitted, None, items)

    def _new_items(self, X: Any) -> ItemRows:
        check_is_fitted(self)
        model = self._fitted
        if isinstance(X, pd.DataFrame) and not model.takes_pictures:
            return X  # The encoder reads it as it is, and copying it costs more than scoring a row.
        items = arguments.as_table(
            X, model.only_text_column(), model.encoder.columns, model.code_page
        )
        self._check_width(items)
        return items

    def _check_width(self, items: ItemRows) -> None:
        """Refuses an array with the wrong number of columns, in scikit-learn's own words."""
        if hasattr(self, "feature_names_in_") or not hasattr(self, "n_features_in_"):
            return  # The encoder's messages say more about named columns and pictures.
        is_matrix, expected = isinstance(items, np.ndarray) and items.ndim == 2, self.n_features_in_
        if is_matrix and items.shape[1] != expected:
            raise InputError(
                f"X has {items.shape[1]} features, but {type(self).__name__} is expecting "
                f"{expected} features as input."
            )

    def _hold(self, fitted: FittedModel, fit: procedure.Fit | None, items: ItemRows | None) -> None:
        self._fitted, self._fit, self._items = fitted, fit, items
        self.classes_ = np.array([0, 1])
        for name in ("n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)  # An earlier fit may have had another kind of items.
        count, names = fitted.input_columns()
        if count:
            self.n_features_in_ = count
        if names:
            self.feature_names_in_ = np.array(names, object)
        self.prior_ = fitted.summary.quality.prior
        self.prior_interval_ = fitted.summary.quality.prior_interval
        self.judges_ = fitted.judges.copy()
        self.summary_ = fitted.summary.to_json()
