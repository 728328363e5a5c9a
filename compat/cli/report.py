"""`compat report`."""

import importlib
from collections.abc import Callable
from pathlib import Path

import click

from compat.cli import bases, options
from compat.cli.output import show, show_json
from compat.errors import UsageError
from compat.evidence import store
from compat.judge import verdict
from compat.judge.merge import merge
from compat.judge.triage import triage
from compat.report import annotations, document, terminal

_MODULES = {"markdown": "markdown", "html": "html", "junit": "junit", "support_table": "support"}


def _file(flag: str, what: str) -> Callable[[options.Command], options.Command]:
    return click.option(flag, type=click.Path(dir_okay=False, path_type=Path), help=f"Write {what}.")


@click.command("report")
@click.argument("folders", nargs=-1, required=True, metavar="DIR...", type=click.Path(path_type=Path))
@click.option(
    "--base", metavar="DIR", type=click.Path(path_type=Path), help="Class failures against this evidence."
)
@_file("--markdown", "Markdown that fits a pull-request comment")
@_file("--html", "one self-contained page")
@_file("--junit", "JUnit XML")
@_file("--support-table", "a table for a README")
@click.option("--annotations", "annotate", is_flag=True, help="Print annotations for GitHub Actions.")
@options.as_json
def command(
    folders: tuple[Path, ...], base: Path | None, annotate: bool, as_json: bool, **files: Path | None
) -> None:
    """Merge evidence, explain its failures by cause, and render it.

    Each DIR is an evidence folder, or a folder of them.
    """
    merged = merge(store.read_all(folders))
    result = triage(merged, bases.stored(base, merged.plan.subject.name) if base else bases.kept(merged))
    for name, path in files.items():
        if path:
            _write(path, importlib.import_module(f"compat.report.{_MODULES[name]}").render(result))
    if as_json:
        show_json(document.document(result))
    show(terminal.render(result), err=as_json)
    for line in annotations.render(result, Path.cwd()) if annotate else ():
        click.echo(line, err=as_json)
    raise click.exceptions.Exit(verdict.EXIT_STATUS[result.verdict])


def _write(path: Path, content: str) -> None:
    """In place, since the path may be a device, or a file that a CI holds open."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode(errors="backslashreplace"))
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Choose another place.") from None
