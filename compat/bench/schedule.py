"""Chooses the benchmarks of the next round."""

from collections.abc import Sequence
from dataclasses import dataclass

from compat.judge.benchmark_statistics import MOST_ROUNDS
from compat.judge.benchmarks import ComparedBenchmark

_ROUNDS_TO_SUSPECT, _ROUNDS_FOR_A_SUSPECT = 2, 18
_WORTH_SAVING = 1.3
_LEAST_NOISY_LIMIT, _MOST_NOISY_LIMIT = 0.04, 0.3


@dataclass(frozen=True, kw_only=True)
class Pace:
    """The seconds that a round takes to start, and for each benchmark."""

    start_up: float
    each: float

    def of(self, rows: Sequence[ComparedBenchmark]) -> float:
        """Estimate the seconds of a round with these benchmarks."""
        return self.start_up + self.each * len(rows)

    def noisy_limit(self, benchmarks: int, load: float) -> float:
        """Return the most seconds that each side may spend on a noisy benchmark in one round.

        More rounds are worth more than longer ones, unless rounds are slow to start.

        On a busy machine each of those seconds takes `load` times as long.
        """
        return min(_MOST_NOISY_LIMIT, max(_LEAST_NOISY_LIMIT, self.start_up / benchmarks / max(1, load) / 3))


def next_round(
    rows: Sequence[ComparedBenchmark], min_effect: float, pace: Pace, time_left: float
) -> list[ComparedBenchmark]:
    """Choose the benchmarks to time next: all that are undecided.

    When time is short, those that look changed come before those that do not.
    """
    undecided = [row for row in rows if row.verdict == "inconclusive" and row.pairs < MOST_ROUNDS]
    suspects = [
        row
        for row in undecided
        if _ROUNDS_TO_SUSPECT <= row.pairs < _ROUNDS_FOR_A_SUSPECT
        and max(row.estimate.ratio, 1 / row.estimate.ratio) >= 1 + min_effect
    ]
    if time_left < pace.start_up + pace.each:
        return []
    if suspects and pace.of(undecided) > _WORTH_SAVING * pace.of(suspects):
        reserve = (_ROUNDS_FOR_A_SUSPECT - max(row.pairs for row in suspects)) * pace.of(suspects)
        if time_left - pace.of(undecided) < reserve:
            return suspects
    return undecided
