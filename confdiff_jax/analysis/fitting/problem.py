"""What a classifier needs beyond a ranking: its checks, its labels and its learner."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from confdiff_jax._support.errors import InputError
from confdiff_jax._support.progress import notice
from confdiff_jax.analysis.encoders import ItemRows, TableEncoder, equality, fit_encoder
from confdiff_jax.analysis.encoders.encoder import with_caching, with_default_pretrained
from confdiff_jax.analysis.encoders.pretrained.choosing import wants_the_default
from confdiff_jax.analysis.fitting import screening
from confdiff_jax.analysis.fitting.folds import fold_of_rows, near_duplicates
from confdiff_jax.analysis.fitting.preparation import MOST_VALUES_TO_COPY, Prepared
from confdiff_jax.analysis.fitting.settings import MATCH, Settings
from confdiff_jax.analysis.latent.amounts import Meaning
from confdiff_jax.analysis.tables import frames
from confdiff_jax.analysis.tables.columns import listed
from confdiff_jax.held_out import warnings
from confdiff_jax.judgments import Judgments, Labels

_OF_A_MODEL = Meaning("grades", "a model's confidences are not taken as true probabilities")
_SLOW_ITEMS, _SLOW_BYTES_OF_TEXT = 10_000, 2_000_000


class LabelledRows(NamedTuple):
    """Labels of 0 or 1, either for `rows` of the table of items or for separate `items`.

    `judges` has the name of who gave each, if that is known.
    """

    values: np.ndarray
    rows: np.ndarray | None = None
    items: ItemRows | None = None
    judges: np.ndarray | None = None


class Problem(Prepared):
    """Everything that `procedure.Fit` needs: the encoded items, the answers and the learner.

    Attributes:
        items: as the user gave them.
        labels: of rows of `features`, at whose end are any labelled items that came separately.
        identity: an item number for each row of `features`. Rows with one number are the same item.
        held_out_together: the same, with one number for near-duplicates too.
        fold_of_row: the fold that holds out each row, or -1 if none does.
        meaning: what amounts are, if the user has said so.
        sketch: a sample of the judged items' hashes, to warn later of evaluating on them.
        prior: the share of positives, if it was given.
        leaks: the columns that each reproduce the answers almost exactly.
        warnings: what the user should know about the answers.
    """

    def __init__(
        self,
        settings: Settings,
        items: ItemRows,
        judgments: Judgments,
        labelled: LabelledRows | None = None,
        identity: np.ndarray | None = None,
    ) -> None:
        """`identity` numbers the items. By default, rows with equal values are one item."""
        from sklearn.utils import check_random_state  # Predicting loads this module too.

        judgments = _enough_with_weight(judgments)
        self.settings, self.items = settings, items
        self.prior = None if settings.prior is None else float(settings.prior)
        seed = int(check_random_state(settings.random_state).randint(2**31))
        self.shows_progress = settings.verbose and _are_slow_to_encode(items)
        if self.shows_progress:
            notice(f"Encoding {len(items):,} items.")
        encoder = fit_encoder(
            items,
            settings.kinds,
            identity,
            for_network=settings.asks_for_network,
            pretrained=settings.encoder,
        )
        of_encoder: warnings.Warnings = {}
        also = labelled.rows if labelled else None
        if wants_the_default(settings.encoder) and not settings.asks_for_network:
            needed = judgments.rows if also is None else np.append(judgments.rows, also)
            separate = labelled.items if labelled else None
            encoder, of_encoder = with_default_pretrained(encoder, items, needed, separate)
        hashes = equality.item_hashes(items, encoder)
        if identity is None:
            identity = equality.identities(items, hashes, encoder)
        if isinstance(items, pd.DataFrame) and isinstance(encoder, TableEncoder):
            columns, encoder = encoder.columns, encoder.with_shared_categories(items, identity)
            hashes = hashes if encoder.columns == columns else equality.item_hashes(items, encoder)
        self.encoder = with_caching(encoder, False)

        is_used = np.zeros(len(items), bool)
        is_used[judgments.rows] = True
        self.sketch = equality.Sketch.of(hashes[is_used])
        # Very many items stay as they are, unused ones too, since a copy would take more memory.
        if math.prod(items.shape) > MOST_VALUES_TO_COPY and is_used.mean() > 0.5:
            also = np.arange(len(items))
        super().__init__(judgments, items, encoder, also=also, hashes=hashes, seed=seed)

        people = self.judgments.renumbered(self.item_rows)
        risk, answers, of_method = settings.method_for(self.judgments)
        self.method = getattr(risk, "name", risk)
        self.judgments, of_pairs = screening.checked_pairs(answers, self.method, seed)
        self.grouping = screening.grouping_of(items, people.rows, encoder)
        # Amounts within groups need a level for each group, which only labels can give.
        self._needs_levels = self.grouping.context and answers.kind == "amounts"
        if labelled and self._needs_levels and self.method != MATCH:
            raise InputError(f"Only {MATCH} can learn each context's level from labelled items.")
        only_asked_models = people.are_only_models and people.asked_judges
        self.meaning = settings.meaning or (_OF_A_MODEL if only_asked_models else None)

        self.leaks = []
        if isinstance(items, pd.DataFrame):
            named_by_user = {frames.match(items, name) for name in settings.kinds or ()}
            suspects = frames.without(items, set(items) - set(encoder.columns) | named_by_user)
            self.leaks = screening.find_leaks(suspects, people)
        self.warnings = warnings.leaking(self.leaks) | of_encoder | of_method | of_pairs

        identity = identity[self.item_rows]
        self.labels, self._label_judges = None, pd.Series(labelled.judges if labelled else None)
        if labelled and labelled.items is not None:
            self.labels = Labels(len(identity) + np.arange(len(labelled.values)), labelled.values)
            self.features = self.features.followed_by(encoder.transform(labelled.items))
            own_hashes = equality.item_hashes(labelled.items, encoder)
            identity = _identity_with_labelled(identity, hashes[self.item_rows], own_hashes)
        elif labelled and labelled.rows is not None:
            self.labels = Labels(self.positions(labelled.rows), labelled.values)
        self.identity = pd.factorize(identity)[0]
        self.held_out_together = near_duplicates(self.features, self.identity)
        self.fold_of_row = fold_of_rows(self.held_out_together, answers.rows, self.labels, seed)
        self.learner = settings.learner(self.features, self.judgments, risk, self.seed)

    def describe(self) -> str:
        """Returns a summary, to print, of the features, the kind of answers and the learner."""
        features = "\n  ".join(["The features:", *self.encoder.describe()])
        model = f"The model is {self.learner.description} ({self.learner.name})."
        return f"{features}\n{self.judgments.describe_kind()}\n{model}"

    def drop_labels_of(self, judges: Sequence[str]) -> None:
        """A fit corrects a flagged judge's pairs but trusts every label, so theirs must go."""
        if self.labels and (is_theirs := self._label_judges.isin(judges).to_numpy()).any():
            self.labels = None if is_theirs.all() else self.labels.take(~is_theirs)
            self.warnings["flagged labels"] = (
                f"The yes/no answers of {listed(self._label_judges[is_theirs].unique())} were left "
                "out, since their pairs are flagged."
            )

    @property
    def labels_to_train_on(self) -> Labels | None:
        """The labels that the tuning and a network learn from, which is usually None."""
        return self.labels if self._needs_levels else None


