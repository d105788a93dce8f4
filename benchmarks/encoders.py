"""The pretrained encoders: whether they are right, what they cost, and what they do no harm to.

states     the largest difference from transformers in PyTorch, at any layer
speed      encoding beside PyTorch, from the files to the vectors, each in a new process
commands   a default fit, a cold `predict`, and one item warm, beside `--checkout`, a release
unknown    texts in which the encoder knows nothing, with it and without
intervals  whether `predict_score`'s intervals hold, for real texts and simulated picks

The first two need the `pretrained` extra. All need `people` in CONFDIFF_DATA_DIR.
"""

import argparse
import contextlib
import io
import os
import string
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import people_data
from few_answers import ROOT, SPLITS, Task, fitted, task
from fit_speed import cost_of
from PIL import Image
from scipy.stats import sem
from sklearn.datasets import load_sample_images

from confdiff_jax import ConfDiffClassifier

TEXT_MODEL, PICTURE_MODEL = "intfloat/e5-small-v2", "facebook/dinov2-small"
OTHER_BERTS = ("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",)
REPEATS = 5
CASES = ["text:1000", "text:10000", "pictures:1000", "pictures:10000"]


def some_texts(count: int) -> list[str]:
    """Returns distinct real texts, of 35 tokens on average."""
    sets = (*people_data.TEXT_SETS, "media_bias")
    texts = pd.concat([people_data.read(name, "items")["text"] for name in sets])
    return texts.drop_duplicates().sample(count, random_state=0).tolist()


def states() -> None:
    import torch
    import transformers

    from confdiff_jax import models
    from confdiff_jax._support import hub

    texts = sorted(some_texts(300), key=len)[::33]
    photos = [Image.fromarray(each) for each in load_sample_images().images]
    for name in (TEXT_MODEL, *OTHER_BERTS, PICTURE_MODEL):
        folder, (module, variables, prepare) = hub.locate(name).folder, models.pretrained(name)
        if name == PICTURE_MODEL:
            ours = np.asarray(module.apply(variables, prepare(photos), method="hidden_states"))
            processor = transformers.BitImageProcessorPil.from_pretrained(folder)
            inputs, is_token = dict(processor(photos, return_tensors="pt")), np.s_[:]
        else:
            own = [hub.PREFIXES.get(name, "") + text for text in texts]
            tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
            inputs = dict(tokenizer(own, padding=True, return_tensors="pt"))
            is_token = inputs["attention_mask"].numpy() > 0
            assert is_token.shape[1] <= prepare.window
            ours = np.asarray(module.apply(variables, prepare(texts), method="hidden_states"))
            ours = ours[:, :, 0, : is_token.shape[1]]
        model = transformers.AutoModel.from_pretrained(folder)
        with torch.no_grad():
            theirs, exact = (
                np.stack(model.to(dtype)(**inputs, output_hidden_states=True).hidden_states)
                for dtype in (torch.float32, torch.float64)
            )
        errors = (np.abs(a - b)[:, is_token].max() for a, b in ((ours, theirs), (ours, exact)))
        print(
            "{}: {:.1e}. From PyTorch in float64, we are {:.1e} off,".format(name, *errors),
            f"and PyTorch in float32 is {np.abs(theirs - exact)[:, is_token].max():.1e}.",
        )


def items_to_encode(medium: str, count: int) -> pd.DataFrame:
    if medium == "text":
        return pd.DataFrame({"text": some_texts(count)})
    files = pd.read_parquet(
        Path(os.environ["CONFDIFF_DATA_DIR"], "cifar10/test-00000-of-00001.parquet")
    )
    return pd.DataFrame({"picture": [cell["bytes"] for cell in files["img"][:count]]})


def encode_in_flax(medium: str, count: int) -> float:
    """Times what a fit does: loading, compiling, hashing, encoding, and filling the cache."""
    from confdiff_jax.analysis.encoders.pretrained import Pretrained, choosing, in_flax  # noqa: F401
    from confdiff_jax.analysis.tables import frames

    _, column = next(frames.of_caller(items_to_encode(medium, count)).items())
    start = time.perf_counter()
    model = Pretrained.of(choosing.choose("pretrained", [medium])[medium])
    model.vectors(column, medium, adds_to_cache=True)
    return time.perf_counter() - start


