"""Makes the subject's modules import from the wheel under any name, and keeps the tree from the wheel's code."""

from __future__ import annotations

import builtins
import os
import sys
from importlib import machinery
from os.path import basename, dirname, join

from _compat_tree import SITE, SourceTree, is_in_wheel, is_test_name, read, wheel_files, wheel_imports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from types import FrameType
    from typing import Any

_bootstrap: Any = sys.modules["_frozen_importlib"]
_external: Any = sys.modules["_frozen_importlib_external"]


class ImportGuard:
    """Patches the path finder itself, since pytest and others call that without going through `sys.meta_path`."""

    def __init__(
        self, subject: str, pins: dict[str, str], tree: SourceTree, note: Callable[[str], None]
    ) -> None:
        self._note = note
        """Records a top-level module that comes from the tree and lies outside the tests."""
        self.pins = pins
        """For each module name, the only folder that it may come from."""
        self.tree = tree
        self._subject = subject
        self._withheld: dict[str, str] = {}
        """The files of the tree that tests have imported and the wheel's code may not, by module name."""
        self.after_import: dict[str, Callable[[Any], None]] = {}
        """What to do with a module once it has been imported, by its name."""
        finder: Any = machinery.PathFinder
        self._find_spec, self._find_distributions = finder.find_spec, finder.find_distributions

    def install(self) -> None:
        def find_spec(_: type, name: str, path: Any = None, target: Any = None) -> Any:
            spec = self._spec(name, path, target)
            if name in self.after_import and spec and spec.origin:
                _call_after(spec.loader, self.after_import[name])
            return spec

        finder: Any = machinery.PathFinder
        finder.find_spec, finder.find_distributions = (
            classmethod(find_spec),
            staticmethod(self._distributions),
        )

    def _spec(self, name: str, path: Any, target: Any) -> Any:
        own_name = name if name in self.pins else _name_in_wheel(name, path)
        if own_name in self.pins:
            spec = self._find_spec(name, [self.pins[own_name]], target)
            if spec and spec.submodule_search_locations is not None:  # a namespace would grow with sys.path
                spec.submodule_search_locations = [join(self.pins[own_name], name.rpartition(".")[2])]
            if spec:
                return spec
        spec = self._find_spec(name, path, target)
        file = spec and (spec.origin or next(iter(spec.submodule_search_locations or ()), None))
        if own_name in self.pins:  # the wheel may still have it inside a namespace package
            return self.spec_in_wheel(name, (file and self.tree.place_in_wheel(file)) or "")
        if not file or not self.tree.holds(file):
            return spec
        place = self.tree.place_in_wheel(file)
        if place is not None:
            return self.spec_in_wheel(name, place)
        if name in wheel_imports() and not self._is_stub(name, file):
            return self._spec_outside_the_wheel(name, spec, file)
        if spec.origin and "." not in name and not is_test_name(name) and not self._is_among_tests(file):
            self._note(name)
        return spec

    def spec_in_wheel(self, name: str, place: str) -> Any:
        """Return the spec that loads the wheel's file under this name, or None if the wheel lacks it."""
        file = join(SITE, *place.split("/"))
        return _external.spec_from_file_location(name, file) if place in wheel_files() else None

    def _is_stub(self, name: str, file: str) -> bool:
        """Whether the file is in a folder of the tests' data, which they put on the path for the wheel to find."""
        entry = dirname(dirname(file)) if basename(file).startswith("__init__.") else dirname(file)
        if is_test_name(name) or not self.tree.belongs_to_tests(os.path.realpath(entry)):
            return False
        return not os.path.isdir(entry) or not any(map(is_test_name, os.listdir(entry)))

    def _spec_outside_the_wheel(self, name: str, spec: Any, file: str) -> Any:
        """Resolve a name that the tree has and that the wheel's code imports."""
        installed = self._find_spec(
            name, [entry for entry in sys.path if not self.tree.holds(join(entry, ""))]
        )
        frames = list(_machinery_frames())
        if self._is_wheels_own_import(frames[-1], name, file):
            if installed or all(frame.f_code.co_name != "_find_and_load" for frame in frames):
                return installed  # None tells `importlib.util.find_spec` that it is missing
            raise _withheld_error(name, file)
        if installed and str(installed.origin).startswith(SITE) and not self._is_among_tests(file):
            return installed  # a dependency that the checkout holds too
        if not self._withheld:
            self._guard_loaded_modules()
        self._withheld[name] = file
        return spec

    def _is_among_tests(self, file: str) -> bool:
        return self.tree.belongs_to_tests(os.path.realpath(file))

    def _is_wheels_own_import(self, asker: FrameType, name: str, file: str) -> bool:
        """Whether the wheel's code spells the name out, and was not given it as that of a plugin.

        For a file outside the tests, a constant anywhere in the asking module counts too.
        """
        code = asker.f_code
        inside_package = code.co_filename[len(SITE) :].split(os.sep)[2:]
        if not is_in_wheel(code.co_filename) or any(map(is_test_name, inside_package)):
            return False
        words = [word for word in (*code.co_names, *code.co_consts) if isinstance(word, str)]
        if any(word.partition(".")[0] == name for word in words):
            return True
        source = b"" if self._is_among_tests(file) else read(code.co_filename).replace(b"'", b'"')
        return any(f'"{name}{end}'.encode() in source for end in '".:')

    def _guard_loaded_modules(self) -> None:
        """Watch every import from now on, since one of a module that is already loaded asks no finder."""
        import_statement, import_by_name = builtins.__import__, _bootstrap._gcd_import

        def check(name: str) -> None:
            top = name.partition(".")[0]
            if top not in self._withheld or top not in sys.modules:
                return
            file, loaded = self._withheld[top], getattr(sys.modules[top], "__dict__", {})
            is_the_trees = file in (loaded.get("__file__"), *loaded.get("__path__", ()))
            if is_the_trees and self._is_wheels_own_import(list(_machinery_frames())[-1], top, file):
                raise _withheld_error(top, file)

        def guarded_statement(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> Any:
            if level == 0:
                check(name)
            return import_statement(name, globals, locals, fromlist, level)

        def guarded_by_name(name: str, package: Any = None, level: int = 0) -> Any:
            if level == 0:
                check(name)
            return import_by_name(name, package, level)

        builtins.__import__, _bootstrap._gcd_import = guarded_statement, guarded_by_name

    def _distributions(self, *arguments: Any, **options: Any) -> Iterator[Any]:
        """Hide the subject's metadata in the tree, such as a leftover `egg-info`."""
        for found in self._find_distributions(*arguments, **options):
            path = str(getattr(found, "_path", SITE))
            name = os.path.splitext(basename(path))[0].partition("-")[0]
            if path.startswith(SITE) or name.lower().replace(".", "_") != self._subject:
                yield found


def _call_after(loader: Any, callback: Callable[[Any], None]) -> None:
    execute = loader.exec_module

    def execute_and_call(module: Any) -> None:
        execute(module)
        callback(module)

    loader.exec_module = execute_and_call


def _name_in_wheel(name: str, path: Any) -> str:
    """Translate the name of a submodule whose package was loaded from the wheel under another name."""
    folder = str(path[0]) if isinstance(path, list) and path else ""
    if "." not in name or not folder.startswith(join(SITE, "")):
        return name
    return ".".join([*folder[len(SITE) + 1 :].split(os.sep), name.rpartition(".")[2]])


def _machinery_frames() -> Iterator[FrameType]:
    """Yield the frames of the import under way, innermost first, and last the frame that asked for it."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        yield frame
        module = str(frame.f_globals.get("__name__"))
        if not module.startswith(("importlib", "_frozen_importlib", "_pytest.assertion", __name__)):
            return
        frame = frame.f_back


def _withheld_error(name: str, file: str) -> ModuleNotFoundError:
    message = (
        f"No module named {name!r}. The wheel's code imports it, but only the source tree has it: {file}"
    )
    return ModuleNotFoundError(message, name=name)
