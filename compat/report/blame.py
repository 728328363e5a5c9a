"""What `compat blame` found, for the terminal and as JSON."""

from collections.abc import Iterator
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text

from compat.evidence.base import FORMAT
from compat.evidence.blame import Breakpoint
from compat.judge.outcomes import Occurrence
from compat.report import grid
from compat.util import text
from compat.util.wording import first_few


def document(failure: Occurrence, edge: Breakpoint, *, scanned: bool) -> dict[str, Any]:
    return {
        "schema": FORMAT,
        "test": str(failure.place),
        "cell": failure.cell.id,
        "dependency": edge.dependency,
        "passes": edge.passes,
        "fails": edge.fails,
        "between": edge.between,
        "along": [move._asdict() for move in edge.along],
        "holes": edge.holes if scanned else None,
        "releases": [
            {
                "version": version,
                "outcome": trial.outcome if trial else "not-run",
                "reason": trial.reason if trial else "",
                "log": str(trial.log) if trial and trial.log else None,
            }
            for version, trial in edge.releases.items()
        ],
    }


def render(failure: Occurrence, edge: Breakpoint, *, scanned: bool) -> RenderableType:
    table = grid.table(edge.dependency, "outcome", "")
    for version, trial in list(edge.releases.items())[:: 1 if edge.upwards else -1]:
        if trial:
            style = "bold" if version in (edge.passes, edge.fails) else ""
            table.add_row(
                Text(version, style), grid.status_text(trial.outcome), Text(text.one_line(trial.reason, 160))
            )
    name, test = edge.dependency, text.one_line(str(failure.place))
    blamed = f"{name} {edge.fails} breaks" if edge.upwards else f"{name} before {edge.passes} breaks"
    blamed = f"{name}, between {edge.passes} and {edge.fails}, breaks" if edge.between else blamed
    lines = (Text(f"  {text.plain(line)}") for line in _notes(failure, edge, scanned))
    return Group(table, Text(), Text(f"{blamed} {test}", "bold"), *lines)


def _notes(failure: Occurrence, edge: Breakpoint, scanned: bool) -> Iterator[str]:
    name, ran = edge.dependency, sum(trial is not None for trial in edge.releases.values())
    cell = failure.cell
    yield f"Both sides were run, on {cell.target}: it passes with {edge.passes} and fails with {edge.fails}."
    if edge.between:
        yield f"Between them, {first_few(edge.between, 8)} could not be tested."
    if edge.along:
        yield f"These moved with it: {first_few(list(map(str, edge.along)), 6)}."
    if not scanned and ran < len(edge.releases):
        yield f"It did not look for holes: {ran} of {len(edge.releases)} releases were run. --scan runs them all."
    elif not scanned:
        yield "It did not look for holes beyond these releases, which are all that lie between the two locks."
    elif edge.holes:
        yield f"There are holes: it passes again with {', '.join(edge.holes)}."
    else:
        yield f"All {ran} releases between the two locks were tried, and none is a hole."
    if not edge.holes:
        bound = f"<{[*edge.between, edge.fails][0]}" if edge.upwards else f">={edge.passes}"
        yield f"To keep clear of it, require {name}{bound}."
    yield f"log: {edge.sides[1].log}"
