"""Reads facts from the syntax of one function or class. They do not depend on the release, so releases share them."""

import ast
import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from compat.analysis.source.classes import may_hold, parse_class
from compat.analysis.source.outline import Definition
from compat.analysis.source.parsing import FunctionNode, Unparsable, dotted_name, parse
from compat.analysis.usage.records import Arguments

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)
_BRANCHES = (ast.If, ast.IfExp, ast.Try, ast.Match, ast.BoolOp)
_KEPT_CLASSES = 300
_KEPT_FUNCTIONS = 1000
_DYNAMIC = re.compile(r"setattr(?:__)?\(|__dict__|\bvars\(|\blocals\(|def __getattr|def __init_subclass__")
_READS = ("get", "items", "keys", "values", "copy")


def node_of(definition: ast.stmt) -> ast.stmt | None:
    """Return the tree of a definition, which an outline may hold as text."""
    if not isinstance(definition, Definition):
        return definition
    return definition.node if definition.is_class else _parsed_function(definition.text)


def _parsed(text: str) -> ast.stmt | None:
    try:
        return parse(text).body[0]
    except Unparsable:
        return None


_parsed_function = functools.lru_cache(_KEPT_FUNCTIONS)(_parsed)


def last_name(node: ast.expr) -> str:
    """Name a decorator or a base class by its last word, without arguments or type parameters."""
    node = (
        node.func if isinstance(node, ast.Call) else node.value if isinstance(node, ast.Subscript) else node
    )
    return (dotted_name(node) or "").rpartition(".")[2]


def decorator_names(node: FunctionNode | ast.ClassDef) -> set[str]:
    return set(map(last_name, node.decorator_list))


