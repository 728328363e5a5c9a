"""Runs the probe and the suites of one cell, each in an environment that no test has modified."""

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
from compat.runner import result_cache
from compat.runner.command_suite import run_command
from compat.runner.inputs import SuiteInputs, tolerates_early_import
from compat.runner.probe import Probe
from compat.runner.pytest_suite import PytestSuite
from compat.runner.settings import CellSettings
from compat.runner.slots import Slots
from compat.runner.stage_results import StageResults
from compat.runner.suites import LocatedSuite
from compat.runner.workspace import EnvironmentSpec, Workspace, open_workspace
from compat.util.files import digest
from compat.util.threads import cancelled


@dataclass(kw_only=True)
class Stages:
    """Runs one cell's stages, or takes their results from the cache. A `suite` of None means the probe."""

    cell: PlannedCell
    env_spec: EnvironmentSpec
    settings: CellSettings
    faults: Sequence[KnownFault]
    inputs: SuiteInputs
    slots: Slots
    pool: EnvironmentPool | None
    logs: Path
    rerun: bool
    only: Mapping[str, Collection[str]] | None
    """Test ids by suite. Such results are neither reused nor kept."""
    progress: Callable[[str], None]
    _open: contextlib.ExitStack = field(default_factory=contextlib.ExitStack, init=False)
    _workspace: Workspace | None = field(default=None, init=False)
    _private: bool = field(default=False, init=False)

    def run(self, suites: Sequence[LocatedSuite]) -> Iterator[Stage]:
        """Run the probe and the suites, and yield each stage as it ends."""
        with self._open:
            reused = self._reused(None)
            if reused:
                yield reused
            needs_probe = reused is None
            for suite in suites:
                if stage := self._reused(suite):
                    yield stage
                    continue
                if needs_probe and (
                    self.env_spec.layout.is_pytest_plugin or not tolerates_early_import(suite)
                ):
                    yield from self._run_isolated(None, with_probe=True)
                    needs_probe = False
                yield from self._run_isolated(suite, with_probe=needs_probe)
                needs_probe = False
            if needs_probe:
                yield from self._run_isolated(None, with_probe=True)

    def _key(self, suite: LocatedSuite | None) -> str:
        cell = result_cache.cell_key(self.env_spec, interpreters.find(self.env_spec.python))
        if suite is None:
            return digest(cell, self.cell.backend, self.settings.imports)
        return digest(cell, suite.settings.model_dump(), self.inputs.declared(suite))

    def _log(self, suite: LocatedSuite | None) -> Path:
        return self.logs / (f"suite-{suite.name}.log" if suite else "probe.log")

    def _reused(self, suite: LocatedSuite | None) -> Stage | None:
        """Return the stage's cached result, if it is still valid and did not fail."""
        if self.rerun or (suite and (suite.part or self.only is not None)):
            return None
        found = result_cache.load(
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
        """Give the stage its name, log and status, and mark its known faults."""
        log = self._log(suite).relative_to(self.logs.parents[1]).as_posix()
        named = stage.model_copy(update={"name": suite.name if suite else "probe", "log": log})
        marked = known.mark(self.faults, named)
        status = verdict.stage_status(marked, flaky_passes=self.settings.flaky == "pass")
        return marked.model_copy(update={"status": status})

    def _run_isolated(self, suite: LocatedSuite | None, *, with_probe: bool) -> Iterator[Stage]:
        """Run a stage in an unmodified environment, and cache its result.

        A write into a hard-linked file voids the result, and the stage then runs again on private copies.
        """
        while not cancelled.is_set():
            workspace = self._ensure_workspace()
            began = time.time_ns()
            made = self._execute(workspace, suite, with_probe)
            changes = workspace.env.changes()
            if changes.shared and not cancelled.is_set():
                note = f"compat: {changes.shared[0]} was written to, so this runs again on private copies.\n"
                append(self._log(suite), note)
                self._close(private=True)
                continue
            for owner, stage in made:
                read = (
                    self.inputs.observed(owner, workspace.reads.read_bytes(), began, workspace.temporary)
                    if owner
                    else {}
                )
                stage = self._judged(stage.model_copy(update={"key": digest(self._key(owner), read)}), owner)
                if stage.complete:
                    result_cache.save(self._key(owner), stage, read, self._log(owner))
                yield stage
            if not cancelled.is_set():
                workspace.share_bytecode(changes.bytecode)
            if changes.own:
                self._close(private=self._private)
            return

    def _ensure_workspace(self) -> Workspace:
        if self._workspace is None:
            self._open.enter_context(
                benchmark_lock.shared(lambda: self.progress("waiting for benchmarks to finish"))
            )
            self.progress("installing")
            made = open_workspace(
                self.env_spec, private=self._private, log=self.logs / "install.log", pool=self.pool
            )
            self._workspace = self._open.enter_context(made)
        return self._workspace

    def _close(self, *, private: bool) -> None:
        self._open.close()
        self._workspace, self._private = None, private

    def _execute(
        self, workspace: Workspace, suite: LocatedSuite | None, with_probe: bool
    ) -> list[tuple[LocatedSuite | None, Stage]]:
        self.progress(suite.name if suite else "probing")
        workspace.prepare(suite)
        began = time.monotonic()
        probe = Probe(workspace, self.cell, self.settings.imports) if with_probe else None
        results = None if suite is None else self._suite(workspace, suite, probe)
        made: list[tuple[LocatedSuite | None, Stage]] = []
        if probe:
            probe.finish(self._log(None))
            lines = [f"{outcome} {check}\n" for check, (outcome, _) in probe.results.tests.items()]
            append(
                self._log(None),
                "".join([*lines, *(f"\n{f.test}\n{f.detail}" for f in probe.results.failures)]),
            )
            made.append((None, _stage(probe.results, None, 0 if suite else time.monotonic() - began)))
        if suite and results:
            results.record_shadows(workspace.shadows())
            if not suite.is_builtin:
                results.record_unpackaged(workspace.unpackaged(), self.env_spec.layout.entry_modules)
            stage = _stage(results, suite, time.monotonic() - began)
            whole = self.only is None and suite.part is None
            made.append((suite, stage.model_copy(update={"complete": whole, "part": suite.part})))
        return made

    def _suite(self, workspace: Workspace, suite: LocatedSuite, probe: Probe | None) -> StageResults:
        if suite.settings.run:
            return run_command(workspace, suite, self._log(suite))
        place = Stage(kind="suite", name=suite.name)
        return PytestSuite(
            workspace=workspace,
            suite=suite,
            slots=self.slots,
            log=self._log(suite),
            seed=int(digest(suite.name)[:7], 16),
            progress=lambda results: self.progress(
                f"{suite.name} {len(results.tests)}/{len(results.expected) or '?'}"
            ),
        ).run(
            probe=probe,
            only=None if self.only is None else self.only.get(suite.name, ()),
            is_known=lambda failure: known.covering(self.faults, place, failure) is not None,
        )


def _stage(results: StageResults, suite: LocatedSuite | None, seconds: float) -> Stage:
    return Stage(
        kind="suite" if suite else "probe",
        name=suite.name if suite else "probe",
        tests={**results.tests, **dict.fromkeys(results.remaining, ("not-run", 0.0))},
        skip_reasons=dict(results.skip_reasons),
        failures=tuple(results.failures),
        facts=results.facts,
        remarks=tuple(results.remarks),
        seconds=round(seconds, 3),
        finished=datetime.now(UTC),
    )
