"""Files whose answers are to several questions. The answers are simulated."""

import io
import re
import shlex

import numpy as np
import pandas as pd
import pytest

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import Options, read_pairs
from tests.tables.offers import offered, orders_offered, read, refusal


def answers(direction, *, items=20, pairs=40, **columns):
    x = np.random.default_rng(direction + 1).integers(items, size=(pairs, 2))
    sides = pd.DataFrame(np.c_[x, x], columns=["id_a", "id_b", "x_a", "x_b"])
    return sides.assign(diff=direction * np.sign(sides.x_b - sides.x_a), **columns)


def written(file, *tables):
    return [file(table.to_csv(index=False), f"{n}.csv") for n, table in enumerate(tables)]


def directions_offered(paths):
    """Returns the direction of the answers that each `--where` of the refusal keeps."""
    with pytest.raises(InputError) as refusal:
        read_pairs(paths)
    found = []
    for condition in re.findall("--where (.*)", str(refusal.value)):
        items, judgments, _ = read_pairs(paths, None, Options(where=shlex.split(condition)))
        gaps = np.diff(items.features["x"].to_numpy()[judgments.rows])[:, 0]
        (direction,) = set(np.sign(gaps * judgments.answer)) - {0}
        found.append(direction)
    return found


@pytest.mark.parametrize("column", ["criteria", "Question"])
@pytest.mark.parametrize("other", ["Is it small, or 'tiny'?", None])
def test_each_question_s_flag_is_offered_and_works(file, column, other):
    big = [answers(1, **{column: spelling}) for spelling in ("big", "BIG")]
    paths = written(file, pd.concat([*big, answers(-1, **{column: other})]))
    assert directions_offered(paths) == [1, -1]
    assert len(read_pairs(paths, None, Options(ignore=[column])).judgments) == 120


def test_sheets_with_other_questions_are_not_pooled_though_few_items_recur(file):
    sheets = [answers(d, items=1000, pairs=200, question=q) for d, q in ((1, "big"), (-1, "small"))]
    assert directions_offered(written(file, *sheets)) == [1, -1]
    assert directions_offered(written(file, *sheets, answers(1))) == [1, -1, 1]


def test_a_question_that_is_given_once_covers_every_answer(file):
    once = answers(1, question=["big", *[None] * 39])
    assert read_pairs(written(file, once, answers(1))).judgments.question_names == ("big",)


def test_many_prompts_are_context_and_a_few_are_asked_about(file):
    many = written(file, answers(1, question=[f"Why {n % 20}?" for n in range(40)]))
    assert read_pairs(many).items.context == ("question",)
    (few,) = written(file, answers(1, question=["How?", "Why?"] * 20))
    flags = offered(refusal(few, for_fit=True))[-1]
    assert read(few, flags, for_fit=True).items.context == ("question",)


def noisy(rng, scores, group, count):
    """Returns picks with heavy-tailed noise, in which some items are met far more than others."""
    pairs = rng.choice(len(scores), (count, 2), p=rng.dirichlet(np.ones(len(scores))))
    gaps = np.diff(scores[pairs])[:, 0] + rng.standard_t(3, count)
    return pd.DataFrame(pairs, columns=["a", "b"]).assign(diff=np.sign(gaps), dimension=group)


@pytest.mark.parametrize("other", ["opposite", "unrelated", "one of five"])
def test_an_unused_column_that_splits_the_answers_stops_the_command(file, other):
    rng = np.random.default_rng(0)
    size, speed = 2 * rng.normal(size=(2, 30))
    groups = [size] * (4 if other == "one of five" else 1) + [
        speed if other == "unrelated" else -size
    ]
    (path,) = written(file, pd.concat([noisy(rng, s, f"q{n}", 400) for n, s in enumerate(groups)]))
    counts = [len(read(path, flags).judgments) for flags in offered(refusal(path))]
    assert counts == [*[400] * len(groups), 400 * len(groups)]


@pytest.mark.parametrize(("items", "count", "spread"), [(6, 15, 2), (30, 200, 2), (30, 200, 0)])
def test_batches_of_one_question_are_pooled(file, items, count, spread):
    for rng in map(np.random.default_rng, range(10)):
        scores = spread * rng.normal(size=items)
        (path,) = written(file, pd.concat([noisy(rng, scores, name, count) for name in "xyz"]))
        assert len(read(path).judgments) == 3 * count


def test_ratings_on_two_questions_are_not_pooled(file):
    rows = [f"i{n},{q},{n if q == 'big' else 9 - n}\n" for n in range(10) for q in ("big", "wee")]
    path = file("id,aspect,rating\n" + "".join(rows * 3))
    assert {best for best, *_ in orders_offered(path)[:2]} == {"i0", "i9"}


def test_commands_stop_but_rank_ranks_each(confdiff, file):
    written(
        file, pd.concat([answers(1, criteria="big"), answers(-1, criteria="small")]), answers(1)
    )
    confdiff("fit 1.csv --model gp --out model")
    pd.DataFrame({"id": range(20), "x": range(20)}).to_csv("items.csv", index=False)
    for line in (
        "fit 0.csv --out other",
        "evaluate model 0.csv",
        "sample items.csv --pairs 5 --after 0.csv --out s.csv",
    ):
        assert "--where criteria=small" in confdiff(line, code=2).stderr
    assert set(pd.read_csv(io.StringIO(confdiff("rank 0.csv").stdout)).question) == {"big", "small"}
