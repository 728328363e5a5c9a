"""Runs a pytest suite until every test is accounted for: past crashes, over idle cores, and again if it failed."""

import time
from collections.abc import Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from compat.evidence.results import Counts, Failure
from compat.processes.command import Finished
from compat.runner.events import EventReader, StageResults
from compat.runner.probe import Probe
from compat.runner.slots import Slots
from compat.runner.suites import LocatedSuite
from compat.runner.workspace import Workspace

_SHORTEST_SPLIT = 4.0


@dataclass(kw_only=True)
class PytestSuite:
    space: Workspace
    suite: LocatedSuite
    slots: Slots
    log: Path
    seed: int
    """Every process gets the same hash seed, so that they agree on the ids of the tests."""
    progress: Callable[[StageResults], None] = lambda _: None
    _deadline: float = field(default=0, init=False)

    def run(
        self, *, probe: Probe | None, only: Collection[str] | None, is_known: Callable[[Failure], bool]
    ) -> StageResults:
        """The `probe` runs first, in the suite's own process. With `only`, just those tests run."""
        settings = self.suite.settings
        self._deadline = time.monotonic() + settings.timeout
        tally = self._run_all(only, probe)
        for _ in range(settings.retries):
            self._retry(tally, is_known)
        if only is None:
            _check_counts(tally, settings.max_skipped, is_part=self.suite.part is not None)
        return tally

    def _run_all(self, only: Collection[str] | None, probe: Probe | None = None) -> StageResults:
        tally = StageResults()
        while True:
            before = len(tally.tests)
            first = self._round(tally, only, probe)
            if probe and not first.begun:  # the probe left the process unfit, or took it down
                probe.finish(self.log)
                self._deadline = time.monotonic() + self.suite.settings.timeout
            elif tally.halted or len(tally.tests) == before or (first.collected and not tally.remaining):
                return tally
            probe = None

    def _retry(self, tally: StageResults, is_known: Callable[[Failure], bool]) -> None:
        open_ones = [f for f in tally.failures if not (f.flaky or f.infrastructure or is_known(f))]
        failed = {failure.test for failure in open_ones if failure.test and failure.test in tally.expected}
        if (
            not failed
            or time.monotonic() >= self._deadline
            or any(f.type == "Interrupted" for f in tally.failures)
        ):
            return
        again = self._run_all(failed).tests
        for position, failure in enumerate(tally.failures):
            if failure.test in failed and again.get(failure.test, ("",))[0] == "passed":
                tally.failures[position] = failure.model_copy(update={"flaky": True})
                tally.tests[failure.test] = ("flaky", tally.tests[failure.test][1])

    def _round(self, tally: StageResults, only: Collection[str] | None, probe: Probe | None) -> EventReader:
        """One process, and more as cores fall idle. Each takes the next group of tests that none has claimed."""
        claims = self.space.new_path()
        claims.mkdir()
        job: dict[str, Any] = {
            "only": None if only is None else list(only),
            "done": list(tally.tests),
            "claims": str(claims),
        }
        job["part"] = self.suite.part if only is None else None
        probe_job, probe_listener = probe.job() if probe else (None, None)
        with ThreadPoolExecutor(self.slots.count) as pool:
            first = EventReader(self.space.new_path(), tally)
            running = {pool.submit(self._process, first, job, probe_job): first}
            pace = _Pace(tally)
            while running:
                ended, _ = wait(running, timeout=0.25, return_when="FIRST_COMPLETED")
                for future, listener in list(running.items()):
                    listener.poll()
                    if future in ended:
                        self._settle(
                            future, running.pop(future), probe_listener if listener is first else None
                        )
                self.progress(tally)
                unclaimed = (
                    running and first.groups > len(running) and first.groups > len(list(claims.iterdir()))
                )
                settled = all(listener.collected for listener in running.values())
                if pace.is_slow(first, len(running)) and unclaimed and settled and self.slots.borrow():
                    helper = EventReader(self.space.new_path(), tally)
                    running[future := pool.submit(self._process, helper, job, None)] = helper
                    future.add_done_callback(lambda _: self.slots.give_back())
        return first

    def _settle(self, future: Future[Finished], listener: EventReader, probe: EventReader | None) -> None:
        finished, stacks = future.result(), self.space.stacks()
        if probe:
            probe.settle(finished, stacks, alone=False)
        if listener.begun or not probe:
            listener.settle(finished, stacks)

    def _process(
        self, listener: EventReader, job: dict[str, Any], probe_job: dict[str, Any] | None
    ) -> Finished:
        suite, private = self.suite, self.space.new_path()
        arguments = [
            *(str(suite.root / suite.target), f"--rootdir={suite.root}", "--continue-on-collection-errors"),
            *("-o", f"cache_dir={private}", "--color=no", *suite.settings.args),
        ]
        mine = {**job, "events": str(listener.path), "split": suite.settings.split, "arguments": arguments}
        return self.space.run_job(
            {"probe": probe_job, "pytest": mine},
            cwd=suite.root,
            env={"PYTHONHASHSEED": str(self.seed), **self.space.recipe.variables, **suite.settings.env},
            log=self.log,
            timeout=max(0.01, self._deadline - time.monotonic()),
        )


class _Pace:
    """Tells when one more process would earn back the time that it takes to start."""

    def __init__(self, tally: StageResults) -> None:
        self._tally, self._done_before = tally, len(tally.tests)
        self._began = time.monotonic()
        self._collected: float | None = None

    def is_slow(self, first: EventReader, processes: int) -> bool:
        if not first.collected or self._tally.halted:
            return False
        now = time.monotonic()
        self._collected = self._collected or now
        start_up, testing = self._collected - self._began, now - self._collected
        done = len(self._tally.tests) - self._done_before
        left = testing / max(1, done) * (len(self._tally.expected) - len(self._tally.tests))
        return testing > 1 and left > max(_SHORTEST_SPLIT, start_up * (processes + 1))


def _check_counts(tally: StageResults, max_skipped: float | None, *, is_part: bool) -> None:
    """What is asked of a whole suite is asked of its parts when they are joined."""
    counts = Counts.of(outcome for outcome, _ in tally.tests.values())
    total = len(tally.tests) + len(tally.remaining)
    reasons = "; ".join(reason for reason, _ in tally.skip_reasons.most_common(3))
    if not tally.failures and not counts.passed and not is_part:
        if counts.skipped:
            what = f"All {counts.skipped} tests were skipped ({reasons})."
        else:
            what = f"None of its {total} tests ran." if total else "The suite collected no tests."
        tally.fail(None, "NothingRan", what, doubt=True)
    elif not tally.failures and (unrun := len(tally.remaining) + counts.not_run):
        tally.fail(None, "NotRun", f"{unrun} of {total} tests were collected and never ran.", doubt=True)
    elif max_skipped is not None and is_part:
        tally.facts["max-skipped"] = str(max_skipped)
    elif max_skipped is not None and counts.skipped > max_skipped * total:
        what = f"{counts.skipped} of {total} tests were skipped, over the ceiling of {max_skipped:.0%} ({reasons})."
        tally.fail(None, "TooManySkipped", what)
