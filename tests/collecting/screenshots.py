"""Draws the pages that the docs show, from made-up items and simulated judges.

Run it as `python -m tests.collecting.screenshots`.
"""

import io
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

from confdiff_jax.collecting.opening import Request, opened
from tests.collecting import made_up
from tests.collecting.conftest import Study
from tests.collecting.serving import Server

DOCS = Path(__file__).parents[2] / "docs"
_QUIET = ["--disable-quic"]


def draw(browser, address, name, height):
    page = browser.new_page(viewport={"width": 900, "height": height})
    page.goto(address, wait_until="networkidle")
    page.keyboard.press("Escape")
    Image.open(io.BytesIO(page.screenshot())).quantize(128).save(DOCS / f"{name}.png")


def draw_served(browser, arguments, who, height):
    server = Server(*arguments, "--port=0")
    try:
        draw(browser, server.links[who], who.split()[0], height)
    finally:
        server.kill()


def main(scratch):
    from playwright.sync_api import sync_playwright

    reviews = made_up.texts(scratch / "reviews.csv", count=400)
    request = Request(items=reviews, question="Is this review kind?", judges=["ann", "bo", "cy"])
    with opened(scratch / "reviews", request) as site:
        study, site.assessor.rest_for_each_second = Study(site), 0
        for _ in range(6):
            study.simulate("ann", 24, seconds=4.2)
            study.simulate("bo", 24, seconds=6.5)
            study.simulate("cy", 8, seconds=3.1, backwards=True)
            site.assessor.step()
    fit = ["fit", scratch / "reviews", "--out", scratch / "model"]
    subprocess.run([sys.executable, "-m", "confdiff_jax", *fit], check=True)
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=_QUIET)
        draw_served(browser, ["--demo", f"--out={scratch / 'demo'}"], "judge 1", 700)
        draw_served(browser, [scratch / "reviews"], "organiser", 1330)
        draw(browser, (scratch / "model" / "report.html").as_uri(), "report", 505)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
