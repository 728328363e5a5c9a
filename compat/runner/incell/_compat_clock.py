"""What Linux can do for steadier timings: choose the core, and leave out the time that other programs took."""

from __future__ import annotations

import contextlib
import glob
import os
import sys
import time
from typing import NamedTuple

_MOST_HELP = 0.1
_now = time.perf_counter


class Counters(NamedTuple):
    """Counters of this thread, which are zero where the system does not tell."""

    queued: float
    """The seconds for which it could have run, but another had the core."""
    waits: int
    """How often it slept, or waited for something."""
    cpu: float
    clock: float

    def since(self, before: Counters) -> float:
        """The seconds that passed, less those that other programs took."""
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
        """The thread is free to leave again, and so are those that it starts."""
        with contextlib.suppress(OSError):
            allowed = os.sched_getaffinity(0)
            if core is not None and core in allowed:
                os.sched_setaffinity(0, {core})
                os.sched_setaffinity(0, allowed)

    def _helpers() -> float | None:
        """The CPU seconds of every other thread and child process, or None if they cannot be seen."""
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

    def _helpers() -> float | None:
        return None


def _words(process: str, name: str) -> list[list[str]]:
    """What that file says for each thread of the process."""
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
    """Watches the timed rounds of one benchmark."""

    def __init__(self) -> None:
        self._helpers, self._seconds = _helpers(), 0.0

    def add(self, seconds: float) -> None:
        self._seconds += seconds

    def is_alone(self) -> bool:
        """Whether no other thread or child did a share of the work. If one did, it may be what we queued behind."""
        helpers = _helpers()
        if helpers is None or self._helpers is None:
            return False
        return abs(helpers - self._helpers) < _MOST_HELP * self._seconds
