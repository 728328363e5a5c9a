"""The last step of every command that ends in a comparison of benchmarks."""

from collections.abc import Mapping
from pathlib import Path
from typing import NoReturn

import click
from rich.text import Text

from compat.cli import report_files
from compat.cli.output import show, show_json
from compat.judge.benchmarks import Judgement
from compat.judge.verdict import EXIT_STATUS
from compat.report import grid
from compat.report.bench import document, terminal
from compat.report.formats import COMPARISON_FORMATS
from compat.util import text


def show_and_exit(
    judgement: Judgement, folder: Path, files: Mapping[str, Path | None], as_json: bool
) -> NoReturn:
    """Show the comparison, write it to `files` by format name, and exit with its verdict's status."""
    if as_json:
        show_json({**document.document(judgement), "evidence": str(folder)})
    show(terminal.render(judgement), err=as_json)
    show(Text.assemble(grid.status_text(judgement.verdict), text.plain(f". Evidence: {folder}")), err=as_json)
    report_files.write(COMPARISON_FORMATS, files, judgement)
    raise click.exceptions.Exit(EXIT_STATUS[judgement.verdict])
