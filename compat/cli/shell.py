"""`compat shell`."""

import os
import signal
import subprocess
from collections.abc import Collection
from pathlib import Path

import click

from compat.cli import options
from compat.cli.output import Progress
from compat.cli.planning import load_subject, planner_and_builder
from compat.config.config import Config
from compat.evidence.plans import PlannedCell
from compat.plan.selection import Selection
from compat.processes import capacity
from compat.processes.command import resolve_program
from compat.runner.workspace import open_workspace
from compat.util.errors import BrokenError, InconclusiveError, UsageError
from compat.util.wording import did_you_mean

_INTERACTIVE = ("TERM", "COLORTERM", "SHELL", "EDITOR", "PAGER", "DISPLAY")


@click.command("shell", context_settings={"ignore_unknown_options": True})
@options.configured
@options.overriding
@click.option("--suite", metavar="NAME", help="With this suite's own packages and variables.")
@click.argument("cell_id", metavar="CELL")
@click.argument("words", nargs=-1, metavar="[-- COMMAND...]")
def command(config: Config, suite: str | None, cell_id: str, words: tuple[str, ...]) -> None:
    """Open a shell, or run a command, in a cell's environment.

    The environment is a private copy that goes when the shell ends, so it is safe to edit.
    """
    with Progress() as progress:
        loader, subject = load_subject(config, progress)
        planner, builder = planner_and_builder(loader, subject, config)
        locked = planner.plan(Selection(ids=(cell_id,)).apply)
        cell, *others = locked.plan.cells
        if others:
            raise UsageError(
                f"{cell_id} matches several cells, such as {cell.id} and {others[0].id}. Name one."
            )
        if cell.status != "ready":
            raise (BrokenError if cell.status == "impossible" else InconclusiveError)(
                f"{cell.id}: {cell.reason}"
            )
        built = builder.subject_wheel(cell)
        lock = locked.locks[_lock_of(cell, suite, config.settings.suites)]
        env_spec = builder.environment_spec(cell, lock, built, capacity.cores(), suite=suite)
    with open_workspace(env_spec, private=True) as workspace:
        workspace.prepare(None, record_reads=False)
        interactive = {name: os.environ[name] for name in _INTERACTIVE if name in os.environ}
        env = workspace.variables(
            {**interactive, **(config.settings.suites[suite].env if suite else {}), "COMPAT_CELL": cell.id}
        )
        if not words:
            click.echo(f"This is {cell.id}. Leave it with `exit`.", err=True)
            words = (os.environ.get("SHELL") or os.environ.get("COMSPEC") or "sh",)
        signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the shell
        try:
            status = subprocess.run(resolve_program(words, env, Path.cwd()), env=env).returncode
        except OSError as error:
            raise UsageError(f"Cannot start '{words[0]}' in {cell.id}: {error.strerror}.") from None
    raise click.exceptions.Exit(status)


def _lock_of(cell: PlannedCell, suite: str | None, suites: Collection[str]) -> str:
    if suite and suite not in suites:
        raise UsageError(f"There is no suite '{suite}'. {did_you_mean(suite, suites)}")
    if suite in cell.not_applying:
        raise UsageError(f"Suite '{suite}' does not apply to {cell.id}. `compat plan` shows where it does.")
    own = cell.suite_locks.get(suite or "")
    if own and not own.lock:
        raise (InconclusiveError if own.infrastructure else BrokenError)(f"{cell.id}: {own.reason}")
    return (own.lock if own else cell.lock) or ""
