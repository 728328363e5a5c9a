"""Renders the grid of cells by stage, for the terminal."""

from collections.abc import Sequence

from rich import box
from rich.table import Table
from rich.text import Text

from compat.evidence.plans import LockedCell
from compat.evidence.results import CellResult, Stage
from compat.util import text
from compat.util.wording import first_few, format_duration

_STYLES = {"passed": "green", "ready": "green", "failed": "bold red", "impossible": "red", "elsewhere": "dim"}


def status_text(status: str, shown: str | None = None) -> Text:
    return Text(shown or status, _STYLES.get(status, "yellow"))


def table(*headings: str) -> Table:
    made = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True, padding=(0, 1))
    for heading in headings:
        made.add_column(Text(heading), overflow="fold")
    return made


def versions(cell: LockedCell) -> str:
    """List the versions that the cell's dependency axes resolved to."""
    names = cell.dependency_names
    return text.plain(", ".join(f"{name} {cell.packages[name]}" for name in names if name in cell.packages))


def outcome_counts(stage: Stage) -> list[tuple[int, str]]:
    """Count the stage's tests by outcome."""
    counts = stage.counts
    # A test with several failures counts under the worst of them.
    plain = {failure.test for failure in stage.failures if not (failure.known or failure.flaky)}
    flaky = {failure.test for failure in stage.failures if failure.flaky and not failure.known} - plain
    known = {failure.test for failure in stage.failures if failure.known and failure.test} - plain - flaky
    uncollected = {f.test for f in stage.failures if f.phase == "collect" and f.test} & plain
    numbers = {
        "passed": counts.passed,
        "failed": counts.failed - len(known) - len(flaky) - len(uncollected),
        "collection error" if len(uncollected) == 1 else "collection errors": len(uncollected),
        "flaky": len(flaky),
        "known": len(known),
        "skipped": counts.skipped - len(stage.xfailed),
        "xfailed": len(stage.xfailed),
        "not run": counts.not_run,
    }
    return [(number, word) for word, number in numbers.items() if number > 0]


def without_tests(cell: CellResult, suite: str) -> str:
    """Say what became of a suite that has no test's result in the cell."""
    if (stage := cell.suites.get(suite)) is None:
        return "n/a" if suite in cell.not_applying else "-"
    return "none chosen" if stage.status == "passed" else stage.status


def caveats(cell: CellResult) -> list[str]:
    """List what has to be said beside the cell's status."""
    notes = []
    if cell.device and cell.wants_gpu:
        notes.append("on a GPU" if cell.ran_on_gpu else "on the CPU")
    if cell.wine:
        notes.append(f"under Wine {text.one_line(cell.wine, 20)}")
    if not cell.claimed:
        notes.append("unclaimed")
    if any(not stage.complete and not stage.part and stage.tests for stage in cell.stages):
        notes.append("narrowed")
    if cell.may_fail or cell.suites_may_fail:
        notes.append("may fail" if cell.may_fail else f"may fail: {first_few(cell.suites_may_fail)}")
    return notes


def render(cells: Sequence[CellResult], suites: Sequence[str]) -> Table:
    grid = table("cell", "build", "probe", *suites, "result")
    for cell in cells:
        steps = (next((s for s in cell.stages if s.kind == kind), None) for kind in ("build", "probe"))
        label = Text.assemble(
            text.plain(cell.id), (f"\n  {locked}" if (locked := versions(cell)) else "", "dim")
        )
        grid.add_row(label, *map(_step, steps), *(_suite(cell, name) for name in suites), _result(cell))
    return grid


def _step(stage: Stage | None) -> Text:
    return (
        status_text(stage.status, "ok" if stage.status == "passed" else None) if stage else Text("-", "dim")
    )


def _suite(cell: CellResult, name: str) -> Text:
    stage = cell.suites.get(name)
    if not (stage and stage.tests):
        said = without_tests(cell, name)
        return status_text(said) if stage and stage.failures else Text(said, "dim")
    styles = {
        "passed": "green",
        "failed": "bold red",
        "collection": "bold red",
        "skipped": "dim",
        "xfailed": "dim",
    }
    return Text("\n").join(
        Text(f"{n:,} {word}", styles.get(word.partition(" ")[0], "yellow"))
        for n, word in outcome_counts(stage)
    )


def _result(cell: CellResult) -> Text:
    notes = (
        ["reused" if cell.cached else format_duration(cell.seconds)] if cell.seconds or cell.cached else []
    )
    if not cell.cached and (reused := [stage.name for stage in cell.stages if stage.cached]):
        notes.append(f"reused {', '.join(reused)}")
    notes += caveats(cell)
    return Text.assemble(status_text(cell.status), (f"\n{', '.join(notes)}" if notes else "", "dim"))
