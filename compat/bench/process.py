"""Controls one side's pytest process, which runs only during its turns."""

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
from compat.runner.events import EventReader
from compat.runner.pytest_suite import base_arguments
from compat.runner.stage_results import StageResults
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
    """The workspace, suite and log of one side's processes."""

    workspace: Workspace
    suite: LocatedSuite
    log: Path


class ProcessLost(Exception):
    """Raised when a benchmark process crashes or hangs."""

    def __init__(self, process: "BenchProcess") -> None:
        self.process = process


class BenchProcess:
    """A pytest-benchmark process that compat drives over a loopback socket."""

    def __init__(
        self, variant_env: VariantEnv, *, only: Collection[str] | None, done: Collection[str], seed: int
    ) -> None:
        """Start the process. `only` and `done` let it skip collecting the files that it does not need."""
        self._variant_env, self._results = variant_env, StageResults()
        self._events = EventReader(variant_env.workspace.new_path(), self._results)
        self._received = b""
        self._left = variant_env.suite.settings.timeout
        self._hung = False
        self._pool = ThreadPoolExecutor(1)
        with socket.create_server(("127.0.0.1", 0)) as server:
            token = secrets.token_hex(16)
            job = {"port": server.getsockname()[1], "token": token, "only": only, "done": list(done)}
            self._running = self._pool.submit(self._run, job, seed)
            self._pid = self._accept(server, token)

    def _run(self, job: Message, seed: int) -> Finished:
        workspace, suite = self._variant_env.workspace, self._variant_env.suite
        arguments = [
            *base_arguments(suite, workspace),
            *("--maxfail=0", *_DEFAULTS),
            *(flag for plugin, flag in _PLUGINS_OFF.items() if plugin in workspace.env_spec.lock.releases),
            *suite.settings.args,
        ]
        whole = {**job, "events": str(self._events.path), "split": "never", "arguments": arguments}
        (path := workspace.new_path()).write_text(json.dumps(whole, default=list), encoding="utf-8")
        return workspace.run(
            [str(workspace.env.python), "-c", _START, str(path)],
            cwd=suite.root,
            env={"PYTHONHASHSEED": str(seed), **workspace.env_spec.variables, **suite.settings.env},
            log=self._variant_env.log,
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
        raise InconclusiveError(f"A benchmark process did not start. Its log is {self._variant_env.log}.")

    def renew_timeout(self) -> None:
        self._left = self._variant_env.suite.settings.timeout

    def send(self, answer: object) -> None:
        """Answer the process's last message."""
        with contextlib.suppress(OSError):  # `receive` reports the lost connection
            self._socket.sendall(json.dumps(answer).encode() + b"\n")

    def receive(self) -> Message:
        """Wait for the process's next message. Raises `ProcessLost` if it exits or runs out of time."""
        began = time.monotonic()
        while b"\n" not in self._received:
            self._hung = time.monotonic() - began > self._left
            if self._hung or not self._read_chunk():
                stop_if_cancelled()
                raise ProcessLost(self)
        self._left -= time.monotonic() - began
        line, _, self._received = self._received.partition(b"\n")
        message: Message = json.loads(line)
        return message

    def _read_chunk(self) -> bool:
        """Read from the socket, and say whether more may come."""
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
        """Let the process run for a `with` block. Outside it, its threads and workers are stopped too."""
        self._signal("SIGCONT")
        yield
        self._signal("SIGSTOP")

    def _signal(self, name: str) -> None:
        if sys.platform != "win32" and not self._running.done():
            with contextlib.suppress(OSError):
                os.killpg(self._pid, getattr(signal, name))

    def failures(self) -> list[Failure]:
        self._events.poll()
        return self._results.failures

    def skipped(self) -> dict[str, str]:
        """Return the files that skipped themselves, with the reasons. Call it just after collection."""
        self._events.poll()
        reasons = "; ".join(self._results.skip_reasons)
        return {name: reasons for name, (outcome, _) in self._results.tests.items() if outcome == "skipped"}

    def finish(self) -> list[Failure]:
        """Let pytest exit, which tears down the remaining fixtures, and return the failures of that teardown."""
        known = len(self.failures())
        self._signal("SIGCONT")
        self.send([False, None])
        deadline = time.monotonic() + _LONGEST_EXIT
        while not (self._events.finished or self._running.done()) and time.monotonic() < deadline:
            wait([self._running], 0.02)
            self._events.poll()
        if self._events.finished:
            self._events.record_exit(self.end(), "", last=False)
        return self._results.failures[known:]

    def diagnose(self) -> Failure:
        """End a process that crashed or hung, and return the failure that explains it."""
        known = len(self.failures())
        if self._hung:
            self._signal("SIGURG")  # which dumps its stacks
        wait([self._running], 0.3 if self._hung else _LONGEST_EXIT)
        finished, stacks = self.end(), self._variant_env.workspace.stacks()
        if self._hung:
            append(self._variant_env.log, stacks)
            finished = dataclasses.replace(finished, stopped="timeout")
        self._events.record_exit(finished, stacks)
        unexplained = Failure(type="Crash", message=f"The process {finished.ending}: {finished.error_line()}")
        return next(iter(self._results.failures[known:]), unexplained)

    def end(self) -> Finished:
        """Kill the process if it still runs, and return how it ended."""
        self._signal("SIGKILL")
        if sys.platform == "win32" and not self._running.done():
            with contextlib.suppress(OSError):
                os.kill(self._pid, signal.SIGTERM)
        self._socket.close()
        self._pool.shutdown()
        return self._running.result()
