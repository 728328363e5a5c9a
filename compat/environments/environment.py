"""A virtual environment made of hard links into the store, which notices every change to itself."""

import contextlib
import functools
import os
import posixpath
import re
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging import tags

from compat.cache import folders
from compat.environments import interpreters, store
from compat.errors import InconclusiveError
from compat.index.client import Index
from compat.index.files import File
from compat.locks.lock import Lock
from compat.processes import variables
from compat.processes.session import scratch
from compat.targets import Python, supported_tags

_BYTECODE = re.compile(r"(.*)__pycache__/([^/.]+)\.cpython-\d+\.pyc")


@dataclass(frozen=True, kw_only=True)
class Changes:
    """What happened to an environment since it was made."""

    shared: tuple[str, ...]
    """Files that were written in place. Any environment linked to them may have done it, and saw it."""
    own: tuple[str, ...]
    """Files that were added, removed or replaced here alone."""
    bytecode: tuple[str, ...]


class Environment:
    def __init__(self, folder: Path, interpreter: interpreters.Interpreter, *, private: bool) -> None:
        self.folder = folder
        self.interpreter = interpreter
        self.private = private
        self.python = store.create_venv(interpreter, folder)
        self._site = store.site_packages(interpreter.python)
        self.site_packages = folder / self._site
        self._expected = folders.stamps(folder)
        self._owners: dict[str, File] = {}

    def variables(self, base: Mapping[str, str] | None = None) -> dict[str, str]:
        """The variables of a process inside this environment."""
        base = variables.inherited() if base is None else base
        return {
            **base,
            **variables.outer_markers(),
            "PATH": os.pathsep.join([str(self.python.parent), base.get("PATH", os.defpath)]),
            "VIRTUAL_ENV": str(self.folder),
            "PYTHONNOUSERSITE": "1",
        }

    def install(self, index: Index, files: Sequence[File], log: Path | None = None) -> None:
        """Where two wheels hold the same path, the later one wins."""
        store.fetch(index, files, self.interpreter, log)
        for file in files:
            with store.installed(index, file, self.interpreter, log) as entry:
                self._link(file, entry)

    def add_file(self, name: str, text: str) -> None:
        """Put a file of our own into site-packages."""
        (path := self.site_packages / name).write_text(text, encoding="utf-8")
        self._expected[f"{self._site}/{name}"] = folders.stamp(path.stat())

    def changes(self) -> Changes:
        found = folders.stamps(self.folder)
        shared, own, bytecode = [], [], []
        for name in found.keys() | self._expected.keys():
            if found.get(name) == self._expected.get(name):
                continue
            if name not in self._expected and "__pycache__/" in name:
                bytecode.append(name)
            elif name in found and name in self._owners and not self.private:
                shared.append(name)
            else:
                own.append(name)
        return Changes(shared=tuple(sorted(shared)), own=tuple(sorted(own)), bytecode=tuple(bytecode))

    def share_bytecode(self, written: Iterable[str], vouched: Mapping[str, str] | None = None) -> None:
        """Have the store keep bytecode for the modules that were compiled here.

        `vouched` has the hashes, by path, of files that were written before any test ran. All others, and any
        that has changed since, the store compiles again from its own sources.
        """
        wanted: defaultdict[File, list[store.Bytecode]] = defaultdict(list)
        for name in written:
            pyc, path = name.removeprefix(f"{self._site}/"), str(self.folder / name)
            match = _BYTECODE.fullmatch(pyc)
            if match and (
                owner := self._owners.get(f"{self._site}/{(source := f'{match[1]}{match[2]}.py')}")
            ):
                wanted[owner].append(store.Bytecode(source, pyc, path, (vouched or {}).get(path)))
        for file, modules in wanted.items():
            store.add_bytecode(file, self.interpreter, modules)

    def _link(self, file: File, entry: folders.Folder) -> None:
        places = {"site": f"{self._site}/", f"pyc-{self.interpreter.magic}": f"{self._site}/", "root": ""}
        made: set[str] = set()
        source_root, root = str(entry.files), str(self.folder)
        for stored, stamp in entry.manifest.items():
            kind, _, rest = stored.partition("/")
            if kind not in places or (kind == "site" and "__pycache__/" in rest):
                continue
            name = places[kind] + rest
            if (parent := posixpath.dirname(name)) not in made:
                made.add(parent)
                Path(root, parent).mkdir(parents=True, exist_ok=True)
            if name in self._expected:
                Path(root, name).unlink()
            self._place(f"{source_root}/{stored}", f"{root}/{name}")
            self._expected[name], self._owners[name] = stamp, file

    def _place(self, source: str, destination: str) -> None:
        if not self.private:
            try:
                return os.link(source, destination)
            except OSError:  # a file system without hard links, or a file with too many
                pass
        shutil.copy2(source, destination)
        return None


@contextlib.contextmanager
def environment(
    index: Index,
    python: Python,
    lock: Lock,
    wheels: Sequence[File] = (),
    *,
    private: bool = False,
    log: Path | None = None,
) -> Iterator[Environment]:
    """The lock and those wheels, installed. A `private` environment has copies in place of links."""
    interpreter = interpreters.find(python)
    with scratch(large=True) as folder:
        made = Environment(folder / "venv", interpreter, private=private)
        made.install(index, [*files_to_install(lock, python), *wheels], log)
        yield made


def files_to_install(lock: Lock, python: Python) -> list[File]:
    """For each locked release, the file that fits this machine best."""
    return [best_here(files, python) for files in lock.releases.values()]


def best_here(files: Sequence[File], python: Python) -> File:
    """The best wheel for this very machine, or else the sdist."""
    ranks = _ranks_here(python)
    ranked = [(ranks[tag], file) for file in files for tag in file.tags if tag in ranks]
    ranked += [(len(ranks), file) for file in files if not file.is_wheel]
    if not ranked:
        raise InconclusiveError(
            f"{files[0].filename} does not install on this machine, which may be too old."
        )
    return min(ranked, key=lambda pair: pair[0])[1]


@functools.cache
def _ranks_here(python: Python) -> dict[tags.Tag, int]:
    return {tag: rank for rank, tag in enumerate(supported_tags(python, list(tags.platform_tags())))}
