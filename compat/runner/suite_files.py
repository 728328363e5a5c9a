"""Records which of the project's files each suite used, so that a later edit to one makes its result stale.

Unlike the key of a cached result, the record has to hold in every checkout of the same commit, on every system.
"""

import os
import posixpath
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from compat.evidence.settings import SuiteFiles
from compat.runner.tree_state import TreeState, is_leftover
from compat.util.files import folders_of
from compat.wheels import git, hashes, listing

_PROSE = (".md", ".rst")
_PYTHON = (".py", ".pyi")
# pytest's part of these is among the suite's settings, and the rest is other tools'.
_SHARED_CONFIGURATION = ("pyproject.toml", "tox.ini", "setup.cfg")
_LFS_POINTER, _LARGEST_LFS_POINTER = b"version https://git-lfs", 1024


@dataclass
class Accesses:
    """What a suite's processes did with files, over all cells."""

    read: set[Path] = field(default_factory=set)
    """Files, and folders that were listed."""
    written: set[Path] = field(default_factory=set)
    untraced: bool = False
    """Whether it started a program whose reads cannot be seen."""


def record(
    root: Path,
    accesses: Accesses,
    before: TreeState,
    after: TreeState,
    *,
    is_command: bool,
    matrix: Path | None,
) -> SuiteFiles:
    """Record the files that the suite used, as they were when the run began. What the run itself wrote is left out."""
    read, written = _names(root, accesses.read), _names(root, accesses.written)
    changed = before.differences(after) | written
    tracked = set((git.ask(root, "ls-files", "-z") or "").split("\0")) - {""}
    project = before.fingerprints.keys() - before.ignored
    own = before.hashes.keys() & (tracked or project)
    seen = read & before.hashes.keys()
    # A tracked file that was only read, and has changed all the same, was most likely edited meanwhile.
    used = (seen - changed) | (seen & tracked - written)
    used |= _read_unseen(own, seen, anywhere=is_command and accesses.untraced) - changed
    used -= _names(root, [matrix] if matrix else [])
    found = {
        name: _portable(before.hashes[name])
        for name in sorted(used)
        if posixpath.basename(name) not in _SHARED_CONFIGURATION
    }
    found |= _links(root, read - changed)
    with_data = folders_of(name for name in found if not name.endswith(_PYTHON))
    listings = _listings(project, (read & with_data) - folders_of(changed))
    named = {*found, *(f"{folder}/{child}" for folder, children in listings.items() for child in children)}
    untracked = named - tracked - folders_of(tracked) if tracked else ()
    return SuiteFiles(hashes=found, untracked=tuple(sorted(untracked)), listings=listings)


def as_they_are(root: Path, recorded: Collection[SuiteFiles]) -> SuiteFiles:
    """Read the same files and folders again. A file that Git LFS has not fetched is left out."""
    names = {name for files in recorded for name in files.hashes if not _is_lfs_pointer(root / name)}
    present = {name: (root / name).stat() for name in names if os.path.isfile(root / name)}  # noqa: PTH113
    found = {name: _portable(both) for name, both in hashes.of_files(root.resolve(), present).items()}
    found |= _links(root.resolve(), names)
    folders = {folder for files in recorded for folder in files.listings}
    project = set(listing.project_files(root).names if folders else ())
    return SuiteFiles(
        hashes={name: found.get(name) for name in sorted(names)},
        listings=_listings((n for n in project if not is_leftover(n, project)), folders),
    )


def _links(root: Path, names: Iterable[str]) -> dict[str, str]:
    """Hash the symlinks that stay in the root by their targets, which is what git makes of them on Windows."""
    links = (name for name in names if (root / name).is_symlink())
    return {
        name: _portable(hashes.of_bytes(os.fsencode((root / name).readlink().as_posix())))
        for name in links
        if Path(os.path.realpath(root / name)).is_relative_to(root)
    }


def _read_unseen(own: Collection[str], seen: Iterable[str], *, anywhere: bool) -> set[str]:
    """List what native code or another program may have read: the data beside the tests, or anything but prose."""
    if anywhere:
        return {name for name in own if not name.endswith(_PROSE)}
    beside = tuple({f"{posixpath.dirname(name)}/" for name in seen if name.endswith(_PYTHON)})
    return {name for name in own if name.startswith(beside) and not name.endswith((*_PYTHON, *_PROSE))}


def _names(root: Path, paths: Iterable[Path]) -> set[str]:
    """Name the paths that lie in the root, both as they were given and as their symlinks resolve."""
    spellings = (one for path in paths for one in (path, Path(os.path.realpath(path))))
    return {path.relative_to(root).as_posix() for path in spellings if path.is_relative_to(root)}


def _listings(names: Iterable[str], folders: Collection[str]) -> dict[str, tuple[str, ...]]:
    children: dict[str, set[str]] = {folder: set() for folder in sorted(folders)}
    for name in names if children else ():
        while "/" in name:
            name, _, child = name.rpartition("/")
            if name in children:
                children[name].add(child)
    return {folder: tuple(sorted(found)) for folder, found in children.items()}


def _portable(both: hashes.Hashes) -> str:
    return (both[1] or both[0])[:16]


def _is_lfs_pointer(path: Path) -> bool:
    try:
        return (
            path.stat().st_size <= _LARGEST_LFS_POINTER
            and path.is_file()
            and path.read_bytes().startswith(_LFS_POINTER)
        )
    except OSError:
        return False
