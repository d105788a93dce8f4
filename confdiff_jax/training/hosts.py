"""Running on many hosts. All compute the same results, and only the first one writes."""

import json
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils

from confdiff_jax._support.errors import InputError

T = TypeVar("T")


def are_many() -> bool:
    """Returns whether this process has joined others."""
    return jax.distributed.is_initialized() and jax.process_count() > 1


def is_leader() -> bool:
    """Returns whether this process is the one that reads and writes the output folder."""
    return jax.process_index() == 0


def is_lost(error: BaseException) -> bool:
    """Returns whether this error leaves the hosts unable to go on together."""
    # Some versions of JAX report a failed collective on a CPU as a ValueError.
    is_from_jax = isinstance(error, jax.errors.JaxRuntimeError) or "Gloo" in str(error)
    return is_from_jax and are_many()


def share_arrays(tree: T) -> T:
    """Returns the leader's arrays. The other hosts pass any of the same shapes."""
    if not are_many():
        return tree
    shared = multihost_utils.broadcast_one_to_all(tree)
    return jax.tree.map(lambda new, old: np.asarray(new, old.dtype), shared, tree)


def on_any_host(is_true: bool) -> bool:
    """Returns whether something is true on at least one host. It waits for all of them."""
    if not are_many():
        return is_true
    return bool(multihost_utils.process_allgather(np.int32(is_true)).any())


def on_every_host(action: Callable[[], T], what: str) -> T:
    """Runs `action` on each host. If one fails to do `what`, the others stop waiting for it."""
    try:
        result = action()
    except (InputError, OSError):
        on_any_host(True)
        raise
    if on_any_host(False):
        raise InputError(f"Another host could not {what}. Its own output says why.")
    return result


def on_leader(action: Callable[[], Any]) -> Any:
    """Runs `action` on the leader, and gives every host its JSON result or its `InputError`.

    Hosts need no common file system, and all take the same path after it.
    """
    if not are_many():
        return action()
    outcome = {}
    if is_leader():
        try:
            outcome = {"value": action()}
        except (InputError, OSError) as error:
            outcome = {"error": str(error)}
    message = np.frombuffer(json.dumps(outcome).encode(), np.uint8)
    length = int(share_arrays(np.int32(len(message))))
    outcome = json.loads(share_arrays(np.resize(message, length)).tobytes())
    if "error" in outcome:
        raise InputError(outcome["error"])
    return outcome["value"]
