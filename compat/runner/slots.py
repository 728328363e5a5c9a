"""Shares the cores among cells, and lends the idle ones to long suites and the static check."""

import contextlib
import threading
from collections.abc import Iterator

from compat.util.threads import stop_if_cancelled


class Slots:
    """Counts the processes that may run at once, and how many of them no cell needs."""

    def __init__(self, count: int, cells: int = 1) -> None:
        self.count = count
        self._unfinished = cells
        self._lent = 0
        self._lock = threading.Condition()

    @contextlib.contextmanager
    def cell(self) -> Iterator[None]:
        """Wrap the run of one cell, whose slot is free afterwards."""
        try:
            yield
        finally:
            with self._lock:
                self._unfinished -= 1
                self._lock.notify_all()

    def end_cells(self) -> None:
        """Free the slots of any cells that never started."""
        with self._lock:
            self._unfinished = 0
            self._lock.notify_all()

    @contextlib.contextmanager
    def idle_slot(self) -> Iterator[None]:
        """Wait for a slot that no cell needs, and hold it."""
        with self._lock:
            self._lock.wait_for(self.borrow)
        try:
            stop_if_cancelled()
            yield
        finally:
            self.give_back()

    def borrow(self) -> bool:
        """Take a slot that no cell has or is waiting for."""
        with self._lock:
            free = self._unfinished + self._lent < self.count
            if free:
                self._lent += 1
            return free

    def give_back(self) -> None:
        with self._lock:
            self._lent -= 1
            self._lock.notify_all()
