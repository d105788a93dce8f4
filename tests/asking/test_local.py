"""A model that runs here, played by a table of what follows each token."""

import math
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from confdiff_jax.collecting.asking.local import LocalModel

FOLLOWS = {
    "Reply": {"<think>": 1.0},
    "<think>": {"Hmm": 1.0},
    "</think>": {"Item": 1.0},
    "Item": {"1": 0.2, "2": 0.8},
}


@pytest.mark.parametrize(
    "ending",
    ["Reply {% if enable_thinking is false %}<think> </think>{% endif %}", "Reply <think>\n"],
    ids=["has a switch", "always thinks"],
)
def test_thinking_is_turned_off_and_the_answer_is_read_after_item(confdiff, monkeypatch, ending):
    torch, transformers = map(pytest.importorskip, ("torch", "transformers"))
    import tokenizers

    words = ["?", *FOLLOWS, "Hmm", "1", "2", *(f"other{n}" for n in range(50))]
    reader = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({w: n for n, w in enumerate(words)}, "?")
    )
    reader.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=reader)
    tokenizer.chat_template = "{{ messages[0].content }} " + ending

    def model(input_ids):
        chances = FOLLOWS[words[input_ids[0, -1]]]
        return SimpleNamespace(logits=torch.tensor([[[chances.get(w, 1e-9) for w in words]]]).log())

    model.config, model.device = SimpleNamespace(is_encoder_decoder=False), "cpu"
    monkeypatch.setattr(LocalModel, "_loaded", (tokenizer, model))
    monkeypatch.setattr(LocalModel, "_misses_most", lambda *_: False)
    Path("x.csv").write_text("id,text\na,A small thing\nb,A large thing\n")
    confdiff("ask x.csv --question 'Which is larger?' --model m --out m.csv")
    assert pd.read_csv("m.csv").log_odds.tolist() == pytest.approx([math.log(4)] * 2, abs=1e-3)
