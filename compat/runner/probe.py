"""Chooses the probe's checks, and runs the probe in a cell until each check has a result."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from compat.environments import wine
from compat.evidence.plans import PlannedCell
from compat.index.archive import open_wheel
from compat.runner.events import EventReader
from compat.runner.stage_results import StageResults
from compat.runner.workspace import Workspace

TIMEOUT = 600


class Probe:
    """Verifies that a cell has the Python, packages and backend of its label, and that the subject imports."""

    def __init__(self, workspace: Workspace, cell: PlannedCell, imports: Sequence[str]) -> None:
        self._workspace, self._cell = workspace, cell
        layout = workspace.env_spec.layout
        checks = ["python", "packages", *(f"subject:{name}" for name in layout.packages)]
        if cell.backend:
            checks.append("backend")
        checks += [*(f"import:{name}" for name in imports), *(f"native:{name}" for name in layout.natives)]
        self.results = StageResults(expected=dict.fromkeys(checks))

    def job(self) -> tuple[dict[str, Any], EventReader]:
        """Return a job with the remaining checks for a process to run, and the reader of its events."""
        env_spec = self._workspace.env_spec
        reader = EventReader(self._workspace.new_path(), self.results)
        job = {
            "events": str(reader.path),
            "bytecode_hashes": str(self._workspace.bytecode_hashes),
            "checks": self.results.remaining,
            "python": self._cell.python,
            "machine": self._cell.target.platform.native_machine,
            "backend": self._cell.backend,
            "packages": env_spec.lock.versions
            | {wheel.name: str(wheel.version) for wheel in env_spec.wheels},
            "natives": env_spec.layout.natives,
            "unchecked_symbols": self._imported_symbols() if wine.version() else {},
        }
        return job, reader

    def _imported_symbols(self) -> dict[str, dict[str, str | None]]:
        """Read what each native file takes from which library."""
        from compat.analysis.binaries.tables import read_imports  # slow to import

        env_spec, platform = self._workspace.env_spec, self._cell.target.platform
        wheel = open_wheel(env_spec.index, env_spec.wheels[-1])
        return {
            name: read_imports(wheel, wheel.installed[path], platform).symbols
            for name, path in env_spec.layout.natives.items()
        }

    def finish(self, log: Path) -> None:
        """Run the remaining checks in new processes, so that a check that crashes does not stop the others."""
        while self.results.remaining and not self.results.halted:
            job, reader = self.job()
            finished = self._workspace.run_job(
                {"probe": job}, cwd=self._workspace.temporary, env={}, log=log, timeout=TIMEOUT
            )
            reader.record_exit(finished, self._workspace.stacks())
