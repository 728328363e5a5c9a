"""Tells the subject's own files in a source tree from the tests' helpers and data.

Every process of a cell imports this as it starts, so it imports next to nothing.
"""

from __future__ import annotations

import builtins
import os
import sys
from os.path import basename, dirname, join

from _compat_paths import abspath, isfile, realpath

SITE = dirname(abspath(__file__))
_WINDOWS_EXTENSIONS = join(sys.base_exec_prefix, "DLLs")
INSTALLED = tuple(join(folder, "") for folder in (sys.prefix, dirname(os.__file__), _WINDOWS_EXTENSIONS))
SOURCE_FOLDERS = ("", "src", "lib", "python")
_SAMPLE_FOLDERS = ("testing", "testdata", "fixtures", "data", "examples", "samples", "templates")
_STATEMENTS = (b"def ", b"class ", b"import ", b"from ")
_lists: dict[str, dict[str, None]] = {}


def wheel_files() -> dict[str, None]:
    """Return the paths of the wheel's modules and libraries, relative to site-packages."""
    return _listed("_compat_files.txt")


def wheel_imports() -> dict[str, None]:
    """Return the top-level names that the wheel's code seems to import."""
    return _listed("_compat_imports.txt")


def is_in_wheel(file: str) -> bool:
    return file.startswith(SITE) and file[len(SITE) + 1 :].replace(os.sep, "/") in wheel_files()


def is_test_name(name: str) -> bool:
    """Whether a module or folder is named like tests. Not `testing`, which is a part of many libraries."""
    stem = name.partition(".")[0]
    return (
        stem in ("test", "tests", "conftest", "testsuite", "unittests")
        or stem.startswith("test_")
        or stem.endswith(("_test", "_tests"))
    )


def read(file: str) -> bytes:
    """Read a file, which is empty if it cannot be read."""
    try:
        with builtins.open(file, "rb") as opened:
            return opened.read()
    except OSError:
        return b""


class SourceTree:
    """The files that a suite can reach outside the cell's environment and its temporary folder."""

    def __init__(self, root: str, temporary: str, top_levels: list[str]) -> None:
        self.root = realpath(root)
        self._root = self.root.split(os.sep)
        self._outside = (*INSTALLED, join(temporary, ""), join(realpath(temporary), ""))
        self._top_levels = top_levels
        self._packages: dict[str, bool] = {}
        self._renamed: dict[str, str | None] = {}
        self._by_name: dict[str, list[str]] = {}

    def holds(self, file: str) -> bool:
        return not file.startswith(self._outside) and not realpath(file).startswith(self._outside)

    def place_in_wheel(self, file: str) -> str | None:
        """Return the path that this file of the subject has in the wheel, or would have had. None for any other."""
        if not self.holds(file) or not isfile(file):
            return None
        place = self._place(realpath(file)) or self._place(abspath(file))
        if place is None or any(map(is_test_name, place.split("/")[1:])):
            return None
        folder, _, name = place.rpartition("/")
        builds = [path for path in self._named(name) if path.rpartition("/")[0] == folder]
        return place if place in builds or not builds else builds[0]

    def belongs_to_tests(self, folder: str) -> bool:
        return any(is_test_name(part) or part in _SAMPLE_FOLDERS for part in self._below_root(folder))

    def _below_root(self, folder: str) -> list[str]:
        parts = folder.split(os.sep)
        shared = next(n for n in range(len(parts), -1, -1) if parts[:n] == self._root[:n])
        return parts[shared:]

    def _place(self, file: str) -> str | None:
        parts = file.split(os.sep)
        for start, name in enumerate(parts[:-1]):
            if name in self._top_levels and self._is_package(os.sep.join(parts[:start]), name):
                return "/".join(parts[start:])
        folder, name = dirname(file), parts[-1]
        if not self._named(name) or self.belongs_to_tests(folder):
            return None
        for path in self._named(name):
            if "/" not in path and (self._is_source_folder(folder) or _same_code(file, path)):
                return path
        renamed = self._renamed_package(folder)
        return next((path for path in self._named(name) if path.rpartition("/")[0] == renamed), None)

    def _is_source_folder(self, folder: str) -> bool:
        return "/".join(self._below_root(folder)) in SOURCE_FOLDERS

    def _is_package(self, parent: str, name: str) -> bool:
        """Whether the folder is the package's source, and not a repository or tests named after it."""
        folder, init = join(parent, name), f"{name}/__init__.py"
        if folder not in self._packages:
            if self.belongs_to_tests(parent) or (init in wheel_files() and not isfile(join(parent, init))):
                found = False
            else:
                shared = (
                    p for p in wheel_files() if p.startswith(f"{name}/") and not is_test_name(basename(p))
                )
                copies = (join(parent, path) for path in shared if isfile(join(parent, path)))
                found = any(self._is_source_folder(parent) or _has_code(read(copy)) for copy in copies)
            self._packages[folder] = found
        return self._packages[folder]

    def _renamed_package(self, folder: str) -> str | None:
        """Find the wheel's folder that the build made of this one under another name, by the code in both."""
        if folder not in self._renamed:
            paths = (path for name in sorted(os.listdir(folder)) for path in self._named(name))
            same = next((p for p in paths if "/" in p and _same_code(join(folder, basename(p)), p)), None)
            is_package = same and isfile(join(folder, "__init__.py"))
            self._renamed[folder] = dirname(same) if same and is_package else None
        return self._renamed[folder]

    def _named(self, name: str) -> list[str]:
        """List the wheel's files with this module's name, whatever their suffix."""
        if not self._by_name:
            by_name: dict[str, list[str]] = {}
            for path in wheel_files():
                if path.partition("/")[0].partition(".")[0] in self._top_levels:
                    by_name.setdefault(basename(path).partition(".")[0], []).append(path)
            self._by_name = by_name
        return self._by_name.get(name.partition(".")[0], [])


def _same_code(file: str, path_in_wheel: str) -> bool:
    """Whether they hold the same code. A checkout on Windows may have other line endings than the wheel."""
    content = read(file)
    return _has_code(content) and content.splitlines() == read(join(SITE, path_in_wheel)).splitlines()


def _has_code(source: bytes) -> bool:
    lines = [line for line in source.splitlines() if not line.startswith(b"#")]
    return any(line.startswith(_STATEMENTS) or b" = " in line for line in lines)


def _listed(name: str) -> dict[str, None]:
    if name not in _lists:
        _lists[name] = dict.fromkeys(read(join(SITE, name)).decode().splitlines())
    return _lists[name]
