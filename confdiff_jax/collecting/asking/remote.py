"""A server that speaks OpenAI's chat API, reached through the official client."""

import contextlib
import functools
import re
import threading
import time
from collections.abc import Sequence
from typing import Any

from confdiff_jax._support.errors import InputError
from confdiff_jax._support.progress import notice
from confdiff_jax.collecting.asking import replies
from confdiff_jax.collecting.asking.address import Address
from confdiff_jax.collecting.asking.cut_prompts import was_cut
from confdiff_jax.collecting.asking.prompts import Basis, Parts, Picture, Prompter
from confdiff_jax.collecting.asking.replies import Reply

SECONDS_TO_REPLY, FIRST_PAUSE, LONGEST_PAUSE, TRIES = 180.0, 1.0, 120.0, 7

# Azure lists at most five tokens. A number may follow a model's thinking, which counts as output.
_OPTIONS: dict[Basis, dict[str, Any]] = {
    "log-probabilities": {"logprobs": True, "top_logprobs": 5, "max_tokens": 4, "temperature": 0},
    "number": {"max_tokens": 2_000, "temperature": 0},
}
_TOO_LONG = re.compile(r"(?i)context.{0,20}(length|size|window)|too (long|large)")
_REFUSES = re.compile(r"(?i)\W*(i can(no|')?t|i('m| am) (sorry|unable|not able)|sorry|i won't)")


class OutageError(OSError):
    """The server stopped answering. The same command carries on later."""


class _NoLogProbabilitiesError(Exception):
    """The server cannot give them for this model."""