def _enough_with_weight(judgments: Judgments) -> Judgments:
    """Returns the answers that have weight, and refuses them if they are too few."""
    judgments, least = judgments.take(judgments.weight > 0), screening.FEWEST_PAIRS
    by_people = np.count_nonzero(~np.isin(judgments.judge, judgments.model_judges))
    if (count := by_people or len(judgments)) < least:
        whose = " from people" if count < len(judgments) else ""
        raise InputError(f"A fit needs at least {least} judged pairs{whose}, not {count}.")
    return judgments


def _are_slow_to_encode(items: ItemRows) -> bool:
    size = items.memory_usage().sum() if isinstance(items, pd.DataFrame) else 0
    return len(items) > _SLOW_ITEMS or size > _SLOW_BYTES_OF_TEXT + 8 * math.prod(items.shape)


def _identity_with_labelled(
    identity: np.ndarray, hashes: np.ndarray, labelled: np.ndarray
) -> np.ndarray:
    """Returns `identity` followed by an item number for each hash in `labelled`.

    A labelled item that equals a judged one gets its number, so the two are held out together.
    """
    by_value = pd.factorize(np.concatenate([hashes, labelled]))[0]
    known = np.arange(by_value.max() + 1) + identity.max() + 1
    known[by_value[: len(identity)]] = identity
    return np.concatenate([identity, known[by_value[len(identity) :]]])
