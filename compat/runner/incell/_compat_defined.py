"""Lists the tests that a skipped module or folder defines, from its source, since it cannot be imported."""

from __future__ import annotations

import ast
import fnmatch
import math
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def tests_in(path: Path, nodeid: str, config: Any) -> list[str]:
    """Name the tests as pytest would, with a number in place of each case's id."""
    patterns = config.getini("python_files")
    files = [file for file in sorted(path.rglob("*.py")) if any(map(file.match, patterns))]
    ids = (
        {f"{nodeid}/{file.relative_to(path).as_posix()}": file for file in files} if files else {nodeid: path}
    )
    return [f"{name}::{test}" for name, file in ids.items() for test in _Module(file, config).tests()]


class _Module:
    """A test module's source, read by pytest's naming rules."""

    def __init__(self, file: Path, config: Any) -> None:
        self._config = config
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                self._names = _definitions(ast.parse(file.read_bytes()))
        except (OSError, SyntaxError, ValueError):
            self._names = {}

    def tests(self) -> Iterator[str]:
        return self._tests(self._names, self._cases([self._names.get("pytestmark")]))

    def _tests(self, names: dict[str, Any], outer_cases: int) -> Iterator[str]:
        for name, node in names.items():
            marks = getattr(node, "decorator_list", [])
            cases, is_fixture = outer_cases * self._cases(marks), "fixture" in map(_last_name, marks)
            if isinstance(node, ast.ClassDef):
                if self._fits(name, "python_classes") or "TestCase" in str(self._ancestry(node)[1]):
                    members = {n: m for c in self._ancestry(node)[0] for n, m in _definitions(c).items()}
                    yield from (f"{name}::{test}" for test in self._tests(members, cases))
            elif isinstance(node, ast.stmt) and self._fits(name, "python_functions") and not is_fixture:
                yield from [name] if cases == 1 else (f"{name}[#{n + 1}]" for n in range(cases))

    def _fits(self, name: str, option: str) -> bool:
        return any(name.startswith(one) or fnmatch.fnmatch(name, one) for one in self._config.getini(option))

    def _ancestry(self, node: ast.ClassDef) -> tuple[list[ast.ClassDef], list[str]]:
        """Return the class with its bases in this module, bases first, and the names of all its bases."""
        classes, bases = [node], [_last_name(base) for base in node.bases]
        for name in list(bases):
            base = self._names.get(name)
            if isinstance(base, ast.ClassDef) and base.lineno < node.lineno:
                more_classes, more_bases = self._ancestry(base)
                classes, bases = more_classes + classes, more_bases + bases
        return classes, bases

    def _cases(self, marks: list[Any]) -> int:
        calls = [
            mark for entry in marks for mark in getattr(entry, "elts", [entry]) if isinstance(mark, ast.Call)
        ]
        return math.prod(
            self._length(c.args[1]) for c in calls if _last_name(c) == "parametrize" and c.args[1:]
        )

    def _length(self, values: Any) -> int:
        """Count the values if the source spells them out, and else count one."""
        if isinstance(values, ast.Name):
            values = self._names.get(values.id)
        if isinstance(values, ast.Call) and _last_name(values) == "range":
            try:
                return len(range(*map(ast.literal_eval, values.args))) or 1
            except (ValueError, TypeError):
                return 1
        return len(getattr(values, "elts", ())) or 1


def _definitions(scope: ast.AST) -> dict[str, Any]:
    """Map the names of a module or class to their functions, classes and assigned expressions."""
    found: dict[str, Any] = {}
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            found[node.name] = node
        elif isinstance(node, ast.Assign):
            found.update({target.id: node.value for target in node.targets if isinstance(target, ast.Name)})
        elif not isinstance(node, ast.expr):
            found.update(_definitions(node))
    return found


def _last_name(node: Any) -> str:
    node = getattr(node, "func", node)
    return str(getattr(node, "attr", None) or getattr(node, "id", ""))
