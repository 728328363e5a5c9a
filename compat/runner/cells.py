"""Runs one cell: builds its wheel, runs its stages and writes its result."""

import contextlib
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from compat.environments import interpreters, wine
from compat.environments.pool import EnvironmentPool
from compat.evidence import store
from compat.evidence.plans import PlannedCell
from compat.evidence.results import CellResult, Failure, Stage, StageKind, WheelRecord
from compat.judge import known, verdict
from compat.judge.narrowing import selects
from compat.locks.request import Unresolvable
from compat.model.locks import Lock
from compat.processes import capacity
from compat.processes.output import append
from compat.runner.builder import CellBuilder
from compat.runner.coverage import ProjectPaths
from compat.runner.execution import CellContext
from compat.runner.inputs import SuiteInputs
from compat.runner.last_failed import Tests
from compat.runner.settings import CellSettings
from compat.runner.slots import Slots
from compat.runner.stages import Stages
from compat.runner.suites import LocatedSuite
from compat.runner.workspace import EnvironmentSpec
from compat.util.errors import BrokenError, Cancelled, CompatError, IndexFailure
from compat.util.redaction import redact
from compat.util.threads import stop_if_cancelled
from compat.util.wording import first_few
from compat.wheels import trees
from compat.wheels.backend import BuildFailed
from compat.wheels.builds import BuiltWheel


