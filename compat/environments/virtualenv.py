"""A virtual environment that is made of hard links into the store, and can list the changes to its files."""

import os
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
from compat.util.files import folders_of, long_path


@dataclass(frozen=True, kw_only=True)
class Changes:
    """The files of an environment that changed since it was installed."""

    shared: tuple[str, ...]
    """Files that were written in place. Any environment that links to them may have written, and all are affected."""
    own: tuple[str, ...]
    """Files that were added, removed or replaced here alone."""
    bytecode: tuple[str, ...]


class Environment:
    """A virtual environment that records the expected state of each of its files."""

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
        self._manifests: dict[str, dict[str, folders.Stamp]] = {}
        """Those of the linked entries, by key. `changes` checks their files, so the store need not."""
        self._spellings = self._read_spellings()
        """Each path by its lower case, on a file system that ignores case."""
        self._has_respelled = False
        self.unmodified = False
        """Whether the last call of `changes` found nothing but new bytecode."""

    def variables(self, base: Mapping[str, str] | None = None) -> dict[str, str]:
        """Return the environment variables of a process that runs in this environment."""
        base = variables.inherited() if base is None else base
        return {
            **base,
            **variables.outer_markers(),
            "PATH": os.pathsep.join([str(self.python.parent), base.get("PATH", os.defpath)]),
            "VIRTUAL_ENV": str(self.folder),
            "PYTHONNOUSERSITE": "1",
        }

    def install(self, index: Index, files: Sequence[File], log: Path | None = None) -> None:
        """Link the files' packages in from the store.

        Where two wheels hold the same path, the later one wins.
        """
        store.fetch(index, files, self.interpreter, log)
        for file in files:
            key = store.key_of(file, self.interpreter.python)
            with store.installed(index, file, self.interpreter, log, self._manifests.get(key)) as entry:
                self._link(entry)
                self._manifests[key] = entry.manifest

    def reduce_to(self, files: Sequence[File]) -> None:
        """Remove every package but those of `files`, and what use has added: bytecode and empty folders."""
        if self._has_respelled:
            raise FileExistsError("Two of its packages spell one path in different cases.")
        keys = {store.key_of(file, self.interpreter.python) for file in files}
        for name in [name for name, key in self._owners.items() if key not in keys]:
            del self._expected[name], self._owners[name]
        self._manifests = {key: manifest for key, manifest in self._manifests.items() if key in keys}
        self._spellings, self.unmodified = self._read_spellings(), False
        _keep_only(self._expected, str(long_path(self.folder)), "", self.folder.stat().st_mode)

    def add_file(self, name: str, text: str) -> None:
        """Write one of compat's own files into site-packages."""
        (path := self.site_packages / name).write_text(text, encoding="utf-8")
        self._expected[f"{self._site}/{name}"] = folders.stamp(path.stat())

    def has_installed(self, name: str) -> bool:
        """Whether the file is one that a locked package or a wheel brought."""
        return name in self._owners

    def changes(self) -> Changes:
        """Compare the files on disk with what was installed."""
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
        self.unmodified = not shared and not own
        return Changes(shared=tuple(sorted(shared)), own=tuple(sorted(own)), bytecode=tuple(bytecode))

    def share_bytecode(self, written: Iterable[str], trusted_hashes: Mapping[str, str] | None = None) -> None:
        """Add the bytecode of the modules that were compiled here to the store.

        `trusted_hashes` has the hashes, by path, of files that were written before any test ran. All others, and any
        that has changed since, the store compiles again from its own sources.
        """
        wanted: defaultdict[str, list[store.Bytecode]] = defaultdict(list)
        for name in written:
            pyc, path = name.removeprefix(f"{self._site}/"), str(self.folder / name)
            match = store.BYTECODE.fullmatch(pyc)
            if match and (
                owner := self._owners.get(f"{self._site}/{(source := f'{match[1]}{match[2]}.py')}")
            ):
                wanted[owner].append(store.Bytecode(source, pyc, path, (trusted_hashes or {}).get(path)))
        for key, modules in wanted.items():
            store.add_bytecode(key, self.interpreter, modules)

    def _link(self, entry: folders.Folder) -> None:
        places = {"site": f"{self._site}/", f"pyc-{self.interpreter.magic}": f"{self._site}/", "root": ""}
        made: set[str] = set()
        source_root, root, key = str(long_path(entry.files)), str(long_path(self.folder)), entry.path.name
        for stored, stamp in entry.manifest.items():
            kind, _, rest = stored.partition("/")
            if kind not in places or (kind == "site" and "__pycache__/" in rest):
                continue
            name = self._as_spelled(places[kind] + rest)
            if name in self._expected:
                if (self._owners.get(name), self._expected[name]) == (key, stamp):
                    continue
                Path(root, name).unlink()
            if (parent := name.rpartition("/")[0]) not in made:
                made.add(parent)
                Path(root, parent).mkdir(parents=True, exist_ok=True)
            self._place(f"{source_root}/{stored}".replace("/", os.sep), f"{root}/{name}".replace("/", os.sep))
            self._expected[name], self._owners[name] = stamp, key

    def _as_spelled(self, name: str) -> str:
        """Spell a path as the disk does. Where that ignores case, the first wheel to have a name decides."""
        if self._spellings is None or not name:
            return name
        if (folded := name.lower()) not in self._spellings:
            parent, slash, last = name.rpartition("/")
            self._spellings[folded] = self._as_spelled(parent) + slash + last
        self._has_respelled |= self._spellings[folded] != name
        return self._spellings[folded]

    def _read_spellings(self) -> dict[str, str] | None:
        if not (self.folder / "PYVENV.CFG").exists():
            return None
        return {name.lower(): name for name in (*self._expected, *folders_of(self._expected))}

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
