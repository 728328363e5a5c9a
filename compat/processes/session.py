"""Tracks the scratch folders and child processes that one compat process owns.

They are removed when it exits. If it is killed, the reaper removes them; if that is killed too, the next
compat does.
"""

import atexit
import contextlib
import itertools
import secrets
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

import filelock

from compat.processes.trees import MARKER, OWN_GROUP, end_tree
from compat.util.cache_dir import cache_area, cache_root
from compat.util.files import remove

_sessions: dict[Path, "Session"] = {}
_creating = threading.Lock()


class Session:
    """This process's scratch folders and reaper. Starting one cleans up after dead compat processes."""

    def __init__(self) -> None:
        self.token = secrets.token_hex(5)
        self._numbers = itertools.count()
        self._folder, self._temporary = _folders(self.token)
        self._alive = filelock.FileLock(self._folder.with_suffix(".lock"), thread_local=False)
        with _registry():
            abandoned = [lock for lock in _session_locks() if not _is_held(lock)]
            self._alive.acquire()
        self._reaper = subprocess.Popen(
            [
                sys.executable,
                "-P",
                "-m",
                "compat.processes.reaper",
                self.token,
                self._folder,
                self._temporary,
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            **OWN_GROUP,
        )
        atexit.register(self._close)
        self._temporary.mkdir(mode=0o700)
        for lock in abandoned:
            end_tree(f"{MARKER}{lock.stem.upper()}_")
            for path in (*_folders(lock.stem), lock):
                remove(path)

    def new_marker(self) -> str:
        """Make a unique variable name, which a child and all its descendants inherit and can be found by."""
        return f"{MARKER}{self.token.upper()}_{next(self._numbers)}_"

    def new_folder(self, *, short: bool) -> Path:
        folder = (self._temporary if short else self._folder) / str(next(self._numbers))
        folder.mkdir(parents=True)
        return folder

    def tell_reaper(self, line: str) -> None:
        assert self._reaper.stdin
        with contextlib.suppress(OSError):
            self._reaper.stdin.write(f"{line}\n".encode())

    def _close(self) -> None:
        remove(self._temporary)
        self.tell_reaper("done")
        self._reaper.communicate()
        remove(self._folder)
        self._alive.release()
        with contextlib.suppress(OSError):
            Path(self._alive.lock_file).unlink()


def current() -> Session:
    """Return this process's session, starting it on first use."""
    with _creating:
        if (root := cache_root()) not in _sessions:
            _sessions[root] = Session()
        return _sessions[root]


def has_started() -> bool:
    """Whether this process has needed scratch space or a child."""
    return cache_root() in _sessions


@contextlib.contextmanager
def scratch(*, short: bool = False, large: bool = False) -> Iterator[Path]:
    """Provide an empty folder beside the cache, so that renames and hard links work between the two.

    With `short`, one in the system's temporary folder instead, since a socket's path has to be short. A
    `large` one is removed by the reaper, while we go on.
    """
    session = current()
    folder = session.new_folder(short=short)
    try:
        yield folder
    finally:
        if large:
            session.tell_reaper(f"/{folder.name}")
        else:
            remove(folder)


def oldest_start() -> float | None:
    """Return the start time of the oldest other compat process that is still using this cache."""
    starts, ours = [], _sessions.get(cache_root())
    with _registry():
        for lock in _session_locks():
            with contextlib.suppress(OSError):
                started = lock.stat().st_mtime
                if not (ours and lock.stem == ours.token) and _is_held(lock):
                    starts.append(started)
    return min(starts, default=None)


def _session_locks() -> list[Path]:
    """List the lock files of sessions, which are named by their tokens. Other files there are not ours."""
    return list(cache_area("scratch").glob(f"{'[0-9a-f]' * 10}.lock"))


def _registry() -> filelock.BaseFileLock:
    return filelock.FileLock(cache_area("mutex") / "sessions")


def _folders(token: str) -> tuple[Path, Path]:
    return cache_area("scratch") / token, _system_temporary() / f"compat-{token}"


def _system_temporary() -> Path:
    """Find the temporary folder by its real path, which is the one that pytest and `os.getcwd` report.

    macOS's own is so long that a socket of `multiprocessing` below it would pass the limit of 104 bytes.
    """
    folder = Path(tempfile.gettempdir()).resolve()
    return Path("/private/tmp") if folder.is_relative_to("/private/var/folders") else folder


def _is_held(lock: Path) -> bool:
    try:
        with filelock.FileLock(lock, blocking=False):
            return False
    except filelock.Timeout:
        return True
