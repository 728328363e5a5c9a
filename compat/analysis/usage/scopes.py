"""Tracks the names in scope during a scan, and reduces expressions to terms."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass, field

from compat.analysis.names.verdicts import ImportPath
from compat.analysis.source.parsing import is_type_checking
from compat.analysis.usage.records import (
    FALSE,
    NONE,
    OTHER,
    Keyword,
    Reference,
    Term,
    conjunction,
    flattened,
    has,
    negated,
)

MAY_RAISE = Term("local")
"""The condition that nothing has raised so far in a `try`."""

_LARGEST_TERM = 80
_FINDERS = ("find_spec", "find_loader")


@dataclass(frozen=True, kw_only=True, slots=True)
class Binding:
    """What is known of the value of one name."""

    value: Term = OTHER
    origin: ImportPath | None = None
    """What was imported, when the name can mean nothing else."""
    guards: tuple[Term, ...] = ()
    """The guards around that import."""
    type: str | None = None
    """The standard library's class that the value is an instance of."""
    is_type: bool = False
    is_unhashable: bool = False
    """Whether it is a class whose instances have no hash."""
    is_own: bool = False
    """Whether it is a definition in this package."""
    is_starred: bool = False
    """Whether it is taken to come from the module's `import *`."""
    typing_only: bool = False
    objects: tuple[Reference, ...] = ()
    """What an assignment or an annotation says that it stands for."""
    items: tuple[Reference, ...] = ()
    """The same for what a loop over it gives."""
    keys: tuple[Keyword, ...] | None = None
    """The keys that it is known to have, if it is a dictionary that no other code has seen."""


