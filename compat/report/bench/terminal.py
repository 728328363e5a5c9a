"""Renders benchmarks for the terminal."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from compat.judge.benchmarks import Judgement
from compat.report import grid
from compat.report.bench import tables
from compat.util import text

_STYLES = {"slower": "bold red", "faster": "bold green", "inconclusive": "yellow", "same": ""}


def render(judgement: Judgement) -> RenderableType:
    failure_reasons = (Text(sentence, "bold red") for sentence in judgement.failure_reasons)
    return Group(
        section(judgement),
        *failure_reasons,
        *(Text(sentence, "yellow") for sentence in judgement.incomplete_reasons),
    )


def section(judgement: Judgement) -> RenderableType:
    comparison = judgement.comparison
    parts: list[RenderableType] = [
        Text(f"Benchmarks: {text.one_line(tables.title(comparison), 600)}", "bold")
    ]
    parts += [Text(tables.SINGLE_RUN_WARNING, "yellow")] if comparison.method == "files" else []
    parts += (
        [Text(text.one_line(differences, 4000))] if (differences := tables.differences(comparison)) else []
    )
    for table in tables.tables(judgement):
        parts += [Text(), *_table(table)]
    for heading, names in tables.uncompared(judgement):
        parts += [Text(), Text(heading, "yellow"), *(Text(f"  - {name}") for name in names)]
    return Group(*parts, Text(), Text(tables.method(comparison), "dim"))


def _table(table: tables.DeviceTable) -> Iterator[RenderableType]:
    made = grid.table(*tables.HEADINGS)
    for column in made.columns[1:]:
        column.no_wrap, column.justify = True, "left" if column is made.columns[-1] else "right"
    for line in table.lines:
        made.add_row(*map(Text, line.cells), style=_STYLES[line.row.verdict])
    yield made
    yield Text.assemble("On ", (text.one_line(table.device), "bold"), f", {table.totals}")
