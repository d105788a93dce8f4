"""Which model encodes which kind of column."""

from collections.abc import Collection
from pathlib import Path

from confdiff_jax._support.errors import InputError
from confdiff_jax.analysis.encoders.pretrained.locating import Located, Medium, locate

OUR_CHOICE = "pretrained"
DEFAULTS: dict[Medium, str] = {
    "text": "intfloat/e5-small-v2",
    "pictures": "facebook/dinov2-small",
}
# Those that were measured, so that a change on the hub cannot change a result.
_REVISIONS: dict[Medium, str] = {
    "text": "ffb93f3bd4047442299a41ebb6fa998a38507c52",
    "pictures": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
}
PREFIXES = {DEFAULTS["text"]: "query: "}
"""What a model's card asks to have before each text, when its vectors are used as features."""


def choose(encoder: str, media: Collection[Medium]) -> dict[Medium, Located]:
    """Returns the model for each of the items' `media` that `encoder` covers.

    `encoder` is a hub name or a folder, or "pretrained" for the defaults; or two of these with a
    comma between, for items that have both text and pictures.
    """
    if not media:
        raise InputError(
            "--encoder is for columns of text or pictures, and the items have none. Leave it out, "
            "or name such a column, as in --kind title=text."
        )
    names = [encoder] if Path(encoder).is_dir() else [name.strip() for name in encoder.split(",")]
    if not all(names):
        raise InputError(f"--encoder {encoder!r} has a blank name.")
    found: dict[Medium, Located] = {}
    for located in (locate(name) for name in names if name != OUR_CHOICE):
        if located.medium not in media:
            raise InputError(
                f"The encoder {located.name!r} is for {located.medium}, and the items have none. "
                f"For their {min(media)}, pass --encoder {OUR_CHOICE}."
            )
        if found.setdefault(located.medium, located) != located:
            raise InputError(f"--encoder names two models for {located.medium}. Choose one.")
    if OUR_CHOICE in names:
        found |= {
            medium: locate(DEFAULTS[medium], _REVISIONS[medium])
            for medium in media
            if medium not in found
        }
    return found
