"""Reduces timings to one ratio for each pair of processes, and those ratios to a confidence interval."""

import functools
import itertools
import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from compat.evidence.benchmarks import Pair

Turns = Sequence[Sequence[float]]
"""The seconds of each timed round, turn by turn."""
ALPHA = 0.05
"""The chance that any interval of a comparison, after any round, misses its true ratio."""
FEWEST_ROUNDS, MOST_ROUNDS = 3, 30
_USUAL_ROUNDS = 8
_STEADY = 0.012
# A pair is disturbed when its error is above the first, and more than the second times the benchmark's usual one.
_HARMLESS_ERROR, _DISTURBED_FACTOR = 0.04, 3
# The standard error of the mean of the middle half is this many interquartile ranges over the root of the count.
_MIDDLE_ERROR = 0.8
# Timings that agree by luck, or through a coarse timer, must not give an interval without width.
_LEAST_SPREAD = 0.002
_LEAST_RUN_SPREAD = 0.01
_FEWEST_ROWS, _MOST_ROWS = 8, 500
_WIDEST = 50.0


class Estimate(NamedTuple):
    ratio: float
    """The subject's time over the base's."""
    interval: tuple[float, float] | None
    """None while there are too few processes for one."""


def pair_of(base: Turns, subject: Turns) -> Pair:
    """Estimate one pair's ratio: compare each turn with its partner, and average the middle half of the results.

    Two turns count over equally many rounds, since the first of a turn finds the caches cold.
    """
    turns = zip(base, subject, strict=False)
    logs = sorted(math.log(sum(new[: len(old)]) / sum(old[: len(new)])) for old, new in turns)
    cut = len(logs) // 4
    middle = logs[cut : len(logs) - cut]
    low, _, high = statistics.quantiles(logs) if len(logs) > 1 else (0, 0, 0)
    return Pair(math.exp(statistics.fmean(middle)), _MIDDLE_ERROR * (high - low) / math.sqrt(len(logs)))


def is_steady(base: Turns, subject: Turns) -> bool:
    """Whether more turns would add little precision, given how much processes differ anyway."""
    return min(len(base), len(subject)) > 1 and pair_of(base, subject).error <= _STEADY


def across_processes(pairs: Sequence[Pair], family: int) -> Estimate:
    """Estimate a benchmark's ratio, with Student's interval on the logarithms of its undisturbed pairs.

    A disturbed pair is recognised by how much its turns disagree and never by its ratio, which favours
    neither side. ALPHA is divided among the `family` benchmarks and among the rounds, so the intervals all
    hold however often they are looked at, and whatever decides that a benchmark gets another round.
    """
    limit = max(_HARMLESS_ERROR, _DISTURBED_FACTOR * statistics.median_low(pair.error for pair in pairs))
    logs = [math.log(pair.ratio) for pair in pairs if pair.error <= limit]
    middle, count = statistics.fmean(logs), len(logs)
    if count < FEWEST_ROUNDS:
        return Estimate(math.exp(middle), None)
    error = max(statistics.stdev(logs), _LEAST_SPREAD) / math.sqrt(count)
    return _around(middle, error * t_quantile(ALPHA * share_of_round(len(pairs)) / family, count - 1))


@functools.cache
def share_of_round(count: int) -> float:
    """Return the share of ALPHA that is spent after this many rounds.

    The shares add up to one. Late rounds get little, since with many ratios the share hardly matters.
    """
    weights = {n: max(n, _USUAL_ROUNDS) ** -2 for n in range(FEWEST_ROUNDS, MOST_ROUNDS + 1)}
    return float(weights[min(count, MOST_ROUNDS)] / sum(weights.values()))


def from_single_runs(rows: Sequence[Pair]) -> list[Estimate]:
    """Estimate each benchmark's ratio from a single run of each side, which gives one pair for each.

    What differs between runs was not measured, so it is guessed from how much the rows scatter.
    """
    logs = [math.log(ratio) for ratio, _ in rows]
    between = max(_scatter(logs), _LEAST_RUN_SPREAD)
    quantile = -statistics.NormalDist().inv_cdf(ALPHA / 2 / max(1, len(rows)))
    return [_around(math.log(ratio), quantile * math.hypot(error, between)) for ratio, error in rows]


def _scatter(logs: Sequence[float]) -> float:
    """Compute rousseeuw and Croux's Qn, a standard deviation that holds up when many rows have really changed."""
    if len(logs) < _FEWEST_ROWS:
        return 0
    some = logs[:: math.ceil(len(logs) / _MOST_ROWS)]
    return 2.22 * statistics.quantiles(abs(one - other) for one, other in itertools.combinations(some, 2))[0]


def _around(log: float, half_width: float) -> Estimate:
    return Estimate(
        math.exp(log),
        (math.exp(log - half_width), math.exp(log + half_width)) if half_width < _WIDEST else None,
    )


@functools.cache
def t_quantile(tails: float, freedom: int) -> float:
    """Compute the value that Student's t exceeds in size with that chance."""
    low, high = 0.0, math.pi / 2
    for _ in range(60):
        angle = (low + high) / 2
        low, high = (angle, high) if 1 - _t_within(angle, freedom) > tails else (low, angle)
    return math.sqrt(freedom) * math.tan(high)


def _t_within(angle: float, freedom: int) -> float:
    """Compute the chance that |t| is below sqrt(freedom) * tan(angle).

    It is a finite series for whole degrees of freedom.
    """
    odd = freedom % 2
    term, total = math.cos(angle) ** odd, 0.0
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    return (angle + math.sin(angle) * total) * 2 / math.pi if odd else math.sin(angle) * total
