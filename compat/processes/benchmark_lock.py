"""Keeps benchmarks and cells from running at the same time, across all compat processes that share a cache."""

import contextlib
import secrets
from collections.abc import Callable, Iterator
from pathlib import Path

import filelock

from compat.util.cache_dir import cache_area
from compat.util.threads import stop_if_cancelled

_POLL_SECONDS = 1.0


@contextlib.contextmanager
def shared(waiting: Callable[[], None]) -> Iterator[None]:
    """Take the shared lock for a cell, which may run beside other cells and never beside benchmarks.

    `waiting` is called while it has to wait.
    """
    mine = filelock.FileLock(cache_area("mutex") / f"cell-{secrets.token_hex(8)}")
    with _entry_lock(waiting):
        mine.acquire()
    try:
        yield
    finally:
        mine.release()
        _discard(Path(mine.lock_file))


@contextlib.contextmanager
def exclusive(waiting: Callable[[], None]) -> Iterator[None]:
    """Take the exclusive lock for benchmarks: wait for the running cells to end, and let no other start."""
    with _entry_lock(waiting):
        for path in list(cache_area("mutex").glob(f"cell-{'[0-9a-f]' * 16}")):
            with _held(path, waiting):
                pass
            _discard(path)
        yield


def _entry_lock(waiting: Callable[[], None]) -> contextlib.AbstractContextManager[None]:
    return _held(cache_area("mutex") / "quiet", waiting)


@contextlib.contextmanager
def _held(path: Path, waiting: Callable[[], None]) -> Iterator[None]:
    lock = filelock.FileLock(path)
    while not lock.is_locked:
        try:
            lock.acquire(timeout=_POLL_SECONDS, poll_interval=0.01)
        except filelock.Timeout:
            stop_if_cancelled()
            waiting()
    try:
        yield
    finally:
        lock.release()


def _discard(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()
