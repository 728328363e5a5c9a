"""What a run shows at its end."""

import shlex
from collections import Counter
from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from compat.evidence.results import CellResult
from compat.evidence.store import Evidence
from compat.judge import verdict
from compat.report import findings, grid, text

_MOST_FAILURES = 8


def render(evidence: Evidence) -> RenderableType:
    run, cells = evidence.run, evidence.cells
    parts: list[RenderableType] = [findings.render(run.check), Text()] if run.check else []
    parts += [grid.render(cells, run.suites), Text()]
    parts += [line for cell in cells for line in _trouble(evidence, cell)]
    parts += [
        Text(text.plain(sentence), "yellow") for sentence in (*run.problems, *verdict.doubts([run], cells))
    ]
    statuses = ", ".join(f"{n:,} {status}" for status, n in Counter(cell.status for cell in cells).items())
    outcome = verdict.verdict([run], cells)
    return Group(
        *parts, Text.assemble(grid.status_text(outcome), f": {statuses}. Evidence: {evidence.folder}")
    )


def _trouble(evidence: Evidence, cell: CellResult) -> Iterator[Text]:
    failures = [(stage, failure) for stage in cell.stages for failure in stage.failures]
    if not failures and cell.status in ("passed", "elsewhere"):
        return
    yield Text.assemble((cell.id, "bold"), " ", grid.status_text(cell.status))
    if not failures:
        yield Text(f"  {text.plain(cell.reason or '')}")
    for reason, number in Counter(failure.known for _, failure in failures if failure.known).items():
        yield Text(f"  known, {text.count(number, 'failure')}: {text.one_line(reason)}")
    unknown = [(stage, failure) for stage, failure in failures if not failure.known]
    for stage, failure in unknown[:_MOST_FAILURES]:
        where = " ".join(filter(None, (stage.name, failure.test, "(flaky)" * failure.flaky)))
        yield Text(f"  {text.one_line(where)}\n    {text.one_line(failure.headline, 600)}")
    if len(unknown) > _MOST_FAILURES:
        yield Text(f"  and {len(unknown) - _MOST_FAILURES:,} more")
    for log in dict.fromkeys(stage.log for stage, _ in unknown if stage.log):
        yield Text(f"  log: {evidence.folder / log}", "dim")
    if unknown:
        yield Text(f"  rerun: {shlex.join([*evidence.run.rerun, '--cell', cell.id])}", "dim")
    yield Text()
