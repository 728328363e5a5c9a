"""Threads that Ctrl-C can stop."""

import threading
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Generic, TypeVar

from compat.util.errors import Cancelled

T = TypeVar("T")
R = TypeVar("R")

cancelled = threading.Event()
"""Set once the main thread is interrupted. Work in other threads watches it."""
attached = threading.Event()
"""Set while a child process has the terminal. Ctrl-C is then for the child."""


def stop_if_cancelled() -> None:
    if cancelled.is_set():
        raise Cancelled("Interrupted.")


def thread_map(function: Callable[[T], R], items: Iterable[T], workers: int) -> list[R]:
    """Call the function on each item in a thread pool.

    Calls start, and results come, in the order of the items.

    An interrupt sets `cancelled`, waits for the calls under way, and raises `Cancelled`.
    """

    def call(item: T) -> R:
        stop_if_cancelled()
        return function(item)

    with ThreadPoolExecutor(max(1, workers)) as pool:
        try:
            futures = [pool.submit(call, item) for item in items]
            for future in futures:
                while not wait([future], timeout=0.5).done:  # Windows cannot interrupt an endless wait
                    pass
        except KeyboardInterrupt:
            cancelled.set()
    stop_if_cancelled()
    return [future.result() for future in futures]


class Memo(Generic[R]):
    """Computes the value of each key once. A thread that asks for it meanwhile waits."""

    def __init__(self) -> None:
        self._values: dict[Hashable, R] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._values

    def get(self, key: Hashable, compute: Callable[[], R]) -> R:
        if key not in self._values:
            with self._locks.setdefault(key, threading.Lock()):
                if key not in self._values:
                    self._values[key] = compute()
        return self._values[key]
