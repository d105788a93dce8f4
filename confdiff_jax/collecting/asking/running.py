"""Asking a model whatever its file does not have yet."""

import dataclasses
import json
import shlex
import threading
from collections.abc import Sequence
from concurrent import futures
from typing import Any

from confdiff_jax._support import progress
from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables.columns import listed, quote
from confdiff_jax.collecting.asking.answer_file import ABOUT, AnswerFile, Row
from confdiff_jax.collecting.asking.local import LocalModel
from confdiff_jax.collecting.asking.plan import Rows
from confdiff_jax.collecting.asking.remote import OutageError, RemoteModel
from confdiff_jax.collecting.asking.replies import REJECTED, TOO_LONG, UNSEEN, Reply

MORE_CONTEXT = (
    "Raise the server's context (OLLAMA_CONTEXT_LENGTH for Ollama, -c for llama.cpp), and run the "
    "same command again. Or take a model that reads longer texts."
)

_BLANKS_BEFORE_GIVING_UP = 20


@dataclasses.dataclass(frozen=True)
class Asker:
    """One model, one question and one file. `ids` and `contents` have an entry for each item."""

    model: RemoteModel | LocalModel
    ids: Sequence[str]
    contents: Sequence[str | None]
    columns: Sequence[str]
    file: AnswerFile

    def still_to_ask(self, plan: list[Rows]) -> list[Rows]:
        """Returns the plan without what the file has. It refuses a file that is another run's."""
        rows = self.file.rows
        self._check_same_prompt(rows)
        self._check_same_items(rows)
        self.model.basis = next(filter(None, (row["basis"] for row in rows)), self.model.basis)
        problem_of = {tuple(row[name] for name in ABOUT): row["problem"] for row in rows}
        distinct = {tuple(map(self._about(each).get, ABOUT)): each for each in plan}
        new = [each for about, each in distinct.items() if about not in problem_of]
        # The model never answered these. They go last, in case the server always rejects one.
        return new + [each for about, each in distinct.items() if problem_of.get(about) in UNSEEN]

    def _check_same_prompt(self, rows: list[Row]) -> None:
        for shown in map(json.loads, {row["columns"] for row in rows}):
            if shown != list(self.columns):
                flags = [f"--show {shlex.quote(n)}" for n in shown if n not in self.columns]
                flags += [f"--ignore {shlex.quote(n)}" for n in self.columns if n not in shown]
                raise InputError(
                    f"That file was made with another choice of columns: {listed(shown)}. To start "
                    f"anew, choose another --out. To carry on as before: {' '.join(flags)}"
                )
        prompter = self.model.prompter
        usual = {
            "model": [self.model.name],
            "question": [prompter.question],
            "prompt": [prompter.template(basis) for basis in ("log-probabilities", "number")],
        }
        for name, allowed in usual.items():
            if any(row[name] not in allowed for row in rows):
                flag = "--about or --within" if name == "prompt" else f"--{name}"
                raise InputError(f"That file was made with another {flag}. Choose another --out.")

    def _check_same_items(self, rows: list[Row]) -> None:
        now = dict(zip(self.ids, self.contents, strict=True))
        then = [(row[f"item_{side}"], row[f"content_{side}"]) for row in rows for side in "ab"]
        is_same = [now[item] == content for item, content in then if item in now]
        if is_same and not any(is_same):
            raise InputError("That file is about other items with these ids. Choose another --out.")

    def ask(self, requests: list[Rows], at_once: int) -> None:
        """Asks, and stores each reply as it comes. The first goes alone, to show any fault."""
        waiting, had, lock = iter(requests), len(self.file.rows), threading.Lock()
        faults: list[Exception] = []

        def ask_one(rows: Rows) -> None:
            try:
                reply = self.model.ask(rows)
            except OutageError as outage:
                with lock:  # This request may have caused it, so the next run sends it last.
                    if self.file.rows and not self.model.stopping.is_set():
                        self._store(rows, Reply(None, REJECTED, str(outage)))
                raise
            with lock:
                self._store(rows, reply)
                update(len(self.file.rows) - had, "")
                self._check_that_it_answers(had)

        def keep_asking() -> None:
            try:
                while not self.model.stopping.is_set() and (rows := next(waiting, None)):
                    ask_one(rows)
            except Exception as fault:  # The other threads must send no more.
                faults.append(fault)
                self.model.stopping.set()

        with progress.bar("Asking", len(requests)) as update:
            for rows in waiting:
                ask_one(rows)
                if at_once > 1 and self.model.basis:
                    break
            with futures.ThreadPoolExecutor(at_once) as pool:
                try:
                    futures.wait([pool.submit(keep_asking) for _ in range(at_once)])
                finally:  # After Ctrl-C, the pool still waits for the replies on their way.
                    self.model.stopping.set()
        if faults:
            raise faults[0]

    def _store(self, rows: Rows, reply: Reply) -> None:
        self.file.add(
            **self._about(rows),
            log_odds=None if reply.log_odds is None else round(reply.log_odds, 4),
            problem=reply.problem,
            reply=reply.text,
            model=self.model.name,
            question=self.model.prompter.question,
            basis=self.model.basis,
            prompt=self.model.prompter.template(self.model.basis or "log-probabilities"),
            columns=json.dumps(list(self.columns)),
        )

    def _about(self, rows: Rows) -> dict[str, Any]:
        found: dict[str, Any] = {"item_b": None, "content_b": None}
        for side, row in zip("ab", rows, strict=False):
            found |= {f"item_{side}": self.ids[row], f"content_{side}": self.contents[row]}
        return found

    def _check_that_it_answers(self, had: int) -> None:
        rows = self.file.rows
        if len(rows) - had == _BLANKS_BEFORE_GIVING_UP and all(row["problem"] for row in rows):
            problem, reply = rows[-1]["problem"], rows[-1]["reply"]
            advice = MORE_CONTEXT if problem == TOO_LONG else "Try another model or question."
            raise InputError(
                f"None of the first {len(rows)} replies could be used, so it stopped. The last was "
                f"{problem}: {quote(reply)}. {advice}"
            )
