"""The errors and warnings whose messages are meant for the user."""


class InputError(ValueError):
    """A file, flag or argument is wrong. The message names the cause and the fix."""


class NoRowsError(InputError):
    """A file or a folder is sound, but has nothing in it."""


class TrainingError(RuntimeError):
    """Training cannot go on, for example because a risk became NaN."""


class ConfDiffWarning(UserWarning):
    """The work was done, but the result needs care."""
