"""Programs rely on every line of `public_surface.txt`. Lines may be added, and none may go."""

import dataclasses
import inspect
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd

import confdiff_jax
from confdiff_jax import Config, losses, models
from confdiff_jax.cli import main
from confdiff_jax.learners.catalogue import LEARNERS
from confdiff_jax.study.datasets import NAMES
from confdiff_jax.study.reproduce.targets import TARGETS
from confdiff_jax.training import methods

ROOT = Path(__file__).parents[1]


def parameters(name, function):
    """One line for each parameter, so that a new optional one changes no other line."""
    yield f"{name}()"
    found = inspect.signature(function).parameters.values()
    for place, each in enumerate(p for p in found if p.name not in ("self", "parent")):
        position = "*" if each.kind is each.KEYWORD_ONLY else place
        default = getattr(each.default, "__name__", repr(each.default))
        yield f"{name}({position}: {each.name}{'' if default == '_empty' else f'={default}'})"


def python_names(name, value):
    if inspect.ismodule(value):
        for member in value.__all__:
            yield from python_names(f"{name}.{member}".removeprefix("."), getattr(value, member))
    elif inspect.isclass(value):
        if issubclass(value, BaseException):
            yield f"{name} < {value.__base__.__name__}"
            return
        yield from parameters(name, value)
        fields = set(inspect.signature(value).parameters)
        for member in sorted(vars(value).keys() - fields):
            is_scikit_learn_s = member.endswith("_request")
            if not member.startswith("_") and not is_scikit_learn_s and member != "scope":
                yield from python_names(f"{name}.{member}", getattr(value, member))
    elif callable(value) and hasattr(value, "__code__") | hasattr(value, "__wrapped__"):
        yield from parameters(name, value)
    else:
        yield name


def commands():
    for name, command in main.commands.items():
        for parameter in command.params:
            default = parameter.default
            shown = f" = {default}" if type(default) in (str, int, float) else ""
            yield f"confdiff {name} {' '.join(parameter.opts + parameter.secondary_opts)}{shown}"


def choices():
    named = {
        "dataset": NAMES,
        "method": [method.name for method in methods._BUILT_IN],
        "model": [*models._BUILDERS, *LEARNERS],
        "loss": losses.LOSSES,
        "target": TARGETS,
    }
    for kind, names in named.items():
        yield from (f"{kind} {name}" for name in names)


def keys(name, value):
    for key, inner in value.items():
        yield f"{name} {key}"
        if isinstance(inner, dict) and key not in ("warnings", "reading", "config"):
            yield from keys(f"{name} {key}", inner)


def outputs(confdiff):
    """The fitted attributes, and the keys of the summary and of each command's `--json`."""
    x, rows = np.arange(100) / 100, np.random.default_rng(0).integers(100, size=(300, 2))
    pd.DataFrame({"id": range(100), "x": x, "label": x > 0.5}).to_csv("items.csv", index=False)
    pairs = pd.DataFrame(rows, columns=["item_a", "item_b"]).assign(diff=np.diff(x[rows])[:, 0])
    pairs.to_csv("pairs.csv", index=False)
    for name, line in {
        "fit": "fit pairs.csv --items items.csv --prior 0.5 --out model",
        "evaluate labels": "evaluate model items.csv",
        "evaluate pairs": "evaluate model pairs.csv --items items.csv",
        "run": "run --model linear --epochs 1 --seeds 1 --quiet",
    }.items():
        yield from keys(f"{name} --json", json.loads(confdiff(f"{line} --json").stdout))
    classifier = confdiff_jax.ConfDiffClassifier.load("model")
    yield from keys("summary_", classifier.summary_)
    yield from (f"fitted {name}" for name in dir(classifier) if re.fullmatch(r"[a-z].*_", name))


def test_the_public_names_signatures_flags_and_keys_are_the_pinned_ones(confdiff):
    pinned = (ROOT / "tests" / "public_surface.txt").read_text(encoding="utf-8").splitlines()
    surface = {*python_names("", confdiff_jax), *commands(), *choices(), *outputs(confdiff)}
    assert not set(pinned) - surface, "This would break users' programs."
    assert not sorted(surface - set(pinned)), "Pin these, if they are to be kept for good."


def test_every_setting_is_a_flag():
    flags = {parameter.name for parameter in main.commands["run"].params}
    assert {field.name for field in dataclasses.fields(Config)} <= flags


def test_the_reference_names_every_export_and_flag():
    text = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    flags = {
        flag
        for command in main.commands.values()
        for parameter in command.params
        for flag in parameter.opts
        if flag.startswith("--")
    }
    assert [
        name for name in [*confdiff_jax.__all__, *sorted(flags)] if f"`{name}" not in text
    ] == []
