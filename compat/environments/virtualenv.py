"""A virtual environment made of hard links into the store, which notices every change to itself."""

import os
import re
import shutil
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from compat.cache import folders
from compat.environments import interpreters, store
from compat.index.client import Index
from compat.model.files import File
from compat.processes import variables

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
        self._owners: dict[str, str] = {}
        """For each linked path, the key of its entry in the store."""
        self.found_untouched = False
        """What the last look for changes found."""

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
                self._link(entry)

    def reduce_to(self, files: Sequence[File]) -> None:
        """Remove what other wheels brought, and all that was added by use: bytecode and empty folders."""
        keys = {store.key_of(file, self.interpreter.python) for file in files}
        for name in [name for name, key in self._owners.items() if key not in keys]:
            del self._expected[name], self._owners[name]
        self.found_untouched = False
        _keep_only(self._expected, str(self.folder), "", self.folder.stat().st_mode)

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
        self.found_untouched = not shared and not own
        return Changes(shared=tuple(sorted(shared)), own=tuple(sorted(own)), bytecode=tuple(bytecode))

    def share_bytecode(self, written: Iterable[str], vouched: Mapping[str, str] | None = None) -> None:
        """Have the store keep bytecode for the modules that were compiled here.

        `vouched` has the hashes, by path, of files that were written before any test ran. All others, and any
        that has changed since, the store compiles again from its own sources.
        """
        wanted: defaultdict[str, list[store.Bytecode]] = defaultdict(list)
        for name in written:
            pyc, path = name.removeprefix(f"{self._site}/"), str(self.folder / name)
            match = _BYTECODE.fullmatch(pyc)
            if match and (
                owner := self._owners.get(f"{self._site}/{(source := f'{match[1]}{match[2]}.py')}")
            ):
                wanted[owner].append(store.Bytecode(source, pyc, path, (vouched or {}).get(path)))
        for key, modules in wanted.items():
            store.add_bytecode(key, self.interpreter, modules)

    def _link(self, entry: folders.Folder) -> None:
        places = {"site": f"{self._site}/", f"pyc-{self.interpreter.magic}": f"{self._site}/", "root": ""}
        made: set[str] = set()
        source_root, root, key = str(entry.files), str(self.folder), entry.path.name
        for stored, stamp in entry.manifest.items():
            kind, _, rest = stored.partition("/")
            if kind not in places or (kind == "site" and "__pycache__/" in rest):
                continue
            name = places[kind] + rest
            if name in self._expected:
                if (self._owners.get(name), self._expected[name]) == (key, stamp):
                    continue
                Path(root, name).unlink()
            if (parent := name.rpartition("/")[0]) not in made:
                made.add(parent)
                Path(root, parent).mkdir(parents=True, exist_ok=True)
            self._place(f"{source_root}/{stored}", f"{root}/{name}")
            self._expected[name], self._owners[name] = stamp, key

    def _place(self, source: str, destination: str) -> None:
        if not self.private:
            try:
                return os.link(source, destination)
            except OSError:  # a file system without hard links, or a file with too many
                pass
        shutil.copy2(source, destination)
        return None


def _keep_only(names: Container[str], folder: str, prefix: str, mode: int) -> bool:
    """Remove all other files and the folders that are then empty, and say whether anything is left."""
    left = False
    with os.scandir(folder) as children:
        for child in list(children):
            if not child.is_dir(follow_symlinks=False):
                if not (kept := prefix + child.name in names):
                    Path(child).unlink()
            elif child.stat().st_mode != mode:
                raise PermissionError(f"The permissions of {child.path} were changed.")
            elif not (kept := _keep_only(names, child.path, f"{prefix}{child.name}/", mode)):
                Path(child).rmdir()
            left |= kept
    return left
