"""Renders a support table for a README. It shows what was tested, and no base excuses a failure in it."""

from collections import Counter
from collections.abc import Iterator, Sequence

from compat.evidence.plans import Cell
from compat.evidence.results import CellResult
from compat.judge.triage import Triage
from compat.judge.verdict import lacks_tests
from compat.report import sentences
from compat.report.markup import code, heading, prose, row
from compat.report.timelines import Timeline, timelines

_WORDS = {
    "passed": "passed",
    "known": "with a known fault",
    "failed": "failed",
    "impossible": "cannot be installed",
}


def render(triage: Triage) -> str:
    merged = triage.merged
    stages = [stage.finished for cell in merged.cells for stage in cell.stages if stage.finished]
    day = f"{min([*stages, *(run.started for run in merged.runs)]):%Y-%m-%d}"
    left = [name for name in merged.plan.suites if name not in merged.suites]
    without = f", without the suites {prose(', '.join(left))}" if left else ""
    parts = [
        f"{prose(sentences.subject(triage))}, as tested on {day}{without}.",
        "\n".join(_platforms(triage)),
    ]
    if tested := [
        timeline for timeline in timelines(merged) if any(release.cells for release in timeline.releases)
    ]:
        titles = ["dependency", "declared", "every cell passed", "some cells passed", "no cell passed"]
        parts.append("\n".join([heading(titles), *map(_dependency, tested)]))
    reasons = dict.fromkeys(cause.known for cause in triage.causes if cause.known)
    parts += [f"Known fault: {prose(reason)}" for reason in reasons]
    return "\n\n".join(parts) + "\n"


def _platforms(triage: Triage) -> Iterator[str]:
    """Render the table of Pythons by platform.

    It covers the whole matrix, so that a cell that was not picked shows as not tested.
    """
    results = {cell.id: cell for cell in triage.merged.cells if not lacks_tests(cell, triage.merged.plan)}
    groups: dict[tuple[str, str], list[CellResult | None]] = {}
    for cell in triage.merged.plan.matrix:
        groups.setdefault((cell.python, _column(cell)), []).append(results.get(cell.id))
    columns = list(dict.fromkeys(column for _, column in groups))
    yield heading(["Python", *map(prose, columns)])
    for python in sorted({python for python, _ in groups}, key=lambda name: (len(name.rstrip("t")), name)):
        yield row([prose(python), *(_verdict(groups.get((python, column), [])) for column in columns)])


def _column(cell: Cell) -> str:
    return f"{cell.os} {cell.backend}" if cell.backend else cell.os


def _verdict(cells: Sequence[CellResult | None]) -> str:
    counts = Counter(_WORDS.get(cell.status if cell else "", "not tested") for cell in cells)
    if not counts.keys() - {"not tested"}:
        return "not tested"
    icon = (
        "✅" if counts.keys() == {"passed"} else "⚠️" if counts["passed"] or counts[_WORDS["known"]] else "❌"
    )
    words = next(iter(counts)) if len(counts) == 1 else ", ".join(f"{n} {word}" for word, n in counts.items())
    on_cpu = any(cell and cell.wants_gpu and cell.device and not cell.ran_on_gpu for cell in cells)
    how = ["under Wine"] if any(cell and cell.wine for cell in cells) else []
    how += ["without a GPU"] if on_cpu else []
    return f"{icon} {words} (run {', '.join(how)})" if how else f"{icon} {words}"


def _dependency(timeline: Timeline) -> str:
    columns: list[list[str]] = [[], [], []]
    for release in (release for release in timeline.releases if release.cells):
        columns[0 if release.passed == len(release.cells) else 1 if release.passed else 2].append(
            release.version
        )
    name = timeline.dependency
    if timeline.pythons:
        name += f" (Python {', '.join(timeline.pythons)})"
    declared = code(timeline.range.declared or "any") if timeline.range else ""
    return row([prose(name), declared, *(prose(", ".join(versions), 2000) for versions in columns)])
