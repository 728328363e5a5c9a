"""Lists the files of a tree, and works out where its symlinks lead."""

import functools
import os
import posixpath
import re
import stat
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from compat.evidence.ownership import RECORDS, is_record
from compat.util.cache_dir import cache_root
from compat.util.files import folders_of
from compat.wheels import git

_GENERATED = re.compile(
    r"__pycache__|.*\.egg-info|\.(git|hg|svn|tox|nox|venv|compat|eggs|\w+_cache|hypothesis)"
)
_MARKS = frozenset(("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"))
_OUTPUTS = ("build", "dist", "wheelhouse")
_RELEASE_FILE = re.compile(r"(dist|wheelhouse)/.*\.(whl|tar\.gz)")


@dataclass
class TreeListing:
    """Paths below a root, with forward slashes."""

    names: list[str] = field(default_factory=list)
    """Files and symlinks. A file that git tracks may have been deleted."""
    repositories: list[str] = field(default_factory=list)
    """Submodules, and other repositories inside this one."""
    empty: list[str] = field(default_factory=list)
    """Folders with nothing in them, where the tree was walked."""
    unreadable: list[str] = field(default_factory=list)


@dataclass
class FollowedPaths:
    """What a list of paths leads to."""

    files: dict[str, os.stat_result] = field(default_factory=dict)
    """Regular files, those behind a symlink that leaves the list included."""
    links: dict[str, str] = field(default_factory=dict)
    """The relative target of each symlink to something else in the list."""
    dead_ends: list[str] = field(default_factory=list)
    """Symlinks that dangle, loop, or lead to an environment or a cache."""
    unreadable: list[str] = field(default_factory=list)


def project_files(root: Path) -> TreeListing:
    """List the files that git tracks or would track.

    Caches, environments, evidence and release files are left out unless git tracks them. Outside git, so is
    build output.
    """
    return _from_git(root) or walk(root, without_output=True)


def _from_git(root: Path) -> TreeListing | None:
    listed = git.ask(root, "ls-files", "-z", "-t", "--stage", "--others", "--exclude-standard")
    if not listed:
        return None

    @functools.cache
    def is_left_out(folder: str) -> bool:
        return bool(folder) and (is_left_out(posixpath.dirname(folder)) or is_generated(root / folder))

    names: set[str] = set()
    nested: set[str] = set()
    for line in listed.split("\0")[:-1]:
        if line[0] != "?":
            (nested if line.startswith("160000", 2) else names).add(line.partition("\t")[2])
        elif not is_left_out(line[2:].rpartition("/")[0]) and not _RELEASE_FILE.fullmatch(line, 2):
            (nested if line.endswith("/") else names).add(line[2:].rstrip("/"))
    found = TreeListing(names=list(names))
    for name in sorted(nested):
        if os.path.lexists(root / name / ".git"):
            inner = project_files(root / name)
            found.names += [f"{name}/{file}" for file in inner.names]
            found.repositories += [name, *(f"{name}/{folder}" for folder in inner.repositories)]
    return found


def walk(root: Path, *, without_output: bool = False) -> TreeListing:
    """List all but caches, environments, evidence and release files, whatever git ignores.

    `without_output` also leaves out the usual folders of build output, and any that ignores all its files.
    """
    found, pending, cache = TreeListing(), [""], str(cache_root())
    while pending:
        prefix = pending.pop()
        folder = f"{root}/{prefix}"
        try:
            with os.scandir(folder) as scanned:
                children = {child.name: child for child in scanned}
        except OSError:
            found.unreadable.append(prefix or ".")
            continue
        if prefix and (
            _is_marked(folder, children)
            or os.path.normpath(folder) == cache
            or (without_output and ".gitignore" in children and _gitignore(folder).split()[-1:] == [b"*"])
        ):
            continue
        if prefix and not children:
            found.empty.append(prefix)
        for name, child in children.items():
            if without_output and not prefix and name in _OUTPUTS and _is_folder(child):
                continue
            if not child.is_symlink() and _is_folder(child):
                if not _GENERATED.fullmatch(name):
                    pending.append(f"{prefix}{name}/")
            elif name != ".git" and not (
                prefix.startswith(_OUTPUTS) and _RELEASE_FILE.fullmatch(prefix + name)
            ):
                found.names.append(prefix + name)
    return found


def is_generated(folder: Path) -> bool:
    """Say whether the folder is a cache, an environment or compat's own output."""
    if _GENERATED.fullmatch(folder.name) or folder == cache_root():
        return True
    try:
        return _is_marked(str(folder), os.listdir(folder))  # noqa: PTH208
    except OSError:
        return False


def _is_folder(child: os.DirEntry[str]) -> bool:
    try:
        return child.is_dir()
    except OSError:
        return False


def _is_marked(folder: str, children: Collection[str]) -> bool:
    return (
        any(mark in children for mark in _MARKS)
        or any(name in children and is_record(Path(folder, name)) for name in RECORDS)
        or (".gitignore" in children and _gitignore(folder).startswith(b"# Written by compat"))
    )


def _gitignore(folder: str) -> bytes:
    try:
        return Path(folder, ".gitignore").read_bytes()
    except OSError:
        return b""


def follow(root: Path, names: Iterable[str], *, with_ignored: bool = False) -> FollowedPaths:
    """Get the status of each path. A symlink that leaves the list stands for the files that it leads to."""
    found, real_root = FollowedPaths(), root.resolve()
    links = _add_files(found, root, names)
    # git goes on listing a tracked file when its folder has become a symlink.
    if behind := tuple(f"{link}/" for link in links):
        found.files = {name: status for name, status in found.files.items() if not name.startswith(behind)}
    listed = {".", *found.files, *folders_of(found.files)} if links else set()
    pending: list[tuple[str, tuple[Path, ...]]] = [
        (link, (real_root,)) for link in links if not link.startswith(behind)
    ]
    while pending:
        name, above = pending.pop()
        try:
            status, real = (root / name).stat(), (root / name).resolve()
        except OSError:
            found.dead_ends.append(name)
            continue
        inside = real.relative_to(real_root).as_posix() if real.is_relative_to(real_root) else None
        if inside in listed:
            found.links[name] = posixpath.relpath(f"/{inside}", posixpath.dirname(f"/{name}"))
        elif stat.S_ISREG(status.st_mode):
            found.files[name] = status
        elif not real.is_dir() or is_generated(root / name) or any(p.is_relative_to(real) for p in above):
            found.dead_ends.append(name)
        else:
            inner = (None if with_ignored else _from_git(real)) or walk(real)
            found.unreadable += [f"{name}/{folder}" for folder in inner.unreadable]
            more = _add_files(found, root, (f"{name}/{file}" for file in inner.names))
            pending += [(link, (*above, real)) for link in more]
    return found


def _add_files(found: FollowedPaths, root: Path, names: Iterable[str]) -> list[str]:
    """Add the regular files among the names, and return the symlinks."""
    links, prefix = [], f"{root}/"
    for name in names:
        try:
            status = os.lstat(prefix + name)
        except PermissionError:
            found.unreadable.append(name)
        except OSError:
            continue
        else:
            if stat.S_ISREG(status.st_mode):
                found.files[name] = status
            elif stat.S_ISLNK(status.st_mode):
                links.append(name)
    return links
