"""The judging server under load and under kills, with simulated judges on loopback.

latency   many judges at once while the server refits, and then the same for any --checkout
kills     kills the server while judges answer and items change, and counts what was lost or doubled
"""

import argparse
import collections
import contextlib
import http.client
import io
import json
import random
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import pandas as pd

from confdiff_jax.collecting import database

KILLED_ITEMS = 2_000
DROPPED = (OSError, http.client.HTTPException)


class Client:
    """One link, over one connection that stays open, as a browser's does."""

    def __init__(self, link: str) -> None:
        self.address = urlsplit(link)
        self.connection = http.client.HTTPConnection(self.address.netloc, timeout=60)

    def ask(self, path: str, body: str | None = None, kind: str = "application/json") -> bytes:
        try:
            method = "GET" if body is None else "POST"
            self.connection.request(method, self.address.path + path, body, {"Content-Type": kind})
            response = self.connection.getresponse()
            content = response.read()
        except DROPPED:
            self.connection.close()
            raise
        if response.status >= 400:
            raise RuntimeError(f"{path} gave status {response.status}")
        return content


class Judge(Client):
    """Answers by the items' sizes, with noise. An unconfirmed answer is sent again."""

    def __init__(self, link: str, seed: int, items: int) -> None:
        super().__init__(link)
        self.rng, self.items = random.Random(seed), items
        self.state = json.loads(self.ask("next", "{}"))
        self.unconfirmed: tuple[tuple[str, ...], int] | None = None
        self.confirmed: list[tuple[tuple[str, ...], int]] = []

    def answer(self) -> float:
        """Returns the seconds until the server confirmed it."""
        task = self.state["tasks"][0]
        self.unconfirmed = self.unconfirmed or self._decide(task["html"])
        sent = {"attempt": task["attempt"], "answer": self.unconfirmed[1], "seconds": 1}
        started = time.perf_counter()
        reply = self.ask(f"tasks/{task['id']}/answer", json.dumps(sent))
        seconds = time.perf_counter() - started
        self.state = json.loads(reply)
        if not self.state["is_stored"]:
            raise RuntimeError("The server has another answer to this task.")
        self.confirmed.append(self.unconfirmed)
        self.unconfirmed = None
        return seconds

    def undo(self) -> None:
        last = self.state["last"]
        self.state = json.loads(self.ask(f"tasks/{last['id']}/undo", json.dumps(last)))
        self.confirmed.pop()

    def _decide(self, html: str) -> tuple[tuple[str, ...], int]:
        # An item's size is also its id. The page groups its digits with narrow spaces.
        sizes = tuple(re.findall(r"<bdi>(\d+)</bdi>", html.replace("\u202f", "")))
        s = [int(size) / self.items + self.rng.gauss(0, 0.1) for size in sizes]
        if len(s) == 1:
            return sizes, int(s[0] > 0.5)
        return sizes, max(-3, min(3, round(3 * (s[1] - s[0]))))


@contextlib.contextmanager
def server(*arguments: Any, checkout: Path | None = None) -> Iterator[dict[str, str]]:
    """Yields the links of a new server, and then kills it without warning."""
    command = [sys.executable, "-m", "confdiff_jax", "collect", *map(str, arguments)]
    pipes: Any = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen(command, cwd=checkout, **pipes) as process:
        try:
            links: dict[str, str] = {}
            while "organiser" not in links:
                if not (line := process.stdout.readline()):
                    raise RuntimeError(f"The server did not start: {command}")
                name, link = line.split()
                links[name] = link
            yield links
        finally:
            process.kill()


def new_collection(scratch: Path, judges: int, count: int) -> list[Any]:
    """Writes the items, and returns the arguments that start a collection of them."""
    rng = np.random.default_rng(0)
    noise = {f"x{number}": rng.uniform(0.1, 0.9, count) for number in range(10)}
    items = pd.DataFrame({"id": range(count), "size": range(count), **noise})
    items.to_csv(scratch / "items.csv", index=False)
    names = ",".join(f"j{number}" for number in range(judges))
    flags = ["--question=Is it large?", f"--judges={names}", "--port=0", "--kind=size=number"]
    return [scratch / "items.csv", f"--out={scratch / 'study'}", *flags]


def miscounted(organiser: Client, judges: list[Judge]) -> tuple[int, int]:
    """Returns how many confirmed answers the downloads lack, and how many they have besides."""
    pairs, labels = (
        pd.read_csv(io.BytesIO(organiser.ask(name))) for name in ("answers.csv", "labels.csv")
    )
    stored = collections.Counter(
        [(r.judge, (str(r.item_a), str(r.item_b)), round(3 * r.diff)) for r in pairs.itertuples()]
        + [(r.judge, (str(r.id),), r.label) for r in labels.itertuples()]
    )
    confirmed = collections.Counter(
        (f"j{number}", *answer) for number, judge in enumerate(judges) for answer in judge.confirmed
    )
    return (confirmed - stored).total(), (stored - confirmed).total()


