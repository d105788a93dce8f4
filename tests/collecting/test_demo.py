"""`confdiff collect --demo`, with a simulated judge who sees only the pictures that are served."""

import dataclasses
import io
import json
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from confdiff_jax.collecting import server
from tests.collecting.conftest import Study


def redness(picture):
    red, green, _ = np.asarray(Image.open(picture).resize((9, 9)), float)[4:7, 3:6].mean((0, 1))
    return float(np.clip(1.3 - green / red, 0, 1))


def judge(study, count, rng):
    link = study.link("judge 1")
    for _ in range(count):
        task = study.tasks("judge 1")[0]
        replies = (study.client.get(f"{link}tasks/{task['id']}/pictures/{n}/0") for n in (0, 1))
        seen = [redness(io.BytesIO(reply.data)) for reply in replies if reply.status_code == 200]
        seen += rng.normal(0, 0.1, len(seen))
        answer = seen[0] > 0.7 if len(seen) == 1 else np.clip(round(4 * (seen[1] - seen[0])), -3, 3)
        assert study.send("judge 1", task, int(answer)).json["is_stored"]


def test_sixty_answers_teach_a_quick_model_and_the_demo_carries_on(confdiff, monkeypatch):
    counts = []

    def serve(site, *_):
        study = Study(dataclasses.replace(site, rng=random.Random(0)))
        judge(study, 30, np.random.default_rng(len(counts)))
        counts.extend(study.rows("SELECT count(answer) FROM tasks")[0])
        assert 'name="fit"' in study.page() and "Fit the model" in study.page()

    monkeypatch.setattr(server, "serve", serve)
    for _ in range(2):
        told = confdiff("collect --demo").stderr
    assert counts == [30, 60] and "Fit the model" in told and "--encoder" not in told
    summary = json.loads(confdiff("fit runs/demo --out model --json").stdout)
    assert summary["learned"] and summary["learner"] == "gp"
    items = Path("runs/demo-items")
    predicted = pd.read_csv(io.StringIO(confdiff(f"predict model {items}/tomatoes.csv").stdout))
    truth = pd.Series([redness(items / f"{name}.jpg") for name in predicted.id])
    assert predicted.probability.corr(truth, "spearman") > 0.85


@pytest.mark.parametrize(
    ("line", "cause"),
    [("", "or --demo"), ("items.csv --demo", "or --demo"), ("--demo --out study", "other items")],
)
def test_the_demo_is_not_mixed_with_other_items(start, confdiff, line, cause):
    start()
    assert cause in confdiff(f"collect {line}", code=2).stderr
    assert not [*Path().glob("*-items"), *Path().glob("runs")]
