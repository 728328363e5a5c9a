"""`compat build`."""

from pathlib import Path

import click

from compat.cli import options
from compat.cli.output import Progress, show_json
from compat.cli.planning import load_subject, planner_and_builder
from compat.config.config import Config
from compat.evidence.base import FORMAT
from compat.judge import verdict
from compat.plan import saved
from compat.plan.selection import Selection
from compat.runner.build_output import build_wheels


@click.command("build")
@options.configured
@options.selecting
@options.refresh
@click.option("--out", type=click.Path(path_type=Path), help="The folder for the wheels [dist].")
@click.option("--plan", "plan_folder", type=click.Path(path_type=Path), help="Build for this saved plan.")
@options.as_json
def command(
    config: Config,
    selection: Selection,
    refresh: bool,
    out: Path | None,
    plan_folder: Path | None,
    as_json: bool,
) -> None:
    """Build the wheels that the cells on this machine would test."""
    with Progress() as progress:
        loader, subject = load_subject(config, progress, refresh=refresh)
        planner, builder = planner_and_builder(loader, subject, config)
        locked = (
            saved.load(plan_folder, subject, selection.apply)
            if plan_folder
            else planner.plan(selection.apply)
        )
        output = build_wheels(builder, locked.plan, out or config.folder / "dist")
    if as_json:
        wheels = [{"path": str(w.path), "sha256": w.sha256, "cells": w.cells} for w in output.wheels]
        said = {"problems": output.problems, "remarks": output.remarks}
        show_json({"schema": FORMAT, "verdict": output.verdict, "wheels": wheels, **said})
    for wheel in () if as_json else output.wheels:
        click.echo(wheel.path)
    for line in [*(f"remark: {remark}" for remark in output.remarks), *output.problems]:
        click.echo(line, err=True)
    raise click.exceptions.Exit(verdict.EXIT_STATUS[output.verdict])
