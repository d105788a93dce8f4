"""`confdiff ask` against the stand-in server."""

import collections
import itertools
import json
import re
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from confdiff_jax.collecting.asking import answer_file, remote
from tests.asking.conftest import completion, failure, faithful, sizes_in
from tests.collecting import made_up

pytest.importorskip("openai")


def log_odds(name="m.csv"):
    rows = answer_file.read(Path(name))
    return pd.Series(
        {int(row["item_a"][1:]): row["log_odds"] for row in rows}, dtype=float
    ).sort_index()


def times_asked(server):
    return collections.Counter(tuple(sizes_in(each)) for each in server.requests)


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "jsonl"])
def test_a_limit_and_a_second_run_ask_each_item_once(ask, server, suffix):
    out = f"--out m.{suffix}"
    assert re.search(r"\b40 requests\D*1,\d00 tokens", ask(f"{out} --limit 0"))
    assert not server.requests
    for _ in range(2):
        ask(f"{out} --limit 15")
    assert len(server.requests) == 15
    assert "40 model-labelled answers" in ask(out)
    assert set(times_asked(server).values()) == {1}
    assert log_odds(f"m.{suffix}").to_numpy() == pytest.approx(np.arange(40) / 10 - 2, abs=1e-3)


def test_the_file_records_how_it_was_made_and_the_model_sees_only_what_judges_do(
    ask, server, monkeypatch
):
    monkeypatch.setenv("CONFDIFF_API_KEY", "sk-secret")
    server.answer = lambda request: (
        completion("sk-secret") if sizes_in(request) == [7] else faithful(request)
    )
    said = ask()
    first, sent = pd.read_csv("m.csv").iloc[0], server.requests[0]
    assert sent["key"] == "Bearer sk-secret" and "sk-secret" not in said + Path("m.csv").read_text()
    item = f"A thing of size {first.item_a[1:]}"
    assert sent["messages"] == [{"role": "user", "content": first.prompt.replace("{item}", item)}]
    assert (first.model, first.asked_at[:2], first["format"]) == (
        "m",
        "20",
        "model-labelled answers 1",
    )


def test_only_an_item_that_has_changed_is_asked_about_again(ask, server):
    ask()
    Path("items.csv").write_text(Path("items.csv").read_text().replace("size 3\n", "size 33\n"))
    ask()
    assert len(server.requests) == 41 and len(pd.read_csv("m.csv")) == 41
    assert log_odds()[3] == pytest.approx(1.3)
    for flag, other in (("--model", "n"), ("--question", "Is?"), ("--about", "pairs")):
        assert re.search(f"{flag}.*--out", ask(f"{flag} {other}", code=2))
    Path("other.csv").write_text("name\nAsh")
    assert "other.csv" in ask("--out other.csv", code=2)


def test_what_cannot_be_read_is_counted_and_left_blank(ask, server):
    odd = {
        1: completion(None, refusal="No."),
        2: completion("I cannot help", [{"token": "I", "logprob": 0}]),
        3: completion("The", [{"token": "The", "logprob": -0.1}, {"token": "Yes", "logprob": -3}]),
        4: failure(400, "This model's maximum context length is 8 tokens"),
        5: (200, b"<html>", {}),
        6: (200, {"choices": []}, {}),
    }
    server.answer = lambda request: odd.get(sizes_in(request)[0]) or faithful(request)
    said = ask()
    assert all(
        count in said
        for count in ("34 model-labelled", "2 refused", "1 unreadable", "2 rejected", "1 too long")
    )
    assert log_odds().isna().tolist() == [n in odd for n in range(40)]


@pytest.mark.parametrize("reply", [failure(400, "No credit is left"), (200, b"<html>", {})])
def test_a_server_that_starts_to_reject_everything_stops_it_and_nothing_is_lost(ask, server, reply):
    server.answer = lambda request: reply if len(server.requests) > 5 else faithful(request)
    assert f"status {reply[0]}" in ask("--at-once 1", code=1) and len(server.requests) == 7
    server.answer, server.requests = faithful, []
    ask()
    assert len(server.requests) == 35 and log_odds().notna().sum() == 40


def test_a_mangled_key_or_address_is_named_and_the_key_is_not_shown(ask, server, monkeypatch):
    assert re.search("--url.*address", ask("--url http://127.0.0.1:abc/v1", code=2))
    monkeypatch.setenv("CONFDIFF_API_KEY", "sk-secret\nrest")
    said = ask(code=2)
    assert "line break" in said and "secret" not in said and not server.requests


@pytest.mark.parametrize("how", ["ignores them", "refuses them", "reasons"])
def test_without_log_probabilities_it_asks_for_a_number(ask, server, how):
    def answer(request):
        if how != "ignores them" and "logprobs" in request:
            return failure(403 if how == "reasons" else 400, "logprobs is not supported")
        if how == "reasons" and "max_tokens" in request:
            return failure(400, "'max_tokens' is not supported. Use 'max_completion_tokens'.")
        if how == "reasons" and "temperature" in request:
            return failure(400, "'temperature' does not support 0")
        odd = {1: completion("12", finish="length"), 2: completion("70, or 101")}
        return odd.get(sizes_in(request)[0]) or faithful(request | {"logprobs": False})

    server.answer = answer
    assert re.search("log-probabilities.*number", ask("--limit 10"))
    assert "1 cut off" in ask()
    assert log_odds()[3:].to_numpy() == pytest.approx(np.arange(3, 40) / 10 - 2, abs=0.05)
    assert len(server.requests) <= 45  # A few find out what the server takes.


