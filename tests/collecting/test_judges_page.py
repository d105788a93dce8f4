"""In Chromium: the page takes no answer about what was not seen, and is truthful about saving."""

import http.client
import http.server
import select
import socket
import threading
from urllib.parse import urlsplit

import pandas as pd
import pytest

from tests.collecting import made_up
from tests.collecting.browsing import PHONE, expect, press, settle, stored
from tests.collecting.serving import Server

ARABIC = "@ann iPhone أفضل من Galaxy في كل شيء تقريبا وهذا رأيي بعد سنة كاملة من الاستعمال "
IN_BOUNDS = """all => all.every(each => each.scrollWidth <= each.clientWidth + 1)"""
LINES = "text => text.getClientRects().length"
TALL = {"viewport": {"width": 1280, "height": 1400}}


@pytest.fixture(scope="module")
def study(tmp_path_factory, browser):
    """Long Arabic texts above a table. Each test joins by the open link, as a judge of its own."""
    folder = tmp_path_factory.mktemp("texts")
    columns = {
        "post": [f"{ARABIC * 12}{n}" for n in range(30)],
        "yearly turnover in euros": [93644058679.95 + n for n in range(30)],
    }
    pd.DataFrame(columns).to_csv(folder / "posts.csv", index=False)
    (folder / "read-me.txt").write_text("Judge the tone.\n" * 30)
    server = Server(
        *(folder / "posts.csv", "--question=Which is kinder?", "--rank", "--open-link", "--port=0"),
        *("--quota=5", "--completion=DONE42", f"--instructions={folder / 'read-me.txt'}"),
        *("--show=yearly turnover in euros", f"--out={folder / 'study'}"),
    )
    server.folder = folder / "study"
    yield server
    server.kill()


@pytest.fixture
def join(study, visit, request):
    def join(link=None, *, skip_guide=True, **device):
        name = request.node.name[-30:]
        page = visit(
            f"{link or study.links['open-link']}?workerId={name}",
            skip_guide=False,
            **device or TALL,
        )
        page.get_by_role("button", name="Take part").click()
        expect(page.get_by_role("dialog", name="How this works")).to_be_visible()
        if skip_guide:
            page.get_by_role("button", name="Start").click()
            settle(page)
        page.stored = lambda: stored(study.folder, name)
        return page

    return join


def test_a_phone_shows_whole_numbers_right_to_left_text_and_all_of_b(join):
    page = join(skip_guide=False, **PHONE)
    expect(page.get_by_role("heading", name="How this works")).to_be_in_viewport()
    page.get_by_role("button", name="Start").tap()
    settle(page)
    expect(page.locator(".card .markdown").first).to_have_css("direction", "rtl")
    assert [cell.evaluate(LINES) for cell in page.locator("td bdi").all()] == [1, 1]
    page.get_by_role("button", name="A clearly").tap()
    expect(page.get_by_role("status")).to_contain_text("more below")
    assert page.stored() == []
    notice, name = page.get_by_role("status"), page.get_by_role("heading", name="B", exact=True)
    top_of_b = page.get_by_role("region", name="B").bounding_box()["y"]
    assert notice.bounding_box()["y"] + notice.bounding_box()["height"] <= top_of_b < 200
    page.evaluate("scrollBy(0, 300)")
    expect(name).to_be_in_viewport(ratio=1)
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    last_row, buttons = (
        page.locator("tr").last.bounding_box(),
        page.locator(".choices").bounding_box(),
    )
    assert last_row["y"] + last_row["height"] <= buttons["y"]
    page.get_by_role("button", name="B clearly").tap()
    expect(page.get_by_text("1 of 5")).to_be_visible()


def test_large_type_overlaps_nothing_and_a_notice_covers_no_button(join):
    page = join(**PHONE)
    page.evaluate("document.documentElement.style.fontSize = '28px'")
    assert page.locator(".choices button, body").evaluate_all(IN_BOUNDS)
    press(page, "s", "u")
    notice, undo = (page.locator(each).bounding_box() for each in ("#remark", "#undo"))
    assert notice["y"] >= undo["y"] + undo["height"]


def test_tabbing_along_the_buttons_leaves_the_page_where_it_is(join):
    page = join(viewport={"width": 700, "height": 400})
    page.evaluate("scrollTo(0, 120)")
    page.get_by_role("button", name="A by far").evaluate("b => b.focus({preventScroll: true})")
    press(page, "Tab", "Tab", "Tab")
    assert page.evaluate("scrollY") == 120


