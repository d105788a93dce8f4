"""A code is never guessed: a file gives the right order, or offers flags of which one does."""

import itertools
import json
import re

import numpy as np
import pandas as pd
import pytest

from confdiff_jax import InputError
from confdiff_jax.analysis.tables import write_table
from tests.tables.offers import offered, order, orders_offered, read, refusal

ORDER = ["tin", "lead", "iron", "zinc", "gold"]  # The best first.
PAIRS = list(itertools.permutations(ORDER, 2))
GAPS = [ORDER.index(a) - ORDER.index(b) for a, b in PAIRS]  # positive where b is ahead

IDS = [[*ORDER, "neon"], list("123456"), list("012345"), list("abcdef"), list("ČŘЖЯ鳥雀")]
SIDES = [
    *(("item_a", "item_b"), ("a", "b"), ("left", "right"), ("bird_1", "bird_2")),
    *(("Model A", "Model B"), ("text0", "text1"), ("home", "away"), ("white", "black")),
]
HEADINGS = [
    *("winner", "choice", "label", "score", "preference", "margin", "difference", "selected"),
    *("result", "y", "Outcome", "rating", "response"),
]
CODES = ["012", "123", ("-1", "0", "1"), ("0", "0.5", "1"), "fgj", ("yes", "unsure", "no")]
WORDS = [("a", "tie", "b"), ("Left", "Draw", "Right"), ("first", "same", "second")]
GRADES = ["A much more", "A more", "About the same", "B more", "B much more"]


def random_answers(rng, a, b, gap):
    """Returns columns that say, in a random way, who is ahead by `gap`, which is from -1 to 1."""

    def any_of(options):
        return options[rng.integers(len(options))]

    sign, turned = np.sign(gap).astype(int), gap * rng.choice([-1, 1])
    ways = {
        "codes": lambda: rng.permutation(list(any_of(CODES)))[sign + 1],
        "more codes": lambda: rng.permutation(list(any_of(CODES)))[sign + 1],
        "words": lambda: np.array(any_of(WORDS))[sign + 1],
        "grades": lambda: np.array(GRADES)[sign * (1 + (abs(gap) > 0.5)) + 2],
        "ids": lambda: np.select([sign < 0, sign > 0], [a, b], "tie"),
        "signed": lambda: (turned * any_of([1, 5, 100])).round(2),
        "slider": lambda: ((turned + 1) / 2 * any_of([1, 10, 100])).round(2),
        "steps": lambda: (5 + 4 * turned).round().astype(int),
    }
    way = any_of([*ways, "ours", "outcomes", "judges"])
    if way == "ours":  # A `diff` favours b by its own docs, but may still come from a slider.
        return {"diff": any_of([gap, 5 * gap, (gap + 1) / 2, (1 - gap) / 2]).round(2)}
    if way == "outcomes":
        marks = {"a_won": sign < 0, "b_won": sign > 0, "tie_won": sign == 0}
        return any_of([{n: 1 * v for n, v in marks.items()}, {"left_wins": (1 - sign) / 2}])
    if way == "judges":
        return dict.fromkeys(["rater1", "rater2", "rater3"], ways[any_of(["codes", "words"])]())
    return {any_of(HEADINGS): ways[way]()}


def random_study(seed, folder):
    """Writes a round robin in a random coding and layout. Returns it and the right order."""
    rng = np.random.default_rng(seed)
    truth = rng.permutation(IDS[rng.integers(len(IDS))][: rng.integers(3, 7)])
    ranks = np.array(list(itertools.combinations(range(len(truth)), 2)) * 2)
    ranks = rng.permutation(rng.permuted(ranks, axis=1))
    ranks[:2] = np.sort(ranks[0]), np.sort(ranks[1])[::-1]  # Each side wins at least once.
    gap = (ranks[:, 0] - ranks[:, 1]) / 5
    if rng.random() < 0.5:  # One more round, of ties, leaves the order as it is.
        ranks, gap = np.r_[ranks, ranks], np.r_[gap, 0 * gap]
    a, b = truth[ranks].T
    if rng.random() < 0.1:
        names = [("winner", "loser"), ("chosen", "rejected"), ("best", "other")][rng.integers(3)]
        columns = dict(zip(names, truth[np.sort(ranks[gap != 0])].T, strict=True))
    else:
        columns = dict(zip(SIDES[rng.integers(len(SIDES))], (a, b), strict=True))
        columns |= random_answers(rng, a, b, gap)
    table = pd.DataFrame(columns)
    if rng.random() < 0.3:
        table["seconds"] = rng.uniform(20, 90, len(table)).round(1)
    path = folder / f"{seed}{rng.choice(['.csv', '.tsv', '.jsonl', '.parquet'])}"
    write_table(table, path)
    return path, truth.tolist()


@pytest.mark.parametrize("seeds", np.arange(240).reshape(4, -1).tolist(), ids=min)
def test_no_order_is_wrong_and_every_refusal_offers_the_right_one(tmp_path, seeds):
    stops = 0
    for path, truth in (random_study(seed, tmp_path) for seed in seeds):
        try:
            assert order(read(path)) == truth, path
        except InputError as error:
            assert path.name in str(error)
            assert truth in [order(read(path, flags)) for flags in offered(error)], error
            stops += 1
    assert 0 < stops < len(seeds)


def written(file, **columns):
    table = pd.DataFrame(PAIRS, columns=["item_a", "item_b"]).assign(**columns)
    return file(table.to_csv(index=False))