def latency(
    scratch: Path, count: int, items: int, seconds: float, pause: float, checkout: Path | None
) -> None:
    started = time.monotonic()
    with server(*new_collection(scratch, count, items), checkout=checkout) as links:
        print(f"{checkout or 'This checkout'}: started in {time.monotonic() - started:.1f} s")
        organiser = Client(links.pop("organiser"))
        judges = [Judge(link, seed, items) for seed, link in enumerate(links.values())]
        idle = []
        for _ in range(300):  # Each is undone, so that no refit starts.
            time.sleep(0.01)
            idle.append(judges[0].answer())
            judges[0].undo()

        end, busy, errors = time.monotonic() + seconds, [], []

        def repeat(step: Callable[[], Any], wait: Callable[[], float]) -> None:
            while time.sleep(wait()) or time.monotonic() < end:
                try:
                    step()
                except (*DROPPED, RuntimeError) as error:
                    errors.append(error)

        def judge_until_the_end(judge: Judge) -> None:
            repeat(lambda: busy.append(judge.answer()), lambda: judge.rng.uniform(0, 2 * pause))

        def fit_and_look() -> None:
            organiser.ask("", "fit=", "application/x-www-form-urlencoded")
            organiser.ask("")

        with ThreadPoolExecutor(count + 1) as pool:
            fitting = pool.submit(repeat, fit_and_look, lambda: 3)
            list(pool.map(judge_until_the_end, judges))
            fitting.result()
        lost, extra = miscounted(organiser, judges)
        chosen = (~pd.read_csv(io.BytesIO(organiser.ask("answers.csv"))).at_random).sum()
        fits = len(database.read(scratch / "study", "SELECT id FROM assessments"))
    usual, (median, high) = 1000 * np.median(idle), 1000 * np.quantile(busy, [0.5, 0.95])
    print(f"idle: median {usual:.1f} ms")
    print(f"{count} judges: {len(busy):,} answers, {chosen:,} to chosen pairs; {fits} fits ended")
    print(f"median {median:.1f} ms; 95% within {high:.1f} ms, or {high / usual:.1f} times idle")
    print(f"{len(errors)} errors, {lost} lost, {extra} doubled", *errors[:3])


def kills(scratch: Path, count: int) -> None:
    """Two collections take half of the kills each, since a start keeps one core busy."""
    shares = {scratch / "first": count // 2, scratch / "second": count - count // 2}
    with ThreadPoolExecutor(2) as pool:
        confirmed, cut_off, lost, extra = np.sum(
            list(pool.map(_killed, shares, shares.values())), 0
        )
    print(f"{count} kills: {confirmed:,} answers confirmed, {cut_off} cut off and sent again")
    print(f"{lost} lost, {extra} doubled")


def _killed(scratch: Path, count: int) -> tuple[int, int, int, int]:
    scratch.mkdir()
    rng, cut_off = random.Random(count), 0
    with server(*new_collection(scratch, 4, KILLED_ITEMS)) as links:
        organiser = Client(links.pop("organiser"))
        judges = [Judge(link, seed, KILLED_ITEMS) for seed, link in enumerate(links.values())]
    items = pd.read_csv(scratch / "items.csv")

    def change_items() -> None:
        """Shuffles them, hides a tenth, edits a few, and adds twenty."""
        nonlocal items
        sizes = range(len(items), len(items) + 20)
        items = pd.concat([items, items.head(20).assign(id=sizes, size=sizes)], ignore_index=True)
        items.loc[rng.sample(range(len(items)), 5), "x0"] += 0.01
        items.sample(frac=0.9, random_state=len(items)).to_csv(scratch / "items.csv", index=False)

    def answer_until_cut_off(judge: Judge, is_under_way: threading.Event) -> None:
        judge.connection.close()
        with contextlib.suppress(*DROPPED):
            while True:
                judge.answer()
                is_under_way.set()

    for number in range(count):
        with ThreadPoolExecutor(len(judges)) as pool:
            with server(scratch / "study"):
                is_under_way = threading.Event()
                judging = [pool.submit(answer_until_cut_off, j, is_under_way) for j in judges]
                is_under_way.wait(60)
                change_items()
                # Every fifth server lives until it is taking that change in, and refitting.
                time.sleep(rng.uniform(1.8, 3) if number % 5 == 4 else rng.uniform(0, 0.2))
            for each in judging:
                each.result()
        cut_off += sum(judge.unconfirmed is not None for judge in judges)
    with server(scratch / "study"):
        for judge in judges:
            judge.answer()
        return sum(len(j.confirmed) for j in judges), cut_off, *miscounted(organiser, judges)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=["latency", "kills"])
    parser.add_argument("--judges", type=int, default=200)
    parser.add_argument("--items", type=int, default=100_000)
    parser.add_argument("--checkout", type=Path, help="another version to measure afterwards")
    parser.add_argument("--seconds", type=float, default=90, help="how long they judge")
    parser.add_argument("--pause", type=float, default=3, help="a judge's mean seconds for a pair")
    parser.add_argument("--kills", type=int, default=100)
    flags = parser.parse_args()
    for checkout in [None, *filter(None, [flags.checkout])]:
        with tempfile.TemporaryDirectory() as folder:
            if flags.what == "latency":
                latency(
                    Path(folder), flags.judges, flags.items, flags.seconds, flags.pause, checkout
                )
            elif not checkout:
                kills(Path(folder), flags.kills)
