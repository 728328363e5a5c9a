"""The entry point of a cell's process: runs the probe, a suite, or one after the other."""

from __future__ import annotations

import faulthandler
import gc
import json
import os
import sys
import threading
from importlib import import_module
from typing import Any

import _compat_site
from _compat_events import Events

_SECONDS_TO_EXIT = 60


def main() -> int:
    with open(sys.argv[1], encoding="utf-8") as file:
        job = json.load(file)
    faulthandler.enable()
    if job["probe"]:
        import _compat_probe

        gc.disable()
        fit = _compat_probe.run(job["probe"], keep_clean=bool(job["tests"]))
        if fit and job["tests"]:
            import_module(job["tests"]["runner"])  # now, so that its bytecode and pytest's are hashed too
        _write_bytecode_hashes(job["probe"]["bytecode_hashes"])
        gc.freeze()  # or each later collection walks all of torch, which costs a third of a short suite
        gc.enable()
        if not fit:
            return 0
    if job.get("coverage"):
        import _compat_coverage

        _compat_coverage.summarise(**job["coverage"])
    if not job["tests"]:
        return 0
    status = int(import_module(job["tests"]["runner"]).run(job["tests"]))
    watchdog = threading.Timer(
        min(_SECONDS_TO_EXIT, (job["timeout"] or 3600) / 4), _force_exit, [job["tests"], status]
    )
    watchdog.daemon = True
    watchdog.start()
    return status


def _write_bytecode_hashes(path: str) -> None:
    """Write the hashes of the bytecode that Python has compiled so far, before any test code has run."""
    from hashlib import sha256

    hashes = {name: sha256(data).hexdigest() for name, data in _compat_site.compiled.items()}
    with open(path, "w", encoding="utf-8") as file:
        json.dump(hashes, file)
    _compat_site.compiled.clear()


def _force_exit(job: dict[str, Any], status: int) -> None:
    """Dump the stacks and exit. Python would wait forever for a thread or a worker that a test left stuck."""
    faulthandler.dump_traceback()
    message = "The tests are over, but a thread or process keeps Python from exiting."
    Events(job["events"]).emit("failure", test=None, type="Crash", message=message)
    os._exit(status or 1)
