"""What the user asks of a fit, checked once, and the method and learner that follow from it."""

import dataclasses
import math
import numbers
from collections.abc import Mapping
from typing import Any, cast, get_args

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.encoders.pretrained import AUTO
from confdiff_jax.analysis.features import Features
from confdiff_jax.analysis.fitting.learners import catalogue
from confdiff_jax.analysis.fitting.learners.learner import Learner
from confdiff_jax.analysis.latent.amounts import AmountsAre, Meaning
from confdiff_jax.held_out.warnings import Warnings
from confdiff_jax.judgments import AnswerKind, Judgments

MATCH, BRADLEY_TERRY = "confdiff-match", "bradley-terry"
_NETWORK_SETTINGS = ("epochs", "batch_size", "learning_rate", "weight_decay")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """The parameters of `ConfDiffClassifier`, which describes each."""

    method: Any = MATCH
    prior: float | None = None
    model: Any = None
    answers: AnswerKind | None = None
    amounts: str | None = None
    encoder: Any = AUTO
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    weight_decay: float | None = None
    rescale: bool = False
    kinds: Mapping[str, str] | None = None
    random_state: Any = 0
    verbose: bool = False

    def __post_init__(self) -> None:
        prior = self.prior
        if prior is not None and not (isinstance(prior, numbers.Real) and 0 < float(prior) < 1):
            raise InputError(f"The prior must be between 0 and 1, both excluded, not {prior!r}.")
        check_answer_kind(self.answers)
        if self.amounts not in (None, "probabilities", "grades"):
            raise InputError(
                f"amounts must be 'probabilities', 'grades' or None, not {self.amounts!r}."
            )
        if self.amounts == "grades" and self.rescale:
            raise InputError("rescale is for differences of probabilities. Grades need none.")
        for name in _NETWORK_SETTINGS:
            value, is_count = getattr(self, name), name in ("epochs", "batch_size")
            is_number = isinstance(value, numbers.Integral if is_count else numbers.Real)
            is_off = value is None or (name == "weight_decay" and value == 0)
            if not (is_off or (is_number and 0 < value < math.inf)):
                kind = "whole number" if is_count else "number"
                raise InputError(f"{name} must be a positive {kind}, not {value!r}.")
        if self._names_a_learner and (setting := self._network_setting):
            raise InputError(
                f"{setting} is for networks, and the model {self.model!r} is not a network. "
                "Leave one of them out."
            )

    @property
    def meaning(self) -> Meaning | None:
        """What amounts are, if the user has said so."""
        if self.amounts:
            return Meaning(cast(AmountsAre, self.amounts), "you said so")
        return Meaning("probabilities", "you asked to rescale them") if self.rescale else None

    @property
    def asks_for_network(self) -> bool:
        """Whether the model is a network, or a setting is one that only a network has."""
        return not self._names_a_learner and bool(self.model is not None or self._network_setting)

    def method_for(self, judgments: Judgments) -> tuple[Any, Judgments, Warnings]:
        """Returns the method or its name, the answers as it needs them, and any warning.

        Picks always use `bradley-terry`, and asking for that method turns amounts into picks.
        """
        method, name, warnings = self.method, self.method, {}
        wants_picks, needs_prior = method == BRADLEY_TERRY, False
        if method not in (MATCH, BRADLEY_TERRY):
            from confdiff_jax.training.methods import find_method

            method = find_method(method)
            name, wants_picks, needs_prior = method.name, method.data == "signs", method.needs_prior
            if method.data not in ("confdiff", "signs"):
                remedy = f"Use a confdiff method or {BRADLEY_TERRY}."
                raise InputError(f"{name} does not learn from judged differences. {remedy}")
            if method.annotations:
                raise InputError(f"{name} needs annotations, which only `run` can simulate.")
        if wants_picks and judgments.kind == "amounts":
            if self.answers == "amounts":
                raise InputError(f"{name} learns from picks, so the answers cannot be amounts.")
            judgments = judgments.taken_as("picks", f"{name} uses only their signs")
        elif judgments.kind == "picks" and not wants_picks:
            if name != MATCH:
                said = f"the method is {BRADLEY_TERRY}, not {name}"
                warnings["method changed"] = f"The answers are signs, not amounts, so {said}."
            method = BRADLEY_TERRY
        if needs_prior and judgments.kind == "amounts" and self.prior is None:
            raise InputError(f"{name} needs the prior, which is the share of positives: give it.")
        return method, judgments, warnings

    def learner(self, features: Features, judgments: Judgments, method: Any, seed: int) -> Learner:
        """Returns the learner that was asked for, or else the default for these data."""
        model = self.model
        if model is None:
            is_asked = self.asks_for_network
            model = catalogue.default_model(features, judgments, must_be_network=is_asked)
        if isinstance(model, str) and model in catalogue.LEARNERS:
            return catalogue.LEARNERS[model](seed)

        from confdiff_jax import models
        from confdiff_jax.analysis.fitting.learners.network import Network
        from confdiff_jax.training.methods import find_method

        try:
            module = models.build(model)
        except InputError as error:
            others = f"Besides networks, there are {', '.join(catalogue.LEARNERS)}."
            raise InputError(f"{error} {others}" if isinstance(model, str) else error) from None
        name = model if isinstance(model, str) else catalogue.OWN_MODULE
        return Network(name, module, find_method(method), seed, len(judgments), self)

    @property
    def _names_a_learner(self) -> bool:
        return isinstance(self.model, str) and self.model in catalogue.LEARNERS

    @property
    def _network_setting(self) -> str | None:
        given = [name for name in _NETWORK_SETTINGS if getattr(self, name) is not None]
        if self.method not in (MATCH, BRADLEY_TERRY):
            given.append(f"The method {getattr(self.method, 'name', self.method)}")
        return next(iter(given), None)


def check_answer_kind(answers: Any) -> None:
    """Refuses anything but None and the two kinds."""
    if answers not in (None, *get_args(AnswerKind)):
        raise InputError(f"answers must be 'picks', 'amounts' or None, not {answers!r}.")