def encode_in_pytorch(medium: str, count: int) -> float:
    """Times the libraries' usual calls, which sort texts by length and give one layer."""
    import torch
    from sentence_transformers import SentenceTransformer
    from transformers import AutoModel, BitImageProcessorPil

    from confdiff_jax._support import hub

    cells = items_to_encode(medium, count).iloc[:, 0].tolist()
    folder, start = str(hub.locate(hub.DEFAULTS[medium]).folder), time.perf_counter()
    if medium == "text":
        SentenceTransformer(folder).encode(cells, prompt="query: ")
    else:
        model, prepare = (k.from_pretrained(folder) for k in (AutoModel, BitImageProcessorPil))
        for first in range(0, count, 8):
            batch = [Image.open(io.BytesIO(cell)) for cell in cells[first : first + 8]]
            with torch.inference_mode():
                model(**prepare(batch, return_tensors="pt"))
    return time.perf_counter() - start


def apart(call: str, checkout: Path = ROOT) -> float:
    """Returns what a function of this file does, in a new process with an empty cache."""
    path = os.pathsep.join(map(str, (checkout, ROOT / "benchmarks")))
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"PYTHONPATH": path, "CONFDIFF_CACHE_DIR": cache}
        command = [sys.executable, "-PWignore", "-c", f"import encoders; print(encoders.{call})"]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return float(done.stdout)


def speed(cases: list[str]) -> None:
    for medium, count in (case.split(":") for case in cases):
        ours, theirs = (apart(f"encode_in_{k}({medium!r}, {count})") for k in ("flax", "pytorch"))
        print(f"{medium}, {count}: {ours:.1f} s against {theirs:.1f} s, {ours / theirs:.2f} times")


def patients(count: int) -> pd.DataFrame:
    """Nine numbers, a category, a yes or no, and a date."""
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(700, size=count), "D")
    return pd.DataFrame(rng.normal(size=(count, 8)), columns=list("abcdefgh")).assign(
        age=rng.integers(20, 80, count),
        town=rng.choice(["Ely", "Hull", "Bath", "York"], count),
        smokes=rng.choice(["yes", "no"], count),
        seen=days.strftime("%Y-%m-%d"),
    )


def one_item(model: str, items: str) -> float:
    """Returns the median milliseconds of `predict_proba`, for items that are not in the cache."""
    classifier, table, seconds = ConfDiffClassifier.load(model), pd.read_csv(items), []
    for row in (table[number : number + 1] for number in range(100)):
        start = time.perf_counter()
        classifier.predict_proba(row)
        seconds.append(time.perf_counter() - start)
    return 1000 * float(np.median(seconds))


def commands(checkout: Path) -> None:
    def cost(line: str, code: Path) -> tuple[float, float]:
        """Returns the seconds and the gigabytes. No vector is cached, but the weights are."""
        words = [word.replace("./", f"{Path.cwd()}/") for word in line.split()]
        with tempfile.TemporaryDirectory() as cache:
            os.environ["CONFDIFF_CACHE_DIR"] = cache
            found = cost_of("-m", "confdiff_jax", *words, checkout=code)
        return found.seconds, found.gigabytes

    def compare(what: str, unit: str, ours: list[float], theirs: list[float]) -> None:
        own, other = np.median(ours), np.median(theirs)
        print(f"{what}: {own:.2f} against {other:.2f} {unit}, {own / other:.2f} times", flush=True)

    rng, texts = np.random.default_rng(0), people_data.read("politeness", "items")
    texts, table = texts.sample(400, random_state=0), patients(300)
    rows = np.c_[np.arange(600) % 300, (np.arange(600) + rng.integers(1, 300, 600)) % 300]
    for name, truth in (("texts", texts["gold_score"]), ("table", table["a"])):
        gaps = np.tanh(np.diff(truth.to_numpy()[rows])[:, 0] / 2 + rng.normal(0, 0.3, len(rows)))
        pairs = {"item_a": rows[:, 0], "item_b": rows[:, 1], "diff": gaps.round(2)}
        pd.DataFrame(pairs).to_csv(f"{name}-pairs.csv", index=False)
    texts[["text"]][:300].reset_index(drop=True).rename_axis("id").to_csv("texts.csv")
    texts[["text"]][300:].to_csv("new-texts.csv", index=False)
    table.rename_axis("id").to_csv("table.csv")

    codes = {"ours": ROOT, "theirs": checkout}
    fit = "fit ./{0}-pairs.csv --items ./{0}.csv --prior 0.5 --out ./{1}-{0}".format
    fits = [[cost(fit("texts", k), code) for k, code in codes.items()] for _ in range(REPEATS)]
    compare("A default fit on 300 texts", "s", *np.array(fits)[..., 0].T)
    compare("  its memory", "GB", *np.array(fits)[..., 1].T)
    cost(fit("texts", "theirs") + " --encoder pretrained", checkout)
    for name, code in codes.items():
        cost(fit("table", name), code)
    for what, model, items in (("row", "table", "table"), ("text", "texts", "new-texts")):
        times = [
            [apart(f"one_item('{k}-{model}', '{items}.csv')", code) for k, code in codes.items()]
            for _ in range(3)
        ]
        compare(f"One {what}, warm", "ms", *np.transpose(times))
    colds = [
        [cost(f"predict ./{k}-table ./table.csv", code)[0] for k, code in codes.items()]
        for _ in range(REPEATS)
    ]
    compare("predict on a table, from cold", "s", *np.transpose(colds))


