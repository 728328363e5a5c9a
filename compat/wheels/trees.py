"""Lists, hashes and copies the files of a source tree."""

import contextlib
import os
import re
import shutil
from pathlib import Path

from compat.util.files import digest, sha256_of
from compat.wheels import git

BUILD_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_GENERATED = re.compile(
    r"__pycache__|.*\.egg-info|\.(git|hg|svn|tox|nox|venv|compat|eggs|\w+_cache|hypothesis)"
)
_OUTPUTS = ("build", "dist", "wheelhouse")
_RELEASE_FILE = re.compile(r"(dist|wheelhouse)/.*\.(whl|tar\.gz)")
_READS_PARENT_FOLDER = re.compile(r"""\.\.["'/]|[_-]scm\b|[_-]vcs\b|versioneer""")


def files_in(folder: Path) -> list[str]:
    """List the files that git tracks or would track.

    Outside git, list all but caches, environments and build output.
    """
    listed = git.ask(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    if not listed:
        return _walk(folder)
    names = []
    for name in {name.rstrip("/") for name in listed.split("\0") if name}:
        path = folder / name
        if any(map(_GENERATED.fullmatch, name.split("/")[:-1])) or _RELEASE_FILE.fullmatch(name):
            continue
        if path.is_symlink() or path.is_file():
            names.append(name)
        elif (path / ".git").exists():  # a submodule
            names += [f"{name}/{inner}" for inner in files_in(path)]
    return sorted(names)


def _walk(root: Path) -> list[str]:
    names: list[str] = []
    for folder, folders, files in os.walk(root):
        here = Path(folder)
        files += [name for name in folders if (here / name).is_symlink()]
        folders[:] = [n for n in folders if not (_is_generated(here / n) or (here == root and n in _OUTPUTS))]
        names += [(here / name).relative_to(root).as_posix() for name in files if name != ".git"]
    return sorted(names)


def _is_generated(folder: Path) -> bool:
    with contextlib.suppress(OSError):
        if (folder / ".gitignore").read_bytes().split()[-1:] == [b"*"]:
            return True
    marks = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")
    return bool(_GENERATED.fullmatch(folder.name)) or any((folder / mark).exists() for mark in marks)


def fingerprint(path: Path) -> str | None:
    """Hash a file's content or a folder's listing. Returns None for a path that does not exist."""
    try:
        if path.is_dir():
            return digest(sorted(c.name for c in path.iterdir() if not (c.is_dir() and _is_generated(c))))
        return sha256_of(path) if path.is_file() else None
    except OSError:
        return None


def file_hashes(folder: Path) -> dict[str, str | None]:
    """Hash each of the project's files below the folder, by its relative path."""
    return {name: fingerprint(folder / name) for name in files_in(folder)}


def build_root(project: Path) -> Path:
    """Return the folder that a build needs: the project's, or its repository if the build looks above it."""
    texts = (
        (project / name).read_text("utf-8", "replace") for name in BUILD_FILES if (project / name).is_file()
    )
    if any(map(_READS_PARENT_FOLDER.search, texts)) and git.ask(project, "ls-files", "--", *BUILD_FILES):
        return Path(git.ask(project, "rev-parse", "--show-toplevel") or project).resolve()
    return project


def content_hash(project: Path, *, with_history: bool, without: Path | None = None) -> str:
    """Hash the files that a build of the project can see.

    `with_history` is for a project that may take its version from git.
    """
    root = build_root(project)
    paths = {name: root / name for name in files_in(root) if root / name != without}
    files = [(name, fingerprint(path), os.access(path, os.X_OK)) for name, path in paths.items()]
    history = None
    if with_history and (root / ".git").exists():
        history = [
            git.ask(root, "describe", "--tags", "--always", "--long"),
            git.ask(root, "branch", "--show-current"),
        ]
    return digest(project.relative_to(root).as_posix(), files, history)


def copy(project: Path, destination: Path) -> Path:
    """Make a clean copy of the project, and return the project's folder in it.

    The copy has git's history, which builds read versions from.
    """
    root = build_root(project)
    if (root / ".git").exists():
        git.ask(root, "clone", "--quiet", "--shared", "--no-checkout", root, destination)
    for name in files_in(root):
        source, target = root / name, destination / name
        target.parent.mkdir(parents=True, exist_ok=True)
        leaves = source.is_symlink() and source.exists() and not source.resolve().is_relative_to(root)
        if leaves and source.is_dir():
            shutil.copytree(source, target)
        elif source.is_symlink() and not leaves and source.exists():
            target.symlink_to(os.path.relpath(source.resolve(), source.parent), source.is_dir())
        elif source.is_file():
            shutil.copy(source, target)
    if (destination / ".git").exists():
        git.ask(destination, "reset", "--quiet")
    return destination / project.relative_to(root)
