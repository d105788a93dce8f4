"""What the two reports share: where a result came from, its advice and judges, and templates."""

import datetime
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup, escape

from confdiff_jax._support import replacing
from confdiff_jax._support.version import version
from confdiff_jax.analysis.appearance import direction
from confdiff_jax.analysis.reporting import methods, model_judges, words
from confdiff_jax.analysis.reporting.advice import Circumstances

TITLE = "<title>How far to trust this "
"""What every report has, by which one without a checksum is known."""


class Source(NamedTuple):
    """The question, if the user gave it, and the files that were read, as the user typed them."""

    question: str | None = None
    files: Sequence[str] = ()
    circumstances: Circumstances = Circumstances()


def render(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), autoescape=True, undefined=jinja2.StrictUndefined
    )
    of_numbers = words.percent, words.interval, words.score, words.counted
    of_texts = direction, flags, methods.references, model_judges.sentences
    environment.filters |= {each.__name__: each for each in (*of_numbers, *of_texts)}
    environment.filters |= {"thousands": "{:,}".format, "signed": "{:z.2f}".format}
    values |= {"date": datetime.date.today().isoformat(), "version": version()}
    return replacing.with_checksum(environment.get_template(template).render(values), "<!-- {} -->")


def flags(text: str) -> Markup:
    """Marks the command-line flags in a text as code."""
    return Markup(re.sub(r"--[a-z][a-z-]+", r"<code>\g<0></code>", str(escape(text))))
