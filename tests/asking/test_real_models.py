"""Real language models: one run here, and a chat model behind `transformers serve` on loopback."""

import importlib.util
import os
import shlex
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.skipif(
    not os.environ.get("CONFDIFF_TEST_ENCODERS"),
    reason="set CONFDIFF_TEST_ENCODERS to download models",
)
REVIEWS = {
    "good": "A wonderful film. I loved every minute.",
    "bad": "Awful, dull and far too long.",
}


@pytest.fixture(autouse=True)
def _reviews(confdiff):
    pd.DataFrame(REVIEWS.items(), columns=["id", "text"]).to_csv("reviews.csv", index=False)


def test_the_tutorial_s_model_runs_here_and_tells_praise_from_blame(command, confdiff, blocks):
    (prepare,) = (block for block in blocks("docs/tutorial.md", "python") if "reviews" in block)
    exec(prepare, names := {"np": np, "pd": pd})
    ask, rank = (
        shlex.split(line)[1:] for line in blocks("docs/tutorial.md", "sh")[-1].splitlines()
    )
    subprocess.run([*command, *ask], check=True)
    log_odds = pd.read_csv("t5.csv", index_col="item_a").log_odds.sort_index()
    assert np.corrcoef(log_odds, names["stars"].sum(axis=1))[0, 1] > 0.6
    confdiff(shlex.join(rank))
    assert "flan-t5-base&#39; is worth using" in Path("reviews.html").read_text(encoding="utf-8")


@pytest.mark.skipif(not importlib.util.find_spec("uvicorn"), reason="needs transformers[serving]")
def test_a_real_server_s_replies_are_each_read_or_left_blank(confdiff, monkeypatch):
    from confdiff_jax.collecting.asking import remote

    monkeypatch.setitem(remote._OPTIONS["number"], "max_tokens", 12)  # It rambles, and slowly.
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    serve = [
        Path(sys.executable).with_name("transformers"),
        "serve",
        "--host=127.0.0.1",
        f"--port={port}",
    ]
    with subprocess.Popen(serve) as server:
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if not probe.connect_ex(("127.0.0.1", port)):
                        break
                time.sleep(0.2)
            confdiff(
                "ask reviews.csv --question 'Is this review positive?' --out chat.csv "
                f"--model HuggingFaceTB/SmolLM2-135M-Instruct --url http://127.0.0.1:{port}/v1"
            )
        finally:
            server.kill()
    replies = pd.read_csv("chat.csv")
    assert (
        replies.reply.notna().all() and (replies.log_odds.isna() == replies.problem.notna()).all()
    )


def test_a_model_here_answers_only_about_what_it_can_read_whole(confdiff):
    texts = {
        "fine": "Lovely, 好!",
        "long": "Awful. " * 3_000,
        "foreign": "这部电影非常好看，我很喜欢。",
    }
    pd.DataFrame(texts.items(), columns=["id", "text"]).to_csv("x.csv", index=False)
    confdiff("ask x.csv --question 'Is it kind?' --model google/flan-t5-base --out t5.csv")
    assert pd.read_csv("t5.csv").dropna(subset="log_odds").item_a.tolist() == ["fine"]
