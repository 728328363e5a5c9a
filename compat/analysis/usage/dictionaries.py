"""Tracks the keys of the dictionaries that a function writes out, up to the calls into which it unpacks them."""

import ast
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace

from compat.analysis.usage.records import Arguments, Keyword, Term
from compat.analysis.usage.scopes import Scope

_KEEPING = {"update", "setdefault", "get", "items", "keys", "values", "copy"}


def is_known(name: str, scope: Scope) -> bool:
    """Whether a variable of this scope holds a dictionary with known keys."""
    return name in scope.bindings and bool(scope.bindings[name].keys)


def add_item(target: ast.expr, scope: Scope, guards: tuple[Term, ...]) -> bool:
    """Note the key if the target is like `options["key"]`, for a known dictionary. Return whether it is."""
    match target:
        case ast.Subscript(value=ast.Name(id=name), slice=ast.Constant(value=str(key))):
            return _add(name, [key], scope, guards)
    return False


def merge(statement: ast.AugAssign, scope: Scope, guards: tuple[Term, ...]) -> bool:
    """Note the keys if the statement is like `options |= {...}`, for a known dictionary. Return whether it is."""
    match statement:
        case ast.AugAssign(ast.Name(name), ast.BitOr(), other):
            return _add(name, (key.name for key in keys_of(other, scope) or ()), scope, guards)
    return False


def call_method(call: ast.Call, scope: Scope, guards: tuple[Term, ...]) -> bool:
    """Note what a call of a known dictionary's method adds. Return whether it is one that removes nothing."""
    match call.func:
        case ast.Attribute(ast.Name(name), method) if method in _KEEPING:
            keys = [keyword.arg for keyword in call.keywords if keyword.arg]
            match method, call.args:
                case "setdefault", [ast.Constant(str(key)), *_]:
                    keys.append(key)
                case "update", [other]:
                    keys += (key.name for key in keys_of(other, scope) or ())
            return _add(name, keys, scope, guards)
    return False


def forget_captured(function: ast.AST, scope: Scope) -> None:
    """Forget the keys of the dictionaries that an inner function names, since it may remove some."""
    if scope.outer and (held := {name for name, binding in scope.bindings.items() if binding.keys}):
        for name in held.intersection(getattr(node, "id", "") for node in ast.walk(function)):
            scope.bindings[name] = replace(scope.bindings[name], keys=())


def _add(name: str, keys: Iterable[str], scope: Scope, guards: tuple[Term, ...]) -> bool:
    held = scope.bindings.get(name)
    if held is None or held.keys is None:
        return False
    scope.bindings[name] = replace(held, keys=(*held.keys, *(Keyword(key, guards) for key in keys)))
    return True


def keys_of(node: ast.expr, scope: Scope) -> tuple[Keyword, ...] | None:
    """List the keys that a dictionary is known to have. Return None if the expression is no known dictionary."""
    match node:
        case ast.Dict(keys, values):
            texts = (key.value for key in keys if isinstance(key, ast.Constant))
            merged = (_unpacked(value, scope) for key, value in zip(keys, values, strict=True) if key is None)
            return (*(Keyword(text) for text in texts if isinstance(text, str)), *itertools.chain(*merged))
        case ast.Call(func=ast.Name(id="dict"), keywords=keywords) if not scope.find("dict"):
            return tuple(Keyword(keyword.arg) for keyword in keywords if keyword.arg)
    return None


def _unpacked(value: ast.expr, scope: Scope) -> tuple[Keyword, ...]:
    own = scope.bindings.get(value.id) if isinstance(value, ast.Name) else None
    return (own.keys if own else keys_of(value, scope)) or ()


def arguments_of(node: ast.Call, scope: Scope) -> Iterator[tuple[Arguments, tuple[Term, ...]]]:
    """Yield the arguments of a call, and then each key that an unpacked dictionary has only under guards."""
    keywords = [Keyword(keyword.arg) for keyword in node.keywords if keyword.arg]
    unpacked = [keyword.value for keyword in node.keywords if not keyword.arg]
    for value in unpacked:
        keywords += _unpacked(value, scope)
    positional = sum(not isinstance(argument, ast.Starred) for argument in node.args)
    certain = tuple(sorted({keyword.name for keyword in keywords if not keyword.guards}))
    yield Arguments(positional, certain, positional < len(node.args), bool(unpacked)), ()
    for keyword in keywords:
        if keyword.name not in certain:
            yield Arguments(0, (keyword.name,), True, True), keyword.guards
