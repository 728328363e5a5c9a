"""Merges many evidence folders into one run, and reports what is missing from it."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from compat.evidence.findings import FAMILIES, CheckResult
from compat.evidence.plans import Cell, Plan
from compat.evidence.results import CellResult, Evidence, Run, Stage
from compat.judge import attempts, staleness
from compat.judge.cell_merge import CellAttempt, MergedCell, merge_cell
from compat.util.wording import first_few


@dataclass(frozen=True, kw_only=True)
class Merged:
    """Several evidence folders seen as one run, with one result for each cell."""

    evidence: tuple[Evidence, ...]
    """The folders that count, oldest first."""
    superseded: tuple[Evidence, ...]
    """Earlier attempts at jobs that were rerun."""
    joined: Mapping[str, MergedCell]
    check: CheckResult | None
    problems: tuple[str, ...]
    """Missing, duplicate, cancelled and foreign shards. With any, the verdict cannot be `passed`."""

    @property
    def runs(self) -> tuple[Run, ...]:
        return tuple(one.run for one in self.evidence)

    @property
    def plan(self) -> Plan:
        """The newest run's plan. Its `cells` are those of that run alone."""
        return self.evidence[-1].run.plan

    @property
    def cells(self) -> tuple[CellResult, ...]:
        """The result of each cell that some run took on, in the order of the matrix."""
        return tuple(one.result for one in self.joined.values())

    @property
    def suites(self) -> tuple[str, ...]:
        """The suites that some run took on."""
        return tuple(name for name in self.plan.suites if any(name in run.suites for run in self.runs))

    def run_of(self, cell: CellResult) -> Run:
        """Return the run that the cell's newest result comes from."""
        return self._runs_by_folder.get(self.folder(cell), self.runs[-1])

    @functools.cached_property
    def _runs_by_folder(self) -> dict[Path | None, Run]:
        return {one.folder: one.run for one in self.evidence}

    def folder(self, cell: CellResult) -> Path | None:
        """Return the evidence folder that holds the cell's lock."""
        return self.joined[cell.id].folder

    def log(self, cell: CellResult, stage: Stage) -> Path | None:
        """Return the path that the evidence gives for the stage's log. The file may be missing."""
        logs = self.joined[cell.id].logs
        return next(
            (path for known, path in logs if (known.kind, known.name) == (stage.kind, stage.name)), None
        )


def cell_attempts(
    counted: Sequence[Evidence], superseded: Sequence[Evidence]
) -> dict[str, list[CellAttempt]]:
    """List the results that the runs have for each cell, by its id."""
    by_cell: dict[str, list[CellAttempt]] = {}
    for runs, replaced in ((superseded, True), (counted, False)):
        for one in runs:
            for result in one.cells:
                attempt = CellAttempt(evidence=one, result=result, superseded=replaced)
                by_cell.setdefault(result.id, []).append(attempt)
    return by_cell


def merge(evidence: Sequence[Evidence]) -> Merged:
    """Merge evidence folders, of which there must be at least one. The newest run's settings are those asked for."""
    selected = attempts.select(evidence)
    runs = [one.run for one in selected.counted]
    asked, by_cell = staleness.newest_settings(runs), cell_attempts(selected.counted, selected.superseded)
    joined = {cell_id: merge_cell(found, asked) for cell_id, found in by_cell.items()}
    problems = [*selected.problems, *_cancelled(selected.counted), *_other_subjects(selected.counted)]
    for problem, cells in _missing(runs):
        problems.append(problem)
        for cell in cells:
            if cell.id not in joined or joined[cell.id].result.status == "elsewhere":
                joined[cell.id] = MergedCell(result=_without_result(cell, problem))
    order = {cell.id: position for position, cell in enumerate(runs[-1].plan.matrix)}
    return Merged(
        evidence=selected.counted,
        superseded=selected.superseded,
        joined=dict(sorted(joined.items(), key=lambda item: order.get(item[0], len(order)))),
        check=_merge_checks([run.check for run in runs if run.check]),
        problems=tuple(problems),
    )


