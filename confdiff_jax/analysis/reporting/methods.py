"""A paragraph on how a result was made, with its references, to paste into a paper."""

from typing import NamedTuple

from confdiff_jax.analysis.encoders import Encoder, TableEncoder
from confdiff_jax.analysis.fitting.ranking_figures import RankingFigures
from confdiff_jax.analysis.fitting.summary import Summary
from confdiff_jax.analysis.reporting import pages
from confdiff_jax.analysis.reporting.words import counted, interval, percent

_REFERENCES = {
    "Bradley and Terry, 1952": "Bradley, R. A. and Terry, M. E. (1952). Rank analysis of "
    "incomplete block designs: I. The method of paired comparisons. Biometrika, 39(3/4), 324–345.",
    "Chu and Ghahramani, 2005": "Chu, W. and Ghahramani, Z. (2005). Preference learning with "
    "Gaussian processes. Proceedings of the 22nd International Conference on Machine Learning, "
    "137–144.",
    "Kinnear, Jones and Davies, 2025": "Kinnear, G., Jones, I. and Davies, B. (2025). Comparative "
    "judgement as a research tool: a meta-analysis of application and reliability. Behavior "
    "Research Methods, 57(8), 222.",
    "McCullagh, 1980": "McCullagh, P. (1980). Regression models for ordinal data. Journal of the "
    "Royal Statistical Society, Series B, 42(2), 109–142.",
    "Wang et al., 2023": "Wang, W., Feng, L., Jiang, Y., Niu, G., Zhang, M.-L. and Sugiyama, M. "
    "(2023). Binary classification with confidence difference. Advances in Neural Information "
    "Processing Systems, 36.",
}


class Methods(NamedTuple):
    text: str
    references: list[str]


def of_model(summary: Summary, encoder: Encoder) -> Methods:
    quality, is_process = summary.quality, summary.learner in ("gp", "blend")
    if summary.answers == "picks":
        meaning = "forced choices (Bradley and Terry, 1952)"
    elif summary.amounts_are == "grades":
        meaning = "graded comparisons"
    else:
        meaning = "differences between the items' probabilities of a yes (Wang et al., 2023)"
    pretrained = encoder.pretrained.values() if isinstance(encoder, TableEncoder) else ()
    encoders = ", ".join(sorted({each.name for each in pretrained}))
    is_unchecked = "no people" in quality.warnings
    sentences = [
        _of_models_alone(summary.model_judges, summary.items)
        if is_unchecked
        else f"{_who(summary.judges)} {counted(summary.answers_given, 'answer')} "
        f"about {counted(summary.items, 'item')}, which were treated as {meaning}.",
        f"A classifier was fitted to them with confdiff-jax {pages.version()}, as "
        f"{summary.learner_description}{' (Chu and Ghahramani, 2005)' * is_process} on the items' "
        f"features{f', with those of the pretrained {encoders}' * bool(encoders)}.",
        "Each judge's scale and side bias were estimated and allowed for." * (summary.judges > 1),
        _of_model_judges(summary.model_judges) * (not is_unchecked),
        f"Its probabilities were calibrated on {counted(summary.anchors, 'labelled item')}."
        * bool(summary.anchors and "one class" not in quality.warnings),
        f"The share of positives was set to {quality.prior:g}." if summary.prior_given else "",
    ]
    if (agreement := quality.agreement) and not is_unchecked:
        sentences.append(
            f"With items held out, it put {percent(agreement.value)} of pairs, ties aside, in the "
            f"judges' order (95% interval {interval(agreement)}, clustered by item and by judge)."
        )
    if quality.accuracy and quality.accuracy_from == "labels":
        sentences.append(
            f"Its accuracy on the labelled items, each held out, was "
            f"{percent(quality.accuracy.value)} ({interval(quality.accuracy)})."
        )
    return _with_references(sentences)


def of_rankings(rankings: list[RankingFigures]) -> Methods:
    first, model = rankings[0], rankings[0].fit.model
    answers, several = first.answers, len(rankings) > 1
    people = {name for each in rankings for name in _judges(each, are_models=False)}
    items = {row for each in rankings for row in each.fit.rows[each.answers.rows].flat}
    kind = model.posterior.answers.likelihood.description
    prior = "a normal prior"
    if first.fit.has_features:
        prior = "a Gaussian-process prior on the items' features (Chu and Ghahramani, 2005)"
    given = sum(each.findings.answers for each in rankings)
    sentences = [
        _of_models_alone(_judges(first, are_models=True), len(items))
        if answers.are_only_models
        else f"{_who(len(people))} {counted(given, 'answer')} "
        f"about {counted(len(items), 'item')}{f', on {len(rankings)} questions' * several}.",
        "Ratings were compared within each judge." * answers.are_from_ratings,
        "Each best-worst set entered as the pairs that it implies, weighted down for their shared "
        "error." * answers.are_from_sets,
        f"Scores were estimated {'for each question ' * several}with confdiff-jax "
        f"{pages.version()}, from {kind}, with {prior} whose variance was fitted to the data.",
        "Each judge's scale, side bias and own view of each item were allowed for."
        * (len(people) > 1 and not answers.pairs_share_noise),
        _of_model_judges(_judges(first, are_models=True) if model.models else []),
        "Intervals are 95% posterior intervals, by Laplace's approximation.",
    ]
    if not (several or answers.are_only_models):
        ssr, halves = first.reliability["ssr"], first.reliability["split_half"]
        sentences.append(
            f"Scale separation reliability was {ssr:.2f}"
            + ("" if halves is None else f", and split-half reliability {halves:.2f}")
            + " (Kinnear, Jones and Davies, 2025)"
            + "; adaptively chosen pairs may have inflated this" * first.pairs_were_chosen
            + "."
        )
    elif several:
        sentences.append("Reliabilities were computed as usual (Kinnear, Jones and Davies, 2025).")
    if first.by:
        sentences.append(
            f"Mean scores by {first.by.column} come from a second fit with a free level for each "
            "group"
            + ", and their intervals are the wider of the posterior's and a jackknife's over judges"
            * (first.by.judges > 1)
            + "."
        )
    return _with_references(sentences)


def _judges(ranking: RankingFigures, *, are_models: bool) -> list[str]:
    judges = ranking.judges[ranking.judges["answers"] > 0]
    return [str(name) for name in judges.index[judges["is_model"] == are_models]]


def _who(judges: int) -> str:
    return f"{counted(judges, 'judge')} gave" if judges else "The data were"


def _of_models_alone(names: list[str], items: int) -> str:
    return (
        f"The data were model-labelled answers ({', '.join(names)}) about "
        f"{counted(items, 'item')}, which were not checked against people's."
    )


def _of_model_judges(names: list[str]) -> str:
    return (
        f"Model-labelled answers ({', '.join(names)}) informed the scores, with a weight that was "
        "fitted to the people's answers." * bool(names)
    )


def _with_references(sentences: list[str]) -> Methods:
    text = " ".join(filter(None, sentences))
    return Methods(text, [full for cited, full in _REFERENCES.items() if f"({cited})" in text])
