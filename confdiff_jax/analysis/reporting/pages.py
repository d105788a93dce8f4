"""What the two reports share: where a result came from, the list of judges, and the templates."""

import datetime
import re
from collections.abc import Sequence
from importlib import metadata
from typing import Any, NamedTuple

import jinja2
import pandas as pd
from markupsafe import Markup, escape

from confdiff_jax._support import replacing
from confdiff_jax.analysis.appearance import direction
from confdiff_jax.analysis.reporting import words
from confdiff_jax.analysis.reporting.circumstances import Circumstances

TITLE = "<title>How far to trust this "
"""What every report has, by which one without a checksum is known."""


class Source(NamedTuple):
    """The question, if the user gave it, and the files that were read, as the user typed them."""

    question: str | None = None
    files: Sequence[str] = ()
    circumstances: Circumstances = Circumstances()


def people(judges: pd.DataFrame) -> list[Any]:
    """Returns a row for each person who answered: the flagged first, and then the busiest."""
    rows = judges[judges["answers"] > 0].reset_index()
    rows = rows.assign(remark=rows["flag"].astype(str), is_usual=rows["flag"] == "")
    if "camp" in rows:  # An earlier release's model has no camps, own views or model judges.
        rows = rows[~rows["is_model"].astype(bool)]
        remark = rows["remark"].mask(rows["own_view"].astype(bool), "own view")
        camps = rows["camp"].map({1: "larger camp", 2: "smaller camp"})
        rows = rows.assign(remark=remark.mask(camps.notna() & rows["is_usual"], camps))
    rows = rows.sort_values(["is_usual", "answers"], ascending=[True, False], kind="stable")
    return list(rows.itertuples())


def version() -> str:
    try:
        return metadata.version("confdiff-jax")
    except metadata.PackageNotFoundError:  # It is run from a checkout that was not installed.
        return "(version unknown)"


def render(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {
        "percent": words.percent,
        "interval": words.interval,
        "roughly": words.roughly,
        "counted": words.counted,
        "thousands": "{:,}".format,
        "signed": lambda score: f"{score:z.2f}".replace("-", "−"),
        "direction": direction,
        "flags": _with_flags_as_code,
    }
    today = datetime.date.today().isoformat()
    page = environment.get_template(template).render(date=today, version=version(), **values)
    return replacing.with_checksum(page, "<!-- {} -->")


def _with_flags_as_code(text: str) -> Markup:
    return Markup(re.sub(r"--[a-z][a-z-]+", r"<code>\g<0></code>", str(escape(text))))
