"""`compat export github`."""

import os
from pathlib import Path

import click

from compat.cli import options
from compat.config.load import load_config
from compat.export.github import GitHubExport
from compat.util import text
from compat.util.files import write_atomically


@click.command("github")
@options.config_file
@options.profile
@click.option(
    "--install",
    metavar="SOURCE",
    help="Where jobs install compat from: a git URL, a wheel or a path [the git commit that this one is from].",
)
def command(config_file: Path | None, profile: str | None, install: str | None) -> None:
    """Write the workflows for pull requests, a nightly run and releases. No file is overwritten."""
    export = GitHubExport.of(load_config(config_file, profile=profile), install)
    for name, content in list(export.files()):
        path = export.folder / name
        if not os.path.lexists(path):
            write_atomically(path, content)
            outcome = f"Wrote {path}"
        elif path.is_file() and path.read_text("utf-8", "replace") == content:
            outcome = f"{path} is up to date."
        else:
            outcome = f"{path} differs, and is left alone. Delete it to have it written again."
        click.echo(text.plain(outcome))
    if not export.source:
        click.echo("There is no release workflow, since the subject is not source in this repository.")