def _cancelled(evidence: Sequence[Evidence]) -> Iterator[str]:
    for one in evidence:
        if one.run.finished is None and one.run.shard:
            yield f"{attempts.name(one.run)} in {one.folder} was cancelled before it finished."


def _other_subjects(evidence: Sequence[Evidence]) -> Iterator[str]:
    """Report shards that tested different subjects under one wheel name.

    Shards of one plan may be handed different wheels, but on one system never two under one name.
    """
    first: dict[tuple[str, str], tuple[Evidence, str]] = {}
    for one in (one for one in evidence if one.run.shard):
        wheels = {(cell.os, cell.wheel.filename): cell.wheel.sha256 for cell in one.cells if cell.wheel}
        for (system, name), sha256 in wheels.items():
            other, its = first.setdefault((system, name), (one, sha256))
            if its != sha256 and other.run.subject.content != one.run.subject.content:
                yield (
                    f"{attempts.name(one.run)} in {one.folder} is foreign to {other.folder}: "
                    f"the two tested different subjects as {name}."
                )
                break


def _missing(runs: Sequence[Run]) -> Iterator[tuple[str, list[Cell]]]:
    """Yield each shard that has no run on a machine that it needs, with the cells that this leaves out."""
    sharded = [run for run in runs if run.shard]
    if not sharded or not sharded[0].shard:
        return
    plan, count = sharded[0].plan, sharded[0].shard[1]
    machines = {machine for run in sharded if (machine := attempts.machine(run))}
    by_id = {cell.id: cell for cell in plan.matrix}
    suites = dict.fromkeys(name for run in sharded for name in run.suites)
    for number in range(1, count + 1):
        shard = plan.shards[number - 1] if len(plan.shards) == count else None
        cells = [by_id[cell_id] for cell_id in (shard.cells if shard else ()) if cell_id in by_id]
        present = [run for run in sharded if run.shard == (number, count)]
        if not present:
            yield f"Shard {number}/{count} is missing.", cells
            continue
        taken = {cell.id for run in present for cell in run.plan.cells}
        if left := [cell for cell in cells if cell.id not in taken]:
            yield f"Shard {number}/{count} was narrowed, and left out {first_few(c.id for c in left)}.", left
        ran = {name for run in present for name in run.suites}
        if (not shard or shard.part in (None, 1)) and (
            others := [name for name in suites if name not in ran]
        ):
            yield f"Shard {number}/{count} was narrowed, and left out suite {first_few(others)}.", []
        needed = {shard.os} if shard and shard.os else machines
        waiting = {cell.os for run in present for cell in run.plan.cells if cell.status == "elsewhere"}
        for system in sorted((needed & waiting) - {attempts.machine(run) for run in present}):
            left = [cell for cell in cells if cell.os == system]
            yield f"Shard {number}/{count} is missing for {system}: it only ran on another system.", left


def _without_result(cell: Cell, problem: str) -> CellResult:
    return CellResult.model_validate(
        {**cell.model_dump(), "status": "error", "reason": f"It has no result. {problem}"}
    )


def _merge_checks(checks: Sequence[CheckResult]) -> CheckResult | None:
    """Merge the static checks of several jobs.

    Checks of different wheels add up. Of the same wheels, the newest counts.
    """
    newest = list({frozenset(check.wheels.items()): check for check in checks}.values())
    if len(newest) < 2:
        return newest[0] if newest else None
    update = {
        "wheels": {name: sha256 for check in newest for name, sha256 in check.wheels.items()},
        "families": tuple(name for name in FAMILIES if all(name in check.families for check in newest)),
        "narrowed": any(check.narrowed for check in newest),
        "findings": tuple(dict.fromkeys(finding for check in newest for finding in check.findings)),
        "unknowns": tuple(dict.fromkeys(unknown for check in newest for unknown in check.unknowns)),
        "failed_reads": tuple(dict.fromkeys(read for check in newest for read in check.failed_reads)),
        "remarks": tuple(dict.fromkeys(remark for check in newest for remark in check.remarks)),
    }
    return newest[-1].model_copy(update=update)
