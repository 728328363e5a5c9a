"""Adds up each benchmark's results over the rounds."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from compat.bench.interleaving import Timing, durations
from compat.bench.rounds import RoundResult
from compat.evidence.benchmarks import SIDES, Absence, Benchmark, Pair, SideName, Times
from compat.judge.benchmark_statistics import Turns, pair_of
from compat.runner.stage_results import clean


@dataclass(kw_only=True)
class _Sum:
    seconds: float = 0
    rounds: int = 0
    longest: float = 0

    def add(self, turns: Turns) -> None:
        rounds = [seconds for turn in turns for seconds in turn]
        self.seconds += sum(rounds)
        self.rounds += len(rounds)
        self.longest = max(self.longest, *rounds)


@dataclass(kw_only=True)
class _BenchmarkTotal:
    device: str = "cpu"
    sums: dict[SideName, _Sum] = field(default_factory=dict)
    absences: dict[SideName, Absence] = field(default_factory=dict)
    collected: set[SideName] = field(default_factory=set)
    pairs: list[Pair] = field(default_factory=list)

    def failure(self, side: SideName) -> Absence | None:
        absence = self.absences.get(side)
        return absence if absence and absence.kind == "failed" else None


class Totals:
    """Accumulates the timings, failures and skips of every benchmark."""

    def __init__(self) -> None:
        self._entries: dict[str, _BenchmarkTotal] = {}

    def found(self, side: SideName, names: Collection[str]) -> None:
        """Record the benchmarks that a side has collected."""
        for name in names:
            self._entries.setdefault(name, _BenchmarkTotal()).collected.add(side)

    def add(self, name: str, outcome: RoundResult) -> None:
        """Add one round's result for a benchmark."""
        entry = self._entries.setdefault(name, _BenchmarkTotal())
        turns = durations({side: timing for side, timing in outcome.items() if isinstance(timing, Timing)})
        for side, result in outcome.items():
            if isinstance(result, Absence):
                entry.absences[side] = entry.failure(side) or result
            else:
                entry.device = result.device
                entry.sums.setdefault(side, _Sum()).add(turns[side])
        if len(turns) == len(SIDES):
            entry.pairs.append(pair_of(turns["base"], turns["subject"]))

    def benchmarks(self) -> dict[str, Benchmark]:
        """Return the record of each benchmark, by its pytest node id."""
        return {
            name: Benchmark(
                name=clean(name),
                device=clean(entry.device),
                base=self._side(name, "base"),
                subject=self._side(name, "subject"),
                pairs=tuple(entry.pairs),
            )
            for name, entry in self._entries.items()
        }

    def _side(self, name: str, side: SideName) -> Times | Absence:
        """Return one side's times, or the reason that it has none.

        A failure in any round outweighs the times of the others.
        """
        entry = self._entries[name]
        if (total := entry.sums.get(side)) and not entry.failure(side):
            return Times(mean=total.seconds / total.rounds, max=total.longest)
        if side in entry.absences:
            return entry.absences[side]
        if side in entry.collected:
            return Absence(kind="not-run", reason=f"it was not reached on the {side}")
        file = PurePosixPath(name.partition("::")[0])
        # The last of these is the whole suite.
        around = (self._entries.get(str(path)) for path in (file, *file.parents))
        if any(outer and outer.failure(side) for outer in around):
            return Absence(kind="not-run", reason=f"it could not be collected on the {side}")
        return Absence(kind="missing")
