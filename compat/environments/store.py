"""The store: each wheel installed once, with the bytecode that cells turned out to need.

An entry holds `site/` (site-packages), `root/` (scripts and data) and a `pyc-MAGIC/` for each Python.
No byte that a test wrote ever enters it.
"""

import contextlib
import dataclasses
import hashlib
import json
import os
import queue
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from compat.cache import folders
from compat.environments.interpreters import Interpreter
from compat.index.client import Index
from compat.locks import uv
from compat.model.files import File
from compat.model.locks import Lock
from compat.model.targets import Python
from compat.processes import command, variables
from compat.processes.session import scratch
from compat.util.cache_dir import cache_area, cache_root
from compat.util.errors import InconclusiveError, IndexFailure
from compat.util.files import digest
from compat.util.threads import thread_map

AREA = "packages"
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
    """A module's source and its `.pyc`, both relative to site-packages."""

    source: str
    pyc: str
    written: str
    """Where a cell has compiled it."""
    sha256: str | None
    """What that file held before any test ran, if it was there by then."""


def key_of(file: File, python: Python) -> str:
    """A wheel installs the same under every Python that takes it. An sdist does not."""
    return digest(file.sha256 or (file.url, file.size), None if file.is_wheel else python.abi)


def holds(file: File, python: Python) -> bool:
    return (cache_root() / AREA / key_of(file, python)).is_dir()


def site_packages(python: Python) -> str:
    """Where packages lie in a virtual environment."""
    return "Lib/site-packages" if os.name == "nt" else f"lib/python{python}/site-packages"


def create_venv(interpreter: Interpreter, folder: Path) -> Path:
    """Make an empty environment, and return its Python. Relocatable, so its scripts work in any other."""
    made = uv.run(
        "venv", "--quiet", "--relocatable", "--no-project", "--python", interpreter.executable, folder
    )
    if not made.ok:
        raise InconclusiveError(f"Could not create an environment: {uv.complaint(made)}")
    return folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def fetch(index: Index, files: Sequence[File], interpreter: Interpreter, log: Path | None) -> None:
    """Make the entries that are missing, a few at a time and the largest first."""
    waiting: queue.SimpleQueue[File] = queue.SimpleQueue()
    for file in sorted(files, key=lambda file: -(file.size or 0)):
        if not holds(file, interpreter.python):
            waiting.put(file)

    def take_turns(_: int) -> None:
        # One folder for many files, since uv asks the Python at each new path about itself.
        with scratch(large=True) as work, contextlib.suppress(queue.Empty):
            while file := waiting.get_nowait():
                with folders.exclusive(key_of(file, interpreter.python)):
                    if not holds(file, interpreter.python):
                        _create(index, file, interpreter, work, log)

    thread_map(take_turns, range(min(_DOWNLOADS, waiting.qsize())), _DOWNLOADS)


@contextlib.contextmanager
def installed(
    index: Index, file: File, interpreter: Interpreter, log: Path | None
) -> Iterator[folders.Folder]:
    """The file's entry, whole and untouched, and kept from others meanwhile."""
    key = key_of(file, interpreter.python)
    with folders.exclusive(key):
        if not (entry := folders.find(AREA, key)):
            with scratch() as work:
                entry = _create(index, file, interpreter, work, log)
        yield entry


def add_bytecode(key: str, interpreter: Interpreter, wanted: Iterable[Bytecode]) -> None:
    """The entry is not checked here: its sources keep their stamps, so damage shows at its next use."""
    kind = f"pyc-{interpreter.magic}"
    with folders.exclusive(key), scratch() as work:
        path = cache_area(AREA) / key
        if (manifest := folders.manifest_of(path)) is None:
            return
        entry = folders.Folder(path, manifest)
        new = {name: module for module in wanted if (name := f"{kind}/{module.pyc}") not in manifest}
        jobs = []
        for name, module in new.items():
            (target := entry.files / name).parent.mkdir(parents=True, exist_ok=True)
            if content := _vouched(module):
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


def _vouched(module: Bytecode) -> bytes | None:
    content = Path(module.written).read_bytes() if module.sha256 else b""
    return content if hashlib.sha256(content).hexdigest() == module.sha256 else None


def _create(
    index: Index, file: File, interpreter: Interpreter, work: Path, log: Path | None
) -> folders.Folder:
    return folders.create(
        AREA,
        key_of(file, interpreter.python),
        lambda entry: _install(index, _located(index, file), interpreter, entry, work, log),
    )


def _located(index: Index, file: File) -> File:
    """A lock made on another machine may name a local file that lies elsewhere here."""
    if file.path is None or file.path.exists():
        return file
    if twin := next((f for f in index.files(file.name) if f.filename == file.filename), None):
        return dataclasses.replace(file, url=twin.url)
    raise IndexFailure(f"{file.path} is in the lock but not on this machine. Add its folder to find-links.")


def _install(
    index: Index, file: File, interpreter: Interpreter, entry: Path, work: Path, log: Path | None
) -> None:
    venv = work / "venv"
    python = create_venv(interpreter, venv)
    before = folders.stamps(venv)
    (work / "pylock.toml").write_text(Lock.of([[file]]).text, encoding="utf-8")
    finished = uv.run(
        *("pip", "install", "--quiet", "--no-deps", "--preview-features", "pylock", "--python", python),
        *("--link-mode", "hardlink", "--requirements", work / "pylock.toml"),
        settings=dataclasses.replace(index.settings, as_of=None) if file.is_wheel else index.settings,
        # What a build installs for itself must share no file with an entry.
        cache=work / ("cache" if file.is_wheel else f"cache-{file.name}"),
        log=log,
    )
    if not finished.ok:
        raise IndexFailure(f"Could not install {file.filename}: {uv.complaint(finished)}")
    for name in before:
        (venv / name).unlink()
    (venv / site_packages(interpreter.python)).rename(entry / "site")
    venv.rename(entry / "root")
