"""`compat export`."""

import click

from compat.cli import export_github, export_tox


@click.group("export")
def command() -> None:
    """Write the matrix as another tool's configuration."""


command.add_command(export_github.command)
command.add_command(export_tox.command)
