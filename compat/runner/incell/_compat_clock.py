"""What Linux can do for steadier timings: choose the core, and tell when CPU time is the true duration."""

from __future__ import annotations

import contextlib
import glob
import os
import sys
import time

_MOST_HELP = 0.1
_MOST_WAITING_ROUNDS = 0.1

if sys.platform == "linux":
    import resource

    def reading() -> tuple[float, int]:
        """This thread's CPU seconds, and how often it has waited for something of its own accord."""
        return time.thread_time(), resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw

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

    def reading() -> tuple[float, int]:
        return 0.0, 0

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
        self._helpers = _helpers()
        self._rounds = self._waiting_rounds = 0
        self._seconds = 0.0

    def add(self, seconds: float, waits: int) -> None:
        self._rounds += 1
        self._waiting_rounds += waits > 0
        self._seconds += seconds

    def never_waits(self) -> bool:
        """A quick guess at `was_alone`."""
        return self._helpers is not None and self._waiting_rounds <= _MOST_WAITING_ROUNDS * self._rounds

    def was_alone(self) -> bool:
        helpers = _helpers()
        if helpers is None or self._helpers is None:
            return False
        return self.never_waits() and abs(helpers - self._helpers) < _MOST_HELP * self._seconds
