"""The gate's inputs, with the evidence pooled into one result for each planned cell."""

import functools
import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from compat.config.model import Settings
from compat.evidence.benchmarks import Comparison
from compat.evidence.plans import Cell, Plan
from compat.evidence.release import Dist
from compat.evidence.results import CellResult, Evidence
from compat.judge.gate.claims import Claim, Status
from compat.judge.merge import Merged, merge
from compat.model.axes import is_location
from compat.util.wording import first_few

MORE_EVIDENCE = ".compat/more"
"""Where the commands that we offer write, so that they overwrite no evidence."""
_NEVER = datetime.min.replace(tzinfo=UTC)


@dataclass(frozen=True, kw_only=True)
class RequiredCell:
    """A cell that a matrix calls for, with its result if there is one."""

    cell: Cell
    profile: str | None
    suites: tuple[str, ...]
    result: CellResult | None = None

    @property
    def name(self) -> str:
        return f"{self.profile}/{self.cell.id}" if self.profile else self.cell.id

    @property
    def sha256(self) -> str | None:
        return self.result.wheel.sha256 if self.result and self.result.wheel else None

    @property
    def times(self) -> list[datetime]:
        """When its tests really ran."""
        stages = self.result.stages if self.result else ()
        return [stage.finished or _NEVER for stage in stages if stage.kind in ("probe", "suite")]


