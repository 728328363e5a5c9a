"""A run's failures with their classes and causes, and the verdict that follows from them."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from compat.evidence.findings import Finding
from compat.evidence.plans import SubjectRecord
from compat.evidence.results import CellResult
from compat.judge import verdict
from compat.judge.causes import Cause, find_causes
from compat.judge.classes import BLOCKING, Base, Change, Class, Classified, classify
from compat.judge.merge import Merged
from compat.judge.outcomes import Outcomes

if TYPE_CHECKING:
    from compat.judge.benchmarks import Judgement


@dataclass(frozen=True, kw_only=True)
class Triage:
    merged: Merged
    base: Base | None
    verdict: verdict.Verdict
    blocking: tuple[Class, ...]
    """The classes that fail this run."""
    failures: tuple[Classified, ...]
    causes: tuple[Cause, ...]
    errors: Mapping[Finding, Class]
    """The class of each error of the static check that is neither waived nor known."""
    changes: tuple[Change, ...]
    benchmarks: tuple["Judgement", ...] = ()
    faults: tuple[str, ...]
    """What fails the run and belongs to no cell."""
    doubts: tuple[str, ...]
    """Why the run cannot pass even if nothing fails it."""

    @property
    def subject(self) -> SubjectRecord:
        return self.merged.runs[-1].subject

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.merged.check.findings if self.merged.check else ()

    @functools.cached_property
    def excused(self) -> frozenset[str]:
        """The cells that failed, and only in ways that do not fail this run."""
        blocked = {one.cell.id for one in self.failures if one.label in self.blocking}
        return frozenset(cell.id for cell in self.merged.cells if verdict.cell_fails(cell)) - blocked

    @property
    def problems(self) -> tuple[str, ...]:
        return (*self.faults, *self.doubts)


def triage(merged: Merged, against: Merged | None = None, benchmarks: Sequence["Judgement"] = ()) -> Triage:
    subject = merged.runs[-1].subject
    base = Base(against, subject) if against else None
    cells = [Outcomes(cell) for cell in merged.cells]
    failures = [classify(one, base) for cell in cells for one in cell.occurrences]
    findings = merged.check.findings if merged.check else ()
    errors = {f: base.compare_finding(f) if base else "unclassified" for f in findings if f.fails}
    policies = {run.flaky or ("pass" if base else "fail") for run in merged.runs}
    blocking: tuple[Class, ...] = (*BLOCKING, "flaky") if "fail" in policies else BLOCKING
    faults = tuple(dict.fromkeys(problem for run in merged.runs for problem in run.problems))
    faults += tuple(fault for one in benchmarks for fault in one.faults)
    broken = bool(faults) or not {*(one.label for one in failures), *errors.values()}.isdisjoint(blocking)
    broken |= base is None and any(map(verdict.cell_fails, merged.cells))
    doubts = [*merged.problems, *verdict.doubts(merged.runs, merged.cells)]
    doubts += [problem for run in against.runs if run.base_ref for problem in run.problems] if against else []
    doubts += [doubt for one in benchmarks for doubt in one.doubts]
    doubts += () if broken or doubts else _unshown(merged.cells, failures)
    return Triage(
        merged=merged,
        base=base,
        verdict="failed" if broken else "incomplete" if doubts else "passed",
        blocking=blocking,
        failures=tuple(failures),
        causes=tuple(find_causes(failures, cells, findings)),
        errors=errors,
        changes=tuple(base.changes(cells, merged.plan.suites) if base else ()),
        benchmarks=tuple(benchmarks),
        faults=faults,
        doubts=tuple(dict.fromkeys(doubts)),
    )


def _unshown(cells: Sequence[CellResult], failures: Sequence[Classified]) -> Iterator[str]:
    """An excused failure does not excuse what it kept from running."""
    unsure = {one.cell.id for one in failures if one.label == "infrastructure"}
    unsure |= {cell.id for cell in cells if any(stage.counts.not_run for stage in cell.stages)}
    if unsure:
        yield f"{len(unsure)} of {len(cells)} cells did not run all of their tests."
    elif not any(stage.kind in ("probe", "suite") for cell in cells for stage in cell.stages):
        yield "No cell got as far as its tests."
