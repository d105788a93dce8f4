"""Telling model judges' answers from people's."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pandas as pd

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables.columns import key, listed
from confdiff_jax.judgments import Judgments, infer_kind


def with_model_judges(answers: Judgments, names: Sequence[str | int]) -> Judgments:
    """Returns the answers with these judges marked as models."""
    number = {key(str(name)): n for n, name in enumerate(answers.judge_names)}
    if unknown := [str(name) for name in names if key(str(name)) not in number]:
        everyone = listed(map(str, answers.judge_names))
        known = f"The judges are {everyone}" if number else "No judge is named"
        raise InputError(f"The model judge {listed(unknown)} gave no answer. {known}.")
    models = {*answers.model_judges, *(number[key(str(name))] for name in names)}
    return dataclasses.replace(answers, model_judges=tuple(sorted(models)))


def people_and_models(answers: Judgments) -> tuple[Judgments, list[Judgments]]:
    """Returns people's answers, and those of each model judge. All have unit weights.

    If only models answered, they take the people's place.
    """
    is_model = np.isin(answers.judge, answers.model_judges)
    if is_model.all() or not is_model.any():
        return answers.with_unit_weights(), []

    def own(is_own: np.ndarray) -> Judgments:
        some = answers.take(is_own)
        if some.judge[0] in answers.asked_judges:
            return dataclasses.replace(
                some, kind="amounts", are_from_ratings=False, are_from_sets=False
            )
        some = some.with_unit_weights()
        if some.kind_was_inferred:
            return some.taken_as(*infer_kind(some.rows, some.answer))
        return some

    models = pd.unique(answers.judge[is_model])
    return own(~is_model), [own(answers.judge == model) for model in models]
