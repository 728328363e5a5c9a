"""Has pytest, which imports the files that it collects by their paths, load and accept the wheel's copies.

That is how `--doctest-modules` comes to run the wheel's doctests.
"""

from __future__ import annotations

import importlib.util
import os
import sys
from typing import Any

from _compat_site import guard
from _compat_tree import SITE, is_in_wheel, read, wheel_files


def install() -> None:
    pathlib: Any = sys.modules["_pytest.pathlib"]
    _redirect_importlib_mode(pathlib)
    _accept_the_wheels_copy(pathlib)
    _take_conftests_from_the_wheel(sys.modules["_pytest.config"].PytestPluginManager)


def _take_conftests_from_the_wheel(manager: Any) -> None:
    """Under `--pyargs`, pytest also looks for conftests in the package's source, and would load them twice."""
    load = manager._importconftest

    def load_the_wheels(self: Any, path: Any, *arguments: Any, **options: Any) -> Any:
        place = str(path)[len(os.path.join(guard.tree.root, "")) :].replace(os.sep, "/")
        if self._using_pyargs and guard.tree.holds(str(path)) and "/" in place and place in wheel_files():
            path = type(path)(os.path.join(SITE, place))
        return load(self, path, *arguments, **options)

    manager._importconftest = load_the_wheels


def _accept_the_wheels_copy(pathlib: Any) -> None:
    """Relax the check of the modes `prepend` and `append` that a module came from the file that was asked for."""
    is_same: Any = getattr(pathlib, "_is_same", None)  # since pytest 6.2

    def is_same_or_the_wheels(asked: str, loaded: str) -> bool:
        is_its_copy = is_in_wheel(loaded) and (
            _in_wheel(asked) == loaded
            or (guard.tree.holds(asked) and read(asked).splitlines() == read(loaded).splitlines())
        )
        return is_its_copy or bool(is_same(asked, loaded))

    pathlib._is_same = is_same_or_the_wheels


def _redirect_importlib_mode(pathlib: Any) -> None:
    by_location = importlib.util.spec_from_file_location
    matches: Any = getattr(pathlib, "spec_matches_module_path", None)  # since pytest 8.2

    def redirected(name: str, location: Any = None, **options: Any) -> Any:
        is_pytests = sys._getframe(1).f_globals.get("__name__") == pathlib.__name__
        ours = _in_wheel(str(location)) if is_pytests else None
        return by_location(name, ours) if ours else by_location(name, location, **options)

    def matches_or_is_the_wheels(spec: Any, path: Any) -> bool:
        if spec and _is_namespace_in_wheel(spec) and os.path.isdir(path):
            return True  # one made from the tree's folder would hide the other packages in that namespace
        ours = _in_wheel(str(path))
        return bool(spec and spec.origin == ours if ours else matches(spec, path))

    importlib.util.spec_from_file_location = redirected
    pathlib.spec_matches_module_path = matches_or_is_the_wheels


def _in_wheel(file: str) -> str | None:
    """Return the wheel's copy of a file in the tree."""
    place = guard.tree.place_in_wheel(file)
    copy = os.path.join(SITE, *place.split("/")) if place else ""
    return copy if is_in_wheel(copy) else None


def _is_namespace_in_wheel(spec: Any) -> bool:
    folder = os.path.join(SITE, *spec.name.split("."))
    is_ours = spec.name.partition(".")[0] in guard.pins
    return is_ours and spec.origin is None and folder in (spec.submodule_search_locations or ())
