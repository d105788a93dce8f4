"""Whether what a fit says about itself is true, with simulated judges.

`coverage`: the intervals of the accuracy and the prior, and the log loss with 60 labels.
`flattery`: held-out agreement against that on new items. `scores`: `predict_score`'s intervals.
`accuracy`: its interval from 20 or 60 labels. `reliability`: a ranking's, against the truth.
`coin-flips`: whether random answers are ever called enough, or reliable.
`reversed`: judges who have the question backwards. The defaults were settled with `--seed 100`.
"""

import argparse
import collections
import contextlib
import dataclasses
import io
import json
import os
import tempfile
import warnings

import click
import numpy as np
import pandas as pd
from people_data import read
from scipy.special import expit, logit
from simulated_judges import CLEAR, KINDS, OVERCONFIDENT, Kind, Question, Study, study_of
from studies import Design, simulate

from confdiff_jax import ConfDiffClassifier, ConfDiffWarning, InputError
from confdiff_jax.cli import main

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


def accuracy(seeds: range) -> None:
    """Each run draws a kind of judge, and the numbers of items and answers."""
    runs = []
    for labels, seed in ((labels, seed) for labels in (20, 60) for seed in seeds):
        rng = np.random.default_rng([seed, labels])
        name, answers = rng.choice(list(KINDS)), rng.choice([40, 100, 250])
        question, items = KINDS[name].question, rng.choice([60, 120])
        X, log_odds, rows, c, judge = study_of(KINDS[name], rng, items, answers)
        anchors = np.arange(labels), rng.random(labels) < expit(log_odds[:labels])
        with contextlib.suppress(InputError):  # By chance, the labels oppose the answers.
            fitted = ConfDiffClassifier().fit(rows, c, X, judges=judge, anchors=anchors)
            if stated := fitted.summary_["accuracy"]:
                new, _ = question.items(rng, 2_000)
                truth = question.best_probabilities(new)
                true = np.where(fitted.predict(new), truth, 1 - truth).mean()
                runs.append(dict(labels=labels, kind=name, answers=answers, true=true, **stated))
    found = pd.DataFrame(runs).eval("held = low <= true <= high").eval("width = high - low")
    print(f"Of {len(seeds)} runs each, those that state an accuracy, and the share that hold it")
    for by in ("labels", "answers", "kind"):
        shares = found.groupby(by).agg({"held": ["count", "mean"], "width": "mean"})
        print(shares.nsmallest(3, ("held", "mean")).round(3).to_string(header=False))


