"""A whole run: the cells, longest first, then the static check, into one evidence folder."""

import contextlib
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from compat import __version__
from compat.environments.pool import EnvironmentPool
from compat.evidence import store
from compat.evidence.findings import CheckResult
from compat.evidence.plans import PlannedCell
from compat.evidence.results import CellResult, Evidence, Run
from compat.judge import known
from compat.model.files import File
from compat.plan import shards
from compat.plan.planner import LockedPlan, Planner, describe
from compat.processes import capacity
from compat.runner import recipes, reuse
from compat.runner.cells import CellRunner
from compat.runner.slots import Slots
from compat.runner.suites import LocatedSuite, in_part
from compat.util.errors import BrokenError, Cancelled, InconclusiveError
from compat.util.threads import thread_map

_CELL_MEMORY = 2 * capacity.GIGABYTE


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    jobs: int | None = None
    rerun: bool = False
    check: bool = True
    shard: tuple[int, int] | None = None
    command: tuple[str, ...] = ("compat", "run")
    """What runs it again."""
    progress: Callable[[str, str], None] = lambda task, doing: None
    finished: Callable[[CellResult], None] = lambda result: None


def run_plan(
    planner: Planner, locked: LockedPlan, suites: Sequence[LocatedSuite], folder: Path, options: RunOptions
) -> Evidence:
    """An interrupt ends the run early, and what it had shown by then is returned."""
    suites = in_part(suites, shards.part_of(locked.plan, options.shard))
    attempt = os.getenv("GITHUB_RUN_ATTEMPT", "")
    run = Run(
        tool=__version__,
        subject=describe(planner.subject),
        plan=locked.plan,
        suites=tuple(suite.name for suite in suites),
        shard=options.shard,
        attempt=int(attempt) if attempt.isdecimal() else None,
        rerun=options.command,
        flaky=planner.settings.policy.flaky,
        started=datetime.now(UTC),
    )
    store.write_locks(folder, locked.plan, locked.locks)
    store.write_record(folder / "run.json", run)
    with contextlib.suppress(Cancelled, KeyboardInterrupt):
        _run_cells(planner, locked, suites, folder, options)
        if options.check:
            faults = known.of_subject(planner.settings.known, run.subject.version)
            check, gone = known.mark_findings(faults, check_subject(planner, locked, options))
            run = run.model_copy(update={"check": check, "problems": tuple(gone)})
        store.write_record(folder / "run.json", run.model_copy(update={"finished": datetime.now(UTC)}))
    return store.read(folder)


def slots_for(options: RunOptions, cells: int) -> Slots:
    return Slots(options.jobs or capacity.workers(_CELL_MEMORY), cells)


def _run_cells(
    planner: Planner, locked: LockedPlan, suites: Sequence[LocatedSuite], folder: Path, options: RunOptions
) -> None:
    ready = [cell for cell in locked.plan.cells if cell.status == "ready"]
    slots, spares = slots_for(options, len(ready)), EnvironmentPool()
    runner = CellRunner(
        planner=planner,
        suites=suites,
        folder=folder,
        slots=slots,
        spares=spares,
        rerun=options.rerun,
        progress=options.progress,
    )
    earlier, seconds = reuse.durations(planner.subject.name), {}

    def cost(cell: PlannedCell) -> tuple[float, int]:
        releases = locked.locks[cell.lock or ""].releases.values()
        return earlier.get(cell.id, float("inf")), sum(files[0].size or 0 for files in releases)

    def run_cell(cell: PlannedCell) -> None:
        with slots.cell():
            result = runner.run(cell, locked.locks[cell.lock or ""])
        if result.status != "error" and sum(not s.part for s in suites) == len(planner.settings.suites):
            seconds[cell.id] = result.seconds
        options.finished(result)

    with contextlib.closing(spares):
        thread_map(run_cell, sorted(ready, key=cost, reverse=True), slots.count)
    reuse.record_durations(planner.subject.name, seconds)


def check_subject(planner: Planner, locked: LockedPlan, options: RunOptions) -> CheckResult:
    from compat.check.run import run_check

    workshop, subject = planner.workshop, planner.subject
    try:
        return run_check(
            workshop.index,
            subject,
            _built_wheels(planner, locked) or workshop.wheels(subject),
            config=workshop.config,
            tested=[cell.target for cell in locked.plan.matrix],
            progress=lambda doing: options.progress("check", doing),
        )
    except Cancelled:
        raise
    except (BrokenError, InconclusiveError) as error:
        problem = f"The static check did not run. {error}"
        return CheckResult(subject=f"{subject.name}=={subject.version}", families=(), failed_reads=(problem,))


def _built_wheels(planner: Planner, locked: LockedPlan) -> list[File]:
    """The very wheels that the cells tested, when they came from source."""
    wheels = {}
    for cell in locked.plan.cells if planner.subject.source else ():
        if cell.status == "ready":
            with contextlib.suppress(BrokenError, InconclusiveError):  # the cell has said so
                wheel = recipes.subject_wheel(planner, cell).wheel
                wheels[wheel.sha256] = wheel
    return list(wheels.values())