def test_help_keeps_the_place_and_stops_the_clock(join):
    page = join(viewport={"width": 700, "height": 400})
    page.evaluate("() => { window.ahead = 0; performance.now = () => 1e6 + ahead; }")
    press(page, "s")  # The next task begins on that clock.
    page.evaluate("scrollTo(0, 120); ahead += 40_000")
    press(page, "?")
    page.evaluate("ahead += 500_000")
    page.evaluate("""() => new Promise(closed => {
        guide.addEventListener("close", () => setTimeout(closed));
        guide.close();
    })""")
    assert page.evaluate("scrollY") == 120
    with page.expect_request("**/answer") as sent:
        press(page, "s")
    assert sent.value.post_data_json["seconds"] == pytest.approx(40)


def test_two_taps_on_take_part_make_one_guest(study, visit):
    page = visit(study.links["open-link"], skip_guide=False)
    form = page.evaluate("Object.fromEntries(new FormData(document.forms[0]))")
    first = page.request.post(page.url, form=form)
    page.context.clear_cookies()  # The second tap cancels the first one's reply.
    page.get_by_role("button", name="Take part").click()
    expect(page).to_have_url(first.url)
    other = visit(study.links["open-link"], skip_guide=False)
    other.get_by_role("button", name="Take part").click()
    expect(other.locator(".who")).to_have_text("guest 2")


def test_a_code_that_is_added_later_reaches_the_open_tabs(serve, visit, tmp_path):
    items, folder = made_up.table(tmp_path / "items.csv"), tmp_path / "study"
    flags = "--question=Frail?", "--judges=done,busy", "--quota=1", "--port=0"
    server = serve(items, *flags, f"--out={folder}")
    done, busy = (visit(server.links[name]) for name in ("done", "busy"))
    press(done, "1")
    server.kill()
    serve(folder, "--completion=https://example.org/finished")
    press(busy, "1")
    for page in (busy, done):
        expect(page.get_by_role("link")).to_have_attribute("href", "https://example.org/finished")


def test_a_second_press_soon_after_the_first_answers_nothing(join):
    page = join()
    page.evaluate("""async () => {
        const next = new Promise(done =>
            new MutationObserver(done).observe(stage, {childList: true}));
        const press = () =>
            document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "1", bubbles: true}));
        press(); await next; press();
    }""")
    settle(page)
    assert page.stored() == [-3]


def test_keys_work_on_a_russian_keyboard_and_undo_takes_the_latest_answer(join):
    old = join()
    press(old, "1")
    new = old.context.new_page()
    new.goto(old.url)
    expect(new.get_by_text("1 of 5")).to_be_visible()
    settle(new)
    press(new, "2")
    old.locator("body").dispatch_event("keydown", {"key": "г", "code": "KeyU"})
    expect(old.get_by_role("status")).to_contain_text("Undone")
    assert old.stored() == [-3]


def test_offline_the_buttons_are_disabled_and_closing_the_tab_warns(join):
    page = join()
    page.context.set_offline(True)
    page.keyboard.press("1")
    expect(page.get_by_role("alert")).to_contain_text("No connection")
    for name in ("Undo", "Skip", "B clearly"):
        expect(page.get_by_role("button", name=name)).to_be_disabled()
    assert not page.evaluate("dispatchEvent(new Event('beforeunload', {cancelable: true}))")
    page.context.set_offline(False)
    expect(page.get_by_role("status")).to_contain_text("Your answer is saved")
    assert page.stored() == [-3]

    settle(page)
    page.route("**/answer", lambda route: None)  # The connection stalls.
    page.keyboard.press("2")
    assert not page.evaluate("dispatchEvent(new Event('beforeunload', {cancelable: true}))")


