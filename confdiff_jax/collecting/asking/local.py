"""A language model that runs on this machine. It writes only as far as its answer."""

import functools
import threading
from collections.abc import Iterator, Sequence
from typing import Any

from confdiff_jax._support import hub
from confdiff_jax._support.errors import InputError
from confdiff_jax.collecting.asking import replies
from confdiff_jax.collecting.asking.prompts import Basis, Prompter
from confdiff_jax.collecting.asking.replies import Reply

_TOKENS_READ = 50
_LONGEST_PROMPT = 2_048  # Where a model has no limit of its own, as T5 has not.


class LocalModel:
    """Has the same attributes as `RemoteModel`."""

    def __init__(self, name: str, prompter: Prompter) -> None:
        if prompter.display.looks.pictures:
            raise InputError(
                "Pictures need a model that sees, on a server such as Ollama. Give its --url."
            )
        self.name, self.prompter = name, prompter
        self.basis: Basis | None = "log-probabilities"
        self.stopping = threading.Event()

    def ask(self, rows: Sequence[int]) -> Reply:
        if self.basis != "log-probabilities":
            raise InputError("The answers so far are a server's numbers. Give its --url again.")
        tokenizer, model = self._loaded
        prompt = "".join(map(str, self.prompter.parts(rows, self.basis)))
        for special in tokenizer.all_special_tokens:  # An item must not pass for a turn's end.
            prompt = prompt.replace(special, " ")
        if self._misses_most(prompt, tokenizer):
            return Reply(None, replies.UNREADABLE, "The model does not know the item's letters.")
        if tokenizer.chat_template:
            turn = [{"role": "user", "content": prompt}]
            prompt = tokenizer.apply_chat_template(
                turn, tokenize=False, add_generation_prompt=True, enable_thinking=False
            )
            if prompt.rstrip().endswith("<think>"):  # Some templates have no such switch.
                prompt += "\n</think>\n\n"
        elif not model.config.is_encoder_decoder:
            prompt += "\nAnswer:"
        tokens = tokenizer(prompt, add_special_tokens=not tokenizer.chat_template, verbose=False)[
            "input_ids"
        ]
        longest = getattr(model.config, "max_position_embeddings", _LONGEST_PROMPT)
        if len(tokens) + replies.TOKENS_TO_ANSWER > longest:
            return Reply(None, replies.TOO_LONG)
        return replies.from_tokens(self._write(tokens), self.prompter.words)

    def _write(self, prompt: list[int]) -> Iterator[tuple[str, replies.Top]]:
        """Yields the reply's tokens one by one, each with the likeliest in its place."""
        import torch

        tokenizer, model = self._loaded
        inputs = {"input_ids": (growing := list(prompt))}
        if model.config.is_encoder_decoder:
            inputs["decoder_input_ids"] = growing = [model.config.decoder_start_token_id]
        for _ in range(replies.TOKENS_TO_ANSWER):
            tensors = {
                name: torch.tensor([ids], device=model.device) for name, ids in inputs.items()
            }
            with torch.inference_mode():
                logits = model(**tensors).logits[0, -1]
            values, numbers = logits.float().log_softmax(-1).topk(_TOKENS_READ)
            tokens = tokenizer.batch_decode(numbers[:, None])
            yield tokens[0], list(zip(tokens, values.tolist(), strict=True))
            growing.append(int(numbers[0]))

    def _misses_most(self, prompt: str, tokenizer: Any) -> bool:
        """Returns whether the tokenizer drops most of the items, as T5's does with Chinese."""
        read = tokenizer.decode(tokenizer.encode(prompt, verbose=False), skip_special_tokens=True)
        template = self.prompter.template("log-probabilities").replace("{item}", "")
        whole, kept, ours = (sum(map(str.isalnum, text)) for text in (prompt, read, template))
        return whole - kept > max(whole - ours, 0) / 2

    @functools.cached_property
    def _loaded(self) -> tuple[Any, Any]:
        hub.require_pytorch(self.name)
        located = hub.locate(self.name, role="model")
        from confdiff_jax.analysis.encoders.pretrained import in_pytorch

        return in_pytorch.load_language_model(located)
