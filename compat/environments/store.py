"""The package store: each wheel is installed once, with the bytecode that cells turned out to need.

An entry holds `site/` (site-packages), `root/` (scripts and data) and a `pyc-MAGIC/` for each Python.
No byte that a test wrote ever enters it.
"""

import contextlib
import dataclasses
import hashlib
import json
import os
import queue
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from compat.cache import entries, folders
from compat.environments.interpreters import Interpreter
from compat.index.client import Index
from compat.locks import uv
from compat.locks.hashes import hashed
from compat.model.files import File
from compat.model.locks import Lock
from compat.model.targets import Python
from compat.processes import command, variables
from compat.processes.session import scratch
from compat.util.cache_dir import cache_area, cache_root
from compat.util.errors import InconclusiveError, IndexFailure
from compat.util.files import digest, long_path, write_atomically
from compat.util.threads import thread_map

AREA = "packages"
BYTECODE = re.compile(r"(.*)__pycache__/([^/.]+)\.cpython-\d+\.pyc")
_DOWNLOADS = 4
_COMPILE = """
import json, py_compile, sys, warnings
warnings.simplefilter("ignore")
with open(sys.argv[1], encoding="utf-8") as jobs:
    for source, compiled in json.load(jobs):
        try:
            py_compile.compile(source, compiled, doraise=True)
        except py_compile.PyCompileError:
            pass
"""


class Bytecode(NamedTuple):
    """The paths of a module's source and its `.pyc`, both relative to site-packages."""

    source: str
    pyc: str
    written: str
    """The path at which a cell wrote the `.pyc`."""
    sha256: str | None
    """That file's hash before any test ran, if it existed by then."""


def key_of(file: File, python: Python) -> str:
    """Compute the file's key in the store.

    Only an sdist's key includes the Python and the build constraints, since a wheel installs the same under all.
    """
    built_with = [None] if file.is_wheel else [python.abi, *file.build_constraints]
    return digest(file.sha256 or file.directory_hash or (file.url, file.size), *built_with)


def contains(file: File, python: Python) -> bool:
    """Say whether the store has an entry for the file."""
    return (cache_root() / AREA / key_of(file, python)).is_dir()


def site_packages(python: Python) -> str:
    """Return the path of site-packages inside a virtual environment."""
    return "Lib/site-packages" if os.name == "nt" else f"lib/python{python}/site-packages"


def create_venv(interpreter: Interpreter, folder: Path) -> Path:
    """Create an empty environment, and return its Python.

    It is relocatable, so that its scripts work in any other environment.
    """
    made = uv.run(
        "venv", "--quiet", "--relocatable", "--no-project", "--python", interpreter.executable, folder
    )
    if not made.ok:
        raise InconclusiveError(f"Could not create an environment: {uv.error_message(made)}")
    return folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def fetch(index: Index, files: Sequence[File], interpreter: Interpreter, log: Path | None) -> None:
    """Download and install the files that the store lacks, a few at a time and the largest first."""
    waiting: queue.SimpleQueue[File] = queue.SimpleQueue()
    for file in sorted(files, key=lambda file: -(file.size or 0)):
        if not contains(file, interpreter.python):
            waiting.put(file)

    def install_queued(_: int) -> None:
        # One folder for many files, since uv asks the Python at each new path about itself.
        with scratch(large=True) as work, contextlib.suppress(queue.Empty):
            while file := waiting.get_nowait():
                with folders.exclusive(key_of(file, interpreter.python)):
                    if not contains(file, interpreter.python):
                        _create(index, file, interpreter, work, log)

    thread_map(install_queued, range(min(_DOWNLOADS, waiting.qsize())), _DOWNLOADS)


@contextlib.contextmanager
def installed(
    index: Index,
    file: File,
    interpreter: Interpreter,
    log: Path | None,
    known: Mapping[str, folders.Stamp] | None,
) -> Iterator[folders.Folder]:
    """Yield the file's entry, newly created or verified beyond what is `known`, while holding its lock."""
    key = key_of(file, interpreter.python)
    with folders.exclusive(key):
        if not (entry := folders.find(AREA, key, known)):
            with scratch() as work:
                entry = _create(index, file, interpreter, work, log)
        yield entry


