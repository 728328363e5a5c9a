"""`compat cache`."""

from collections import Counter

import click

from compat.cache import pruning
from compat.cli import options
from compat.cli.output import show_json
from compat.evidence.base import FORMAT
from compat.util.cache_dir import cache_root
from compat.util.errors import UsageError
from compat.util.wording import format_size, parse_size


@click.group("cache", invoke_without_command=True)
@options.as_json
@click.pass_context
def command(context: click.Context, as_json: bool) -> None:
    """Show the cache's size, or prune it."""
    if context.invoked_subcommand is None:
        _show(as_json, freed=None)


@command.command("prune")
@click.option("--to", metavar="SIZE", help="The size to prune down to, such as 5GB or 0 [the limit].")
@options.as_json
def prune(to: str | None, as_json: bool) -> None:
    """Remove the least recently used entries, sparing those of runs under way."""
    try:
        size = pruning.limit() if to is None else parse_size(to)
    except ValueError as error:
        raise UsageError(f"--to: {error}") from None
    _show(as_json, freed=sum(entry.size for entry in pruning.prune(size)))


def _show(as_json: bool, *, freed: int | None) -> None:
    areas: Counter[str] = Counter()
    for entry in pruning.inventory():
        areas[entry.path.parent.name] += entry.size
    folder, limit = cache_root().parent, pruning.limit()
    if as_json:
        sizes = {"size": areas.total(), "limit": limit, "freed": freed or 0, "areas": areas}
        show_json({"schema": FORMAT, "folder": str(folder), **sizes})
        return
    for name, size in areas.most_common():
        click.echo(f"{format_size(size):>9}  {name}")
    click.echo(f"{format_size(areas.total()):>9}  in {folder}, of at most {format_size(limit)}")
    if freed is not None:
        click.echo(f"Freed {format_size(freed)}.")
