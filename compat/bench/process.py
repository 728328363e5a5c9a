"""One side's pytest process, which runs only while it has the turn."""

import contextlib
import dataclasses
import json
import math
import os
import secrets
import signal
import socket
import sys
import time
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from compat.evidence.results import Failure
from compat.processes.command import Finished
from compat.processes.output import append
from compat.runner.events import EventReader, StageResults
from compat.runner.suites import LocatedSuite
from compat.runner.workspace import Workspace
from compat.util.errors import InconclusiveError
from compat.util.threads import cancelled, stop_if_cancelled

Message = dict[str, Any]
_START = (
    "import sys; sys.path[:] = filter(None, sys.path); import _compat_bench; sys.exit(_compat_bench.main())"
)
# The suite's own `args` come later, and win.
_DEFAULTS = (
    *("--benchmark-only", "--benchmark-enable", "--benchmark-quiet"),
    *("--benchmark-max-time=0.025", "--benchmark-min-time=0.0001", "--benchmark-min-rounds=5"),
)
_PLUGINS_OFF = {"pytest-xdist": "--numprocesses=0", "pytest-cov": "--no-cov"}
_POLL = 0.2
_LONGEST_START = 120
_LONGEST_EXIT = 20


@dataclass(frozen=True, kw_only=True)
class VariantEnv:
    """Where one side's processes run."""

    space: Workspace
    suite: LocatedSuite
    log: Path


class ProcessLost(Exception):
    """The process crashed or hung."""

    def __init__(self, process: "BenchProcess") -> None:
        self.process = process


class BenchProcess:
    def __init__(
        self, stand: VariantEnv, *, only: Collection[str] | None, done: Collection[str], seed: int
    ) -> None:
        """It starts at once. `only` and `done` spare it the files that it does not need."""
        self._stand, self._tally = stand, StageResults()
        self._events = EventReader(stand.space.new_path(), self._tally)
        self._received = b""
        self._left = stand.suite.settings.timeout
        self._hung = False
        self._pool = ThreadPoolExecutor(1)
        with socket.create_server(("127.0.0.1", 0)) as server:
            token = secrets.token_hex(16)
            job = {"port": server.getsockname()[1], "token": token, "only": only, "done": list(done)}
            self._running = self._pool.submit(self._run, job, seed)
            self._pid = self._accept(server, token)

    def _run(self, job: Message, seed: int) -> Finished:
        space, suite = self._stand.space, self._stand.suite
        arguments = [
            *(str(suite.root / suite.target), f"--rootdir={suite.root}", "--continue-on-collection-errors"),
            *("-o", f"cache_dir={space.new_path()}", "--color=no", "--maxfail=0", *_DEFAULTS),
            *(flag for plugin, flag in _PLUGINS_OFF.items() if plugin in space.recipe.lock.releases),
            *suite.settings.args,
        ]
        whole = {**job, "events": str(self._events.path), "split": "never", "arguments": arguments}
        (path := space.new_path()).write_text(json.dumps(whole, default=list), encoding="utf-8")
        return space.run(
            [str(space.env.python), "-c", _START, str(path)],
            cwd=suite.root,
            env={"PYTHONHASHSEED": str(seed), **space.recipe.variables, **suite.settings.env},
            log=self._stand.log,
            timeout=math.inf,
        )

    def _accept(self, server: socket.socket, token: str) -> int:
        server.settimeout(_POLL)
        deadline = time.monotonic() + _LONGEST_START
        while not self._running.done() and time.monotonic() < deadline:
            stop_if_cancelled()
            with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
                self._socket = server.accept()[0]
                self._socket.settimeout(_LONGEST_EXIT)
                with self._socket.makefile("rb") as lines:
                    hello = json.loads(lines.readline(1000))
                if hello["token"] == token:
                    self._socket.settimeout(_POLL)
                    self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    return int(hello["pid"])
        stop_if_cancelled()
        cancelled.set()  # which is the only way to end a process that has not told us its id
        raise InconclusiveError(f"A benchmark process did not start. Its log is {self._stand.log}.")

    def renew_timeout(self) -> None:
        self._left = self._stand.suite.settings.timeout

    def tell(self, answer: object) -> None:
        with contextlib.suppress(OSError):  # `hear` finds out
            self._socket.sendall(json.dumps(answer).encode() + b"\n")

    def hear(self) -> Message:
        began = time.monotonic()
        while b"\n" not in self._received:
            self._hung = time.monotonic() - began > self._left
            if self._hung or not self._receive():
                stop_if_cancelled()
                raise ProcessLost(self)
        self._left -= time.monotonic() - began
        line, _, self._received = self._received.partition(b"\n")
        message: Message = json.loads(line)
        return message

    def _receive(self) -> bool:
        """Whether more may come."""
        try:
            chunk = self._socket.recv(2**16)
        except TimeoutError:
            return not self._running.done()
        except OSError:
            return False
        self._received += chunk
        return bool(chunk)

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        """Outside its turn, its threads and workers are stopped too."""
        self._signal("SIGCONT")
        yield
        self._signal("SIGSTOP")

    def _signal(self, name: str) -> None:
        if sys.platform != "win32" and not self._running.done():
            with contextlib.suppress(OSError):
                os.killpg(self._pid, getattr(signal, name))

    def failures(self) -> list[Failure]:
        self._events.poll()
        return self._tally.failures

    def skipped(self) -> dict[str, str]:
        """Just after collecting: the files that skipped themselves, and why."""
        self._events.poll()
        reasons = "; ".join(self._tally.skip_reasons)
        return {name: reasons for name, (outcome, _) in self._tally.tests.items() if outcome == "skipped"}

    def finish(self) -> list[Failure]:
        """Let pytest end, which tears down what is left. Returns what went wrong as it did."""
        known = len(self.failures())
        self._signal("SIGCONT")
        self.tell([False, None])
        deadline = time.monotonic() + _LONGEST_EXIT
        while not (self._events.finished or self._running.done()) and time.monotonic() < deadline:
            wait([self._running], 0.02)
            self._events.poll()
        if self._events.finished:
            self._events.settle(self.end(), "", alone=False)
        return self._tally.failures[known:]

    def post_mortem(self) -> Failure:
        """Why it was lost."""
        known = len(self.failures())
        if self._hung:
            self._signal("SIGURG")  # which dumps its stacks
        wait([self._running], 0.3 if self._hung else _LONGEST_EXIT)
        finished, stacks = self.end(), self._stand.space.stacks()
        if self._hung:
            append(self._stand.log, stacks)
            finished = dataclasses.replace(finished, stopped="timeout")
        self._events.settle(finished, stacks)
        unexplained = Failure(type="Crash", message=f"The process {finished.ending}: {finished.gist()}")
        return next(iter(self._tally.failures[known:]), unexplained)

    def end(self) -> Finished:
        self._signal("SIGKILL")
        if sys.platform == "win32" and not self._running.done():
            with contextlib.suppress(OSError):
                os.kill(self._pid, signal.SIGTERM)
        self._socket.close()
        self._pool.shutdown()
        return self._running.result()
