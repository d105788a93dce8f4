"""Leaderboards: systems on prompts, controls, categories, Elo, and what is said of them."""

import io
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtr
from sklearn.linear_model import LogisticRegression

from confdiff_jax import InputError, rank
from confdiff_jax.analysis.fitting import choosing
from confdiff_jax.analysis.fitting.board import neighbours
from confdiff_jax.analysis.fitting.board.choosing import Outputs
from confdiff_jax.judgments import Judgments

MT_BENCH = Path(os.environ.get("CONFDIFF_DATA_DIR", "absent"), "people", "mt_bench")
NAMES = np.array(["north", "east", "south", "west"])


def battles(quality, count, seed=0, more=0.0):
    """Returns the prompts, systems and picks of votes on `(prompts, systems)` of quality."""
    rng, (prompts, systems) = np.random.default_rng(seed), quality.shape
    prompt, first = np.arange(count) % prompts, rng.integers(systems, size=count)
    rows = np.c_[first, (first + rng.integers(1, systems, count)) % systems]
    gaps = np.diff((quality + more)[prompt[:, None], rows])[:, 0]
    return prompt, rows, np.where(rng.random(count) < expit(gaps), 1, -1)


def qualities(truth, prompts, spread, seed=0):
    return truth + np.random.default_rng([seed, 1]).normal(0, spread, (prompts, len(truth)))


def write(prompt, rows, c, **columns):
    table = {"prompt": [f"Task {n}" for n in prompt], "model_a": NAMES[rows[:, 0]]}
    table |= {"model_b": NAMES[rows[:, 1]], "winner": np.where(c > 0, "model_b", "model_a")}
    pd.DataFrame(table | columns).to_csv("votes.csv", index=False)


def ranked(confdiff, flags=""):
    return json.loads(confdiff(f"rank votes.csv --json {flags}").stdout)


def order(found):
    return [each["id"] for each in found["board"]["systems"]]


def test_the_error_is_that_of_a_mean_over_prompts():
    prompt, rows, c = battles(qualities(np.zeros(2), 40, 0.7), 1_600)
    wins = pd.Series((1 + c * (2 * rows[:, 1] - 1)) / 2).groupby(prompt).mean()
    by_prompts = wins.sem() / (wins.mean() * (1 - wins.mean()))
    assert 0.95 < 2 * rank(rows, c, within=prompt).items.se[0] / by_prompts < 1.3
    assert 2 * rank(rows, c).items.se[0] / by_prompts < 0.5


def test_an_erratic_system_gets_the_widest_interval():
    quality = qualities(np.zeros(4), 60, 1) * [0.3, 0.3, 0.3, 1.5]
    prompt, rows, c = battles(quality, 2_400)
    errors = rank(rows, c, within=prompt).items.se
    assert errors[3] > 1.2 * errors[:3].max()


def test_many_votes_on_few_prompts_do_not_settle_a_board(confdiff):
    write(*battles(np.c_[[2, 2, 1.5, 1, -1.5, -1], np.zeros(6)], 240))
    found = ranked(confdiff)
    (pair,) = found["board"]["neighbours"]
    assert (found["action"], found["learned"]) == ("add items", False)
    assert pair["need"]["lacking"] == "prompts" and pair["need"]["votes"] is None
    assert {(s["best_place"], s["worst_place"]) for s in found["board"]["systems"]} == {(1, 2)}
    pooled = ranked(confdiff, "--ignore prompt")
    assert pooled["action"] == "stop" and pooled["board"] is None


def test_a_column_of_any_name_can_hold_the_prompts(confdiff):
    write(*battles(qualities(np.arange(3.0), 8, 1), 200))
    usual = ranked(confdiff)["items"]
    for name in ("case", "question"):
        pd.read_csv("votes.csv").set_axis([name, "model_a", "model_b", "winner"], axis=1).to_csv(
            "votes.csv", index=False
        )
        assert ranked(confdiff, f"--within {name}")["items"] == usual
    assert (
        "--within"
        in confdiff("rank votes.csv --within question --where question='Task 0'", 2).stderr
    )
    assert "'nothing'" in confdiff("rank votes.csv --within nothing", code=2).stderr


