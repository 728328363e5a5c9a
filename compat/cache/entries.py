"""Small cache entries: single files with a checksum."""

import contextlib
import hashlib
import json
import os
from pathlib import Path
from typing import Any

from compat.util.cache_dir import cache_root
from compat.util.files import write_atomically


def touch(entry: Path) -> None:
    """Record a use of the entry."""
    with contextlib.suppress(OSError):
        os.utime(entry)


def read_checked(path: Path) -> bytes | None:
    """Read what `write_checked` wrote, or None when it is missing or damaged."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    return stored[32:] if hashlib.sha256(stored[32:]).digest() == stored[:32] else None


def is_intact(path: Path) -> bool:
    """Whether `write_checked` wrote this file, which may be of any size."""
    try:
        with path.open("rb") as file:
            return file.read(32) == hashlib.file_digest(file, "sha256").digest()
    except OSError:
        return False


def write_checked(path: Path, content: bytes) -> None:
    """Write the content to a file, preceded by its checksum."""
    write_atomically(path, hashlib.sha256(content).digest() + content)


def load_bytes(area_name: str, key: str) -> bytes | None:
    """Read an entry's content, or return None.

    The key must be usable as a file name: see `compat.util.files.digest`.
    """
    path = cache_root() / area_name / key
    content = read_checked(path)
    if content is not None:
        touch(path)
    return content


def save_bytes(area_name: str, key: str, content: bytes) -> None:
    """Store an entry. A cache that cannot be written only costs time, so that is no error."""
    with contextlib.suppress(OSError):
        write_checked(cache_root() / area_name / key, content)


def load_json(area_name: str, key: str) -> Any:
    """Read an entry as JSON, or return None when it is missing or damaged."""
    content = load_bytes(area_name, key)
    return None if content is None else json.loads(content)


def save_json(area_name: str, key: str, value: object) -> None:
    """Store a JSON value."""
    save_bytes(area_name, key, json.dumps(value, separators=(",", ":")).encode())
