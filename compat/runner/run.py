"""Runs a whole plan into one evidence folder: the cells, longest first, and then the static check."""

import contextlib
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from compat import __version__
from compat.environments.pool import EnvironmentPool
from compat.evidence import store
from compat.evidence.findings import CheckResult
from compat.evidence.plans import Plan, PlannedCell
from compat.evidence.results import CellResult, Evidence, Narrowing, Run, SdistBuild
from compat.evidence.settings import CODE, RunSettings, SuiteFiles
from compat.judge import known
from compat.plan import shards
from compat.plan.planner import LockedPlan, describe
from compat.processes import capacity
from compat.runner import result_cache, test_files
from compat.runner.builder import CellBuilder
from compat.runner.cells import CellRunner
from compat.runner.last_failed import Tests
from compat.runner.settings import CellSettings
from compat.runner.slots import Slots
from compat.runner.suites import LocatedSuite, in_part
from compat.util.errors import Cancelled
from compat.util.files import digest
from compat.util.threads import thread_map

_CELL_MEMORY = 2 * capacity.GIGABYTE


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """The command-line options and progress callbacks of one run."""

    jobs: int | None = None
    rerun: bool = False
    shard: tuple[int, int] | None = None
    narrowing: Narrowing | None = None
    only: Mapping[str, Tests] = field(default_factory=dict)
    """The only tests to run in each cell, by its id."""
    command: tuple[str, ...] = ("compat", "run")
    """The command that repeats this run."""
    progress: Callable[[str, str], None] = lambda task, doing: None
    finished: Callable[[CellResult], None] = lambda result: None
    cells_ended: Callable[[Evidence], None] = lambda evidence: None


def run_plan(
    locked: LockedPlan,
    *,
    builder: CellBuilder,
    settings: CellSettings,
    suites: Sequence[LocatedSuite],
    recorded: RunSettings,
    record_again: Callable[[], RunSettings],
    static_check: Callable[[Plan], CheckResult] | None,
    build_sdists: Callable[[], tuple[SdistBuild, ...]] | None,
    folder: Path,
    options: RunOptions,
) -> Evidence:
    """Run the ready cells and the static check.

    An interrupt ends the run early, and the evidence so far is returned.
    """
    suites = in_part(suites, shards.part_of(locked.plan, options.shard))
    attempt = os.getenv("GITHUB_RUN_ATTEMPT", "")
    run = Run(
        tool=__version__,
        subject=describe(builder.subject),
        plan=locked.plan,
        suites=tuple(suite.name for suite in suites),
        narrowing=options.narrowing,
        test_files=() if options.narrowing else test_files.of_project(builder.subject, suites),
        shard=options.shard,
        attempt=int(attempt) if attempt.isdecimal() else None,
        rerun=options.command,
        flaky=settings.flaky,
        settings=recorded,
        started=datetime.now(UTC),
    )
    store.write_locks(folder, locked.plan, locked.locks)
    store.write_record(folder / "run.json", run)
    with contextlib.suppress(Cancelled, KeyboardInterrupt):
        try:
            used = _run_cells(builder, settings, locked, suites, folder, options)
        finally:
            options.cells_ended(store.read(folder))
        recorded = _with_edits(recorded, record_again()).model_copy(update={"suite_files": used})
        run = run.model_copy(update={"settings": recorded})
        if build_sdists:
            run = run.model_copy(update={"sdists": build_sdists()})
        if static_check:
            faults = known.of_subject(settings.known, run.subject.version)
            check, stale = known.mark_findings(faults, static_check(locked.plan))
            run = run.model_copy(update={"check": check, "problems": tuple(stale)})
        store.write_record(folder / "run.json", run.model_copy(update={"finished": datetime.now(UTC)}))
    return store.read(folder)


def _with_edits(before: RunSettings, after: RunSettings) -> RunSettings:
    """Combine the hashes of files that changed during the run, so that the results speak for neither version."""
    suites = {
        name: hashes
        if hashes == after.suites[name]
        else {**hashes, CODE: digest(hashes, after.suites[name])[:16]}
        for name, hashes in before.suites.items()
    }
    return before.model_copy(update={"suites": suites})


def slots_for(options: RunOptions, cells: int) -> Slots:
    return Slots(options.jobs or capacity.workers(_CELL_MEMORY), cells)


def _run_cells(
    builder: CellBuilder,
    settings: CellSettings,
    locked: LockedPlan,
    suites: Sequence[LocatedSuite],
    folder: Path,
    options: RunOptions,
) -> dict[str, SuiteFiles]:
    """Run the ready cells, and return the project's files that each suite used."""
    ready = [cell for cell in locked.plan.cells if cell.status == "ready"]
    slots, pool = slots_for(options, len(ready)), EnvironmentPool()
    runner = CellRunner(
        builder=builder,
        settings=settings,
        suites=suites,
        folder=folder,
        slots=slots,
        pool=pool,
        rerun=options.rerun,
        progress=options.progress,
    )
    earlier, seconds = result_cache.durations(builder.subject.name), {}

    def cost(cell: PlannedCell) -> tuple[float, int]:
        releases = (files for lock in cell.lock_ids for files in locked.locks[lock].releases.values())
        return earlier.get(cell.id, float("inf")), sum(files[0].size or 0 for files in releases)

    def run_cell(cell: PlannedCell) -> None:
        with slots.cell():
            result = runner.run(cell, locked.locks, options.only.get(cell.id))
        whole = sum(suite.is_whole for suite in suites) == len(settings.suites) and not options.narrowing
        if result.status != "error" and whole:
            seconds[cell.id] = result.seconds
        options.finished(result)

    with contextlib.closing(pool):
        thread_map(run_cell, sorted(ready, key=cost, reverse=True), slots.count)
    result_cache.record_durations(builder.subject.name, seconds)
    return runner.inputs.files_used()
