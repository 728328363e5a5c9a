"""`compat export`."""

import click


@click.group("export")
def command() -> None:
    """Write the matrix as another tool's configuration."""
