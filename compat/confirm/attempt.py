"""Imports names and loads binaries inside an installed environment, on Python 3.8+ and its standard library.

Usage: attempt.py REQUEST.json ANSWER.json. The answer has an outcome and a detail for each name and binary.
"""

from __future__ import annotations

import ctypes
import importlib
import json
import re
import sys
import sysconfig
from pathlib import Path

_UNRESOLVED = re.compile(r"undefined symbol|[Ss]ymbol not found|WinError 127")


def try_name(dotted: str) -> tuple[str, str]:
    """Import a dotted name. Only an error about this name counts as failing, and any other is unknown."""
    parts = dotted.split(".")
    found: object = None
    for count, part in enumerate(parts, 1):
        path = ".".join(parts[:count])
        try:
            try:
                found = importlib.import_module(path)
            except ModuleNotFoundError as error:
                if not f"{path}.".startswith(f"{error.name}."):
                    raise
                if count == 1 or not hasattr(found, part):
                    return "fails", f"cannot import {path}"
                found = getattr(found, part)
        except Exception as error:
            return "unknown", f"{type(error).__name__}: {error}"
    return "works", ""


def try_binary(member: str, libraries: list[str]) -> tuple[str, str]:
    """Load a binary. It fails on an unresolved symbol or one of `libraries`, and any other error is unknown."""
    path = Path(sysconfig.get_path("platlib"), re.sub(r"^[^/]+\.data/(purelib|platlib)/", "", member))
    try:
        ctypes.CDLL(str(path))
    except OSError as error:
        detail = str(error).replace(sysconfig.get_path("platlib"), "").lstrip("/\\")
        relevant = _UNRESOLVED.search(detail) or any(library in detail for library in libraries)
        return "fails" if relevant else "unknown", detail
    return "works", ""


def main() -> None:
    request = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    answers = [try_name(name) for name in request["names"]]
    loaded = [try_name(module) for module in request["first"]] if request["binaries"] else []
    if loaded and all(outcome != "works" for outcome, _ in loaded):
        answers.append(("unknown", loaded[0][1]))
    else:
        for member in request["binaries"]:  # once before, since one may need another to be loaded
            try_binary(member, [])
        answers += [try_binary(member, request["libraries"]) for member in request["binaries"]]
    Path(sys.argv[2]).write_text(json.dumps(answers), encoding="utf-8")


if __name__ == "__main__":
    main()
