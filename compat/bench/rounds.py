"""Runs one round of a comparison: a new process for each side, and every benchmark that is asked for."""

import contextlib
import random
from collections.abc import Callable, Collection, Generator, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import takewhile

from compat.bench.interleaving import InterleavedTiming, Timing
from compat.bench.process import BenchProcess, ProcessLost, VariantEnv
from compat.evidence.benchmarks import WHOLE_SUITE, Absence, SideName
from compat.evidence.results import Failure
from compat.runner.stage_results import clean
from compat.util.errors import InconclusiveError

RoundResult = dict[SideName, Timing | Absence]


@dataclass(kw_only=True)
class Round:
    """Times each benchmark once on both sides, or just those in `only`."""

    variant_envs: Mapping[SideName, VariantEnv]
    only: Collection[str] | None
    rng: random.Random
    noisy_limit: float
    found: Callable[[SideName, Collection[str]], None] = lambda side, names: None
    """Called with the benchmarks that a side has collected."""
    should_continue: Callable[[], bool] = lambda: True
    _done: set[str] = field(default_factory=set, init=False)
    _broken: set[tuple[SideName, str]] = field(default_factory=set, init=False)
    """The benchmarks and files, or the whole suite, that crashed or hung a process of that side."""

    def run(self) -> Generator[tuple[str, RoundResult]]:
        """Yield each benchmark's name and result.

        When a process crashes or hangs, one benchmark or file fails, and a new pair of processes takes over.
        """
        while (yield from self._pair()) and self.should_continue():
            pass

    def _pair(self) -> Generator[tuple[str, RoundResult], None, bool]:
        """Run the benchmarks in one pair of processes, and return whether another pair is needed."""
        with contextlib.ExitStack() as running:
            processes = self._start(running)
            sides = {process: side for side, process in processes.items()}
            name = None
            try:
                collected = {side: _collected(process) for side, process in processes.items()}
                for side, process in processes.items():
                    yield from self._uncollected(side, process)
                names = self._send_selection(processes, collected)
                for name in takewhile(lambda _: self.should_continue(), names):
                    yield name, self._time({s: processes[s] for s in processes if name in collected[s]})
                    self._done.add(name)
            except ProcessLost as lost:
                side, failure = sides[lost.process], lost.process.diagnose()
                name = name or failure.test or WHOLE_SUITE
                name = WHOLE_SUITE if (side, name) in self._broken else name
                self._broken.add((side, name))
                yield name, {side: _failed(failure)}
                return True
            for side, process in processes.items():
                for failure in process.finish():
                    yield WHOLE_SUITE, {side: _failed(failure)}
            return False

    def _start(self, running: contextlib.ExitStack) -> dict[SideName, BenchProcess]:
        """Start a process for each side.

        Both get the same hash seed, and a new one each time. They import at once, since that is not timed.
        """
        seed, processes = self.rng.randrange(1, 2**32), {}
        sides = [side for side in self.variant_envs if (side, WHOLE_SUITE) not in self._broken]
        for side in self.rng.sample(sides, len(sides)):
            broken = [name for owner, name in self._broken if owner == side]
            processes[side] = BenchProcess(self.variant_envs[side], only=self.only, done=broken, seed=seed)
            running.callback(processes[side].end)
            processes[side].send(True)
        return processes

    def _uncollected(self, side: SideName, process: BenchProcess) -> Iterator[tuple[str, RoundResult]]:
        for failure in process.failures():
            yield failure.test or WHOLE_SUITE, {side: _failed(failure)}
        for name, reason in process.skipped().items():
            yield name, {side: Absence(kind="skipped", reason=reason)}

    def _send_selection(
        self, processes: Mapping[SideName, BenchProcess], collected: Mapping[SideName, Collection[str]]
    ) -> list[str]:
        """Send each process the benchmarks to run, and return them all.

        They are in pytest's order, which sets each fixture up once.
        """
        everything = dict.fromkeys(
            name for side in sorted(collected, reverse=True) for name in collected[side]
        )
        names = [name for name in everything if name not in self._done]
        for side, process in processes.items():
            self.found(side, collected[side])
            with process.turn():
                process.send([name for name in names if name in collected[side]])
                process.receive()
        return names

    def _time(self, processes: Mapping[SideName, BenchProcess]) -> RoundResult:
        known = {side: len(process.failures()) for side, process in processes.items()}
        outcome: RoundResult = {}
        for side, timing in InterleavedTiming(processes, self.rng, self.noisy_limit).run().items():
            if failures := processes[side].failures()[known[side] :]:
                outcome[side] = _failed(failures[0])
            elif timing.skipped is not None or not timing.turns:
                outcome[side] = Absence(kind="skipped", reason=clean(timing.skipped or "It timed nothing."))
            else:
                outcome[side] = timing
        return outcome


def _collected(process: BenchProcess) -> dict[str, None]:
    with process.turn():
        return dict.fromkeys(process.receive()["names"])


def _failed(failure: Failure) -> Absence:
    if failure.infrastructure:
        raise InconclusiveError(f"The benchmarks could not run: {failure.headline}")
    return Absence(kind="failed", reason=failure.headline)
