"""Hashing, writing and removing files, safely against a kill at any moment."""

import contextlib
import filecmp
import hashlib
import json
import os
import re
import secrets
import shutil
import stat
import threading
import time
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import urlsplit

Stamp = tuple[int, int, int, int]

_UNLIMITED = "\\\\?\\"
_SECONDS_FOR_READERS = 3
_hashes: dict[tuple[Path, Stamp], str] = {}
_hashing: defaultdict[Path, threading.Lock] = defaultdict(threading.Lock)


def digest(*parts: object) -> str:
    """Compute a SHA-256 over JSON-like values. Anything else counts as its `str`."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()


def stamp(status: os.stat_result) -> Stamp:
    """Summarise a file's status. Unlike its modification time, its change time cannot be set back."""
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def sha256_of(path: Path) -> str:
    """Return the file's SHA-256, computed once for as long as the file stays the same."""
    key = (path, stamp(path.stat()))
    with _hashing[path]:
        if key not in _hashes:
            with path.open("rb") as file:
                _hashes[key] = hashlib.file_digest(file, "sha256").hexdigest()
    return _hashes[key]


def write_atomically(path: Path, content: str | bytes) -> None:
    """Write a file so that a reader sees the old content or the new, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        partial.write_bytes(
            content.encode(errors="backslashreplace") if isinstance(content, str) else content
        )
        replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def replace(new: Path, path: Path) -> None:
    """Move a file onto another. Windows refuses while that is open, so wait for its readers, unless it is the same."""
    deadline = time.monotonic() + _SECONDS_FOR_READERS
    while True:
        try:
            new.replace(path)
            return
        except PermissionError:
            if os.name != "nt" or time.monotonic() > deadline:
                raise
        with contextlib.suppress(OSError):
            if filecmp.cmp(new, path, shallow=False):
                new.unlink()
                return
        time.sleep(0.02)


def long_path(path: Path) -> Path:
    """Spell a path so that Windows' limit of 260 characters holds neither for it nor for what lies below it.

    It is for compat's own file operations: many programs do not understand this form.
    """
    if os.name != "nt" or (text := os.path.abspath(path)).startswith(_UNLIMITED):  # noqa: PTH100 (removes `..`)
        return path
    return Path(_UNLIMITED + (f"UNC{text[1:]}" if text.startswith("\\") else text))


def is_partial(path: Path) -> bool:
    """Whether this is what `write_atomically` leaves when it is killed."""
    return bool(re.fullmatch(r"\.[0-9a-f]{16}\.partial", path.name))


def is_same(one: Path, other: Path) -> bool:
    """Whether two paths lead to one existing file or folder."""
    try:
        return one.samefile(other)
    except OSError:
        return False


def children(folder: Path) -> list[Path]:
    """List what is in a folder. A link, a file or an unreadable folder has nothing in it."""
    try:
        return [] if folder.is_symlink() else list(folder.iterdir())
    except OSError:
        return []


def folders_of(names: Iterable[str]) -> set[str]:
    """List every folder that one of the paths lies in, except the root."""
    folders: set[str] = set()
    for name in names:
        while (name := name.rpartition("/")[0]) and name not in folders:
            folders.add(name)
    return folders


def remove_files(paths: Iterable[Path], *, below: Path) -> None:
    """Remove these files in order, and the folders below `below` that this leaves empty."""
    for path in paths:
        path.unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            for parent in path.relative_to(below).parents[:-1]:
                (below / parent).rmdir()


def remove(path: Path) -> None:
    """Remove a file or a tree, read-only parts included. What is gone already is fine."""
    path = long_path(path)
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    shutil.rmtree(path, ignore_errors=True)
    if not path.exists():
        return
    path.chmod(stat.S_IRWXU)
    for folder, folders, names in os.walk(path):
        # Only Windows refuses to delete a read-only file.
        for child in (Path(folder, name) for name in folders + (names if os.name == "nt" else [])):
            if not child.is_symlink():
                child.chmod(stat.S_IRWXU)
    shutil.rmtree(path, ignore_errors=True)


def local_path(url: str) -> Path | None:
    """Return the path behind a `file:` URL, or None for any other. A host in it is that of a network share."""
    if not url.startswith("file:"):
        return None
    from urllib.request import url2pathname  # slow to import

    _, host, path, *_ = urlsplit(url)
    if host.endswith(":"):  # a drive, as in file://C:/wheels
        return Path(url2pathname(f"/{host}{path}"))
    return Path(("" if host.lower() in ("", "localhost") else f"//{host}") + url2pathname(path))
