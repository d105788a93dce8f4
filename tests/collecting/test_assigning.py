from collections import Counter

from confdiff_jax.collecting import assigning
from tests.collecting import made_up

PAIRS = "SELECT judge, item_a, item_b, at_random FROM tasks WHERE item_b IS NOT NULL ORDER BY id"


def test_a_judge_gets_every_pair_once_and_then_no_more(start, tmp_path):
    study = start(made_up.table(tmp_path / "few.csv", count=8))
    study.simulate("bo", 10)
    study.simulate("ann", 100)
    seen = [frozenset(row[1:3]) for row in study.rows(PAIRS) if row[0] == 1]
    assert len(seen) == len(set(seen)) == 8 * 7 // 2
    assert study.tasks("ann") == []


def test_judges_overlap_a_little_and_now_and_then_label_one_item(start, tmp_path):
    study = start(made_up.table(tmp_path / "many.csv", count=2_000))
    for name in ["ann", "bo"] * 8:
        study.simulate(name, 8)
    pairs = study.rows(PAIRS)
    repeats = Counter(Counter(frozenset(row[1:3]) for row in pairs).values())
    assert set(repeats) == {1, 2}
    assert 0.08 < repeats[2] / len(pairs) < 0.16
    assert 0.35 < sum(a < b for _, a, b, _ in pairs) / len(pairs) < 0.65
    singles = study.rows("SELECT item_a FROM tasks WHERE item_b IS NULL")
    assert len(singles) == len(set(singles)) == 16


def test_chosen_pairs_go_out_in_order_with_their_marks_and_then_random_ones_follow(study):
    study.tasks("bo")
    _, a, b, _ = study.rows(PAIRS)[0]
    with study.site.db.transaction() as db:
        assigning.replace_queue(db, [[b, a], [0, 1], [3, 2]], [False, False, True])
    study.simulate("ann", 1)
    first, second, third = study.rows(PAIRS)[2:]
    assert (first, second) == ((1, 0, 1, False), (1, 3, 2, True))
    assert third[3] and study.rows("SELECT * FROM queue") == []


def test_a_skipped_pair_does_not_come_back(start, tmp_path):
    study = start(made_up.table(tmp_path / "two.csv", count=2))
    (task,) = study.tasks("ann")
    reply = study.send("ann", task, None).json
    assert (reply["tasks"], reply["answered"]) == ([], 0)
