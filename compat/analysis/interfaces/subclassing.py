"""Finds what a class asks of its subclasses: methods to define, calls to accept and bases to put after it."""

import ast
import functools
import re
from typing import NamedTuple

from compat.analysis.interfaces import syntax
from compat.analysis.interfaces.model import Class, Function, Instance
from compat.analysis.interfaces.objects import Objects
from compat.analysis.interfaces.signatures import Signature
from compat.analysis.source.classes import may_hold
from compat.analysis.source.parsing import FunctionNode
from compat.analysis.usage.records import Arguments

_ADAPTS = re.compile(r"signature|argspec|co_varnames|_accepts|has_?arg|except \(?TypeError")


class Contract(NamedTuple):
    """What a base class asks of every subclass."""

    abstract: tuple[str, ...] = ()
    """The methods without which a subclass cannot be instantiated."""
    cooperative: tuple[str, ...] = ()
    """The methods that call themselves on `super()`, where none of its own bases has them."""
    ancestors: tuple[str, ...] = ()
    """Its own dotted name, and then those of its bases."""


class Hook(NamedTuple):
    """A call of an overridable method by a base class."""

    caller: str
    """Empty for the arguments that the method itself requires, and that any caller has to pass."""
    arguments: Arguments


def contract_of(objects: Objects, cls: Class) -> Contract:
    """Describe a base class. If one of its own bases could not be read, it asks nothing that is certain."""
    order = objects.order(cls)
    classes = [one for one in order if isinstance(one, Class)]
    ancestors = tuple(map(str, classes))
    if len(classes) < len(order) or any(one.namespace.is_stub for one in classes):
        return Contract(ancestors=ancestors)
    first = {name: found[-1] for one in reversed(classes) for name, found in one.syntax.members.items()}
    abstract = [name for name, node in first.items() if is_abstract(node)]
    nodes = [
        part
        for one in classes
        for part in (*one.syntax.node.bases, *(k.value for k in one.syntax.node.keywords))
    ]
    is_enforced = not {"ABC", "ABCMeta", "Protocol"}.isdisjoint(map(syntax.last_name, nodes))
    cooperative = [
        name
        for name in cls.syntax.members
        if f"super().{name}(" in cls.syntax.text and not hasattr(type, name)
        if any(call.caller.name == name for call in cls.syntax.calls("super()", name))
        if len(objects.defining(cls, name)) == 1
    ]
    return Contract(tuple(sorted(abstract)) if is_enforced else (), tuple(sorted(cooperative)), ancestors)


def is_abstract(node: ast.AST) -> bool:
    return isinstance(node, FunctionNode) and any(
        n.startswith("abstract") for n in syntax.decorator_names(node)
    )


def is_placeholder(method: Function) -> bool:
    """Whether a method does nothing but leave itself to subclasses, whose signatures may differ."""
    node = method.nodes[0]
    if method.namespace.is_stub or not (is_abstract(node) or may_hold(node, "NotImplementedError")):
        return False
    match node.body[bool(ast.get_docstring(node)) :]:
        case [ast.Raise(exc=ast.expr() as raised)]:
            return syntax.last_name(raised) == "NotImplementedError"
        case [] | [ast.Pass() | ast.Expr(ast.Constant())]:
            return is_abstract(node)
    return False


def hooks_of(objects: Objects, cls: Class, method: str) -> tuple[Hook, ...]:
    """List the calls of `self.method(...)` that an instance of the class can make.

    Left out are those in methods that the class overrides, and in code that looks at signatures first.
    """
    found = []
    for base in objects.order(cls):
        if isinstance(base, Class) and f"self.{method}(" in base.syntax.text:
            for caller, arguments in base.syntax.calls("self", method):
                if is_reached(objects, cls, caller.name, base) and not _adapts(caller, method):
                    found.append(Hook(caller.name, arguments))
    return tuple(dict.fromkeys(found or _required(objects, cls, method)))


def _required(objects: Objects, cls: Class, method: str) -> list[Hook]:
    """Describe the least that other classes pass to a method which its own class does not call.

    A method that starts with its package's name is a plugin's hook, which gets just the arguments that it names.
    """
    if method.startswith(cls.namespace.module.partition(".")[0].lstrip("_") + "_"):
        return []
    found = objects.step(Instance(cls), method) if objects.defining(cls, method) else None
    if not isinstance(found, Function) or len(found.nodes) > 1 or not found.is_bound:
        return []
    if any(isinstance(one, Class) and one.syntax.calls("self", method) for one in objects.order(cls)):
        return []
    signature = Signature.of(found.nodes[0].args, is_bound=True)
    named = tuple(name for name in signature.required if name not in signature.positional)
    return [Hook("", Arguments(len(signature.required) - len(named), named, True, True))]


def is_reached(objects: Objects, cls: Class, method: str, base: Class | None = None) -> bool:
    """Whether each override of a method, down to this base or else of all, calls it on `super()`."""
    overriding = objects.defining(cls, method)
    earlier = overriding[: overriding.index(base)] if base in overriding else overriding
    return all(one.syntax.calls("super()", method) for one in earlier)


@functools.lru_cache(256)
def _adapts(caller: FunctionNode, method: str) -> bool:
    """Whether the caller looks at a signature, or hands the method to a helper that may do so."""
    text = ast.unparse(ast.Module(caller.body[bool(ast.get_docstring(caller)) :], []))
    return bool(_ADAPTS.search(text) or re.search(rf"\w\(self\.{method}[,)]", text))
