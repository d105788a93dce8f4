"""Other tools' exports of one round robin, whose right ranking is known."""

import io
import itertools
import json
import re
from pathlib import Path

import pandas as pd
import pytest

import confdiff_jax
from confdiff_jax.analysis.tables import tools
from confdiff_jax.cli import main
from tests.tables import offers

ORDER = ["tin", "lead", "iron", "zinc"]  # The best first.
PAIRS = list(itertools.permutations(ORDER, 2))
A_WINS = [ORDER.index(a) < ORDER.index(b) for a, b in PAIRS]
QUALTRICS = {"StartDate": "2025-01-01", "Status": "IP Address", "ResponseId": "R_1"}


def rows(make):
    return [make(a, b, a_wins) for (a, b), a_wins in zip(PAIRS, A_WINS, strict=True)]


def verdict(a_wins):
    return {"selected": "left" if a_wins else "right"}


def turk(a, b, **more):
    return {"HITId": "H", "WorkerId": "W", "Input.item_a": a, "Input.item_b": b, **more}


def task(a, b, a_wins):
    def annotation(by, a_wins, **more):
        return {
            "completed_by": by,
            "result": [{"from_name": "pw", "value": verdict(a_wins)}],
            **more,
        }

    cancelled = [annotation(by, not a_wins, was_cancelled=True) for by in (3, 4, 5)]
    return {
        "id": 1,
        "data": {"text1": a, "text2": b},
        "annotations": [annotation(1, a_wins), annotation(2, a_wins), *cancelled],
    }


def argilla(a, b, a_wins):
    right, wrong = ("response_1", "response_2")[:: 1 if a_wins else -1]
    answers = {
        "": [right, wrong, wrong],
        ".users": list("uvw"),
        ".status": ["submitted", "draft", "discarded"],
    }
    return {"response_1": a, "response_2": b} | {
        f"best.responses{end}": v for end, v in answers.items()
    }


def jspsych(a, b, response):
    return {
        "trial_type": "t",
        "trial_index": 1,
        "subject_id": "s",
        "left": a,
        "right": b,
        "response": response,
    }


READ_AT_ONCE = {
    "rejected.csv": rows(
        lambda a, b, w: turk(a, b, AssignmentStatus="Approved", **{"Answer.diff": 1 - 2 * w})
    )
    + 2
    * rows(lambda a, b, w: turk(a, b, AssignmentStatus="Rejected", **{"Answer.diff": 2 * w - 1})),
    "preview.csv": rows(lambda a, b, w: QUALTRICS | {"item_a": a, "item_b": b, "Q1": "AB"[not w]})
    + 2
    * rows(
        lambda a, b, w: (
            QUALTRICS | {"Status": "Survey Preview", "item_a": a, "item_b": b, "Q1": "AB"[w]}
        )
    ),
    "own-label.csv": rows(
        lambda a, b, w: {"label": 1 * w, "pw": json.dumps([verdict(w)]), "text1": a, "text2": b}
    ),
    "from-zero.jsonl": rows(
        lambda a, b, w: {"response_0": a, "response_1": b, "winner": f"response_{1 - w}"}
    ),
    "instructions.csv": [jspsych(None, None, 0), *rows(lambda a, b, w: jspsych(a, b, 1 - w))],
    "full.json": [
        *rows(task),
        {"id": 2, "data": {"text1": "tin", "text2": "zinc"}, "annotations": []},
    ],
    "argilla.jsonl": rows(argilla),
    "nested.json": rows(
        lambda a, b, w: {
            "fields": {"item_a": a, "item_b": b},
            "responses": {
                "best": [
                    {"value": "AB"[not w], "user_id": "u"},
                    *({"value": "AB"[w], "user_id": n, "status": "draft"} for n in "vw"),
                ]
            },
        }
    ),
    "slider.csv": rows(
        lambda a, b, w: {"user_id": "u", "a": a, "b": b, "best.scale_value": 2 - 4 * w}
    ),
    "strength.jsonl": rows(
        lambda a, b, w: {"response_1": a, "response_2": b, "preference_strength": 3 - 6 * w}
    ),
    "own-maximum.csv": rows(
        lambda a, b, w: {"video_a": a, "video_b": b, "score": 5 - 10 * w, "score_max": 10}
    ),
    "not-chosen.csv": rows(
        lambda a, b, w: {"chosen": a if w else b, "notChosen": b if w else a, "person_chosen": 1}
    ),
    "totals.csv": [
        *rows(lambda a, b, w: {"a": a, "b": b, "diff": 1 - 2 * w}),
        {"a": "Total", "diff": 0},
    ],
}
# Each stops. Of the flags that it then gives, those at these places are right.
ASKED_ABOUT = {
    "chosen-fields.csv": (
        [0],
        rows(lambda a, b, w: {"chosen": a, "pw": json.dumps([verdict(w)]), "rejected": b}),
    ),
    "diff-and-winner.csv": (
        [1],
        rows(lambda a, b, w: {"a": a, "b": b, "diff": w - 0.5, "winner": a if w else b}),
    ),
    "two-questions.csv": (
        [1],
        rows(
            lambda a, b, w: turk(
                a,
                b,
                **{f"Answer.{q}_choice.left": w == (q == "harder") for q in ("softer", "harder")},
            )
        ),
    ),
    "two-verdicts.csv": (
        [1],
        rows(
            lambda a, b, w: {
                "a": a,
                "b": b,
                "p": json.dumps(verdict(not w)),
                "q": json.dumps(verdict(w)),
            }
        ),
    ),
    "keys.csv": ([1], rows(lambda a, b, w: jspsych(a, b, "z" if w else "m"))),
    "words.csv": (
        [0, 1],  # As grades, and as picks.
        rows(lambda a, b, w: {"a": a, "b": b, "diff": "A much more" if w else "B more"}),
    ),
}


