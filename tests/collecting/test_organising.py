import pytest

from confdiff_jax.analysis.fitting.assessment.findings import Findings
from confdiff_jax.collecting import overview
from confdiff_jax.collecting.assessments import Assessment
from confdiff_jax.metrics import Estimate


def share(value, margin=0.03):
    return Estimate(value, value - margin, value + margin)


def measured(pairs, agreement):
    found = Findings(
        purpose="classifier", answers=pairs, items=9, learned=True, agreement=agreement
    )
    return Assessment(found=found, is_saved=False, agreements={}, flags={})


def test_the_chart_has_one_point_for_each_number_of_pairs_within_its_frame():
    history = [
        measured(pairs, agreement)
        for pairs, agreement in [
            (30, None),
            (50, share(0.4, 0.3)),
            (90, share(0.5)),
            (90, share(1, 0)),
        ]
    ]
    drawn = overview.chart_of(history)
    points = [(drawn.x(n), drawn.y(each.value), drawn.y(each.low)) for n, each in drawn.points]
    assert points == [(50, 100, 100), (90, 0, 0)]
    assert overview.chart_of(history[:1]) is None


def test_each_judge_s_counts_pace_and_habits_are_shown(study):
    study.simulate("ann", 32, seconds=0.4)
    study.simulate("bo", 3, seconds=7)
    for _ in range(8):
        study.send("bo", study.tasks("bo")[0], None)
    ann, bo = overview.of_judges(study.folder, None).itertuples()
    assert (ann.pairs, ann.labels, ann.pace, ann.remarks) == (28, 4, 0.4, ["answers very fast"])
    assert (bo.pairs, bo.skipped, bo.pace, bo.remarks) == (3, 8, 7, ["skips a lot"])
    assert all(words in study.page() for words in (">31<", "7.0 s", "skips a lot", "Measuring"))


def test_a_closed_link_stays_closed_and_its_answers_stay(study):
    study.simulate("ann", 3)
    old = study.link("ann")
    study.client.post(study.organiser, data={"close": 1})
    assert study.client.post(f"{old}next").status_code == 404
    study.client.post(study.organiser, data={"renew": 1})
    assert study.client.get(old).status_code == 404
    assert study.client.post(f"{study.link('ann')}next").json["answered"] == 3


@pytest.mark.parametrize(
    ("name", "refusal"),
    [
        (" ANN ", "already is a judge"),
        ("", "1 to 40"),
        ("Organiser", "mixed up"),
        ("x" * 41, "1 to 40"),
        ("a\x1b", "1 to 40"),
    ],
)
def test_a_bad_name_is_refused_on_the_page(study, name, refusal):
    response = study.client.post(study.organiser, data={"name": name})
    assert response.status_code == 400 and refusal in response.text
    assert study.rows("SELECT name FROM judges ORDER BY id") == [("ann",), ("bo",)]


def test_before_any_answer_the_downloads_have_only_their_headers(study):
    def download(name):
        return study.client.get(study.organiser + name).data.decode("utf-8-sig")

    assert (
        download("answers.csv") == "item_a,item_b,diff,at_random,judge,judged_seconds,judged_at\n"
    )
    assert download("labels.csv") == "id,label,judge,judged_seconds,judged_at,judge_flag\n"
    assert study.client.get(f"{study.organiser}fitted/model.zip").status_code == 404
