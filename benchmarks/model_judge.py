"""A language model as one more judge. Every test is against people, or a truth that they bear out.

readability      GPT-4's and GPT-3.5's recorded answers, in a ranking
movie_pairs      flan-t5-base, run by `confdiff ask`, in a classifier of new reviews
poor             the same model on politeness and humour, and a model that answers at random
search_answers   what the report says of recorded model judges, for each question
speed            requests to a server on loopback that takes 200 ms for each
"""

import argparse
import http.server
import json
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from people_data import answers_of, read, rows_of
from scipy.stats import spearmanr

from confdiff_jax import ConfDiffClassifier, rank
from confdiff_jax._support import files
from confdiff_jax.analysis import tables
from confdiff_jax.collecting.asking import joining

MODEL, MOST_ITEMS = "google/flan-t5-base", 800
QUESTIONS = {
    "movie_pairs": ("Is this review positive?", "stars"),
    "politeness": ("Is this request polite?", "gold_score"),
    "humour": ("Is this text funny?", "gold_score"),
}


def ask(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "confdiff_jax", "ask", *map(str, arguments)], check=True)


def readability(seeds: range) -> None:
    items, people, models = (
        read("readability", t) for t in ("items", "judgments", "model_judgments")
    )

    def one_run(seed: int, count: int, model: str | None) -> tuple[float, float]:
        rng = np.random.default_rng(seed)
        is_test = people.judge.isin(rng.permutation(sorted(set(people.judge)))[:8])
        truth = rank(rows_of(items, people[is_test]), people["diff"][is_test]).items.score
        some = pd.concat(
            [people[~is_test].sample(count, random_state=seed), models[models.judge == model]]
        )
        found = rank(
            rows_of(items, some), some["diff"], judges=some.judge, model_judges=model and [model]
        )
        scores = found.items.score.reindex(truth.index, fill_value=0)
        return spearmanr(scores, truth).statistic, model and found._figures.model_checks[0].worth

    print("Spearman with eight other people (and the report's estimate of the model's worth)")
    for count in (100, 300, 500, 700, 1_000):
        alone = np.mean([one_run(seed, count, None)[0] for seed in seeds])
        helped = {
            m: np.mean([one_run(seed, count, m) for seed in seeds], axis=0)
            for m in sorted(set(models.judge))
        }
        print(
            f"  {count}: alone {alone:.3f}",
            *(f"{m} {r:.3f} ({w:.0f})" for m, (r, w) in helped.items()),
            sep="; ",
        )


def new_items(
    name: str, seed: int, count: int, model: str | None, encoder: str | None = None
) -> float:
    """Returns Spearman's correlation with the truth, on items that no judge has met."""
    (question, truth), folder = QUESTIONS[name], files.cache_dir() / "model-judge"
    items = read(name, "items").sample(frac=1, random_state=0)
    asked, known = items[:MOST_ITEMS], folder / f"{name}.csv"
    if not (answers := folder / f"{name}-flan-t5.csv").exists():
        tables.write_table(asked[["id", "text"]], known)
        ask(known, f"--question={question}", f"--model={MODEL}", f"--out={answers}")
    rng = np.random.default_rng(seed)
    is_new = rng.random(len(items)) < 0.3 if len(items) == len(asked) else ~items.id.isin(asked.id)
    old = items[~is_new]
    people = answers_of(name)
    people = people[people.item_a.isin(old.id) & people.item_b.isin(old.id)].sample(
        count, random_state=seed
    )
    rows, c, judges = (
        rows_of(old, people),
        people["diff"].to_numpy(float),
        people.judge.to_numpy(object),
    )
    if model:
        table = tables.read_items(known)
        table = table.take(pd.Index(table.ids.tolist()).get_indexer(old.id.astype(str)))
        _, own = joining.with_answers_of([answers], table, None, [])
        said = (
            own.answer
            if model == MODEL
            else np.diff(rng.normal(0, 0.2, len(old))[own.rows])[:, 0].clip(-1, 1)
        )
        rows, c, judges = np.r_[rows, own.rows], np.r_[c, said], np.r_[judges, [model] * len(own)]
    fit = ConfDiffClassifier(encoder=encoder).fit(
        rows, c, old[["text"]], judges=judges, model_judges=model and [model]
    )
    return spearmanr(fit.decision_function(items[is_new][["text"]]), items[is_new][truth]).statistic


def difference(first: list[float], second: list[float]) -> str:
    gaps = np.subtract(first, second)
    error = gaps.std(ddof=1) / len(gaps) ** 0.5
    return f"{np.mean(first):.3f} against {np.mean(second):.3f} ({gaps.mean():+.3f} ± {error:.3f})"


def movie_pairs(seeds: range) -> None:
    for encoder in (None, "pretrained"):
        helped, few, many = (
            [new_items("movie_pairs", seed, count, model, encoder) for seed in seeds]
            for count, model in ((100, MODEL), (100, None), (1_000, None))
        )
        print(
            f"encoder={encoder}: 100 answers and the model {difference(helped, many)} from 1,000 "
            f"alone. 100 alone: {np.mean(few):.3f}"
        )


def poor(seeds: range) -> None:
    for name in QUESTIONS:
        for count in (100, 500):
            alone = [new_items(name, seed, count, None) for seed in seeds]
            for model in ["random"] + [MODEL] * (name != "movie_pairs"):
                helped = [new_items(name, seed, count, model) for seed in seeds]
                print(f"{name}, {count} answers, {model}: {difference(helped, alone)}", flush=True)


def search_answers(_: range) -> None:
    items, people, models = (
        read("search_answers", t) for t in ("items", "judgments", "model_judgments")
    )
    for question, answers in pd.concat([people, models]).groupby("question"):
        names = sorted(set(models.judge) & set(answers.judge))
        found = rank(
            rows_of(items, answers), answers["diff"], judges=answers.judge, model_judges=names
        )
        for check in found._figures.model_checks:
            print(
                f"{question}, {check.name}: agrees {check.agreement.value:.3f}, people "
                f"{check.between_people.value:.3f}, worth {check.worth:.0f}: {check.is_worth_using}"
            )


def speed(_: range) -> None:
    times = []

    class Slow(http.server.BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            times.append(time.perf_counter())
            self.rfile.read(int(self.headers["Content-Length"]))
            time.sleep(0.2)
            logprobs = {"content": [{"token": "yes", "logprob": -0.1}]}
            body = {"choices": [{"message": {"content": "yes"}, "logprobs": logprobs}]}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_: object) -> None:
            pass

    http.server.ThreadingHTTPServer.request_queue_size = 64
    with (
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), Slow) as server,
        tempfile.TemporaryDirectory() as scratch,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        items, seconds = Path(scratch, "items.csv"), []
        pd.DataFrame({"text": [f"Text number {n}" for n in range(200)]}).to_csv(items, index=False)
        for flags in (["--at-once=1"], []):
            times.clear()
            url = f"--url=http://127.0.0.1:{server.server_port}/v1"
            ask(
                items,
                "--question=Is it?",
                "--model=m",
                url,
                f"--out={scratch}/{len(flags)}.csv",
                *flags,
            )
            seconds.append(times[-1] + 0.2 - times[0])
        server.shutdown()
    print(
        f"200 requests: {seconds[0]:.1f} s one at a time, {seconds[1]:.1f} s by default, "
        f"{seconds[0] / seconds[1]:.1f} times as fast"
    )


if __name__ == "__main__":
    parts = {
        part.__name__: part for part in (readability, movie_pairs, poor, search_answers, speed)
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=6)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    parts[arguments.part](range(arguments.seed, arguments.seed + arguments.seeds))
