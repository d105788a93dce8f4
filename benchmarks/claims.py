"""Whether what a fit says about itself is true, with simulated judges.

`coverage`: the intervals of the accuracy and the prior, and the log loss with 60 labels.
`flattery`: held-out agreement against that on new items. `scores`: `predict_score`'s intervals.
`reversed`: judges who have the question backwards. The defaults were settled with `--seed 100`.
"""

import argparse
import collections
import warnings

import numpy as np
from scipy.special import expit, logit
from simulated_judges import CLEAR, KINDS, OVERCONFIDENT, Kind, Question, Study, study_of

from confdiff_jax import ConfDiffClassifier, ConfDiffWarning

NEW_ITEMS = 4_000


def log_loss(truth: np.ndarray, log_odds: np.ndarray) -> float:
    return float(np.mean(np.logaddexp(0, log_odds) - truth * log_odds))


def one_fit(kind: Kind, labels: int, seed: int) -> dict[str, float]:
    """Returns whether each stated interval held, and the log loss above the best possible."""
    rng = np.random.default_rng(seed)
    X, log_odds, rows, c, judge = study_of(kind, rng)
    anchors = (np.arange(labels), rng.random(labels) < expit(log_odds[:labels])) if labels else None
    fitted = ConfDiffClassifier().fit(rows, c, X, judges=judge, anchors=anchors)
    new, _ = kind.question.items(rng, NEW_ITEMS)
    truth, predicted = kind.question.best_probabilities(new), fitted.decision_function(new)
    found = {
        "excess": log_loss(truth, predicted)
        - log_loss(truth, logit(np.clip(truth, 1e-12, 1 - 1e-12)))
    }
    if stated := fitted.summary_["accuracy"]:
        accuracy = np.where(predicted >= 0, truth, 1 - truth).mean()
        found["accuracy"] = stated["low"] <= accuracy <= stated["high"]
    if np.ptp(fitted.prior_interval_) < 1:
        found["prior"] = fitted.prior_interval_[0] <= truth.mean() <= fitted.prior_interval_[1]
    return found


def held(runs: list[dict[str, float]], figure: str) -> str:
    stated = [run[figure] for run in runs if figure in run]
    return f"{sum(stated)}/{len(stated)}"


def coverage(seeds: range) -> None:
    print("Intervals that held, of those stated, with 0, 20 and 60 labels; excess log loss with 60")
    everything, excess = [], []
    for number, (name, kind) in enumerate([*KINDS.items(), ("overconfident", OVERCONFIDENT)]):
        runs = [
            [one_fit(kind, labels, [seed, number, labels]) for seed in seeds]
            for labels in (0, 20, 60)
        ]
        figures = (f"{f} {' '.join(held(some, f) for some in runs)}" for f in ("accuracy", "prior"))
        with_60 = np.mean([run["excess"] for run in runs[-1]])
        print(f"{name}: {'; '.join(figures)}; {with_60:.4f}", flush=True)
        everything += [run for some in runs for run in some if kind is not OVERCONFIDENT]
        excess += [with_60] * kind.follows_the_gap
    print("All but the last:", *(f"{f} {held(everything, f)}" for f in ("accuracy", "prior")))
    print(f"Mean excess log loss, where judges follow the gap: {np.mean(excess):.4f}")


