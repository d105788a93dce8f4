"""Both reports in Chromium: on a phone, in print, and with text that looks like markup."""

import datetime
import io
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from PIL import Image

from confdiff_jax.cli import main

MARKUP = "<script>document.title='run'</script><b>"
JUDGES = [f"judge-with-a-long-address-{n}@example.org" for n in range(40)]
BAR = (86, 180, 233)


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("reports"), np.random.default_rng(0)
    worth, rows = rng.normal(size=60), rng.integers(60, size=(2_400, 2))
    ids = np.array([f"{'a_very_long_folder_name/' * 4}{n}{MARKUP}" for n in range(60)])
    texts = [f"{MARKUP} {'good ' * int(9 + 3 * w)}{'filler ' * 99}THE END" for w in worth]
    items = {"id": ids, "text": texts, "kind": np.where(worth > 0, MARKUP, "plain")}
    pd.DataFrame(items).to_csv(folder / "items.csv", index=False)
    c, judge = (
        np.sign(np.diff(worth[rows])[:, 0] + rng.normal(0, 0.7, 2_400)),
        np.arange(2_400) % 40,
    )
    pairs = {"item_a": ids[rows[:, 0]], "item_b": ids[rows[:, 1]], "judge": np.take(JUDGES, judge)}
    pd.DataFrame(pairs | {"diff": np.where(judge == 7, -c, c)}).to_csv(
        folder / "p.csv", index=False
    )
    common = [str(folder / "p.csv"), "--items", str(folder / "items.csv"), "--question", MARKUP]
    for command in (
        ["fit", *common, "--out", str(folder / "model"), "--report", str(folder / "fit.html")],
        ["rank", *common, "--by", "kind", "--report", str(folder / "ranks.html")],
    ):
        assert CliRunner().invoke(main, command, catch_exceptions=False).exit_code == 0
    return {"classifier": folder / "fit.html", "ranking": folder / "ranks.html"}


@pytest.fixture(params=["classifier", "ranking"])
def page(request, reports, browser):
    page = browser.new_page(viewport={"width": 390, "height": 800})
    page.goto(reports[request.param].as_uri())
    yield page
    page.close()


def test_it_names_its_source_and_text_stays_text(page, reports):
    header = page.locator("header").inner_text()
    assert all(w in header for w in (MARKUP, "p.csv", "items.csv", str(datetime.date.today().year)))
    assert str(reports["ranking"].parent) not in page.content()
    assert not page.locator("script").count() and page.title() != "run"
    assert "confdiff-jax" in page.locator("h2:text('Methods') + p").inner_text()


def test_on_a_phone_all_can_be_unfolded_and_nothing_is_cut_off_or_scrolls(page):
    assert page.locator("td", has_text="reversed").is_visible()
    page.evaluate("document.querySelectorAll('details').forEach((each) => each.open = true)")
    text = page.locator("body").inner_text()
    assert all(name in text for name in JUDGES) and "THE END" in text
    scrolling = """[...document.querySelectorAll('body div, ul, details')].filter((each) =>
        each.scrollHeight > each.clientHeight + 4).length"""
    assert page.evaluate(scrolling) == 0
    too_wide = """[...document.querySelectorAll('body *')].filter((each) =>
        each.getBoundingClientRect().right > 390 || (!each.closest('svg') &&
        each.clientWidth && each.scrollWidth > each.clientWidth + 1)).map((e) => e.outerHTML)"""
    assert page.evaluate(too_wide) == []
    narrowest = """Math.min(...[...document.querySelectorAll('.ranked .band')].map((each) =>
        each.getBoundingClientRect().width))"""
    assert page.evaluate(narrowest) > 6


def test_print_takes_a_few_pages_and_shows_bars_without_backgrounds(page):
    assert 0 < len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 6
    page.emulate_media(media="print")
    page.add_style_tag(content="* { background: none !important }")  # As a printer does.
    bars = Image.open(io.BytesIO(page.locator(".bars:has(.other)").screenshot())).convert("RGB")
    assert (np.asarray(bars) == BAR).all(axis=2).sum() > 300
