"""Finding or downloading a pretrained model's files, and identifying their revision."""

import functools
import hashlib
import importlib.util
from pathlib import Path
from typing import Any, Literal, NamedTuple

from confdiff_jax._support.errors import InputError

Medium = Literal["text", "pictures"]

_LIBRARIES = ("torch", "transformers", "sentence_transformers", "huggingface_hub")
# Settings, vocabularies and weights. Neither code nor pickles are ever downloaded.
_SUFFIXES = (".json", ".txt", ".model", ".safetensors")
_CHAT_TEMPLATE = ".jinja"
_FOLDER_REVISION = "sha256:"
_OTHERWISE = {
    "encoder": "for the default pass --encoder pretrained",
    "model": "give the --url of the server that has it",
}


class Located(NamedTuple):
    """A model's files.

    Attributes:
        name: its name on the hub, or the absolute path of its folder.
        revision: the hub's commit, or a checksum of the folder's files.
    """

    name: str
    revision: str
    folder: Path

    @property
    def medium(self) -> Medium:
        """Whether the model takes text or pictures."""
        return "pictures" if any(self.folder.glob("*processor_config.json")) else "text"


def locate(name: str, revision: str | None = None, *, role: str = "encoder") -> Located:
    """Returns the files of a local folder or a hub model, which is downloaded if need be.

    If `revision` is given, any other revision is refused. Messages call the model by its `role`.
    """
    if missing := [library for library in _LIBRARIES if not importlib.util.find_spec(library)]:
        raise InputError(
            f"A pretrained {role} needs {missing[0]}, which is not installed. In your clone of "
            'confdiff-jax, run: pip install ".[pretrained]"'
        )
    folder = Path(name).expanduser()
    if revision.startswith(_FOLDER_REVISION) if revision else folder.is_dir():
        found = _in_folder(folder.absolute())
    else:
        downloaded = _download(name, revision, role)
        found = Located(name, downloaded.name, downloaded)
    if revision not in (None, found.revision):
        raise InputError(
            f"The model was fitted with the revision {revision} of its encoder, but {name} is "
            f"{found.revision}, whose features would differ. Put the old files back, or fit again."
        )
    _check_weights(found, role)
    return found


def _in_folder(folder: Path) -> Located:
    """Returns a local model, whose revision is a checksum of its files' names and contents."""
    if not folder.is_dir():
        raise InputError(
            f"The model's encoder, {folder}, is not there. If it has moved, give its new folder "
            "with --encoder."
        )
    checksum = hashlib.sha256()
    for path in sorted(folder.rglob("*")):
        name, is_used = path.relative_to(folder).as_posix(), path.suffix in _SUFFIXES
        if is_used and path.is_file() and not name.startswith("."):
            status = path.stat()
            checksum.update(name.encode() + _digest(path, (status.st_mtime_ns, status.st_ctime_ns)))
    return Located(str(folder), _FOLDER_REVISION + checksum.hexdigest()[:40], folder)


@functools.lru_cache(maxsize=256)
def _digest(path: Path, changed: tuple[int, int]) -> bytes:
    """Returns a file's SHA-256. Its times, `changed`, are only there to invalidate the cache."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _download(name: str, revision: str | None, role: str) -> Path:
    """Returns the folder of a hub model. A revision that is already cached needs no network."""
    from huggingface_hub import errors, snapshot_download, utils

    class BarIfSlow(utils.tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"delay": 1})

    try:
        folder = snapshot_download(
            name,
            revision=revision,
            allow_patterns=[f"*{suffix}" for suffix in (*_SUFFIXES, _CHAT_TEMPLATE)],
            ignore_patterns=["onnx/*", "openvino/*"],
            tqdm_class=BarIfSlow,
        )
    except Exception as error:  # The HTTP library's own exceptions come through too.
        refusals = (errors.HfHubHTTPError, errors.HFValidationError)
        cause = error if isinstance(error, refusals) else error.__cause__ or error
        status = getattr(getattr(cause, "response", None), "status_code", None)
        if isinstance(cause, errors.HFValidationError) or status in (401, 403, 404):
            wanted = f"{name!r} at the revision {revision}" if revision else repr(name)
            raise InputError(
                f"The {role} {wanted} is not a folder, nor a model on the Hugging Face hub that "
                f"is open to you. Check the name, or {_OTHERWISE[role]}."
            ) from error
        raise InputError(
            f"The {role} {name!r} is not on this machine, and could not be downloaded "
            f"({cause!r:.200}). Connect to the network and try again; or download it elsewhere, "
            f"and pass --{role} FOLDER."
        ) from error
    return Path(folder)


def _check_weights(found: Located, role: str) -> None:
    """Refuses a model if any part lacks safetensors, since loading a pickle can run code."""
    safe = {path.parent for path in found.folder.rglob("model*.safetensors")}
    pickled = {path.parent for path in found.folder.rglob("pytorch_model*.bin")}
    if not safe or pickled - safe:
        raise InputError(
            f"The {role} {found.name!r} lacks weights in the safetensors format. Other formats "
            "can run code, so they are not loaded. Convert it, or choose another."
        )
