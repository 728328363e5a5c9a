"""Locates the cache. Scratch folders and lock files live there too, so this is below `cache`."""

import functools
import os
from pathlib import Path

import platformdirs


def cache_root() -> Path:
    """Return the cache's folder for the current cache format."""
    return _resolved(os.environ.get("COMPAT_CACHE_DIR") or platformdirs.user_cache_dir("compat"))


@functools.cache
def _resolved(folder: str) -> Path:
    return Path(folder).expanduser().resolve() / "v1"


def cache_area(name: str) -> Path:
    """Create and return a cache subfolder whose direct children are entries.

    Pruning removes the least recently used of them.
    """
    folder = cache_root() / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder
