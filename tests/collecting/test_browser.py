"""The two pages in Chromium, against a real server on loopback."""

import io
import re
import shutil
import zipfile

import pandas as pd
import pytest

from tests.collecting import made_up
from tests.collecting.browsing import PHONE, expect, press, settle, stored
from tests.collecting.made_up import VERSION_1
from tests.collecting.serving import Server


@pytest.fixture(scope="module")
def photos(tmp_path_factory, browser):
    """One server for several tests, each of which is a judge of its own."""
    folder = tmp_path_factory.mktemp("photos")
    server = Server(
        made_up.pictures(folder / "photos", count=40),
        *("--question=Is this fruit ripe?", "--judges=keys,clicks,tabs,looks", "--port=0"),
        f"--out={folder / 'study'}",
    )
    server.folder = folder / "study"
    yield server
    server.kill()


def test_the_keyboard_alone_does_everything(photos, visit):
    page = visit(photos.links["keys"], skip_guide=False)
    expect(page.get_by_role("dialog", name="How this works")).to_be_visible()
    press(page, "1", "Enter")  # No key answers from behind the guide.
    question = page.get_by_role("heading", name="Is this fruit ripe?")
    expect(question).to_be_focused()
    press(page, "1", "7", "s", "4", "u", "3", "Tab", "Tab", "Tab", "Tab", "Enter", "5", "6")
    expect(page.get_by_text("Just one this time")).to_be_visible()
    press(page, "1", "y")
    expect(question).to_be_focused()
    expect(page.get_by_text("7 answered")).to_be_visible()
    assert stored(photos.folder, "keys") == [-3, 3, None, -1, -2, 1, 2, 1]

    page.reload()
    expect(question).to_be_focused()  # The guide is for the first time only.
    settle(page)
    press(page, "?")
    page.get_by_role("checkbox").press("Space")
    press(page, "Escape", "1")
    assert len(stored(photos.folder, "keys")) == 8


def test_a_screen_reader_is_told_the_items_and_the_answers(photos, visit):
    expect(visit(photos.links["looks"]).get_by_role("main")).to_match_aria_snapshot("""
        - heading "Is this fruit ripe?" [level=1]
        - region "A":
          - 'button "A: picture Enlarge"'
        - region "B":
          - 'button "B: picture Enlarge"'
        - group "Your answer":
          - button "A much more"
          - button "A more"
          - button "A slightly more"
          - button "Same or nearly"
          - button "B slightly more"
          - button "B more"
          - button "B much more"
    """)


def test_a_picture_enlarges_and_the_next_pair_is_already_loaded(photos, visit):
    page = visit(photos.links["looks"])
    page.wait_for_load_state("networkidle")
    small = page.locator(".picture img").first.bounding_box()
    page.locator(".picture").first.click()
    assert page.locator("#enlarged img").bounding_box()["width"] > 1.5 * small["width"]
    press(page, "Escape")
    page.route("**/pictures/**", lambda route: route.abort())
    press(page, "4")
    widths = page.locator(".picture img").evaluate_all("all => all.map(i => i.naturalWidth)")
    assert widths == [640, 640]


def test_a_double_click_answers_once_however_slow(photos, visit):
    page = visit(photos.links["clicks"])
    for delay in (0, 300):
        page.get_by_role("button", name="B much more").dblclick(delay=delay)
        settle(page)
    assert stored(photos.folder, "clicks") == [3, 3]


def test_a_second_tab_is_told_and_a_lost_reply_is_harmless(photos, visit):
    first, second = (visit(photos.links["tabs"]) for _ in range(2))
    press(first, "1")
    press(second, "7")
    expect(second.get_by_role("status")).to_contain_text("another tab")
    second.route("**/answer", lambda route: (route.fetch(), route.abort()), times=1)
    press(second, "2")
    expect(second.get_by_text("2 answered")).to_be_visible()
    second.route("**/answer", lambda route: route.fulfill(status=404), times=1)  # From a proxy.
    press(second, "3")
    assert stored(photos.folder, "tabs") == [-3, -2, -1]


def test_an_answer_outlasts_a_killed_server_on_a_phone(serve, visit, tmp_path):
    items = made_up.table(tmp_path / "wide.csv", width=40)
    frame = pd.read_csv(items).assign(story=[f"{n} {'unbroken' * 40} <b>x</b>" for n in range(60)])
    frame.to_csv(items, index=False)
    folder = tmp_path / "study"
    server = serve(items, "--question=Frail?", "--answers=picks", f"--out={folder}", "--port=0")
    page = visit(server.links["judge 1"], **PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.locator(".markdown").first).to_contain_text("<b>x</b>")
    expect(page.get_by_role("rowheader", name=re.compile("age ?, differs"))).to_be_attached()
    for button in page.get_by_role("group").get_by_role("button").all():
        expect(button).to_be_in_viewport(ratio=1)
        assert min(button.bounding_box()[side] for side in ("width", "height")) >= 44

    task = page.locator(".task").get_attribute("data-task")
    server.kill()
    page.locator("table").scroll_into_view_if_needed()
    page.get_by_role("button", name="B", exact=True).tap()
    expect(page.get_by_role("alert")).to_contain_text("No connection")
    expect(page.locator(".task")).to_have_attribute("data-task", task)
    expect(page.get_by_role("button", name="A", exact=True)).to_be_disabled()
    serve(folder)
    expect(page.get_by_text("1 answered")).to_be_visible()
    expect(page.get_by_role("alert")).to_be_empty()
    assert stored(folder, "judge 1") == [1]


def test_the_organiser_manages_judges_and_fits_and_downloads(serve, visit, tmp_path):
    shutil.copytree(VERSION_1, tmp_path, dirs_exist_ok=True)
    server = serve(tmp_path / "study", "--port=0")
    page = visit(server.links["organiser"], skip_guide=False, **PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.get_by_role("button", name="Fit the model").click()
    expect(page.get_by_role("button", name="Fitting…")).to_be_visible()
    for _ in range(2):
        page.get_by_label("Add a judge").fill("cy")
        page.keyboard.press("Enter")
        link = page.get_by_role("link", name="Open the link of cy").evaluate("a => a.href")
    expect(page.get_by_role("status")).to_contain_text("already is a judge")

    judge = visit(link)
    press(judge, "4")
    expect(page.locator("#pairs")).to_have_text("43")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Close the link of cy").click()
    expect(page.get_by_role("button", name="New link for cy")).to_be_visible()
    press(judge, "4")
    expect(judge.get_by_role("heading", name="This link is closed")).to_be_visible()
    expect(judge.get_by_text("Your last answer was not saved")).to_be_visible()

    def download(name):
        with page.expect_download() as started:
            page.get_by_role("link", name=name).click()
        return io.BytesIO(started.value.path().read_bytes())

    assert "model/model.json" in zipfile.ZipFile(download("model.zip")).namelist()
    assert b"How far to trust" in download("report.html").read()
    probability = pd.read_csv(download("probabilities.csv")).probability
    assert len(probability) == 20 and probability.iloc[0] < 0.5 < probability.iloc[-1]
    assert len(pd.read_csv(download("answers.csv"))) == 43
