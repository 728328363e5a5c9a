"""A pool of Python processes, each of which runs several calls at once, so that one computes while another downloads.

A worker ends when its input closes, which it also does when compat is killed.
"""

import contextlib
import itertools
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from compat.util.errors import InconclusiveError
from compat.util.threads import stop_if_cancelled

T = TypeVar("T")

# With a heap for each thread, glibc would keep each one's peak.
_ONE_HEAP = {"MALLOC_ARENA_MAX": "1"}


class WorkerDied(InconclusiveError):
    """A worker ended before it had answered."""


class WorkerPool:
    """Starts up to `size` workers, as they are needed. Safe to share between threads.

    Python keeps much of the memory that it once needed, so a worker that holds over `memory` bytes takes no more
    calls, and is replaced once it has ended. Each runs up to `calls` calls at once.
    """

    def __init__(self, size: int, memory: int, calls: int) -> None:
        self._size, self._memory, self._calls = size, memory, calls
        self._workers: list[_Worker] = []
        self._lock = threading.Condition()

    def call(self, function: Callable[..., T], *arguments: object) -> T:
        """Call a module's function in the least busy worker, and wait for it. Raises `WorkerDied`."""
        request = pickle.dumps((function, arguments))
        with self._lock:
            while not (worker := self._with_room()):
                self._lock.wait(0.1)
            number, reply = worker.expect()
        worker.send(number, request)
        while not wait([reply], timeout=0.1).done:
            stop_if_cancelled()
        with self._lock:
            if worker.is_spent and not worker.waiting:
                worker.end()
            self._lock.notify_all()
        is_result, value = pickle.loads(reply.result())
        if not is_result:
            raise RuntimeError(f"A worker failed:\n{value}")
        result: T = value
        return result

    def _with_room(self) -> "_Worker | None":
        stop_if_cancelled()
        self._workers = [worker for worker in self._workers if worker.is_alive]
        usable = [one for one in self._workers if not one.is_spent and len(one.waiting) < self._calls]
        if len(self._workers) < self._size and all(worker.waiting for worker in usable):
            usable.append(_Worker(self._memory))
            self._workers.append(usable[-1])
        return min(usable, key=lambda one: len(one.waiting), default=None)

    def close(self) -> None:
        with self._lock:
            workers, self._workers = self._workers, []
        for worker in workers:
            worker.end()


class _Worker:
    """One process, and the calls that it has yet to answer."""

    def __init__(self, memory: int) -> None:
        self._memory = memory
        self.is_spent = False
        self.waiting: dict[int, Future[bytes]] = {}
        self.is_alive = True
        self._numbers = itertools.count()
        self._sending, self._changing = threading.Lock(), threading.Lock()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "compat.processes.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)), **_ONE_HEAP},
        )
        self._receiver = threading.Thread(target=self._receive, daemon=True)
        self._receiver.start()

    def expect(self) -> tuple[int, Future[bytes]]:
        with self._changing:
            number, reply = next(self._numbers), Future[bytes]()
            if self.is_alive:
                self.waiting[number] = reply
            else:
                reply.set_exception(self._death())
        return number, reply

    def send(self, number: int, request: bytes) -> None:
        assert self._process.stdin
        with self._sending, contextlib.suppress(OSError, ValueError):  # the receiver reports its end
            pickle.dump((number, request), self._process.stdin)
            self._process.stdin.flush()

    def end(self) -> None:
        self._process.kill()
        self._receiver.join()

    def _receive(self) -> None:
        assert self._process.stdin and self._process.stdout
        with contextlib.suppress(EOFError, OSError, pickle.UnpicklingError):
            while True:
                number, reply, memory = pickle.load(self._process.stdout)
                self.is_spent |= memory > self._memory
                self.waiting.pop(number).set_result(reply)
        self._process.kill()
        self._process.wait()
        for pipe in (self._process.stdin, self._process.stdout):
            with contextlib.suppress(OSError):
                pipe.close()
        with self._changing:
            self.is_alive = False
            for reply in self.waiting.values():
                reply.set_exception(self._death())

    def _death(self) -> WorkerDied:
        return WorkerDied(
            f"a worker process ended with status {self._process.returncode}, perhaps for want of memory"
        )
