"""`compat init`."""

import os
import shutil
from pathlib import Path

import click

from compat.adopt import matrix_text, presets, summary
from compat.adopt.choosing import propose
from compat.cli.output import Progress
from compat.config.load import FILE_NAMES
from compat.util.errors import UsageError
from compat.wheels.trees import BUILD_FILES

_USUAL_SIZE = (110, 24)


@click.command("init")
@click.option(
    "--preset", type=click.Choice(sorted(presets.PRESETS)), help="Write a matrix that ships with compat."
)
@click.option(
    "--stdout", is_flag=True, help="Print the matrix and write nothing, even if there is one already."
)
def command(preset: str | None, stdout: bool) -> None:
    """Write matrix.yaml for the project in this folder, and a noxfile if there is none."""
    folder = Path.cwd().resolve()
    if not stdout and (existing := next((name for name in FILE_NAMES if (folder / name).exists()), None)):
        raise UsageError(
            f"{existing} exists already, and init never overwrites. `compat init --stdout` shows a fresh proposal."
        )
    text, choices = presets.choose(preset, folder) if preset else _from_project(folder)
    click.echo(choices, err=stdout)
    if stdout:
        click.echo(text, nl=False)
        return
    _create("matrix.yaml", text)
    if os.path.lexists(folder / "noxfile.py"):
        click.echo(
            "For `nox -s matrix`, add to noxfile.py:\n    import compat.nox\n    compat.nox.add_sessions()"
        )
    else:
        _create("noxfile.py", matrix_text.NOXFILE)
    click.echo("Next: compat run")


def _from_project(folder: Path) -> tuple[str, str]:
    """Return the text of the project's matrix, and what to say about it."""
    if not any((folder / name).is_file() for name in BUILD_FILES):
        raise UsageError(
            "There is no pyproject.toml or setup.py here. Run `compat init` in your project's folder."
        )
    with Progress() as progress:
        progress.say("Reading the project, and finding the Pythons that work here.")
        proposal = propose(folder, progress.say)
    return matrix_text.render(proposal), summary.render(
        proposal, shutil.get_terminal_size(_USUAL_SIZE).columns
    )


def _create(name: str, text: str) -> None:
    with Path(name).open("x", encoding="utf-8", newline="\n") as file:
        file.write(text)
    click.echo(f"Wrote {name}.")
