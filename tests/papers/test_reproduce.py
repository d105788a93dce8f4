import dataclasses

import pytest

from confdiff_jax import Config, Method, risk, run
from confdiff_jax.papers.reproduce.grid import Axis, Target
from confdiff_jax.papers.reproduce.outcomes import published
from confdiff_jax.papers.reproduce.store import Store, settings_of
from confdiff_jax.papers.reproduce.sweep import missing, sweep
from confdiff_jax.papers.reproduce.targets import TARGETS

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


def test_a_damaged_cell_is_reported_once(tmp_path, capsys):
    store, configs = Store(tmp_path), [Config(**BASE, pairs=pairs) for pairs in (10, 20, 30)]
    (tmp_path / "cells").mkdir()
    store.path(settings_of(configs[0])).write_text("[]")
    assert missing(configs, store) == configs
    assert capsys.readouterr().err.count("It counts as not run.") == 1


@pytest.mark.parametrize("schedule", ["constant", "cosine"])
def test_a_cell_has_the_figures_of_the_same_run(tmp_path, schedule):
    config = Config(**{**BASE, "epochs": 13}, method="oracle-hard", schedule=schedule)
    sweep([config], Store(tmp_path))
    cell, alone = Store(tmp_path).get(settings_of(config)), run(config)
    assert (cell.accuracy, cell.diagnostics) == (alone.accuracy, alone.diagnostics)


def test_a_cell_with_more_seeds_is_not_run_again_for_fewer(tmp_path):
    store, stored = Store(tmp_path), Config(**BASE, method="oracle-hard")
    sweep([stored, dataclasses.replace(stored, epochs=3)], store)
    changes = ({"seeds": 1}, {"seeds": 3}, {"epochs": 1}, {"seeds": 1, "seed": 1})
    fewer, *others = (dataclasses.replace(stored, **change) for change in changes)
    assert missing([fewer, *others], store) == others
    assert store.nearest(settings_of(fewer)) == store.get(settings_of(stored))


@pytest.fixture
def tiny(monkeypatch):
    axes = (
        Axis.of("Prior", "prior", (0.3, 0.6)),
        Axis.of("Method", "method", ["confdiff-abs"]),
        Axis.of("Data set", "dataset", ["digits"]),
    )
    monkeypatch.setitem(TARGETS, "table2", Target(name="table2", title="T", base=BASE, axes=axes))


def test_shards_fill_one_table_that_says_what_was_run(confdiff, tiny, tmp_path):
    assert "2 of 2 cells to run" in confdiff("reproduce table2 --out r --dry-run").stdout
    assert not (tmp_path / "r").exists()
    first = confdiff("reproduce table2 --out r --shard 1/2 --epochs 1").stdout
    assert "1 of 2 cells were not run" in first
    text = confdiff("reproduce table2 --out r --shard 2/2").stdout
    assert "not run" not in text
    assert "1 at 2 × 2; 1 at 2 × 1" in text
    written = (tmp_path / "r" / "table2.md").read_text(encoding="utf-8")
    assert written.splitlines()[:-1] == text.splitlines()  # The last line is its checksum.
    before = cells(tmp_path / "r")
    assert confdiff("reproduce table2 --out r --no-run").stdout == text
    assert cells(tmp_path / "r") == before
    assert "has no data set 'mnist'" in confdiff("reproduce table2 --dataset mnist", code=2).stderr
    assert "Unknown method" in confdiff("reproduce table2 --method nope", code=2).stderr


def test_a_table_shows_tuned_cells_and_counts_them(confdiff, tiny):
    confdiff("reproduce table2 --out r --prior 0.3")
    assert ", tuned" in confdiff("reproduce table2 --out r --prior 0.6 --tune").stdout
    text = confdiff("reproduce table2 --out r --no-run").stdout
    assert "not run" not in text
    assert "1 at 2 × 2; 1 at 2 × 2, tuned" in text


def test_a_dry_run_needs_no_data(confdiff):
    assert "84 of 84 cells" in confdiff("reproduce table1 --dry-run --mirror nowhere").stdout


@pytest.mark.parametrize("name", ["figure1.md", "figure1.tex", "figure1.csv", "figure1.pdf"])
def test_a_researcher_s_own_file_is_not_replaced(confdiff, tmp_path, name):
    (tmp_path / "cells").mkdir()  # As another target leaves it.
    (tmp_path / name).write_text("my,own\n1,2\n")
    assert name in confdiff("reproduce figure1 --out . --no-run", code=2).stderr
    assert (tmp_path / name).read_text() == "my,own\n1,2\n"


def test_our_own_tables_are_replaced(confdiff, tiny):
    for _ in range(2):
        confdiff("reproduce table2 --out ours --no-run")


def test_a_user_s_method_joins_a_table(confdiff, tiny, blocks, tmp_path):
    (tmp_path / "table_methods.py").write_text(blocks("docs/methods.md", "python")[0])
    text = confdiff("reproduce table2 --out r --prior 0.3 --method table_methods:leaky").stdout
    assert "not run" not in text and "| 0.3 | table_methods:leaky (preset paper) | 0." in text
    assert r"table\_methods:leaky" in (tmp_path / "r" / "table2.tex").read_text()


def test_the_targets_hold_the_papers_cells_and_settings():
    tables = [*TARGETS["table1"].configs(), *TARGETS["table2"].configs()]
    keys = {(c.dataset, c.prior, c.method) for c in tables if c.preset == "release"}
    assert len(keys) == 168
    assert all(published(*key) for key in keys)
    teachers = [c for c in TARGETS["figure1"].configs() if c.method == "pcomp-teacher"]
    assert [c.pair_share for c in teachers] == [1.0] * 4
    assert all(config in tables for config in teachers)  # So their cells are shared.
    assert len(TARGETS["figure2"].narrowed(datasets=["mnist"]).configs()) == 4 * 5 * 5
    assert len({config.method for config in TARGETS["pcomp"].configs()}) == 7
