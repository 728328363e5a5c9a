"""Reduces a matrix to cells that still cover every pair of axis values."""

import heapq
import itertools
from collections.abc import Mapping, Sequence


def pairs(cell: Mapping[str, str]) -> set[tuple[tuple[str, str], ...]]:
    """Return every pair of axis values in the cell."""
    return set(itertools.combinations(sorted(cell.items()), min(2, len(cell))))


def cover(cells: Sequence[Mapping[str, str]], already: Sequence[Mapping[str, str]] = ()) -> list[int]:
    """Choose few cells that, with those `already` taken, cover every pair, and return their positions.

    Greedy and deterministic. A cell's gain only shrinks, so an outdated gain is a safe priority in the queue.
    """
    offered = [pairs(cell) for cell in cells]
    missing = set().union(*offered).difference(*map(pairs, already))
    queue = [(-len(own), position) for position, own in enumerate(offered)]
    heapq.heapify(queue)
    chosen = []
    while missing:
        stale, position = heapq.heappop(queue)
        gain = len(offered[position] & missing)
        if gain == -stale:
            chosen.append(position)
            missing -= offered[position]
        elif gain:
            heapq.heappush(queue, (-gain, position))
    return sorted(chosen)
