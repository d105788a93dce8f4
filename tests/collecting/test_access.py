"""Nobody gets in uninvited, and a judge is sent nothing but the items."""

import io
import re

import pandas as pd
import pytest
from PIL import Image

from tests.collecting import made_up

MARKUP = '<img src=x onerror="alert(1)">'


@pytest.fixture
def photos(start, tmp_path):
    return start(made_up.pictures(tmp_path / "photos", size=(1500, 1000), count=4), open_link=True)


def test_every_route_needs_its_own_kind_of_token(photos):
    task = photos.tasks("ann")[0]
    app = photos.client.application
    tokens = {
        "judge": photos.link("ann").split("/")[2],
        "organiser": photos.organiser.split("/")[2],
        "join": photos.rows("SELECT open_token FROM organiser")[0][0],
    }
    values = {"number": task["id"], "side": 0, "picture": 0, "recording": 0}
    values |= {"filename": "base.css", "name": "answers.csv"}
    for rule in app.url_map.iter_rules():
        own = tokens[rule.endpoint.partition(".")[0]]
        (method,) = rule.methods - {"HEAD", "OPTIONS"}

        def status(token, rule=rule, method=method):
            address = rule.build(values | {"token": token}, append_unknown=False)[1]
            with photos.client.open(address, method=method) as response:
                return response.status_code

        wrong = {*tokens.values(), own[:-1], own.upper(), "é", "None"} - {own}
        assert {status(token) for token in wrong} == {404}, rule
        assert status(own) != 404 or rule.endpoint in ("organiser.fitted", "judge.recording"), rule
    assert photos.client.get("/").status_code == 404
    assert all(re.fullmatch("[0-9a-f]{32}", token) for token in tokens.values())


def test_a_judge_cannot_touch_or_see_another_s_task(photos):
    task = photos.tasks("ann")[0]
    photos.send("ann", task, 1)
    address = f"{photos.link('bo')}tasks/{task['id']}"
    assert photos.send("bo", task, 2).status_code == 404
    assert photos.client.post(f"{address}/undo", json={"attempt": 0}).status_code == 404
    assert photos.client.get(f"{address}/pictures/0/0").status_code == 404
    assert photos.rows("SELECT answer FROM tasks WHERE answer IS NOT NULL") == [(1,)]


def test_pictures_come_by_task_without_their_names_or_metadata(photos):
    task = photos.tasks("ann")[0]
    html = task["html"]
    assert not re.search(r"ripe|green|\.jpg", html)
    address = photos.link("ann") + re.search('src="(.+?)"', html)[1]
    card, large = (photos.client.get(address + query).data for query in ("", "?enlarged"))
    assert [Image.open(io.BytesIO(file)).width for file in (card, large)] == [1024, 1500]
    assert b"secret" not in card + large
    for other in (
        f"tasks/{task['id']}/pictures/2/0",
        f"tasks/{task['id']}/pictures/0/1",
        "static/../schema.sql",
    ):
        assert photos.client.get(photos.link("ann") + other).status_code == 404


def test_columns_that_may_hold_the_answer_are_never_sent(start, tmp_path):
    hidden = ["id", "label", "gold_score", "avg rating", "Unnamed: 0", "notes"]
    columns = {name: [f"hidden{number}", f"hidden-{number}"] for number, name in enumerate(hidden)}
    shown = {"age": [31, 47], "credit score": [612, 700]}
    pd.DataFrame(columns | shown).to_csv(tmp_path / "two.csv", index=False)
    study = start(tmp_path / "two.csv", ignore=["notes"], kinds={"credit score": "number"})
    html = study.tasks("ann")[0]["html"]
    assert not re.search(r"hidden[-\d]|gold|rating|Unnamed|notes", html)
    assert all(word in html for word in ["age", "31", "47", "credit score", "612"])
    assert "'gold_score', 'avg rating'" in " ".join(study.site.notices)


def test_users_text_stays_text_in_the_pages_and_the_csv(start, tmp_path):
    items = {"id": ["=1+1", "@two"], MARKUP: [MARKUP, "b"], "long": [MARKUP * 3, "c"]}
    pd.DataFrame(items).to_csv(tmp_path / "two.csv", index=False)
    study = start(tmp_path / "two.csv", question=MARKUP, judges=["=SUM(A1)", MARKUP])
    task = study.tasks("=SUM(A1)")[0]
    study.send("=SUM(A1)", task, -3)
    refusal = study.client.post(study.organiser, data={"name": MARKUP}).text
    for page in (task["html"], study.client.get(study.link(MARKUP)).text, study.page(), refusal):
        assert "&lt;img src=x" in page and "<img src=x" not in page
    row = pd.read_csv(io.BytesIO(study.client.get(f"{study.organiser}answers.csv").data)).iloc[0]
    assert {row.item_a, row.item_b, row.judge, row["diff"]} == {"'=1+1", "'@two", "'=SUM(A1)", -1}


def test_no_response_lets_in_other_sites_or_lets_out_the_link(study):
    for address in (study.link("ann"), study.organiser, "/nowhere"):
        headers = study.client.get(address).headers
        assert headers["Content-Security-Policy"].startswith("default-src 'none'")
        assert "unsafe" not in headers["Content-Security-Policy"]
        assert (headers["Referrer-Policy"], headers["Cache-Control"]) == ("no-referrer", "no-store")


def test_a_link_that_lost_its_last_slash_still_works_behind_a_proxy(study):
    for link in (study.link("ann"), study.organiser):
        assert study.client.get(link[:-1]).location == link.split("/")[2] + "/"


def test_a_large_request_is_refused(study):
    task = study.tasks("ann")[0]
    assert study.send("ann", task, "x" * 20_000).status_code == 413
    assert study.client.post(study.organiser, data={"name": "x" * 20_000}).status_code == 413


def test_only_the_owner_can_read_the_file_of_links(study):
    study.tasks("ann")
    assert {path.stat().st_mode & 0o077 for path in study.folder.glob("answers.sqlite*")} == {0}
