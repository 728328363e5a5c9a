"""Runs the probe and the suites of one cell, each in an environment that no test has modified."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from compat.environments import interpreters
from compat.environments.pool import EnvironmentPool
from compat.evidence.results import Stage
from compat.judge import known, verdict
from compat.processes import benchmark_lock
from compat.processes.output import append
from compat.runner import result_cache
from compat.runner.execution import CellContext, CellExecution
from compat.runner.inputs import tolerates_early_import
from compat.runner.narrowing import wants_output
from compat.runner.suites import LocatedSuite
from compat.runner.workspace import EnvironmentSpec, open_workspace
from compat.util.files import digest
from compat.util.threads import cancelled


@dataclass(kw_only=True)
class Stages:
    """Runs one cell's stages, or takes their results from the cache. A `suite` of None means the probe."""

    context: CellContext
    env_spec: EnvironmentSpec
    pool: EnvironmentPool | None
    rerun: bool
    _open: contextlib.ExitStack = field(default_factory=contextlib.ExitStack, init=False)
    _execution: CellExecution | None = field(default=None, init=False)
    _private: bool = field(default=False, init=False)
    _saved: list[str] = field(default_factory=list, init=False)

    def run(self, suites: Sequence[LocatedSuite], *, probe: bool) -> Iterator[Stage]:
        """Run the probe, if asked, and the suites. Yields each stage as it ends."""
        # A report needs the data of the suites before it, which a reused result does not bring.
        self.rerun |= any("coverage" in str(suite.settings.run) for suite in suites[1:])
        with self._open:
            first = self._reused(suites[0]) if suites else None
            # The probe's imports make a suite's process faster, and the same as with an empty cache.
            goes_along = suites and not first and self._may_share_a_process(suites[0])
            reused = self._reused(None) if probe and not goes_along else None
            if reused:
                yield reused
            needs_probe = probe and reused is None
            for suite in suites:
                if stage := first if suite is suites[0] else self._reused(suite):
                    yield stage
                    continue
                if needs_probe and not self._may_share_a_process(suite):
                    yield from self._run_isolated(None, with_probe=True)
                    needs_probe = False
                yield from self._run_isolated(suite, with_probe=needs_probe)
                needs_probe = False
            if needs_probe:
                yield from self._run_isolated(None, with_probe=True)

    def _may_share_a_process(self, suite: LocatedSuite) -> bool:
        """Whether the probe's imports can come first in the suite's process, and change nothing of its result."""
        settings = self.context.settings
        if (
            self.env_spec.layout.is_pytest_plugin
            or settings.coverage
            or settings.setup
            or suite.settings.setup
        ):
            return False
        return not wants_output(suite.arguments) and tolerates_early_import(suite)

    def _key(self, suite: LocatedSuite | None) -> str:
        cell, settings = (
            result_cache.cell_key(self.env_spec, interpreters.find(self.env_spec.python)),
            self.context.settings,
        )
        if suite is None:
            return digest(cell, self.context.cell.backend, settings.imports)
        own = suite.settings.model_dump(exclude={"cells", "allow_failure"})
        return digest(cell, own, settings.setup, settings.coverage, self.context.inputs.declared(suite))

    def _reused(self, suite: LocatedSuite | None) -> Stage | None:
        """Return the stage's cached result, if it is still valid and did not fail."""
        if self.rerun or (suite and not suite.is_whole):
            return None
        found = result_cache.load(
            self._key(suite), lambda name: self.context.inputs.fingerprint(suite, name) if suite else None
        )
        if not found or (suite and self.context.inputs.is_disturbed(suite, found[2])):
            return None
        stage = self._judged(found[0].model_copy(update={"cached": True}), suite)
        if stage.status not in ("passed", "known") or any(f.flaky and not f.known for f in stage.failures):
            return None
        append(self.context.log(suite), found[1])
        if suite:
            self.context.inputs.note_reuse(suite, found[2])
        return stage

    def _judged(self, stage: Stage, suite: LocatedSuite | None) -> Stage:
        """Give the stage its name, log and status, and mark its known faults."""
        log = self.context.log(suite).relative_to(self.context.logs.parents[1]).as_posix()
        named = stage.model_copy(update={"name": suite.name if suite else "probe", "log": log})
        marked = known.mark(self.context.faults, named)
        status = verdict.stage_status(marked, flaky_passes=self.context.settings.flaky == "pass")
        return marked.model_copy(update={"status": status})

    def _run_isolated(self, suite: LocatedSuite | None, *, with_probe: bool) -> Iterator[Stage]:
        """Run a stage in an unmodified environment, and cache its result.

        A write into a hard-linked file voids the result, and the stage then runs again on private copies.
        """
        while not cancelled.is_set():
            execution = self._ensure_workspace()
            workspace, began = execution.workspace, time.time_ns()
            made = execution.run(suite, with_probe=with_probe)
            changes = workspace.env.changes()
            if changes.shared and not cancelled.is_set():
                note = f"compat: {changes.shared[0]} was written to, so this runs again on private copies.\n"
                append(self.context.log(suite), note)
                self._close(private=True)
                continue
            for one in made:
                owner, key = one.suite, self._key(one.suite)
                read = (
                    self.context.inputs.observed(owner, one.reads, began, workspace.temporary)
                    if owner
                    else {}
                )
                stage = self._judged(one.stage.model_copy(update={"key": digest(key, read)}), owner)
                if one.follows_others:  # neither can then be reused without the other
                    for stored in (*self._saved, key):
                        result_cache.forget(stored)
                elif stage.complete:
                    self._saved += [key] if owner else []
                    result_cache.save(key, stage, read, self.context.log(owner))
                elif stage.failures:  # an earlier pass of the whole suite is now in doubt
                    result_cache.forget(key)
                yield stage
            if not cancelled.is_set():
                workspace.share_bytecode(changes.bytecode)
            if changes.own:
                self._close(private=self._private)
            return

    def _ensure_workspace(self) -> CellExecution:
        if self._execution is None:
            self._open.enter_context(
                benchmark_lock.shared(lambda: self.context.progress("waiting for benchmarks to finish"))
            )
            self.context.progress("installing")
            made = open_workspace(
                self.env_spec, private=self._private, log=self.context.logs / "install.log", pool=self.pool
            )
            self._execution = CellExecution(self.context, self._open.enter_context(made))
        return self._execution

    def _close(self, *, private: bool) -> None:
        self._open.close()
        self._execution, self._private = None, private
