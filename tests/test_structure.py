"""Conventions of the source that no linter holds."""

import ast
from collections import Counter
from pathlib import Path

import compat


def test_no_class_name_is_defined_twice():
    root = Path(compat.__file__).parent
    files = [path for path in root.rglob("*.py") if not path.is_relative_to(root / "suites")]
    bodies = (ast.parse(path.read_bytes()).body for path in files)
    names = Counter(node.name for body in bodies for node in body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
