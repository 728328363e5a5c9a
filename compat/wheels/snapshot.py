"""Fixes what a source tree holds at one moment, and makes copies that hold exactly that."""

import contextlib
import functools
import hashlib
import heapq
import os
import posixpath
import re
import stat
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from compat.util.errors import InconclusiveError
from compat.util.files import digest
from compat.wheels import git, hashes, listing
from compat.wheels.repository import EXECUTABLE, SYMLINK, Repository

BUILD_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_MAY_NAME_PATHS = (*BUILD_FILES, "CMakeLists.txt", "Cargo.toml", "meson.build", "hatch_build.py")
_READS_PARENT_FOLDER = re.compile(
    rb"""(?<!\.)\.\.["'/]|[_-]scm\b|[_-]vcs\b|versioneer|\.parent\.parent\b|\.parents\[[1-9]|\bpardir\b"""
)
_HELD_FILES, _HELD_BYTES, _LARGEST_HELD = 3000, 32 * 2**20, 2**20


class TreeChanged(InconclusiveError):
    """A file is no longer what the snapshot recorded."""


class SnapshotFile(NamedTuple):
    """A regular file in a snapshot."""

    sha256: str
    unix_sha256: str
    """With Unix line endings, if that differs."""
    size: int
    executable: bool


@dataclass(frozen=True, kw_only=True, eq=False)
class Snapshot:
    """All that a build of a project can see: files, symlinks and git's state.

    Paths are relative to `root`, with forward slashes.
    """

    root: Path
    """The top of the project's repository, or else the project's folder."""
    prefix: str
    """The path of the project's folder: empty, or with a slash at its end."""
    files: Mapping[str, SnapshotFile]
    links: Mapping[str, str]
    repositories: Mapping[str, Repository]
    """By the path of the work tree, which is `.` for the outermost. Submodules come first."""
    unreadable: tuple[str, ...]
    held: Mapping[str, bytes]
    """The content of the files that were edited last, and of all in a small tree."""

    @classmethod
    def take(cls, project: Path) -> Self:
        project = project.resolve()
        top = _top_of_repository(project)
        root = top or project
        folder = root if top and _reads_parent_folder(project) else project
        listed, above = listing.project_files(folder), _prefix(folder, root)
        names = [above + name for name in listed.names] + _git_files_above(folder, root)
        contents = listing.follow(root, names)
        held = _hold(root, contents.files)
        found = hashes.of_files(root, {n: status for n, status in contents.files.items() if n not in held})
        found |= {name: hashes.of_bytes(content) for name, content in held.items()}
        files = {}
        for name in sorted(found):
            status = contents.files[name]
            size = len(held[name]) if name in held else status.st_size
            files[name] = SnapshotFile(
                *found[name], size, os.name != "nt" and bool(status.st_mode & stat.S_IXUSR)
            )
        nested = [above + name for name in reversed(listed.repositories)]
        read = {name: Repository.of(root / name) for name in ([*nested, "."] if top else nested)}
        unreadable = [*listed.unreadable, *contents.unreadable, *contents.files.keys() - files.keys()]
        return cls(
            root=root,
            prefix=_prefix(project, root),
            files=files,
            links=contents.links,
            repositories={name: repository for name, repository in read.items() if repository},
            unreadable=tuple(sorted(unreadable)),
            held=held,
        )

    def name_of(self, path: Path | None) -> str | None:
        """Return a file's path in the snapshot, or None if it is not there."""
        name = path.relative_to(self.root).as_posix() if path and path.is_relative_to(self.root) else None
        return name if name in self.files else None

    def key(self) -> str:
        """Hash the files, their modes and the symlinks."""
        return digest(self.layout_key(), [file.sha256 for file in self.files.values()])

    def layout_key(self) -> str:
        """Hash the files' names and modes, and the symlinks."""
        files = [f"{name}\0{file.executable}" for name, file in self.files.items()]
        return digest(self.prefix, files, self.links, list(self.repositories))

    @functools.cached_property
    def git_key(self) -> str:
        """A hash of all that git can tell a build, except which of `files` are modified."""
        return digest(
            {
                top: repository.key({name for name in repository.changed() if _join(top, name) in self.files})
                for top, repository in self.repositories.items()
            }
        )

    def modified(self) -> set[str]:
        """List the paths that differ from git's index."""
        return {_join(top, name) for top, one in self.repositories.items() for name in one.modified()}

    def uncommitted(self) -> set[str]:
        """List the paths in the project's folder that differ from the last commit. Outside git there are none."""
        if "." not in self.repositories:
            return set()
        changed = {_join(top, name) for top, one in self.repositories.items() for name in one.changed()}
        tracked = {_join(top, name) for top, one in self.repositories.items() for name in one.tracked()}
        return {name for name in changed | (self.files.keys() - tracked) if name.startswith(self.prefix)}

    def content(self, but: str | None = None) -> str:
        """Hash the files other than `but` in a way that is the same for every clone, on any system.

        Windows has no executable bit, so that counts only in git, which knows it there too.
        """
        modes = {_join(top, n): m for top, one in self.repositories.items() for n, m in one.modes().items()}
        on_disk = "." in self.repositories and self.repositories["."].has_modes_on_disk
        links = self._written_out(name for name in self.files if modes.get(name) == SYMLINK)
        files = [
            f"{name}\0{e.unix_sha256 or e.sha256}{e.executable if on_disk else modes.get(name) == EXECUTABLE}"
            for name, e in self.files.items()
            if name != but and name not in links
        ]
        return digest(self.prefix, files, {**self.links, **links})

    def _written_out(self, names: Iterable[str]) -> dict[str, str]:
        """Read files as `links`. Where git makes no symlinks, it writes each one's target into a file."""
        links = {}
        for name in names:
            folder = posixpath.dirname(name)
            target = posixpath.normpath(posixpath.join(folder, os.fsdecode(self.read_file(name))))
            if target in (".", *self.files) or any(file.startswith(f"{target}/") for file in self.files):
                links[name] = posixpath.relpath(f"/{target}", f"/{folder}")
        return links

    def read(self, name: str) -> bytes | None:
        """Read a file of the project's folder, or return None if it has none of that name."""
        name = self.prefix + name
        if name in self.links:
            name = Path(os.path.normpath(Path(name).parent / self.links[name])).as_posix()
        return self.read_file(name) if name in self.files else None

    def read_file(self, name: str) -> bytes:
        """Read one of `files`."""
        if name in self.held:
            return self.held[name]
        with contextlib.suppress(FileNotFoundError):
            content = (self.root / name).read_bytes()
            if hashlib.sha256(content).hexdigest() == self.files[name].sha256:
                return content
        raise self._changed(name)

    def copy(self, destination: Path) -> Path:
        """Write the snapshot into a new folder, and return the project's folder in there."""
        self.write(destination)
        return destination / self.prefix

    def write(self, destination: Path) -> set[str]:
        """Write the snapshot into a new folder, and list the files there that differ from git's index.

        Raises `TreeChanged` if a file that is not held has changed.
        """
        for folder in {self.prefix, *(name.rpartition("/")[0] for name in (*self.files, *self.links))}:
            (destination / folder).mkdir(parents=True, exist_ok=True)
        for name, entry in self.files.items():
            self._copy_file(name, entry, destination / name)
        for name, target in self.links.items():
            (destination / name).symlink_to(Path(target), (self.root / name).is_dir())
        written = ((top, one.write(destination / top)) for top, one in self.repositories.items())
        return self.files.keys() & {_join(top, name) for top, differing in written for name in differing}

    def _copy_file(self, name: str, entry: SnapshotFile, target: Path) -> None:
        with target.open("wb") as copy:
            if name in self.held:
                copy.write(self.held[name])
            else:
                copied = hashlib.sha256()
                gone = (FileNotFoundError, NotADirectoryError, IsADirectoryError)
                with contextlib.suppress(*gone), (self.root / name).open("rb") as original:
                    while chunk := original.read(min(entry.size - copy.tell(), 2**20)):
                        copied.update(chunk)
                        copy.write(chunk)
                if copied.hexdigest() != entry.sha256:
                    raise self._changed(name)
        target.chmod(0o755 if entry.executable else 0o644)

    def _changed(self, name: str) -> TreeChanged:
        return TreeChanged(f"{self.root / name} changed after this run began. Run it again.")


