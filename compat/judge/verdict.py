"""Derives the status of a stage, a cell and a run from their failures. What did not run is never a pass."""

from collections.abc import Iterable, Sequence
from typing import Literal, get_args

from compat.evidence.plans import Plan, PlannedCell
from compat.evidence.results import CellResult, Counts, Run, Stage, StageKind, StageStatus
from compat.util.wording import plural

Verdict = Literal["passed", "failed", "incomplete"]
EXIT_STATUS: dict[Verdict, int] = {"passed": 0, "failed": 1, "incomplete": 3}
_WORST_FIRST: tuple[StageStatus, ...] = ("failed", "error", "known", "passed")


def stage_status(stage: Stage, *, flaky_passes: bool) -> StageStatus:
    statuses: list[StageStatus] = [
        "known" if failure.known else "error" if failure.infrastructure else "failed"
        for failure in stage.failures
        if not (failure.flaky and flaky_passes)
    ]
    return worst([*statuses, "error" if stage.counts.not_run else "passed"])


def worst(statuses: Iterable[StageStatus]) -> StageStatus:
    return min(statuses, key=_WORST_FIRST.index)


def summary(stages: Iterable[Stage]) -> dict[str, object]:
    """Compute the fields of a cell's result that follow from its stages."""
    ordered = tuple(sorted(stages, key=lambda stage: get_args(StageKind).index(stage.kind)))
    status = worst(stage.status for stage in ordered)
    deciding = [failure for stage in ordered if stage.status == status for failure in stage.failures]
    deciding.sort(key=lambda failure: (failure.known is not None, failure.infrastructure))
    ran = [stage for stage in ordered if stage.kind in ("probe", "suite")]
    return {
        "status": status,
        "reason": (deciding[0].known or deciding[0].message or deciding[0].type) if deciding else None,
        "cached": bool(ran) and all(stage.cached for stage in ran),
        "tests": Counts.of(outcome for s in ran if s.kind == "suite" for outcome, _ in s.tests.values()),
        "stages": ordered,
    }


def suites_without_a_pass(cell: CellResult) -> list[str]:
    """List the suites that ran whole and in which no test passed. No excuse makes such a suite green."""
    return [
        name
        for name, stage in cell.suites.items()
        if stage.complete and not any(outcome in ("passed", "flaky") for outcome, _ in stage.tests.values())
    ]


def cell_fails(cell: CellResult | PlannedCell) -> bool:
    return cell.status == "failed" or (cell.status == "impossible" and cell.claimed)


def incomplete_reasons(runs: Sequence[Run], cells: Sequence[CellResult]) -> list[str]:
    """List the reasons why the runs cannot pass even if nothing failed."""
    found = [read for run in runs if run.check for read in run.check.failed_reads]
    if any(run.finished is None for run in runs):
        found.append("The run was interrupted.")
    if errors := sum(cell.status == "error" for cell in cells):
        found.append(f"{errors} of {plural(len(cells), 'cell')} could not be shown to pass or fail.")
    elif not any(cell.stages for cell in cells):
        found.append("No cell ran on this machine." if cells else "No cell ran: there is none to run.")
    return found


def of_plan(plan: Plan) -> Verdict:
    """Judge a plan by whether its cells resolved."""
    if any(map(cell_fails, plan.cells)):
        return "failed"
    unresolved = any(cell.status == "error" for cell in plan.cells)
    return "incomplete" if unresolved or not any(cell.lock for cell in plan.cells) else "passed"
