"""The ways of particular servers, replayed by the stand-in."""

import collections
import json
import math
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.asking.conftest import completion, failure, faithful, sizes_in

openai = pytest.importorskip("openai")
TRUTH = np.arange(40) / 10 - 2
SWITCHES = ("chat_template_kwargs", "reasoning_effort")


def answers():
    table = pd.read_csv("m.csv")
    return table.set_index(table.item_a.str[1:].astype(int)).sort_index()


def thinking(request, field="reasoning"):
    """Its log-probabilities are those of its thoughts, which here start like an answer."""
    if not request.get("logprobs"):
        return faithful(request)
    reply = completion("Yes", [{"token": "Yes", "logprob": 0}], "length", **{field: "Yes, so"})
    reply[1]["choices"][0]["message"]["content"] = ""
    return reply


def ollama(request):
    return faithful(request) if request.get("reasoning_effort") == "none" else thinking(request)


def llama_cpp(request):
    is_off = request.get("chat_template_kwargs") == {"enable_thinking": False}
    return faithful(request) if is_off else thinking(request, "reasoning_content")


def older_vllm(request):
    if "reasoning_effort" in request:
        return failure(400, "('body', 'reasoning_effort'): should be 'low', 'medium' or 'high'")
    return llama_cpp(request)


def openai_plain(request):
    unknown = ", ".join(name for name in SWITCHES if name in request)
    return failure(400, f"Unrecognized arguments: {unknown}") if unknown else faithful(request)


def openai_reasoning(request):
    if "chat_template_kwargs" in request:
        return failure(400, "Unknown parameter: 'chat_template_kwargs'.")
    if "max_tokens" in request:
        return failure(400, "'max_tokens' is not supported. Use 'max_completion_tokens'.")
    if "logprobs" in request and request.get("reasoning_effort") != "none":
        return failure(400, "'logprobs' is not supported with this model.")
    return faithful(request)


def gemini(request):
    if unknown := [name for name in ("logprobs", "chat_template_kwargs") if name in request]:
        return 400, [{"error": {"code": 400, "message": f'Unknown name "{unknown[0]}"'}}], {}
    return faithful(request)


def must_think(request):
    if "reasoning_effort" in request:
        return failure(400, "The model does not support setting thinking_budget to 0.")
    return thinking(request)


def needs_tokens(request):
    if request["max_tokens"] < 500:
        return failure(400, "max_tokens or model output limit was reached.")
    return faithful(request)


@pytest.mark.parametrize(
    ("kind", "basis"),
    [
        *(
            (kind, "log-probabilities")
            for kind in (
                ollama,
                llama_cpp,
                older_vllm,
                openai_plain,
                openai_reasoning,
                needs_tokens,
            )
        ),
        *((kind, "number") for kind in (gemini, must_think, thinking)),
    ],
)
def test_each_server_gives_the_best_answers_that_it_can(ask, server, kind, basis):
    server.answer = kind
    ask()
    assert set(answers().basis) == {basis} and len(server.requests) <= 43
    assert answers().log_odds.to_numpy() == pytest.approx(TRUTH, abs=0.05)


def test_an_answer_that_needs_too_much_thinking_is_cut_off(ask, server):
    server.answer = lambda r: needs_tokens(r | {"max_tokens": 0} if sizes_in(r) == [7] else r)
    ask()
    assert answers().problem.dropna().to_dict() == {7: "cut off"}


def test_a_filter_that_is_named_only_in_the_code_is_a_refusal(ask, server):
    filtered = 400, {"error": {"message": "Modify your prompt.", "code": "content_filter"}}, {}
    server.answer = lambda request: filtered if sizes_in(request) == [7] else faithful(request)
    ask()
    assert answers().problem.dropna().to_dict() == {7: "refused"}


def test_a_cause_in_a_list_is_shown_and_no_file_is_left(ask, server):
    server.answer = lambda _: (400, [{"error": {"message": "No such model"}}], {})
    assert "No such model" in ask(code=2) and not Path("m.csv").exists()


@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize(
    "reply",
    [
        failure(429, "Request too large for m on tokens per min"),
        failure(500, "The runner has stopped"),
        failure(400, "Invalid image"),
        failure(403, "Flagged"),
    ],
    ids=lambda reply: str(reply[0]),
)
def test_an_item_that_always_fails_is_named_and_holds_up_no_other(ask, server, reply, is_first):
    bad = sizes_in(server.requests[0]) if ask("--limit 1 --out first.csv") and is_first else [7]
    server.answer = lambda request: reply if sizes_in(request) == bad else ollama(request)
    for _ in range(2):
        said = ask()
        assert f"'i{bad[0]}'" in said and reply[1]["error"]["message"] in said
        assert answers().log_odds.dropna().tolist() == pytest.approx(
            np.delete(TRUTH, bad), abs=1e-3
        )
    server.answer = ollama
    ask("--limit 40")
    assert answers().log_odds.count() == 40


def test_of_pairs_without_ids_the_failing_item_is_named_by_its_place(ask, server):
    pd.read_csv("items.csv")[["text"]][:6].to_csv("x.csv", index=False)
    server.answer = lambda r: failure(413) if 3 in sizes_in(r) else faithful(r)
    assert "number 4" in ask("--about pairs", items="x.csv")


def test_an_item_that_takes_the_server_down_goes_last_in_the_next_run(ask, server):
    def answer(request):
        server.is_down |= sizes_in(request) == [7]
        return failure(502) if server.is_down else faithful(request)

    server.answer = answer
    for _ in range(2):
        server.is_down = False
        ask("--at-once 1", code=1)
    assert answers().problem.dropna().index.tolist() == [7] and len(answers()) == 40


def test_no_request_times_out_in_the_queue_of_a_slow_server(ask, monkeypatch):
    """It takes 30 s for each, one at a time. The seconds are counted, and not waited."""
    httpx, queue, sent = pytest.importorskip("httpx2"), threading.Barrier(8), collections.Counter()

    def answer(request):
        body, place = json.loads(request.content), 0
        sent[request.content] += 1
        if len(sent) > 1 and sent[request.content] == 1:
            place = queue.wait(30)
        if 30 * (place + 1) > request.extensions["timeout"]["read"]:
            raise httpx.ReadTimeout("timed out")
        return httpx.Response(200, json=faithful(body)[1])

    client = httpx.Client(transport=httpx.MockTransport(answer), trust_env=False)
    monkeypatch.setattr(openai, "DefaultHttpxClient", lambda **_: client)
    ask("--limit 9")
    assert list(sent.values()) == [1] * 9


@pytest.mark.parametrize(
    ("before", "is_read"),
    [
        (["Item", " "], True),
        (["**", "Ans", "wer", ":", " Item"], True),
        (["The", " answer", " is", " "], True),
        (["The", " "], False),
        (["Not", " item", " "], False),
    ],
)
def test_the_answer_is_read_after_words_that_only_lead_up_to_it(ask, server, before, is_read):
    status, body, headers = completion("".join(before) + "1", [{}])
    top = [{"token": "1", "logprob": math.log(0.6)}, {"token": "2", "logprob": math.log(0.3)}]
    tokens = [{"token": token, "logprob": -0.1} for token in before]
    body["choices"][0]["logprobs"]["content"] = [*tokens, top[0] | {"top_logprobs": top}]
    server.answer = lambda _: (status, body, headers)
    ask("--about pairs --limit 1")
    wanted = math.log(0.3 / 0.6) if is_read else math.nan
    assert answers().log_odds.item() == pytest.approx(wanted, abs=1e-3, nan_ok=True)
