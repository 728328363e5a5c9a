"""The audit hook that records what a process reads, and what lasting state the subject changes."""

from __future__ import annotations

import os
import sys
from os.path import join

from _compat_paths import abspath, lexists, realpath
from _compat_shadows import ShadowWatch
from _compat_tree import is_in_wheel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

PYTHON_PREFIXES = tuple(join(prefix, "") for prefix in {sys.prefix, sys.base_prefix})
UNTRACED = "*"
"""Recorded when a program starts whose reads we cannot see."""
_IGNORED = (*PYTHON_PREFIXES, "/proc/", "/sys/", "/dev/")
_LISTINGS = ("os.listdir", "os.scandir")
_LINKS = ("os.link", "os.symlink")
_SHELLS = ("os.system", "os.startfile")
_PROGRAM_ARGUMENT = {
    **dict.fromkeys(("subprocess.Popen", "os.exec", "os.posix_spawn", *_SHELLS), 0),
    "os.spawn": 1,
}
_CHANGES = ("os.mkdir", "os.remove", "os.rmdir", "os.rename", "os.chmod", "os.utime", "sqlite3.connect")
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT
_APPENDING = os.O_WRONLY | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)
_open, _write, _close = os.open, os.write, os.close  # tests patch these


def install(settings: dict[str, Any], shadows: ShadowWatch) -> None:
    """Add the hook, which also shows `shadows` what the process runs."""
    recorder = _Recorder(settings)
    handlers = {
        "open": recorder.see_open,
        **dict.fromkeys(_LISTINGS, recorder.see_listing),
        **dict.fromkeys(_LINKS, recorder.see_link),
        **dict.fromkeys(_PROGRAM_ARGUMENT, recorder.see_program),
        **dict.fromkeys(_CHANGES, recorder.see_change),
    }
    watched = frozenset((*handlers, *shadows.EVENTS))

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event not in watched:
            return
        try:
            if event in handlers:
                handlers[event](event, arguments)
            if event in shadows.EVENTS:
                shadows.see(event, arguments)
        except Exception:  # an audit hook that raises would fail the call that it watches
            return

    sys.addaudithook(hook)


class _Recorder:
    def __init__(self, settings: dict[str, Any]) -> None:
        self._record, self._record_state = appender(settings["reads"]), appender(settings["state"])
        self._own_files = [settings[key] for key in ("reads", "state", "shadows", "unpackaged")]
        self._temporary = (join(settings["temporary"], ""), join(realpath(settings["temporary"]), ""))

    def see_open(self, event: str, arguments: tuple[Any, ...]) -> None:
        name, mode, flags = arguments
        if isinstance(name, str) and name in self._own_files:  # written with the subject on the stack
            return
        if not (path := self._path(name)):
            given = "" if isinstance(name, int) or flags & os.O_WRONLY else abspath(os.fsdecode(name))
            if given.startswith(self._temporary[0]) and "pytest-of-" not in given[len(self._temporary[0]) :]:
                self._record(given)  # an earlier suite may have left it
            return
        self._record(f">{path}" if flags & os.O_WRONLY else path)
        if flags & _WRITING:
            self._changed(path)
        # os.open, which has no mode, may be given a name in another folder, and the event does not say which.
        by_name = mode is None and not os.path.isabs(name) and not flags & os.O_WRONLY
        if by_name and path.endswith((".py", ".pyi", ".md", ".rst")):
            self._record(UNTRACED)

    def see_listing(self, event: str, arguments: tuple[Any, ...]) -> None:
        # On Windows, the coverage.py that compat starts lists every folder above a file, to learn how it is spelled.
        if sys.platform == "win32" and sys._getframe(2).f_globals.get("__name__") == "coverage.files":
            return
        if path := self._path(arguments[0]):
            self._record(path)

    def see_link(self, event: str, arguments: tuple[Any, ...]) -> None:
        """What a link leads to may be read under the link's name."""
        source, link = map(os.fsdecode, arguments[:2])
        self.see_listing(event, (join(os.path.dirname(link), source) if event == "os.symlink" else source,))
        self._changed(abspath(link))

    def see_program(self, event: str, arguments: tuple[Any, ...]) -> None:
        given = arguments[_PROGRAM_ARGUMENT[event] :]
        program = os.fsdecode(given[0] or _first_word(given[1]))
        if event in _SHELLS or not _is_traced(program, given[1]):
            self._record(UNTRACED)
        caller = _caller_in_the_wheel()
        if caller and caller.f_code.co_name != "<module>":  # which only asks for a version or a path
            self._record_state(f"whatever `{program}` writes")

    def see_change(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not (path := self._path(arguments[1 if event == "os.rename" else 0])):
            return
        if event == "sqlite3.connect":
            changes = "memory" not in os.path.basename(path) and arguments[0] != ""
        else:
            changes = event == "os.rename" or lexists(path) != (event == "os.mkdir")
        if changes:
            self._changed(path)

    def _path(self, name: Any) -> str | None:
        """Make the path absolute, and follow it out of the temporary folder. None for one that is no input."""
        if isinstance(name, int):
            return None
        path = abspath(os.fsdecode(name or "."))
        path = realpath(path) if path.startswith(self._temporary) else path
        return None if path.startswith((*_IGNORED, *self._temporary)) else path

    def _changed(self, path: str) -> None:
        if not path.startswith((*_IGNORED, *self._temporary)) and _caller_in_the_wheel():
            self._record_state(path)


def _caller_in_the_wheel() -> Any:
    """Return the frame of the innermost caller outside Python and other packages, if that is the subject's."""
    frame: Any = sys._getframe(1)
    while frame and frame.f_code.co_filename.startswith((*PYTHON_PREFIXES, "<")):
        if is_in_wheel(frame.f_code.co_filename):
            return frame
        frame = frame.f_back
    return None


def _first_word(command_line: str) -> str:
    """Find the program in a command line, which on Windows is all that `subprocess` reports."""
    return command_line.split('"')[1] if command_line.startswith('"') else command_line.partition(" ")[0]


def _is_traced(path: str, words: Any) -> bool:
    """Whether a child is this environment's Python, and runs the `.pth` file that records what it reads."""
    if not (path.startswith(os.path.join(sys.prefix, "")) and os.path.basename(path).startswith("python")):
        return False
    words = words.split() if isinstance(words, str) else map(os.fsdecode, words)
    return not any(word[:1] == "-" and word[1:].isalpha() and "S" in word for word in words)


def appender(list_file: str) -> Callable[[str], None]:
    """Make a function that adds a path to the file, once."""
    seen = {list_file}

    def append(path: str) -> None:
        if path not in seen:
            seen.add(path)
            file = _open(list_file, _APPENDING)
            _write_at_end(file, os.fsencode(path) + b"\0")
            _close(file)

    return append


if sys.platform == "win32":
    from msvcrt import LK_NBLCK, LK_UNLCK, locking
    from os import lseek
    from time import sleep

    _BEYOND_THE_END = 2**30

    def _write_at_end(file: int, data: bytes) -> None:
        """Windows appends by a seek and a write, so processes take turns by locking a byte that nobody reads."""
        lseek(file, _BEYOND_THE_END, os.SEEK_SET)
        for _ in range(1000):  # not for ever: a signal's handler may have interrupted the holder
            try:
                locking(file, LK_NBLCK, 1)
            except OSError:
                sleep(0.005)
                continue
            _write(file, data)
            lseek(file, _BEYOND_THE_END, os.SEEK_SET)
            locking(file, LK_UNLCK, 1)
            return
        _write(file, data)

else:
    _write_at_end = _write
