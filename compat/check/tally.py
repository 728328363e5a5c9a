"""Counts the work that the families have yet to do, for one line of progress."""

import threading
from collections import Counter
from collections.abc import Callable, Collection
from typing import TypeVar

from compat.util.threads import thread_map

T = TypeVar("T")
R = TypeVar("R")


class Tally:
    """Counts items by kind. Safe to share between threads."""

    def __init__(self, progress: Callable[[str], None]) -> None:
        self._progress = progress
        self._done: Counter[str] = Counter()
        self._total: Counter[str] = Counter()
        self._lock = threading.Lock()

    def map(self, kind: str, function: Callable[[T], R], items: Collection[T], threads: int) -> list[R]:
        """Call the function on each item, as `thread_map` does. `kind` names the items, in the plural."""

        def call(item: T) -> R:
            result = function(item)
            self._add(self._done, kind, 1)
            return result

        self._add(self._total, kind, len(items))
        return thread_map(call, items, threads)

    def _add(self, counts: Counter[str], kind: str, number: int) -> None:
        with self._lock:
            counts[kind] += number
            if left := [
                f"{count} of {self._total[name]} {name}" for name, count in (self._total - self._done).items()
            ]:
                self._progress(f"left: {', '.join(left)}")