def test_items_that_each_answer_one_prompt_rank_as_without_it(confdiff):
    prompt, rows, c = battles(qualities(np.zeros(3), 5, 1), 100)
    table = pd.DataFrame(3 * prompt[:, None] + rows, columns=["item_a", "item_b"]).assign(diff=c)
    table.assign(prompt=prompt).to_csv("votes.csv", index=False)
    assert ranked(confdiff)["items"] == ranked(confdiff, "--ignore prompt")["items"]


def test_by_system_is_the_same_board_seen_from_the_outputs(confdiff):
    prompt, rows, c = battles(qualities(np.arange(4) / 2, 20, 0.8), 500)
    write(prompt, rows, c, judge=np.arange(500) % 7)
    confdiff("rank votes.csv --out direct.csv")
    outputs = {"id": range(80), "prompt": np.arange(80) // 4, "author": np.tile(NAMES, 20)}
    pd.DataFrame(outputs).to_csv("outputs.csv", index=False)
    votes = pd.DataFrame(4 * prompt[:, None] + rows, columns=["item_a", "item_b"])
    votes.assign(diff=c, judge=np.arange(500) % 7).to_csv("votes.csv", index=False)
    found = ranked(confdiff, "--items outputs.csv --by author --board board.csv")
    pd.testing.assert_frame_equal(pd.read_csv("board.csv"), pd.read_csv("direct.csv"), atol=0.01)
    assert len(found["items"]) == 80 and len(found["by"]["gaps"]) == 6
    flags = "--items outputs.csv --by prompt --elo"
    assert "'prompt'" in confdiff(f"rank votes.csv {flags}", code=2).stderr
    pd.DataFrame(outputs).replace("west", None).to_csv("outputs.csv", index=False)
    assert order(ranked(confdiff, "--items outputs.csv --by author")) == ["south", "east", "north"]
    assert "--board" in confdiff("rank votes.csv --board other.csv", code=2).stderr


@pytest.fixture
def padded(confdiff):
    """The judges like length, and the worst of the systems writes the most."""
    rng = np.random.default_rng(0)
    words = np.rint(np.exp(3 + np.array([0, 0.2, 1.2]) + rng.normal(0, 0.5, (150, 3)))).astype(int)
    quality = qualities(np.array([1, 0.5, 0]), 150, 0.3)
    prompt, rows, c = battles(quality, 1_200, more=1.5 * np.log(words))
    texts = [["word " * n for n in side] for side in words[prompt[:, None], rows].T]
    write(prompt, rows, c, response_a=texts[0], response_b=texts[1])
    return words[prompt[:, None], rows]


def test_length_is_checked_unasked_and_taken_out_when_asked(padded, confdiff):
    plain, controlled = ranked(confdiff), ranked(confdiff, "--control length")
    assert order(plain)[0] == "south" and order(controlled) == ["north", "east", "south"]
    for found, is_applied in ((plain, False), (controlled, True)):
        (check,) = found["board"]["control_checks"]
        (liking,) = check["likings"]
        truth = expit(1.5 * np.median(np.abs(np.diff(np.log(padded)))))
        assert liking["win_rate"]["value"] == pytest.approx(truth, abs=0.05)
        assert {"south", "north"} <= {move["name"] for move in check["moves"]}
        assert check["is_applied"] == is_applied
    assert ranked(confdiff, "--control style")["items"] == controlled["items"]


def test_a_control_can_be_a_column_for_each_side_or_their_difference(padded, confdiff):
    votes = pd.read_csv("votes.csv").drop(columns=["response_a", "response_b"])
    votes.assign(size_a=padded[:, 0], size_b=padded[:, 1]).to_csv("votes.csv", index=False)
    of_sides = pd.DataFrame(ranked(confdiff, "--control size")["items"])
    assert "texts" in confdiff("rank votes.csv --control length", code=2).stderr
    assert "'cost'" in confdiff("rank votes.csv --control cost", code=2).stderr
    votes.assign(size=np.diff(padded)[:, 0]).to_csv("votes.csv", index=False)
    of_pairs = pd.DataFrame(ranked(confdiff, "--control size")["items"])
    pd.testing.assert_frame_equal(of_sides, of_pairs, atol=0.01)
    votes.assign(length=1_000 * np.diff(padded)[:, 0]).to_csv("votes.csv", index=False)
    assert "higher in 'length'" in confdiff("rank votes.csv --control length").stderr
    votes.assign(size=padded[:, 0]).to_csv("votes.csv", index=False)
    assert "size_a" in confdiff("rank votes.csv --control size", code=2).stderr
    votes.assign(size=[None, *np.diff(padded)[1:, 0]]).to_csv("votes.csv", index=False)
    assert "row 2" in confdiff("rank votes.csv --control size", code=2).stderr


def test_style_takes_out_a_liking_for_bold(confdiff):
    bold = np.random.default_rng(0).poisson([0.5, 4], (200, 2)).clip(0, 9)
    prompt, rows, c = battles(qualities(np.array([0.6, 0]), 200, 0.2), 1_000, more=np.log1p(bold))
    texts = [
        [
            "**word** " * n + "a plainer" * (9 - n) + "." * (p % 3) * n
            for p, n in zip(prompt, side, strict=True)
        ]
        for side in bold[prompt[:, None], rows].T
    ]
    write(prompt, rows, c, response_a=texts[0], response_b=texts[1])
    found = ranked(confdiff, "--control style")
    assert order(ranked(confdiff)) == ["east", "north"] == order(found)[::-1]
    likings = found["board"]["control_checks"][0]["likings"]
    assert [each["name"] for each in likings] == ["length", "bold"]
    votes = pd.read_csv("votes.csv")
    for side in "ab":
        votes[f"conversation_{side}"] = [
            [{"role": "user", "content": "# Hi"}, {"role": "assistant", "content": text.strip()}]
            for text in votes.pop(f"response_{side}")
        ]
    votes.to_json("votes.jsonl", orient="records", lines=True)
    of_chats = json.loads(confdiff("rank votes.jsonl --control style --json").stdout)
    assert of_chats["items"] == found["items"]


def test_controls_agree_with_logistic_regression():
    rng = np.random.default_rng(0)
    _, rows, _ = battles(np.zeros((1, 4)), 6_000)
    design = np.diff(np.eye(4)[rows], axis=1)[:, 0]
    longer = design @ [1, 0, -1, 0] + rng.normal(size=6_000)
    c = np.where(rng.random(6_000) < expit(design @ [0, 0.5, 1, 1.5] + 0.8 * longer), 1, -1)
    *scores, slope = LogisticRegression(C=100).fit(np.c_[design, longer], c).coef_[0]
    ranking = rank(rows, c, controls={"size": longer})
    np.testing.assert_allclose(ranking.items.score, scores - np.mean(scores), atol=0.03)
    (liking,) = ranking.board()["control_checks"][0]["likings"]
    expected = expit(slope * np.median(np.abs(longer)))
    assert liking["win_rate"]["value"] == pytest.approx(expected, abs=0.01)


def test_two_votes_do_not_show_a_liking():
    _, rows, c = battles(np.zeros((1, 3)), 600)
    rare = np.where(np.arange(600) < 2, c, 0)
    (check,) = rank(rows, c, controls={"emoji": rare}).board()["control_checks"]
    assert check["likings"][0]["win_rate"]["low"] < 0.5


@pytest.mark.parametrize("sizes", [[1, 2, 5], [3, 3, 3]])
def test_a_control_that_the_systems_fix_is_refused(sizes):
    _, rows, c = battles(np.zeros((1, 3)), 60)
    with pytest.raises(InputError, match="'size'"):
        rank(rows, c, controls={"size": np.diff(np.array(sizes)[rows])[:, 0]})


@pytest.mark.parametrize("name", ["within", "split"])
@pytest.mark.parametrize("values", [["p"], ["p", None]])
def test_prompts_and_categories_need_a_value_for_each_answer(name, values):
    with pytest.raises(InputError, match=name):
        rank([[0, 1], [1, 0]], [1, 1], **{name: values})


def test_one_prompt_is_not_taken_to_speak_for_others():
    with pytest.raises(InputError, match="within"):
        rank([[0, 1], [1, 0]], [1, -1], within=["p", "p"])


def test_a_category_departs_from_the_whole_as_far_as_its_votes_show(confdiff):
    category = np.repeat(["chat", "maths", "code", "rare"], [40, 40, 40, 1])
    quality = qualities(np.array([1.0, 0, -1]), 121, 0.3)
    quality[category == "code", 2] += 3
    quality[-1] = 0
    prompt, rows, c = battles(quality, 726)
    write(prompt, rows, c, kind=category[prompt])
    table = pd.read_csv(io.StringIO(confdiff("rank votes.csv --split kind").stdout))
    best = table.groupby("category").id.first()
    assert best[["(all)", "chat", "code"]].tolist() == ["north", "north", "south"]
    errors = table.groupby("category").se.mean()
    assert errors["(all)"] < errors["chat"] < errors["rare"] < 1
    assert table[:3].score.tolist() == [
        each["score"] for each in ranked(confdiff, "--ignore kind")["items"]
    ]
    write(prompt, rows, c, kind_a=category[prompt], kind_b="chat")
    assert "--by kind" in confdiff("rank votes.csv --split kind", code=2).stderr


@pytest.mark.parametrize("steps", [None, 3, 1_000])
def test_elo_and_win_rates_are_of_wins_whatever_the_answers(steps):
    rng = np.random.default_rng(0)
    prompt, rows, _ = battles(np.zeros((300, 2)), 1_500)
    gaps = np.diff(qualities(np.array([0, 1.0]), 300, 0.5)[prompt[:, None], rows])[:, 0]
    seen = np.clip((gaps + rng.normal(0, 1.5, 1_500)) / 6, -1, 1)
    c = np.rint(steps * seen) / steps if steps else np.sign(seen)
    won = np.mean(1 + np.sign(c) * (2 * rows[:, 1] - 1)) / 2
    ranking = rank(rows, c, within=prompt, elo=True)
    behind, ahead = ranking.items.score
    assert behind + ahead == pytest.approx(2_000)
    assert 1 / (1 + 10 ** ((behind - ahead) / 400)) == pytest.approx(won, abs=0.02)
    board = rank(rows, c, within=prompt).board(names=["old", "new"])
    assert board["systems"][0]["id"] == "new"
    assert board["win_rates"][0][1] == pytest.approx(won, abs=0.02)


@pytest.mark.parametrize("z", [0.0, 1.0, 1.9])
def test_the_variance_to_leave_gives_the_promised_chance(z):
    rng, left = np.random.default_rng(0), neighbours._variance_to_leave(z)
    new_variance = left / (1 - left)
    seen = rng.normal(z, 1, 100_000) + rng.normal(0, new_variance**0.5, 100_000)
    estimate = left * (z + seen / new_variance)
    assert np.mean(ndtr(abs(estimate) / left**0.5) > 0.975) == pytest.approx(0.8, abs=0.01)


def test_votes_are_lacking_where_prompts_hardly_matter():
    prompt, rows, _ = battles(np.zeros((100, 2)), 400)
    turn = np.arange(400) // 100
    is_second_ahead = (turn < 2) | ((turn == 2) & (prompt < 21))
    c = np.where(is_second_ahead, 1, -1) * (2 * rows[:, 1] - 1)
    (pair,) = rank(rows, c, within=prompt).board()["neighbours"]
    need = pair["need"]
    assert need["lacking"] == "votes" and need["votes"] > 4 * need["prompts"]


@pytest.mark.filterwarnings("ignore::confdiff_jax._support.errors.ConfDiffWarning")
def test_a_model_judge_narrows_the_intervals_and_its_bias_stays_out():
    truth, errors = np.array([0, 0.3, 0.6, 0.9]), []
    for seed in range(6):
        quality = qualities(truth, 400, 1.5, seed)
        people = battles(quality[:60], 360, seed)
        model = battles(2 * quality, 4_000, seed + 9, more=np.array([4, 0, 0, 0]))
        prompt, rows, c = map(np.concatenate, zip(people, model, strict=True))
        judges = ["ann"] * 360 + ["model"] * 4_000
        both = rank(rows, c, judges=judges, within=prompt, model_judges=["model"])
        alone = rank(*people[1:], within=people[0]).items
        assert both.items.se.mean() < 0.95 * alone.se.mean()
        errors.append(both.items.score - alone.score)
    assert np.abs(np.mean(errors, axis=0)).max() < 0.12
    without = pd.DataFrame(both.board()["without_model_judges"])
    np.testing.assert_allclose(without.score, alone.score.sort_values(ascending=False), atol=0.01)


def test_a_model_judge_that_always_agrees_does_not_blur_a_clear_lead():
    rows, prompts = np.tile([[0, 1], [1, 0]], (16, 1)), np.arange(32) % 16
    c, judges = 2 * rows[:, 1] - 1, ["ann"] * 16 + ["model"] * 16
    both = rank(rows, c, judges=judges, within=prompts, model_judges=["model"]).items
    alone = rank(rows[:16], c[:16], within=prompts[:16]).items
    assert both.low[1] > 0 and both.se[1] < 1.1 * alone.se[1]


def test_chosen_pairs_go_to_close_systems_on_new_prompts():
    system, prompt = np.tile(np.arange(4), 200), np.repeat(np.arange(200), 4)
    asked, rows, c = battles(qualities(np.array([-3, 0, 0, 3.0]), 50, 0.5), 150)
    answers = Judgments.of(4 * asked[:, None] + rows, c)
    offered = choosing.pairs_within(prompt, np.random.default_rng(0))
    rows, at_random = choosing.choose(
        np.empty((800, 0)), 50, answers, 0, candidates=offered, outputs=Outputs(system, prompt)
    )
    chosen = rows[~at_random]
    assert np.isin(system[chosen], [1, 2]).all(axis=1).mean() > 0.5
    assert prompt[chosen].min() >= 50 and len(np.unique(prompt[chosen])) == len(chosen)


def test_systems_that_never_met_are_not_compared(confdiff):
    prompt, rows, c = battles(qualities(np.array([0, 1.0]), 30, 0.3), 240)
    write(prompt, rows + 2 * (np.arange(240) >= 120)[:, None], c)
    found = ranked(confdiff, "--report board.html")
    board = found["board"]
    assert found["action"] == "continue"
    assert [each["place"] for each in board["systems"]] == [1, 2, 1, 2]
    assert board["win_rates"][0][1] > 0.5 and board["win_rates"][0][2] is None


def test_the_smallest_board_has_a_report_in_which_names_stay_text(confdiff):
    Path("votes.csv").write_text(
        "prompt,model_a,model_b,winner,kind\np,<b>x,y,a,<i>\nq,y,<b>x,a,<i>\n"
    )
    found = ranked(confdiff, "--report board.html --split kind --elo")
    page = Path("board.html").read_text()
    assert (
        found["action"] != "stop" and "&lt;b&gt;x" in page and not ("<b>x" in page or "<i>" in page)
    )


@pytest.mark.skipif(not MT_BENCH.is_dir(), reason="set CONFDIFF_DATA_DIR to use mt_bench")
def test_mt_bench_gives_its_published_order_with_no_flag_for_the_board(confdiff):
    files = f"{MT_BENCH}/judgments.parquet {MT_BENCH}/model_judgments.parquet"
    flags = f"--items {MT_BENCH}/items.parquet --model-judge gpt4_pair --json --report board.html"
    found = json.loads(confdiff(f"rank {files} {flags}").stdout)
    published = [
        "gpt-4",
        "claude-v1",
        "gpt-3.5-turbo",
        "vicuna-13b-v1.2",
        "alpaca-13b",
        "llama-13b",
    ]
    assert order(found) == published and found["board"]["prompts"] == 160
    (check,) = found["model_judge_checks"]
    assert check["first_share"] == pytest.approx(check["first_share_by_people"], abs=0.1)
    page = Path("board.html").read_text()
    assert all(title in page for title in ("Win rates", "length mattered", "From people alone"))
