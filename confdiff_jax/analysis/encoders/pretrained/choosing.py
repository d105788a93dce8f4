"""Which model encodes which kind of column, and when the default does without one."""

import os
from collections.abc import Collection
from pathlib import Path

from confdiff_jax._support import progress
from confdiff_jax._support.errors import InputError
from confdiff_jax._support.hub import DEFAULTS, Located, Medium, locate
from confdiff_jax.analysis.encoders.pretrained import encoding_counts
from confdiff_jax.held_out.warnings import Warnings

AUTO, USUAL_MODELS, OFF = "auto", "pretrained", "none"
"""Values of `encoder`: the usual models if they can be had, those without fail, and no model."""

_TOKENS_WITHOUT_ASKING, _TOKENS_PER_SECOND = 1_000_000, 2_500


def names_a_model(encoder: str | Path | None) -> bool:
    """Checks the user's `encoder`, and returns whether the fit must have one."""
    if encoder is not None and not (isinstance(encoder, str | Path) and str(encoder)):
        raise InputError(
            f"encoder must be {AUTO!r}, {USUAL_MODELS!r}, {OFF!r}, a name or a folder, "
            f"not {encoder!r}."
        )
    return encoder not in (None, OFF, AUTO)


def wants_the_default(encoder: str | Path | None) -> bool:
    return encoder == AUTO and os.environ.get("CONFDIFF_NO_ENCODER") != "1"


def check_has_media(media: Collection[Medium]) -> None:
    if not media:
        raise InputError(
            "--encoder is for columns of text or pictures, and the items have none. Leave it out, "
            "or name such a column, as in --kind title=text."
        )


def choose(encoder: str, media: Collection[Medium]) -> dict[Medium, Located]:
    """Returns the model for each of the items' `media` that `encoder` covers.

    `encoder` is a hub name or a folder, or "pretrained" for the defaults; or two of these with a
    comma between, for items that have both text and pictures.
    """
    check_has_media(media)
    names = [encoder] if Path(encoder).is_dir() else [name.strip() for name in encoder.split(",")]
    if not all(names):
        raise InputError(f"--encoder {encoder!r} has a blank name.")
    found: dict[Medium, Located] = {}
    for located in (locate(name) for name in names if name != USUAL_MODELS):
        if located.medium not in media:
            raise InputError(
                f"The encoder {located.name!r} is for {located.medium}, and the items have none. "
                f"For their {min(media)}, pass --encoder {USUAL_MODELS}."
            )
        if found.setdefault(located.medium, located) != located:
            raise InputError(f"--encoder names two models for {located.medium}. Choose one.")
    if USUAL_MODELS in names:
        found |= {medium: locate(DEFAULTS[medium]) for medium in media if medium not in found}
    return found


def not_downloaded(name: str) -> Warnings:
    return _done_without(
        f"{name} could not be downloaded. Connect to the internet and fit again, or download it "
        "elsewhere and pass --encoder FOLDER."
    )


def too_slow(tokens: int) -> Warnings:
    """Returns the warning for a fit that does without so much encoding, or none to go ahead.

    On a CPU, minutes of it need the user's consent. Only a command in a terminal can ask for that.
    """
    if tokens <= _TOKENS_WITHOUT_ASKING:
        return {}
    from confdiff_jax.analysis.encoders.pretrained.in_flax import has_accelerator

    time = progress.duration(tokens / _TOKENS_PER_SECOND)
    cost = f"would take about {time} on two CPU cores, once"
    question = f"The pretrained encoder {cost}. It usually gives a better model. Go ahead?"
    if has_accelerator() or (encoding_counts.is_reporting() and progress.is_agreed(question)):
        return {}
    return _done_without(f"{cost}. To go ahead, pass --encoder {USUAL_MODELS}.")


def _done_without(why: str) -> Warnings:
    return {
        "no encoder": "Only the built-in features were used, which usually need several times the "
        f"answers. The pretrained encoder {why}"
    }
