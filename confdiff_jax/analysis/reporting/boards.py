"""What is said of a leaderboard: in the terminal, the report and JSON alike."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from confdiff_jax.analysis.fitting.assessment.findings import PROMISED_CHANCE, Neighbours
from confdiff_jax.analysis.fitting.board.board import Board, ControlCheck, Liking
from confdiff_jax.analysis.reporting.words import counted, percent, roughly, score, with_interval
from confdiff_jax.analysis.tables.columns import listed, quote
from confdiff_jax.held_out import records
from confdiff_jax.metrics import Estimate

_MOST_LINES, _MOVES_SHOWN = 20, 8


def rows(board: Board) -> list[dict[str, Any]]:
    """Returns each system's name, score and places, the best first."""
    columns = pd.DataFrame(board.fit.columns())
    if board.compares_all:
        columns[["place", "best_place", "worst_place"]] = board.places
    columns.insert(0, "id", [board.name(n) for n in columns.index])
    columns["group"] = board.fit.groups + 1
    return columns.iloc[board.best_first].to_dict("records")


def score_of(row: dict[str, Any]) -> Estimate:
    return Estimate(row["score"], row["low"], row["high"])


def places_of(row: dict[str, Any]) -> str:
    best, worst = row["best_place"], row["worst_place"]
    return f"place {best}" if best == worst else f"places {best} to {worst}"


def need(pair: Neighbours) -> str:
    """Says what would tell two neighbours apart, and what is lacking for that."""
    lacking, prompts, votes, with_new_judges = pair.need
    new = f"{roughly(prompts, 'more prompt')}, each with as many votes as these"
    new += " and with new judges in proportion" * with_new_judges
    chance = f"would give an {percent(PROMISED_CHANCE)} chance of telling"
    to_tell = f"{chance} {quote(pair.ahead)} from {quote(pair.behind)}."
    if votes:
        again = f"{roughly(votes, 'more vote')} on the same prompts"
        return f"About {again} {to_tell} Votes are lacking, though {new}, would do too."
    return f"About {new}, {to_tell} It is {lacking} that are lacking, and not votes."


def _of_liking(liking: Liking) -> str:
    name, difference, is_relative, rate = liking
    which = f"that is {difference:,.4g} higher in {quote(name)}"
    if is_relative and difference == 1:
        which = f"with some {name} against one with none"
    elif is_relative:
        times = (1 + difference) / (1 - difference)
        which = f"with {f'{times - 1:.0%} more' if times < 2 else f'{times:,.1f} times the'} {name}"
    unclear = " That is no clear liking." * (rate.low <= 0.5 <= rate.high)
    wins = with_interval(rate, " of the time")
    return f"An output {which}, and otherwise equal, wins {wins}.{unclear}"


def about_controls(found: ControlCheck) -> Iterator[str]:
    """Yields how much each control mattered, and then what that does to the places."""
    yield from map(_of_liking, found.likings)
    other = "Without the control" + "s" * (len(found.likings) > 1)
    other = other if found.is_applied else "With --control length"
    moves = [f"{quote(name)} from {now} to {then}" for name, now, then in found.moves]
    if rest := moves[_MOVES_SHOWN:]:
        moves[_MOVES_SHOWN:] = [f"and {len(rest):,} more"]
    changes = f"{counted(len(found.moves), 'place')} would change: {', '.join(moves)}."
    yield f"{other}, {changes if moves else 'no place would change.'}"


def lines(board: Board) -> Iterator[str]:
    """Yields the top of the board, and what the judges like, for a terminal."""
    battles = board.battles
    if board.compares_all and (battles.answers.outputs is not None or battles.controls):
        yield "The board, with 95% intervals:"
        shown = rows(board)[:_MOST_LINES]
        width = max(len(quote(row["id"])) for row in shown)
        for row in shown:
            group = f" in group {row['group']}" * bool(board.fit.groups.any())
            name, figures = quote(row["id"]), f"{score(score_of(row))}, {places_of(row)}{group}"
            yield f"  {row['place']:>2}. {name:<{width}}  {figures}"
        if len(shown) < len(board.fit.rows):
            yield "  The rest are in --report and --json."
    if (categories := board.categories) is not None:
        yield "Each category's order, whose intervals are in the board's table and the report:"
        for category, own in list(categories.groupby("category", sort=False))[:_MOST_LINES]:
            yield f"  {quote(category)}: {listed(own['id'])}"
    for each in board.control_checks:
        yield " ".join(about_controls(each))


def to_json(board: Board) -> dict[str, Any]:
    def as_records(table: pd.DataFrame | None) -> Any:
        return None if table is None else json.loads(table.to_json(orient="records"))

    order, people, categories = board.best_first, board.without_models, board.categories
    rates = None
    if board.compares_all:
        table = pd.DataFrame(board.win_rates[np.ix_(order, order)])
        rates = json.loads(table.to_json(orient="values"))
    if people is not None:
        people = people.assign(id=[board.name(n) for n in people.index]).sort_values("place")
    return {
        "prompts": board.prompts or None,
        "systems": rows(board),
        "win_rates": rates,
        "neighbours": records.to_json(board.neighbours),
        "control_checks": records.to_json(board.control_checks),
        "without_model_judges": as_records(people),
        "categories": as_records(None if categories is None else categories.drop(columns="row")),
    }
