"""Records the state of every file that a suite could read in its tree, those that git ignores included."""

import contextlib
import os
import re
import stat
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from compat.util.files import Stamp, digest, sha256_of, stamp
from compat.wheels import git, hashes, listing
from compat.wheels.hashes import Hashes

_LARGEST_HASHED = 64 * 2**20
_MOST_IGNORED_FILES, _MOST_IGNORED_BYTES = 20_000, 256 * 2**20
_LEFTOVER = re.compile(r"\.coverage(\..+)?|\.DS_Store|\..+\.sw[a-p]|\.#.+|.+~")
_GIT_QUESTIONS = (("show-ref", "--head", "--tags"), ("branch", "--show-current"), ("ls-files", "--stage"))


@dataclass(frozen=True, kw_only=True)
class TreeState:
    """A tree at one moment. Paths are relative to its root, with forward slashes."""

    fingerprints: dict[str, str]
    hashes: dict[str, Hashes]
    """Of each file that was hashed. The fingerprint of a very large one is its stamp."""
    stamps: dict[str, Stamp]
    """Of each regular file. A stamp also shows a change that was undone."""
    ignored: frozenset[str]
    """The paths that are no part of the project."""
    shape: str
    """A hash of where the symlinks lead and of which files are executable, which a test can see without reading."""
    git: str
    """A hash of the commit, the branch, the tags and the index."""

    @classmethod
    def of(cls, root: Path) -> Self:
        project, walked = set(listing.project_files(root).names), listing.walk(root)
        contents = listing.follow(root, project.union(walked.names), with_ignored=True)
        streams = _own_output()
        files = {
            name: status
            for name, status in contents.files.items()
            if (status.st_dev, status.st_ino) not in streams and not is_leftover(name, project)
        }
        ignored = files.keys() - project
        too_much = (
            len(ignored) > _MOST_IGNORED_FILES
            or sum(files[name].st_size for name in ignored) > _MOST_IGNORED_BYTES
        )
        hashed = {
            name: status
            for name, status in files.items()
            if status.st_size <= _LARGEST_HASHED and not (too_much and name in ignored)
        }
        stamps = {name: stamp(status) for name, status in files.items()}
        found = hashes.of_files(root, hashed)
        fingerprints = {
            name: _with_mode(found[name][0] if name in found else str(stamps[name]), status)
            for name, status in files.items()
        }
        fingerprints |= {name: f"-> {target}" for name, target in contents.links.items()}
        others = [*contents.dead_ends, *contents.unreadable, *walked.unreadable, *walked.empty]
        fingerprints |= {name: "" for name in others if not is_leftover(name, project)}
        return cls(
            fingerprints=fingerprints,
            hashes=found,
            stamps=stamps,
            ignored=frozenset(fingerprints.keys() - project),
            shape=digest(
                contents.links,
                sorted(
                    name
                    for name, status in files.items()
                    if status.st_mode & stat.S_IXUSR and name in project
                ),
            ),
            git=digest([git.ask(root, *question) for question in _GIT_QUESTIONS]),
        )

    def differences(self, other: Self) -> set[str]:
        """List the paths that were added, removed or written to."""
        differing = self.fingerprints.items() ^ other.fingerprints.items()
        return {name for name, _ in (*differing, *(self.stamps.items() ^ other.stamps.items()))}


def fingerprint(path: Path) -> str | None:
    """Fingerprint a file's content or a folder's listing. Returns None for a path that does not exist."""
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            with os.scandir(path) as children:
                return digest(sorted(child.name for child in children if _is_listed(child)))
        if not stat.S_ISREG(status.st_mode):
            return ""
        return _with_mode(str(stamp(status)) if status.st_size > _LARGEST_HASHED else sha256_of(path), status)
    except (OSError, ValueError):
        return None


def _is_listed(child: os.DirEntry[str]) -> bool:
    if child.is_dir(follow_symlinks=False):
        return not listing.is_generated(Path(child))
    return not _LEFTOVER.fullmatch(child.name)


def _with_mode(content: str, status: os.stat_result) -> str:
    return f"{content} x" if status.st_mode & stat.S_IXUSR else content


def is_leftover(name: str, project: Container[str]) -> bool:
    """Say whether a tool writes the file while tests run: coverage data, an editor's, or a log at the top."""
    folder, _, base = name.rpartition("/")
    if not folder and name not in project and base.endswith(".log"):
        return True
    return (base.startswith(".") or base.endswith("~")) and bool(_LEFTOVER.fullmatch(base))


def _own_output() -> set[tuple[int, int]]:
    """Identify the files that this process's output is redirected to."""
    found = set()
    for descriptor in (1, 2):
        with contextlib.suppress(OSError):
            if stat.S_ISREG((status := os.fstat(descriptor)).st_mode):
                found.add((status.st_dev, status.st_ino))
    return found