@dataclass(kw_only=True)
class CellRunner:
    """Runs locked cells into an evidence folder. Safe to share between threads."""

    builder: CellBuilder
    settings: CellSettings
    suites: Sequence[LocatedSuite]
    folder: Path
    """The evidence folder, which gets each cell's result and logs."""
    slots: Slots = field(default_factory=lambda: Slots(capacity.cores()))
    pool: EnvironmentPool | None = None
    rerun: bool = False
    progress: Callable[[str, str], None] = lambda cell, doing: None

    def __post_init__(self) -> None:
        self.inputs = SuiteInputs(self.suites, self.settings.matrix_file)
        if (source := self.builder.subject.source) and source.snapshot:
            self.inputs.compare_with(source.snapshot)
        project = source.folder if source else self.settings.folder
        self._project_paths = ProjectPaths(lambda: trees.file_hashes(project))

    def run(self, cell: PlannedCell, locks: Mapping[str, Lock], only: Tests | None = None) -> CellResult:
        """Run the cell, and write its result. With `only`, just those tests of those suites run."""
        settings, logs = self.settings.of_cell(cell), store.cell_folder(self.folder, cell.id)
        context = CellContext(
            cell=cell,
            settings=settings,
            faults=known.in_cell(known.of_subject(settings.known, str(self.builder.subject.version)), cell),
            inputs=self.inputs,
            project_paths=self._project_paths,
            slots=self.slots,
            logs=logs,
            progress=lambda text: self.progress(cell.id, text),
        )
        suites = self._suites_of(cell, only)
        stages: list[Stage] = []
        facts: dict[str, Any] = {"wine": wine.version()}
        doing: StageKind = "install"
        try:
            logs.mkdir(parents=True, exist_ok=True)
            facts["interpreter"] = interpreters.find(cell.target.python).version
            doing = "build"
            self.progress(cell.id, "getting the wheel")
            built = self.builder.subject_wheel(cell)
            wheel = built.wheel
            facts["wheel"] = WheelRecord(
                filename=wheel.filename, sha256=wheel.sha256 or "", built_against=built.torch
            )
            facts["packages"] = {**cell.packages, wheel.name: str(wheel.version)}
            env_spec = self.builder.environment_spec(cell, locks[cell.lock or ""], built, self._threads)
            facts["local_wheels"] = {one.name: one.sha256 for one in env_spec.wheels[:-1]}
            stages.append(self._built(built, logs))
            doing = "install"
            shared = [suite for suite in suites if suite.name not in cell.suite_locks]
            for stage in self._stages(context, env_spec).run(shared, probe=True):
                stages.append(self._with_edits(stage))
            for suite in (suite for suite in suites if suite.name in cell.suite_locks):
                stages += map(self._with_edits, self._in_own_environment(context, suite, locks, built))
            if all(stage.status != "error" for stage in stages):
                stop_if_cancelled()
            stages.append(Stage(kind="install", name="install", status="passed"))
        except (CompatError, OSError) as error:
            stages.append(self._stopped(doing, doing, error, logs / f"{doing}.log"))
        applying = [name for name in settings.suites if name not in cell.not_applying]
        if stale := known.stale(context.faults, stages, applying):
            stages.append(Stage(kind="known", name="known", status="failed", failures=tuple(stale)))
        facts["device"] = next((stage.facts.get("device") for stage in stages if stage.kind == "probe"), None)
        result = CellResult.model_validate({**cell.model_dump(), **facts, **verdict.summary(stages)})
        store.write_record(logs / "cell.json", result)
        return result

    @property
    def _threads(self) -> int:
        return max(1, capacity.cores() // self.slots.count)

    def _suites_of(self, cell: PlannedCell, only: Tests | None) -> list[LocatedSuite]:
        applying = [suite for suite in self.suites if suite.name not in cell.not_applying]
        if only is None:
            return applying
        return [
            suite
            if (tests := only[suite.name]) is None
            else replace(suite, only=_among(tests, suite.only), part=None)
            for suite in applying
            if suite.name in only
        ]

    def _stages(self, context: CellContext, env_spec: EnvironmentSpec) -> Stages:
        return Stages(context=context, env_spec=env_spec, pool=self.pool, rerun=self.rerun)

    def _in_own_environment(
        self, context: CellContext, suite: LocatedSuite, locks: Mapping[str, Lock], built: BuiltWheel
    ) -> list[Stage]:
        """Run a suite that has packages of its own. If they cannot be had, that fails this suite alone."""
        own = context.cell.suite_locks[suite.name]
        try:
            if own.lock is None:
                raise (IndexFailure if own.infrastructure else Unresolvable)(own.reason or "")
            env_spec = self.builder.environment_spec(
                context.cell, locks[own.lock], built, self._threads, suite=suite.name
            )
            return list(self._stages(context, env_spec).run([suite], probe=False))
        except Cancelled:
            raise
        except (CompatError, OSError) as error:
            stage = known.mark(context.faults, self._stopped("suite", suite.name, error, context.log(suite)))
            return [stage.model_copy(update={"status": verdict.stage_status(stage, flaky_passes=False)})]

    def _built(self, built: BuiltWheel, logs: Path) -> Stage:
        """Record a successful build as a stage, with a copy of its log."""
        kept = None
        with contextlib.suppress(OSError):
            kept = built.log and self._relative(shutil.copyfile(built.log, logs / "build.log"))
        return Stage(kind="build", name="build", status="passed", log=kept, remarks=built.remarks)

    def _with_edits(self, stage: Stage) -> Stage:
        """Add a remark to a suite that ran on files which are no longer those that the run began with."""
        if stage.kind != "suite" or not (edited := self.inputs.edited(stage.name)):
            return stage
        remark = (
            f"{first_few(edited)} changed during the run: suite '{stage.name}' may have seen either version."
        )
        return stage.model_copy(update={"remarks": (*stage.remarks, remark)})

    def _stopped(self, kind: StageKind, name: str, error: CompatError | OSError, log: Path) -> Stage:
        """Record the error that ended the cell, or one suite, early as a stage."""
        broken = isinstance(error, BrokenError)
        output = error.output if isinstance(error, BuildFailed) else ""
        append(log, f"{output}\n{error}\n")
        failure = Failure(
            type=type(error).__name__,
            message=redact(str(error)),
            detail="\n".join(output.splitlines()[-60:]),
            infrastructure=not broken,
        )
        status = verdict.worst(["failed" if broken else "error"])
        return Stage(kind=kind, name=name, status=status, failures=(failure,), log=self._relative(log))

    def _relative(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix()


def _among(tests: Sequence[str], named: Sequence[str] | None) -> tuple[str, ...]:
    return tuple(test for test in tests if named is None or any(selects(name, test) for name in named))