def own_nodes(body: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Walk the nodes of a body, without entering the functions and classes in it."""
    waiting = list(body)
    while waiting:
        yield (node := waiting.pop())
        if not isinstance(node, _SCOPES):
            waiting += ast.iter_child_nodes(node)


def returned(function: FunctionNode) -> list[ast.expr]:
    """List the expressions that a function returns."""
    return [node.value for node in own_nodes(function.body) if isinstance(node, ast.Return) and node.value]


def returns_its_class(method: FunctionNode) -> bool:
    """Whether its result is annotated as `Self`, or with the type variable that `self` or `cls` has."""
    first = [*method.args.posonlyargs, *method.args.args][:1]
    annotations = (method.returns, first[0].annotation if first and first[0].arg in ("self", "cls") else None)
    result, receiver = (ast.unparse(one).strip("'") if one else "" for one in annotations)
    return (
        result.endswith("Self") or receiver.lower().endswith(f"type[{result.lower()}]") or receiver == result
    )


@functools.lru_cache(_KEPT_FUNCTIONS)
def binders(function: FunctionNode) -> dict[str, list[ast.AST]]:
    """Map each variable of a function to what binds it: a plain assignment, a definition or some other node."""
    nodes = list(own_nodes(function.body))
    assignments: dict[ast.AST, ast.AST] = {n.targets[0]: n for n in nodes if isinstance(n, ast.Assign)}
    found = defaultdict(list)
    for node in nodes:
        if name := _bound_name(node):
            found[name].append(assignments.get(node, node))
    return dict(found)


def arguments_of(call: ast.Call) -> Arguments:
    positional = sum(not isinstance(argument, ast.Starred) for argument in call.args)
    keywords = tuple(keyword.arg for keyword in call.keywords if keyword.arg)
    return Arguments(positional, keywords, positional < len(call.args), len(keywords) < len(call.keywords))


def unpacks(call: ast.Call, name: str) -> bool:
    """Whether the call has `**name` among its arguments."""
    return any(not keyword.arg and dotted_name(keyword.value) == name for keyword in call.keywords)


class Forwarding(NamedTuple):
    """What a function does with its `**kwargs`."""

    calls: list[ast.Call]
    """Those into which it unpacks them."""
    removed: frozenset[str]
    """The keys that it takes out."""
    adds: bool
    """Whether it puts keys in."""
    escapes: bool
    """Whether it may remove or rename others too."""
    is_conditional: bool
    """Whether the function may end without making one of the calls, or handle its failure."""


@functools.lru_cache(_KEPT_FUNCTIONS)
def forwarding(function: FunctionNode) -> Forwarding:
    """Find where a function with `**kwargs` passes them on."""
    name = function.args.kwarg.arg if function.args.kwarg else ""
    calls: list[ast.Call] = []
    removed: set[str] = set()
    mentions, adds = 0, False
    for node in (node for statement in function.body for node in ast.walk(statement)):
        match node:
            case ast.Name() if node.id == name:
                mentions += 1
            case ast.Call() if unpacks(node, name):
                calls.append(node)
                mentions -= 1
            case ast.Call(
                func=ast.Attribute(ast.Name(owner), "pop"), args=[ast.Constant(str(key)), *_]
            ) | ast.Subscript(ast.Name(owner), ast.Constant(str(key)), ast.Del()) if owner == name:
                removed.add(key)
                mentions -= 1
            case ast.Attribute(ast.Name(owner), method) if owner == name and method in _READS:
                mentions -= 1
            case (
                ast.Subscript(ast.Name(owner), _, ast.Load()) | ast.Compare(comparators=[ast.Name(owner)])
            ) if owner == name:
                mentions -= 1
            case ast.Subscript(ast.Name(owner), _, ast.Store()) | ast.Attribute(
                ast.Name(owner), "setdefault" | "update"
            ) if owner == name:
                mentions, adds = mentions - 1, True
    plain = set(_unconditional(function.body))
    return Forwarding(calls, frozenset(removed), adds, mentions > 0, not plain.issuperset(calls))


def _unconditional(body: list[ast.stmt]) -> Iterator[ast.AST]:
    """Walk the nodes that are in no branch or `try`, up to the first statement that may return."""
    for statement in body:
        waiting: list[ast.AST] = [statement]
        while waiting:
            yield (node := waiting.pop())
            if not isinstance(node, _SCOPES + _BRANCHES):
                waiting += ast.iter_child_nodes(node)
        if any(isinstance(node, ast.Return) for node in own_nodes([statement])):
            return


class SelfCall(NamedTuple):
    """A call of `self.method(...)` or `super().method(...)`."""

    caller: FunctionNode
    arguments: Arguments


class ClassSyntax:
    """The members of one class statement."""

    def __init__(self, node: ast.ClassDef, text: str) -> None:
        self.node = node
        self.text = text
        self.members: dict[str, list[ast.AST]] = defaultdict(list)
        """The statements that bind each name. For a binding inside a block, it is the block."""
        for statement in node.body:
            for name in filter(None, map(_bound_name, own_nodes([statement]))):
                self.members[name].append(statement)
        self.members = dict(self.members)
        self._calls: dict[tuple[str, str], list[SelfCall]] = {}
        self.methods = [one for one in own_nodes(node.body) if isinstance(one, FunctionNode)]

    @functools.cached_property
    def instance_names(self) -> frozenset[str]:
        """The attributes of `self` or `cls` that the class assigns."""
        text = "\n".join(line for line in self.text.split("\n") if "self." in line or "cls." in line)
        targets = re.findall(r"^[^=\n#]*\b(?:self|cls)\.\w[^=\n]*(?:=(?!=)|:$)", text, re.M)
        chained = re.findall(r"\b(?:self|cls)\.(\w+) *=(?!=)", text)
        plain = (line for line in targets if not re.match(r"\s*(?:if|elif|while|return|assert)\b", line))
        return frozenset([*chained, *re.findall(r"\b(?:self|cls)\.(\w+)\s*[,:)=]", "\n".join(plain))])

    @functools.cached_property
    def is_dynamic(self) -> bool:
        """Whether it may make members whose names its statement does not show."""
        return bool(_DYNAMIC.search(self.text))

    def assignments(self, name: str) -> Iterator[tuple[FunctionNode, ast.Assign | ast.AnnAssign]]:
        """Yield the plain assignments to an attribute of `self`, with their methods."""
        words = [f"self.{name}{sign}" for sign in (" =", "=", ":", "  ", " :")]
        for method in self.methods if (words := [word for word in words if word in self.text]) else ():
            if may_hold(method, *words):
                yield from ((method, node) for node in _assignments(method).get(f"self.{name}", ()))

    def calls(self, receiver: Literal["self", "super()"], name: str) -> list[SelfCall]:
        """List the calls of a method on `self` or on `super()`."""
        if (receiver, name) not in self._calls:
            ends = ("self" if receiver == "self" else ")", " ", "\t")
            words = [word for end in ends if (word := f"{end}.{name}(") in self.text]
            self._calls[receiver, name] = [
                SelfCall(method, arguments)
                for method in (self.methods if words else ())
                if may_hold(method, *words)
                for arguments in _own_calls(method).get((receiver, name), ())
            ]
        return self._calls[receiver, name]

    @functools.cached_property
    def strings(self) -> frozenset[str]:
        """The strings with which it could make members: in decorators, tables and attribute hooks."""
        parts: list[ast.AST] = [*self.node.decorator_list]
        parts += (one for one in self.node.body if not isinstance(one, FunctionNode) or "attr" in one.name)
        constants = (node for part in parts for node in ast.walk(part) if isinstance(node, ast.Constant))
        return frozenset(node.value for node in constants if isinstance(node.value, str))


@functools.lru_cache(_KEPT_FUNCTIONS)
def _own_calls(method: FunctionNode) -> dict[tuple[str, str], list[Arguments]]:
    found = defaultdict(list)
    for node in ast.walk(method):
        match node:
            case ast.Call(ast.Attribute(ast.Name("self"), name)):
                found["self", name].append(arguments_of(node))
            case ast.Call(ast.Attribute(ast.Call(ast.Name("super")), name)):
                found["super()", name].append(arguments_of(node))
    return dict(found)


@functools.lru_cache(_KEPT_FUNCTIONS)
def _assignments(method: FunctionNode) -> dict[str | None, list[ast.Assign | ast.AnnAssign]]:
    found = defaultdict(list)
    for node in _statements(method.body):
        if isinstance(node, ast.Assign | ast.AnnAssign):
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                found[dotted_name(target)].append(node)
    return dict(found)


def class_syntax(definition: ast.stmt) -> ClassSyntax | None:
    """Read a class statement. Return None if it does not parse."""
    if isinstance(definition, Definition):
        return _class_of_text(definition.text)
    return ClassSyntax(definition, ast.unparse(definition)) if isinstance(definition, ast.ClassDef) else None


@functools.lru_cache(_KEPT_CLASSES)
def _class_of_text(text: str) -> ClassSyntax | None:
    try:
        node = parse_class(text)
    except Unparsable:
        return None
    return ClassSyntax(node, text) if isinstance(node, ast.ClassDef) else None


def _statements(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in body:
        yield statement
        if not isinstance(statement, _SCOPES):
            for field in ("body", "orelse", "handlers", "finalbody", "cases"):
                yield from _statements(getattr(statement, field, []))


def _bound_name(node: ast.AST) -> str | None:
    if isinstance(node, ast.Name):
        return node.id if isinstance(node.ctx, ast.Store) else None
    if isinstance(node, ast.alias):
        return node.asname or node.name.partition(".")[0]
    return node.name if isinstance(node, FunctionNode | ast.ClassDef) else None
