"""`compat rules`."""

import click

from compat.check.registry import RULES
from compat.cli import options as shared
from compat.cli import output
from compat.evidence.base import FORMAT


@click.command("rules")
@shared.as_json
def command(*, as_json: bool) -> None:
    """List the rules of the static check, with what each one finds."""
    if as_json:
        rules = [{"id": rule.id, "family": rule.family, "summary": rule.summary} for rule in RULES]
        output.show_json({"schema": FORMAT, "rules": rules})
    else:
        width = max(len(rule.id) for rule in RULES)
        click.echo("\n".join(f"{rule.id:{width}}  {rule.summary}" for rule in RULES))
