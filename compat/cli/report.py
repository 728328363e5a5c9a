"""`compat report`."""

from pathlib import Path

import click

from compat.cli import bases, comparisons, options, report_files
from compat.cli.output import show, show_json
from compat.evidence import store
from compat.evidence.benchmarks import Comparison
from compat.judge import verdict
from compat.judge.benchmarks import judge
from compat.judge.merge import merge
from compat.judge.triage import triage
from compat.report import annotations, document, terminal
from compat.report.formats import COMPARISON_FORMATS, RUN_FORMATS


@click.command("report")
@click.argument("folders", nargs=-1, required=True, metavar="DIR...", type=click.Path(path_type=Path))
@click.option(
    "--base", metavar="DIR", type=click.Path(path_type=Path), help="Class failures against this evidence."
)
@report_files.options(RUN_FORMATS)
@click.option("--annotations", "annotate", is_flag=True, help="Print annotations for GitHub Actions.")
@options.as_json
def command(
    folders: tuple[Path, ...], base: Path | None, annotate: bool, as_json: bool, **files: Path | None
) -> None:
    """Merge evidence, explain its failures by cause, and render it.

    Each DIR is an evidence folder, or a folder of them.
    """
    paths = dict.fromkeys(path.resolve() for folder in folders for path in store.comparisons_in(folder))
    benchmarks = [judge(store.read_record(path, Comparison)) for path in paths]
    wanted = {name: path for name, path in files.items() if path}
    if wanted:
        searched = [*folders, base] if base else folders
        report_files.check(
            wanted.values(), [*paths, *(one for path in searched for one in store.folders_in(path))]
        )
    only_benchmarks = len(paths) == 1 and not any(map(store.folders_in, folders))
    if (
        only_benchmarks
        and not base
        and not annotate
        and wanted.keys() <= {one.name for one in COMPARISON_FORMATS}
    ):
        comparisons.show_and_exit(benchmarks[0], next(iter(paths)).parent, wanted, as_json)
    merged = merge(store.read_all(folders))
    against = bases.stored(base, merged.plan.subject.name) if base else bases.kept(merged)
    result = triage(merged, against, benchmarks)
    report_files.write(RUN_FORMATS, wanted, result)
    if as_json:
        show_json(document.document(result))
    show(terminal.render(result), err=as_json)
    for line in annotations.render(result, Path.cwd()) if annotate else ():
        click.echo(line, err=as_json)
    raise click.exceptions.Exit(verdict.EXIT_STATUS[result.verdict])
