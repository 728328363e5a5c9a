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
    """Run the ready cells, and the static check as soon as they leave a slot idle.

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
    slots = slots_for(options, sum(cell.status == "ready" for cell in locked.plan.cells))

    def test() -> dict[str, object]:
        try:
            used = _run_cells(builder, settings, locked, suites, folder, slots, options)
        finally:
            slots.end_cells()
            options.cells_ended(store.read(folder))
        edited = _with_edits(recorded, record_again()).model_copy(update={"suite_files": used})
        return {"settings": edited, "sdists": build_sdists() if build_sdists else ()}

    def check() -> dict[str, object]:
        if not static_check:
            return {}
        with slots.idle_slot():
            result = static_check(locked.plan)
        marked, stale = known.mark_findings(known.of_subject(settings.known, run.subject.version), result)
        return {"check": marked, "problems": tuple(stale)}

    with contextlib.suppress(Cancelled, KeyboardInterrupt):
        tested, checked = thread_map(lambda step: step(), (test, check), 2)
        ended = run.model_copy(update={**tested, **checked, "finished": datetime.now(UTC)})
        store.write_record(folder / "run.json", ended)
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
    slots: Slots,
    options: RunOptions,
) -> dict[str, SuiteFiles]:
    """Run the ready cells, and return the project's files that each suite used."""
    ready = [cell for cell in locked.plan.cells if cell.status == "ready"]
    pool = EnvironmentPool()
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