def unknown() -> None:
    """Each change keeps what the built-in features can learn, and hides it from the encoder."""
    letters, rng = string.ascii_lowercase, np.random.default_rng(0)
    ciphers = {
        "another language": str.maketrans(letters, "".join(rng.permutation(list(letters)))),
        "another script": {ord(letter): 0x1200 + 8 * n for n, letter in enumerate(letters)},
    }

    def enciphered(plain: Task, cipher: dict[int, int]) -> Task:
        judged, new = (
            t.map(lambda s: s.lower().translate(cipher)) for t in (plain.judged, plain.new)
        )
        return plain._replace(judged=judged, new=new)

    def with_codes(plain: Task) -> Task:
        """Two noisy measures of the truth, beside a text that is only a code number."""
        stars = people_data.read("movie_pairs", "items")["stars"].to_numpy(float)
        own = np.random.default_rng(1)
        table = pd.DataFrame(
            stars[:, None] + own.normal(0, 1.5, (len(stars), 2)), columns=["x", "y"]
        )
        table["text"] = [f"ref {a} lot {b}" for a, b in own.integers(10**5, size=(len(stars), 2))]
        return plain._replace(judged=table.loc[plain.judged.index], new=table.loc[plain.new.index])

    changes = {name: lambda t, c=cipher: enciphered(t, c) for name, cipher in ciphers.items()}
    for name, change in (changes | {"a code number": with_codes}).items():
        for count in (100, 400):
            tasks = [change(task("movie_pairs", count, seed)) for seed in range(2 * SPLITS)]
            ours, plain = (
                np.array([fitted(each, encoder=encoder)["figure"] for each in tasks])
                for encoder in ("auto", None)
            )
            lead = f"{np.mean(ours - plain):+.3f} ± {sem(ours - plain):.3f}"
            print(
                f"{name}, {count} answers: {plain.mean():.3f} without; with it {lead}", flush=True
            )


def intervals() -> None:
    """The true score is people's mean one, which no feature gives exactly."""
    for name in ("politeness", "humour"):
        items = people_data.read(name, "items")
        truth = 1.5 * (items["gold_score"] - items["gold_score"].mean()) / items["gold_score"].std()
        for count in (100, 400, 1_000):
            held = []
            for seed in range(SPLITS):
                rng = np.random.default_rng(seed)
                judged, new = np.split(rng.permutation(len(items))[: count // 2 + 300], [-300])
                rows = rng.integers(len(judged), size=(count, 2))
                gaps = np.diff(truth.to_numpy()[judged][rows])[:, 0]
                picks = np.sign(gaps + rng.logistic(size=count))
                model = ConfDiffClassifier().fit(rows, picks, items[["text"]].iloc[judged])
                found = model.predict_score(items[["text"]].iloc[new])
                centred = truth.iloc[new] - truth.iloc[judged].mean()
                held.append(centred.between(found["low"], found["high"]).mean())
            print(
                f"{name}, {count}: {np.mean(held):.3f} held, {min(held):.3f} at worst", flush=True
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", choices=["states", "speed", "commands", "unknown", "intervals"])
    parser.add_argument("--checkout", type=Path)
    parser.add_argument("--cases", nargs="+", default=CASES)
    flags = parser.parse_args()
    warnings.simplefilter("ignore")
    if flags.part == "speed":
        speed(flags.cases)
    elif flags.part == "commands":
        checkout = (flags.checkout or parser.error("commands needs --checkout.")).resolve()
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            commands(checkout)
    else:
        os.environ["CONFDIFF_CACHE_PREDICTIONS"] = "1"
        {"states": states, "unknown": unknown, "intervals": intervals}[flags.part]()
