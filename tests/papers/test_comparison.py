"""`confdiff run` with several methods."""

import json
import pickle
from pathlib import Path

import pytest
from scipy import stats

import confdiff_jax

SMALL = "run --model linear --epochs 2 --seeds 3 --labeller-epochs 1"
BOTH = f"{SMALL} --method confdiff-abs --method confdiff-match"


def test_each_method_gives_what_it_does_alone_and_the_difference_is_paired(confdiff):
    first, second = json.loads(confdiff(f"{BOTH} --out both --json").stdout)["methods"]
    alone = json.loads(confdiff(f"{SMALL} --method confdiff-match --out one --json").stdout)
    assert (second["accuracy"], second["diagnostics"]) == (alone["accuracy"], alone["diagnostics"])
    paired = stats.ttest_rel(*(each["accuracy"]["per_seed"] for each in (second, first)))
    ends = [second["difference"][end] for end in ("low", "high")]
    assert ends == pytest.approx(list(paired.confidence_interval()))
    assert Path("both/comparison.png").stat().st_size and not list(Path("both").glob("*/labellers"))

    more = confdiff(f"{BOTH} --method oracle-hard --out both")
    assert more.stderr.count("already holds") == 2
    assert f"({ends[0]:+.3f} to {ends[1]:+.3f})" in more.stdout
    assert "their own kind of data: oracle-hard." in more.stdout


def test_a_fault_in_any_method_shows_before_the_first_is_trained(confdiff):
    assert "Unknown method" in confdiff(f"{BOTH} --method nope", code=2).stderr
    assert "has an option 'alpha'" in confdiff(f"{BOTH} --option alpha=1", code=2).stderr
    assert not Path("runs").exists()


def test_a_pickle_that_names_the_package_s_earlier_address_loads():
    stored = pickle.dumps(confdiff_jax.Config(seeds=2), 0).replace(b".papers.", b".study.")
    assert pickle.loads(stored) == confdiff_jax.Config(seeds=2)
