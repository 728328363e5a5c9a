"""Finds the signatures that a call of a function or a class has to fit."""

import ast
import re
from typing import NamedTuple

from compat.analysis.interfaces import subclassing, syntax
from compat.analysis.interfaces.decorators import Wrapping, wrapping
from compat.analysis.interfaces.model import Class, Function, Instance, Object, Outside
from compat.analysis.interfaces.objects import Objects
from compat.analysis.interfaces.signatures import Signature
from compat.analysis.source.parsing import FunctionNode

_MOST_FORWARDS = 6
_NAMED_TUPLES = ("typing.NamedTuple", "typing_extensions.NamedTuple")


class Callee(NamedTuple):
    """What is known of the parameters of something that can be called."""

    signatures: tuple[Signature, ...]
    """One, or the overloads of a stub."""
    wrapping: Wrapping = Wrapping()
    in_stub: bool = False
    forwards_to: Outside | None = None
    """The function of another distribution that always gets the keywords which the signature does not name."""


def callee_of(objects: Objects, target: Object, depth: int = 0) -> Callee | Outside | None:
    """Describe a call of the target, or return the object of another distribution that it is a call of."""
    if isinstance(target, Function):
        return _function(objects, target, depth)
    if isinstance(target, Class):
        return _constructor(objects, target, depth)
    return target if isinstance(target, Outside) else None


def _function(objects: Objects, function: Function, depth: int) -> Callee | None:
    node, namespace = function.nodes[0], function.namespace
    first = [one.arg for one in (*node.args.posonlyargs, *node.args.args)][:1]
    if namespace.is_stub and function.is_bound and not re.fullmatch(r"_*(self|cls|mcs)_*", "".join(first)):
        return None  # a generated stub may leave out `self`
    if function.is_bound and subclassing.is_placeholder(function):
        return None
    if not namespace.is_stub and _is_left_to_decorator(node):
        return None
    signatures = tuple(Signature.of(one.args, is_bound=function.is_bound) for one in function.nodes)
    own = Callee(signatures, wrapping(objects, node, namespace), namespace.is_stub)
    if own.wrapping.filters:
        return None
    if namespace.is_stub or not node.args.kwarg or depth > _MOST_FORWARDS:
        return own
    found = syntax.forwarding(node)
    if found.escapes or len(found.calls) != 1 or found.is_conditional:
        return own
    inner = callee_of(objects, objects.evaluate(found.calls[0].func, namespace, function), depth + 1)
    keywords = {*signatures[0].keywords, *found.removed}
    if isinstance(inner, Outside):
        return own._replace(
            signatures=(signatures[0]._replace(keywords=tuple(sorted(keywords))),), forwards_to=inner
        )
    if inner is None:
        return own
    keywords.update(keyword for one in inner.signatures for keyword in one.keywords)
    merged = signatures[0]._replace(
        keywords=tuple(sorted(keywords)), var_keyword=any(one.var_keyword for one in inner.signatures)
    )
    return Callee((merged,), own.wrapping.joined(inner.wrapping), inner.in_stub, inner.forwards_to)


def _is_left_to_decorator(node: FunctionNode) -> bool:
    """Whether it is like `@alias_of(other)` on `def name(): ...`, which has nothing of its own but the name."""
    match node:
        case ast.FunctionDef(body=[ast.Pass() | ast.Expr(ast.Constant())], decorator_list=[ast.Call(), *_]):
            return ast.unparse(node.args) in ("", "self")
    return False


