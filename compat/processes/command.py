"""Runs a command, and ends every process that it started."""

import contextlib
import errno
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from compat.processes import session, variables
from compat.processes.output import Output, append
from compat.processes.trees import OWN_GROUP, end_group, end_tree
from compat.util.threads import attached, cancelled, stop_if_cancelled

Command = Sequence[str | Path]
DISK_FULL = "No space left on device"
_FIRST_WINDOWS_CRASH, _LAST_WINDOWS_CRASH = 0xC0000000, 0xEFFFFFFF  # beyond that is `exit(-1)`
_WINDOWS_CRASHES = {
    0xC0000005: "an access violation",
    0xC0000017: "no memory left",
    0xC000001D: "an illegal instruction",
    0xC0000094: "a division by zero",
    0xC00000FD: "a stack overflow",
    0xC0000135: "a missing DLL",
    0xC0000139: "a function missing from a DLL",
    0xC0000374: "a corrupted heap",
    0xC0000409: "an abort or a buffer overrun",
    0xE06D7363: "an uncaught C++ exception",
}
_CMD_SYNTAX = re.compile(r'[&|<>^%"\n]')
# Into a pipe, Python on Windows would write the system's code page. `_compat_site` knows this value.
_UTF8_OUTPUT = {"PYTHONIOENCODING": "utf-8:surrogateescape"} if sys.platform == "win32" else {}


@dataclass(frozen=True, kw_only=True)
class Finished:
    """The exit status and output of a command."""

    status: int
    output: str
    """The end of stdout and stderr together, redacted."""
    stopped: Literal["timeout", "interrupt"] | None = None

    @property
    def ok(self) -> bool:
        return self.status == 0 and not self.stopped

    @property
    def ending(self) -> str:
        """How it ended, as a phrase to follow "the process", such as `timed out`."""
        if self.stopped:
            return "timed out" if self.stopped == "timeout" else "was interrupted"
        if _FIRST_WINDOWS_CRASH <= self.status <= _LAST_WINDOWS_CRASH:
            return f"crashed with {_WINDOWS_CRASHES.get(self.status, 'an exception')} (0x{self.status:X})"
        if self.status >= 0:
            return f"exited with status {self.status}"
        name = next(
            (known.name for known in signal.Signals if known == -self.status), f"signal {-self.status}"
        )
        hint = " (out of memory?)" if name == "SIGKILL" else ""
        return f"was killed by {name}{hint}"

    def last_lines(self, count: int = 15) -> str:
        return "\n".join(line[:500] for line in self.output.strip().splitlines()[-count:])

    def error_line(self) -> str:
        """Pick the line that most likely says what went wrong: a compiler's first error, or the last exception."""
        lines = re.sub(r"\x1b\[[0-9;]*[mK]", "", self.last_lines(2000)).splitlines()
        compiler = [line for line in lines if re.search(r":\d+(:\d+)?: (fatal )?error\b|: error C\d+", line)]
        raised = [line for line in lines if re.match(r"[\w.]*(Error|Exception)\b|error:", line)]
        return (compiler[:1] or raised[-1:] or lines[-1:] or ["it printed nothing"])[0].strip()


def resolve_program(words: Sequence[str], env: Mapping[str, str], cwd: Path) -> list[str]:
    """Look the command's program up from `cwd`, on the PATH in `env`. Raises OSError.

    Windows would go by compat's own folder and PATH.
    """
    folders = os.pathsep.join(str(cwd.absolute() / folder) for folder in os.get_exec_path(env))
    is_path = Path(words[0]).name != words[0]
    if not (program := str(cwd.absolute() / words[0]) if is_path else shutil.which(words[0], path=folders)):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), words[0])
    if os.name == "nt" and program.lower().endswith((".bat", ".cmd")):
        for word in filter(_CMD_SYNTAX.search, words[1:]):
            raise OSError(errno.EINVAL, f"cmd runs a batch file, and would take {word!r} for its own syntax")
    return [program, *words[1:]]


def run(
    command: Command,
    *,
    env: Mapping[str, str],
    cwd: Path | None = None,
    log: Path | None = None,
    timeout: float | None = None,
) -> Finished:
    """Run a trusted command until it ends or times out. Raises `Cancelled` on an interrupt."""
    finished = supervise(command, env=env, cwd=cwd, log=log, timeout=timeout, trusted=True)
    stop_if_cancelled()
    return finished


def supervise(
    command: Command,
    *,
    env: Mapping[str, str],
    cwd: Path | None = None,
    log: Path | None = None,
    timeout: float | None = None,
    before_kill: Callable[[int], None] | None = None,
    trusted: bool = False,
) -> Finished:
    """Run code from a package or a test, and report an interrupt in the result instead of raising.

    `before_kill` gets the process id just before a kill. A `trusted` command starts no daemons, which saves
    the search for them.
    """
    variables.register_secrets(env)
    owner = session.current()
    marker = owner.new_marker()
    if log:
        append(log, f"$ {shlex.join(map(str, command))}\n")
    process = subprocess.Popen(
        command,
        env={**_UTF8_OUTPUT, **env, marker: "1"},
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        bufsize=0,
        **OWN_GROUP,
    )
    assert process.stdout
    output = Output(process.stdout, log)
    try:
        owner.tell_reaper(f"+{process.pid}")
        output.start()
        stopped = _wait(process, output, timeout)
        if stopped and before_kill:
            before_kill(process.pid)
    finally:
        if not trusted or process.poll() is None:
            end_tree(marker)
        end_group(process.pid)
        process.kill()
        process.wait()
        owner.tell_reaper(f"-{process.pid}")
    output.join(5)
    return Finished(status=process.returncode, output=output.tail, stopped=stopped)


def attach(command: Command, *, env: Mapping[str, str], cwd: Path) -> Finished:
    """Run code from a test on compat's own terminal, for as long as it takes. Its output is not kept."""
    variables.register_secrets(env)
    marker = session.current().new_marker()
    attached.set()
    try:
        # Its output joins the progress on stderr, since stdout may be for JSON.
        with subprocess.Popen(command, env={**env, marker: "1"}, cwd=cwd, stdout=sys.stderr) as process:
            while process.poll() is None:
                if cancelled.wait(0.1):
                    process.kill()
    finally:
        attached.clear()
        end_tree(marker)
    return Finished(status=process.returncode, output="", stopped="interrupt" if cancelled.is_set() else None)


def _wait(
    process: "subprocess.Popen[bytes]", output: Output, timeout: float | None
) -> Literal["timeout", "interrupt"] | None:
    started = time.monotonic()
    while process.poll() is None:
        if cancelled.is_set():
            return "interrupt"
        if timeout is not None and time.monotonic() - started > timeout:
            return "timeout"
        if output.is_alive():
            output.join(0.1)  # the pipe closes as the process ends, so this wakes at once
        else:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.1)
    return None
