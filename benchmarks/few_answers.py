"""What 100, 400 and 1,000 real answers about texts give, beside a release and plain baselines.

    python benchmarks/few_answers.py CHECKOUT   # that of release 0.3.0

Each of five splits holds out 30% of the items, or of their topics. The figure is the share of the
answers among those that a model puts in order. Ridge regression gets the penalty that is best on
the test answers. Results are kept in runs/few-answers, so a second run carries on. At the end it
prints the tables, and draws docs/few-answers.png.

`--tuning` puts the held-out items aside and splits the rest again, on the sets that shaped the
defaults. `--only METHOD` runs one method, with whichever code Python imports.
"""

import argparse
import functools
import itertools
import json
import os
import subprocess
import sys
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import people_data
from people import in_order, word_counts
from scipy import sparse

from confdiff_jax import ConfDiffClassifier

LATER_SETS = (
    *("media_bias", "popquorn", "readability", "search_answers"),
    *("llmfao", "mt_bench", "llmbar", "grammar_systems"),
)
ANSWERS, SPLITS = (100, 400, 1_000), 5
PENALTIES = (0.1, 0.3, 1, 3, 10, 30, 100, 1_000)
DEFAULT, RELEASE, WITH_ITS_ENCODER = "default", "release", "release with its encoder"
VECTORS, WORDS, LENGTH = "ridge on the vectors", "ridge on words", "length"
ROOT = Path(__file__).resolve().parents[1]


class Task(NamedTuple):
    """Answers to train on, as rows of `judged`, and answers to test on, as rows of `new`."""

    judged: pd.DataFrame
    rows: np.ndarray
    c: np.ndarray
    judges: np.ndarray
    new: pd.DataFrame
    test_rows: np.ndarray
    test_c: np.ndarray

    def score(self, scores: np.ndarray) -> float:
        return float(in_order(scores, self.test_rows, self.test_c))


@functools.cache
def _read(name: str) -> tuple[pd.DataFrame, pd.DataFrame, np.ndarray]:
    items, answers = people_data.read(name, "items"), people_data.answers_of(name)
    if name == "search_answers":
        answers = answers[answers["question"] == "quality_overall"]
    return items, answers, people_data.rows_of(items, answers)


def task(name: str, count: int, seed: int, for_tuning: bool = False) -> Task:
    (items, answers, rows), rng = _read(name), np.random.default_rng(seed)
    groups = ("topic", "prompt") if name != "media_bias" else ()  # Its pairs span its topics.
    unit = items[next((each for each in groups if each in items), "id")].factorize()[0]
    usable = np.ones(len(items), bool)
    for _ in range(1 + for_tuning):
        units = np.unique(unit[usable])
        is_held = np.isin(unit, rng.choice(units, round(0.3 * len(units)), replace=False))
        usable &= ~is_held
    train = rng.permutation(np.flatnonzero(usable[rows].all(axis=1)))[:count]
    test = np.flatnonzero(is_held[rows].all(axis=1))
    (judged, own), (new, tested) = (np.unique(rows[k], return_inverse=True) for k in (train, test))
    texts, c, judges = items[["text"]], answers["diff"].to_numpy(float), answers["judge"]
    own, tested, judges = own.reshape(-1, 2), tested.reshape(-1, 2), judges.to_numpy(object)
    return Task(texts.iloc[judged], own, c[train], judges[train], texts.iloc[new], tested, c[test])


def fitted(task: Task, **parameters: object) -> dict[str, float]:
    """Returns the figure, and the model's own estimate of it with that estimate's interval."""
    model = ConfDiffClassifier(prior=0.5, **parameters)
    model.fit(task.rows, task.c, task.judged, judges=task.judges)
    said = model.summary_["agreement"] or {}
    return {"figure": task.score(model.decision_function(task.new)), **said}


def ridges(task: Task, judged: np.ndarray, new: np.ndarray) -> dict[str, float]:
    differences = judged[task.rows[:, 1]] - judged[task.rows[:, 0]]
    products = (each @ differences.T for each in (differences, new))
    among, to_new = (each.toarray() if sparse.issparse(each) else each for each in products)
    return {
        f"penalty {a}": task.score(to_new @ np.linalg.solve(among + a * np.eye(len(among)), task.c))
        for a in PENALTIES
    }


def on_words(task: Task) -> dict[str, float]:
    words = word_counts()
    return ridges(task, words.fit_transform(task.judged["text"]), words.transform(task.new["text"]))


def on_vectors(task: Task) -> dict[str, float]:
    """Takes all the layers that the default does, standardised, side by side."""
    from confdiff_jax.analysis.encoders import fit_encoder
    from confdiff_jax.analysis.tables import frames

    both = frames.of_caller(pd.concat([task.judged, task.new], ignore_index=True))
    blocks = fit_encoder(both, {"text": "text"}, pretrained="pretrained").transform(both).blocks
    vectors = np.hstack([block.values for block in blocks if block.kind == "pretrained"])
    judged = vectors[: len(task.judged)]
    vectors = (vectors - judged.mean(axis=0)) / judged.std(axis=0) / vectors.shape[1] ** 0.5
    return ridges(task, *np.split(vectors.astype(float), [len(judged)]))


def on_length(task: Task) -> dict[str, float]:
    lengths = [each["text"].str.len().to_numpy(float) for each in (task.judged, task.new)]
    return {"figure": task.score(lengths[1] * (in_order(lengths[0], task.rows, task.c) - 0.5))}