@dataclass(frozen=True, kw_only=True)
class GateInputs:
    """The files, evidence and settings that the gate judges by."""

    dist: Dist
    evidence: Sequence[Evidence]
    comparisons: Sequence[Comparison] = ()
    unreadable: Sequence[str] = ()
    """A sentence for each evidence folder that could not be read."""
    settings: Settings
    profile: str | None = None
    """The profile that is applied in `settings`."""
    required_cells: Sequence[RequiredCell] = ()
    """The cells of the matrix file as it is now."""
    options: tuple[str, ...] = ()
    """The command-line options that point another command at the same matrix file."""
    tag: str | None = None
    now: datetime

    @functools.cached_property
    def merged(self) -> list[Merged]:
        """The evidence, merged for each profile and plan.

        Runs of several profiles and machines add up. All shards of a profile have to be of one plan.
        """
        groups: dict[tuple[str | None, str], list[Evidence]] = {}
        for one in self.evidence:
            plan = one.run.plan
            plans = Counter(
                e.run.plan.id for e in self.evidence if e.run.shard and e.run.plan.profile == plan.profile
            )
            groups.setdefault(
                (plan.profile, plans.most_common(1)[0][0] if one.run.shard else plan.id), []
            ).append(one)
        return [merge(group) for group in groups.values()]

    @functools.cached_property
    def planned(self) -> list[RequiredCell]:
        """Every cell that the evidence or the current matrix calls for, with the result that counts."""
        pooled: dict[str, list[RequiredCell]] = {}
        for merged in self.merged:
            results = {result.id: result for result in merged.cells}
            for one in planned_in(merged.plan):
                pooled.setdefault(one.name, []).append(replace(one, result=results.get(one.cell.id)))
        for one in self.required_cells:
            pooled.setdefault(one.name, []).append(one)
        return [self._newest(found) for found in pooled.values()]

    def _newest(self, found: Sequence[RequiredCell]) -> RequiredCell:
        """Choose the newest of a cell's results, preferring those that decide something about these wheels."""
        suites = tuple(dict.fromkeys(name for one in found for name in one.suites))

        def rank(one: RequiredCell) -> tuple[bool, bool, datetime, bool, bool]:
            tried = one.result is not None and one.result.status != "elsewhere"
            decided = self.cell_status(one)[0] in ("proven", "refuted")
            return one.sha256 in self.hashes, decided, max(one.times, default=_NEVER), tried, bool(one.result)

        return max((replace(one, suites=suites) for one in found), key=rank)

    @functools.cached_property
    def hashes(self) -> set[str | None]:
        return {wheel.sha256 for wheel in self.dist.wheels}

    def cell_status(self, planned: RequiredCell) -> tuple[Status, str]:
        """Judge whether the cell passed in full with one of these wheels, and say why.

        Known faults are a claim of their own.
        """
        result = planned.result
        if result is None:
            return "unproven", "It was planned, and there is no result for it."
        if result.status == "impossible" and not result.claimed:
            return "proven", f"It cannot exist, and the package does not claim it. {result.reason}"
        if result.wheel and planned.sha256 not in self.hashes:
            wheel = result.wheel
            return (
                "unproven",
                f"It tested {wheel.filename} ({wheel.sha256[:12]}), which is not in {self.dist.folder}.",
            )
        if result.status in ("failed", "impossible"):
            return (
                "refuted",
                f"It {'failed' if result.status == 'failed' else 'is impossible'}: {result.reason}",
            )
        if result.status not in ("passed", "known") or not result.wheel:
            return "unproven", result.reason or "It did not finish."
        return self._status_of_suites(planned, result)

    def _status_of_suites(self, planned: RequiredCell, result: CellResult) -> tuple[Status, str]:
        failures = [failure for stage in result.stages for failure in stage.failures if not failure.known]
        if left := [f for f in failures if not (f.flaky and self.settings.policy.flaky == "pass")]:
            return (
                "refuted",
                f"{left[0].test} {'is flaky' if left[0].flaky else 'failed'}: {left[0].headline}",
            )
        whole = {name for name, stage in result.suites.items() if stage.complete}
        if missing := [name for name in planned.suites if name not in whole]:
            return "unproven", f"It has no whole result for suite {first_few(missing)}."
        if not planned.suites:
            return "proven", "The probe passed. There is no suite."
        tests = result.tests
        skipped = f", {tests.skipped:,} skipped" if tests.skipped else ""
        flaky = f", {len(failures)} flaky" if failures else ""
        return "proven", f"{tests.passed:,} passed{skipped}{flaky} in {first_few(planned.suites)}."

    @functools.cached_property
    def passing_cells(self) -> list[CellResult]:
        """The passing cells that stand for what users will install, so none with a dependency from a path or git."""
        return [
            one.result
            for one in self.planned
            if one.result and one.sha256 and self.cell_status(one)[0] == "proven" and is_released(one.cell)
        ]

    def prove(
        self,
        claim: Claim,
        passing: Sequence[CellResult],
        could_prove: Callable[[RequiredCell], bool],
        fix: str,
    ) -> Claim:
        """Mark the claim as proven if any cell in `passing` supports it.

        Otherwise it is unproven, with the command for a cell that could prove it, or else with the fix.
        """
        if passing:
            return claim.with_status("proven", f"Passed in {first_few(cell.id for cell in passing)}.")
        fitting = [one for one in self.planned if could_prove(one) and is_released(one.cell)]
        if not fitting:
            return claim.with_status(
                "unproven", "No cell of the matrix tests it.", fix=fix, command=self.command(claim)
            )
        reason = f"No cell for it passed with these wheels: {first_few(one.name for one in fitting)}."
        return claim.with_status("unproven", reason, command=self.command(claim, fitting[0]))

    def command(self, claim: Claim, planned: RequiredCell | None = None, *more: str) -> str:
        """Write the `compat run` command that would produce evidence for the claim."""
        profile = planned.profile if planned else self.profile
        name = planned.name if planned else claim.id.partition(":")[0]
        words = ["compat", "run", *self.options, *(("-p", profile) if profile else ())]
        words += ["--dist", self.dist.folder.as_posix()]
        words += ["--cell", planned.cell.id, "--no-check"] if planned else []
        return shlex.join([*words, *more, "--out", f"{MORE_EVIDENCE}/{name}"])


def planned_in(plan: Plan) -> Iterable[RequiredCell]:
    return (RequiredCell(cell=cell, profile=plan.profile, suites=plan.suites) for cell in plan.matrix)


def is_released(cell: Cell) -> bool:
    """Whether none of the cell's dependency axes is a path or a git URL."""
    return not any(map(is_location, cell.pins.values()))
