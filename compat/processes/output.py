"""Captures a process's output: bounded in size, redacted, and written to its log as it comes."""

import contextlib
import threading
from collections.abc import Callable
from pathlib import Path
from typing import IO

from compat.util.redaction import redact

HEAD_BYTES = 4 * 2**20
TAIL_BYTES = 2**20
_LONGEST_LINE = 2**16
_appending = threading.Lock()  # on Windows, appends at once overwrite each other


listeners: list[Callable[[Path, str], None]] = []
"""Each is called with a log's path, and the lines that a process has just added to it."""


class Output(threading.Thread):
    """A thread that drains a pipe.

    The log gets the start and the end of the output, and `tail` is the end.
    """

    def __init__(self, pipe: IO[bytes], log: Path | None) -> None:
        super().__init__(daemon=True)
        self._pipe, self._log = pipe, log
        self._last = bytearray()
        self._received = self._logged = 0

    def run(self) -> None:
        with self._pipe:
            while chunk := self._pipe.read(_LONGEST_LINE):
                self._received += len(chunk)
                self._last += chunk
                del self._last[:-TAIL_BYTES]
                if self._received <= HEAD_BYTES:
                    self._log_whole_lines()
        waiting = self._received - self._logged
        if waiting > len(self._last):
            cut = f"\n[compat: {waiting - len(self._last):,} bytes of output left out]\n"
            self._write(cut.encode() + self._last)
        elif waiting:
            self._write(self._last[-waiting:])

    @property
    def tail(self) -> str:
        return redact(self._last.decode(errors="replace").replace("\r\n", "\n"))

    def _log_whole_lines(self) -> None:
        """Log the complete lines so far, so that no secret is cut in two before it is redacted."""
        waiting = self._last[self._logged - self._received :]
        ready = waiting if len(waiting) > _LONGEST_LINE * 2 else waiting[: waiting.rfind(b"\n") + 1]
        self._logged += len(ready)
        if ready:
            self._write(ready)

    def _write(self, data: bytes | bytearray) -> None:
        if self._log:
            append(self._log, text := data.decode(errors="replace"))
            for listener in listeners:
                listener(self._log, text)


def append(log: Path, text: str) -> None:
    """Append redacted text to a log.

    No verdict rests on a log, so a full disk is left for the evidence to report.
    """
    redacted = redact(text).encode(errors="replace")
    with _appending, contextlib.suppress(OSError), log.open("ab") as file:
        file.write(redacted)
