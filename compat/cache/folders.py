"""Cache entries that are folders: made whole or not at all, and checked at every use."""

import contextlib
import json
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import filelock

from compat.cache import entries
from compat.processes.session import scratch
from compat.util.cache_dir import cache_area
from compat.util.files import children, is_partial, long_path, remove, remove_files
from compat.util.threads import stop_if_cancelled

_MANIFEST = "manifest"
Stamp = list[int]
"""A file's size, modification time and mode."""


@dataclass(frozen=True)
class Folder:
    """A cache entry that is a folder.

    `manifest` has a stamp for each file, by its path below `files`, with forward slashes.
    """

    path: Path
    manifest: dict[str, Stamp]

    @property
    def files(self) -> Path:
        return self.path / "files"

    def seal(self) -> None:
        """Write the manifest to disk, which marks the entry as complete."""
        entries.write_checked(
            self.path / _MANIFEST, json.dumps(self.manifest, separators=(",", ":")).encode()
        )


def stamp(status: os.stat_result) -> Stamp:
    """Return a file's size, modification time and mode, by which a change to it is noticed."""
    return [status.st_size, status.st_mtime_ns, status.st_mode]


def stamps(folder: Path) -> dict[str, Stamp]:
    """Return the stamp of every file below the folder. Links are not followed."""
    found = {}
    pending = [(str(long_path(folder)), "")]
    while pending:
        path, prefix = pending.pop()
        with contextlib.suppress(OSError), os.scandir(path) as children:
            for child in children:
                if child.is_dir(follow_symlinks=False):
                    pending.append((child.path, f"{prefix}{child.name}/"))
                else:
                    # Not `child.stat`. On Windows that is the folder's own record, which misses a write through
                    # another hard link, and gives a program another mode.
                    found[prefix + child.name] = stamp(os.lstat(child.path))
    return found


def mutex(name: str) -> filelock.BaseFileLock:
    return filelock.FileLock(cache_area("mutex") / name)


@contextlib.contextmanager
def exclusive(name: str) -> Iterator[None]:
    """Hold a named lock against other threads and processes. It is released if its holder dies."""
    lock = mutex(name)
    while True:
        with contextlib.suppress(filelock.Timeout):
            lock.acquire(timeout=0.5, poll_interval=0.01)
            break
        stop_if_cancelled()
    try:
        yield
    finally:
        lock.release()


def manifest_of(entry: Path) -> dict[str, Stamp] | None:
    """Read an entry's manifest, or return None when it is missing or damaged."""
    content = entries.read_checked(entry / _MANIFEST)
    return None if content is None else json.loads(content)


def find(area: str, key: str, known: Mapping[str, Stamp] | None = None) -> Folder | None:
    """Return the entry, if it exists and every file still matches the manifest.

    Files whose stamps are `known` are not looked at.
    """
    path = cache_area(area) / key
    manifest = manifest_of(path)
    if manifest is None:
        return None
    files = f"{long_path(path / 'files')}{os.sep}"
    unknown = (item for item in manifest.items() if not known or known.get(item[0]) != item[1])
    try:
        if any(stamp(os.lstat(files + name.replace("/", os.sep))) != sealed for name, sealed in unknown):
            return None
    except OSError:
        return None
    entries.touch(path)
    return Folder(path, manifest)


def create(area: str, key: str, fill: Callable[[Path], object]) -> Folder:
    """Make the entry from the folder that `fill` fills. The caller holds its lock."""
    path = cache_area(area) / key
    with scratch() as work:
        (work / "entry/files").mkdir(parents=True)
        fill(work / "entry/files")
        made = Folder(work / "entry", stamps(work / "entry/files"))
        made.seal()
        discard(path)
        _move(long_path(made.path), long_path(path))
    return Folder(path, made.manifest)


def obtain(area: str, key: str, fill: Callable[[Path], object]) -> Folder:
    """Return the entry, creating it first if it is missing or damaged."""
    with exclusive(key):
        return find(area, key) or create(area, key, fill)


def discard(entry: Path) -> None:
    """Remove the files that an entry's manifest names, and their bytecode. Any others are not ours, and stay.

    The manifest goes last: a half-removed entry fails the check of its stamps, and can still be pruned.
    """
    if entry.is_symlink() or (manifest := manifest_of(entry)) is None:
        return
    entry = long_path(entry)
    files = entry / "files"
    present = {} if files.is_symlink() else stamps(files)
    ours = [name for name in present if name in manifest or name.endswith(".pyc")]
    if len(ours) == len(present):
        remove(files)
    else:
        remove_files((files / name for name in ours), below=entry)
    remove_files([*filter(is_partial, children(entry)), entry / _MANIFEST], below=entry.parent)


def _move(made: Path, place: Path) -> None:
    """Move a new entry into place, around any files that are left there. Its manifest arrives last."""
    if all(path.is_dir() and not path.is_symlink() for path in (made, place)):
        for child in sorted(made.iterdir()):
            _move(child, place / child.name)
    else:
        remove(place)
        made.rename(place)
