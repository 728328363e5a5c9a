"""Renders what `compat blame` found, for the terminal and as JSON."""

from collections.abc import Iterator
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text

from compat.evidence.base import FORMAT
from compat.evidence.blame import Breakpoint
from compat.judge.outcomes import Occurrence
from compat.report import grid
from compat.util import text
from compat.util.wording import first_few, plural


def document(failure: Occurrence, result: Breakpoint, *, scanned: bool) -> dict[str, Any]:
    return {
        "schema": FORMAT,
        "test": str(failure.place),
        "cell": failure.cell.id,
        "dependency": result.dependency,
        "passes": result.passes,
        "fails": result.fails,
        "between": result.between,
        "along": [move._asdict() for move in result.along],
        "holes": result.holes if scanned else None,
        "releases": [
            {
                "version": version,
                "outcome": trial.outcome if trial else "not-run",
                "reason": trial.reason if trial else "",
                "log": str(trial.log) if trial and trial.log else None,
            }
            for version, trial in result.releases.items()
        ],
    }


def render(failure: Occurrence, result: Breakpoint, *, scanned: bool) -> RenderableType:
    table = grid.table(result.dependency, "outcome", "")
    for version, trial in list(result.releases.items())[:: 1 if result.upwards else -1]:
        if trial:
            style = "bold" if version in (result.passes, result.fails) else ""
            table.add_row(
                Text(version, style), grid.status_text(trial.outcome), Text(text.one_line(trial.reason, 160))
            )
    name, test = result.dependency, text.one_line(str(failure.place))
    blamed = f"{name} {result.fails} breaks" if result.upwards else f"{name} before {result.passes} breaks"
    blamed = f"{name}, between {result.passes} and {result.fails}, breaks" if result.between else blamed
    lines = (Text(f"  {text.plain(line)}") for line in _notes(failure, result, scanned))
    return Group(table, Text(), Text(f"{blamed} {test}", "bold"), *lines)


def _notes(failure: Occurrence, result: Breakpoint, scanned: bool) -> Iterator[str]:
    name, ran = result.dependency, sum(trial is not None for trial in result.releases.values())
    cell = failure.cell
    yield f"Both sides were run, on {cell.target}: it passes with {result.passes} and fails with {result.fails}."
    if result.between:
        yield f"Between them, {first_few(result.between, 8)} could not be tested."
    if result.along:
        yield f"These changed with it: {first_few(list(map(str, result.along)), 6)}."
    if not scanned and ran < len(result.releases):
        yield (
            f"Bisection assumed one breaking release: {ran} of {plural(len(result.releases), 'release')} were run. "
            "--scan runs them all."
        )
    elif not scanned:
        yield "Bisection assumed one breaking release. Every release between the two locks was run, and no other."
    elif result.holes:
        yield f"It passes again with {', '.join(result.holes)}."
    else:
        yield f"All {plural(ran, 'release')} between the two locks were tried, and none passes again."
    if not result.holes:
        bound = f"<{[*result.between, result.fails][0]}" if result.upwards else f">={result.passes}"
        yield f"To keep clear of it, require {name}{bound}."
    yield f"log: {result.sides[1].log}"
