"""Lists of releases and Pythons, in words."""

import itertools
from collections.abc import Collection, Iterable

from packaging.version import Version


def spans(chosen: Collection[Version], among: Iterable[Version]) -> str:
    """Such as `2.1.0 to 2.9.1, 2.13.0`. A span covers neighbours in `among` that are all chosen."""
    words = []
    for inside, group in itertools.groupby(sorted({*among, *chosen}), key=chosen.__contains__):
        if inside:
            run = list(map(str, group))
            words += run if len(run) < 3 else [f"{run[0]} to {run[-1]}"]
    return ", ".join(words)


def listed(items: Iterable[object], most: int = 6) -> str:
    """Such as `a, b and c`, or `a, b and 7 more`."""
    words = list(map(str, items))
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
