"""Runs a pytest suite until every test has a result: after crashes, on idle cores, and with retries."""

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
from compat.util.wording import plural

_SHORTEST_SPLIT = 4.0


@dataclass(kw_only=True)
class PytestSuite:
    """Runs one pytest suite in one cell, in as many processes as it takes."""

    workspace: Workspace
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
        """Run the suite and its retries.

        The `probe` runs first, in the suite's own process. With `only`, just those tests run.
        """
        settings = self.suite.settings
        self._deadline = time.monotonic() + settings.timeout
        results = self._run_all(only, probe)
        for _ in range(settings.retries):
            self._retry(results, is_known)
        if only is None:
            _check_counts(results, settings.max_skipped, is_part=self.suite.part is not None)
        return results

    def _run_all(self, only: Collection[str] | None, probe: Probe | None = None) -> StageResults:
        """Run the tests, starting a new process after each crash for as long as that makes progress."""
        results = StageResults()
        while True:
            before = len(results.tests)
            first = self._round(results, only, probe)
            if probe and not first.begun:  # the probe failed or crashed, so pytest never started
                probe.finish(self.log)
                self._deadline = time.monotonic() + self.suite.settings.timeout
            elif (
                results.halted or len(results.tests) == before or (first.collected and not results.remaining)
            ):
                return results
            probe = None

    def _retry(self, results: StageResults, is_known: Callable[[Failure], bool]) -> None:
        """Run the failed tests again, and mark those that now pass as flaky."""
        unexplained = [f for f in results.failures if not (f.flaky or f.infrastructure or is_known(f))]
        failed = {
            failure.test for failure in unexplained if failure.test and failure.test in results.expected
        }
        if (
            not failed
            or time.monotonic() >= self._deadline
            or any(f.type == "Interrupted" for f in results.failures)
        ):
            return
        again = self._run_all(failed).tests
        for position, failure in enumerate(results.failures):
            if failure.test in failed and again.get(failure.test, ("",))[0] == "passed":
                results.failures[position] = failure.model_copy(update={"flaky": True})
                results.tests[failure.test] = ("flaky", results.tests[failure.test][1])

    def _round(self, results: StageResults, only: Collection[str] | None, probe: Probe | None) -> EventReader:
        """Start one pytest process, and more as cores fall idle.

        Each takes the next group of tests that no other has claimed.
        """
        claims = self.workspace.new_path()
        claims.mkdir()
        job: dict[str, Any] = {
            "only": None if only is None else list(only),
            "done": list(results.tests),
            "claims": str(claims),
        }
        job["part"] = self.suite.part if only is None else None
        probe_job, probe_reader = probe.job() if probe else (None, None)
        with ThreadPoolExecutor(self.slots.count) as pool:
            first = EventReader(self.workspace.new_path(), results)
            running = {pool.submit(self._process, first, job, probe_job): first}
            estimate = _SplitEstimate(results)
            while running:
                ended, _ = wait(running, timeout=0.25, return_when="FIRST_COMPLETED")
                for future, reader in list(running.items()):
                    reader.poll()
                    if future in ended:
                        self._record_exit(
                            future, running.pop(future), probe_reader if reader is first else None
                        )
                self.progress(results)
                unclaimed = (
                    running and first.groups > len(running) and first.groups > len(list(claims.iterdir()))
                )
                all_collected = all(reader.collected for reader in running.values())
                if (
                    estimate.is_worth_splitting(first, len(running))
                    and unclaimed
                    and all_collected
                    and self.slots.borrow()
                ):
                    extra = EventReader(self.workspace.new_path(), results)
                    running[future := pool.submit(self._process, extra, job, None)] = extra
                    future.add_done_callback(lambda _: self.slots.give_back())
        return first

    def _record_exit(self, future: Future[Finished], reader: EventReader, probe: EventReader | None) -> None:
        finished, stacks = future.result(), self.workspace.stacks()
        if probe:
            probe.record_exit(finished, stacks, last=False)
        if reader.begun or not probe:
            reader.record_exit(finished, stacks)

    def _process(
        self, reader: EventReader, job: dict[str, Any], probe_job: dict[str, Any] | None
    ) -> Finished:
        suite, private = self.suite, self.workspace.new_path()
        arguments = [
            *(str(suite.root / suite.target), f"--rootdir={suite.root}", "--continue-on-collection-errors"),
            *("-o", f"cache_dir={private}", "--color=no", *suite.settings.args),
        ]
        mine = {**job, "events": str(reader.path), "split": suite.settings.split, "arguments": arguments}
        return self.workspace.run_job(
            {"probe": probe_job, "pytest": mine},
            cwd=suite.root,
            env={"PYTHONHASHSEED": str(self.seed), **self.workspace.env_spec.variables, **suite.settings.env},
            log=self.log,
            timeout=max(0.01, self._deadline - time.monotonic()),
        )


class _SplitEstimate:
    """Estimates whether one more process would save more time than it takes to start."""

    def __init__(self, results: StageResults) -> None:
        self._results, self._done_before = results, len(results.tests)
        self._began = time.monotonic()
        self._collected: float | None = None

    def is_worth_splitting(self, first: EventReader, processes: int) -> bool:
        if not first.collected or self._results.halted:
            return False
        now = time.monotonic()
        self._collected = self._collected or now
        start_up, testing = self._collected - self._began, now - self._collected
        done = len(self._results.tests) - self._done_before
        left = testing / max(1, done) * (len(self._results.expected) - len(self._results.tests))
        return testing > 1 and left > max(_SHORTEST_SPLIT, start_up * (processes + 1))


def _check_counts(results: StageResults, max_skipped: float | None, *, is_part: bool) -> None:
    """Fail a suite in which nothing passed, tests never ran, or too many were skipped.

    A suite that spans jobs is checked for passes and skips later, when its parts are merged.
    """
    counts = Counts.of(outcome for outcome, _ in results.tests.values())
    total = len(results.tests) + len(results.remaining)
    reasons = "; ".join(reason for reason, _ in results.skip_reasons.most_common(3))
    if not results.failures and not counts.passed and not is_part:
        if counts.skipped:
            what = f"The suite skipped {plural(counts.skipped, 'test')} and passed none ({reasons})."
        else:
            what = (
                f"The suite collected {plural(total, 'test')} and ran none."
                if total
                else "The suite collected no tests."
            )
        results.fail(None, "NothingRan", what, infrastructure=True)
    elif not results.failures and (unrun := len(results.remaining) + counts.not_run):
        results.fail(
            None,
            "NotRun",
            f"{unrun:,} of {plural(total, 'test')} were collected and never ran.",
            infrastructure=True,
        )
    elif max_skipped is not None and is_part:
        results.facts["max-skipped"] = str(max_skipped)
    elif max_skipped is not None and counts.skipped > max_skipped * total:
        share = f"{counts.skipped:,} of {plural(total, 'test')}"
        what = f"{share} were skipped, over the ceiling of {max_skipped:.0%} ({reasons})."
        results.fail(None, "TooManySkipped", what)
