"""Finds a Python interpreter: the running one, then on PATH, in pyenv, conda and uv, and last by download."""

import contextlib
import json
import os
import re
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from compat.cache import entries, folders
from compat.locks import uv
from compat.model.targets import Platform, Python
from compat.processes import command, variables
from compat.util.errors import InconclusiveError
from compat.util.files import digest

_QUERY = """
import importlib.util, json, platform, sys, sysconfig
print(json.dumps({
    "implementation": sys.implementation.name,
    "minor": sys.version_info[1],
    "free_threaded": bool(sysconfig.get_config_var("Py_GIL_DISABLED")),
    "machine": sysconfig.get_platform()[4:].upper() if sys.platform == "win32" else platform.machine(),
    "is_64_bit": sys.maxsize > 2**32,
    "executable": getattr(sys, "_base_executable", sys.executable),
    "version": platform.python_version(),
    "build": sys.version,
    "magic": importlib.util.MAGIC_NUMBER.hex(),
}))
"""
_found: dict[Python, "Interpreter | InconclusiveError"] = {}
_searching = threading.Lock()


@dataclass(frozen=True, kw_only=True)
class Interpreter:
    """A CPython installation on this machine."""

    python: Python
    executable: Path
    version: str
    build: str
    """`sys.version`."""
    magic: str
    """The magic number of its bytecode format."""


def find(python: Python) -> Interpreter:
    """Find the interpreter, and have uv download it if need be. Each Python is searched for once."""
    with _searching:
        if python not in _found:
            _found[python] = installed(python) or _downloaded(python)
    if isinstance(found := _found[python], InconclusiveError):
        raise found
    return found


def installed(python: Python) -> Interpreter | None:
    """Find the interpreter if it is on this machine already."""
    if found := _first(python, _candidates(python)):
        return found
    answer = uv.run(
        "python", "find", "--no-project", "--system", "--no-python-downloads", f"cpython@{python}"
    )
    return _first(python, map(Path, answer.output.splitlines()[-1:])) if answer.ok else None


def _first(python: Python, candidates: Iterator[Path]) -> Interpreter | None:
    return next(filter(None, (_inspect(python, path) for path in candidates if path.is_file())), None)


def _candidates(python: Python) -> Iterator[Path]:
    if sys.version_info[1] == python.minor:
        yield Path(getattr(sys, "_base_executable", sys.executable))
    name = f"python{python}.exe" if os.name == "nt" else f"python{python}"
    # What a shim runs depends on the folder that it is run in.
    yield from (Path(folder, name) for folder in os.get_exec_path() if Path(folder).name != "shims")
    for prefix in _prefixes():
        if os.name != "nt":
            yield prefix / "bin" / name
        elif (prefix / f"python3{python.minor}.dll").exists():
            yield from (prefix / name, prefix / "python.exe")


def _prefixes() -> Iterator[Path]:
    """List the folders where pyenv, conda and GitHub's runners keep Pythons, newest first in each."""
    home, env = Path.home(), os.environ.get
    pyenv = Path(env("PYENV_ROOT") or home / ".pyenv")
    condas = [home / name for name in (".conda", "miniconda3", "miniforge3", "anaconda3", "micromamba")]
    condas += [Path(at) for name in ("MAMBA_ROOT_PREFIX", "CONDA_PREFIX", "CONDA") if (at := env(name))]
    places = [(pyenv, "versions/*"), (pyenv, "pyenv-win/versions/*"), *((root, "envs/*") for root in condas)]
    places += [(Path(tools), "Python/*/*")] if (tools := env("RUNNER_TOOL_CACHE")) else []
    for root, pattern in places:
        yield from sorted(root.glob(pattern), key=lambda p: list(map(int, re.findall(r"\d+", str(p)))))[::-1]
    yield from condas
    with contextlib.suppress(OSError, UnicodeError):
        yield from map(Path, (home / ".conda/environments.txt").read_text(encoding="utf-8").splitlines())


def _downloaded(python: Python) -> Interpreter | InconclusiveError:
    why = "UV_PYTHON_DOWNLOADS forbids downloading it"
    if os.environ.get("UV_PYTHON_DOWNLOADS") not in ("never", "manual"):
        fetched = uv.run("python", "install", "--no-bin", "--no-registry", f"cpython@{python}")
        if fetched.ok and (found := installed(python)):
            return found
        why = f"uv could not download it ({uv.error_message(fetched)[-120:]})"
    return InconclusiveError(
        f"Python {python} is not on PATH or in pyenv, conda or uv, and {why}. "
        "Install it, or exclude its cells."
    )


def _inspect(python: Python, path: Path) -> Interpreter | None:
    """Query the executable, and describe it if it is the wanted CPython for this machine."""
    key = digest(_QUERY, path, path.resolve(), folders.stamp(path.stat()))
    facts = entries.load_json("interpreters", key)
    if facts is None or not Path(facts["executable"]).exists():
        try:
            answer = command.run([path, "-I", "-c", _QUERY], env=variables.inherited(), timeout=60)
            facts = json.loads(answer.output.strip().splitlines()[-1])
        except (OSError, ValueError, IndexError):
            return None
        entries.save_json("interpreters", key, facts)
    usable = (facts["implementation"], facts["machine"]) == ("cpython", Platform.current().native_machine)
    if not (usable and facts["is_64_bit"]) or Python(facts["minor"], facts["free_threaded"]) != python:
        return None
    executable = Path(facts["executable"])
    return Interpreter(
        python=python,
        executable=executable,
        version=facts["version"],
        build=facts["build"],
        magic=facts["magic"],
    )
