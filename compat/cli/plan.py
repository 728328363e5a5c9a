"""`compat plan`."""

from pathlib import Path

import click

from compat.cli import options
from compat.cli.output import Progress, show, show_json
from compat.cli.planning import planner_for
from compat.config.config import Config
from compat.judge import verdict
from compat.plan import saved
from compat.plan.downloads import downloads
from compat.plan.selection import Selection
from compat.report import plan as report


@click.command("plan")
@options.configured
@options.selecting
@options.refresh
@click.option("--out", type=click.Path(path_type=Path), help="Save the plan and its locks in this folder.")
@options.as_json
def command(config: Config, selection: Selection, refresh: bool, out: Path | None, as_json: bool) -> None:
    """Resolve every cell into a lock, installing nothing."""
    with Progress() as progress:
        planner = planner_for(config, progress, refresh=refresh)
        progress.update("plan", "resolving")
        locked = planner.plan(selection.apply)
    if out:
        saved.save(out, locked)
    needed = downloads(locked, planner.subject)
    if as_json:
        show_json(report.document(locked.plan, needed))
    else:
        show(report.render(locked.plan, needed))
    raise click.exceptions.Exit(verdict.EXIT_STATUS[verdict.of_plan(locked.plan)])
