"""Settling whether the items are systems' outputs, which are paired within their prompts."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.tables import Options, frames, origins
from confdiff_jax.analysis.tables.columns import key, listed, quote
from confdiff_jax.analysis.tables.distinct import is_constant_within
from confdiff_jax.analysis.tables.layouts.ambiguity import Flags, asking
from confdiff_jax.analysis.tables.records import outputs, systems
from confdiff_jax.analysis.tables.records.items import read_with_ids
from confdiff_jax.analysis.tables.records.systems import Reading

_AS_IT_IS: tuple[str, Flags] = "each row is one item, with no system", {"systems": "none"}


class Pairing(NamedTuple):
    """The flags, with `systems` and `within` as they were given or as the table shows them."""

    options: Options
    within: str | None
    notices: Sequence[str] = ()

    @property
    def is_contest(self) -> bool:
        """Whether systems' outputs meet within their prompts."""
        return bool(self.options.systems and self.within)


def settle(path: Path, options: Options, within: str | None, *, compares: bool) -> Pairing:
    """Finds the systems and the prompts, and stops where the table has several readings.

    Unless the question `compares` two items, only a wide table is read in another way.
    """
    if options.systems == () or (path.is_dir() and not options.systems):
        return Pairing(options, within)
    frame = read_with_ids(path, options.preferring("items"), [])
    if within and not frames.match(frame, within):
        return Pairing(options, within)  # Reading the items will say so.
    notices = []
    if options.systems is None and (readings := _readings(frame, options, within, compares)):
        if len(readings) > 1 or not readings[0].is_sure:
            raise _which_systems(path, readings)
        names = readings[0].columns
        # A column that was left out must not come back as a new system.
        may_grow = names == systems.plain_systems(frame, dataclasses.replace(options, ignore=()))
        options = dataclasses.replace(options, systems=names, more_systems=may_grow)
        notices.append(
            f"{path}: {_meaning(names)}. If not, name the right columns with --systems. To pair "
            "any two rows as they are, pass --systems none."
        )
    if options.systems and compares and not within:
        within = _prompt_column(outputs.in_long_form(frame, options), options)
        notices.append(f"Pairs have the same {quote(within)}. For another column, pass --within.")
    return Pairing(options, within, notices)


def _readings(
    frame: pd.DataFrame, options: Options, within: str | None, compares: bool
) -> list[Reading]:
    """A likely reading becomes sure beside a prompt, for a question that compares."""
    prompts = [str(frames.match(frame, within))] if within else systems.prompt_columns(frame)
    wide = systems.wide_readings(frames.without(frame, prompts), options)
    rivals = [Reading(each.columns) for each in wide if each.is_sure]
    if within and (long := systems.long_readings_within(frame, prompts[0])):
        return long
    if not within and (long := systems.long_readings(frame, prompts)):
        return long + rivals if compares or rivals else []
    if not prompts or (within and frame[prompts[0]].duplicated().mean() >= 0.5):
        return rivals if compares else []  # The rows themselves may be the items.
    trusts = compares and key(prompts[0]) != "topic"
    return [each._replace(is_sure=each.is_sure or (each.is_likely and trusts)) for each in wide]


def _prompt_column(table: pd.DataFrame, options: Options) -> str:
    """Returns the column that settles all the others that outputs respond to."""
    makers = table[frames.match(table, str(outputs.system_column(options)))]
    shared = [name for name in table if systems.meet(table[name], makers)]
    prompts = [name for name in systems.prompt_columns(table) if name in shared]
    for name in prompts:
        if all(is_constant_within(table[name], table[other]) for other in prompts):
            return name
    if not (choices := prompts or [name for name in shared if name != outputs.TEXT]):
        raise InputError(
            f"{origins.source(table)} has no column of prompts that two systems share. Add one, "
            "or to pair any two rows, pass --systems none."
        )
    given: Flags = {"systems": ",".join(options.systems or ())}
    readings = [(f"those with the same {quote(n)}", given | {"within": n}) for n in choices]
    problem = f"{origins.source(table)}: which of the systems' outputs may be compared?"
    raise asking(problem, [*readings, _AS_IT_IS])


def _which_systems(path: Path, readings: list[Reading]) -> InputError:
    choices: list[tuple[str, Flags]] = [
        (_meaning(each.columns), {"systems": ",".join(each.columns)}) for each in readings
    ]
    return asking(f"{path} may be a table of systems' outputs.", [*choices, _AS_IT_IS])


def _meaning(columns: list[str]) -> str:
    if len(columns) == 1:
        return f"each row is an output of the system in {quote(columns[0])}"
    return f"each of {listed(columns)} holds one system's outputs"