def flattery(seeds: range) -> None:
    print(
        "Held-out agreement less that on new items, in points; and runs that claim to have learned"
    )
    picks, noise = KINDS["picks"], Kind(CLEAR, lambda s: s.rng.choice([-1, 1], len(s.judge)))
    network = {"model": "linear", "epochs": 30, "learning_rate": 0.1}
    for name, kind, answers, settings in (
        ("100 picks", picks, 100, {}),
        ("400 picks", picks, 400, {}),
        ("100 buttons", KINDS["bold buttons, hard question"], 100, {}),
        ("100 picks, mostly hidden", picks._replace(question=Question(1, hidden=3)), 100, {}),
        ("100 picks of noise", noise, 100, {}),
        ("100 picks of noise, a network", noise, 100, network),
    ):
        gaps, learned = [], 0
        for seed in seeds:
            rng = np.random.default_rng(seed)
            X, _, rows, c, judge = study_of(kind, rng, answers, answers)
            fitted = ConfDiffClassifier(**settings).fit(rows, c, X, judges=judge)
            X, _, rows, c, _ = study_of(kind, rng, NEW_ITEMS, NEW_ITEMS)
            signs = np.sign(np.diff(fitted.decision_function(X)[rows])[:, 0] * c)[c != 0]
            gaps.append(100 * (fitted.summary_["agreement"]["value"] - (1 + signs.mean()) / 2))
            learned += fitted.summary_["learned"]
        error = np.std(gaps, ddof=1) / np.sqrt(len(gaps))
        print(f"{name}: {np.mean(gaps):+.1f} ± {error:.1f}; {learned} of {len(gaps)}", flush=True)


def scores(seeds: range) -> None:
    print("New items whose interval holds their true score, and the intervals' mean width")
    cases = {
        "picks": (
            lambda s: np.where(
                s.rng.random(len(s.judge)) < expit(np.diff(s.log_odds)[:, 0]), 1, -1
            ),
            lambda g: g,
        ),
        "a slider": (
            lambda s: np.clip(
                np.diff(s.log_odds)[:, 0] / 8 + s.rng.normal(0, 0.15, len(s.judge)), -1, 1
            ),
            lambda g: g / 8,
        ),
        "differences": (lambda s: Study.differences(s, 0.1), expit),
    }
    for name, (answers, scale) in cases.items():
        for hidden in (0.1, 0.7):
            kind, found = Kind(Question(1.5, hidden=hidden), answers), []
            for seed in seeds:
                rng = np.random.default_rng(seed)
                X, log_odds, rows, c, judge = study_of(kind, rng, 200, 800)
                new, truth = kind.question.items(rng, 1_000)
                said = ConfDiffClassifier().fit(rows, c, X, judges=judge).predict_score(new)
                truth = scale(truth) - scale(log_odds).mean()
                found.append(
                    [
                        np.mean((said.low < truth) & (truth < said.high)),
                        np.mean(said.high - said.low),
                    ]
                )
            print(
                "{}, {} hidden: {:.1%}; {:.2f}".format(name, hidden, *np.mean(found, axis=0)),
                flush=True,
            )


def reversed_judges(seeds: range) -> None:
    print(
        "Runs in which exactly the reversed judges were flagged; accuracy, and with clean answers"
    )
    for name in ("picks", "noisy seven-point differences", "bold buttons, 22% positive"):
        for wrong, judges in ((2, 5), (4, 10)):
            kind, found = KINDS[name], collections.defaultdict(list)
            for seed in seeds:
                rng = np.random.default_rng(seed)
                (X, log_odds, rows, c, _), judge = study_of(kind, rng), np.arange(400) % judges
                new, truth = kind.question.items(rng, NEW_ITEMS)
                for key, answers in (("clean", c), ("spoiled", np.where(judge < wrong, -c, c))):
                    fitted = ConfDiffClassifier(prior=expit(log_odds).mean()).fit(
                        rows, answers, X, judges=judge
                    )
                    found[key].append(
                        np.where(fitted.predict(new), expit(truth), expit(-truth)).mean()
                    )
                flags = fitted.judges_["flag"].sort_index().tolist()
                found["flags"].append(flags == ["reversed"] * wrong + [""] * (judges - wrong))
            accuracies = f"{np.mean(found['spoiled']):.3f}, {np.mean(found['clean']):.3f}"
            print(
                f"{name}, {wrong} of {judges}: {sum(found['flags'])} of {len(seeds)}; {accuracies}",
                flush=True,
            )


if __name__ == "__main__":
    parts = {
        "coverage": coverage,
        "flattery": flattery,
        "scores": scores,
        "reversed": reversed_judges,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConfDiffWarning)
    parts[arguments.part](range(arguments.seed, arguments.seed + arguments.seeds))
