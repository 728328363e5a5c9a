"""`compat lookup`."""

import functools
import json
from collections import defaultdict
from pathlib import Path

import click
from packaging.version import Version

from compat.analysis.usage.records import parse_import_path
from compat.check.lookup import History, look_up
from compat.cli import options as shared
from compat.cli import output
from compat.config.load import load_config
from compat.evidence.base import FORMAT
from compat.index.client import Index
from compat.model.axes import parse_import
from compat.model.metadata import parse_requirement
from compat.model.targets import Platform, Python
from compat.util.errors import UsageError
from compat.util.text import plain
from compat.util.wording import spans


@click.command("lookup")
@click.argument("name", metavar="MODULE[:NAME]")
@click.option(
    "--dep", metavar="REQUIREMENT", help="The project, if not named as the module, and its releases."
)
@click.option("--python", metavar="VERSION", help="Read only the wheels for this Python.")
@click.option("--os", metavar="NAME", help="Read only the wheels for this system.")
@shared.config_file
@shared.refresh
@shared.as_json
def command(
    *,
    name: str,
    dep: str | None,
    python: str | None,
    os: str | None,
    config_file: Path | None,
    refresh: bool,
    as_json: bool,
) -> None:
    """Say which releases have a module or a name, with nothing installed."""
    try:
        need = parse_import_path(name := parse_import(name))
        wanted = (Python.parse(python) if python else None), (Platform.parse(os) if os else None)
    except ValueError as error:
        raise UsageError(str(error)) from None
    project = parse_requirement(dep or need.module.partition(".")[0].strip("_"))
    if project is None or project.url or project.marker:
        raise UsageError("Name the project with --dep, like --dep pyyaml or --dep 'numpy>=2'.")
    settings = load_config(config_file, subject=project.name).index_settings()
    index = Index(settings, refresh=refresh, stale_ok=not refresh)
    with output.Progress() as shown:
        progress = functools.partial(shown.update, "lookup")
        history = look_up(index, need, project, python=wanted[0], platform=wanted[1], progress=progress)
    if as_json:
        lists = {state: list(map(str, history.releases(state))) for state in ("present", "absent", "unknown")}
        document = {"schema": FORMAT, "name": name, "project": history.project, "summary": history.summary}
        click.echo(json.dumps(document | lists, indent=2))
    else:
        click.echo("\n".join(map(plain, _lines(name, history))))
    for sentence in history.failed_reads:
        click.echo(plain(f"not read: {sentence}"), err=True)
    undecided = not history.releases("present") and not history.releases("absent")
    raise click.exceptions.Exit(3 if history.failed_reads or undecided else 0)


def _lines(name: str, history: History) -> list[str]:
    lines = [f"{name} in {history.project}: {history.summary.removeprefix('in ')}"]
    for state in ("present", "absent"):
        if releases := history.releases(state):
            lines.append(f"  {state:8} {spans(releases, history.answers)}")
    reasons: defaultdict[str, list[Version]] = defaultdict(list)
    for version in history.releases("unknown"):
        reasons[history.answers[version].reason].append(version)
    lines += [f"  unknown  {spans(group, history.answers)}: {reason}" for reason, group in reasons.items()]
    if all(
        answer.is_outside for answer in history.answers.values() if answer.state == "absent"
    ) and not history.releases("present"):
        lines.append("If the module belongs to a project of another name, give that with --dep.")
    elif "." in name and ":" not in name and not history.releases("present"):
        lines.append(
            f"That was looked up as a module. For a name in a module, write {':'.join(name.rsplit('.', 1))}."
        )
    return lines
