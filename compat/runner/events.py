"""Reads the events that a process in a cell writes, and turns them into a result for every test."""

import json
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from compat.evidence.results import Failure, Outcome
from compat.processes.command import DISK_FULL, Finished
from compat.util.redaction import redact

_MOST_DETAILS = 200
_MOST_SKIP_REASONS = 50
_LONGEST_MESSAGE = 2000


@dataclass
class StageResults:
    """The results of one stage, over all its processes."""

    expected: dict[str, None] = field(default_factory=dict)
    tests: dict[str, tuple[Outcome, float]] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)
    skip_reasons: Counter[str] = field(default_factory=Counter)
    facts: dict[str, str] = field(default_factory=dict)
    halted: bool = False
    """Whether the stage has to end, since starting another process would not help."""

    @property
    def remaining(self) -> list[str]:
        return [test for test in self.expected if test not in self.tests]

    def fail(
        self, test: str | None, kind: str, message: str, detail: str = "", *, infrastructure: bool = False
    ) -> None:
        """Record a failure of a test, or of the whole stage if `test` is None."""
        if test is not None:
            self.tests[test] = ("failed", self.tests.get(test, ("failed", 0))[1])
        failure = Failure(
            test=test,
            type=kind,
            message=clean(message)[:_LONGEST_MESSAGE],
            detail=clean(detail) if len(self.failures) < _MOST_DETAILS else "",
            infrastructure=infrastructure or DISK_FULL in message,
        )
        self.failures.append(failure)

    def stop(self, test: str | None, finished: Finished, message: str, stacks: str) -> None:
        """Record that compat stopped the process.

        A timeout is a failure, while an interrupt is inconclusive.
        """
        timed_out = finished.stopped == "timeout"
        kind = "Timeout" if timed_out else "Interrupted"
        self.fail(test, kind, message, stacks or finished.last_lines(40), infrastructure=not timed_out)
        self.halted = True

    def record(self, event: dict[str, Any]) -> None:
        """Record one test's `result` event."""
        test, outcome = event["test"], event["outcome"]
        if self.tests.get(test, ("",))[0] in ("failed", outcome):  # each process reports a file's import anew
            return
        self.tests[test] = (outcome, round(event["seconds"], 4))
        if outcome == "failed":
            self.fail(test, event["type"], event["message"], event["detail"])
        elif outcome == "skipped":
            reason = clean(event["message"])
            room = reason in self.skip_reasons or len(self.skip_reasons) < _MOST_SKIP_REASONS
            self.skip_reasons[reason if room else "other reasons"] += 1


class EventReader:
    """Reads one process's event file, as it grows, into the results of its stage."""

    def __init__(self, path: Path, results: StageResults) -> None:
        self.path, self._results = path, results
        self._offset = 0
        self._running: dict[str, None] = {}
        self._finish: dict[str, Any] | None = None
        self._failed = False
        self.begun = self.collected = False
        self.groups = 0

    @property
    def finished(self) -> bool:
        """Whether the process has reported the end of its session."""
        return self._finish is not None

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

    def _take(self, event: dict[str, Any]) -> None:
        self.begun = True
        if "test" in event:
            event["test"] = clean(event["test"])
        match event["event"]:
            case "collected":
                self.collected, self.groups = True, event.get("groups", 0)
                self._results.expected.update(dict.fromkeys(map(clean, event["tests"])))
            case "divided":
                self._results.facts["collected"] = event["whole"]
            case "started":
                self._running[event["test"]] = None
            case "imported":
                self._running.pop(event["test"], None)
            case "result":
                self._running.pop(event["test"], None)
                self._failed |= event["outcome"] == "failed"
                self._results.record(event)
            case "finished":
                self._finish = event

    def record_exit(self, finished: Finished, stacks: str, *, last: bool = True) -> None:
        """Record how the process ended. `last` is false if it went on to other work after these events."""
        self.poll()
        results, finish = self._results, self._finish
        if finish:
            results.facts |= finish.get("facts", {})
            results.halted |= finish.get("gave_up", False)
            if finish.get("shadows"):
                results.fail(
                    None, "Shadowed", f"The tests did not run against the wheel: {finish['shadows'][0]}."
                )
        if finish and not last:
            return
        tests: list[str | None] = [*self._running] or [None]
        if finished.stopped:
            for test in tests:
                where = "while this ran" if test else "outside any test"
                results.stop(test, finished, f"The process {finished.ending} {where}.", stacks)
        elif self._running:
            for test in tests:
                how = f"The process {finished.ending} in the middle of this."
                results.fail(
                    test, "Crash", how, _crash_output(finished), infrastructure=_disk_is_full(finished)
                )
        elif problem := self._unexplained(finished):
            results.fail(
                None, "Crash", problem, _crash_output(finished), infrastructure=_disk_is_full(finished)
            )
            results.halted = True

    def _unexplained(self, finished: Finished) -> str | None:
        """Describe an exit that no test's result explains, or return None if the exit was in order."""
        if not self.collected and not self._failed:
            return f"The process {finished.ending} before it had collected the tests: {finished.error_line()}"
        if self._finish is None:
            return f"The process {finished.ending} between two tests."
        if finished.status in (0, 5) or (self._failed and finished.status in (1, 2, 4)):  # 5: nothing to run
            return None
        return f"The process {finished.ending}, though no test accounts for that: {finished.error_line()}"


def _crash_output(finished: Finished) -> str:
    """Return the stack that a fatal signal printed, or else the end of the output."""
    start = finished.output.rfind("Fatal Python error")
    return finished.output[start : start + 4000] if start >= 0 else finished.last_lines(40)


def _disk_is_full(finished: Finished) -> bool:
    return DISK_FULL in finished.output


def clean(text: str) -> str:
    """Redact the text, and escape the lone surrogates that no UTF-8 file can hold."""
    return redact(text if text.isascii() else text.encode(errors="backslashreplace").decode())
