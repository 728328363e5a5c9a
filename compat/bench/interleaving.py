"""Times one benchmark in two running processes, which take turns of a few milliseconds."""

import random
from collections.abc import Mapping
from dataclasses import dataclass, field

from compat.bench.process import BenchProcess, Message
from compat.evidence.benchmarks import SideName
from compat.judge.benchmark_statistics import Turns, is_steady

# A timer that is too coarse for a benchmark reads zero, of which there is no ratio.
_SHORTEST = 1e-12


@dataclass(kw_only=True)
class Timing:
    """One process's measurements of one benchmark."""

    turns: list[list[tuple[float, float]]] = field(default_factory=list)
    """For each timed round of each turn, one call's wall-clock seconds and its own time.

    Own time leaves out what other programs took.
    """
    device: str = "cpu"
    single_threaded: bool = False
    """Whether one thread did all the work, so that its own time is the true duration."""
    skipped: str | None = None


def durations(timings: Mapping[SideName, Timing]) -> dict[SideName, Turns]:
    """Choose one measure for both sides: own time if both were single-threaded, and else wall-clock time.

    Own time includes the cost of measuring it, so for a very short round the wall clock is closer.
    """
    single_threaded = all(timing.single_threaded for timing in timings.values())
    return {
        side: [
            [max(_SHORTEST, min(own, clock) if single_threaded else clock) for clock, own in turn]
            for turn in timing.turns
        ]
        for side, timing in timings.items()
    }


class InterleavedTiming:
    """Times the next benchmark of each process, in alternating turns."""

    def __init__(
        self, processes: Mapping[SideName, BenchProcess], rng: random.Random, noisy_limit: float
    ) -> None:
        """Set up the timing.

        A noisy benchmark gets more turns than it asks for, up to `noisy_limit` seconds on each side.
        """
        self._processes, self._rng, self._noisy_limit = processes, rng, noisy_limit
        self._timings = {side: Timing() for side in processes}
        self._core: int | None = None

    def run(self) -> dict[SideName, Timing]:
        """Time the benchmark on each side. Raises `ProcessLost` if a process crashes or hangs."""
        for process in self._processes.values():
            process.renew_timeout()
        waiting = self._step(list(self._processes), True)
        waiting = self._step(list(waiting), min((ready["loops"] for ready in waiting.values()), default=1))
        while waiting:
            waiting = self._step(list(waiting), self._needs_more(waiting))
        return self._timings

    def _needs_more(self, waiting: Mapping[SideName, Message]) -> bool:
        if not all(turn["enough"] for turn in waiting.values()):
            return True
        if len(waiting) < 2 or any(turn["spent"] >= self._noisy_limit for turn in waiting.values()):
            return False
        turns = durations(self._timings)
        return not is_steady(turns["base"], turns["subject"])

    def _step(self, sides: list[SideName], answer: object) -> dict[SideName, Message]:
        """Give each side a turn, in random order, and return the next message of those that are not done."""
        self._rng.shuffle(sides)
        asked = {side: self._turn(self._processes[side], answer, self._timings[side]) for side in sides}
        return {side: message for side, message in asked.items() if message["event"] != "next"}

    def _turn(self, process: BenchProcess, answer: object, timing: Timing) -> Message:
        with process.turn():
            process.send([answer, self._core])
            while True:
                message = process.receive()
                self._core = message.get("core", self._core)
                if rounds := message.get("rounds"):
                    timing.turns.append([(clock, own) for clock, own in rounds])
                timing.single_threaded = message.get("single_threaded", timing.single_threaded)
                timing.device = message.get("device", timing.device)
                timing.skipped = message.get("skipped") or timing.skipped
                if message["event"] not in ("timed", "done"):
                    return message
