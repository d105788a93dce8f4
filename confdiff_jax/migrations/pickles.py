"""The pickles of 0.1.0 and 0.2.0, which held the fitted model's own objects.

Each becomes the record and the arrays that its release's `save` would have written. An object may
be a stand-in from `addresses`, or of a class that has changed since, so only `vars` of it is read.
"""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from confdiff_jax.migrations.records import Record

State = dict[str, Any]

_PARAMETERS_OF_0_1 = (
    *("method", "prior", "model", "epochs", "batch_size", "learning_rate", "weight_decay"),
    *("rescale", "kinds", "random_state", "verbose"),
)
_PRIVATE_IN_0_1 = {"_model", "_preparation", "_variables", "_threshold", "_details", "_sketch"}
_PRIVATE_IN_0_2 = {"_fitted", "_fit"}
_ESTIMATES = ("r_squared", "agreement", "accuracy", "precision", "recall", "judge_agreement")


def upgraded(state: State) -> State:
    """Returns an estimator's state with its fitted model, if any, as `saved.packed` gives it."""
    if "_preparation" in state:
        packed, private = _from_0_1(state), _PRIVATE_IN_0_1
    elif "_fitted" in state:
        packed, private = _from_0_2(state), _PRIVATE_IN_0_2
    else:
        return state
    others = {name: value for name, value in state.items() if name not in {*private, "_items"}}
    return others | {"_saved_model": packed}


def _from_0_1(state: State) -> dict[str, Any]:
    preparation, model = vars(state["_preparation"]), state["_model"]
    encoder = preparation["encoder"]
    parameters = {name: _parameter(state[name]) for name in _PARAMETERS_OF_0_1}
    record = {
        "version": 1,
        "parameters": parameters | {"method": getattr(state["method"], "name", state["method"])},
        "model": model if isinstance(model, str) else None,
        "preparation": preparation
        | {"encoder": None if encoder is None else _columns(vars(encoder)["features"], {})},
        "threshold": state["_threshold"],
        "summary": state["summary_"],
        "items_sketch": state["_sketch"],
    }
    module = None if isinstance(model, str) else model
    return _packed(record, _flattened(state["_variables"]), module, state["_items"])


def _from_0_2(state: State) -> dict[str, Any]:
    fitted = vars(state["_fitted"])
    encoder, scorer = vars(fitted["encoder"]), vars(fitted["scorer"])
    if "kinds" in encoder:
        encoding: Any = _columns(encoder["kinds"], encoder["pretrained"])
    else:
        encoding = encoder
    kind, arrays = _scorer(scorer)
    record = {
        "version": 2,
        "parameters": fitted["parameters"],
        "summary": _summary(vars(fitted["summary"])),
        "scorer": kind,
        "calibration": dict(zip(("slope", "threshold"), fitted["calibration"], strict=True)),
        "judges": json.loads(fitted["judges"].reset_index().to_json(orient="records")),
        "sketch": fitted["sketch"],
        "encoder": encoding,
    }
    module = scorer["module"] if record["summary"]["learner"] == "own module" else None
    items = state["_items"]
    if items is None or isinstance(items, np.ndarray):
        return _packed(record, arrays, module, items)
    table = {name: vars(items)[name] for name in ("source", "decimals")}
    return _packed(record, arrays, module, vars(items)["frame"]) | {"table": table}


def _packed(record: Record, arrays: Mapping[str, Any], module: Any, items: Any) -> dict[str, Any]:
    return {
        "record": json.dumps(record, default=_fields),
        "arrays": {name: np.asarray(array) for name, array in arrays.items()},
        "module": module,
        "items": items,
        "table": {},
    }


def _fields(value: Any) -> Any:
    """Returns a NumPy number as Python's, and an object's fields without those that it cached."""
    if isinstance(value, np.generic):
        return value.item()
    return {name: field for name, field in vars(value).items() if not name.startswith("_")}


def _columns(kinds: dict[str, Any], pretrained: dict[str, Any]) -> list[Record]:
    return [
        {"column": name, "kind": type(kind).__name__.lower(), **_fields(kind)}
        | ({"pretrained": pretrained[name]} if name in pretrained else {})
        for name, kind in kinds.items()
    ]


def _summary(summary: dict[str, Any]) -> Record:
    flat = vars(summary["quality"]) | {k: v for k, v in summary.items() if k != "quality"}
    for name in filter(flat.get, _ESTIMATES):
        bounded = (number if math.isfinite(number) else None for number in flat[name])
        flat[name] = dict(zip(("value", "low", "high"), bounded, strict=True))
    return flat | {"accuracy_is_lower_bound": flat["accuracy_from"] == "pairs"}


def _scorer(fields: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Returns the kind and the arrays of the scorer that has these fields."""
    if "variables" in fields:
        return "network", _flattened(fields["variables"]) | {"threshold": fields["threshold"]}
    if "terms" in fields:
        terms = {str(number): vars(term) for number, term in enumerate(fields["terms"])}
        return "gp", _flattened({"intercept": fields["intercept"], **terms})
    if "forest" in fields:
        process = _scorer(vars(fields["process"]))[1]
        return "blend", _flattened({"gp": process, "trees": vars(fields["forest"])})
    return "trees", fields


def _flattened(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Returns the leaves that are not None, under names such as `params/Dense_0/kernel`."""
    flat: dict[str, Any] = {}
    for name, value in nested.items():
        if isinstance(value, Mapping):
            flat |= _flattened(value, f"{prefix}{name}/")
        elif value is not None:
            flat[prefix + name] = value
    return flat


def _parameter(value: Any) -> Any:
    """Returns a parameter as it was saved: None for a module or a random generator."""
    if isinstance(value, Mapping):
        return dict(value)
    return value if isinstance(value, str | int | float | np.generic) else None
