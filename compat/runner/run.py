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
from compat.evidence.plans import Plan, PlannedCell
from compat.evidence.results import CellResult, Evidence, Run
from compat.judge import known
from compat.plan import shards
from compat.plan.planner import LockedPlan, describe
from compat.processes import capacity
from compat.runner import reuse
from compat.runner.builder import CellBuilder
from compat.runner.cells import CellRunner
from compat.runner.settings import CellSettings
from compat.runner.slots import Slots
from compat.runner.suites import LocatedSuite, in_part
from compat.util.errors import Cancelled
from compat.util.threads import thread_map

_CELL_MEMORY = 2 * capacity.GIGABYTE


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    jobs: int | None = None
    rerun: bool = False
    shard: tuple[int, int] | None = None
    command: tuple[str, ...] = ("compat", "run")
    """What runs it again."""
    progress: Callable[[str, str], None] = lambda task, doing: None
    finished: Callable[[CellResult], None] = lambda result: None


def run_plan(
    locked: LockedPlan,
    *,
    builder: CellBuilder,
    settings: CellSettings,
    suites: Sequence[LocatedSuite],
    static_check: Callable[[Plan], CheckResult] | None,
    folder: Path,
    options: RunOptions,
) -> Evidence:
    """An interrupt ends the run early, and what it had shown by then is returned."""
    suites = in_part(suites, shards.part_of(locked.plan, options.shard))
    attempt = os.getenv("GITHUB_RUN_ATTEMPT", "")
    run = Run(
        tool=__version__,
        subject=describe(builder.subject),
        plan=locked.plan,
        suites=tuple(suite.name for suite in suites),
        shard=options.shard,
        attempt=int(attempt) if attempt.isdecimal() else None,
        rerun=options.command,
        flaky=settings.flaky,
        started=datetime.now(UTC),
    )
    store.write_locks(folder, locked.plan, locked.locks)
    store.write_record(folder / "run.json", run)
    with contextlib.suppress(Cancelled, KeyboardInterrupt):
        _run_cells(builder, settings, locked, suites, folder, options)
        if static_check:
            faults = known.of_subject(settings.known, run.subject.version)
            check, gone = known.mark_findings(faults, static_check(locked.plan))
            run = run.model_copy(update={"check": check, "problems": tuple(gone)})
        store.write_record(folder / "run.json", run.model_copy(update={"finished": datetime.now(UTC)}))
    return store.read(folder)


def slots_for(options: RunOptions, cells: int) -> Slots:
    return Slots(options.jobs or capacity.workers(_CELL_MEMORY), cells)


def _run_cells(
    builder: CellBuilder,
    settings: CellSettings,
    locked: LockedPlan,
    suites: Sequence[LocatedSuite],
    folder: Path,
    options: RunOptions,
) -> None:
    ready = [cell for cell in locked.plan.cells if cell.status == "ready"]
    slots, spares = slots_for(options, len(ready)), EnvironmentPool()
    runner = CellRunner(
        builder=builder,
        settings=settings,
        suites=suites,
        folder=folder,
        slots=slots,
        spares=spares,
        rerun=options.rerun,
        progress=options.progress,
    )
    earlier, seconds = reuse.durations(builder.subject.name), {}

    def cost(cell: PlannedCell) -> tuple[float, int]:
        releases = locked.locks[cell.lock or ""].releases.values()
        return earlier.get(cell.id, float("inf")), sum(files[0].size or 0 for files in releases)

    def run_cell(cell: PlannedCell) -> None:
        with slots.cell():
            result = runner.run(cell, locked.locks[cell.lock or ""])
        if result.status != "error" and sum(not s.part for s in suites) == len(settings.suites):
            seconds[cell.id] = result.seconds
        options.finished(result)

    with contextlib.closing(spares):
        thread_map(run_cell, sorted(ready, key=cost, reverse=True), slots.count)
    reuse.record_durations(builder.subject.name, seconds)
