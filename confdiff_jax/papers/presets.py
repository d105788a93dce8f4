"""The protocol's settings for each data set, and the three presets that fill in a config."""

import dataclasses
from typing import Any, NamedTuple

from flax import linen as nn

from confdiff_jax import models
from confdiff_jax._support.errors import InputError
from confdiff_jax.dataset import OwnDataset
from confdiff_jax.papers import own_settings
from confdiff_jax.papers.config import JUDGE_FIELDS, Config, flag
from confdiff_jax.training import fast
from confdiff_jax.training.method import Method
from confdiff_jax.training.methods import find_method
from confdiff_jax.training.plugins import load_object

WEIGHT_DECAY = 1e-5
_EPOCHS = 200
_SMALLEST_IMAGE_TO_CONVOLVE = 16
_FEWEST_HELD_OUT = 30  # Fewer pairs would choose an epoch, and raise warnings, by chance.


class Protocol(NamedTuple):
    """A data set's published settings. `positive` lists class indices; None means the even ones."""

    item_shape: tuple[int, ...]
    split: tuple[int, int]  # Training and test rows, by which time is forecast without the data.
    pairs: int
    batch_size: int = 128
    lr: float = 1e-3
    classes: int = 10
    positive: tuple[int, ...] | None = None
    convolutional: bool = False


_GREY_IMAGES = Protocol((28, 28, 1), (60_000, 10_000), 15_000, batch_size=256)
_PROTOCOLS = {
    "digits": Protocol((64,), (1_437, 360), 400),
    "mnist": _GREY_IMAGES,
    "kmnist": _GREY_IMAGES,
    "fashion": _GREY_IMAGES,
    "cifar10": Protocol(
        (32, 32, 3),
        (50_000, 10_000),
        10_000,
        lr=5e-4,
        positive=(2, 3, 4, 5, 6, 7),
        convolutional=True,
    ),
    "optdigits": Protocol((64,), (4_496, 1_124), 1_200),
    "usps": Protocol((256,), (7_438, 1_860), 2_000),
    "pendigits": Protocol((16,), (8_794, 2_198), 2_500),
    "letter": Protocol((16,), (16_000, 4_000), 4_000, classes=26, positive=tuple(range(13))),
    "cnae9": Protocol((856,), (864, 216), 200, batch_size=64, classes=9, positive=(1, 3, 5, 7)),
    "gaussians": Protocol((10,), (80_000, 20_000), 2_000, classes=2),
}
_OTHER_DATA = Protocol((), (0, 0), 1_000)
_MODELS = {  # Dense, then convolutional.
    "paper": ("mlp", "resnet34"),
    "release": ("mlp-release", "resnet32"),
    "fast": ("mlp", "convnet"),
}


def protocol_of(dataset: str | OwnDataset) -> Protocol:
    """Returns the settings of a data set. The labeller always uses these, whatever the flags."""
    if isinstance(dataset, str):
        return _PROTOCOLS.get(dataset, _OTHER_DATA)
    size, *shape = dataset.items.shape
    training_rows = dataset.train_size or round(0.8 * size)
    return _OTHER_DATA._replace(
        item_shape=tuple(shape),
        split=(training_rows, size - training_rows),
        classes=len(dataset.class_names),
        convolutional=len(shape) == 3 and min(shape[:2]) >= _SMALLEST_IMAGE_TO_CONVOLVE,
    )


def method_of(config: Config) -> Method:
    """Returns the method that a config names, or its preset's."""
    default = "confdiff-match" if config.preset == "fast" else "confdiff-abs"
    return find_method(config.method or default)


def model_of(config: Config) -> nn.Module:
    """Returns the module that a config names, or its preset's."""
    model = _model_name(config)
    is_reference = isinstance(model, str) and ":" in model
    return models.build(load_object(model, nn.Module) if is_reference else model)


