"""`compat init`."""

from pathlib import Path

import click

from compat.adopt import matrix_text
from compat.adopt.proposal import propose
from compat.cli.output import Progress
from compat.config.load import FILE_NAMES
from compat.runner.suites import BUILTIN
from compat.util.errors import UsageError
from compat.wheels.trees import BUILD_FILES

_PRESETS = {path.parent.name: path for path in BUILTIN.glob("*/matrix.yaml")}


@click.command("init")
@click.option("--preset", type=click.Choice(sorted(_PRESETS)), help="Write a matrix that ships with compat.")
def command(preset: str | None) -> None:
    """Write matrix.yaml for the project in this folder, and a noxfile if there is none."""
    folder = Path.cwd().resolve()
    if existing := next((name for name in FILE_NAMES if (folder / name).exists()), None):
        raise UsageError(f"{existing} exists already, and init never overwrites. Move it away first.")
    _create("matrix.yaml", _PRESETS[preset].read_text(encoding="utf-8") if preset else _from_project(folder))
    if (folder / "noxfile.py").exists():
        click.echo(
            "For `nox -s matrix`, add to noxfile.py:\n    import compat.nox\n    compat.nox.add_sessions()"
        )
    else:
        _create("noxfile.py", matrix_text.NOXFILE)
    click.echo("Next: compat run")


def _from_project(folder: Path) -> str:
    if not any((folder / name).is_file() for name in BUILD_FILES):
        raise UsageError(
            "There is no pyproject.toml or setup.py here. Run `compat init` in your project's folder."
        )
    with Progress() as progress:
        progress.say("Reading the project, and finding the Pythons that work here.")
        return matrix_text.render(propose(folder, progress.say))


def _create(name: str, text: str) -> None:
    with Path(name).open("x", encoding="utf-8", newline="\n") as file:
        file.write(text)
    click.echo(f"Wrote {name}.")