def write(name, records):
    table = pd.DataFrame(records, dtype=object)
    if name.endswith(".csv"):
        table.to_csv(name, index=False)
    else:
        table.to_json(name, orient="records", lines=name.endswith("l"))
    return name


def order(result):
    return pd.read_csv(io.StringIO(result.stdout)).id.tolist()


@pytest.mark.parametrize("name", READ_AT_ONCE)
def test_an_export_is_read_right_with_no_flag(confdiff, name):
    assert order(confdiff(f"rank {write(name, READ_AT_ONCE[name])}")) == ORDER


@pytest.mark.parametrize("name", ASKED_ABOUT)
def test_every_flag_that_is_offered_works_when_pasted(confdiff, name):
    right, records = ASKED_ABOUT[name]
    said = confdiff(f"rank {write(name, records)}", code=2).stderr
    offered = offers.offered(said)
    orders = [order(confdiff(f"rank {name} {flags}")) for flags in offered]
    assert [n for n, each in enumerate(orders) if each == ORDER] == right


def test_the_reader_mentions_no_flag_that_fit_or_rank_lacks():
    source = "".join(
        path.read_text()
        for path in Path(confdiff_jax.__file__).parent.glob("analysis/tables/**/*.py")
    )
    mentioned = set(re.findall(r"(?<![\w-])--[a-z][a-z-]*[a-z](?![\w-])", source))
    for command, not_its in (("fit", {"--within", "--split"}), ("rank", set())):
        flags = {flag for each in main.commands[command].params for flag in each.opts}
        assert mentioned - flags == not_its  # Those two are mentioned only to a ranking.


def test_a_new_tool_is_one_entry_and_its_judge_outranks_a_likely_name(confdiff, monkeypatch):
    duel = tools.Tool(
        "Duel",
        marks=("duelref",),
        judge="player",
        answers="pick",
        not_answers=(("state", "void"),),
        lists="votes",
        unnest=lambda row: row["Votes"],
    )
    monkeypatch.setattr(tools, "TOOLS", (duel,))

    def votes(a_wins):
        counted = [{"Player": name, "Pick": "AB"[not a_wins], "State": "OK"} for name in "uv"]
        return counted + 3 * [{"Player": "w", "Pick": "AB"[a_wins], "State": "Void"}]

    export = rows(
        lambda a, b, w: {"DuelRef": 1, "reviewer": "x", "a": a, "b": b, "Votes": votes(w)}
    )
    Path("duel.json").write_text(json.dumps(export))
    found = json.loads(confdiff("rank duel.json --json").stdout)
    assert [item["id"] for item in found["items"]] == ORDER
    assert [judge["judge"] for judge in found["judges"]] == ["u", "v"]


def test_grouping_by_what_is_not_a_property_of_an_item_is_refused(confdiff):
    answers = pd.DataFrame(rows(lambda a, b, w: {"a": a, "b": b, "diff": 1 - 2 * w}))
    answers.assign(room=["x", "y"] * 6).to_csv("pairs.csv", index=False)
    assert re.search("--by.*'room'.*--where", confdiff("rank pairs.csv --by room", code=2).stderr)


def test_judges_come_out_of_lists_and_rejected_work_can_be_asked_for(confdiff):
    def judges(line):
        return {
            each["judge"]: each["answers"]
            for each in json.loads(confdiff(f"rank {line} --json").stdout)["judges"]
        }

    assert judges(write("full.json", READ_AT_ONCE["full.json"])) == {"1": 12, "2": 12}
    assert judges(write("a.jsonl", READ_AT_ONCE["argilla.jsonl"])) == {"u": 12}
    assert judges(write("i.csv", READ_AT_ONCE["instructions.csv"])) == {"s": 12}
    assert judges(
        f"{write('r.csv', READ_AT_ONCE['rejected.csv'])} --where AssignmentStatus=Rejected"
    ) == {"W": 24}


