"""What the tests in Chromium share. Importing this skips a test file if there is no Playwright."""

import pytest

from confdiff_jax.collecting import database

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
PHONE = {"viewport": {"width": 360, "height": 640}, "is_mobile": True, "has_touch": True}
PATIENCE = 60_000  # Milliseconds, for a busy machine. Nothing waits that long if all is well.
expect.set_options(timeout=PATIENCE)


def stored(folder, name):
    query = "SELECT answer FROM tasks JOIN judges ON judges.id = judge WHERE finished_at"
    return [
        row[0] for row in database.read(folder, f"{query} AND name = '{name}' ORDER BY tasks.id")
    ]


def settle(page):
    expect(page.locator("#stage")).not_to_have_attribute("aria-busy", "true")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        settle(page)
