"""Adding several flags to a command at once."""

from collections.abc import Callable
from typing import Any

Decorator = Callable[[Any], Any]


def together(*options: Decorator) -> Decorator:
    """Returns one decorator that adds these options, in this order in `--help`."""

    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate
