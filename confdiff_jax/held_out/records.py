"""The JSON form of any record of figures: a dataclass or a named tuple."""

import dataclasses
import math
import types
import typing
from typing import Any

from confdiff_jax.metrics import Estimate


def to_json(value: Any) -> Any:
    """Returns a copy in plain values, with records as dicts, and null for an infinite bound."""
    if isinstance(value, Estimate):
        return {name: float(v) if math.isfinite(v) else None for name, v in value._asdict().items()}
    if _is_record(type(value)):
        value = value._asdict() if hasattr(value, "_fields") else vars(value)
    if isinstance(value, dict):
        return {name: to_json(each) for name, each in value.items()}
    return [to_json(each) for each in value] if isinstance(value, list | tuple) else value


def from_json(kind: Any, saved: Any) -> Any:
    """Undoes `to_json`, ignoring other keys. Damage raises KeyError, TypeError or ValueError."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):  # The only unions are with None.
        return None if saved is None else from_json(arguments[0], saved)
    if kind is Estimate and saved["low"] is None:  # Only a lower bound can be infinite.
        saved = saved | {"low": -math.inf}
    if _is_record(kind):
        fields = typing.get_type_hints(kind).items()
        return kind(**{name: from_json(own, saved[name]) for name, own in fields if name in saved})
    if origin is tuple:
        return tuple(from_json(*each) for each in zip(arguments, saved, strict=True))
    return (str if origin is typing.Literal else origin or kind)(saved)


def _is_record(kind: Any) -> bool:
    return dataclasses.is_dataclass(kind) or hasattr(kind, "_fields")