def _constructor(objects: Objects, cls: Class, depth: int) -> Callee | Outside | None:
    order = objects.order(cls)
    around = Wrapping()
    for base in order:
        if isinstance(base, Outside) and str(base.path) in _NAMED_TUPLES and len(order) == 2:
            return Callee((_fields([cls]),), around, cls.namespace.is_stub)
        if not isinstance(base, Class):
            break
        around = around.joined(wrapping(objects, base.syntax.node, base.namespace))
        if "__init__" in base.syntax.members:
            break
        if _generates_init(base):
            classes = [one for one in order if isinstance(one, Class)]
            fields = _fields([one for one in reversed(classes) if _generates_init(one)])
            is_known = len(classes) == len(order) and not any(_has_metaclass(one) for one in classes)
            return Callee((fields,), around, cls.namespace.is_stub) if is_known else None
        if not around.is_transparent or _has_metaclass(base):  # either may write an `__init__`
            return None
    classes = [one for one in order if isinstance(one, Class)]
    if around.filters or any(_intercepts_calls(objects, one) for one in classes):
        return None
    allocator = objects.defining(cls, "__new__")
    if allocator and not objects.defining(cls, "__init__"):
        new = objects.step(cls, "__new__")
        return (
            _function(objects, Function(new.nodes, new.namespace, is_bound=True), depth)
            if isinstance(new, Function)
            else None
        )
    found = callee_of(objects, objects.step(Instance(cls, is_exact=True), "__init__"), depth)
    if isinstance(found, Callee):  # a `__new__` may return an object of another class
        return found._replace(wrapping=found.wrapping.joined(around).joined(Wrapping(not allocator)))
    return None if allocator else found


def _has_metaclass(cls: Class) -> bool:
    return any(
        k.arg == "metaclass" and syntax.last_name(k.value) != "ABCMeta" for k in cls.syntax.node.keywords
    )


def _intercepts_calls(objects: Objects, cls: Class) -> bool:
    """Whether the class has a metaclass that defines `__call__`, or one that could not be read."""
    if not _has_metaclass(cls):
        return False
    found = (
        objects.evaluate(k.value, cls.namespace) for k in cls.syntax.node.keywords if k.arg == "metaclass"
    )
    return any(not isinstance(one, Class) or objects.defining(one, "__call__") for one in found)


def _generates_init(cls: Class) -> bool:
    """Whether it is a dataclass that gets an `__init__` from its fields."""
    for decorator in cls.syntax.node.decorator_list:
        if ast.unparse(decorator).partition("(")[0] in ("dataclass", "dataclasses.dataclass"):
            return _option(decorator, "init") is not False
    return False


def _option(call: ast.expr | None, name: str) -> object:
    """Return the constant that a call passes for this keyword, or None."""
    values = (k.value for k in call.keywords if k.arg == name) if isinstance(call, ast.Call) else ()
    return next((value.value for value in values if isinstance(value, ast.Constant)), None)


def _fields(classes: list[Class]) -> Signature:
    """Make the signature that the fields of dataclasses or a named tuple give. The bases come first."""
    fields: dict[str, tuple[bool, bool]] = {}
    is_open = False
    for cls in classes:
        by_name = any(_option(one, "kw_only") for one in cls.syntax.node.decorator_list)
        for node in cls.syntax.node.body:
            is_open |= isinstance(node, ast.If | ast.Try)
            if not isinstance(node, ast.AnnAssign) or not isinstance(node.target, ast.Name):
                continue
            annotation, value = ast.unparse(node.annotation), node.value
            is_field = isinstance(value, ast.Call) and syntax.last_name(value) == "field"
            if annotation.endswith("KW_ONLY"):
                by_name = True
            elif "ClassVar" not in annotation and not (is_field and _option(value, "init") is False):
                has_default = value is not None and (not is_field or "default" in ast.unparse(value))
                has_default |= value is None and not fields.get(node.target.id, (True,))[0]
                fields[node.target.id] = (
                    not has_default,
                    by_name or bool(is_field and _option(value, "kw_only")),
                )
    return Signature(
        positional=tuple(name for name, (_, by_name) in fields.items() if not by_name),
        keywords=tuple(fields),
        required=tuple(name for name, (required, _) in fields.items() if required and not is_open),
        var_positional=is_open,
        var_keyword=is_open,
    )
