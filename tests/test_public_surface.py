"""Programs rely on every line of `public_surface.txt`. Lines may be added, and none may go."""

import contextlib
import dataclasses
import inspect
import io
import json
import re
import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import confdiff_jax
from confdiff_jax import Config, losses, models
from confdiff_jax.classifier.ranking import Ranking
from confdiff_jax.cli import main
from confdiff_jax.collecting import database
from confdiff_jax.collecting.app import create_app
from confdiff_jax.collecting.jobs import Jobs
from confdiff_jax.collecting.opening import Request, opened
from confdiff_jax.learners.catalogue import LEARNERS
from confdiff_jax.papers.datasets import NAMES
from confdiff_jax.papers.reproduce.table import as_csv
from confdiff_jax.papers.reproduce.targets import TARGETS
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
    x, rows = np.arange(400) / 400, np.random.default_rng(0).integers(400, size=(600, 2))
    pd.DataFrame({"id": range(400), "x": x, "label": x > 0.5}).to_csv("items.csv", index=False)
    pairs = pd.DataFrame(rows, columns=["item_a", "item_b"])
    pairs["diff"] = np.diff(expit(30 * x[rows] - 15))[:, 0]  # Clear classes give every figure.
    pairs.to_csv("pairs.csv", index=False)
    for name, line in {
        "fit": "fit pairs.csv --items items.csv --prior 0.5 --out model",
        "rank": "rank pairs.csv --items items.csv --labels items.csv --by label",
        "evaluate labels": "evaluate model items.csv",
        "evaluate pairs": "evaluate model pairs.csv --items items.csv",
        "run": "run --model linear --epochs 1 --seeds 1 --quiet --out run",
    }.items():
        yield from keys(f"{name} --json", json.loads(confdiff(f"{line} --json").stdout))
    classifier = confdiff_jax.ConfDiffClassifier.load("model")
    yield from (f"judges_ column {place}: {name}" for place, name in enumerate(classifier.judges_))
    yield from keys("summary_", classifier.summary_)
    yield from (f"fitted {name}" for name in dir(classifier) if re.fullmatch(r"[a-z].*_", name))


def columns(name, text):
    """One line for each column of a CSV file, with its place, since new ones must go last."""
    header = pd.read_csv(io.StringIO(text.removeprefix("\ufeff")), nrows=0).columns
    assert len(header)
    yield from (f"{name} column {place}: {column}" for place, column in enumerate(header))


def written_tables(confdiff):
    """The columns of each table that a command writes. It uses the files that `outputs` made."""
    Path("codes.csv").write_text("id,x\n007,1\n008,2\n009,3\n")
    Path("no_ids.csv").write_text("x\n0.1\n0.9\n")
    Path("apart.csv").write_text("item_a,item_b,diff\np,q,1\nq,r,1\ns,t,-1\n")
    for name, line in {
        "predict": "predict model items.csv",
        "predict without ids": "predict model no_ids.csv",
        "predict --scores": "predict model items.csv --scores",
        "rank": "rank pairs.csv",
        "rank --labels": "rank pairs.csv --labels items.csv",
        "rank unconnected": "rank apart.csv",
    }.items():
        yield from columns(name, confdiff(line).stdout)
    for number, (name, line) in enumerate(
        {
            "sample": "items.csv",
            "sample without ids": "no_ids.csv",
            "sample fragile ids": "codes.csv",
            "sample --after": "items.csv --after pairs.csv",
            "sample --judges --question": "items.csv --judges ann --question Large?",
        }.items()
    ):
        confdiff(f"sample {line} --pairs 2 --out sheet{number}.csv")
        (sheet,) = Path().glob(f"sheet{number}*.csv")
        yield from columns(name, read(sheet))
    confdiff("run --model linear --epochs 1 --seeds 1 --quiet --preset fast --out fast")
    yield from columns("run epochs.csv", read("run/epochs.csv"))
    yield from columns("run --preset fast epochs.csv", read("fast/epochs.csv"))
    for name, target in TARGETS.items():
        yield from columns(f"reproduce {name}.csv", as_csv(target, []))


def collection():
    """The judging server's routes, its downloads' columns, and those of its database."""
    shutil.copytree(ROOT / "tests/formats/release-0.2.0/collection", "collection")
    folder, links = Path("collection/study"), json.loads(read("collection/links.json"))
    Jobs(folder).assess(save=True)
    with opened(folder, Request()) as site:
        app = create_app(site)
        for rule in app.url_map.iter_rules():
            path = re.sub(r"<(?:[^>]*:)?(\w+)>", r"<\1>", rule.rule)
            yield from (f"route {verb} {path}" for verb in rule.methods - {"HEAD", "OPTIONS"})
        client = app.test_client()
        for name in (
            *("answers.csv", "labels.csv", "judges.csv", "backup.sqlite"),
            *("fitted/probabilities.csv", "fitted/report.html", "fitted/model.zip"),
        ):
            with client.get(links["organiser"] + name) as response:
                assert response.status_code == 200
                yield f"route GET /organiser/<token>/{name}"
                if name.endswith(".csv"):
                    yield from columns(f"collect {name}", response.text)
    with opened(Path("new"), Request(items=Path("no_ids.csv"), question="Large?")) as site:
        client = create_app(site).test_client()
        ((token,),) = database.read(site.folder, "SELECT token FROM organiser")
        for name in ("answers.csv", "labels.csv"):
            download = client.get(f"/organiser/{token}/{name}").text
            yield from columns(f"collect without ids {name}", download)
    with contextlib.closing(sqlite3.connect("new/answers.sqlite")) as db:
        query = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c"
        yield from (f"collect answers.sqlite {table}.{name}" for table, name in db.execute(query))


def read(path):
    return Path(path).read_text(encoding="utf-8")


def test_the_public_names_flags_keys_routes_and_columns_are_the_pinned_ones(confdiff):
    pinned = (ROOT / "tests" / "public_surface.txt").read_text(encoding="utf-8").splitlines()
    surface = {*python_names("", confdiff_jax), *commands(), *choices(), *outputs(confdiff)}
    surface |= {*written_tables(confdiff), *collection()}
    surface |= {
        line
        for name in ("draws", "reliability", "write_report")
        for line in python_names(f"Ranking.{name}", getattr(Ranking, name))
    }
    assert not set(pinned) - surface, "This would break users' programs."
    assert not sorted(surface - set(pinned)), "Pin these, if they are to be kept for good."


def test_every_setting_is_a_flag():
    flags = {parameter.name for parameter in main.commands["run"].params}
    assert {field.name for field in dataclasses.fields(Config)} <= flags


def test_the_manual_names_every_export_and_flag():
    text = "".join(map(read, (ROOT / "docs").glob("*.md")))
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
