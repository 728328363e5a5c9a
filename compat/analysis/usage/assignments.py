"""Finds what code sets besides plain names and `owner.name`: unpacked targets, and attributes by other ways."""

import ast
from collections.abc import Iterable, Iterator

from compat.analysis.usage.scopes import Scope, namespace_owner


def unpacked(target: ast.expr, value: ast.expr) -> Iterable[tuple[ast.expr, ast.expr]]:
    """Pair each part of a target such as `a, b` with an expression for its value."""
    if not isinstance(target, ast.Tuple) or any(isinstance(part, ast.Starred) for part in target.elts[:-1]):
        return [(target, value)]
    if isinstance(value, ast.Tuple) and len(value.elts) == len(target.elts):
        return zip(target.elts, value.elts, strict=True)
    return [(part, ast.Subscript(value, ast.Constant(at), ast.Load())) for at, part in enumerate(target.elts)]


def defined_by(node: ast.Call | ast.Subscript, scope: Scope) -> Iterator[str]:
    """Yield entries for `Scan.defined`, given a call or a subscript that is assigned to."""
    for owner, key in _settings(node, scope):
        name = key.value if isinstance(key, ast.Constant) else ""
        if path := scope.path(owner):
            yield f"{path}.{name!s}"
        if name:
            yield f".{name!s}"


def _settings(node: ast.Call | ast.Subscript, scope: Scope) -> Iterator[tuple[ast.expr, ast.expr | None]]:
    """Yield each object that gets an attribute, with the expression for its name."""
    match node:
        case ast.Subscript(value, key) if owner := namespace_owner(value):
            yield owner, key
        case ast.Call(ast.Attribute(value, "setdefault"), [key, *_]) if owner := namespace_owner(value):
            yield owner, key
        case ast.Call(ast.Attribute(value, "update"), arguments, keywords) if owner := namespace_owner(value):
            yield from ((owner, ast.Constant(keyword.arg)) for keyword in keywords)
            for one in arguments:
                yield from ((owner, key) for key in (one.keys if isinstance(one, ast.Dict) else [None]))
        case ast.Call(callee, [target, key, _]):
            if str(scope.path(callee)) in ("builtins.setattr", "builtins.object.__setattr__"):
                yield target, key
