"""Runs one cell: builds its wheel, runs its stages and writes its result."""

import contextlib
import shutil
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from compat.environments import interpreters
from compat.environments.pool import EnvironmentPool
from compat.evidence import store
from compat.evidence.plans import PlannedCell
from compat.evidence.results import CellResult, Failure, Stage, StageKind, WheelRecord
from compat.judge import known, verdict
from compat.model.locks import Lock
from compat.processes import capacity
from compat.processes.output import append
from compat.runner.builder import CellBuilder
from compat.runner.inputs import SuiteInputs
from compat.runner.settings import CellSettings
from compat.runner.slots import Slots
from compat.runner.stages import Stages
from compat.runner.suites import LocatedSuite
from compat.util.errors import BrokenError, CompatError
from compat.util.redaction import redact
from compat.util.threads import stop_if_cancelled
from compat.util.wording import first_few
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
        self._inputs = SuiteInputs(self.suites, self.settings.matrix_file)
        if (source := self.builder.subject.source) and source.snapshot:
            self._inputs.compare_with(source.snapshot)

    def run(
        self, cell: PlannedCell, lock: Lock, only: Mapping[str, Collection[str]] | None = None
    ) -> CellResult:
        """Run the cell, and write its result. With `only`, just those tests of those suites run."""
        settings, logs = self.settings, store.cell_folder(self.folder, cell.id)
        faults = known.in_cell(known.of_subject(settings.known, str(self.builder.subject.version)), cell)
        stages: list[Stage] = []
        facts: dict[str, Any] = {}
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
            env_spec = self.builder.environment_spec(
                cell, lock, built, max(1, capacity.cores() // self.slots.count)
            )
            facts["local_wheels"] = {one.name: one.sha256 for one in env_spec.wheels[:-1]}
            stages.append(self._built(built, logs))
            doing = "install"
            for stage in Stages(
                cell=cell,
                env_spec=env_spec,
                settings=settings,
                faults=faults,
                inputs=self._inputs,
                slots=self.slots,
                pool=self.pool,
                logs=logs,
                rerun=self.rerun,
                only=only,
                progress=lambda text: self.progress(cell.id, text),
            ).run([suite for suite in self.suites if only is None or suite.name in only]):
                stages.append(self._with_edits(stage))
            if all(stage.status != "error" for stage in stages):
                stop_if_cancelled()
            stages.append(Stage(kind="install", name="install", status="passed"))
        except (CompatError, OSError) as error:
            stages.append(self._stopped(doing, error, logs))
        if stale := known.stale(faults, stages, settings.suites):
            stages.append(Stage(kind="known", name="known", status="failed", failures=tuple(stale)))
        facts["device"] = next((stage.facts.get("device") for stage in stages if stage.kind == "probe"), None)
        result = CellResult.model_validate({**cell.model_dump(), **facts, **verdict.summary(stages)})
        store.write_record(logs / "cell.json", result)
        return result

    def _built(self, built: BuiltWheel, logs: Path) -> Stage:
        """Record a successful build as a stage, with a copy of its log."""
        kept = None
        with contextlib.suppress(OSError):
            kept = built.log and self._relative(shutil.copyfile(built.log, logs / "build.log"))
        return Stage(kind="build", name="build", status="passed", log=kept, remarks=built.remarks)

    def _with_edits(self, stage: Stage) -> Stage:
        """Add a remark to a suite that ran on files which are no longer those that the run began with."""
        if stage.kind != "suite" or not (edited := self._inputs.edited(stage.name)):
            return stage
        remark = (
            f"{first_few(edited)} changed during the run: suite '{stage.name}' may have seen either version."
        )
        return stage.model_copy(update={"remarks": (*stage.remarks, remark)})

    def _stopped(self, kind: StageKind, error: CompatError | OSError, logs: Path) -> Stage:
        """Record the error that ended the cell early as a stage."""
        broken, log = isinstance(error, BrokenError), logs / f"{kind}.log"
        output = error.output if isinstance(error, BuildFailed) else ""
        append(log, f"{output}\n{error}\n")
        failure = Failure(
            type=type(error).__name__,
            message=redact(str(error)),
            detail="\n".join(output.splitlines()[-60:]),
            infrastructure=not broken,
        )
        status = verdict.worst(["failed" if broken else "error"])
        return Stage(kind=kind, name=kind, status=status, failures=(failure,), log=self._relative(log))

    def _relative(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix()
