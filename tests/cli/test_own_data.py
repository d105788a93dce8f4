import io
import json
import os
import shlex
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.special import expit

from confdiff_jax import ConfDiffClassifier, InputError
from confdiff_jax._support import files
from confdiff_jax.classifier import saved
from confdiff_jax.cli import main
from tests.collecting.serving import Server

HOSTILE = "<script>alert(1)</script>"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A model fitted on a half-filled sheet, in which one pair is judged backwards."""
    folder, rng = tmp_path_factory.mktemp("study"), np.random.default_rng(0)
    items = pd.DataFrame({"patient": ["007", "7", "NA", "=1+1", *(f"p{n}" for n in range(296))]})
    items["age"], items[HOSTILE] = rng.normal(60, 10, 300).round(1), rng.choice(["x", "y"], 300)
    items.to_csv(folder / "items.csv", index=False)
    posterior = pd.Series(expit((items.age.to_numpy() - 62) / 2), items.patient)
    labelled = items.assign(label=np.where(posterior > 0.5, "yes", "no"))
    labelled.to_csv(folder / "labels.csv", index=False)

    def invoke(*words):
        environment = {"JAX_COMPILATION_CACHE_DIR": ""}
        result = CliRunner().invoke(
            main, [str(word) for word in words], env=environment, catch_exceptions=False
        )
        assert result.exit_code == 0, result.output
        return result

    reading = ("--col-id", "patient")
    invoke("sample", folder / "items.csv", *reading, "--pairs", 900, "--out", folder / "sheet.xlsx")
    sheet = pd.read_excel(folder / "sheet.xlsx", dtype=str, keep_default_na=False)
    sheet = sheet[~sheet.item_a.str.contains("=") & ~sheet.item_b.str.contains("=")].reset_index(
        drop=True
    )
    diff = np.round(3 * (posterior[sheet.item_a].to_numpy() - posterior[sheet.item_b].to_numpy()))
    met = pd.concat([sheet.item_a[:500], sheet.item_b[:500]]).value_counts()
    fewest_answers = np.minimum(*(sheet[side].map(met).fillna(0) for side in ("item_a", "item_b")))
    backwards = int(np.argmax((diff == 3) & (fewest_answers >= 4)))
    diff[backwards] = -3
    sheet.assign(diff=np.where(sheet.index < 500, diff, np.nan)).to_excel(
        folder / "sheet.xlsx", index=False
    )
    sheet[["item_a", "item_b"]].assign(diff=diff)[500:].to_csv(folder / "new.csv", index=False)
    flags = ("--scale", 3, "--reverse", "--model", "linear", "--out", folder / "model", "--json")
    fitted = invoke("fit", folder / "sheet.xlsx", "--items", folder / "items.csv", *reading, *flags)
    return folder, fitted, posterior, backwards


def test_fit_says_how_it_read_the_file_and_how_good_the_model_is(study):
    _, fitted, posterior, _ = study
    summary = json.loads(fitted.stdout)
    assert summary["pairs"] == 500
    assert "'age': number" in fitted.stderr
    assert summary["prior_interval"][0] < posterior.mean() < summary["prior_interval"][1]
    assert (
        summary["accuracy"]["low"]
        < np.maximum(posterior, 1 - posterior).mean()
        < summary["accuracy"]["high"]
    )


def test_the_report_stands_alone_escapes_text_and_finds_the_slip(study):
    folder, _, _, backwards = study
    page = (folder / "model" / "report.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert "src=" not in page
    assert page.split("<td>")[1].startswith(f"row {backwards + 2}<")


def test_predict_keeps_ids_and_order_and_agrees_across_processes(study, confdiff, command):
    folder, _, posterior, _ = study
    text = confdiff(f"predict {folder}/model {folder}/items.csv --threshold 0.9").stdout
    table = pd.read_csv(io.StringIO(text), dtype={"id": str}, keep_default_na=False)
    assert list(table.id[:5]) == ["007", "7", "NA", "'=1+1", "p0"]
    assert np.abs(table.probability - posterior.to_numpy()).mean() < 0.08
    assert (table.label == (table.probability >= 0.9)).all()

    line = [*command, "predict", folder / "model", folder / "items.csv"]
    done = subprocess.run(
        line, capture_output=True, check=True, env=os.environ | {"JAX_NUM_CPU_DEVICES": "2"}
    )
    np.testing.assert_allclose(
        pd.read_csv(io.BytesIO(done.stdout)).probability, table.probability, atol=1e-5
    )


def test_evaluate_takes_labels_or_pairs_on_the_fit_s_scale(study, confdiff):
    folder = study[0]
    labels = json.loads(confdiff(f"evaluate {folder}/model {folder}/labels.csv --json").stdout)
    assert labels["accuracy"]["value"] > 0.93
    assert labels["auc"] > 0.98
    new = confdiff(f"evaluate {folder}/model {folder}/new.csv --items {folder}/items.csv --json")
    assert "scale = 3.0, reverse = True" in new.stderr
    assert json.loads(new.stdout)["agreement"]["value"] > 0.95
    assert "fitted on" in new.stderr  # New pairs, but of the same patients.

    strangers = pd.read_csv(folder / "labels.csv", keep_default_na=False).eval("age = age + 0.01")
    strangers.to_csv("strangers.csv", index=False)
    assert "fitted on" not in confdiff(f"evaluate {folder}/model strangers.csv").stderr


def test_out_replaces_only_what_is_ours(study, confdiff, tmp_path):
    folder = study[0]
    (tmp_path / "notes.csv").write_text("a,b\n1,2\n")
    fit = f"fit {folder}/sheet.xlsx --scale 3 --out"
    assert "holds other files" in confdiff(f"{fit} .", code=2).stderr
    assert "is a file" in confdiff(f"{fit} notes.csv", code=2).stderr
    predict = f"predict {folder}/model {folder}/items.csv --out"
    assert "not replaced" in confdiff(f"{predict} notes.csv", code=2).stderr
    assert (tmp_path / "notes.csv").read_text() == "a,b\n1,2\n"
    confdiff(f"{predict} ours.csv")
    confdiff(f"{predict} ours.csv")

    shutil.copytree(folder / "model", tmp_path / "model")
    (tmp_path / "model" / "notes.txt").write_text("keep")
    ConfDiffClassifier.load(tmp_path / "model").save(tmp_path / "model")
    assert (tmp_path / "model" / "notes.txt").read_text() == "keep"


def test_a_missing_column_is_named(study, confdiff, tmp_path):
    (tmp_path / "few.csv").write_text(f"patient,{HOSTILE}\n1,x\n")
    result = confdiff(f"predict {study[0]}/model few.csv", code=2)
    assert "'age'" in result.stderr
    assert not result.stdout


def edit_record(**changes):
    def edit(folder):
        record = json.loads((folder / "model.json").read_text(encoding="utf-8")) | changes
        del record["seal"]
        files.write_document(
            folder / "model.json", "confdiff-model", saved.VERSION, record, sealed=True
        )

    return edit


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "model.json").write_text('{"format": '), "not valid JSON"),
        (lambda folder: (folder / "model.json").unlink(), "not a saved model"),
        (lambda folder: next(folder.glob("*.npz")).write_bytes(b"PK"), "checksum"),
        (lambda folder: next(folder.glob("*.npz")).unlink(), "missing"),
        (edit_record(version=saved.VERSION + 1), "Upgrade"),
        (edit_record(encoder=[{"column": "x", "kind": "boolean", "gaps": False}]), "do not fit"),
        (edit_record(scorer="gp"), "damaged"),
        (edit_record(encoder={}), "damaged"),
        (edit_record(summary=None), "damaged"),
        (edit_record(weights="../other.npz"), "damaged"),
    ],
)
def test_a_damaged_or_newer_model_gets_a_clear_error(study, tmp_path, damage, message):
    shutil.copytree(study[0] / "model", tmp_path / "model")
    damage(tmp_path / "model")
    with pytest.raises(InputError, match=message):
        ConfDiffClassifier.load(tmp_path / "model")


def test_the_tutorial_runs(confdiff, blocks, tmp_path):
    page, namespace = "docs/tutorial.md", {}
    prepare, judge, label, _, in_python = blocks(page, "python")
    lines = (line for block in blocks(page, "sh")[:-1] for line in block.splitlines())
    collect, sample, *others = (line.removeprefix("confdiff ") for line in lines)
    exec(prepare, namespace)
    server = Server(*shlex.split(collect)[1:], "--port=0")  # The usual port may be taken.
    server.kill()
    assert list(server.links) == ["ann", "bo", "organiser"]
    confdiff(sample)
    exec(judge, namespace)
    exec(label, namespace)
    *_, evaluated = (confdiff(line).stdout for line in others)
    assert float(evaluated.split()[1]) > 0.9
    assert len(pd.read_csv(tmp_path / "risk.csv")) == 169
    exec(in_python, namespace)
    assert namespace["clf"].summary_["learned"]
    assert not namespace["clf"].summary_["leaks"]  # Several true columns are nearly that good.
