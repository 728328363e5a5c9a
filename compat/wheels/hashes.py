"""Hashes the files of a tree, and remembers each hash for as long as the file's status stays the same."""

import hashlib
import marshal
import os
import threading
import time
from collections.abc import Mapping
from pathlib import Path

from compat.cache import entries
from compat.util.files import Stamp, digest, stamp

Hashes = tuple[str, str]
"""A file's SHA-256, and the same with Unix line endings. The second is empty where they do not differ."""

_LONGEST_TEXT = 2**24
_SECOND = 10**9
_remembered: dict[Path, dict[str, tuple[Stamp, Hashes]]] = {}
_lock = threading.Lock()


def changed_at(status: os.stat_result) -> int:
    """Return when the file last changed, in nanoseconds. On Windows, `st_ctime` is when it was made."""
    return max(status.st_mtime_ns, status.st_ctime_ns) if os.name == "nt" else status.st_ctime_ns


def of_bytes(content: bytes) -> Hashes:
    converts = len(content) <= _LONGEST_TEXT and b"\r\n" in content and b"\0" not in content
    unix = hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest() if converts else ""
    return hashlib.sha256(content).hexdigest(), unix


def of_files(root: Path, files: Mapping[str, os.stat_result]) -> dict[str, Hashes]:
    """Hash these files below the root, reading only those that changed. Unreadable ones are left out."""
    key = digest(root, marshal.version)  # several times as fast as JSON
    with _lock:
        if root not in _remembered:
            stored = entries.load_bytes("trees", key)
            _remembered[root] = marshal.loads(stored) if stored else {}
        known, found, learned = _remembered[root], {}, False
        for name, status in files.items():
            now, before = stamp(status), known.get(name)
            if before and before[0] == now:
                found[name] = before[1]
                continue
            settled = _is_settled(status)
            try:
                found[name] = _read(f"{root}/{name}", status.st_size)
                unchanged = stamp(os.stat(f"{root}/{name}")) == now  # noqa: PTH116 (pathlib is slow)
            except OSError:
                continue
            if settled and unchanged:
                known[name], learned = (now, found[name]), True
        if learned:
            for name in [name for name in known.keys() - files.keys() if not os.path.lexists(root / name)]:
                del known[name]
            entries.save_bytes("trees", key, marshal.dumps(known))
    return found


def _is_settled(status: os.stat_result) -> bool:
    """Say whether a further write would give the file another time. Some file systems count whole seconds."""
    when = changed_at(status)
    return time.time_ns() - when > (_SECOND // 20 if when % _SECOND else 2 * _SECOND)


def _read(path: str, size: int) -> Hashes:
    """Hash the first `size` bytes, which is the file as it was listed even if it grows, like a log."""
    with open(path, "rb") as file:  # noqa: PTH123 (pathlib is slow)
        if size <= _LONGEST_TEXT:
            return of_bytes(file.read(size))
        found = hashlib.sha256()
        while chunk := file.read(min(size - file.tell(), _LONGEST_TEXT)):
            found.update(chunk)
        return found.hexdigest(), ""
