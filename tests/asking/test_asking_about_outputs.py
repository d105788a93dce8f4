"""A model judges a table of systems' outputs, and `rank` and `collect` agree with it on them."""

import re
from pathlib import Path

import pandas as pd
import pytest

from confdiff_jax.collecting.opening import Request, opened
from confdiff_jax.collecting.reading import read_folder
from tests.asking.conftest import sizes_in
from tests.collecting import made_up

pytest.importorskip("openai")

QUESTION = "--question 'Which is larger?'"


@pytest.mark.parametrize("form", made_up.FORMS)
def test_a_model_is_asked_blind_within_prompts_and_its_file_is_used(ask, server, confdiff, form):
    made_up.outputs(form).to_csv("x.csv", index=False)
    ask(QUESTION, items="x.csv")
    pairs = {tuple(sizes_in(each)) for each in server.requests}
    sizes = range(10, 38)
    assert pairs == {(a, b) for a in sizes for b in sizes if a != b and a % 10 == b % 10 < 8}
    assert not re.search("|".join(made_up.SYSTEMS), str(server.requests))

    by = "model" if "long" in form else "system"
    ranked = confdiff(f"rank m.csv --items x.csv --by {by}")
    assert all(name in ranked.stdout + ranked.stderr for name in made_up.SYSTEMS)
    request = Request(items=Path("x.csv"), question="Which?", model_answers=[Path("m.csv")])
    with opened(Path("study"), request):
        judged = read_folder(Path("study"), for_ranking=True)
    place = judged.items.features[by].map(made_up.SYSTEMS.index).to_numpy()
    a, b = place[judged.judgments.rows.T]
    assert len(a) == 24 and ((b - a) * judged.judgments.answer > 0).all()


def test_a_new_system_costs_only_its_own_pairs(ask, server):
    table = made_up.outputs("wide")
    table.drop(columns=made_up.SYSTEMS[0]).to_csv("x.csv", index=False)
    ask(QUESTION, items="x.csv")
    table[::-1].to_csv("x.csv", index=False)
    ask(f"{QUESTION} --within prompt", items="x.csv")
    assert len(server.requests) == len(pd.read_csv("m.csv")) == 48


def test_a_file_that_knows_the_outputs_by_content_carries_on(ask, server, confdiff):
    made_up.outputs("long").to_csv("x.csv", index=False)
    ask(f"{QUESTION} --within prompt --systems none --limit 10", items="x.csv")
    ask(f"{QUESTION} --within prompt --ignore model", items="x.csv")
    assert len(server.requests) == len(pd.read_csv("m.csv")) == 48
    confdiff("rank m.csv --items x.csv --by model")
