"""The two sides of a comparison: which wheel each is, in which cell, with which lock."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

from compat.bench.locks import closest_locks
from compat.config.config import Config
from compat.evidence.benchmarks import Side
from compat.evidence.plans import Cell, PlannedCell
from compat.locks.request import Unresolvable
from compat.model.locks import Lock
from compat.model.targets import Platform
from compat.plan.matrix import expand
from compat.plan.planner import Planner
from compat.plan.selection import Selection
from compat.runner import recipes
from compat.runner.workspace import EnvironmentSpec
from compat.util.errors import BrokenError, InconclusiveError

_TOOLS = ("pytest", "pytest-benchmark>=4")


@dataclass(frozen=True, kw_only=True)
class Variant:
    side: Side
    recipe: EnvironmentSpec
    contents: dict[str, str]
    """The version of everything in its environment but itself."""


def with_tools(config: Config) -> Config:
    settings = config.settings
    return dataclasses.replace(
        config, settings=settings.model_copy(update={"install": (*settings.install, *_TOOLS)})
    )


def candidates(planner: Planner, selection: Selection) -> list[Cell]:
    """The picked cells that are for this machine."""
    picked = selection.apply(expand(planner.workshop, planner.subject).cells)
    here = [cell for cell in picked if cell.target.platform == Platform.current()]
    if not here:
        raise InconclusiveError("None of those cells is for this machine. `compat plan` lists them.")
    return here


def first_ready(planner: Planner, cells: Sequence[Cell]) -> PlannedCell:
    """Cells that the subject never claimed are passed over."""
    for cell in map(planner.resolve, cells):
        if cell.status == "ready":
            return cell
        if cell.claimed:
            break
    broken = cell.status == "impossible" and cell.claimed
    raise (BrokenError if broken else InconclusiveError)(f"{cell.id}: {cell.reason}")


def in_one_cell(base: Planner, subject: Planner, cell: PlannedCell) -> tuple[Variant, Variant]:
    try:
        locks = closest_locks(subject.workshop.index, base.request(cell), subject.request(cell))
    except Unresolvable as error:
        raise InconclusiveError(f"The base cannot be installed in {cell.id}: {error}") from None
    return _as_base(base, cell, locks[0]), _contender(subject, cell, locks[1])


def in_two_cells(
    base: Planner, subject: Planner, base_cell: Cell, cell: PlannedCell
) -> tuple[Variant, Variant]:
    planned = base.resolve(base_cell)
    if planned.status != "ready":
        raise InconclusiveError(f"The base cannot be installed in {planned.id}: {planned.reason}")
    return (
        _as_base(base, planned, base.locks[planned.lock or ""]),
        _contender(subject, cell, subject.locks[cell.lock or ""]),
    )


def _as_base(planner: Planner, cell: PlannedCell, lock: Lock) -> Variant:
    """A base that is broken shows nothing about the subject."""
    try:
        return _contender(planner, cell, lock)
    except BrokenError as error:
        raise InconclusiveError(f"The base cannot be installed in {cell.id}: {error}") from None


def _contender(planner: Planner, cell: PlannedCell, lock: Lock) -> Variant:
    cell = cell.model_copy(update={"packages": {**cell.packages, **lock.versions}, "lock": lock.id})
    built = recipes.subject_wheel(planner, cell)
    recipe = recipes.recipe_for(planner, cell, lock, built, threads=1)
    local = {wheel.name: f"{wheel.version} ({(wheel.sha256 or '')[:8]})" for wheel in recipe.wheels[:-1]}
    side = Side(spec=planner.subject.spec, label=str(planner.subject), cell=cell.id, wheel=built.wheel.sha256)
    return Variant(side=side, recipe=recipe, contents={"python": cell.python, **lock.versions, **local})