class RemoteModel:
    """Asks one model at one address. `ask` may be called from several threads.

    Attributes:
        basis: None until the first reply has shown whether log-probabilities are to be had.
        stopping: set it to end any waiting for a retry.
    """

    def __init__(self, url: str, name: str, prompter: Prompter, per_minute: float | None) -> None:
        self._address = Address.of(url)
        try:
            import openai
        except ImportError:
            raise InputError(
                "--url needs the openai package. In your clone of confdiff-jax, run: "
                'pip install ".[ask]"'
            ) from None
        self._client = openai.OpenAI(
            base_url=url,
            api_key=self._address.key or "none",  # A local server needs none, but the client does.
            timeout=SECONDS_TO_REPLY,
            max_retries=0,  # Its own retries would not hold the other threads back.
            http_client=openai.DefaultHttpxClient(**self._address.http_options()),
        )
        self.name, self.prompter, self._gap = name, prompter, 60 / (per_minute or float("inf"))
        self._lock, self._next_start, self._has_answered = threading.Lock(), 0.0, False
        self._renamed: dict[str, str | None] = {}
        self._context_limits: set[int] = set()
        self.basis: Basis | None = None
        self.stopping = threading.Event()

    def ask(self, rows: Sequence[int]) -> Reply:
        try:
            reply = self._ask(rows, self.basis or "log-probabilities")
        except _NoLogProbabilitiesError:
            if self.basis:  # Numbers and log-probabilities are not on one scale.
                if self._has_answered:
                    return Reply(None, replies.UNREADABLE)
                raise InputError(
                    "The answers so far came from log-probabilities, which this server does not "
                    "give. Choose another --out."
                ) from None
            notice("This model gives no log-probabilities, so it is asked for a number.")
            self.basis = "number"
            reply = self._ask(rows, self.basis)
        if reply.problem not in (replies.TOO_LONG, replies.REFUSED):
            self.basis, self._has_answered = self.basis or "log-probabilities", True
        return reply._replace(text=self._without_key(reply.text))

    def _ask(self, rows: Sequence[int], basis: Basis) -> Reply:
        import openai

        parts = self.prompter.parts(rows, basis)
        while True:
            options = {self._renamed.get(name, name): v for name, v in _OPTIONS[basis].items()}
            options.pop(None, None)
            try:
                completion = self._send(parts, options)
                send_again = functools.partial(self._send, options=options)
                with contextlib.suppress(openai.APIStatusError):  # It refuses, so it cuts none.
                    if was_cut(parts, completion, send_again, self._context_limits):
                        return Reply(None, replies.TOO_LONG, "The server read only part of it.")
                return self._read(completion, basis)
            except openai.APIStatusError as error:
                said = error.message.lower()
                if "logprobs" in said and basis != "number":
                    raise _NoLogProbabilitiesError from None
                if _TOO_LONG.search(said) or error.status_code == 413:
                    return Reply(None, replies.TOO_LONG)
                if "content_filter" in said or "content_policy" in said:
                    return Reply(None, replies.REFUSED)
                # OpenAI's reasoning models refuse two options that other servers need.
                if "max_completion_tokens" in said and "max_tokens" in options:
                    self._renamed["max_tokens"] = "max_completion_tokens"
                elif "temperature" in said and "temperature" in options:
                    self._renamed["temperature"] = None
                elif self._has_answered and error.status_code in (400, 422):
                    return Reply(None, replies.REJECTED, error.message)
                else:
                    raise InputError(self._cause(error)) from None

    def _send(self, parts: Parts, options: Any) -> Any:
        """Sends a request until it is answered. A pause that the server asks for holds them all."""
        import openai

        messages: Any = [{"role": "user", "content": self._content(parts)}]
        for count in range(TRIES):
            self._wait_for_turn()
            try:
                return self._client.chat.completions.create(
                    model=self.name, messages=messages, **options
                )
            except ValueError:  # The body is not JSON.
                return None
            except openai.APIStatusError as error:
                is_passing = error.status_code in (408, 409, 429) or error.status_code >= 500
                if not is_passing or error.code == "insufficient_quota":
                    raise
                asked, cause = error.response.headers.get("retry-after", ""), self._cause(error)
                gives_up_early = not self._has_answered and error.status_code != 429 and count > 1
            except openai.APIConnectionError as error:
                asked, cause = "", f"The server cannot be reached ({error.__cause__ or error})."
                if not (self._has_answered or isinstance(error, openai.APITimeoutError)):
                    raise InputError(self._without_key(f"{cause} Check --url.")) from None
                gives_up_early = not self._has_answered and count > 0
            pause = float(asked) if re.fullmatch(r"\d+(\.\d+)?", asked) else FIRST_PAUSE * 2**count
            if gives_up_early or pause > LONGEST_PAUSE:
                break
            with self._lock:
                self._next_start = max(self._next_start, time.monotonic() + pause)
        raise OutageError(self._without_key(f"{cause} Run the same command later, to carry on."))

    def _wait_for_turn(self) -> None:
        while not self.stopping.is_set():
            with self._lock:
                if (wait := self._next_start - time.monotonic()) <= 0:
                    self._next_start = time.monotonic() + self._gap
                    return
            self.stopping.wait(wait)
        raise OutageError("Stopped.")

    def _content(self, parts: Parts) -> Any:
        if not any(isinstance(part, Picture) for part in parts):
            return "".join(map(str, parts))
        return [
            {"type": "image_url", "image_url": {"url": self.prompter.address_of(part)}}
            if isinstance(part, Picture)
            else {"type": "text", "text": part}
            for part in parts
        ]

    def _read(self, completion: Any, basis: Basis) -> Reply:
        try:
            choice = completion.choices[0]
            text, tokens = choice.message.content or "", choice.logprobs and choice.logprobs.content
            is_refused = choice.message.refusal or choice.finish_reason == "content_filter"
            if is_refused or _REFUSES.match(text):
                return Reply(None, replies.REFUSED, text)
            if basis == "number" and choice.finish_reason == "length":
                return Reply(None, replies.CUT_OFF, text)
            if basis == "number":
                return replies.from_number(text, self.prompter.words)
            if not (tokens and text.strip()) or text.lstrip().startswith("<think"):
                raise _NoLogProbabilitiesError
            if (first := next((each for each in tokens if replies.bare(each.token)), None)) is None:
                return Reply(None, replies.CUT_OFF, text)
            top = [(each.token, float(each.logprob)) for each in first.top_logprobs or [first]]
            return replies.from_log_probabilities(top, self.prompter.words)._replace(text=text)
        except (AttributeError, IndexError, TypeError):
            if self._has_answered:
                return Reply(None, replies.REJECTED, "The reply was not one of the chat API's.")
            raise InputError(
                "What is at --url does not answer as OpenAI's chat API does. Such an address "
                "usually ends in /v1."
            ) from None

    def _cause(self, error: Any) -> str:
        status = error.status_code
        remedy = ""
        if status in (401, 403):
            variables = " or ".join(self._address.key_variables)
            remedy = f"Check the key, which for this address is read from {variables}."
        elif status == 404 or 300 <= status < 400:
            remedy = "Check --model and --url, which usually ends in /v1."
        said = " ".join(self._without_key(error.message).split())
        return f"The server replied with status {status}: {said:.300} {remedy}".rstrip()

    def _without_key(self, text: str) -> str:
        """Some servers quote the key back."""
        return text.replace(self._address.key, "[the key]") if self._address.key else text
