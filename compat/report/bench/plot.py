"""Places ratios on the interval plot: a logarithmic axis, with no change in the middle."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from compat.judge.benchmark_statistics import Estimate

_LIMITS = (1.1, 1.25, 1.5, 2, 4, 10, 100)


@dataclass(frozen=True)
class Axis:
    limit: float
    """The ratio at the right edge."""

    @classmethod
    def around(cls, estimates: Iterable[Estimate], min_effect: float) -> Self:
        """Make an axis that is wide enough for every ratio. An interval may run off the edge."""
        widest = max([1 + 3 * min_effect, *(1.05 * max(one.ratio, 1 / one.ratio) for one in estimates)])
        return cls(next((limit for limit in _LIMITS if limit >= widest), widest))

    def at(self, ratio: float) -> float:
        """Return the ratio's position, in percent of the width."""
        return round(min(100, max(0, 50 + 50 * math.log(ratio) / math.log(self.limit))), 2)

    def span(self, interval: tuple[float, float] | None) -> tuple[float, float]:
        """Return the interval's start and width, in percent."""
        start, end = map(self.at, interval) if interval else (0, 100)
        return start, round(end - start, 2)
