import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from confdiff_jax import ConfDiffClassifier
from confdiff_jax.analysis.encoders import TableEncoder
from confdiff_jax.analysis.encoders.drift_checks import DriftChecks
from confdiff_jax.analysis.tables import stream_items
from confdiff_jax.analysis.tables.files import delimited


def patients(seed, count=200):
    rng = np.random.default_rng(seed)
    columns = {
        "id": [f"p{n}" for n in range(count)],
        "kg": rng.normal(70, 12, count).round(1),
        "percent": rng.uniform(10, 90, count).round(1),
        "ward": rng.choice(["north", "south"], count),
    }
    return pd.DataFrame(columns)


def with_totals(frame, word):
    return pd.concat([frame, frame[["kg", "percent"]].sum().to_frame().T.assign(id=word)])


@pytest.mark.parametrize("characters", [1500, 10**6])
@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda f: f, None),
        (lambda f: f[:1], None),
        (lambda f: f.sort_values("kg"), None),
        (lambda f: f.assign(kg=f.kg.where(f.index == 150)), None),
        (lambda f: f.assign(kg="n/a", ward=None), r"blank.*'kg', 'ward'\."),
        (lambda f: f.assign(ward=f.ward.str[0]), "'ward'.*categories"),
        (lambda f: f.assign(kg=f.kg * 2.2), "'kg'.*units"),
        (lambda f: f.assign(percent=f.percent / 100), "'percent'.*units"),
        (lambda f: with_totals(f, "Total"), "row 202 .*totals"),
        (lambda f: with_totals(f, "Summe"), "row 202 .*totals"),
    ],
)
def test_a_broken_table_is_noticed(tmp_path, monkeypatch, characters, change, expected):
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", characters)
    change(patients(1)).to_csv(tmp_path / "new.csv", index=False)
    checks = DriftChecks(TableEncoder.fit(patients(0)))
    for chunk in stream_items(tmp_path / "new.csv"):
        checks.see(chunk.features)
    assert checks.warning() is None if expected is None else re.search(expected, checks.warning())


def test_predict_warns_in_one_line_with_a_version_1_model(confdiff):
    stored = Path(__file__).parents[1] / "formats" / "version-1"
    shutil.copytree(stored / "model", "model")
    items = pd.read_csv(stored / "predictions.csv")
    items.to_csv("sound.csv", index=False)
    assert "Check" not in confdiff("predict model sound.csv").stderr
    name = ConfDiffClassifier.load("model").summary_["features"][0]
    items.assign(**{name: None}).to_csv("broken.csv", index=False)
    line = rf"Warning: Check broken\.csv.*blank.*{name!r}\.\n"
    assert re.search(line, confdiff("predict model broken.csv").stderr)


def test_predict_stops_at_other_units_and_leaves_no_file(confdiff):
    stored = Path(__file__).parents[1] / "formats" / "version-1"
    shutil.copytree(stored / "model", "model")
    items = pd.read_csv(stored / "predictions.csv")
    items = (
        pd.concat([items] * 10)
        .select_dtypes("number")
        .mul(1000)
        .join(items.select_dtypes(exclude="number"))
    )
    items.to_csv("grams.csv", index=False)
    assert "--extrapolate" in confdiff("predict model grams.csv --out p.csv", code=2).stderr
    assert not Path("p.csv").exists()
    confdiff("predict model grams.csv --out p.csv --extrapolate")
    items[:1].to_csv("one.csv", index=False)
    confdiff("predict model one.csv")
