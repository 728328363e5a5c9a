"""Works out which imported or defined object an expression stands for, as a path of steps from a global name."""

import ast
from collections.abc import Iterable
from dataclasses import replace

from compat.analysis.names.verdicts import ImportPath
from compat.analysis.source.annotations import alternatives, item_types
from compat.analysis.stdlib import table
from compat.analysis.usage.records import (
    AWAITED,
    CALL,
    INSTANCE,
    Reference,
    Term,
    negated,
)
from compat.analysis.usage.scopes import Binding, Scope

SUPER_CALL = "super()"
"""The name under which a method's scope holds what `super()` gives."""

_IMPORTER = "importlib.import_module"
_LONGEST_PATH = 12
_MOST_ALTERNATIVES = 4


def objects_of(node: ast.expr, scope: Scope, *, in_type: bool = False) -> list[Reference]:
    """List what the expression may stand for. With `in_type`, imports for type checkers count too."""
    if not scope.follows_objects:
        return []
    match node:
        case ast.Name(id=name):
            return _named(name, scope, in_type)
        case ast.Attribute():
            return extended(objects_of(node.value, scope, in_type=in_type), node.attr)
        case ast.Call(func=ast.Name(id="super"), args=arguments):
            found = _named(SUPER_CALL, scope, in_type)
            start = ast.unparse(arguments[0]) if arguments else None
            return [one for one in found if start is None or one.path.module.endswith(f".{start}")]
        case ast.Call(args=[ast.Constant(str(name))]) if str(scope.path(node.func)) == _IMPORTER:
            is_followed = all(map(str.isidentifier, name.split("."))) and not table.is_module(
                name.split(".")[0]
            )
            return [Reference(ImportPath(name))] if is_followed else []
        case ast.Call() if read := as_attribute(node, scope):
            return objects_of(read, scope)
        case ast.Call(args=[named, _]) if str(scope.path(node.func)) == "typing.cast":
            return list(_instances(alternatives(named), scope))
        case ast.Call():
            return extended(objects_of(node.func, scope), CALL)
        case ast.Await(ast.Call(func=callee)):
            return extended(objects_of(callee, scope), AWAITED)
        case ast.BoolOp(op=ast.Or(), values=[*_, default]):
            return under(objects_of(default, scope), [Term("local")])
        case ast.IfExp():
            body, orelse = objects_of(node.body, scope), objects_of(node.orelse, scope)
            test = scope.term(node.test) if body or orelse else Term("other")
            return [*under(body, [test]), *under(orelse, [negated(test)])][:_MOST_ALTERNATIVES]
    return []


def as_attribute(call: ast.Call, scope: Scope) -> ast.Attribute | None:
    """Rewrite `getattr(a, "b")`, which has no default, as `a.b`."""
    match call:
        case ast.Call(ast.Name("getattr"), [owner, ast.Constant(str(name))]) if not scope.find("getattr"):
            return (
                ast.copy_location(ast.Attribute(owner, name, ast.Load()), call)
                if name.isidentifier()
                else None
            )
    return None


def _named(name: str, scope: Scope, in_type: bool) -> list[Reference]:
    home = scope.defining_scope(name)
    if home is None or (home.bindings[name].typing_only and not in_type):
        return []
    binding = home.bindings[name]
    if binding.origin:
        if table.is_module(binding.origin.module.partition(".")[0]):
            return []
        return [Reference(ImportPath(str(binding.origin)), () if in_type else binding.guards)]
    if binding.is_own and home.outer is None:
        return [Reference(ImportPath(f"{scope.module}.{name}"))]
    return list(binding.objects)


def doubt(test: ast.Call, scope: Scope) -> None:
    """Allow for `isinstance`: the code expects that the variable may be of another class than is known.

    If the test names the known class, that holds where the test does. Otherwise it is forgotten.
    """
    match test.args:
        case [ast.Name(name), classes] if (held := scope.find(name)) and held.objects:
            parts = getattr(classes, "elts", [classes])
            asked = {one.path for part in parts for one in objects_of(part, scope)}
            sole = (one for one in held.objects if one.among == 1 and len(parts) == 1)
            named = (one for one in sole if ImportPath(one.path.module, one.path.attributes[:-1]) in asked)
            kept = *(one for one in held.objects if one.among > 1), *under(named, [scope.term(test)])
            scope.bindings[name] = replace(held, objects=kept)


def doubt_rebound(loop: ast.For | ast.While, scope: Scope) -> None:
    """Allow for the variables that a loop binds again: from its second round on, they may be of another class."""
    if held := {name for name, binding in scope.bindings.items() if binding.objects}:
        stored = (
            one.id for one in ast.walk(loop) if isinstance(one, ast.Name) and isinstance(one.ctx, ast.Store)
        )
        for name in held.intersection(stored):
            scope.bindings[name] = replace(
                scope.bindings[name], objects=uncertain(scope.bindings[name].objects)
            )


def doubt_captured(scope: Scope) -> None:
    """Allow for the variables that were bound again after an inner function, which may have run before that."""
    for name, earlier in scope.captured.items():
        if (held := scope.bindings[name]).objects != earlier.objects:
            scope.bindings[name] = replace(held, objects=uncertain(held.objects))


def uncertain(references: Iterable[Reference]) -> tuple[Reference, ...]:
    """Make each reference one of several that a variable may stand for."""
    return tuple(one._replace(among=max(2, one.among)) for one in references)


def extended(references: Iterable[Reference], *steps: str) -> list[Reference]:
    """Add steps to each path."""
    return [
        Reference(ImportPath(module, attributes + steps), guards, among)
        for (module, attributes), guards, among in references
        if len(attributes) < _LONGEST_PATH
    ]


def under(references: Iterable[Reference], guards: Iterable[Term]) -> list[Reference]:
    """Add guards to each reference."""
    return [Reference(path, (*own, *guards), among) for path, own, among in references]


def annotated(binding: Binding, annotation: ast.expr | None, scope: Scope) -> Binding:
    """Add what an annotation says of a variable, and of its items."""
    types = alternatives(annotation) if scope.follows_objects else []
    items = [item for one in types for item in item_types(one) or [one]]
    return Binding(
        value=binding.value,
        type=binding.type,
        objects=_instances(types, scope),
        items=_instances(items, scope) if any(map(item_types, types)) else (),
    )


def _instances(types: list[ast.expr], scope: Scope) -> tuple[Reference, ...]:
    classes = (one.value if isinstance(one, ast.Subscript) else one for one in types)
    found = [reference for one in classes for reference in objects_of(one, scope, in_type=True)]
    return tuple(one._replace(among=len(types)) for one in extended(found, INSTANCE))
