"""Tables and figures from made-up cells, and the committed ones from the real cells."""

import csv
import re
import runpy
from pathlib import Path

import numpy as np
import pytest

from confdiff_jax import Result
from confdiff_jax.papers.reproduce import documents, figures
from confdiff_jax.papers.reproduce.outcomes import gather
from confdiff_jax.papers.reproduce.store import Store, settings_of
from confdiff_jax.papers.reproduce.targets import TARGETS
from confdiff_jax.papers.result import Accuracy, Seconds

EXPERIMENTS = Path(__file__).parents[2] / "experiments"


def filled(folder, target, accuracy_of):
    store = Store(folder)
    for config in target.configs():
        settings, mean = settings_of(config), accuracy_of(config)
        accuracy = Accuracy.of([mean - 0.01, mean + 0.01])
        Result(accuracy, Seconds(0, 0, 0), settings, {}, []).save(store.path(settings))
    return store


def test_a_table_shows_the_best_the_published_figure_and_what_was_not_run(tmp_path):
    ours = {"confdiff-abs": 0.95, "confdiff-relu": 0.96, "confdiff-unbiased": 0.9}
    part = TARGETS["table2"].narrowed(
        datasets=["pendigits"], priors=[0.5], methods=list(ours), seeds=2
    )
    store = filled(tmp_path, part, lambda c: 0.99 if c.preset == "paper" else ours[c.method])
    texts = documents.texts(TARGETS["table2"], store)
    markdown = texts[".md"]
    assert "| confdiff-abs | not run | not run | 0.950 ± 0.014 (0.988, −0.038) | not" in markdown
    assert markdown.count("**") == 2
    assert "**0.960 ± 0.014**" in markdown
    assert "4 at 2 × 200. 92 of 96 cells were not run" in markdown
    assert "`confdiff-abs` against its published accuracy: −3.80 points" in markdown
    assert (
        "against `confdiff-unbiased`: +6.00 points, and ahead or within a point in 1 of 1"
        in markdown
    )
    assert markdown.count("\n| 0.") == 4  # Only rows with a result are shown.
    assert r"\textbf{0.960 $\pm$ 0.014}" in texts[".tex"]
    assert texts[".tex"].isascii()
    rows = list(csv.DictReader(texts[".csv"].splitlines()))
    assert len(rows) == 96
    assert "-0.038" in [row["difference"] for row in rows if row["Method"] == "confdiff-abs"]


@pytest.mark.parametrize(("accuracy", "words"), [(0.994, "50% fewer"), (0.982, "50% more")])
def test_errors_are_compared_with_the_published_ones_in_either_direction(tmp_path, accuracy, words):
    part = TARGETS["beyond"].narrowed(datasets=["pendigits"], priors=[0.5])  # Published: 0.988.
    store = filled(tmp_path, part, lambda config: accuracy)
    assert f"makes {words} errors on average" in documents.texts(TARGETS["beyond"], store)[".md"]


def test_the_legend_counts_cells_whose_seeds_follow_no_axis(tmp_path):
    two_sets = {"datasets": ["usps", "letter"]}
    filled(tmp_path, TARGETS["figure1"].narrowed(**two_sets, seeds=2), lambda config: 0.9)
    store = filled(tmp_path, TARGETS["table2"].narrowed(**two_sets), lambda config: 0.9)
    markdown = documents.texts(TARGETS["figure1"], store)[".md"]
    assert "32 at 2 × 200; 6 at 5 × 200" in markdown


def test_a_table_s_cells_alone_make_no_panel(tmp_path):
    store = filled(tmp_path, TARGETS["table2"].narrowed(datasets=["letter"]), lambda config: 0.9)
    assert figures.draw(TARGETS["figure1"], gather(TARGETS["figure1"], store)) is None


def test_each_point_of_a_figure_is_its_cell(tmp_path):
    part = TARGETS["figure1"].narrowed(datasets=["usps"])
    store = filled(tmp_path, part, lambda config: 0.5 + config.pair_share / 4)
    (axis,) = figures.draw(TARGETS["figure1"], gather(TARGETS["figure1"], store)).axes
    teacher, *others = axis.lines
    assert axis.get_title() == "USPS, prior 0.2"
    np.testing.assert_allclose(teacher.get_ydata(), 0.75)
    assert len(others) == 3
    for line in others:
        np.testing.assert_allclose(line.get_ydata(), 0.5 + line.get_xdata() / 4)


def test_the_fewest_pairs_are_compared_with_the_teacher_on_all(tmp_path):
    at_a_tenth = {"confdiff-relu": 0.7, "confdiff-abs": 0.795, "confdiff-match": 0.9}
    part = TARGETS["figure1"].narrowed(datasets=["usps"])
    store = filled(tmp_path, part, lambda c: at_a_tenth[c.method] if c.pair_share == 0.1 else 0.8)
    said = documents.texts(TARGETS["figure1"], store)[".md"]
    found = re.findall(r"`(\S+)` on 10% .*: (\S+) points.* (\d) of 1", said)
    assert found == [
        ("confdiff-relu", "−10.00", "0"),
        ("confdiff-abs", "−0.50", "1"),
        ("confdiff-match", "+10.00", "1"),
    ]


def test_a_figures_legend_counts_the_teachers_level_once(tmp_path):
    store = filled(tmp_path, TARGETS["figure1"].narrowed(datasets=["usps"]), lambda _: 0.8)
    stored, everything = len(list(tmp_path.glob("cells/*.json"))), len(TARGETS["figure1"].configs())
    markdown = documents.texts(TARGETS["figure1"], store)[".md"]
    assert f"{everything - stored} of {everything} cells were not run" in markdown


def test_the_ordering_is_checked_in_each_square_of_the_heat_maps(tmp_path):
    def accuracy_of(config):
        is_odd = (config.multiplicative_noise, config.prior_factor) == (0.5, 1.2)
        return 0.8 if is_odd and config.method == "confdiff-abs" else 0.9

    part = TARGETS["figure2"].narrowed(datasets=["pendigits"])
    markdown = documents.texts(TARGETS["figure2"], filled(tmp_path, part, accuracy_of))[".md"]
    assert "`confdiff-relu`: −0.40 points, and ahead or within a point in 24 of 25" in markdown


def test_a_heat_map_has_sigma_down_and_epsilon_across(tmp_path):
    part = TARGETS["figure2"].narrowed(datasets=["pendigits"], methods=["confdiff-abs"])
    store = filled(tmp_path, part, lambda c: c.prior_factor / 2 - c.multiplicative_noise / 10)
    values = figures.draw(part, gather(part, store)).axes[0].images[0].get_array()
    np.testing.assert_allclose([values[0, -1], values[-1, 0]], [0.6, 0.3])
    documents.write(part, store)
    assert (tmp_path / "figure2.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("name", TARGETS)
def test_the_committed_tables_agree_with_the_stored_cells(name):
    folder = EXPERIMENTS / "results"
    for suffix, text in documents.texts(TARGETS[name], Store(folder)).items():
        assert (folder / f"{name}{suffix}").read_text(encoding="utf-8") == text


def test_the_results_page_agrees_with_the_stored_cells():
    script = runpy.run_path(str(EXPERIMENTS / "write_results.py"))
    page = script["PAGE"].read_text(encoding="utf-8")
    assert all(f"results/{name}.md" in page for name in TARGETS)
    assert page == script["filled"](page)
