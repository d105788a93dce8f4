"""`confdiff ask`: a language model's answers about the items, as a file for `fit` and `rank`."""

import collections
import statistics
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from confdiff_jax._support.errors import InputError
from confdiff_jax._support.progress import notice
from confdiff_jax.cli import command, fitted, table_flags
from confdiff_jax.cli.command import Command

if TYPE_CHECKING:
    from confdiff_jax.collecting.asking.prompts import Prompter


@click.command(cls=Command)
@click.argument("items", type=table_flags.existing_path)
@click.option("--question", required=True, metavar="TEXT", help="What people are asked, too.")
@click.option(
    "--model",
    required=True,
    metavar="NAME",
    help="Its name at --url, or else on the Hugging Face hub, or its folder.",
)
@click.option(
    "--url",
    help="A server that speaks OpenAI's chat API. The items are sent to it, with any key in "
    "CONFDIFF_API_KEY. OPENAI_API_KEY goes only to OpenAI.  "
    "[default: none, so the model runs here]",
)
@click.option(
    "--out", type=Path, required=True, help="A .csv, .tsv, .xlsx, .parquet or .jsonl file."
)
@click.option("--within", metavar="COLUMN", help="Compare items that have the same value here.")
@click.option(
    "--about",
    type=click.Choice(["items", "pairs"]),
    help="[default: items for an English yes/no question, unless there is --within]",
)
@click.option(
    "--rounds", type=click.IntRange(1), default=3, show_default=True, help="Pairs for each item."
)
@click.option(
    "--limit", type=click.IntRange(0), help="The most requests, over all runs. 0 only counts them."
)
@click.option(
    "--at-once",
    type=click.IntRange(1, 256),
    default=8,
    show_default=True,
    help="Requests to --url.",
)
@click.option(
    "--per-minute", type=click.FloatRange(0, min_open=True), help="The most requests to --url."
)
@table_flags.show_option
@fitted.kind_option
@table_flags.table_flags(*table_flags.ITEM_FLAGS, "ignore", "systems")
def ask(
    items: Path,
    question: str,
    model: str,
    url: str | None,
    out: Path,
    within: str | None,
    about: str | None,
    rounds: int,
    limit: int | None,
    at_once: int,
    per_minute: float | None,
    show: tuple[str, ...],
    kinds: dict[str, str],
    **flags: Any,
) -> None:
    """Ask a language model about ITEMS, as one more judge for fit, rank or collect.

    If it is stopped, the same command carries on.

    Examples:
      confdiff ask reviews.csv --question "Is this kind?" --model google/flan-t5-base --out t5.csv
      confdiff ask answers.csv --question "Which answer is clearer?" --within prompt \\
          --model llama3.2 --url http://localhost:11434/v1 --out llama.csv
    """
    from confdiff_jax.analysis import contents
    from confdiff_jax.collecting.asking import answer_file, plan, prompts, replies, running
    from confdiff_jax.collecting.asking.local import LocalModel
    from confdiff_jax.collecting.asking.remote import RemoteModel
    from confdiff_jax.collecting.showing import pairing, visible
    from confdiff_jax.collecting.showing.display import Display

    if not (question := " ".join(question.split())):
        raise InputError("--question is blank.")
    options = table_flags.options_of(flags, features=tuple(kinds))
    compares = about == "pairs" if about else not visible.is_yes_or_no(question)
    options, within, found = pairing.settle(items, options, within, compares=compares)
    table_flags.tell(found)
    table, groups = visible.read_visible(items, options, within, show=show)
    display = Display.of(table, groups if within else None)
    if display.looks.media:
        raise InputError("A model cannot be asked about sound or video.")
    of_items = about == "items" if about else visible.is_yes_or_no(question) and not within
    prompter = prompts.Prompter(display, question, 1 if of_items else 2)
    columns = table.features.columns
    hashes = contents.of_items(table, columns)
    judge = (
        RemoteModel(url, model, prompter, at_once, per_minute)
        if url
        else LocalModel(model, prompter)
    )
    table_flags.tell(table.notices)

    with answer_file.opened(out) as file:
        # A file that began by knowing its items by their content carries on so.
        own = None if any(row["item_a"] == row["content_a"] for row in file.rows) else table.ids
        ids = list(map(str, hashes)) if own is None else own.tolist()
        planned = plan.single_items(ids) if of_items else plan.pairs(ids, groups, rounds)
        asker = running.Asker(judge, ids, hashes, columns, file)
        left = asker.still_to_ask(planned)
        paid_for = sum(row["problem"] not in replies.UNSEEN for row in file.rows)
        allowed = left if limit is None else left[: max(limit - paid_for, 0)]
        what = "one for each item" if of_items else "two for each pair, in both orders"
        notice(
            f"It takes {len(planned):,} requests: {what}. {len(planned) - len(left):,} are done."
        )
        if left:
            notice(f"Still to send: {_cost(left, prompter)}.")
        if 0 < len(allowed) < len(left):
            notice(f"Within --limit: {_cost(allowed, prompter)}.")
        command.say_that_it_resumes()
        if allowed:
            asker.ask(allowed, at_once if url else 1)
    if file.rows:
        places = {key: f"number {n}" for n, key in enumerate(ids, 1)} if table.ids is None else {}
        notice(_outcome(file.rows, out, places))


def _cost(requests: list[tuple[int, ...]], prompter: "Prompter") -> str:
    tokens = float(f"{sum(map(prompter.tokens, requests)):.2g}")
    return f"{len(requests):,} requests, of about {tokens:,.0f} tokens in all"


def _outcome(rows: list[dict[str, Any]], out: Path, places: dict[str, str]) -> str:
    """Counts the answers and the blanks. Items that have no ids are named by their `places`."""
    from confdiff_jax.collecting.asking.replies import TOO_LONG
    from confdiff_jax.collecting.asking.running import MORE_CONTEXT

    by_problem = collections.defaultdict(list)
    for row in {(row["item_a"], row["item_b"]): row for row in rows}.values():
        by_problem[row["problem"]].append(row)
    answers = len(by_problem.pop(None, []))
    use = " Give it to fit or rank beside people's answers, or to collect --with."
    lines = [f"{out} has {answers:,} model-labelled answers." + use * bool(answers)]
    for problem, blank in by_problem.items():
        item = statistics.mode(row[f"item_{s}"] for row in blank for s in "ab" if row[f"item_{s}"])
        said = next(row["reply"] for row in blank if item in (row["item_a"], row["item_b"]))
        lines.append(
            f"Left blank: {len(blank):,} {problem}, as for item {places.get(item, repr(item))}"
            + (f": {said}" if said else ".")
        )
    return "\n".join(lines + [MORE_CONTEXT] * (TOO_LONG in by_problem))
