"""Runs functions of a wheel in worker processes, once there is enough work to be worth starting them."""

import functools
import pickle
import threading
import time
from collections import Counter
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar

from compat.index.archive import BadWheel, Wheel, open_wheel
from compat.index.client import Index
from compat.model.files import File
from compat.processes import capacity
from compat.processes.workers import WorkerDied, WorkerPool
from compat.util.errors import IndexFailure
from compat.util.redaction import redact

P = ParamSpec("P")
T = TypeVar("T")

SECONDS_BEFORE_WORKERS = 1.0
"""The processor time that tasks take in compat's own process first. A worker takes half of that to start."""

_WORKER_MEMORY = 500 * 2**20
_KEPT_MEMORY = 350 * 2**20
_TASKS_EACH = 8  # so that some compute while others download
_FEWEST_TASKS = 8
_OPEN_WHEELS = 12  # a listed torch wheel holds 4 MB


class WheelTasks:
    """Calls functions that read one wheel, and keep nothing but entries in the cache. Safe to share between threads."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._size = capacity.workers(_WORKER_MEMORY)
        self.width = max(_FEWEST_TASKS, self._size * _TASKS_EACH)
        """How many tasks run at once."""
        self.open: Callable[[File], Wheel] = functools.lru_cache(_OPEN_WHEELS)(
            functools.partial(open_wheel, index)
        )
        """Opens a wheel in this process. The most recent ones stay listed, so do not hold on to many."""
        self._running = threading.Semaphore(self.width)
        self._pool = WorkerPool(self._size, _KEPT_MEMORY, _TASKS_EACH)
        self._seconds = 0.0

    def run(
        self, function: Callable[Concatenate[Wheel, P], T], wheel: Wheel, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Call a module's function on the wheel, and wait for the result. Raises what reading a wheel raises."""
        call = functools.partial(_call, function, args, kwargs)
        with self._running:
            if self._size > 1 and self._seconds >= SECONDS_BEFORE_WORKERS:
                result: T = self._in_worker(call, wheel)
                return result
            started = time.thread_time()
            try:
                return function(wheel, *args, **kwargs)
            finally:
                self._seconds += time.thread_time() - started

    def expect(self, seconds: float) -> None:
        """Say that tasks of about this much processor time are coming, so that they need not start in this process."""
        if seconds >= SECONDS_BEFORE_WORKERS:
            self._seconds += seconds

    def close(self) -> None:
        self._pool.close()

    def _in_worker(self, call: Callable[[Wheel], Any], wheel: Wheel) -> Any:
        request = (_task, self._settings, wheel.file, wheel.key, call)
        for tries_left in (2, 1, 0):  # another task may end its worker, and the next may be ending too
            try:
                result, downloaded = self._pool.call(*request)
                break
            except WorkerDied as death:
                if not tries_left:
                    raise BadWheel(f"{wheel.file.filename} was not read: {death}.") from None
        for project, count in downloaded.items():
            self._index.count_bytes(project, count)
        if isinstance(result, IndexFailure | BadWheel):
            raise type(result)(redact(str(result)))  # only this process knows every secret
        return result

    @functools.cached_property
    def _settings(self) -> bytes:
        return pickle.dumps(self._index.settings)


def _call(function: Callable[..., T], args: tuple[object, ...], kwargs: dict[str, object], wheel: Wheel) -> T:
    return function(wheel, *args, **kwargs)


def _task(
    settings: bytes, file: File, key: str, call: Callable[[Wheel], object]
) -> tuple[object, Counter[str]]:
    """Run a task in a worker. Returns its result or its failure, and what the worker has downloaded."""
    try:
        result = call(_wheel(settings, file, key))
    except IndexFailure as failure:
        result = IndexFailure(str(failure))
    except BadWheel as failure:
        result = failure
    return result, _index(settings).take_downloaded()


@functools.cache
def _index(settings: bytes) -> Index:
    return Index(pickle.loads(settings))


@functools.lru_cache(_TASKS_EACH // 2)
def _wheel(settings: bytes, file: File, key: str) -> Wheel:
    if not file.sha256 and not file.path:
        _index(settings).unhashed[file.url] = key
    return open_wheel(_index(settings), file)