def resolve(config: Config, item_shape: tuple[int, ...], classes: int) -> Config:
    """Fills in what the config leaves open. With `tune`, what is to be searched stays None."""
    protocol, method = protocol_of(config.dataset), method_of(config)
    if config.has_own_data:
        config = own_settings.with_task_settled(config, config.dataset, protocol.batch_size)
    else:
        config = dataclasses.replace(config, positive_classes=_positive_indices(config, classes))
    values: dict[str, Any] = {
        "model": _model_name(config),
        "pairs": protocol.pairs,
        "batch_size": protocol.batch_size,
    }
    values |= _training(config, protocol, item_shape)
    if config.tune:
        del values["lr"], values["weight_decay"]

    options = method.options_with(config.options)
    searched = set(method.search) - set(config.options) if config.tune else set()
    values = {name: _first_set(getattr(config, name), value) for name, value in values.items()}
    values["options"] = {name: value for name, value in options.items() if name not in searched}
    resolved = dataclasses.replace(config, method=method, **values)
    _check(resolved, method)
    return resolved


def check_augmentation(config: Config, item_shape: tuple[int, ...]) -> None:
    """Refuses an augmentation that was asked for, but suits other items."""
    are_images = len(item_shape) == 3
    for name in ("input_noise",) if are_images else ("shift", "flip"):
        if getattr(config, name):
            raise InputError(
                f"{flag(name)} would have no effect, as {config.dataset} holds "
                f"{'images' if are_images else 'table rows'}. Drop it."
            )


def _training(config: Config, protocol: Protocol, item_shape: tuple[int, ...]) -> dict[str, Any]:
    if config.preset != "fast":
        published = {"epochs": _EPOCHS, "lr": protocol.lr, "weight_decay": WEIGHT_DECAY}
        plain = {"held_out": 0.0, "averaging": 0.0, "shift": 0, "flip": False, "input_noise": 0.0}
        return {**published, **plain, "schedule": "constant"}
    recipe = fast.recipe_for(model_of(config), item_shape, may_mirror=not config.has_own_data)
    values = {**recipe._asdict(), "schedule": "cosine", "held_out": fast.HELD_OUT_SHARE}
    del values["effort"]
    pairs = (config.pairs or protocol.pairs) * config.pair_share
    needs_held_out = config.no_prior or config.anchors or config.rescale
    if (
        config.has_own_data
        and pairs * fast.HELD_OUT_SHARE < _FEWEST_HELD_OUT
        and not needs_held_out
    ):
        values["held_out"] = 0.0
    trained_on = max(1, round(pairs * (1 - _first_set(config.held_out, values["held_out"]))))
    return {**values, "epochs": recipe.epochs(trained_on), "batch_size": fast.BATCH_SIZE}


def _positive_indices(config: Config, classes: int) -> tuple[int, ...]:
    usual = protocol_of(config.dataset).positive or range(0, classes, 2)
    if config.preset == "release" and config.dataset == "pendigits":
        usual = range(1, classes, 2)  # As in the authors' data file.
    given = _first_set(config.positive_classes, usual)
    try:
        positive = set(map(int, given))
    except (TypeError, ValueError):
        positive = set()
    if not positive or not positive < set(range(classes)):
        raise InputError(
            f"--positive-classes must name some, but not all, of the class indices 0 to "
            f"{classes - 1} of {config.dataset}, like 0,2,4, and not {given!r}."
        )
    return tuple(sorted(positive))


def _check(config: Config, method: Method) -> None:
    if config.no_prior and method.needs_prior:
        raise InputError(f"{method.name} needs the prior. Drop --no-prior, or use confdiff-match.")
    if method.name == "confdiff-match" and config.loss != Config.loss:
        raise InputError("confdiff-match has its own squared error, and takes no --loss.")
    held_out = round(round((config.pairs or 0) * config.pair_share) * (config.held_out or 0))
    if (config.anchors or config.rescale) and not (method.data == "confdiff" and held_out):
        raise InputError(
            "--anchors and --rescale need a ConfDiff method and held-out pairs: "
            "use --preset fast, or --held-out 0.1."
        )
    if config.no_prior and config.prior_factor != 1:
        raise InputError("--no-prior withholds the prior that --prior-factor changes. Drop one.")
    for name in (*JUDGE_FIELDS, "sort_pairs"):
        is_given = getattr(config, name) != getattr(Config, name)
        if is_given and method.data not in ("confdiff", "signs"):
            raise InputError(
                f"{flag(name)} changes confidence differences, and {method.name} uses none."
            )


def _model_name(config: Config) -> Any:
    return (
        config.model or _MODELS[config.preset or "paper"][protocol_of(config.dataset).convolutional]
    )


def _first_set(value: Any, default: Any) -> Any:
    return default if value is None else value