def command(name: str, answers: pd.DataFrame, **tables: pd.DataFrame) -> dict:
    """Returns the JSON of `confdiff rank` or `fit`. Each of the `tables` is given by its flag."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for flag, table in (tables | {"answers": answers}).items():
            table.to_csv(f"{flag}.csv", index=False)
        flags = [f"--{flag}={flag}.csv" for flag in tables] + ["--out=model"] * (name == "fit")
        with (
            contextlib.redirect_stdout(io.StringIO()) as out,
            contextlib.redirect_stderr(io.StringIO()),
        ):
            main([name, "answers.csv", "--json", *flags], standalone_mode=False)
    return json.loads(out.getvalue())


def simulated(kind: str, seed: int) -> tuple[pd.DataFrame, pd.Series]:
    """Returns the answers of a random study that is made to be of this kind, and the truth."""
    design = Design.drawn(seed)
    design = dataclasses.replace(design, features="none", answers=min(design.answers, 1_500))
    changes = {
        "sparse": {"answers": round(design.items * (0.5 + seed % 3))},
        "unconnected": {"pairing": "groups"},
        "matched": {"pairing": "matched"},
        "adaptive": {"pairing": "adaptive"},
        "few judges with tastes": {"judges": 2 + seed % 3, "taste": 0.7, "are_named": True}
        | {"guessers": 0, "reversed": 0},
        "ratings at the floor": {"answer": "ratings", "are_named": True},
        "coin flips": {"answer": "picks"},
    }
    study = simulate(design := dataclasses.replace(design, **changes.get(kind, {})))
    shown, given = study.shown, study.given
    if kind == "coin flips":
        given = np.random.default_rng(seed).choice([-1, 1], len(given))
    if design.answer == "ratings":
        floor = min(np.median(given), given.max() - 1) if kind == "ratings at the floor" else 1
        table = pd.DataFrame({"id": shown[:, 0], "rating": np.maximum(given, floor)})
    elif design.answer == "best-worst":
        table = pd.DataFrame(shown, columns=["item1", "item2", "item3", "item4"])
        table[["best", "worst"]] = np.take_along_axis(shown, given, axis=1)
    else:
        table = pd.DataFrame(shown, columns=["item_a", "item_b"]).assign(diff=given)
    return table.assign(judge=study.judge) if design.are_named else table, pd.Series(study.truth)


def reliability(seeds: range) -> None:
    """Scores compare only within linked groups, so the truth is centred within those too."""

    def run(kind: str, seed: int, answers: pd.DataFrame, truth: pd.Series) -> dict:
        found = command("rank", answers)
        items = pd.DataFrame(found["items"])
        both = items[["score"]].assign(truth=truth.rename(str)[items["id"]].to_numpy(float))
        both -= both.groupby(items.get("group", 0 * items["score"])).transform("mean")
        true = max(np.nan_to_num(both.corr().iloc[0, 1]), 0) ** 2
        shown = {name: value for name, value in found["reliability"].items() if value is not None}
        return {"kind": kind, "seed": seed, "true": true, **shown}

    kinds = ["any", "sparse", "unconnected", "matched", "adaptive", "few judges with tastes"]
    kinds += ["ratings at the floor", "coin flips"]
    drawn = [(kinds[seed % len(kinds)], 10_000 + seed) for seed in seeds]
    runs = [run(*each, *simulated(*each)) for each in drawn]
    if "CONFDIFF_DATA_DIR" in os.environ:
        stars = read("movie_pairs", "items").set_index("id")["stars"]
        for count, seed in ((count, seed) for count in (25, 100, 800) for seed in seeds[:10]):
            some = read("movie_pairs", "judgments").sample(count, random_state=seed)
            runs.append(run(f"movie_pairs, {count}", seed, some, stars))
    found = pd.DataFrame(runs)
    highest = found.drop(columns=["kind", "seed", "true"]).max(axis=1)
    found = found.assign(shown=highest.notna(), excess=highest - found["true"])
    found["too high"] = found["excess"] > 0.15
    print(
        f"Of {len(found)} runs, {found['shown'].sum()} show a reliability. In "
        f"{found['too high'].sum()}, one is over 0.15 above the squared correlation with the truth."
    )
    summary = {"seed": "count", "shown": "sum", "too high": "sum", "excess": "median"}
    print(found.groupby("kind").agg(summary).rename(columns={"seed": "runs"}).round(2))
    print(found.nlargest(5, "excess").round(2).to_string(index=False))


def flips(study: Study) -> np.ndarray:
    return study.rng.choice([-1, 1], len(study.judge))


def coin_flips(seeds: range) -> None:
    """The items have real features, and every other run has 50 true labels."""
    for name in ("fit", "rank"):
        learned, trusted = 0, []
        for seed in seeds:
            rng = np.random.default_rng(seed)
            count, items = rng.choice([160, 300, 600]), 60 if seed % 2 else rng.choice([8, 30, 100])
            X, log_odds, rows, c, _ = study_of(Kind(CLEAR, flips), rng, items, count)
            answers = pd.DataFrame(rows, columns=["item_a", "item_b"])
            answers = answers.assign(diff=c, judge=rng.integers(rng.choice([1, 5, 20]), size=count))
            tables = {"items": pd.DataFrame(X).add_prefix("x").assign(id=range(items))}
            if seed % 2:
                labels = rng.random(50) < expit(log_odds[:50])
                tables["labels"] = pd.DataFrame({"id": range(50), "label": 1 * labels})
            try:
                found = command(name, answers, **tables)
            except click.ClickException as error:
                if "opposite ways" not in error.message:  # The labels may oppose them by chance.
                    raise
                continue
            learned += found["learned"]
            if found["action"] == "stop" or "reliable" in found["verdict"]:
                trusted.append(seed)
        print(
            f"{name}, {len(seeds)} runs: {learned} claim to have learned, and {len(trusted)} say "
            f"to stop or call it reliable. Their seeds: {trusted}",
            flush=True,
        )


def flattery(seeds: range) -> None:
    print(
        "Held-out agreement less that on new items, in points; and runs that claim to have learned"
    )
    picks, noise = KINDS["picks"], Kind(CLEAR, flips)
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
        "accuracy": accuracy,
        "reliability": reliability,
        "coin-flips": coin_flips,
        "flattery": flattery,
        "scores": scores,
        "reversed": reversed_judges,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, help="by default 200, or 10 for each of many kinds")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConfDiffWarning)
    seeds = arguments.seeds or (
        200 if arguments.part in ("accuracy", "reliability", "coin-flips") else 10
    )
    parts[arguments.part](range(arguments.seed, arguments.seed + seeds))
