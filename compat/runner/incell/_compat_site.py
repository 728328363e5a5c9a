"""Runs at the start of every Python process in a cell, children included. Standard library only.

It keeps the source tree from shadowing the wheel, keeps bytecode out of the user's tree, records which files
are read, and dumps every thread's stack on request.
"""

from __future__ import annotations

import os
import sys
from importlib import machinery

import _compat_audit
from _compat_audit import PYTHON_PREFIXES, appender
from _compat_imports import ImportGuard
from _compat_shadows import ShadowWatch
from _compat_tree import SITE, SourceTree

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


_LONGEST_TIMER = 2**21  # seconds; Windows counts milliseconds in 32 bits

guard: ImportGuard
compiled: dict[str, bytes] = {}
"""The bytecode that this process has written, by path."""


def activate(settings: dict[str, Any]) -> None:
    """Install the hooks in this interpreter. `_compat.pth` calls it at start-up, in subinterpreters too."""
    global guard
    if "guard" in globals():  # a .pth file can be run twice
        return
    if sys.platform == "win32" and os.environ.get("PYTHONIOENCODING") == "utf-8:surrogateescape":
        del os.environ["PYTHONIOENCODING"]  # compat's, for this process. Its children write the code page
    tree = SourceTree(settings["root"], settings["temporary"], settings["top_levels"])
    guard = ImportGuard(settings["subject"], settings["pins"], tree, appender(settings["unpackaged"]))
    guard.install()
    guard.after_import["unittest.loader"] = _adapt_discovery
    if "unittest.loader" in sys.modules:  # another .pth file has imported it
        _adapt_discovery(sys.modules["unittest.loader"])
    _confine_bytecode()
    if settings["reads"]:
        _compat_audit.install(settings, ShadowWatch(tree, appender(settings["shadows"])))
    _dump_stacks_on_request(settings["stacks"])
    if os.path.isdir(os.path.join(SITE, "coverage")):
        import _compat_coverage

        _compat_coverage.activate(guard, settings)


def _adapt_discovery(loader: Any) -> None:
    import _compat_discovery

    _compat_discovery.adapt(loader.TestLoader, guard.pins)


def _dump_stacks_on_request(stacks_file: str) -> None:
    try:
        import faulthandler
    except ImportError:  # in an isolated subinterpreter, whose process has the handler already
        return
    own = f".{os.getpid()}" if sys.platform == "win32" else ""  # where appends at once overwrite each other
    stacks = os.open(stacks_file + own, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    if sys.platform != "win32":
        import signal

        faulthandler.register(signal.SIGURG, stacks)  # a signal that all other programs ignore
    elif "COMPAT_DEADLINE" in os.environ:  # Windows has no signal to ask with
        _dump_stacks_at(float(os.environ["COMPAT_DEADLINE"]), faulthandler, stacks)


def _dump_stacks_at(deadline: float, faulthandler: Any, stacks: int) -> None:
    """Set faulthandler's one timer, and again whenever it is cancelled, as pytest does after every failure."""
    from time import time

    cancel, start = faulthandler.cancel_dump_traceback_later, faulthandler.dump_traceback_later

    def restart() -> None:
        cancel()
        if 0 < (left := deadline - time()) < _LONGEST_TIMER:
            start(left, file=stacks)

    faulthandler.cancel_dump_traceback_later = restart
    restart()


def _confine_bytecode() -> None:
    """Let Python write bytecode only inside its own prefixes, and remember what it writes."""
    loader: Any = machinery.SourceFileLoader
    set_data = loader.set_data

    def confined(self: Any, path: str, data: bytes, *arguments: Any, **options: Any) -> None:
        if str(path).startswith(PYTHON_PREFIXES):
            set_data(self, path, data, *arguments, **options)
            compiled[str(path)] = data

    loader.set_data = confined
