"""Bisects a sequence in which some positions cannot be tested."""

from collections.abc import Callable


def narrow(count: int, fails: Callable[[int], bool | None], *, first: int | None = None) -> tuple[int, int]:
    """Find a passing and a later failing position, with only untestable ones between them.

    Position 0 is known to pass and the last one to fail. `fails` gives None for one that cannot be tested.
    """
    passing, failing = 0, count - 1
    untestable: set[int] = set()
    while left := [position for position in range(passing + 1, failing) if position not in untestable]:
        position = first if first in left else left[len(left) // 2]
        assert position is not None
        outcome = fails(position)
        if outcome is None:
            untestable.add(position)
        elif outcome:
            failing = position
        else:
            passing = position
    return passing, failing
