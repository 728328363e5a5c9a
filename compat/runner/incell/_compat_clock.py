"""Steadies timings on Linux: chooses the core, and leaves out the time that other programs took."""

from __future__ import annotations

import contextlib
import glob
import os
import sys
import time
from typing import NamedTuple

_MOST_OTHER_SHARE = 0.1
_now = time.perf_counter


class Counters(NamedTuple):
    """A reading of this thread's counters, which are zero where the system does not report them."""

    queued: float
    """The seconds for which it could have run, but another had the core."""
    waits: int
    """How often it slept, or waited for something."""
    cpu: float
    clock: float

    def since(self, before: Counters) -> float:
        """Return the seconds since an earlier reading, less those that other programs took."""
        cpu = self.cpu - before.cpu
        if cpu and self.waits == before.waits:
            return cpu
        return max(cpu, self.clock - before.clock - (self.queued - before.queued))


if sys.platform == "linux":
    import resource

    def reading() -> Counters:
        waits = resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
        return Counters(_queued(), waits, time.thread_time(), _now())

    def _queued() -> float:
        with contextlib.suppress(OSError, ValueError, IndexError), open(
            "/proc/thread-self/schedstat", "rb"
        ) as file:
            return int(file.read().split()[1]) / 1e9
        return 0.0

    def core() -> int | None:
        with contextlib.suppress(OSError, ValueError, IndexError), open(
            "/proc/thread-self/stat", "rb"
        ) as file:
            return int(file.read().rpartition(b")")[2].split()[36])
        return None

    def move_to(core: int | None) -> None:
        """Move this thread to the core, without pinning it or the threads that it starts."""
        with contextlib.suppress(OSError):
            allowed = os.sched_getaffinity(0)
            if core is not None and core in allowed:
                os.sched_setaffinity(0, {core})
                os.sched_setaffinity(0, allowed)

    def _other_cpu_seconds() -> float | None:
        """Sum the CPU seconds of every other thread and child process. Returns None if they are hidden."""
        ended = resource.getrusage(resource.RUSAGE_CHILDREN)
        try:
            children = sum(map(_tree_seconds, _children("self")))
        except (OSError, ValueError, IndexError):
            return None
        return time.process_time() - time.thread_time() + ended.ru_utime + ended.ru_stime + children

else:

    def reading() -> Counters:
        return Counters(0.0, 0, 0.0, _now())

    def core() -> int | None:
        return None

    def move_to(core: int | None) -> None:
        pass

    def _other_cpu_seconds() -> float | None:
        return None


def _words(process: str, name: str) -> list[list[str]]:
    """Read a file of /proc for each thread of the process, split into words."""
    found = []
    for thread in glob.glob(f"/proc/{process}/task/*"):
        with open(f"{thread}/{name}", encoding="ascii") as file:
            found.append(file.read().split())
    if not found:
        raise FileNotFoundError(process)
    return found


def _children(process: str) -> list[str]:
    return [child for children in _words(process, "children") for child in children]


def _tree_seconds(process: str) -> float:
    own = sum(int(words[0]) for words in _words(process, "schedstat")) / 1e9
    return own + sum(map(_tree_seconds, _children(process)))


class Watch:
    """Measures how much other threads and child processes work during one benchmark's timed rounds."""

    def __init__(self) -> None:
        self._other_cpu_seconds, self._seconds = _other_cpu_seconds(), 0.0

    def add(self, seconds: float) -> None:
        self._seconds += seconds

    def is_single_threaded(self) -> bool:
        """Say whether no other thread or child did a share of the work.

        If one did, this thread's waits for a core may have been waits for it, and cannot be left out.
        """
        others = _other_cpu_seconds()
        if others is None or self._other_cpu_seconds is None:
            return False
        return abs(others - self._other_cpu_seconds) < _MOST_OTHER_SHARE * self._seconds
