"""Works out what a definition's decorators may do to the arguments of a call."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from compat.analysis.interfaces import syntax
from compat.analysis.interfaces.model import Class, Function, Object, Outside
from compat.analysis.interfaces.objects import Objects
from compat.analysis.names.values import Namespace
from compat.analysis.source.parsing import FunctionNode, dotted_name

_TRANSPARENT = {
    *("builtins", "abc", "typing", "typing_extensions", "warnings", "contextlib", "dataclasses"),
    *("functools.lru_cache", "functools.cache", "functools.total_ordering"),
}
_HELPER_DEPTH = 2


class Wrapping(NamedTuple):
    """The effect of decorators on a call."""

    is_transparent: bool = True
    """Whether the arguments are shown to arrive as they were given."""
    words: frozenset[str] = frozenset()
    """The strings and parameters in the decorators' code. Each may be a keyword that they accept."""
    filters: bool = False
    """Whether they may drop keywords that they do not name."""

    def joined(self, other: "Wrapping") -> "Wrapping":
        both = self.is_transparent and other.is_transparent
        return Wrapping(both, self.words | other.words, self.filters or other.filters)


def wrapping(objects: Objects, node: FunctionNode | ast.ClassDef, namespace: Namespace) -> Wrapping:
    """Sum up the decorators of a definition."""
    found = Wrapping()
    for decorator in () if namespace.is_stub else node.decorator_list:
        target = objects.evaluate(decorator.func if isinstance(decorator, ast.Call) else decorator, namespace)
        if (
            isinstance(target, Outside)
            and {str(target.path), str(target.path).partition(".")[0]} & _TRANSPARENT
        ):
            continue
        if isinstance(target, Function) and _passes_on(target.nodes[0]):
            continue
        code = [*_code(objects, target, _HELPER_DEPTH)]
        words = {word for part in (decorator, *code) for word in _words(part)}
        for argument in ast.walk(decorator):  # a table of old names may be a constant of the module
            if isinstance(argument, ast.Name) and (table := namespace.names.get(argument.id)):
                words |= {key for key in getattr(table, "entries", ()) if isinstance(key, str)}
        found = found.joined(Wrapping(False, frozenset(words), any(map(_filters, code))))
    return found


def _passes_on(layer: FunctionNode) -> bool:
    """Whether a decorator, or a factory of one, returns the function itself or a wrapper that only passes on."""
    parameters = {one.arg for one in (*layer.args.posonlyargs, *layer.args.args)}
    binders = syntax.binders(layer)
    results = syntax.returned(layer)
    for result in results:
        if isinstance(result, ast.Call) and syntax.last_name(result) == "cast" and result.args:
            result = result.args[-1]
        name = result.id if isinstance(result, ast.Name) else ""
        match binders.get(name, []):
            case [] if name in parameters:
                pass
            case [ast.FunctionDef() | ast.AsyncFunctionDef() as inner]:
                if not (_only_forwards(inner) if inner.args.kwarg else _passes_on(inner)):
                    return False
            case _:
                return False
    patches = (
        n for n in syntax.own_nodes(layer.body) if isinstance(n, ast.Attribute) and n.attr == "__init__"
    )
    return bool(results) and not any(patches)


def _only_forwards(wrapper: FunctionNode) -> bool:
    """Whether a wrapper has just `*args, **kwargs`, perhaps after `self`, and passes exactly those on."""
    declared, found = wrapper.args, syntax.forwarding(wrapper)
    if (
        not declared.vararg
        or declared.kwonlyargs
        or declared.defaults
        or declared.vararg.arg in syntax.binders(wrapper)
    ):
        return False
    expected = [*(one.arg for one in (*declared.posonlyargs, *declared.args)), f"*{declared.vararg.arg}"]
    is_exact = all(list(map(ast.unparse, c.args)) == expected and len(c.keywords) == 1 for c in found.calls)
    is_changed = found.escapes or found.removed or found.adds
    is_handled = any(isinstance(node, ast.ExceptHandler) for node in ast.walk(wrapper))
    return len(found.calls) == 1 and is_exact and not is_changed and not is_handled


def _code(objects: Objects, target: Object, depth: int) -> Iterator[ast.AST]:
    """Yield the definition of a decorator, and those of the functions of the same wheel that it calls."""
    if isinstance(target, Class):
        yield target.syntax.node
    elif isinstance(target, Function):
        yield (node := target.nodes[0])
        calls = (one.func for one in ast.walk(node) if isinstance(one, ast.Call)) if depth else ()
        for callee in {dotted_name(one): one for one in calls if isinstance(one, ast.Name)}.values():
            if isinstance(helper := objects.evaluate(callee, target.namespace), Function):
                yield from _code(objects, helper, depth - 1)


def _words(code: ast.AST) -> Iterator[str]:
    for node in ast.walk(code):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value.isidentifier():
            yield node.value
        elif isinstance(node, ast.arg | ast.keyword) and node.arg:
            yield node.arg


def _filters(code: ast.AST) -> bool:
    """Whether the code goes through a dictionary of keywords, and keeps or removes only some."""
    for node in ast.walk(code):
        if isinstance(node, ast.DictComp) and any(loop.ifs for loop in node.generators):
            return "kw" in ast.unparse(node)
        if isinstance(node, ast.For) and "kw" in ast.unparse(node.iter):
            stores = (one for one in ast.walk(node) if isinstance(one, ast.Subscript))
            if any(not isinstance(one.ctx, ast.Load) for one in stores) or ".pop(" in ast.unparse(node):
                return True
    return False