@pytest.mark.parametrize("heading", ["label", "winner", "score"])
def test_zero_and_one_are_offered_in_both_directions(file, heading):
    path = written(file, **{heading: 1 * (np.array(GAPS) < 0)})
    assert sorted(orders_offered(path)) == sorted([ORDER, ORDER[::-1]])
    assert orders_offered(path, f"--col-diff {heading}")[1:] == orders_offered(path)


def test_each_of_three_codes_is_offered_as_the_tie_and_the_rows_shown_are_as_read(file):
    path = written(file, preference=[0 if abs(gap) == 1 else 1 + (gap > 0) for gap in GAPS])
    readings = re.findall(r"((?:  row .*\n)+)    (--.*)", refusal(path))
    assert len({tuple(read(path, flags).judgments.answer) for _, flags in readings}) == 6
    for meaning, flags in readings:
        answers = read(path, flags).judgments.answer
        assert meaning.count("row") == 3
        for row, first, verb, second in re.findall(r"row (\d+).*: (\w+) (\w+) \w+ (\w+)", meaning):
            pair, answer = PAIRS[int(row) - 2], answers[int(row) - 2]
            assert (verb == "ties") == (answer == 0)
            assert (first, second) == (pair[::-1] if answer > 0 else pair)


def test_a_slider_from_zero_is_not_taken_for_our_scale_except_in_our_own_sheet(file):
    slider = np.array(GAPS) / 10 + 0.5
    path = written(file, diff=slider)
    assert {"--scale 1", "--scale 0:1"} <= set(offered(refusal(path)))
    assert order(read(path, "--scale 0:1")) == ORDER
    assert read(written(file, diff=slider, at_random=True)).judgments.answer.min() > 0


@pytest.mark.parametrize(("mark", "codes"), [(-99, (-0.5, 0.5)), ("skip", "ab")])
def test_a_mark_of_no_answer_is_located_and_can_be_taken_as_a_blank(file, mark, codes):
    answers = [codes[gap > 0] for gap in GAPS]
    path = written(file, diff=[*answers[:3], mark, *answers[4:]])
    said = refusal(path)
    assert "t.csv, row 5" in said and str(mark) in said
    assert len(read(path, offered(said)[0]).judgments) == len(PAIRS) - 1


def test_a_mark_of_no_answer_is_no_rating(file):
    path = file("id,rating\ntin,5\nlead,3\niron,1\niron,99\n")
    assert "row 5" in refusal(path) and orders_offered(path) == [ORDER[:3]]


def test_items_that_are_called_a_and_b_are_asked_about(file):
    path = file("left,right,winner\nB,A,A\nB,A,A\nA,B,A\n")
    assert orders_offered(path) == [["A", "B"], ["B", "A"]]


@pytest.mark.parametrize("heading", ["a_lost", "left_not_chosen", "Q1", "choice_1"])
def test_a_name_must_say_who_won_for_its_ones_to_be_wins(file, heading):
    path = written(file, **{heading: 1 * (np.array(GAPS) > 0)})
    assert ORDER in orders_offered(path) and ORDER in orders_offered(path, f"--col-diff {heading}")


@pytest.mark.parametrize("names", [("annotator1", "annotator2"), ("ann", "bo")])
def test_a_column_for_each_judge(file, names):
    answers = ["AB"[gap > 0] for gap in GAPS]
    path = written(file, **{names[0]: answers, names[1]: [None, *answers[1:]]})
    pairs = read(path, "" if "1" in names[0] else offered(refusal(path))[-2])
    assert (order(pairs), pairs.judgments.judge_names) == (ORDER, names)
    assert np.bincount(pairs.judgments.judge).tolist() == [20, 19]


@pytest.mark.parametrize("spell", [json.dumps, repr], ids=["json", "python"])
def test_ratings_in_lists_go_with_their_raters(file, spell):
    table = pd.DataFrame({"id": ORDER[:3], "marks": [[9, 4], [3, 8], [7]]})
    table["rater_ids"] = list(map(spell, [["u", "v"], ["v", "u"], ["u"]]))
    path = file(table.to_csv(index=False))
    pairs = read(path, *offered(refusal(path)))
    assert order(pairs) == ORDER[:3] and pairs.judgments.count_given() == 5
    assert np.abs(pairs.judgments.answer).max() == pytest.approx(2 / 6)
    short = file(table.assign(marks=[[9, 4], [3], [7]]).to_csv(index=False))
    assert "t.csv, row 3" in refusal(short, "--col-rating marks")


@pytest.mark.parametrize(
    ("content", "header"),
    [
        ("100,101,0.5\n100,102,-1\n", "item_a,item_b,diff"),
        ("tin,lead,a\nlead,iron,a\niron,tin,b\ntin,iron,a\n", "item_a,item_b,diff"),
        ("e1,e2,e3,r1,r2,r3\np,q,r,1,2,3\nq,r,p,3,1,2\nr,p,q,2,3,1\n", "rank1,rank2"),
        ("Q1_1,Q1_2,Q1_3,Q2_1,Q2_2,Q2_3\n1,,2,,2,1\n", "item4,best,worst"),
    ],
    ids=["numbers", "words", "ranked sets", "a survey's sets"],
)
def test_a_file_in_no_known_layout_is_shown_one_and_offered_no_flag(file, content, header):
    said = refusal(file(content))
    assert header in said and not offered(said)
