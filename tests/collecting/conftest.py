import contextlib
import dataclasses
import io
import random

import pandas as pd
import pytest

from confdiff_jax.collecting import database, links
from confdiff_jax.collecting.app import create_app
from confdiff_jax.collecting.opening import Request, opened
from tests.collecting import made_up
from tests.collecting.serving import Server


class Study:
    """An open collection, used through its routes but with no socket and no background threads."""

    def __init__(self, site):
        self.site, self.folder = site, site.folder
        self.client = create_app(site).test_client()
        with site.db.transaction() as db:
            self.organiser = f"/organiser/{links.organiser_token(db)}/"

    def link(self, name):
        with self.site.db.transaction() as db:
            return next(f"/judge/{j.token}/" for j in links.judges(db) if j.name == name)

    def page(self):
        return self.client.get(self.organiser).text

    def rows(self, query):
        return [tuple(row) for row in database.read(self.folder, query)]

    def tasks(self, name):
        return self.client.post(f"{self.link(name)}next").json["tasks"]

    def send(self, name, task, answer, seconds=3):
        sent = {"attempt": task["attempt"], "answer": answer, "seconds": seconds}
        return self.client.post(f"{self.link(name)}tasks/{task['id']}/answer", json=sent)

    def form(self, **fields):
        return self.client.post(self.organiser, data=fields)

    def download(self, name):
        with self.client.get(self.organiser + name) as response:
            return pd.read_csv(io.BytesIO(response.data), dtype={"item_a": str, "item_b": str})

    def look_again(self):
        for _ in ("notices a change", "finds that it is over"):
            self.site.inventory.refresh()

    def simulate(self, name, count, *, backwards=False, seconds=3):
        """Gives so many simulated answers, or as many as there are tasks."""
        items, steps = (
            len(self.site.inventory.catalogue.matching.stored),
            self.site.collection.steps,
        )
        ahead = self.tasks(name)
        for _ in range(count):
            if not ahead:
                return
            ((a, b),) = self.rows(f"SELECT item_a, item_b FROM tasks WHERE id = {ahead[0]['id']}")
            answer = made_up.simulated_answer([a] if b is None else [a, b], items, steps)
            if backwards:
                answer = 1 - answer if b is None else -answer
            ahead = self.send(name, ahead[0], answer, seconds).json["tasks"]


@pytest.fixture
def start(tmp_path):
    """Opens `study` in the scratch folder, by default on a small table. `close` lets it go."""
    with contextlib.ExitStack() as stack:

        def start(items=None, **flags):
            request = Request(
                items=items or made_up.table(tmp_path / "items.csv"),
                **{"question": "Is this patient frail?", "judges": ["ann", "bo"]} | flags,
            )
            site = stack.enter_context(opened(tmp_path / "study", request))
            return Study(dataclasses.replace(site, rng=random.Random(0)))

        start.close = stack.close
        yield start


@pytest.fixture
def study(start):
    return start()


@pytest.fixture
def serve():
    """Starts real servers, and kills them after the test."""
    with contextlib.ExitStack() as stack:

        def serve(*arguments):
            server = Server(*arguments)
            stack.callback(server.kill)
            return server

        yield serve


@pytest.fixture
def visit(browser):
    """Opens a link. The test fails if a script does, or the page asks another site for anything."""
    contexts, faults = [], []

    def visit(link, *, skip_guide=True, **device):
        origin = link[: link.index("/", len("http://"))]
        contexts.append(browser.new_context(**device))
        page = contexts[-1].new_page()
        page.set_default_timeout(120_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line))
        page.on(
            "request",
            lambda sent: sent.url.startswith((origin, "data:")) or faults.append(sent.url),
        )
        page.goto(link)
        if skip_guide:
            page.get_by_role("button", name="Start").click()
            page.wait_for_selector("#stage:not([aria-busy])")
        return page

    yield visit
    for context in contexts:
        context.close()
    assert faults == []
