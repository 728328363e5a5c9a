"""Renders benchmarks in Markdown. What changed is in view, and the other rows are folded away."""

from collections.abc import Iterator, Sequence

from compat.judge.benchmarks import Judgement
from compat.report.bench import tables
from compat.report.markup import code, prose, row, truncation_note
from compat.util.wording import first_few

MARKER = "<!-- compat bench -->"
LIMIT = 60_000
"""In bytes, which fits a pull-request comment."""
_ICONS = {"slower": "🔴 ", "faster": "🟢 ", "inconclusive": "", "same": ""}
_HEAD = f"{row(tables.HEADINGS)}\n{row(['---', *['---:'] * (len(tables.HEADINGS) - 2), '---'])}"
_MOST_GROUPS = 8
_MOST_TABLES = 8


def render(judgement: Judgement) -> str:
    problems = [
        *(f"- ❌ {s}\n" for s in judgement.failure_reasons),
        *(f"- ⚠️ {s}\n" for s in judgement.incomplete_reasons),
    ]
    return f"{MARKER}\n{section(judgement, LIMIT - 1000)}\n\n{''.join(problems)}"


def section(judgement: Judgement, room: int) -> str:
    """Render the comparison within `room` bytes, leaving out the least important rows if need be."""
    most = len(judgement.rows)
    while len((made := "\n\n".join(filter(None, _parts(judgement, most)))).encode()) > room and most:
        most = most * 9 // 10
    return made if len(made.encode()) <= room else "_The benchmarks did not fit here._"


def _parts(judgement: Judgement, most: int) -> Iterator[str]:
    comparison = judgement.comparison
    yield f"### Benchmarks: {prose(tables.title(comparison))}"
    if comparison.method == "files":
        yield f"**{tables.SINGLE_RUN_WARNING}**"
    yield prose(tables.differences(comparison), 1000)
    for table in tables.tables(judgement)[:_MOST_TABLES]:
        yield from _device(table, most)
    groups = list(tables.uncompared(judgement))
    yield "\n".join(
        f"- {prose(heading, 200)} — {first_few([code(name, 120) for name in names], 4)}"
        for heading, names in groups[:_MOST_GROUPS]
    )
    yield truncation_note(sum(len(names) for _, names in groups[_MOST_GROUPS:]))
    yield f"_{tables.method(comparison)}_"


def _device(table: tables.DeviceTable, most: int) -> Iterator[str]:
    kept = table.lines[:most]
    changed = [line for line in kept if line.row.verdict in ("faster", "slower")]
    yield f"**{prose(table.device, 40)}**, {table.totals}."
    yield _table(changed)
    if others := kept[len(changed) :]:
        summary = f"{len(others):,} with no change shown"
        yield f"<details><summary>{summary}</summary>\n\n{_table(others)}\n\n</details>"
    yield truncation_note(len(table.lines) - len(kept))


def _table(lines: Sequence[tables.TableRow]) -> str:
    rows = [
        row([code(line.cells[0]), *line.cells[1:-1], _ICONS[line.row.verdict] + line.cells[-1]])
        for line in lines
    ]
    return "\n".join([_HEAD, *rows]) if rows else ""
