"""Reads the events that a process in a cell writes, and turns them into a result for every test."""

import json
from pathlib import Path
from typing import Any

from compat.processes.command import DISK_FULL, Finished
from compat.runner.stage_results import ProcessHistory, StageResults, clean

_NOTHING_TO_RUN = 5
_UNSPLIT = "The order of the tests crosses files, so the suite's first job ran them all."


class EventReader:
    """Reads the event file of one process and those of its xdist workers, as they grow, into a stage's results."""

    def __init__(self, path: Path, results: StageResults, *, is_worker: bool = False) -> None:
        self.path, self._results = path, results
        self._offset = 0
        self._running: dict[str, str | None] = {}
        """The tests under way, and the files, which have the phase `collect`."""
        self._failed_before: set[str] = set()
        self._workers: dict[str, EventReader] = {}
        self._finish: dict[str, Any] | None = None
        self._failed = self._run_failed = self._collected = False
        self._history = ProcessHistory(is_worker=is_worker)
        results.histories.append(self._history)
        self.begun = False
        self.groups = 0

    @property
    def finished(self) -> bool:
        """Whether the process has reported the end of its session."""
        return self._finish is not None

    @property
    def collected(self) -> bool:
        return any(reader._collected for reader in self._readers)

    @property
    def _readers(self) -> list["EventReader"]:
        return [self, *self._workers.values()]

    def poll(self) -> None:
        """Read the events that were written since the last call."""
        if not self.path.exists():
            return
        with self.path.open("rb") as file:
            file.seek(self._offset)
            while (line := file.readline()).endswith(b"\n"):
                self._offset += len(line)
                try:
                    self._take(json.loads(line))
                except (ValueError, KeyError, TypeError):
                    self._results.fail(None, "Crash", "A test wrote into compat's own record of the run.")
        for worker in self._workers.values():
            worker.poll()

    def _take(self, event: dict[str, Any]) -> None:
        self.begun = True
        results, name = self._results, self._results.names.shown
        match event:
            case {"event": "collected", "tests": tests}:
                self._collected, self.groups = True, event.get("groups", 0)
                results.expected.update(dict.fromkeys(map(name, tests)))
            case {"event": "divided", "tests": tests}:
                results.facts["collected"] = event["whole"]
                for test in tests:  # so that every part numbers them alike
                    name(test)
                if event["unsplit"]:
                    results.remarks[_UNSPLIT] = None
            case {"event": "importing", "test": test}:
                self._running[name(test)] = "collect"
            case {"event": "imported", "test": test}:
                self._running.pop(name(test), None)
                results.files[name(test)] = None
            case {"event": "uncollected", "test": test}:
                self._failed = True
                if results.tests.get(name(test), ("",))[0] != "failed":  # each process imports it anew
                    self._fail(name(test), {**event, "phase": "collect"})
            case {"event": "started", "test": test}:
                self._running[name(test)] = None
                self._history.tests.append(name(test))
                if results.tests.get(name(test), ("",))[0] == "failed":
                    self._failed_before.add(name(test))
            case {"event": "failure", "test": test}:
                self._fail(None if test is None else name(test), event)
            case {"event": "result", "test": test}:
                self._conclude(name(test), event)
            case {"event": "worker", "name": worker}:
                self._workers[worker] = EventReader(Path(f"{self.path}.{worker}"), results, is_worker=True)
            case {"event": "lost", "name": worker}:
                self._workers[worker]._record_loss(event["error"])
            case {"event": "finished"}:
                self._finish = event

    def _fail(self, test: str | None, event: dict[str, Any]) -> None:
        self._failed |= test is not None
        self._run_failed |= test is None
        self._results.fail(
            test,
            clean(event["type"]),
            event["message"],
            event.get("detail", ""),
            phase=event.get("phase"),
            subtest=event.get("subtest") and self._results.names.shown(event["subtest"]),
            frames=tuple(map(clean, event.get("frames", ()))),
        )

    def _conclude(self, test: str, event: dict[str, Any]) -> None:
        results = self._results
        self._running.pop(test, None)
        results.record(test, event["outcome"], event["seconds"], event.get("reason", ""))
        if event.get("expected"):
            results.xfailed[test] = None
        results.skipped_subtests |= {
            (test, results.names.shown(s)) for s in event.get("skipped_subtests", ())
        }
        if event["outcome"] == "flaky" and test not in self._failed_before:
            results.mark_flaky(test)

    def _record_loss(self, error: str) -> None:
        """Record that this worker of pytest-xdist died."""
        self.poll()
        self._failed = True
        for test, phase in self._running.items():
            self._results.fail(
                test, "Crash", "Its xdist worker died in the middle of this.", error, phase=phase
            )
        if not self._running:
            self._results.fail(None, "Crash", "An xdist worker died outside any test.", error)
        self._running.clear()

    def record_exit(self, finished: Finished, stacks: str, *, last: bool = True) -> None:
        """Record how the process ended. `last` is false if it went on to other work after these events."""
        self.poll()
        results, finish = self._results, self._finish
        if finish:
            results.facts |= finish.get("facts", {})
            results.gave_up = results.gave_up or finish.get("gave_up", "")
            results.halted |= bool(results.gave_up)
        if finish and (not last or finish.get("quit")):
            return
        running = {test: phase for reader in self._readers for test, phase in reader._running.items()}
        output, disk_is_full = _crash_output(finished), DISK_FULL in finished.output
        if finished.stopped:
            tests: list[str | None] = [*running] or [None]
            for test in tests:
                where = "while this ran" if test else "outside any test"
                results.stop(test, finished, f"The process {finished.ending} {where}.", stacks)
        elif running:
            how = f"The process {finished.ending} in the middle of this."
            for test, phase in running.items():
                results.fail(test, "Crash", how, output, infrastructure=disk_is_full, phase=phase)
        elif problem := self._unexplained(finished):
            results.fail(None, "Crash", problem, output, infrastructure=disk_is_full)
            results.halted = True
        elif finish and not finish.get("began_tests", True) and not self._run_failed:
            results.fail(
                None, "NotRun", "pytest stopped before it ran any test.", output, infrastructure=True
            )
            results.halted = True

    def _unexplained(self, finished: Finished) -> str | None:
        """Describe an exit that no recorded failure explains, or return None if the exit was in order."""
        finish, failed = self._finish, any(reader._failed for reader in self._readers)
        if self._run_failed and finish and finished.status in (finish["status"], 1):
            return None
        if not self.collected and not failed:
            return f"The process {finished.ending} before it had collected the tests: {finished.error_line()}"
        if finish is None:
            return f"The process {finished.ending} between two tests."
        if finish.get("exit") and (finished.status or self._results.remaining):
            return f"pytest was ended outside any test: {finish['exit']}"
        explained = {0, _NOTHING_TO_RUN}
        if failed:
            stopped_early = finish.get("gave_up") or not finish.get("began_tests", True)
            explained |= {1, 2, 4} if stopped_early else {1}
        if finished.status in explained and finished.status in (0, finish["status"]):
            return None
        return f"The process {finished.ending}, though no test accounts for that: {finished.error_line()}"


def _crash_output(finished: Finished) -> str:
    """Return the stack that a fatal signal printed, or else the end of the output."""
    start = max(map(finished.output.rfind, ("Fatal Python error", "Windows fatal exception")))
    return finished.output[start : start + 4000] if start >= 0 else finished.last_lines(40)
