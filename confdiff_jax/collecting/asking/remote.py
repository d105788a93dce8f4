"""A server that speaks OpenAI's chat API, reached through the official client."""

import contextlib
import dataclasses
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

Options = dict[str, Any]

_TOKENS_TO_THINK = 2_000  # Thinking counts as output.
_NO_THINKING = {
    "chat_template_kwargs": {"enable_thinking": False},  # llama.cpp and vLLM
    "reasoning_effort": "none",  # OpenAI, Azure, Gemini and Ollama
}
_OPTIONS: dict[Basis, Options] = {
    "log-probabilities": {
        "logprobs": True,
        "top_logprobs": 5,  # Azure lists no more.
        "max_tokens": replies.TOKENS_TO_ANSWER,
        "temperature": 0,
        **_NO_THINKING,
    },
    "number": {"max_tokens": _TOKENS_TO_THINK, "temperature": 0},
}
_NOT_THE_API = "It was not a reply of OpenAI's chat API."
_TOO_LONG = re.compile(r"(?i)context.{0,20}(length|size|window)|too (long|large)|token count.*exce")
_REFUSES = re.compile(r"(?i)\W*(i can(no|')?t|i('m| am) (sorry|unable|not able)|sorry|i won't)")


class OutageError(OSError):
    """The server stopped answering. The same command carries on later."""


class _NoLogProbabilitiesError(Exception):
    """The server cannot give them for this model."""


@dataclasses.dataclass
class _RequestError(Exception):
    """One request failed. `status` is 0 if no reply came, and `pause` is the one asked for."""

    status: int
    said: str
    may_pass: bool = False
    pause: str = ""