@dataclass(kw_only=True, eq=False)
class Scope:
    """The names that a module, a class or a function binds."""

    module: str
    outer: "Scope | None" = None
    is_class: bool = False
    name: str = ""
    """The name of the class, if it is one."""
    subclass: str = ""
    """Its dotted name, if it is a top-level class with bases."""
    bindings: dict[str, Binding] = field(default_factory=dict)
    captured: dict[str, Binding] = field(default_factory=dict)
    """Its bindings as they were when a function inside it was defined."""
    shared: set[str] = field(default_factory=set)
    """The variables that it declares `global` or `nonlocal`."""
    probes: set[str] = field(default_factory=set)
    follows_objects: bool = True

    def inner(self, *, is_class: bool = False) -> "Scope":
        """Return a scope nested in this one. As in Python, it does not see the names of a class around it."""
        outer = self.outer if self.is_class and self.outer else self
        return Scope(
            module=self.module,
            outer=outer,
            is_class=is_class,
            probes=self.probes,
            follows_objects=self.follows_objects,
        )

    def defining_scope(self, name: str) -> "Scope | None":
        scope: Scope | None = self
        while scope and name not in scope.bindings:
            scope = scope.outer
        return scope

    def find(self, name: str) -> Binding | None:
        scope = self.defining_scope(name)
        return scope.bindings[name] if scope else None

    def bind(self, name: str, binding: Binding, conditions: tuple[Term, ...] = ()) -> None:
        """Bind a name. `conditions` are those under which this binding replaces an earlier one."""
        earlier = self.bindings.get(name)
        if binding.typing_only and earlier:
            return
        if earlier is None or earlier.typing_only or not conditions:
            self.bindings[name] = binding
            return
        value = binding.value
        if value != earlier.value:
            value = Term("choice", parts=(conjunction(conditions), value, earlier.value))
        imported = earlier if binding.value == NONE else binding if earlier.value == NONE else None
        same = earlier.origin == binding.origin
        kept = [one._replace(guards=(*one.guards, negated(conditions[-1]))) for one in earlier.objects[:3]]
        self.bindings[name] = Binding(
            value=value if size(value) < _LARGEST_TERM else Term("local", name),
            origin=binding.origin if same else imported.origin if imported else None,
            guards=imported.guards if imported else binding.guards,
            type=binding.type if binding.type == earlier.type else None,
            is_type=binding.is_type and earlier.is_type,
            is_own=binding.is_own or earlier.is_own,
            objects=(*binding.objects, *(() if conditions == (MAY_RAISE,) else kept)),
            keys=binding.keys,
        )

    def path(self, node: ast.expr) -> ImportPath | None:
        """Resolve a chain of attributes on an imported or built-in name to its full path."""
        attributes: list[str] = []
        while isinstance(node, ast.Attribute):
            attributes.insert(0, node.attr)
            node = node.value
        if not isinstance(node, ast.Name):
            return None
        binding = self.find(node.id)
        origin = binding.origin if binding else ImportPath("builtins", (node.id,))
        return origin and ImportPath(origin.module, (*origin.attributes, *attributes))

    def has(self, need: ImportPath) -> Term:
        """Return the term that tests for the need, and record that the file tests for it."""
        term = has(need)
        self.probes.add(term.text)
        return term

    def term(self, node: ast.expr | None) -> Term:
        """Reduce an expression to a term. Of a very large one, only the words are kept."""
        found = self._term(node)
        return found if size(found) < _LARGEST_TERM else Term("probe", " ".join(_words(found)[:40]))

    def _term(self, node: ast.expr | None) -> Term:
        match node:
            case None:
                return NONE
            case ast.Constant(value=value):
                return (
                    Term("string", value[:200])
                    if isinstance(value, str)
                    else Term("literal", repr(value)[:20])
                )
            case ast.Name() | ast.Attribute() if is_type_checking(node):
                return FALSE
            case ast.Name(id=name):
                return self._name(name)
            case ast.Attribute() if (path := self.path(node)) and path.module != "builtins":
                return Term("name", str(path))
            case ast.Attribute():
                owner = self._term(node.value)
                dotted = owner.kind == "name"
                return (
                    Term("name", f"{owner.text}.{node.attr}")
                    if dotted
                    else Term("attribute", node.attr, (owner,))
                )
            case ast.Call():
                return self._call(node)
            case ast.Compare(ast.Constant(str(name)), [ast.In() | ast.NotIn() as op], [names]) if (
                listed := self._listed(names)
            ):
                found = self.has(ImportPath(listed.module, (*listed.attributes, name)))
                return found if isinstance(op, ast.In) else negated(found)
            case ast.Compare():
                sides = [self._term(side) for side in (node.left, *node.comparators)]
                pairs = zip(node.ops, sides, sides[1:], strict=False)
                return conjunction(
                    [Term("compare", type(op).__name__, (left, right)) for op, left, right in pairs]
                )
            case ast.BoolOp():
                return Term(
                    "and" if isinstance(node.op, ast.And) else "or", "", tuple(map(self._term, node.values))
                )
            case ast.UnaryOp(op=ast.Not()):
                return Term("not", parts=(self._term(node.operand),))
            case ast.IfExp():
                return Term("choice", parts=tuple(map(self._term, (node.test, node.body, node.orelse))))
            case ast.Tuple(elts=items) | ast.List(elts=items) | ast.Set(elts=items) if len(items) < 12:
                return Term("tuple", parts=tuple(map(self._term, items)))
            case ast.Subscript(slice=ast.Slice(lower=lower, upper=upper)):
                return Term("slice", parts=tuple(map(self._term, (node.value, lower, upper))))
            case ast.Subscript():
                return Term("item", parts=(self._term(node.value), self._term(node.slice)))
            case ast.NamedExpr() | ast.Await():
                return self._term(node.value)
            case ast.GeneratorExp() | ast.ListComp() | ast.SetComp() if tests := _version_tests(
                map(self._term, node.generators[0].ifs)
            ):
                return Term("other", parts=tests)
            case ast.GeneratorExp() | ast.ListComp():
                # Over the pieces of a version, it makes numbers of them. Other items stay as they are.
                each = (Term("name", "builtins.map"), Term("name", "builtins.int"))
                return Term("call", parts=(*each, self._term(node.generators[0].iter)))
            case ast.BinOp():
                return Term("other", parts=(self._term(node.left), self._term(node.right)))
        return OTHER

    def _listed(self, node: ast.expr) -> ImportPath | None:
        """Find the imported object whose names an expression such as `dir(a)` lists."""
        path = (owner := namespace_owner(node)) and self.path(owner)
        return path if path and path.module != "builtins" else None

    def _name(self, name: str) -> Term:
        scope = self.defining_scope(name)
        if scope is None or scope.outer is None:
            origin = scope and scope.bindings[name].value
            return origin if origin and origin.kind == "name" else Term("name", f"{self.module}.{name}")
        value = scope.bindings[name].value
        # A variable that starts as a constant is mostly changed later, in a loop.
        return Term("local", name) if value.kind in ("literal", "string", "tuple", "other") else value

    def _call(self, node: ast.Call) -> Term:
        callee, arguments = self._term(node.func), [self._term(argument) for argument in node.args]
        name = callee.text.rpartition(".")[2]
        if name in ("hasattr", "getattr") and len(arguments) > 1 and arguments[1].kind == "string":
            if (owner := self.path(node.args[0])) and (name == "hasattr" or len(arguments) > 2):
                found = self.has(ImportPath(owner.module, (*owner.attributes, arguments[1].text)))
                value = Term("name", f"{owner}.{arguments[1].text}")
                return found if name == "hasattr" else Term("choice", parts=(found, value, arguments[2]))
        elif name in _FINDERS and arguments and arguments[0].kind == "string":
            return Term(
                "choice", parts=(self.has(ImportPath(arguments[0].text)), Term("string", "spec"), NONE)
            )
        keywords = [Term("keyword", item.arg or "", (self._term(item.value),)) for item in node.keywords]
        return Term("call", parts=(callee, *arguments, *keywords))


def namespace_owner(node: ast.expr) -> ast.expr | None:
    """Find the object in an expression for its attributes, such as `vars(a)`."""
    match node:
        case ast.Attribute(owner, "__dict__") | ast.Call(ast.Name("dir" | "vars"), [owner]):
            return owner
    return None


def size(term: Term) -> int:
    return len(flattened(term))


def _words(term: Term) -> list[str]:
    """List the texts that may show what a term tests."""
    parts = (one for one in flattened(term) if one.kind in ("name", "has", "probe"))
    return [one.kind if one.kind == "has" else one.text for one in parts]


def _version_tests(filters: Iterable[Term]) -> tuple[Term, ...]:
    """Keep the filters of a comprehension that read a version, on which its items then depend."""
    return tuple(one for one in filters if any(part.text.endswith("__version__") for part in flattened(one)))
