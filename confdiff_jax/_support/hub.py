"""Finding or downloading a pretrained model's files, and identifying their revision."""

import contextlib
import functools
import hashlib
import importlib.util
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from confdiff_jax._support.errors import InputError
from confdiff_jax._support.progress import notice

Medium = Literal["text", "pictures"]

DEFAULTS: dict[Medium, str] = {"text": "intfloat/e5-small-v2", "pictures": "facebook/dinov2-small"}
# Those that were measured, so that a change on the hub cannot change a result.
REVISIONS = {
    DEFAULTS["text"]: "ffb93f3bd4047442299a41ebb6fa998a38507c52",
    DEFAULTS["pictures"]: "ed25f3a31f01632728cabb09d1542f84ab7b0056",
}
# A copy of a default in any folder is known by the checksum of these of its files.
_DEFINING_FILES = ("model.safetensors", "config.json", "tokenizer.json", "preprocessor_config.json")
CHECKSUMS = {
    "c60748f3db71cccc5ba3f42f72802bbb091468d4": DEFAULTS["text"],
    "5953eca48a566796db4d9d5be94453321f78d2d7": DEFAULTS["pictures"],
}
PREFIXES = {DEFAULTS["text"]: "query: "}
"""What a model's card asks to have before each text, when its vectors are used as features."""

_PYTORCH_LIBRARIES = ("torch", "transformers", "sentence_transformers")
# Settings, vocabularies and weights. Neither code nor pickles are ever downloaded.
_SUFFIXES = (".json", ".txt", ".model", ".safetensors")
_CHAT_TEMPLATE = ".jinja"
_FOLDER_REVISION = "sha256:"
_SECONDS_FOR_THE_HUB_TO_ANSWER = 5
_OTHERWISE = {
    "encoder": "for the default pass --encoder pretrained",
    "model": "give the --url of the server that has it",
}
_PICTURE_STEPS = ("do_resize", "do_center_crop", "do_rescale", "do_normalize")


class DownloadError(InputError):
    """A model is not on this machine, and the hub did not give it. `name` is the model's."""

    name = ""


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

    @property
    def checksum(self) -> str:
        files = (self.folder / name for name in _DEFINING_FILES)
        return hashlib.sha256(b"".join(_digest(f) for f in files if f.exists())).hexdigest()[:40]

    @property
    def published_name(self) -> str:
        """Its `name`, or that of a default if it is a folder with a copy of that."""
        is_a_folder = self.revision.startswith(_FOLDER_REVISION)
        return CHECKSUMS.get(self.checksum, self.name) if is_a_folder else self.name

    def has_revision(self, revision: str) -> bool:
        """A copy of a default has both its own revision and the default's."""
        original = self.published_name
        is_a_copy = original != self.name
        return revision == self.revision or (is_a_copy and revision == REVISIONS[original])

    @property
    def prefix(self) -> str:
        return PREFIXES.get(self.published_name, "")

    @property
    def runs_in_flax(self) -> bool:
        """Whether it is a BERT or a DINOv2 with none of the options that our modules lack."""
        config = settings(self.folder, "config.json")
        if config.get("hidden_act") != "gelu" or not (self.folder / "model.safetensors").exists():
            return False
        if self.medium == "text":
            return (
                config.get("model_type") == "bert"
                and config.get("position_embedding_type", "absolute") == "absolute"
                and not config.get("is_decoder")
                and not settings(self.folder, "sentence_bert_config.json").get("do_lower_case")
                and (self.folder / "tokenizer.json").exists()
            )
        steps = settings(self.folder, "preprocessor_config.json")
        return (
            config.get("model_type") == "dinov2"
            and not config.get("use_swiglu_ffn")
            and all(map(steps.get, _PICTURE_STEPS))
            and "shortest_edge" in str(steps.get("size"))
        )


def settings(folder: Path, name: str) -> Any:
    """Returns one of a model's JSON files, or no settings if it has no such file."""
    try:
        return json.loads((folder / name).read_bytes())
    except FileNotFoundError:
        return {}
    except ValueError as error:
        raise InputError(f"{folder / name} is damaged ({error}).") from error


def locate(name: str, revision: str | None = None, *, role: str = "encoder") -> Located:
    """Returns the files of a local folder or a hub model, which is downloaded if need be.

    If `revision` is given, any other revision is refused. Messages call the model by its `role`.
    """
    folder = Path(name).expanduser()
    if revision.startswith(_FOLDER_REVISION) if revision else folder.is_dir():
        found = _in_folder(folder.absolute())
    else:
        snapshot = _snapshot(name, revision or REVISIONS.get(name), role)
        found = Located(name, snapshot.name, snapshot)
    if revision not in (None, found.revision):
        raise InputError(
            f"The model was fitted with the revision {revision} of its encoder, but {name} is "
            f"{found.revision}, whose features would differ. Put the old files back, or fit again."
        )
    _check_weights(found, role)
    return found


