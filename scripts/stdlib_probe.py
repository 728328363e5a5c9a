"""Describe the running interpreter's standard library, for stdlib_table.py. Runs on Python 3.6 and later.

Standard input may list names, by module, to try besides those that `dir` shows.
"""

import contextlib
import importlib
import inspect
import io
import json
import os
import pkgutil
import site
import sys
import sysconfig
import warnings
from pathlib import Path

# Programs, test data and files that differ between installations.
UNLISTED = ("_test", "_xx", "xx", "_sysconfig", "__phello", "__hello", "_ctypes_test", "sitecustomize")
UNOPENED = {"antigravity", "this", "idlelib", "turtledemo", "test", "tests", "__main__"}


def module_names(folders, prefix=""):
    for found in pkgutil.iter_modules(folders):
        if found.name.isidentifier() and not found.name.startswith(UNLISTED):
            yield prefix + found.name
            if found.ispkg and found.name not in UNOPENED:
                folder = str(Path(found.module_finder.path, found.name))
                yield from module_names([folder], prefix + found.name + ".")


def keywords(function):
    """List the keyword arguments that the function takes, or return None when it may take any."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except Exception:
        return None
    if any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters):
        return None
    return [p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]


def attributes(owner):
    for name in [*dir(owner), *getattr(owner, "__members__", {}).keys()]:
        if not name.startswith("_") or name == "__or__":
            yield name


def is_subscriptable(owner):
    try:
        owner[int]
    except Exception as error:
        return "not subscriptable" not in str(error)
    return True


def describe(module, tried):
    """Map each name to its keywords. Any class that can be subscripted is given `__class_getitem__`."""
    found = {}
    for name in {*dir(module), *tried}:
        with contextlib.suppress(Exception):
            value = getattr(module, name)
            found[name] = keywords(value) if callable(value) else None
            if not isinstance(value, type) or name.startswith("_"):
                continue
            if is_subscriptable(value):
                found[name + ".__class_getitem__"] = None
            if hasattr(value, "__getattr__"):
                found[name + ".*"] = None
            for attribute in attributes(value):
                with contextlib.suppress(Exception):
                    found[name + "." + attribute] = keywords(getattr(value, attribute))
    return found


def main():
    warnings.simplefilter("ignore")
    site.setquit()  # started without `site`, so that no installed package stands in for a module
    site.setcopyright()
    site.sethelper()
    tried = json.load(sys.stdin)
    library = Path(sysconfig.get_path("stdlib"))
    names = {*module_names([str(library), str(library / "lib-dynload")]), *sys.builtin_module_names}
    modules = {}
    with contextlib.redirect_stdout(io.StringIO()):
        for name in sorted(names | set(tried)):
            if name in names:
                modules[name] = None
            if UNOPENED.isdisjoint(name.split(".")):
                with contextlib.suppress(Exception):
                    modules[name] = describe(importlib.import_module(name), tried.get(name, ()))
    listed = sorted(getattr(sys, "stdlib_module_names", ()))
    json.dump({"minor": sys.version_info[1], "modules": modules, "listed": listed}, sys.stdout)
    sys.stdout.flush()
    os._exit(0)


if __name__ == "__main__":
    main()