def _top_of_repository(project: Path) -> Path | None:
    """Find the repository that the project belongs to. Merely lying inside one does not count."""
    top = git.ask(project, "rev-parse", "--show-toplevel")
    if top and (Path(top).resolve() == project or git.ask(project, "ls-files", "--", *BUILD_FILES)):
        return Path(top).resolve()
    return None


def _reads_parent_folder(project: Path) -> bool:
    for name in _MAY_NAME_PATHS:
        with contextlib.suppress(OSError):
            if _READS_PARENT_FOLDER.search((project / name).read_bytes()):
                return True
    return False


def _join(top: str, name: str) -> str:
    return name if top == "." else f"{top}/{name}"


def _prefix(folder: Path, root: Path) -> str:
    return "" if folder == root else f"{folder.relative_to(root).as_posix()}/"


def _git_files_above(folder: Path, root: Path) -> list[str]:
    """List the files above the folder that decide how git, and some backends, treat those in it."""
    parents = (parent for parent in folder.parents if parent.is_relative_to(root))
    return [_prefix(parent, root) + name for parent in parents for name in (".gitignore", ".gitattributes")]


def _hold(root: Path, files: Mapping[str, os.stat_result]) -> dict[str, bytes]:
    """Read the files that were edited last, since they are the likeliest to be saved again during the run."""
    held, room = {}, _HELD_BYTES
    for name in heapq.nlargest(_HELD_FILES, files, key=lambda name: files[name].st_mtime_ns):
        if files[name].st_size <= min(room, _LARGEST_HELD):
            with contextlib.suppress(OSError), open(f"{root}/{name}", "rb") as file:  # noqa: PTH123 (slow)
                held[name] = file.read()
                room -= len(held[name])
    return held
