"""Builds the wheels of a plan's cells, and copies them into one folder."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from compat.evidence.plans import Plan
from compat.judge import verdict
from compat.runner.builder import CellBuilder
from compat.util.errors import BrokenError, Cancelled, InconclusiveError
from compat.util.redaction import redact
from compat.wheels.backend import BuildFailed
from compat.wheels.builds import BuiltWheel


@dataclass(frozen=True, kw_only=True)
class OutputWheel:
    """A wheel in the output folder, and the ids of the cells that use it."""

    path: Path
    sha256: str | None
    cells: list[str]


@dataclass(frozen=True, kw_only=True)
class BuildOutput:
    """The result of `compat build`."""

    wheels: list[OutputWheel]
    problems: list[str]
    verdict: verdict.Verdict


def build_wheels(builder: CellBuilder, plan: Plan, folder: Path) -> BuildOutput:
    """Build the wheel of each ready cell, and copy it into the folder.

    Builds against different torches can share a file name. Each of those goes into `torch-VERSION/`.
    """
    unplanned = [cell for cell in plan.cells if cell.status in ("impossible", "error") and cell.claimed]
    problems = [f"{cell.id}: {cell.reason}" for cell in unplanned]
    broken = any(map(verdict.cell_fails, unplanned))
    builds: dict[BuiltWheel, list[str]] = {}
    for cell in (cell for cell in plan.cells if cell.status == "ready"):
        try:
            builds.setdefault(builder.subject_wheel(cell), []).append(cell.id)
        except Cancelled:
            raise
        except (BrokenError, InconclusiveError) as error:
            printed = error.output.splitlines()[-40:] if isinstance(error, BuildFailed) else []
            problems.append(redact("\n".join([*printed, f"{cell.id}: {error}"])))
            broken |= isinstance(error, BrokenError)
    names = [built.wheel.filename for built in builds]
    wheels = [
        _copy(
            built, folder / f"torch-{built.torch}" if names.count(built.wheel.filename) > 1 else folder, cells
        )
        for built, cells in builds.items()
    ]
    if not problems and not wheels:
        problems.append("No cell is for this machine, so nothing was built.")
    outcome: verdict.Verdict = "failed" if broken else "incomplete" if problems else "passed"
    return BuildOutput(wheels=wheels, problems=problems, verdict=outcome)


def _copy(built: BuiltWheel, folder: Path, cells: list[str]) -> OutputWheel:
    assert built.wheel.path
    folder.mkdir(parents=True, exist_ok=True)
    partial = shutil.copyfile(built.wheel.path, folder / f".{built.wheel.filename}.partial")
    return OutputWheel(
        path=partial.replace(folder / built.wheel.filename), sha256=built.wheel.sha256, cells=cells
    )