METHODS = {
    DEFAULT: fitted,
    RELEASE: fitted,
    WITH_ITS_ENCODER: functools.partial(fitted, encoder="pretrained"),
    VECTORS: on_vectors,
    WORDS: on_words,
    LENGTH: on_length,
}


def results_of(method: str, for_tuning: bool) -> Path:
    return ROOT / "runs" / "few-answers" / f"{method}{' (tuning)' * for_tuning}.jsonl"


def run(method: str, sets: list[str], for_tuning: bool) -> None:
    (path := results_of(method, for_tuning)).parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    done = {tuple(json.loads(line).values())[:3] for line in path.read_text().splitlines()}
    for case in itertools.product(sets, ANSWERS, range(SPLITS)):
        if case not in done:
            found = METHODS[method](task(*case, for_tuning))
            with path.open("a") as file:
                named = dict(zip(("set", "answers", "split"), case, strict=True))
                print(json.dumps(named | found), file=file)


def read(method: str, for_tuning: bool) -> pd.DataFrame:
    table = pd.read_json(results_of(method, for_tuning), lines=True)
    table = table.set_index(["set", "answers", "split"])
    if "figure" not in table:
        best = table.groupby(["set", "answers"]).transform("mean").to_numpy().argmax(axis=1)
        table["figure"] = table.to_numpy()[np.arange(len(table)), best]
    return table


def report(sets: list[str], for_tuning: bool) -> pd.DataFrame:
    tables = {method: read(method, for_tuning).loc[sets] for method in METHODS}
    figures = pd.DataFrame({method: table["figure"] for method, table in tables.items()})
    means = figures.groupby(["set", "answers"], sort=False).mean()
    print(means.round(3).to_string())
    for title, some in (("tuned on", people_data.TEXT_SETS), ("later", LATER_SETS), ("all", sets)):
        own = means[means.index.isin(some, level="set")]
        print(f"\nMeans of the sets: {title}\n{own.groupby('answers').mean().round(3).to_string()}")
    for other in (RELEASE, WITH_ITS_ENCODER, VECTORS):
        leads = figures[DEFAULT] - figures[other]
        overall = leads.groupby("split").mean()
        print(f"\nLead over {other}: {overall.mean():+.3f} ± {overall.sem():.3f}")
        for (name, count), lead in leads.groupby(["set", "answers"]):
            if lead.mean() < -(lead.sem() if other == RELEASE else 0.01):
                print(f"  behind on {name}, {count}: {lead.mean():+.3f} ± {lead.sem():.3f}")
    print("\nThe fit's own estimate of the figure")
    for method in (DEFAULT, RELEASE, WITH_ITS_ENCODER):
        said = tables[method].dropna()
        held = said["figure"].between(said["low"], said["high"]).mean()
        bias = (said["value"] - said["figure"]).mean()
        print(f"  {method}: {bias:+.3f} too high; its interval held in {held:.0%} of {len(said)}")
    return means


def draw(means: pd.DataFrame) -> None:
    from matplotlib.figure import Figure

    lines = {
        DEFAULT: ("The default", "#0b5cad", "-"),
        VECTORS: ("Ridge regression on its encoder's vectors", "#0b5cad", ":"),
        RELEASE: ("Without an encoder (version 0.3.0)", "#b45309", "-"),
        WORDS: ("Ridge regression on words", "#b45309", ":"),
        LENGTH: ("The text's length", "#666666", "--"),
    }
    figure = Figure(figsize=(10, 3.9), layout="constrained")
    parts = {"4 sets that shaped the defaults": people_data.TEXT_SETS, "8 later sets": LATER_SETS}
    for axes, (title, sets) in zip(figure.subplots(1, 2, sharey=True), parts.items(), strict=True):
        curves = means.loc[list(sets)].groupby("answers").mean()
        for method, (label, colour, style) in lines.items():
            axes.plot(100 * curves[method], style, color=colour, marker="o", label=label)
        axes.set(xscale="log", xlabel="People's answers to learn from", title=f"Mean of {title}")
        axes.set_xticks(ANSWERS, [f"{count:,}" for count in ANSWERS])
        axes.minorticks_off()
        axes.grid(alpha=0.25)
    figure.axes[0].set_ylabel("Answers about new texts in order (%)")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.savefig(ROOT / "docs" / "few-answers.png", dpi=100)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("checkout", type=Path, nargs="?")
    parser.add_argument("--only", choices=METHODS)
    parser.add_argument("--tuning", action="store_true")
    flags = parser.parse_args()
    warnings.simplefilter("ignore")
    os.environ["CONFDIFF_CACHE_PREDICTIONS"] = "1"
    sets = [*people_data.TEXT_SETS, *(() if flags.tuning else LATER_SETS)]
    if flags.only:
        run(flags.only, sets, flags.tuning)
    elif not flags.checkout:
        parser.error("Give the checkout of a release.")
    else:
        for method in METHODS:
            code = flags.checkout.resolve() if method.startswith(RELEASE) else ROOT
            command = [sys.executable, __file__, "--only", method, *["--tuning"] * flags.tuning]
            subprocess.run(command, env=os.environ | {"PYTHONPATH": str(code)}, check=True)
        means = report(sets, flags.tuning)
        if not flags.tuning:
            draw(means)
