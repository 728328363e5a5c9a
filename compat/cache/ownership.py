"""Tells compat's entries from whatever else lies in the cache's folder, which may be shared.

An entry is named by a hash, and shows that it is ours: a file by its checksum, a folder by its manifest.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from compat.cache import entries, folders
from compat.util.cache_dir import cache_root
from compat.util.files import children, is_partial, remove, remove_files

_NOT_ENTRIES = ("mutex", "scratch")
_KEY = re.compile(r"[0-9a-f]{32}.*|public-index")
_UV_PART = re.compile(r"[a-z-]+-v\d+|\.gitignore|\.lock")
_UV_MARKER = "CACHEDIR.TAG"


def candidates() -> Iterator[Path]:
    """Yield what is named like an entry, in the areas that hold at least one of ours.

    Checking every checksum would read the whole cache, so that is left to `discard`.
    """
    for area in children(cache_root().resolve()):
        if area.name not in _NOT_ENTRIES:
            found = [area / path.name for path in children(area.resolve())]
            named = [path for path in found if _KEY.fullmatch(path.name) or is_partial(path) or _is_uv(path)]
            if any(map(is_ours, named)):
                yield from named


def is_ours(path: Path) -> bool:
    if path.is_symlink():
        return False
    if path.is_dir():
        return _is_uv(path) or folders.manifest_of(path) is not None
    # A whole download is read by ranges, so it cannot begin with a checksum.
    is_download = path.parent.name == "unranged" and len(path.name) == 64
    return is_download or is_partial(path) or entries.is_intact(path)


def discard(path: Path) -> bool:
    """Remove an entry if it is ours, and say whether it was."""
    if not is_ours(path):
        return False
    if _is_uv(path):
        for part in children(path):
            if _UV_PART.fullmatch(part.name):
                remove(part)
        remove_files([path / _UV_MARKER], below=path.parent)
    elif path.is_dir():
        with folders.exclusive(path.name):
            folders.discard(path)
    else:
        path.unlink(missing_ok=True)
    return True


def _is_uv(path: Path) -> bool:
    """Whether this is the cache that compat gives to uv."""
    return path.parts[-2:] == ("uv", "cache") and (path / _UV_MARKER).is_file()
