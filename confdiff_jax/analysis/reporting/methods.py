"""A paragraph on how a result was made, with its references, to paste into a paper."""

from confdiff_jax._support.version import version
from confdiff_jax.analysis.encoders import Encoder, TableEncoder
from confdiff_jax.analysis.fitting.board.board import Board
from confdiff_jax.analysis.fitting.model_figures import Summary
from confdiff_jax.analysis.fitting.ranking_figures import RankingFigures
from confdiff_jax.analysis.reporting.words import counted, interval, percent, with_interval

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
_OF_SETS = (
    "Each set entered as one composite likelihood of the pairs and ties that it implies, scaled "
    "down by the design effect of the error that an item's pairs share."
)


def references(paragraph: str) -> list[str]:
    return [full for cited, full in _REFERENCES.items() if f"({cited})" in paragraph]


def of_model(summary: Summary, encoder: Encoder) -> str:
    quality, is_process = summary.quality, summary.learner in ("gp", "blend")
    meaning = "differences between the items' probabilities of a yes (Wang et al., 2023)"
    if summary.answers == "picks":
        meaning = "forced choices (Bradley and Terry, 1952)"
    elif summary.amounts_are == "grades":
        meaning = "graded comparisons"
    pretrained = encoder.pretrained.values() if isinstance(encoder, TableEncoder) else ()
    encoders = ", ".join(sorted({each.name for each in pretrained}))
    people = None if "no people" in quality.warnings else summary.judges
    of_judges = _of_judges(summary.judges, summary.form)
    if summary.epochs:  # A network knows nothing of the judges.
        of_judges = "Each judge's care and side bias were corrected first." * (summary.judges > 1)
    sentences = [
        _of_data(people, summary.model_judges, summary.answers_given, summary.items),
        f"The answers were treated as {meaning}. A classifier was fitted with confdiff-jax "
        f"{version()}, as {summary.learner_description}{' (Chu and Ghahramani, 2005)' * is_process}"
        f" on the items' features{f', with those of the pretrained {encoders}' * bool(encoders)}.",
        _OF_SETS * (summary.form == "sets"),
        of_judges,
        f"Its probabilities were calibrated on {counted(summary.anchors, 'labelled item')}."
        * bool(summary.anchors and "one class" not in quality.warnings),
        f"The share of positives was set to {quality.prior:g}." if summary.prior_given else "",
    ]
    if (agreement := quality.agreement) and people is not None:
        sentences.append(
            f"With items held out, it put {percent(agreement.value)} of pairs, ties aside, in the "
            f"judges' order (95% interval {interval(agreement)}, clustered by item and by judge)."
        )
    if quality.accuracy and quality.accuracy_from == "labels":
        accuracy = with_interval(quality.accuracy)
        sentences.append(f"Its accuracy on the labelled items, each held out, was {accuracy}.")
    return " ".join(filter(None, sentences))


def of_rankings(rankings: list[RankingFigures]) -> str:
    first, answers, several = rankings[0], rankings[0].answers, len(rankings) > 1
    models, by = names_of(rankings, are_models=True), first.by
    people = None if answers.are_only_models else len(names_of(rankings, are_models=False))
    items = {row for each in rankings for row in each.fit.rows[each.answers.rows].flat}
    kind = first.fit.model.posterior.answers.likelihood.description
    prior, views = "a normal prior", ", and each judge's view of it" * answers.has_several_judges
    if first.fit.has_features:
        prior = "a Gaussian-process prior on the items' features (Chu and Ghahramani, 2005)"
    sentences = [
        _of_data(people, models, sum(each.findings.answers for each in rankings), len(items)),
        "Ratings were compared within each judge." * answers.are_from_ratings,
        _OF_SETS * answers.are_from_sets,
        f"Scores were estimated {f'for each of {len(rankings)} questions ' * several}with "
        f"confdiff-jax {version()}, from {kind}, with {prior} whose variance was estimated.",
        "Where like was paired with like, the prior had a trend along the graph of comparisons.",
        _of_judges(people or 0, answers.form),
        "Intervals are 95% posterior intervals, by Laplace's approximation, with each estimated "
        "variance at its upper 95% limit.",
        _of_reliability(rankings) if people is not None else "",
        _of_board(first.board) if first.board else "",
        f"Mean scores by {by.column} come from a fit with a level for each{views}."
        if by and not first.board
        else "",
    ]
    return " ".join(filter(None, sentences))


def names_of(rankings: list[RankingFigures], *, are_models: bool) -> list[str]:
    """Returns the model judges, or else the people, who answered any of the questions."""
    tables = (each.judges.query(f"answers > 0 and is_model == {are_models}") for each in rankings)
    return sorted({str(name) for table in tables for name in table.index})


def _of_data(people: int | None, models: list[str], answers: int, items: int) -> str:
    """`people` is how many of them were named, or None if only models answered."""
    by_models, about = f"model-labelled answers ({', '.join(models)})", counted(items, "item")
    if people is None:
        return f"The data were {by_models} about {about}, which were not checked against people's."
    who = f"{counted(people, 'judge')} gave" if people else "The data were"
    also = f" The scores also drew on {by_models}, with a weight fitted to the people's answers."
    return f"{who} {counted(answers, 'answer')} about {about}.{also * bool(models)}"


def _of_board(board: Board) -> str:
    controls, split = board.battles.controls, board.battles.split
    names = ", ".join(each.name for each in controls)
    sentences = [
        f"The items were systems. Each had a random effect on each of {board.prompts:,} prompts, "
        "so the intervals are for new prompts." * bool(board.prompts),
        f"Differences in {names} were covariates." * bool(controls),
        split and f"Scores by {split.column} add a random effect of each system in each.",
        "Scores are on the Elo scale." * bool(board.fit.origin),
    ]
    return " ".join(filter(None, sentences))


def _of_judges(count: int, form: str) -> str:
    effects = ["each judge's care, use of the scale and own view of the items"] * (count > 1)
    effects += ["a bias toward one side, where the sides were random"] * (form == "pairs")
    return f"The model allowed for {', and for '.join(effects)}." * bool(effects)


def _of_reliability(rankings: list[RankingFigures]) -> str:
    wordings = {
        "overall": "the overall reliability (the lower of the scores' expected squared correlation "
        "with the true scores, and a split-half estimate with Spearman and Brown's correction)",
        "ssr": "the scale separation reliability (Kinnear, Jones and Davies, 2025)",
        "split_half": "the split-half reliability",
    }
    said = []
    for name, wording in wordings.items():
        values = [each.reliability[name] for each in rankings]
        if known := [f"{value:z.2f}" for value in sorted(v for v in values if v is not None)]:
            span = known[0] if known[0] == known[-1] else f"{known[0]} to {known[-1]}"
            some = f" for {len(known)} of the questions" * (len(known) < len(values))
            said.append(f"{wording} was {span}{some}")
    text = "; ".join(said)
    chosen = "; adaptively chosen pairs may have inflated this" * rankings[0].pairs_were_chosen
    return text and f"{text[0].upper()}{text[1:]}{chosen}."
