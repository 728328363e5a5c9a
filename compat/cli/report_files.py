"""Turns a table of report formats into command-line options, and writes the files that they name."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import click

from compat.cli.options import Command
from compat.cli.output import write_report
from compat.report.formats import ReportFormat, T


def options(formats: Sequence[ReportFormat[T]]) -> Callable[[Command], Command]:
    """Give a command one `--NAME FILE` option for each format."""

    def decorate(command: Command) -> Command:
        for one in reversed(formats):
            flag = f"--{one.name.replace('_', '-')}"
            command = click.option(flag, type=click.Path(dir_okay=False, path_type=Path), help=one.help)(
                command
            )
        return command

    return decorate


def write(formats: Sequence[ReportFormat[T]], files: Mapping[str, Path | None], result: T) -> None:
    """Write the result in each format for which `files` has a path."""
    by_name = {one.name: one for one in formats}
    for name, path in files.items():
        if path:
            write_report(path, by_name[name].render(result))
