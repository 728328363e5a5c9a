"""Keeps benchmarks and cells apart, among all compat processes that share a cache."""

import contextlib
import secrets
from collections.abc import Callable, Iterator
from pathlib import Path

import filelock

from compat.util.cache_dir import cache_area
from compat.util.threads import stop_if_cancelled

_PATIENCE = 1.0


@contextlib.contextmanager
def among_cells(waiting: Callable[[], None]) -> Iterator[None]:
    """For a cell: beside other cells, and never beside benchmarks. `waiting` is called while it has to wait."""
    mine = filelock.FileLock(cache_area("mutex") / f"cell-{secrets.token_hex(8)}")
    with _door(waiting):
        mine.acquire()
    try:
        yield
    finally:
        mine.release()
        _discard(Path(mine.lock_file))


@contextlib.contextmanager
def alone(waiting: Callable[[], None]) -> Iterator[None]:
    """For benchmarks: the cells under way end first, and no other starts."""
    with _door(waiting):
        for path in list(cache_area("mutex").glob("cell-*")):
            with _held(path, waiting):
                pass
            _discard(path)
        yield


def _door(waiting: Callable[[], None]) -> contextlib.AbstractContextManager[None]:
    return _held(cache_area("mutex") / "quiet", waiting)


@contextlib.contextmanager
def _held(path: Path, waiting: Callable[[], None]) -> Iterator[None]:
    lock = filelock.FileLock(path)
    while not lock.is_locked:
        try:
            lock.acquire(timeout=_PATIENCE, poll_interval=0.01)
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
