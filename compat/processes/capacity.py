"""Measures how much work this machine can do at once."""

import contextlib
import math
import os
import sys
from pathlib import Path

GIGABYTE = 2**30


def cores() -> int:
    """Count the cores that we may use, respecting a container's quota."""
    count = os.cpu_count() or 1
    if sys.platform == "linux":
        count = len(os.sched_getaffinity(0))
        with contextlib.suppress(OSError, ValueError):
            quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text(encoding="ascii").split())
            count = min(count, math.ceil(quota / period))
    return count


def workers(memory_each: int) -> int:
    """Choose a number of workers: one for each core, or fewer where memory would run out."""
    import psutil

    memory = psutil.virtual_memory().available
    with contextlib.suppress(OSError, ValueError):
        memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text(encoding="ascii")))
    return max(1, min(cores(), memory // memory_each))
