"""The last step of every command that ends in a comparison of benchmarks."""

import importlib
from collections.abc import Mapping
from pathlib import Path
from typing import NoReturn

import click
from rich.text import Text

from compat.cli.output import show, show_json, write_report
from compat.judge.benchmarks import Judgement
from compat.judge.verdict import EXIT_STATUS
from compat.report import grid
from compat.report.bench import document, terminal
from compat.util import text


def show_and_exit(
    judgement: Judgement, folder: Path, files: Mapping[str, Path | None], as_json: bool
) -> NoReturn:
    """`files` says where `markdown` and `html` go."""
    if as_json:
        show_json({**document.document(judgement), "evidence": str(folder)})
    show(terminal.render(judgement), err=as_json)
    show(Text.assemble(grid.status_text(judgement.verdict), text.plain(f". Evidence: {folder}")), err=as_json)
    for form, path in files.items():
        if path:
            write_report(path, importlib.import_module(f"compat.report.bench.{form}").render(judgement))
    raise click.exceptions.Exit(EXIT_STATUS[judgement.verdict])
