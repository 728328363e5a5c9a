"""Keeps environments that were left untouched, so that the next one needs links only for what differs."""

import contextlib
import threading
from collections.abc import Sequence

from compat.environments.interpreters import Interpreter
from compat.environments.virtualenv import Environment
from compat.model.files import File


class EnvironmentPool:
    """Safe to share between threads. There are never more of them than were in use at once."""

    def __init__(self) -> None:
        self._waiting: list[tuple[Environment, contextlib.ExitStack]] = []
        self._lock = threading.Lock()

    def put(self, env: Environment, removal: contextlib.ExitStack) -> None:
        with self._lock:
            self._waiting.append((env, removal))

    def take(
        self, interpreter: Interpreter, files: Sequence[File], owned: contextlib.ExitStack
    ) -> Environment | None:
        """One that holds nothing but some of those files. Closing `owned` removes it."""
        with self._lock:
            if not self._waiting:
                return None
            self._waiting.sort(key=lambda spare: spare[0].interpreter == interpreter)
            env, removal = self._waiting.pop()
        with removal, contextlib.suppress(OSError):
            if env.interpreter == interpreter:
                env.reduce_to(files)
                owned.enter_context(removal.pop_all())
                return env
        return None

    def close(self) -> None:
        while self._waiting:
            self._waiting.pop()[1].close()
