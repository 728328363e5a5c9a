"""The probe and the suites of one cell: each reused, or run in an environment that no test has touched."""

import contextlib
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from compat.config.model import KnownFault
from compat.environments import interpreters
from compat.environments.pool import EnvironmentPool
from compat.evidence.plans import PlannedCell
from compat.evidence.results import Stage
from compat.judge import known, verdict
from compat.processes import benchmark_lock
from compat.processes.output import append
from compat.runner import reuse
from compat.runner.command_suite import run_command
from compat.runner.events import StageResults
from compat.runner.inputs import SuiteInputs, tolerates_early_import
from compat.runner.probe import Probe
from compat.runner.pytest_suite import PytestSuite
from compat.runner.settings import CellSettings
from compat.runner.slots import Slots
from compat.runner.suites import LocatedSuite
from compat.runner.workspace import EnvironmentSpec, Workspace, workspace
from compat.util.files import digest
from compat.util.threads import cancelled


@dataclass(kw_only=True)
class Stages:
    cell: PlannedCell
    recipe: EnvironmentSpec
    settings: CellSettings
    faults: Sequence[KnownFault]
    inputs: SuiteInputs
    slots: Slots
    spares: EnvironmentPool | None
    logs: Path
    rerun: bool
    only: Mapping[str, Collection[str]] | None
    """Test ids by suite. Such results are neither reused nor kept."""
    progress: Callable[[str], None]
    _open: contextlib.ExitStack = field(default_factory=contextlib.ExitStack, init=False)
    _space: Workspace | None = field(default=None, init=False)
    _private: bool = field(default=False, init=False)

    def run(self, suites: Sequence[LocatedSuite]) -> Iterator[Stage]:
        """Each stage as it ends."""
        with self._open:
            reused = self._reused(None)
            if reused:
                yield reused
            unproven = reused is None
            for suite in suites:
                if stage := self._reused(suite):
                    yield stage
                    continue
                if unproven and (self.recipe.layout.is_pytest_plugin or not tolerates_early_import(suite)):
                    yield from self._untouched(None, with_probe=True)
                    unproven = False
                yield from self._untouched(suite, with_probe=unproven)
                unproven = False
            if unproven:
                yield from self._untouched(None, with_probe=True)

    def _key(self, suite: LocatedSuite | None) -> str:
        cell = reuse.cell_key(self.recipe, interpreters.find(self.recipe.python))
        if suite is None:
            return digest(cell, self.cell.backend, self.settings.imports)
        return digest(cell, suite.settings.model_dump(), self.inputs.declared(suite))

    def _log(self, suite: LocatedSuite | None) -> Path:
        return self.logs / (f"suite-{suite.name}.log" if suite else "probe.log")

    def _reused(self, suite: LocatedSuite | None) -> Stage | None:
        if self.rerun or (suite and (suite.part or self.only is not None)):
            return None
        found = reuse.load(
            self._key(suite), lambda name: self.inputs.fingerprint(suite, name) if suite else None
        )
        if not found:
            return None
        stage = self._judged(found[0].model_copy(update={"cached": True}), suite)
        if stage.status not in ("passed", "known") or any(f.flaky and not f.known for f in stage.failures):
            return None
        append(self._log(suite), found[1])
        return stage

    def _judged(self, stage: Stage, suite: LocatedSuite | None) -> Stage:
        log = self._log(suite).relative_to(self.logs.parents[1]).as_posix()
        named = stage.model_copy(update={"name": suite.name if suite else "probe", "log": log})
        marked = known.mark(self.faults, named)
        status = verdict.stage_status(marked, flaky_passes=self.settings.flaky == "pass")
        return marked.model_copy(update={"status": status})

    def _untouched(self, suite: LocatedSuite | None, *, with_probe: bool) -> Iterator[Stage]:
        """A write into a linked file voids the result, which is then made again from private copies."""
        while not cancelled.is_set():
            space = self._workspace()
            began = time.time_ns()
            made = self._execute(space, suite, with_probe)
            changes = space.env.changes()
            if changes.shared and not cancelled.is_set():
                note = f"compat: {changes.shared[0]} was written to, so this runs again on private copies.\n"
                append(self._log(suite), note)
                self._close(private=True)
                continue
            for owner, stage in made:
                read = (
                    self.inputs.observed(owner, space.reads.read_bytes(), began, space.temporary)
                    if owner
                    else {}
                )
                stage = self._judged(stage.model_copy(update={"key": digest(self._key(owner), read)}), owner)
                if stage.complete:
                    reuse.save(self._key(owner), stage, read, self._log(owner))
                yield stage
            if not cancelled.is_set():
                space.share_bytecode(changes.bytecode)
            if changes.own:
                self._close(private=self._private)
            return

    def _workspace(self) -> Workspace:
        if self._space is None:
            self._open.enter_context(
                benchmark_lock.among_cells(lambda: self.progress("waiting for benchmarks to finish"))
            )
            self.progress("installing")
            made = workspace(
                self.recipe, private=self._private, log=self.logs / "install.log", spares=self.spares
            )
            self._space = self._open.enter_context(made)
        return self._space

    def _close(self, *, private: bool) -> None:
        self._open.close()
        self._space, self._private = None, private

    def _execute(
        self, space: Workspace, suite: LocatedSuite | None, with_probe: bool
    ) -> list[tuple[LocatedSuite | None, Stage]]:
        self.progress(suite.name if suite else "probing")
        space.prepare(suite)
        began = time.monotonic()
        probe = Probe(space, self.cell, self.settings.imports) if with_probe else None
        tally = None if suite is None else self._suite(space, suite, probe)
        made: list[tuple[LocatedSuite | None, Stage]] = []
        if probe:
            probe.finish(self._log(None))
            lines = [f"{outcome} {check}\n" for check, (outcome, _) in probe.tally.tests.items()]
            append(
                self._log(None), "".join([*lines, *(f"\n{f.test}\n{f.detail}" for f in probe.tally.failures)])
            )
            made.append((None, _stage(probe.tally, None, 0 if suite else time.monotonic() - began)))
        if suite and tally:
            stage = _stage(tally, suite, time.monotonic() - began)
            whole = self.only is None and suite.part is None
            made.append((suite, stage.model_copy(update={"complete": whole, "part": suite.part})))
        return made

    def _suite(self, space: Workspace, suite: LocatedSuite, probe: Probe | None) -> StageResults:
        if suite.settings.run:
            return run_command(space, suite, self._log(suite))
        place = Stage(kind="suite", name=suite.name)
        return PytestSuite(
            space=space,
            suite=suite,
            slots=self.slots,
            log=self._log(suite),
            seed=int(digest(suite.name)[:7], 16),
            progress=lambda tally: self.progress(
                f"{suite.name} {len(tally.tests)}/{len(tally.expected) or '?'}"
            ),
        ).run(
            probe=probe,
            only=None if self.only is None else self.only.get(suite.name, ()),
            is_known=lambda failure: known.covering(self.faults, place, failure) is not None,
        )


def _stage(tally: StageResults, suite: LocatedSuite | None, seconds: float) -> Stage:
    return Stage(
        kind="suite" if suite else "probe",
        name=suite.name if suite else "probe",
        tests={**tally.tests, **dict.fromkeys(tally.remaining, ("not-run", 0.0))},
        skip_reasons=dict(tally.skip_reasons),
        failures=tuple(tally.failures),
        facts=tally.facts,
        seconds=round(seconds, 3),
        finished=datetime.now(UTC),
    )
