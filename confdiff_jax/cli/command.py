"""What all commands share: how they print, how they fail, and how they stop."""

import contextlib
import inspect
import json
import sys
from typing import Any

import click

from confdiff_jax._support import files, replacing, stopping
from confdiff_jax._support.errors import InputError, TrainingError
from confdiff_jax._support.progress import notice
from confdiff_jax.cli import runtime

_INTERRUPTED = 130
_RESUMING_COMMANDS, _RESUMES = ("run", "reproduce"), "confdiff.resumes"


class _BadInput(click.ClickException):
    exit_code = 2


class Command(click.Command):
    """Turns the errors that a user can mend into a short message, without a traceback."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.context_settings.update(max_content_width=100, help_option_names=["-h", "--help"])
        # The docstring's examples go below the flags, where \b stops Click from joining the lines.
        self.help, _, examples = inspect.cleandoc(self.help or "").partition("\n\nExamples:")
        self.epilog = f"{self.epilog or ''}\n\n\b\nExamples:{examples}".lstrip("\n")

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # A pipe on Windows has a legacy encoding, which lacks most letters, and alters line ends
        # inside cells. This comes before parsing, since that is when --help prints.
        with contextlib.suppress(AttributeError):  # A closed or in-memory stdout encodes nothing.
            sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape", newline="\n")  # type: ignore[union-attr]
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            if out := ctx.params.get("out"):
                files.check_local(out, "--out")
            replacing.check_apart(ctx.params)
            with stopping.on_sigterm():
                return super().invoke(ctx)
        except InputError as error:
            raise _BadInput(str(error)) from error
        except BrokenPipeError:
            raise  # Click ends quietly when the reader has gone.
        except TrainingError as error:
            raise click.ClickException(str(error)) from error
        except OSError as error:
            path = error.filename2 or error.filename  # The second is where a copy was going.
            cause = f"{path}: {error.strerror}." if path else str(error)
            raise click.ClickException(cause) from error
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)
            ctx.exit(_INTERRUPTED)
        except stopping.Terminated as stop:
            resumes = self.name in _RESUMING_COMMANDS or ctx.meta.get(_RESUMES)
            notice("Stopped by SIGTERM." + " Run the same command to carry on." * bool(resumes))
            runtime.exit_unless_hosts_agreed(stop)
            raise
        except MemoryError as error:
            raise click.ClickException(f"Out of memory. {error}".strip()) from error
        except (RuntimeError, ValueError) as error:
            runtime.exit_if_hosts_are_lost(error)
            raise


def say_that_it_resumes() -> None:
    """From now on, a stop tells the user that the same command carries on from a checkpoint."""
    click.get_current_context().meta[_RESUMES] = True


json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON object on stdout, and nothing else."
)


def json_line(value: dict[str, Any]) -> str:
    """Returns strict JSON on one line."""
    return json.dumps(value, allow_nan=False)