@pytest.mark.parametrize(
    "flags",
    [
        "--col-diff label_1",
        "--col-diff label_0",
        "--col-a x_0_id --col-b x_1_id --col-diff label_1",
    ],
)
def test_a_column_of_0_and_1_for_each_side_counts_from_zero(confdiff, flags):
    records = rows(lambda a, b, w: {"x_0_id": a, "x_1_id": b, "label_0": 1 * w, "label_1": 1 - w})
    assert order(confdiff(f"rank {write('t.csv', records)} {flags}")) == ORDER


def test_no_tool_s_names_occur_outside_its_entry():
    own = "workerid|hitid|importid|response_?id|was_cancelled|notchosen|score_max|_strength|trial_t"
    paths = Path(tools.__file__).parent.rglob("*.py")
    assert [p.name for p in paths if re.search(own, p.read_text("utf-8").lower())] == ["tools.py"]


def test_the_items_that_were_shown_are_joined_by_a_shared_column(confdiff):
    tasks = [{"instance_id": f"t{n}", "item_a": a, "item_b": b} for n, (a, b) in enumerate(PAIRS)]
    export = [
        {"instance_id": f"t{n}", "user_id": "u", "best.scale_value": 2 - 4 * a_wins}
        for n, a_wins in enumerate(A_WINS)
    ]
    line = f"rank {write('export.csv', export)} --shown {write('tasks.jsonl', tasks[::-1])}"
    assert order(confdiff(line)) == ORDER
    write("tasks.jsonl", tasks[1:])
    assert "export.csv, row 2" in confdiff(line, code=2).stderr


def test_columns_with_one_title_are_taken_in_order(file):
    answers = ",".join(f"Option {2 - a_wins}" for a_wins in A_WINS)
    path = file(f"Timestamp{',Which is harder?' * len(PAIRS)}\nnow,{answers}\n")
    rows = [f"Q{number},{a},{b}\n" for number, (a, b) in enumerate(PAIRS, 1)]
    shown = file("column,item_a,item_b\n" + "".join(rows[::-1]), "shown.csv")
    assert offers.order(offers.read(path, f"--shown {shown}")) == ORDER


def test_a_survey_s_code_for_an_unanswered_question_is_named(file):
    codes = {f"Q{number}": 2 - a_wins for number, a_wins in enumerate(A_WINS, 1)}
    path = file(
        pd.DataFrame([QUALTRICS | codes, QUALTRICS | codes | {"Q4": -99}]).to_csv(index=False)
    )
    shown = pd.DataFrame(PAIRS, columns=["item_a", "item_b"]).assign(column=list(codes))
    flag = f"--shown {file(shown.to_csv(index=False), 'shown.csv')}"
    assert "t.csv, row 3, column 'Q4': -99" in offers.refusal(path, flag)
    assert offers.orders_offered(path, flag) == [ORDER]


@pytest.mark.parametrize(
    ("start", "heading"), [(QUALTRICS, "{}_Q1"), ({"Timestamp": "now"}, "Which is harder? ({})")]
)
def test_a_column_for_each_pair_is_read_with_a_table_of_what_each_showed(confdiff, start, heading):
    names = [heading.format(number) for number in range(1, len(PAIRS) + 1)]
    answers = dict(zip(names, rows(lambda a, b, w: a if w else b), strict=True))
    write("wide.csv", [start | answers | {names[n]: None} for n in range(3)])
    assert "--shown FILE" in confdiff("rank wide.csv", code=2).stderr
    shown = pd.DataFrame(PAIRS, columns=["item_a", "item_b"]).assign(column=names)
    shown[::-1].to_csv("shown.csv", index=False)
    found = json.loads(confdiff("rank wide.csv --shown shown.csv --json").stdout)
    assert [each["id"] for each in found["items"]] == ORDER
    assert [each["answers"] for each in found["judges"]] == (
        [33] if start is QUALTRICS else [11] * 3
    )
    shown.replace(names[4], "Q99").to_csv("shown.csv", index=False)
    assert "shown.csv, row 6" in confdiff("rank wide.csv --shown shown.csv", code=2).stderr


@pytest.mark.parametrize("other", ["TIN can", "tin\xa0can", "tin can."])
def test_ids_that_nearly_match_stop_unless_something_shows_two_items(confdiff, other):
    records = [{"a": name, "b": "zinc", "winner": "a"} for name in ("tin can", other)]
    said = confdiff(f"rank {write('t.csv', records)}", code=2).stderr
    assert "t.csv, row 3" in said and repr(other) in said and "'tin can'" in said
    write("items.csv", [{"id": name} for name in ("tin can", other, "zinc")])
    assert len(order(confdiff("rank t.csv --items items.csv"))) == 3
    write("t.csv", [record | {"x_a": n, "x_b": 5} for n, record in enumerate(records)])
    assert len(order(confdiff("rank t.csv"))) == 3


@pytest.mark.parametrize("before", ["", "Here is the table:\n\n"])
def test_a_markdown_fence_is_named(confdiff, before):
    Path("t.csv").write_text(f"{before}```csv\na,b,winner\nx,y,a\ny,z,a\nx,z,a\n```\n")
    assert "Markdown fence" in confdiff("rank t.csv", code=2).stderr