def add_bytecode(key: str, interpreter: Interpreter, wanted: Iterable[Bytecode]) -> None:
    """Add compiled modules to an entry.

    The entry is not verified here: its sources keep their stamps, so damage shows at its next use.
    """
    kind = f"pyc-{interpreter.magic}"
    with folders.exclusive(key), scratch() as work:
        path = long_path(cache_area(AREA) / key)
        if (manifest := folders.manifest_of(path)) is None:
            return
        entry = folders.Folder(path, manifest)
        new = {name: module for module in wanted if (name := f"{kind}/{module.pyc}") not in manifest}
        jobs = []
        for name, module in new.items():
            (target := entry.files / name).parent.mkdir(parents=True, exist_ok=True)
            if content := _trusted_bytecode(module):
                target.write_bytes(content)
            else:
                jobs.append((str(entry.files / "site" / module.source), str(target)))
        (work / "jobs").write_text(json.dumps(jobs), encoding="utf-8")
        compiler: command.Command = [interpreter.executable, "-I", "-S", "-c", _COMPILE, work / "jobs"]
        if new and (not jobs or command.run(compiler, env=variables.inherited()).ok):
            for name in new:
                with contextlib.suppress(FileNotFoundError):
                    manifest[name] = folders.stamp((entry.files / name).stat())
            entry.seal()


def _trusted_bytecode(module: Bytecode) -> bytes | None:
    """Read the `.pyc` that a cell wrote, if it still has the hash that it had before any test ran."""
    content = Path(module.written).read_bytes() if module.sha256 else b""
    return content if hashlib.sha256(content).hexdigest() == module.sha256 else None


def _create(
    index: Index, file: File, interpreter: Interpreter, work: Path, log: Path | None
) -> folders.Folder:
    key, lineage = key_of(file, interpreter.python), digest("last stored", file.name)

    def fill(entry: Path) -> None:
        _install(index, _with_local_path(index, file), interpreter, entry, work, log)
        last = entries.load_json("hashes", lineage) if file.path else None
        if earlier := last and folders.find(AREA, last):
            _inherit_bytecode(earlier, long_path(entry))

    made = folders.create(AREA, key, fill)
    if file.path:
        entries.save_json("hashes", lineage, key)
    return made


def _inherit_bytecode(earlier: folders.Folder, entry: Path) -> None:
    """Give a rebuilt wheel the bytecode of the modules that are the same as in the last one."""
    stored = long_path(earlier.files)
    for name in earlier.manifest:
        kind, _, pyc = name.partition("/")
        if kind.startswith("pyc-") and (match := BYTECODE.fullmatch(pyc)):
            old, new = (top / "site" / f"{match[1]}{match[2]}.py" for top in (stored, entry))
            with contextlib.suppress(OSError):
                if old.read_bytes() == new.read_bytes():
                    written = old.stat().st_mtime_ns  # bytecode holds its source's time
                    os.utime(new, ns=(written, written))
                    write_atomically(entry / name, (stored / name).read_bytes())


def _with_local_path(index: Index, file: File) -> File:
    """Find a local file of the lock on this machine.

    A lock made on another machine may give a path that differs here.
    """
    if file.path is None or file.path.exists():
        return file
    if same_name := next((f for f in index.files(file.name) if f.filename == file.filename), None):
        return dataclasses.replace(file, url=same_name.url)
    raise IndexFailure(f"{file.path} is in the lock but not on this machine. Add its folder to find-links.")


def _install(
    index: Index, file: File, interpreter: Interpreter, entry: Path, work: Path, log: Path | None
) -> None:
    """Install one file with uv into an empty environment, and move what it added into the entry."""
    venv = work / "venv"
    python = create_venv(interpreter, venv)
    before = folders.stamps(venv)
    (work / "pylock.toml").write_text(Lock.of([[hashed(index, file)]]).text, encoding="utf-8")
    (work / "build.txt").write_text("\n".join(file.build_constraints), encoding="utf-8")
    finished = uv.run(
        *("pip", "install", "--quiet", "--no-deps", "--preview-features", "pylock", "--python", python),
        *("--link-mode", "hardlink", "--requirements", work / "pylock.toml"),
        *(["--build-constraints", str(work / "build.txt")] if file.build_constraints else []),
        settings=dataclasses.replace(index.settings, as_of=None) if file.is_wheel else index.settings,
        # What a build installs for itself must share no file with an entry.
        cache=work / ("cache" if file.is_wheel else f"cache-{file.name}"),
        log=log,
    )
    if not finished.ok:
        raise IndexFailure(f"Could not install {file.filename}: {uv.error_message(finished)}")
    for name in before:
        (venv / name).unlink()
    (venv / site_packages(interpreter.python)).rename(entry / "site")
    venv.rename(entry / "root")
