"""Verifies from inside a cell that it matches its label.

Each check is reported like a test. Standard library only.
"""

from __future__ import annotations

import importlib
import os
import re
import sys
import sysconfig
import time
from importlib import machinery
from typing import Any

from _compat_events import Events
from _compat_tree import SITE


class LabelMismatch(Exception):
    """Raised when the cell is not what its label says."""


def run(job: dict[str, Any], *, keep_clean: bool) -> bool:
    """Run the checks, and say whether this process is still fit to run a suite.

    With `keep_clean`, all that goes beyond importing torch and the subject happens in a fork, so that no
    test passes only because the probe has loaded something for it. Where it is not safe to fork, the suite gets
    a new process instead.
    """
    events = Events(job["events"])
    events.emit("collected", tests=job["checks"])
    first = [check for check in job["checks"] if check.partition(":")[0] in ("python", "packages", "subject")]
    rest = [check for check in job["checks"] if check not in first]
    fit = all([_report(events, job, check) for check in first])  # noqa: C419 (each one has to run)
    if sys.platform == "linux" and keep_clean and fit and (rest or _torch_build()):
        if job["backend"]:
            fit = _try_torch()
        child = os.fork()
        if child:
            return os.waitpid(child, 0)[1] == 0 and fit
        _finish(Events(job["events"]), job, rest)
        os._exit(0)
    _finish(events, job, rest)
    return fit and not any(check.startswith(("import:", "native:")) for check in rest)


def _finish(events: Events, job: dict[str, Any], checks: list[str]) -> None:
    for check in checks:
        _report(events, job, check)
    events.emit("finished", status=0, facts=_facts())


def _report(events: Events, job: dict[str, Any], check: str) -> bool:
    events.emit("started", test=check)
    began, outcome = time.monotonic(), "passed"
    kind, _, argument = check.partition(":")
    try:
        _CHECKS[kind](job, argument)
    except BaseException as error:
        from _compat_failures import of_exception

        outcome = "failed"
        events.emit("failure", test=check, **of_exception(error))
    events.emit("result", test=check, outcome=outcome, seconds=time.monotonic() - began)
    return outcome == "passed"


def _python(job: dict[str, Any], _: str) -> None:
    found = f"3.{sys.version_info[1]}{'t' if sysconfig.get_config_var('Py_GIL_DISABLED') else ''}"
    if found != job["python"]:
        raise LabelMismatch(f"this is Python {found}, not {job['python']}")
    # On Windows, `platform.machine` would name the hardware, whatever this Python is built for.
    machine = sysconfig.get_platform().rpartition("-")[2] if sys.platform == "win32" else os.uname().machine
    if machine.lower() != job["machine"].lower() or sys.maxsize < 2**32:
        bits = sys.maxsize.bit_length() + 1
        raise LabelMismatch(
            f"this is a {bits}-bit Python for {machine}, not a 64-bit one for {job['machine']}"
        )


def _packages(job: dict[str, Any], _: str) -> None:
    from importlib import metadata

    found = {re.sub(r"[-_.]+", "-", d.metadata["Name"]).lower(): d.version for d in metadata.distributions()}
    wrong = [
        f"{name} is {found.get(name, 'missing')} where the lock has {job['packages'].get(name, 'none')}"
        for name in sorted({*found, *job["packages"]})
        if _parts(found.get(name)) != _parts(job["packages"].get(name))
    ]
    if wrong:
        raise LabelMismatch("; ".join(wrong))


def _parts(version: str | None) -> list[object] | None:
    """Normalize a version, so that all its spellings compare equal."""
    if version is None:
        return None
    spelled = {"alpha": "a", "beta": "b", "c": "rc", "pre": "rc"}
    trimmed = re.sub(r"^v?([\d.]+?)(\.0+)*(?![\d.]*\d)", r"\1", version.lower())
    return [int(p) if p.isdigit() else spelled.get(p, p) for p in re.findall(r"\d+|[a-z]+", trimmed)]


def _subject(_: dict[str, Any], name: str) -> None:
    module = importlib.import_module(name)
    origin = getattr(module, "__file__", None)
    if origin and not os.path.realpath(origin).startswith(os.path.realpath(SITE)):
        raise LabelMismatch(f"{name} was imported from {origin}, not from the wheel")


def _backend(job: dict[str, Any], _: str) -> None:
    importlib.import_module("torch")
    wanted = job["backend"]
    accelerator, version = _torch_build() or ("cpu", "")
    parts = version.split(".")[:2]
    found = {"cuda": "cu" + "".join(parts), "rocm": "rocm" + ".".join(parts)}.get(accelerator, accelerator)
    # HIP's third number is a build, and not the patch release that a label such as rocm6.2.4 ends in.
    if wanted != accelerator and found != ".".join(wanted.split(".")[:2]):
        raise LabelMismatch(f"torch is a {found} build, not a {wanted} one")


def _import(_: dict[str, Any], spec: str) -> None:
    module, __, attributes = spec.partition(":")
    importlib.import_module(module)
    if attributes:
        exec(f"from {module} import {attributes.partition('.')[0]}\n{attributes}", {})


def _native(job: dict[str, Any], name: str) -> None:
    """Load the file, with every symbol bound now. A package may hide a failed load, so we do it ourselves."""
    path = os.path.join(SITE, *job["natives"][name].split("/"))
    if "torch" in job["packages"]:
        _try_torch()  # its libraries are on no search path
    if "/" not in name:
        if "." + os.path.basename(path).partition(".")[2] not in machinery.EXTENSION_SUFFIXES:
            raise ImportError(f"{job['natives'][name]} is built for another Python or platform")
        try:
            importlib.import_module(name)
        except ImportError as error:
            if "does not define module export function" not in str(error):  # else a plain library, and loaded
                raise
    import ctypes

    ctypes.CDLL(path, getattr(os, "RTLD_NOW", 0))
    if name in job["unchecked_symbols"]:
        from _compat_wine import check_symbols

        check_symbols(job["unchecked_symbols"][name])


def _try_torch() -> bool:
    try:
        importlib.import_module("torch")
    except Exception:  # the checks that need torch will say so
        return False
    return True


def _torch_build() -> tuple[str, str] | None:
    """Return the accelerator that the loaded torch is built for, and its version. None for the CPU alone."""
    module = getattr(sys.modules.get("torch"), "version", None)
    for accelerator, attribute in (("rocm", "rocm"), ("rocm", "hip"), ("cuda", "cuda"), ("xpu", "xpu")):
        if getattr(module, attribute, None):
            return accelerator, str(getattr(module, attribute))
    return None


def _facts() -> dict[str, str]:
    build = _torch_build()
    if not build:
        return {"device": "cpu"}
    accelerator, version = build
    # A ROCm build drives its GPUs through torch.cuda.
    gpus = getattr(sys.modules["torch"], "xpu" if accelerator == "xpu" else "cuda", None)
    if gpus is None or not gpus.is_available():
        return {"device": "cpu", accelerator: version}
    return {"device": accelerator, accelerator: version, "gpu": gpus.get_device_name()}


_CHECKS = {
    "python": _python,
    "packages": _packages,
    "subject": _subject,
    "backend": _backend,
    "import": _import,
    "native": _native,
}