def test_behind_a_proxy_with_a_prefix_a_worker_gets_from_the_link_to_the_code(study, join):
    address = urlsplit(study.links["open-link"])

    class Proxy(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            connection = http.client.HTTPConnection(address.netloc)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            path = self.path.removeprefix("/study") if self.path.startswith("/study/") else "/"
            connection.request(self.command, path, body, dict(self.headers))
            response = connection.getresponse()
            self.send_response(response.status)
            for header in response.getheaders():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(response.read())
            connection.close()

        do_POST = do_GET

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        link = f"http://127.0.0.1:{proxy.server_port}/study{address.path}"
        page = join(link)
        press(page, *"12345")
        expect(page.get_by_text("Your completion code is DONE42")).to_be_visible()
        expect(page.get_by_role("progressbar")).to_have_js_property("position", 1)
        page.goto(link)  # With no id, the browser is known by its cookie.
        expect(page.get_by_role("heading", name="Welcome back")).to_be_visible()
        proxy.shutdown()


def test_a_chat_s_answer_keeps_its_code_and_tables_and_fetches_nothing(serve, visit, tmp_path):
    code = f"def f(x):\n    return {' + '.join('x' * 60)}\n"
    table = f"{'| heading ' * 9}|\n{'|--:' * 9}|\n{'| 1 ' * 9}|"
    with socket.create_server(("127.0.0.1", 0)) as elsewhere:
        address = f"http://127.0.0.1:{elsewhere.getsockname()[1]}/a.png"
        typed = f"![a]({address}) [b]({address})\n  <img src={address}><script>top.ran=1</script>"
        answer = f"## {ARABIC}\n\n{ARABIC * 2}\n\n```python\n{code}```\n\n{table}\n\n{typed}"
        pd.DataFrame({"reply": [answer, f"{answer}."]}).to_csv(tmp_path / "a.csv", index=False)
        flags = "--question=Which is better?", "--answers=picks", "--rank", "--port=0"
        server = serve(tmp_path / "a.csv", *flags, f"--out={tmp_path / 'study'}")
        page = visit(server.links["judge 1"], viewport={"width": 390, "height": 2400})
        assert select.select([elsewhere], [], [], 0)[0] == []
    assert page.evaluate("[window.ran, document.documentElement.scrollWidth]") == [None, 390]
    expect(page.locator(".card :is(a, img, script)")).to_have_count(0)
    for card in (page.get_by_role("region", name=name) for name in "AB"):
        assert typed in card.inner_text()
        expect(card.get_by_role("heading", level=5)).to_have_css("direction", "rtl")
        expect(card.get_by_role("columnheader")).to_have_count(9)
        block = card.locator("pre")
        assert block.inner_text() == code
        expect(block).to_have_css("direction", "ltr")
        assert block.bounding_box()["height"] < 70
    block.press("ArrowRight")  # Elsewhere, that key answers.
    expect(block).not_to_have_js_property("scrollLeft", 0)
    assert stored(tmp_path / "study", "judge 1") == []
    page.get_by_role("button", name="B better").click()
    expect(page.get_by_text("1 answered")).to_be_visible()


def test_a_picture_that_fails_is_retried_and_cannot_be_judged_meanwhile(serve, visit, tmp_path):
    photos = made_up.pictures(tmp_path / "photos", count=5, size=(64, 48))
    server = serve(
        photos,
        "--question=Ripe?",
        "--rank",
        f"--out={tmp_path / 'study'}",
        "--port=0",
        "--host=localhost",
    )
    page = visit(server.links["judge 1"])
    assert page.url.startswith("http://localhost:")
    page.route("**/pictures/**", lambda route: route.abort())
    press(page, "1", "1", "1")  # The second task had been loaded in advance.
    expect(page.get_by_role("status")).to_contain_text("has not loaded")
    assert len(stored(tmp_path / "study", "judge 1")) == 2
    page.unroute("**/pictures/**")
    expect(page.locator(".picture img").last).to_have_js_property("naturalWidth", 64)
    expect(page.locator(".failed")).to_have_count(0)
    press(page, "1", "r")
    page.get_by_role("button", name="B is broken").click()
    expect(page.get_by_role("status")).to_contain_text("Reported")
    assert stored(tmp_path / "study", "judge 1") == [-3, -3, -3, None]


def test_a_listening_test_is_played_sought_and_judged_by_keyboard(serve, visit, tmp_path):
    tones = made_up.tones(tmp_path / "tones", count=2, seconds=400)
    server = serve(tones, "--question=Which is higher?", f"--out={tmp_path / 'study'}", "--port=0")
    page = visit(server.links["judge 1"])
    first, second = page.locator("audio").all()
    press(page, "a", "1")
    expect(page.get_by_role("status")).to_contain_text("Play each recording")
    page.wait_for_function("() => document.querySelector('audio').currentTime > 0")
    press(page, "b", *"l" * 60)
    expect(first).to_have_js_property("paused", True)
    page.wait_for_function("() => document.querySelectorAll('audio')[1].played.length")
    assert second.evaluate("player => player.currentTime") >= 300
    press(page, "7")
    expect(page.get_by_role("heading", name="That was the last one")).to_be_visible()
    assert stored(tmp_path / "study", "judge 1") == [3]


def test_a_video_is_judged_only_if_its_picture_shows(serve, visit, tmp_path):
    (clips := tmp_path / "clips").mkdir()
    made_up.recording(clips / "voice.webm", "libopus")
    made_up.recording(clips / "known.webm", "libopus", "vp8")
    made_up.recording(clips / "unknown.mp4", "flac", "mpeg4")  # Chromium plays only its sound.
    server = serve(clips, "--question=Better?", "--rank", f"--out={tmp_path / 'study'}", "--port=0")
    page = visit(server.links["judge 1"], **TALL)
    for _ in range(3):
        for key, player in zip("ab", page.locator("audio, video").all(), strict=True):
            press(page, key)
            page.wait_for_function("player => player.played.length", arg=player.element_handle())
        press(page, "1")
        if "cannot show" in page.get_by_role("status").inner_text():
            expect(page.locator(".no-picture")).to_have_count(1)
            press(page, "s")
    assert sorted(stored(tmp_path / "study", "judge 1"), key=str) == [-3, None, None]
