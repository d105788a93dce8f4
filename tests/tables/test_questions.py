"""Files whose answers are to several questions. The answers are simulated."""

import io
import re
import shlex

import numpy as np
import pandas as pd
import pytest

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import Options, read_pairs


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


def test_prompts_that_have_their_own_items_are_context(file):
    second = answers(1, question="Why?").eval("id_a = id_a + 20").eval("id_b = id_b + 20")
    paths = written(file, pd.concat([answers(1, question="How?"), second]))
    assert read_pairs(paths).items.context == ("question",)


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
