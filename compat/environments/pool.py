"""Keeps unmodified environments for reuse, so that the next cell only has to link the packages that differ."""

import contextlib
import threading
from collections.abc import Sequence

from compat.environments.interpreters import Interpreter
from compat.environments.virtualenv import Environment
from compat.model.files import File


class EnvironmentPool:
    """Holds idle environments, never more than were in use at once. Safe to share between threads."""

    def __init__(self) -> None:
        self._idle: list[tuple[Environment, contextlib.ExitStack]] = []
        self._lock = threading.Lock()

    def put(self, env: Environment, removal: contextlib.ExitStack) -> None:
        """Add an idle environment. Closing `removal` deletes it."""
        with self._lock:
            self._idle.append((env, removal))

    def take(
        self, interpreter: Interpreter, files: Sequence[File], owned: contextlib.ExitStack
    ) -> Environment | None:
        """Take an idle environment, stripped of all but some of `files`.

        Returns None if none fits. Closing `owned` deletes it.
        """
        with self._lock:
            if not self._idle:
                return None
            self._idle.sort(key=lambda idle: idle[0].interpreter == interpreter)
            env, removal = self._idle.pop()
        with removal, contextlib.suppress(OSError):
            if env.interpreter == interpreter:
                env.reduce_to(files)
                owned.enter_context(removal.pop_all())
                return env
        return None

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[1].close()
