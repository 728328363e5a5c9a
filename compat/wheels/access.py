"""Finds out whether any program reads some files, from their access times."""

import os
from collections.abc import Iterable
from pathlib import Path

_LONG_AGO = 10**18


class AccessWatch:
    """Watches files of a copy that compat made. Where reads leave no trace, every file counts as read."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._paths = list(paths)
        self._reliable = all(map(_shows_reads, self._paths[:1]))
        for path in self._paths:
            _reset(path)

    def any_read(self) -> bool:
        return not self._reliable or any(map(_was_read, self._paths))


def _reset(path: Path) -> None:
    os.utime(path, ns=(_LONG_AGO, path.stat().st_mtime_ns))


def _was_read(path: Path) -> bool:
    try:
        return path.stat().st_atime_ns != _LONG_AGO
    except OSError:
        return True


def _shows_reads(path: Path) -> bool:
    _reset(path)
    with path.open("rb") as file:
        file.read(1)
    return _was_read(path)
