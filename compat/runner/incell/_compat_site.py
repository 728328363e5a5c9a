"""Runs at the start of every Python process in a cell, children included. Standard library only.

It keeps the source tree from shadowing the wheel, keeps bytecode out of the user's tree, records which files
are read, and dumps every thread's stack on request.
"""

from __future__ import annotations

import faulthandler
import os
import sys
from importlib import machinery

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

SITE = os.path.dirname(os.path.abspath(__file__))
PYTHON_PREFIXES = tuple(os.path.join(prefix, "") for prefix in {sys.prefix, sys.base_prefix})
UNTRACED = "*"
"""Recorded when a program starts whose reads we cannot see."""
_LISTINGS = ("os.listdir", "os.scandir")
_PROGRAM_ARGUMENT = {"subprocess.Popen": 0, "os.exec": 0, "os.posix_spawn": 0, "os.spawn": 1, "os.system": 0}
_WATCHED = frozenset(("open", *_LISTINGS, *_PROGRAM_ARGUMENT))

pinned: dict[str, str] = {}
"""For each module name, the only folder that it may come from."""
compiled: dict[str, bytes] = {}
"""The bytecode that this process has written, by path."""
stacks = -1
_wheel_files: set[str] = set()


def activate(subject: str, pins: dict[str, str], stacks_file: str, reads_file: str | None) -> None:
    """Install the hooks in this process. `_compat.pth` calls it at start-up."""
    global stacks
    if pinned:  # a .pth file can be run twice
        return
    pinned.update(pins)
    _pin_imports(subject)
    _confine_bytecode()
    stacks = os.open(stacks_file, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    if sys.platform != "win32":
        import signal

        faulthandler.register(signal.SIGURG, stacks)  # a signal that all other programs ignore
    if reads_file:
        _record_reads(reads_file)


def wheel_files() -> set[str]:
    """Return the paths that the subject's wheel installs, relative to site-packages."""
    if not _wheel_files:
        with open(os.path.join(SITE, "_compat_wheel.txt"), encoding="utf-8") as file:
            _wheel_files.update(file.read().split("\n"))
    return _wheel_files


def _pin_imports(subject: str) -> None:
    """Make each pinned module import only from its folder, and hide the subject's metadata in the tree.

    It patches the path finder itself, since pytest and others call that without going through
    `sys.meta_path`.
    """
    finder: Any = machinery.PathFinder
    find_spec, find_distributions = finder.find_spec, finder.find_distributions

    def pinned_spec(_: type, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in pinned:
            return find_spec(name, path, target)
        spec = find_spec(name, [pinned[name]], target)
        if spec and spec.submodule_search_locations is not None:  # a namespace would grow with sys.path
            spec.submodule_search_locations = [os.path.join(pinned[name], name.rpartition(".")[2])]
        return spec

    def without_leftovers(*arguments: Any, **options: Any) -> Iterator[Any]:
        for found in find_distributions(*arguments, **options):
            path = str(getattr(found, "_path", SITE))
            name = os.path.splitext(os.path.basename(path))[0].partition("-")[0]
            if path.startswith(SITE) or name.lower().replace(".", "_") != subject:
                yield found

    finder.find_spec, finder.find_distributions = classmethod(pinned_spec), staticmethod(without_leftovers)


def _confine_bytecode() -> None:
    """Let Python write bytecode only inside its own prefixes, and remember what it writes."""
    loader: Any = machinery.SourceFileLoader
    set_data = loader.set_data

    def confined(self: Any, path: str, data: bytes, *arguments: Any, **options: Any) -> None:
        if str(path).startswith(PYTHON_PREFIXES):
            set_data(self, path, data, *arguments, **options)
            compiled[str(path)] = data

    loader.set_data = confined


def _record_reads(reads_file: str) -> None:
    """Append each path that this process reads or lists to the file, from an audit hook."""
    seen = {reads_file}
    ignored = (*PYTHON_PREFIXES, "/proc/", "/sys/", "/dev/")

    def record(path: str) -> None:
        if path not in seen and not path.startswith(ignored):
            seen.add(path)
            file = os.open(reads_file, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
            os.write(file, os.fsencode(path) + b"\0")
            os.close(file)

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _WATCHED:
            return
        try:
            if event in _PROGRAM_ARGUMENT:
                program = os.fsdecode(arguments[_PROGRAM_ARGUMENT[event]] or "")
                if not (
                    program.startswith(PYTHON_PREFIXES) and os.path.basename(program).startswith("python")
                ):
                    record(UNTRACED)
            elif not isinstance(arguments[0], int) and (event in _LISTINGS or not arguments[2] & os.O_WRONLY):
                record(os.path.abspath(os.fsdecode(arguments[0] or ".")))
        except Exception:  # an audit hook that raises would fail the call that it watches
            return

    sys.addaudithook(hook)
