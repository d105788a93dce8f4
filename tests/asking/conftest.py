"""A stand-in for a chat server, on loopback, which misbehaves on request."""

import http.server
import json
import math
import re
import threading

import pandas as pd
import pytest

from confdiff_jax.collecting.asking import remote


def completion(text, top=None, finish="stop", **message):
    tokens = top and [{"token": text, "logprob": 0, "top_logprobs": top}]
    choice = {"message": {"content": text, **message}, "finish_reason": finish}
    return 200, {"choices": [choice | {"logprobs": top and {"content": tokens}}]}, {}


def failure(status, message="", **headers):
    return status, {"error": {"message": message}}, headers


def sizes_in(request):
    """A prompt with no item in it gives -1."""
    found = re.findall(r"size (\d+)", json.dumps(request["messages"]))
    return [int(size) for size in found] or [-1]


def faithful(request):
    """Knows each item's size. Of two, it leans far toward the first."""
    sizes = sizes_in(request)
    is_pair = len(sizes) == 2
    log_odds = (sizes[1] - sizes[0]) / 10 - 3 if is_pair else sizes[0] / 10 - 2
    share = 1 / (1 + math.exp(-log_odds))
    if not request.get("logprobs"):
        return completion(str(round(100 * share)))
    words = zip(("1", "2") if is_pair else (" No", "Yes"), (1 - share, share), strict=True)
    top = [{"token": word, "logprob": math.log(p)} for word, p in words]
    return completion(max(top, key=lambda each: each["logprob"])["token"], top)


@pytest.fixture
def server(monkeypatch):
    """Set `answer` to change its replies. `requests` has each body, with its `key`."""
    monkeypatch.setattr(remote, "FIRST_PAUSE", 0.001)
    for name in ("CONFDIFF_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.delenv(name, raising=False)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            request["key"] = self.headers["Authorization"]
            request["headers"] = dict(self.headers)
            self.server.requests.append(request)
            status, body, headers = self.server.answer(request)
            self.send_response(status)
            for header in {"Content-Type": "application/json", **headers}.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

        def log_message(self, *_):
            pass

    class Server(http.server.ThreadingHTTPServer):
        request_queue_size = 64

        def handle_error(self, *_):
            """A client that has given up closes the connection."""

    with Server(("127.0.0.1", 0), Handler) as server:
        server.requests, server.answer = [], faithful
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def ask(confdiff, server):
    """Asks the stand-in about 40 items, whose truth is their size."""
    items = pd.DataFrame({"id": [f"i{n}" for n in range(40)], "gold_score": range(40)})
    items.assign(text=[f"A thing of size {n}" for n in range(40)]).to_csv("items.csv", index=False)

    def ask(flags="", code=0, items="items.csv"):
        usual = f"--question 'Is it large?' --model m --url {server.url} --out m.csv"
        return confdiff(f"ask {items} {usual} {flags}", code).stderr

    return ask
