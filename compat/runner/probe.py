"""The probe, from outside: which checks it makes, and running it until each has a result."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from compat.evidence.plans import PlannedCell
from compat.runner.events import EventReader, StageResults
from compat.runner.workspace import Workspace

TIMEOUT = 600


class Probe:
    def __init__(self, space: Workspace, cell: PlannedCell, imports: Sequence[str]) -> None:
        self._space, self._cell = space, cell
        layout = space.recipe.layout
        checks = ["python", "packages", *(f"subject:{name}" for name in layout.packages)]
        checks += ["backend"] * bool(cell.backend)
        checks += [*(f"import:{name}" for name in imports), *(f"native:{name}" for name in layout.natives)]
        self.tally = StageResults(expected=dict.fromkeys(checks))

    def job(self) -> tuple[dict[str, Any], EventReader]:
        """The checks that are left, for a process to run, and what listens to that process."""
        recipe = self._space.recipe
        listener = EventReader(self._space.new_path(), self.tally)
        job = {
            "events": str(listener.path),
            "vouched": str(self._space.vouched),
            "checks": self.tally.remaining,
            "python": self._cell.python,
            "backend": self._cell.backend,
            "packages": recipe.lock.versions | {wheel.name: str(wheel.version) for wheel in recipe.wheels},
            "natives": recipe.layout.natives,
        }
        return job, listener

    def finish(self, log: Path) -> None:
        """Run what is left in processes of its own: a check that crashes one costs no other check."""
        while self.tally.remaining and not self.tally.halted:
            job, listener = self.job()
            finished = self._space.run_job(
                {"probe": job}, cwd=self._space.temporary, env={}, log=log, timeout=TIMEOUT
            )
            listener.settle(finished, self._space.stacks())
