"""Follows unittest's loader, to name each test by its file as pytest would."""

from __future__ import annotations

import contextlib
import os
import sys
import unittest
from collections.abc import Callable, Iterator
from os.path import basename, isfile, join
from typing import Any

from _compat_events import Events
from _compat_site import guard
from _compat_tree import SITE, SOURCE_FOLDERS

_loader: Any = unittest.loader


def is_suite(test: Any) -> bool:
    return isinstance(test, unittest.BaseTestSuite)


@contextlib.contextmanager
def wrapped(owner: Any, name: str, wrapper: Callable[..., Any]) -> Iterator[None]:
    """Replace a function or method for a while. The wrapper gets the original as its first argument."""
    original = getattr(owner, name)
    setattr(owner, name, lambda *arguments, **options: wrapper(original, *arguments, **options))
    try:
        yield
    finally:
        setattr(owner, name, original)


class Case:
    """A loaded test, or the placeholder that unittest makes for a module that fails to load or skips itself."""

    def __init__(self, test: Any, path: str, error: BaseException | None) -> None:
        self.test, self.path, self.error = test, path, error
        self.is_placeholder = type(test).__module__ == _loader.__name__
        self.nodeid = path if self.is_placeholder else f"{path}::{_own_name(test)}"

    @property
    def skip_reason(self) -> str:
        return str(getattr(self.test, self.test._testMethodName).__unittest_skip_why__)[:200]


class Loading:
    """Records which file each test came from. It patches the loader's class, since `load_tests` may make another."""

    def __init__(self, events: Events, done: set[str]) -> None:
        self._events, self._done = events, done
        self._paths: dict[int, tuple[Any, str]] = {}
        """Each test with its file, by its `id`, since equal tests may come from several files."""
        self._errors: dict[int, BaseException] = {}

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            for owner, name, wrapper in (
                (unittest.TestLoader, "_find_test_path", self._from_path),
                (unittest.TestLoader, "loadTestsFromName", self._from_name),
                (unittest.TestLoader, "loadTestsFromModule", self._from_module),
                (_loader, "_make_failed_test", self._failed),
            ):
                stack.enter_context(wrapped(owner, name, wrapper))
            yield

    def cases(self, suite: Any) -> list[Case]:
        """List the tests in the nested suites, in order."""
        paths, self._paths = self._paths, {}
        return [
            Case(test, paths.get(id(test), (test, _path_of_class(test)))[1], self._errors.get(id(test)))
            for test in _leaves(suite)
        ]

    def _from_path(self, original: Any, loader: Any, path: str, pattern: str, *rest: Any) -> Any:
        """Load one file or folder in discovery."""
        is_module = path.endswith(".py") and loader._match_path(basename(path), path, pattern)
        if not is_module and not isfile(join(path, "__init__.py")):
            return original(loader, path, pattern, *rest)
        name = _relative(path if is_module else join(path, "__init__.py"))
        if name in self._done:
            return None, False
        with self._importing(name):
            tests, recurse = original(loader, path, pattern, *rest)
        self._assign(tests, name)
        return tests, recurse

    def _from_name(self, original: Any, loader: Any, name: str, module: Any = None) -> Any:
        """Load a module, class or method by its dotted name."""
        path = _path_of_name(name) if module is None else _path_of_module(module)
        if module is None and path in self._done:
            return loader.suiteClass()
        with self._importing(path):
            tests = original(loader, name, module)
        self._assign(tests, path, module)
        return tests

    def _from_module(self, original: Any, loader: Any, module: Any, *arguments: Any, **options: Any) -> Any:
        tests = original(loader, module, *arguments, **options)
        self._assign(tests, _path_of_module(module), module)
        return tests

    def _failed(self, original: Any, name: str, error: BaseException, *rest: Any) -> Any:
        """Keep the exception behind a placeholder, which has only its text."""
        made = original(name, error, *rest)
        for test in _leaves(made[0]):
            self._errors[id(test)] = sys.exc_info()[1] or error
            vars(test)["itself"] = test  # so that no other object gets its `id`
        return made

    @contextlib.contextmanager
    def _importing(self, name: str) -> Iterator[None]:
        """Report a file before it is imported, since the import can crash too."""
        self._events.emit("importing", test=name)
        try:
            yield
        finally:
            self._events.emit("imported", test=name)

    def _assign(self, tests: Any, path: str, module: Any = None) -> None:
        """Give the tests that have no file yet this one, unless the module only loaded another's class."""
        members = list(getattr(module, "__dict__", {}).values())
        classes = {id(member) for member in members}
        for test in _leaves(tests):
            if id(test) not in self._paths:
                is_here = id(type(test)) in classes or not _is_method(test)
                self._paths[id(test)] = (test, path if is_here else _path_of_class(test))


def _leaves(test: Any) -> Iterator[Any]:
    if is_suite(test):
        for member in test:
            yield from _leaves(member)
    elif test is not None:
        yield test


def _is_method(test: Any) -> bool:
    """Whether the test is a method of the project's own class, unlike a doctest or a `FunctionTestCase`."""
    made_by_python = type(test).__module__.partition(".")[0] in ("unittest", "doctest")
    return hasattr(test, "_testMethodName") and not hasattr(test, "_dt_test") and not made_by_python


def _own_name(test: Any) -> str:
    kind, identity = type(test), str(test.id())
    prefix = f"{kind.__module__}.{kind.__qualname__}."
    if not _is_method(test) or not identity.startswith(prefix):
        return identity
    return f"{kind.__name__}::{identity[len(prefix) :]}"


def _path_of_class(test: Any) -> str:
    name = type(test).__module__
    return _path_of_module(sys.modules[name]) if name in sys.modules else name


def _path_of_module(module: Any) -> str:
    file = getattr(module, "__file__", None)
    return _relative(file) if file else str(getattr(module, "__name__", type(module).__name__))


def _path_of_name(name: str) -> str:
    """Find the file that a dotted name begins with, without importing it. Without one, the name stands in."""
    parts = name.split(".")
    for end in range(len(parts), 0, -1):
        for folder in sys.path:
            stem = join(folder, *parts[:end])
            for file in [f"{stem}.py", join(stem, "__init__.py")] if end == len(parts) else [f"{stem}.py"]:
                if isfile(file):
                    return _relative(file)
    return name


def _relative(file: str) -> str:
    """Spell a file's path from the suite's root. A file of the wheel goes by its source, if the tree has that."""
    root = guard.tree.root
    if file.startswith(join(SITE, "")):
        place = file[len(SITE) + 1 :]
        sources = (join(folder, place) for folder in SOURCE_FOLDERS if isfile(join(root, folder, place)))
        return next(sources, place).replace(os.sep, "/")
    if os.path.splitdrive(file)[0] not in ("", os.path.splitdrive(root)[0]):
        return file
    return os.path.relpath(file, root).replace(os.sep, "/")
