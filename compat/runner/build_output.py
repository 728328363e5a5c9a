"""Builds the wheels of a plan's cells, and copies them into one folder."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from compat.evidence.plans import Plan
from compat.judge import verdict
from compat.runner.builder import CellBuilder
from compat.util import text
from compat.util.errors import BrokenError, Cancelled, InconclusiveError, UsageError
from compat.util.files import replace, sha256_of
from compat.util.redaction import redact
from compat.util.wording import first_few
from compat.wheels.backend import BuildFailed
from compat.wheels.builds import BuiltWheel

_MANIFEST = ".compat-wheels"
"""The SHA-256 of each wheel that compat has put into the folder."""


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
    remarks: list[str]
    verdict: verdict.Verdict


def build_wheels(builder: CellBuilder, plan: Plan, folder: Path) -> BuildOutput:
    """Build the wheel of each ready cell, and copy it into the folder.

    Builds against different torches can share a file name. Each of those goes into `torch-VERSION/`.
    What goes wrong in a cell under `allow-failure` is a remark.
    """
    unplanned = [cell for cell in plan.cells if cell.status in ("impossible", "error") and cell.claimed]
    problems = [_problem(cell.id, cell.reason or "") for cell in unplanned if not cell.may_fail]
    allowed = [(cell.id, cell.reason or "") for cell in unplanned if cell.may_fail]
    broken = any(verdict.cell_fails(cell) and not cell.may_fail for cell in unplanned)
    builds: dict[BuiltWheel, list[str]] = {}
    remarks: list[str] = []
    failures: dict[str, tuple[list[str], list[str]]] = {}
    for cell in (cell for cell in plan.cells if cell.status == "ready"):
        try:
            built = builder.subject_wheel(cell)
            remarks += built.remarks
            same = next((other for other in builds if other.wheel.sha256 == built.wheel.sha256), built)
            builds.setdefault(same, []).append(cell.id)
        except Cancelled:
            raise
        except (BrokenError, InconclusiveError) as error:
            if cell.may_fail:
                allowed.append((cell.id, str(error)))
                continue
            output = error.last_lines() if isinstance(error, BuildFailed) else []
            failures.setdefault(str(error), ([], output))[0].append(cell.id)
            broken |= isinstance(error, BrokenError)
    problems += [_problem(first_few(ids), message, output) for message, (ids, output) in failures.items()]
    remarks += [_problem(f"{cell_id} has no wheel, and may fail", why) for cell_id, why in allowed]
    names = [built.wheel.filename for built in builds]
    wheels = [
        _copy(
            built, folder / f"torch-{built.torch}" if names.count(built.wheel.filename) > 1 else folder, cells
        )
        for built, cells in builds.items()
    ]
    if not (problems or allowed or wheels):
        problems += [
            _problem(cell.id, cell.reason or "") for cell in plan.cells if cell.status == "impossible"
        ]
        problems.append("No cell can run on this machine, so nothing was built.")
    outcome: verdict.Verdict = "failed" if broken else "incomplete" if problems else "passed"
    return BuildOutput(
        wheels=wheels, problems=problems, remarks=list(dict.fromkeys(remarks)), verdict=outcome
    )


def _problem(cells: str, message: str, output: Sequence[str] = ()) -> str:
    """Describe a problem, after the last lines of the build's output."""
    return "\n".join([*output, text.one_line(redact(f"{cells}: {message}"), 4000)])


def _copy(built: BuiltWheel, folder: Path, cells: list[str]) -> OutputWheel:
    """Copy the wheel into the folder. It replaces only a wheel that the folder's manifest lists."""
    wheel, manifest = built.wheel, folder / _MANIFEST
    assert wheel.path
    path = folder / wheel.filename
    found = sha256_of(path) if path.is_file() else None
    if found != wheel.sha256:
        ours = manifest.read_text("utf-8", "replace").split() if manifest.is_file() else []
        if os.path.lexists(path) and (found not in ours or path.is_symlink()):
            raise UsageError(
                f"{path} is in the way, and compat did not write it. Remove it, or give another --out."
            )
        folder.mkdir(parents=True, exist_ok=True)
        with manifest.open("a", encoding="utf-8") as file:
            file.write(f"{wheel.sha256}\n")
        replace(shutil.copyfile(wheel.path, folder / f".{wheel.sha256}.partial"), path)
    return OutputWheel(path=path, sha256=wheel.sha256, cells=cells)