class RemoteModel:
    """Asks one model at one address. `ask` may be called from several threads.

    Attributes:
        basis: None until the first reply has shown whether log-probabilities are to be had.
        stopping: set it to end any waiting for a retry.
    """

    def __init__(
        self, url: str, name: str, prompter: Prompter, at_once: int, per_minute: float | None
    ) -> None:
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
            timeout=SECONDS_TO_REPLY * at_once,  # The server may answer them one at a time.
            max_retries=0,  # Its own retries would not hold the other threads back.
            http_client=openai.DefaultHttpxClient(**self._address.http_options()),
        )
        self.name, self.prompter, self._gap = name, prompter, 60 / (per_minute or float("inf"))
        self._lock, self._next_start, self._has_answered = threading.Lock(), 0.0, False
        self._options = dict(_OPTIONS)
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
        if reply.problem not in (*replies.UNSEEN, replies.REFUSED):
            self.basis, self._has_answered = self.basis or "log-probabilities", True
        return reply._replace(text=self._without_key(reply.text))

    def _ask(self, rows: Sequence[int], basis: Basis) -> Reply:
        """Until the first answer, it also finds out which options the server takes."""
        parts = self.prompter.parts(rows, basis)
        is_settled, options = self._has_answered, self._options[basis]
        while True:
            try:
                completion = self._send(parts, options)
                break
            except _RequestError as error:
                if "logprobs" in error.said.lower() and basis != "number":
                    raise _NoLogProbabilitiesError from None
                if problem := _problem_in(error, options):
                    return Reply(None, problem, error.said)
                if is_settled or not (others := _other_options(error, options)):
                    if error.may_pass or self._answers_others(options):
                        return Reply(None, replies.REJECTED, error.said)
                    raise (OutageError if is_settled else InputError)(self._cause(error)) from None
                options = others
        self._options[basis] = options
        send_again = functools.partial(self._send, options=options)
        with contextlib.suppress(_RequestError):  # It refuses, so it cuts none.
            if was_cut(parts, completion, send_again, self._context_limits):
                return Reply(None, replies.TOO_LONG, "The server read only part of it.")
        return self._read(completion, basis)

    def _send(self, parts: Parts, options: Options) -> Any:
        """Waits out the server's passing faults. A pause that it asks for holds every request.

        A fault that `may_pass` is raised only if this request alone keeps causing it.
        """
        for count in range(TRIES):
            try:
                return self._send_once(parts, options)
            except _RequestError as error:
                keeps_failing = count > 1 and error.status != 429
                if not error.may_pass or (keeps_failing and self._answers_others(options)):
                    raise
                asked, cause = error.pause, self._cause(error)
            pause = float(asked) if re.fullmatch(r"\d+(\.\d+)?", asked) else FIRST_PAUSE * 2**count
            if (keeps_failing and not self._has_answered) or pause > LONGEST_PAUSE:
                break
            with self._lock:
                self._next_start = max(self._next_start, time.monotonic() + pause)
        raise OutageError(f"{cause} Run the same command later, to carry on.")

    def _answers_others(self, options: Options) -> bool:
        """Sends a short prompt with no item in it, to tell an item's fault from the server's."""
        try:
            self._send_once([self.prompter.template("log-probabilities")], options)
        except _RequestError:
            return False
        return True

    def _send_once(self, parts: Parts, options: Options) -> Any:
        import openai

        messages: Any = [{"role": "user", "content": self._content(parts)}]
        self._wait_for_turn()
        try:
            completion = self._client.chat.completions.create(
                model=self.name, messages=messages, extra_body=options
            )
        except ValueError:  # The body is not JSON.
            completion = None
        except openai.APIStatusError as error:
            # Its `message` lacks a cause that is in a list, as Gemini's is, or in Azure's `code`.
            status, said = error.status_code, str(error.body or error.message)
            is_lasting = status == 429 and re.search("(?i)insufficient_quota|too large", said)
            may_pass = (status in (408, 409, 429) or status >= 500) and not is_lasting
            pause = error.response.headers.get("retry-after", "")
            raise _RequestError(status, said, may_pass, pause) from None
        except openai.APIConnectionError as error:
            may_pass = self._has_answered or isinstance(error, openai.APITimeoutError)
            raise _RequestError(0, f"No reply ({error.__cause__ or error}).", may_pass) from None
        if not getattr(completion, "choices", None):
            raise _RequestError(200, _NOT_THE_API)
        return completion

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
            thought = any(
                getattr(choice.message, n, "") for n in ("reasoning", "reasoning_content")
            )
            if thought or not (tokens and text.strip()) or text.lstrip().startswith("<think"):
                raise _NoLogProbabilitiesError
            written = (
                (
                    each.token,
                    [(top.token, float(top.logprob)) for top in each.top_logprobs or [each]],
                )
                for each in tokens
            )
            return replies.from_tokens(written, self.prompter.words)._replace(text=text)
        except (AttributeError, LookupError, TypeError):
            return Reply(None, replies.REJECTED, _NOT_THE_API)

    def _cause(self, error: _RequestError) -> str:
        status, remedy = error.status, ""
        if status in (401, 403):
            variables = " or ".join(self._address.key_variables)
            remedy = f"Check the key, which for this address is read from {variables}."
        elif (status < 400 or status == 404) and not self._has_answered:
            remedy = f"Check {'--model and ' * bool(status)}--url, which usually ends in /v1."
        what = f"replied with status {status}:" if status else "cannot be reached."
        said = " ".join(self._without_key(error.said).split())
        return f"The server {what} {said:.300} {remedy}".rstrip()

    def _without_key(self, text: str) -> str:
        """Some servers quote the key back."""
        return text.replace(self._address.key, "[the key]") if self._address.key else text


def _problem_in(error: _RequestError, options: Options) -> str | None:
    """Returns what is wrong with this one request, if the server says so."""
    if error.status == 413 or _TOO_LONG.search(error.said):
        return replies.TOO_LONG
    if re.search("content_filter|content_policy", error.said):
        return replies.REFUSED
    if "output limit was reached" in error.said and _TOKENS_TO_THINK in options.values():
        return replies.CUT_OFF
    return None


def _other_options(error: _RequestError, options: Options) -> Options | None:
    """Returns the options to try after the server refused these, or None if none are left."""
    if error.status not in (400, 422):
        return None
    said, others = error.said.lower(), dict(options)
    limit = "max_tokens" if "max_tokens" in options else "max_completion_tokens"
    if named := [
        name for name in (*_NO_THINKING, "temperature") if name in said and name in others
    ]:
        del others[named[0]]
    elif "max_completion_tokens" in said and limit == "max_tokens":
        others["max_completion_tokens"] = others.pop(limit)
    elif re.search(r"max_\w*tokens", said) and options[limit] < _TOKENS_TO_THINK:
        others[limit] = _TOKENS_TO_THINK
    elif switches := [name for name in _NO_THINKING if name in others]:
        del others[switches[0]]  # A model that must think may refuse one without naming it.
    else:
        return None
    return others