def require_pytorch(name: str) -> None:
    """Refuses a model that we do not have in Flax, unless the extra for it is installed."""
    if missing := [each for each in _PYTORCH_LIBRARIES if not importlib.util.find_spec(each)]:
        raise InputError(
            f"{name!r} needs {missing[0]}, which is not installed. In your clone of confdiff-jax, "
            'run: pip install ".[pretrained]"'
        )


@contextlib.contextmanager
def failing_clearly(located: Located) -> Iterator[None]:
    """Turns any exception from the libraries, which raise many kinds, into an `InputError`."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split())
        raise InputError(
            f"The encoder {located.name!r} cannot be run as a model for {located.medium}. If its "
            f"files are damaged, replace {located.folder}. If it needs code of its own, which is "
            f"never run, fit with another or with --encoder none. ({cause:.300})"
        ) from error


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
            checksum.update(name.encode() + _digest(path))
    return Located(str(folder), _FOLDER_REVISION + checksum.hexdigest()[:40], folder)


def _digest(path: Path) -> bytes:
    status = path.stat()
    return _remembered_digest(path, (status.st_mtime_ns, status.st_ctime_ns))


@functools.lru_cache(maxsize=256)
def _remembered_digest(path: Path, changed: tuple[int, int]) -> bytes:
    """Returns a file's SHA-256. Its times, `changed`, are only there to invalidate the cache."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _snapshot(name: str, revision: str | None, role: str) -> Path:
    """Returns the folder of a hub model. A revision that is already there needs no network."""
    from huggingface_hub import errors, snapshot_download

    request: dict[str, Any] = {
        "repo_id": name,
        "revision": revision,
        "token": False if name in REVISIONS else None,  # These need no account, so none is named.
    }
    wanted: dict[str, Any] = {
        "allow_patterns": [f"*{suffix}" for suffix in (*_SUFFIXES, _CHAT_TEMPLATE)],
        "ignore_patterns": ["onnx/*", "openvino/*"],
    }
    kept = None
    with contextlib.suppress(OSError, errors.HFValidationError):
        kept = Path(snapshot_download(**request, **wanted, local_files_only=True))
    # Another program may have fetched only a part, which an older client does not notice.
    needed = ["config.json", "*.safetensors", "*[eo]r_config.json"]
    needed += ["tokenizer.json"] if name == DEFAULTS["text"] else []
    if kept and not all(any(kept.rglob(each)) for each in needed):
        kept = None
    try:
        return kept if kept and revision else _download(request, wanted, role)
    except Exception as error:  # The HTTP library's own exceptions come through too.
        if kept:
            return kept
        status = getattr(getattr(error, "response", None), "status_code", None)
        is_refused = isinstance(error, errors.HFValidationError) or status in (401, 403, 404)
        if is_refused and name not in REVISIONS:
            asked = f"{name!r} at the revision {revision}" if revision else repr(name)
            raise InputError(
                f"The {role} {asked} is not a folder, nor a model on the Hugging Face hub that "
                f"is open to you. Check the name, or {_OTHERWISE[role]}."
            ) from error
        failure = DownloadError(
            f"The {role} {name!r} is not on this machine, and could not be downloaded "
            f"({error!r:.200}). Connect to the network and try again; or download it elsewhere, "
            f"and pass --{role} FOLDER."
        )
        failure.name = name
        raise failure from error


def _download(request: dict[str, Any], wanted: dict[str, Any], role: str) -> Path:
    """Says what it will fetch, and does. Without a network, it fails within seconds."""
    from multiprocessing.pool import ThreadPool

    from huggingface_hub import HfApi, constants, snapshot_download, utils

    class BarIfSlow(utils.tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"delay": 1})

    # A download would retry for long, and no timeout of the client's covers looking up the host.
    with ThreadPool(1) as thread:
        asked = thread.apply_async(HfApi().model_info, kwds=request)
        asked.get(_SECONDS_FOR_THE_HUB_TO_ANSWER)
    options = request | wanted | {"tqdm_class": BarIfSlow}
    listed = snapshot_download(**options, dry_run=True)
    if size := sum(file.file_size for file in listed if file.will_download):
        notice(
            f"Downloading the {role} {request['repo_id']} ({size / 1e6:,.0f} MB) from "
            f"{constants.ENDPOINT}, once. None of your data is sent."
        )
    return Path(snapshot_download(**options))


def _check_weights(found: Located, role: str) -> None:
    """Refuses a model if any part lacks safetensors, since loading a pickle can run code."""
    safe = {path.parent for path in found.folder.rglob("model*.safetensors")}
    pickled = {path.parent for path in found.folder.rglob("pytorch_model*.bin")}
    if not safe or pickled - safe:
        raise InputError(
            f"The {role} {found.name!r} lacks weights in the safetensors format. Other formats "
            "can run code, so they are not loaded. Convert it, or choose another."
        )
