"""Checking a fitted model on new labelled items, or on new pairs with no labels."""

import dataclasses
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from confdiff_jax._support.sample import sigmoid
from confdiff_jax.analysis.encoders import ItemRows
from confdiff_jax.analysis.fitting.assessment.claims import against_labels, assess_fit
from confdiff_jax.analysis.fitting.assessment.judges import judge_agreement
from confdiff_jax.analysis.fitting.screening import grouping_of
from confdiff_jax.analysis.latent import amounts
from confdiff_jax.analysis.tables import Items, LabelledItems
from confdiff_jax.analysis.tables.columns import key
from confdiff_jax.classifier.fitted_model import FittedModel
from confdiff_jax.held_out import warnings
from confdiff_jax.held_out.quality import of_order
from confdiff_jax.held_out.records import to_json
from confdiff_jax.held_out.scores import HeldOutScores
from confdiff_jax.judgments import Judgments

CHANCE = 0.5
"""The agreement and the AUROC of a model that guesses, since ties are left out of both."""

_HARMLESS_OVERLAP = 0.05


def on_labels(model: FittedModel, labelled: LabelledItems) -> dict[str, Any]:
    """Returns the AUC and, if the model has a cut, accuracy, precision, recall and Brier score."""
    log_odds = model.calibration(model.outputs(labelled.items.features))
    positive = labelled.labels > 0
    shares = against_labels(log_odds >= 0, positive)
    figures = {
        **to_json(shares),
        "brier": float(np.mean((sigmoid(log_odds) - positive) ** 2)),
    }
    has_both = 0 < positive.sum() < len(positive)
    return {
        "kind": "labels",
        "items": len(positive),
        **(figures if model.has_cut else dict.fromkeys(figures)),
        "auc": float(roc_auc_score(positive, log_odds)) if has_both else None,
        "warnings": ({} if model.has_cut else warnings.NO_CUT)
        | _if_seen(model, labelled.items.features),
    }


def on_pairs(model: FittedModel, compared: Items, answers: Judgments) -> dict[str, Any]:
    """Returns the report's figures for these pairs, with their AUROC and mean squared error."""
    answers, known = _as_in_the_fit(model, answers)
    summary, (used, place) = model.summary, np.unique(answers.rows, return_inverse=True)
    items = compared.features.take(used)
    outputs = model.outputs(items)[place.reshape(-1, 2)]
    context, is_informative = grouping_of(compared.features, answers.rows, model.encoder)
    if compared.identity is not None:
        answers = answers.renumbered(compared.identity)

    # A model of picks has no scale for amounts, so only their order can test it.
    kind = "picks" if summary.answers == "picks" else answers.kind
    stretched = dataclasses.replace(answers, kind=kind, answer=answers.answer / summary.shrinkage)
    held_out = HeldOutScores(
        stretched.take(is_informative), outputs[is_informative], expected_answers=model.scale.gaps
    )
    amounts_are = summary.amounts_are if kind == "amounts" else None
    if amounts_are == "undecided":  # These pairs may decide what the fit's could not.
        amounts_are = amounts.decide(held_out.answers, held_out.scores).amounts_are
    prior = summary.quality.prior if summary.prior_given else None
    if not model.has_cut:
        quality = of_order(held_out, None, is_ranking=True).without_cut()
    elif amounts_are and model.calibration != (1, 0) and summary.anchors:
        quality = of_order(held_out, prior, is_ranking=True)
        quality = quality.withholding(warnings.CUT_BY_LABELS) if quality.learned else quality
    else:
        quality = assess_fit(held_out, None, None, prior, context, amounts_are)
    errors = model.expected_answers(outputs) - answers.answer
    return {
        "kind": "pairs",
        "pairs": len(answers),
        "answers": answers.kind,
        "prior_given": summary.prior_given,
        **to_json(quality.warning(known | _if_seen(model, items))),
        "auc": _auroc(np.diff(outputs)[:, 0], answers),
        "chance": CHANCE,
        "judge_agreement": to_json(judge_agreement(answers)),
        "mean_squared_error": float(np.average(errors**2, weights=answers.weight)),
    }


def _as_in_the_fit(model: FittedModel, answers: Judgments) -> tuple[Judgments, warnings.Warnings]:
    """Leaves out the fit's model judges and guessers, and turns its reversed judges round."""
    flags = {str(name): flag for name, flag in model.judges["flag"].items()}
    flags |= dict.fromkeys(model.summary.model_judges, "model")
    loosely = {key(name): flag for name, flag in flags.items()}  # Whatever the case or spacing.
    own = (flags.get(str(name), loosely.get(key(name), "")) for name in answers.judge_names)
    flag = np.array([*own, ""])[answers.judge]
    is_kept, is_reversed = ~np.isin(flag, ("model", "random")), flag == "reversed"
    if not is_kept.any() or (is_kept.all() and not is_reversed.any()):
        return answers, {}
    turned = np.where(is_reversed, -answers.answer, answers.answer)
    return dataclasses.replace(answers, answer=turned).take(is_kept), {
        "judges": f"As in the fit, {np.sum(~is_kept):,} answers by models or by judges who guessed "
        f"are left out, and {is_reversed.sum():,} by reversed judges are turned round."
    }


def _auroc(gaps: np.ndarray, answers: Judgments) -> float | None:
    """Counts each pair in both orders, since the AUROC needs winners on both sides."""
    decided = (answers.answer != 0) & (answers.weight > 0)
    if not decided.any():
        return None
    gaps, is_b, weight = gaps[decided], answers.answer[decided] > 0, answers.weight[decided]
    both_orders = np.r_[is_b, ~is_b], np.r_[gaps, -gaps]
    return float(roc_auc_score(*both_orders, sample_weight=np.tile(weight, 2)))


def _if_seen(model: FittedModel, items: ItemRows) -> warnings.Warnings:
    share = model.sketch.share_of(items, model.encoder)
    if share <= _HARMLESS_OVERLAP:
        return {}
    return {
        "seen items": f"About {share:.0%} of these items equal ones that the model was fitted on, "
        "so the figures may flatter it. They say little about new items; the fit's report does."
    }
