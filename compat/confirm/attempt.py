"""Imports names, reads signatures and loads binaries in an environment, on Python 3.8+ and its standard library.

Usage: attempt.py REQUEST.json ANSWER.json. The answer has an outcome and a detail for each name and binary.
"""

from __future__ import annotations

import ctypes
import dis
import importlib
import inspect
import json
import re
import sys
import sysconfig
from pathlib import Path
from types import ModuleType
from typing import Any

_UNRESOLVED = re.compile(r"undefined symbol|[Ss]ymbol not found|WinError 127")


class _NotFound(Exception):
    """A dotted name is missing, or something on the way to it failed otherwise."""


def _find(dotted: str) -> tuple[object, object]:
    """Import a dotted name, and return it with what holds it. Only an error about this name counts as failing."""
    parts = dotted.split(".")
    owner: object = None
    found: object = None
    for count, part in enumerate(parts, 1):
        path, owner = ".".join(parts[:count]), found
        try:
            if count == 1 or isinstance(owner, ModuleType):
                try:
                    found = getattr(owner, part, None) if count > 1 else None
                    found = importlib.import_module(path) if found is None else found
                    continue
                except ModuleNotFoundError as error:
                    if not f"{path}.".startswith(f"{error.name}."):
                        raise
            is_there = count > 1 and (hasattr(owner, part) or _is_set_on_instances(owner, part))
            found = getattr(owner, part, None)
        except Exception as error:
            raise _NotFound("unknown", f"importing {path} raises {type(error).__name__}: {error}") from None
        if not is_there:
            raise _NotFound("fails", f"cannot import {path}")
    return owner, found


def _is_set_on_instances(owner: object, name: str) -> bool:
    for kind in getattr(owner, "__mro__", ()):
        methods = (getattr(one, "__code__", None) for one in list(vars(kind).values()))
        steps = (
            step for code in methods if code and name in code.co_names for step in dis.get_instructions(code)
        )
        if name in getattr(kind, "__annotations__", ()) or any(
            s.opname == "STORE_ATTR" and s.argval == name for s in steps
        ):
            return True
    return False


def try_name(dotted: str) -> tuple[str, str]:
    try:
        _find(dotted)
    except _NotFound as error:
        return error.args[0], error.args[1]
    return "works", ""


def try_call(dotted: str, kind: str, argument: str) -> tuple[str, str]:
    """Hold an argument to the real signature, without making the call. `kind` is the name of the rule."""
    try:
        owner, found = _find(dotted)
        signatures = _signatures(owner, found, dotted.rpartition(".")[2])
    except _NotFound as error:
        return "unknown", error.args[1]
    except (TypeError, ValueError) as error:
        return "unknown", f"{dotted} has no signature: {error}"
    first = signatures[0]
    if kind == "api":
        return "unknown", f"the call of {dotted} is a dependency's own"
    if kind == "missing-argument":
        is_required = any(one.name == argument and one.default is one.empty for one in first)
        return ("fails", f"{dotted} requires {argument}") if is_required else ("works", "")
    if kind == "surplus-argument" and not argument.isdigit():
        return "unknown", f"only the call itself shows whether {argument} is given twice"
    if kind == "surplus-argument":
        room = sum(
            sys.maxsize if one.kind == one.VAR_POSITIONAL else one.kind < one.KEYWORD_ONLY for one in first
        )
        return (
            ("fails", f"{dotted} takes {room} positional arguments")
            if room < int(argument)
            else ("works", "")
        )
    for parameters in signatures:
        if any(one.name == argument and one.kind != one.POSITIONAL_ONLY for one in parameters):
            return "works", ""
        if all(one.kind != one.VAR_KEYWORD for one in parameters):
            return "fails", f"{dotted} has no parameter {argument}"
    return "unknown", f"{dotted} takes any keyword, and only a call would show what becomes of {argument}"


def _signatures(owner: object, found: Any, name: str) -> list[list[inspect.Parameter]]:
    """List the parameters of a callable, and then those of the inherited methods that it may pass keywords to."""
    kind, name = (found, "__init__") if isinstance(found, type) else (owner, name)
    methods = [
        vars(one)[name] for one in getattr(kind, "__mro__", ()) if inspect.isfunction(vars(one).get(name))
    ]
    if methods and methods[0] is getattr(kind, name):
        return [list(inspect.signature(one).parameters.values())[1:] for one in methods]
    return [list(inspect.signature(found).parameters.values())]


def try_extension(module: str) -> tuple[str, str]:
    """Import an extension module, which is when it meets NumPy's C interface."""
    try:
        importlib.import_module(module)
    except Exception as error:
        detail = f"{type(error).__name__}: {error}"
        return "fails" if re.search(r"numpy|_ARRAY_API", detail, re.IGNORECASE) else "unknown", detail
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
    answers += [try_call(*call) for call in request["calls"]]
    answers += [try_extension(module) for module in request["extensions"]]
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
