"""Writes each event as one JSON line, unbuffered, so that a crash loses nothing."""

from __future__ import annotations

import json
import os

_write, _getpid, _dumps = os.write, os.getpid, json.dumps  # tests patch these


class Events:
    """Appends events to the file that compat reads."""

    def __init__(self, path: str) -> None:
        self._file = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0))
        self._pid = _getpid()

    def emit(self, event: str, **fields: object) -> None:
        if _getpid() != self._pid:  # a test's forked child must not report events
            return
        line = (_dumps({"event": event, **fields}) + "\n").encode()
        while line:
            line = line[_write(self._file, line) :]
