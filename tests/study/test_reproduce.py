import dataclasses
import re
from pathlib import Path

import pytest

from confdiff_jax import Config, Method, risk
from confdiff_jax.study.reproduce import table, targets
from confdiff_jax.study.reproduce.store import Store, settings_of
from confdiff_jax.study.reproduce.sweep import sweep
from confdiff_jax.study.reproduce.targets import TARGETS, Variant

ROOT = Path(__file__).parents[2]
BASE = {"model": "linear", "epochs": 2, "seeds": 2, "quiet": True}


def cells(folder):
    return {path.name: path.stat().st_mtime_ns for path in (folder / "cells").glob("*.json")}


def test_a_failure_stops_no_other_cell_and_a_rerun_does_only_what_is_missing(
    tmp_path, compilations
):
    broken = Method("broken", lambda scores, batch, context: 1 / 0)
    configs = [Config(**BASE, method=broken), Config(**BASE, prior=0.3)]
    (error,) = sweep(configs, Store(tmp_path)).values()
    assert "ZeroDivisionError" in error
    first = cells(tmp_path)
    assert len(first) == 1

    compilations.clear()
    assert not sweep([configs[1], Config(**BASE, prior=0.6)], Store(tmp_path))
    assert first.items() < cells(tmp_path).items()
    assert not compilations
    assert len(list((tmp_path / "work" / "labellers").glob("*/epoch-*"))) == 1


def test_a_new_version_of_a_method_or_a_damaged_cell_is_run_again(tmp_path):
    def mine(scores, batch, context):
        return risk.supervised(scores[0], batch.target, where=batch.mask)

    store, method = Store(tmp_path), Method("mine", mine, data="labels")
    config = Config(**BASE, method=method)
    sweep([config], store)
    assert store.get(settings_of(config))
    assert not store.get(settings_of(Config(**BASE, method=dataclasses.replace(method, version=2))))
    store.path(settings_of(config)).write_text("[]")
    sweep([config], store)
    assert store.get(settings_of(config))


def test_shards_fill_one_table_that_says_what_was_run(confdiff, monkeypatch, tmp_path):
    tiny = dataclasses.replace(
        TARGETS["methods"],
        base=BASE,
        priors=(0.3, 0.6),
        rows=(targets.ABS,),
        columns=(Variant("Digits", {"dataset": "digits"}),),
    )
    monkeypatch.setitem(TARGETS, "methods", tiny)
    assert "2 of 2 cells to run" in confdiff("reproduce methods --out r --dry-run").stdout
    assert not (tmp_path / "r").exists()
    assert confdiff("reproduce methods --out r --shard 1/2 --epochs 1").stdout.count("not run") == 1
    text = confdiff("reproduce methods --out r --shard 2/2").stdout
    assert "not run" not in text
    assert "2 × 2; 2 × 1 for confdiff-abs on Digits at 0.6" in text
    assert (tmp_path / "r" / "methods.md").read_text(encoding="utf-8") == text
    assert "has no data set 'mnist'" in confdiff("reproduce methods --dataset mnist", code=2).stderr
    assert "Unknown method" in confdiff("reproduce methods --method nope", code=2).stderr


@pytest.mark.parametrize("name", TARGETS)
def test_the_results_page_agrees_with_the_stored_cells(name):
    page = (ROOT / "docs" / "results.md").read_text(encoding="utf-8")
    shown = re.search(rf"<!-- {name} -->\n(.*?)<!-- end -->", page, re.DOTALL)
    results = table.gather(TARGETS[name], Store(ROOT / "experiments" / "results"))
    assert shown[1] == table.markdown(TARGETS[name], results)
