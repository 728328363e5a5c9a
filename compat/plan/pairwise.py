"""Reduces a matrix to cells that still cover every pair of axis values."""

import heapq
import itertools
from collections.abc import Mapping, Sequence


def pairs(cell: Mapping[str, str]) -> set[tuple[tuple[str, str], ...]]:
    return set(itertools.combinations(sorted(cell.items()), min(2, len(cell))))


def cover(cells: Sequence[Mapping[str, str]], already: Sequence[Mapping[str, str]] = ()) -> list[int]:
    """The positions of few cells that, with those `already` taken, hold every pair that any of them holds.

    Greedy and deterministic. A cell's gain only shrinks, so a stale one is a valid place in the queue.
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
