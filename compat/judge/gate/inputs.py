"""The gate's inputs, with the evidence pooled into one result for each planned cell."""

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from compat.config.model import Profile, Settings
from compat.config.scope import CellScope, scope_of
from compat.evidence.benchmarks import Comparison
from compat.evidence.plans import Cell, Plan
from compat.evidence.release import Dist
from compat.evidence.results import CellResult, Evidence
from compat.evidence.settings import RunSettings
from compat.judge import verdict
from compat.judge.cell_merge import CellAttempt, merge_cell
from compat.judge.gate.claims import Claim, Status
from compat.judge.merge import Merged, cell_attempts, merge
from compat.judge.staleness import differences, newest_settings
from compat.model.axes import is_location
from compat.model.backends import CHANNELS
from compat.model.files import File
from compat.util.text import command_line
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
    """Those that it has to pass: not the ones that do not apply to it, or that may fail."""
    result: CellResult | None = None
    may_fail: bool = False
    has_suites: bool = False
    """Whether its matrix has any suite, and so expects more of a cell than the probe."""
    excused: tuple[str, ...] = ()
    """The suites that may fail in it, and did not pass."""
    only_commands: bool = False
    """Whether it has to pass no suite of tests, though its matrix has one."""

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
    overridden: Sequence[Evidence] = ()
    """Runs with `--set`, which answer another question than the matrix file's, and so count for nothing."""
    comparisons: Sequence[Comparison] = ()
    unreadable: Sequence[str] = ()
    """A sentence for each evidence folder that could not be read."""
    settings: Settings
    profile: str | None = None
    """The profile that is applied in `settings`."""
    required_cells: Sequence[RequiredCell] = ()
    """The cells of the matrix file as it is now."""
    asked: Mapping[str | None, RunSettings] = field(default_factory=dict)
    """The settings of the matrix file as it is now, by profile. Empty when there is no such file."""
    profiles: Mapping[str | None, Profile] = field(default_factory=dict)
    """The same, as they are written."""
    options: tuple[str, ...] = ()
    """The command-line options that point another command at the same matrix file."""
    tag: str | None = None
    now: datetime

    @functools.cached_property
    def merged(self) -> list[Merged]:
        """The evidence, merged for each profile and plan.

        Runs of several profiles and machines add up. All shards of a profile have to be of one plan.
        """
        votes = Counter((one.run.plan.profile, one.plan_id) for one in self.evidence if one.run.shard)
        sharded = {profile: plan_id for (profile, plan_id), _ in reversed(votes.most_common())}
        groups: dict[tuple[str | None, str], list[Evidence]] = {}
        for one in self.evidence:
            profile = one.run.plan.profile
            groups.setdefault((profile, sharded[profile] if one.run.shard else one.plan_id), []).append(one)
        return [merge(group) for group in groups.values()]

    @functools.cached_property
    def planned(self) -> list[RequiredCell]:
        """The cells that have to pass."""
        return [one for one in self.all_cells if not one.may_fail]

    @functools.cached_property
    def all_cells(self) -> list[RequiredCell]:
        """Every cell that the evidence or the current matrix calls for, with its result over all runs."""
        cells: dict[str, RequiredCell] = {}
        attempts: dict[str, list[CellAttempt]] = {}
        for merged in self.merged:
            by_id = cell_attempts(merged.evidence, merged.superseded)
            for one in planned_in(merged.plan):
                attempts.setdefault(one.name, []).extend(by_id.get(one.cell.id, ()))
                found = merged.joined.get(one.cell.id)
                _require(cells, replace(one, result=found.result if found else None))
        for one in self.required_cells:
            _require(cells, one)
        return [
            self._scoped(
                replace(one, result=self._result(one, attempts[name])) if attempts.get(name) else one
            )
            for name, one in cells.items()
        ]

    def _scoped(self, planned: RequiredCell) -> RequiredCell:
        """Apply `cells` and `allow-failure` as the matrix file has them now, or else as the run had them."""
        result, settings = planned.result, self.profiles.get(planned.profile)
        if settings:
            locks = result.suite_locks if result else {}
            packages = {name: own.packages for name, own in locks.items()}
            cell, versions = planned.cell, result.packages if result else {}
            scope = scope_of(settings, cell.axes, versions, packages, profiles=cell.profiles)
        elif result:
            scope = CellScope(result.not_applying, result.may_fail, result.suites_may_fail)
        else:
            return planned
        left_out = {*scope.not_applying, *scope.suites_may_fail}
        stages = result.suites if result else {}
        passed = {name for name, stage in stages.items() if stage.status == "passed" and stage.complete}
        of_tests = {name for name, suite in settings.suites.items() if not suite.run} if settings else set()
        return replace(
            planned,
            excused=tuple(name for name in scope.suites_may_fail if name not in passed),
            only_commands=bool(of_tests) and of_tests <= left_out,
            suites=tuple(name for name in planned.suites if name not in left_out),
            result=result and verdict.without_suites(result, left_out),
            may_fail=scope.may_fail,
            has_suites=bool(planned.suites),
        )

    def _result(self, planned: RequiredCell, attempts: Sequence[CellAttempt]) -> CellResult | None:
        """Merge a cell's attempts. If some tested one of these wheels, the others cannot take their place."""
        ordered = sorted(attempts, key=lambda one: one.evidence.run.started)
        ours = [one for one in ordered if one.result.wheel and one.result.wheel.sha256 in self.hashes]
        plans = {one.evidence.plan_id for one in ours}

        def counts(one: CellAttempt) -> bool:
            wheel = one.result.wheel
            return not ours or (wheel.sha256 in self.hashes if wheel else one.evidence.plan_id in plans)

        ordered = [one if counts(one) else replace(one, superseded=True) for one in ordered]
        asked = self.asked.get(planned.profile)
        if asked:  # what failed under other settings is not what the matrix file asks about now
            ordered = [_without_stale_failures(one, asked) for one in ordered]
        result = merge_cell(ordered, asked or newest_settings(one.evidence.run for one in ordered)).result
        return planned.result if result.status == "elsewhere" else result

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
        if self.settings.policy.flaky == "pass" and result.stages:  # whatever the policy was when it ran
            stages = (
                s.model_copy(update={"status": verdict.stage_status(s, flaky_passes=True)})
                if any(f.flaky for f in s.failures)
                else s
                for s in result.stages
            )
            result = result.model_copy(update=verdict.summary(stages))
        flaky = [f for stage in result.stages for f in stage.failures if f.flaky and not f.known]
        if flaky and self.settings.policy.flaky != "pass":
            return (
                "refuted",
                f"{flaky[0].test or 'It'} is flaky: it failed and passed on the same inputs. {flaky[0].headline}",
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
        if left := [failure for failure in failures if not failure.flaky]:
            return "refuted", f"{left[0].test} failed: {left[0].headline}"
        if empty := verdict.suites_without_a_pass(result):
            return "unproven", f"No test of suite {first_few(empty)} passed."
        whole = {name for name, stage in result.suites.items() if stage.complete}
        if missing := [name for name in planned.suites if name not in whole]:
            return "unproven", f"It has no whole result for suite {first_few(missing)}."
        if not planned.suites:
            return "proven", "The probe passed. " + (
                "It has no suite that must pass." if planned.has_suites else "There is no suite."
            )
        tests = result.tests
        skipped = f", {tests.skipped:,} skipped" if tests.skipped else ""
        flaky = f", {len(failures)} flaky" if failures else ""
        return "proven", f"{tests.passed:,} passed{skipped}{flaky} in {first_few(planned.suites)}."

    @functools.cached_property
    def passing_cells(self) -> list[CellResult]:
        """The passing cells that stand for what users will install, so none with a nightly, or a path or git URL.

        A probe alone shows nothing in a matrix that has suites.
        """
        return [
            one.result
            for one in self.planned
            if one.result
            and one.sha256
            and self.cell_status(one)[0] == "proven"
            and is_released(one.cell)
            and not self._unreleased(one)
            and not self._excused_here_alone(one)
            and (one.suites or not one.has_suites)
        ]

    def _excused_here_alone(self, planned: RequiredCell) -> list[str]:
        """Name the suites that did not pass in the cell, where they may fail, and that other cells have to pass."""
        return [name for name in planned.excused if (planned.profile, name) in self._required_suites]

    @functools.cached_property
    def _required_suites(self) -> set[tuple[str | None, str]]:
        return {(one.profile, name) for one in self.planned for name in one.suites}

    def _unreleased(self, planned: RequiredCell) -> list[str]:
        """Name the cell's dependencies from the checkout that users will not get as the cell had them."""
        result, shipped = planned.result, {file.sha256 for file in self.dist.members}
        return [
            name
            for name, origin in (result.local_sources.items() if result else ())
            if result and (origin != "workspace" or result.local_wheels.get(name, "") not in shipped)
        ]

    @functools.cached_property
    def released(self) -> list[File]:
        """The subject's files, and those wheels of the workspace's other members that a passing cell had."""
        tested = {sha256 for cell in self.passing_cells for sha256 in cell.local_wheels.values()}
        return [*self.dist.files, *(file for file in self.dist.members if file.sha256 in tested)]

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
            untested = {id(one.result) for one in self.planned if one.only_commands}
            caveat = (
                " Only commands had to pass there, and no suite of tests."
                if untested >= {*map(id, passing)}
                else ""
            )
            if all(cell.wine for cell in passing):
                caveat += " That was under Wine, and not on Windows itself."
            return claim.with_status("proven", f"Passed in {first_few(cell.id for cell in passing)}.{caveat}")
        fitting = [
            one
            for one in self.planned
            if could_prove(one) and is_released(one.cell) and (one.suites or not one.has_suites)
        ]
        idle = [one for one in self.planned if could_prove(one) and is_released(one.cell)]
        if idle and not fitting:
            return claim.with_status(
                "unproven",
                f"No suite that has to pass applies to {first_few(one.name for one in idle)}.",
                fix="Add such a cell to a suite's `cells`, or take it out of that suite's `allow-failure`.",
            )
        if not fitting:
            return claim.with_status(
                "unproven",
                "No cell of the matrix that has to pass tests it with released dependencies."
                if any(map(could_prove, self.all_cells))
                else "No cell of the matrix tests it.",
                fix=fix,
                command=self.command(claim),
            )
        passed = [one for one in fitting if self.cell_status(one)[0] == "proven"]
        if excused := sorted({name for one in passed for name in self._excused_here_alone(one)}):
            return claim.with_status(
                "unproven",
                f"Suite {first_few(excused)} did not pass in the cells for it. That is allowed, and proves nothing.",
                fix="Fix the failure, stop claiming this, or waive the claim.",
            )
        if local := sorted({name for one in passed for name in self._unreleased(one)}):
            return claim.with_status(
                "unproven",
                f"The cells for it had {first_few(local)} from the checkout, which users will not get.",
                fix=f"Put a workspace member's wheel in {self.dist.folder}, or give the package an axis.",
                command=self.command(claim, fitting[0]),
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
        return command_line([*words, *more, "--out", f"{MORE_EVIDENCE}/{name}"])


def _require(cells: dict[str, RequiredCell], one: RequiredCell) -> None:
    """Add a cell. One that is there already then needs the suites of both."""
    known = cells.get(one.name, one)
    suites = tuple(dict.fromkeys([*known.suites, *one.suites]))
    cells[one.name] = replace(known, cell=one.cell, suites=suites, result=known.result or one.result)


def _without_stale_failures(attempt: CellAttempt, asked: RunSettings) -> CellAttempt:
    recorded = attempt.evidence.run.settings
    stages = tuple(
        stage.model_copy(update={"failures": ()})
        if stage.failures and differences(recorded, asked, stage)
        else stage
        for stage in attempt.result.stages
    )
    return replace(attempt, result=attempt.result.model_copy(update={"stages": stages}))


def planned_in(plan: Plan) -> Iterable[RequiredCell]:
    return (RequiredCell(cell=cell, profile=plan.profile, suites=plan.suites) for cell in plan.matrix)


def is_released(cell: Cell) -> bool:
    """Whether none of the cell's dependency axes is a path, a git URL, a nightly or a release candidate."""
    return not cell.channel and not any(is_location(pin) or pin in CHANNELS for pin in cell.pins.values())
