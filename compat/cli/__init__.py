"""The `compat` command. Each subcommand is a module here that parses, calls and renders."""

import atexit
import errno
import gc
import importlib
import io
import os
import signal
import sys
import time
from typing import Any

import click

from compat import __version__
from compat.util.errors import CompatError
from compat.util.redaction import redact
from compat.util.threads import attached

# Imported on demand, which keeps every command's start short.
COMMANDS = (
    "run",
    "plan",
    "build",
    "check",
    "lookup",
    "rules",
    "report",
    "blame",
    "gate",
    "bench",
    "shell",
    "init",
    "export",
    "cache",
)
_SECONDS_BETWEEN_INTERRUPTS = 0.5


class _Commands(click.Group):
    """Imports each subcommand on demand, and turns errors into a message and an exit status."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"compat.cli.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        # A command's modules and file listings are many small objects that stay alive until it ends. Collecting
        # among them, as Python does often by default and again as it exits, is a sixth of a run that reuses all.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        try:
            return super().invoke(ctx)
        except CompatError as error:
            message, status = str(error), error.exit_status
        except KeyboardInterrupt:
            message, status = "Interrupted.", 3
        except BrokenPipeError:
            raise
        except OSError as error:
            message, status = f"{error}.", 3
            if error.errno == errno.ENOSPC:
                message += " Free some space, or run `compat cache prune`."
        click.echo(f"error: {redact(message)}", err=True)
        raise click.exceptions.Exit(status)


def _interrupt_on_signals() -> None:
    """Make termination signals end the command as cleanly as Ctrl-C.

    Two at once count as one, or the second would interrupt the clean-up after the first.
    """
    last = float("-inf")

    def interrupt(number: int, frame: object) -> None:
        nonlocal last
        if number == signal.SIGINT and attached.is_set():
            return
        if time.monotonic() - last > _SECONDS_BETWEEN_INTERRUPTS:
            last = time.monotonic()
            raise KeyboardInterrupt

    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler):
            signal.signal(number, interrupt)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="compat")
@click.pass_context
def main(context: click.Context) -> None:
    """Is what your package claims true?

    Exit status: 0 shown to hold, 1 broken, 2 bad usage, 3 could not tell.
    """
    # Into a pipe or a file, such as a CI's log, Python on Windows would write the system's code page.
    encoding = "utf-8" if sys.platform == "win32" and "PYTHONIOENCODING" not in os.environ else None
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    _interrupt_on_signals()
    if context.invoked_subcommand != "cache":
        from compat.cache import pruning

        pruning.limit()  # a limit that cannot be read is refused before the work, not after it
        context.call_on_close(pruning.keep_within_limit)