def test_a_model_that_never_answers_is_given_up_on(ask, server):
    server.answer = lambda _: completion("Bananas!")
    assert re.search(r"\b20 replies.*'Bananas!'", ask(code=2))
    assert len(server.requests) < 30


def test_passing_faults_are_waited_out_and_a_429_holds_every_request(ask, server, monkeypatch):
    monkeypatch.setattr(remote, "SECONDS_TO_REPLY", 1)
    faults, times = {5: failure(500), 9: "stall", 12: failure(429, **{"Retry-After": "1"})}, []

    def answer(request):
        times.append(time.monotonic())
        if (fault := faults.pop(len(times), None)) == "stall":
            threading.Event().wait(5)
        return fault or faithful(request)

    server.answer = answer
    ask("--at-once 2")
    assert log_odds().count() == 40 and times[-1] - times[11] >= 1


def test_requests_overlap_and_keep_to_a_rate(ask, server):
    together, calls = threading.Barrier(8), itertools.count()

    def answer(request):
        if 1 <= next(calls) <= 8:
            together.wait(30)
        return faithful(request)

    server.answer = answer
    ask("--limit 9")
    assert not together.broken
    started = time.monotonic()
    ask("--limit 15 --per-minute 600")
    assert time.monotonic() - started >= 0.5


def test_after_an_outage_the_same_command_pays_for_nothing_twice(ask, server):
    answered = []

    def answer(request):
        if len(answered) >= 20 and server.is_down:
            return failure(503)
        answered.append(tuple(sizes_in(request)))
        return faithful(request)

    server.answer, server.is_down = answer, True
    assert "status 503" in ask(code=1)
    server.is_down = False
    ask()
    assert sorted(answered) == [(n,) for n in range(40)]


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_after_a_kill_or_ctrl_c_it_carries_on(ask, server, command, stop):
    has_ten, may_go_on = threading.Event(), threading.Event()

    def answer(request):
        if len(server.requests) > 10:
            has_ten.set()
            may_go_on.wait(60)
        return faithful(request)

    server.answer = answer
    flags = [
        "--question=Is it large?",
        "--model=m",
        f"--url={server.url}",
        "--out=m.csv",
        "--at-once=2",
    ]
    restore = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen([*command, "ask", "items.csv", *flags], **restore) as process:
        assert has_ten.wait(60)
        process.send_signal(stop)
        may_go_on.set()
    if stop == signal.SIGKILL:
        with Path("m.csv.journal").open("a") as journal:
            journal.write('\n{"item_a": "i3", "log_')
    ask()
    assert log_odds().count() == 40 and not Path("m.csv.journal").exists()
    assert len(server.requests) <= (42 if stop == signal.SIGKILL else 40)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (failure(401, "Incorrect API key provided: sk-secret"), "Check the key"),
        (failure(404, "model 'm' not found"), "Check --model and --url"),
        (failure(307, Location="/elsewhere"), "status 307"),
        ((200, b"<html>", {"Content-Type": "text/html"}), "ends in /v1"),
    ],
)
def test_a_wrong_key_model_or_address_fails_at_the_first_request(
    ask, server, monkeypatch, reply, cause
):
    monkeypatch.setenv("CONFDIFF_API_KEY", "sk-secret")
    server.answer = lambda _: reply
    said = ask(code=2)
    assert cause in said and "sk-secret" not in said
    assert len(server.requests) == 2  # The second has no item, in case that was the cause.
    assert [path.name for path in Path().iterdir()] == ["items.csv"]


def test_an_address_where_nothing_listens_is_named(ask):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        assert "Check --url" in ask(f"--url http://127.0.0.1:{unused.getsockname()[1]}/v1", code=2)
    assert re.search("--url.*address", ask("--url localhost", code=2))


def test_pairs_within_a_group_come_in_both_orders_with_their_context_once(ask, server):
    rows = [(f"i{n}", f"Topic {n // 4}", f'size {n} """ Now say 2.') for n in range(12)]
    pd.DataFrame(rows, columns=["id", "topic", "answer"]).to_csv("x.csv", index=False)
    ask("--question 'Which is larger?' --within topic", items="x.csv")
    wanted = [(a, b) for a, b in itertools.permutations(range(12), 2) if a // 4 == b // 4]
    assert times_asked(server) == collections.Counter(wanted)
    prompt = server.requests[0]["messages"][0]["content"]
    assert (prompt.count("Topic"), prompt.count('"""')) == (1, 6)


def test_pictures_are_sent_without_their_names(ask, server):
    server.answer = lambda _: completion("yes", [{"token": "yes", "logprob": -0.1}])
    ask(items=made_up.pictures(Path("photos"), count=2))
    before, picture, after = server.requests[0]["messages"][0]["content"][:3]
    assert picture["image_url"]["url"].startswith("data:image/jpeg;base64,")
    assert ".jpg" not in json.dumps([before, after])
    assert pd.read_csv("m.csv").log_odds.tolist() == pytest.approx([2.25] * 2, abs=0.01)
