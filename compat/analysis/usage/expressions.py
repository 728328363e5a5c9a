"""Finds the uses in expressions."""

import ast
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from compat.analysis.names.verdicts import ImportPath
from compat.analysis.source.layout import resolve_relative
from compat.analysis.source.parsing import dotted_name
from compat.analysis.stdlib import table
from compat.analysis.usage import assignments, data_paths, data_tests, dictionaries, features, references
from compat.analysis.usage.records import (
    OTHER,
    Arguments,
    Reference,
    Scan,
    Term,
    Use,
    UseContext,
    UseKind,
    contradict,
    is_main,
    negated,
)
from compat.analysis.usage.scopes import MAY_RAISE, Binding, Scope

_IMPORTERS = (("builtins", "__import__"), ("importlib", "import_module"))
_IMPORTS_ANCHOR = re.compile(
    r"importlib[._]resources\.(?:files|path|(?:open|read)_\w+)|pkg_resources\.resource_\w+"
)
_MAY_BE_CALLED = Term("local")
_LAZY_ANNOTATIONS = Term("compare", "GtE", (Term("name", "sys.version_info.minor"), Term("literal", "14")))


class ExpressionScanner:
    """Walks expressions, and records their uses in `scan`. The file scanner extends it to statements."""

    def __init__(self, module: str, is_package: bool = False) -> None:
        self.scan = Scan()
        self.root = module.partition(".")[0]
        self.package = module if is_package else module.rpartition(".")[0]
        self._is_main = is_main(module)
        self.names_files = False
        """Whether it passes a file's name to a function of another of the package's modules."""
        self.unbound: list[tuple[Scope, Use]] = []
        """Names in annotations that were not bound when those were evaluated."""

    def record(
        self, kind: UseKind, node: ast.expr | ast.stmt, place: UseContext, module: str = "", detail: str = ""
    ) -> None:
        self.scan.uses.append(Use(kind, node.lineno, place, module, detail=detail))

    def _record_objects(
        self,
        node: ast.expr,
        found: Iterable[Reference],
        place: UseContext,
        *,
        steps: int = 0,
        arguments: Arguments | None = None,
    ) -> None:
        """Record a call of each of these objects or, without arguments, that their last steps are read."""
        kind: UseKind = "call" if arguments else "attribute"
        for path, guards, among in found:
            if not guards or not contradict(guards, place.guards):
                at = guarded(place, *guards)
                self.scan.uses.append(Use(kind, node.lineno, at, *path, "", steps, arguments, among))

    def visit(self, node: ast.AST, scope: Scope, place: UseContext) -> None:
        """Record the uses in an expression."""
        match node:
            case ast.Constant():
                pass
            case ast.Name() | ast.Attribute():
                self._reference(node, scope, place)
            case ast.Call() if read := references.as_attribute(node, scope):
                self._reference(read, scope, place)
            case ast.Call():
                self._call(node, scope, place)
            case ast.Subscript(ast.Name(name), part, ast.Load()) | ast.Compare(
                part, [ast.In() | ast.NotIn()], [ast.Name(name)]
            ) if dictionaries.is_known(name, scope):
                self.visit(part, scope, place)  # reading it removes no key
            case ast.BoolOp(ast.Or(), [ast.BoolOp(ast.And(), [asked, ast.Attribute() as body]), other]) if (
                scope.path(body)
            ):  # an old way to write a conditional
                self.visit(ast.IfExp(asked, body, other), scope, place)
            case ast.BoolOp():
                self._short_circuit(node, scope, place)
            case ast.IfExp():
                self.visit(node.test, scope, place)
                self.visit(node.body, scope, guarded(place, test := scope.term(node.test)))
                self.visit(node.orelse, scope, guarded(place, negated(test)))
            case ast.NamedExpr(ast.Name(name), value):
                self.visit(value, scope, place)
                objects = references.under(references.objects_of(value, scope), binding_conditions(place))
                scope.bindings[name] = Binding(value=scope.term(value), objects=tuple(objects))
            case ast.Lambda():
                self.visit_all([*node.args.defaults, *filter(None, node.args.kw_defaults)], scope, place)
                inner = scope.inner()
                inner.bindings |= {argument.arg: local(argument.arg) for argument in parameters(node.args)}
                self.visit(node.body, inner, place._replace(within=(*place.within, "<lambda>")))
            case ast.Tuple() | ast.List() | ast.Dict() if _has_alternatives(node):
                self.visit_all(ast.iter_child_nodes(node), scope, guarded(place, _MAY_BE_CALLED))
            case ast.Dict(keys, values) if None in keys:  # merging a dictionary removes none of its keys
                pairs = zip(keys, values, strict=True)
                kept = (
                    value
                    for key, value in pairs
                    if key or not dictionaries.is_known(dotted_name(value) or "", scope)
                )
                self.visit_all([*filter(None, keys), *kept], scope, place)
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                self._comprehension(node, scope, place)
            case ast.BinOp(op=ast.BitOr()) if features.is_type(node, scope):
                self._union(node, scope, place)
            case _:
                self._operator(node, scope, place)
                self.visit_all(ast.iter_child_nodes(node), scope, place)

    def visit_all(self, nodes: Iterable[ast.AST], scope: Scope, place: UseContext) -> None:
        for node in nodes:
            if not isinstance(node, ast.expr_context | ast.operator | ast.cmpop):
                self.visit(node, scope, place)

    def annotation(self, node: ast.expr, scope: Scope, place: UseContext) -> None:
        """Record the uses in an annotation that is evaluated in place, as it is before Python 3.14."""
        self.visit_type(node, scope, guarded(place, negated(_LAZY_ANNOTATIONS)))

    def visit_type(self, node: ast.expr, scope: Scope, place: UseContext) -> None:
        """Record the uses in an expression that is known to be a type."""
        match node:
            case ast.BinOp(op=ast.BitOr()):
                self._union(node, scope, place)
            case ast.Subscript():
                self._operator(node, scope, place)
                self.visit_type(node.value, scope, place)
                items = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
                name = (dotted_name(node.value) or "").rpartition(".")[2]
                types = {"Literal": 0, "Annotated": 1}.get(name, len(items))
                for item in items[:types]:
                    self.visit_type(item, scope, place)
                self.visit_all(items[types:], scope, place)
            case ast.List() | ast.Tuple():
                for item in node.elts:
                    self.visit_type(item, scope, place)
            case _:
                name = (dotted_name(node) or "").partition(".")[0]
                binding = scope.find(name)
                if name and (binding.typing_only if binding else not table.feature("builtins", name)):
                    self.unbound.append((scope, Use("undefined", node.lineno, place, detail=name)))
                self.visit(node, scope, place)

    def _union(self, node: ast.BinOp, scope: Scope, place: UseContext) -> None:
        members: list[ast.expr] = [node]
        while isinstance(first := members[0], ast.BinOp) and isinstance(first.op, ast.BitOr):
            members[:1] = [first.left, first.right]
        self.record("union", node, place, detail=ast.unparse(node)[:80])
        if _joins_string(members[:2], scope):
            self.record("string-union", node, place, detail=ast.unparse(node)[:80])
        for member in members:
            self.visit_type(member, scope, place)

    def _operator(self, node: ast.AST, scope: Scope, place: UseContext) -> None:
        if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load):
            if key := (path := scope.path(node.value)) and features.key_of(path):
                self._feature((key[0], f"{key[1]}.__class_getitem__"), node.value, scope, place)
        elif isinstance(node, ast.Subscript) and str(scope.path(node.value)) == "sys.modules":
            self.scan.defined.add(f"sys.modules.{getattr(node.slice, 'value', '')}")
        elif isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
            if str(scope.path(node.value)) == "sys.path":
                self.scan.defined.add("sys.path")
            self.scan.defined.update(assignments.defined_by(node, scope))
        elif (
            isinstance(node, ast.BinOp)
            and isinstance(node.op, ast.BitOr)
            and features.type_of(node.left, scope) == "builtins.dict"
        ):
            self._feature(("builtins", "dict.__or__"), node, scope, place)

    def _feature(self, key: features.Key, node: ast.expr, scope: Scope, place: UseContext) -> None:
        if features.varies(key):
            binding = scope.find((dotted_name(node) or "").partition(".")[0])
            self.record("feature", node, guarded(place, *(binding.guards if binding else ())), *key)

    def _reference(self, node: ast.Name | ast.Attribute, scope: Scope, place: UseContext) -> None:
        base: ast.expr = node
        steps = 0
        while isinstance(base, ast.Attribute):
            base, steps = base.value, steps + 1
        if steps and isinstance(node.ctx, ast.Load):
            self._record_objects(node, references.objects_of(node, scope), place, steps=steps)
        if isinstance(base, ast.Name) and (held := scope.find(base.id)) and held.keys:
            scope.bindings[base.id] = replace(held, keys=())  # whoever gets a dictionary may remove keys
        if not isinstance(base, ast.Name):
            self.visit(base, scope, place)
        elif not isinstance(node.ctx, ast.Load):
            self._stored(node, scope, place)
        elif (binding := scope.find(base.id)) is None:
            self._path(node, ImportPath("builtins"), scope, place)
        elif binding.is_own:
            self._mention(base.id, place)
            if node is not base and isinstance(node, ast.Attribute):
                self._mention(node.attr, place)
        elif binding.origin and binding.is_starred:
            self.scan.uses.append(
                Use("starred", node.lineno, guarded(place, *binding.guards), *binding.origin)
            )
        elif binding.origin and not binding.typing_only:
            self._path(node, binding.origin, scope, guarded(place, *binding.guards))
        elif isinstance(node, ast.Attribute) and node.attr.startswith("_"):
            self._mention(node.attr, place)

    def _stored(self, node: ast.Name | ast.Attribute, scope: Scope, place: UseContext) -> None:
        if isinstance(node, ast.Name):
            scope.bindings[node.id] = local(node.id)
            return
        if path := scope.path(node):
            self.scan.defined.add(str(path))
        self.scan.defined.add(f".{node.attr}")
        self.scan.defined.update(
            str(one.path) for one in references.objects_of(node, scope) if one.path.attributes[:-1]
        )
        self.visit(node.value, scope, place)

    def _path(self, node: ast.expr, origin: ImportPath, scope: Scope, place: UseContext) -> None:
        path = scope.path(node)
        if path is None or path == origin:
            return
        if key := features.key_of(path):
            imported = (
                []
                if origin == ImportPath("builtins")
                else list(features.key_prefixes(features.key_of(origin) or key))
            )
            for step in features.key_prefixes(key):
                if step not in imported and features.varies(step):
                    self.record("feature", node, place, *step)
        elif not place.within:
            self.scan.uses.append(Use("chain", node.lineno, place, path.module, path.attributes, str(origin)))

    def _mention(self, name: str, place: UseContext) -> None:
        if self._is_main in place.guards and not is_private(name):  # others may well call what a demo does
            return
        within = (
            place.within if any(is_private(part) for part in place.within) else place.within[:1] and ("",)
        )
        self.scan.mentions.setdefault(name, set()).add(
            UseContext(tuple(filter(_may_probe, place.guards)), within)
        )

    def _call(self, node: ast.Call, scope: Scope, place: UseContext) -> None:
        key = (path := scope.path(node.func)) and features.key_of(path)
        if not path and isinstance(node.func, ast.Attribute):
            if owner := features.type_of(node.func.value, scope):
                self._feature(key := features.member(owner, node.func.attr), node, scope, place)
            elif node.func.attr in features.DISTINCTIVE_METHODS:
                self.record("guess", node, place, *features.DISTINCTIVE_METHODS[node.func.attr])
        if isinstance(node.func, ast.Name) and not path and self._calls_own(node.func.id, scope, place):
            self.scan.calls.setdefault(node.func.id, set()).add(place)
        if path and path.module.partition(".")[0] == self.root and data_paths.names_a_file(node):
            self.names_files = True
        if key:
            for keyword in node.keywords:
                self._feature((key[0], f"{key[1]}({keyword.arg}"), node.func, scope, place)
        if key and key[0] == "sys" and key[1].startswith("path."):
            self.scan.defined.add("sys.path")
        self.scan.defined.update(assignments.defined_by(node, scope))
        if key in _IMPORTERS and (name := self._imported_by(node, scope)):
            self.record("import", node, place, name)
        if path and _IMPORTS_ANCHOR.fullmatch(str(path)) and (name := _module_name(node.args[:1])):
            self.record("import", node, place, name)
        if not dictionaries.call_method(node, scope, binding_conditions(place)):
            self.visit(node.func, scope, place)
        values = (k.value for k in node.keywords if k.arg or not isinstance(k.value, ast.Name))
        self.visit_all((*node.args, *values), scope, place)
        self._record_call(node, scope, place)  # after its arguments, which may take keys from a dictionary
        if key == ("functools", "partial") and node.args:
            self._record_call(_completed(node), scope, guarded(place, _MAY_BE_CALLED))
        if key == ("builtins", "isinstance"):
            references.doubt(node, scope)

    def _calls_own(self, name: str, scope: Scope, place: UseContext) -> bool:
        """Whether the top level makes the call, or one of its functions calls another."""
        if len(place.within) != 1:
            return not place.within
        return name in self.scan.functions and name not in scope.bindings

    def _record_call(self, node: ast.Call, scope: Scope, place: UseContext) -> None:
        callees = references.objects_of(node.func, scope)
        for arguments, guards in dictionaries.arguments_of(node, scope) if callees else ():
            self._record_objects(node, references.under(callees, guards), place, arguments=arguments)

    def _imported_by(self, call: ast.Call, scope: Scope) -> str | None:
        """Name the module that a call of `import_module` or `__import__` spells out."""
        match [*call.args, *(keyword.value for keyword in call.keywords)]:
            case [ast.Constant(str(text))]:
                name: str | None = text
            case [
                ast.Constant(str(text)),
                ast.Constant(str(anchor)) | ast.Name("__name__" | "__package__" as anchor),
            ]:
                package = {"__name__": scope.module, "__package__": self.package}.get(anchor, anchor)
                name = resolve_relative(text.lstrip("."), len(text) - len(text.lstrip(".")), package)
            case _:
                return None
        return name if name and _is_dotted(name) else None

    def loop_variable(self, target: ast.expr, source: ast.expr, scope: Scope, place: UseContext) -> None:
        """Bind the target of a loop, with the type of the items if an annotation gives it."""
        looped = scope.find(source.id) if isinstance(source, ast.Name) else None
        self.visit(target, scope, place)
        if looped and isinstance(target, ast.Name):
            is_typed = not data_tests.is_data(looped.value)
            scope.bindings[target.id] = replace(local(target.id, is_typed=is_typed), objects=looped.items)

    def _short_circuit(self, node: ast.BoolOp, scope: Scope, place: UseContext) -> None:
        for value in node.values[:-1]:
            self.visit(value, scope, place)
            test = scope.term(value)
            place = guarded(place, test if isinstance(node.op, ast.And) else negated(test))
        self.visit(node.values[-1], scope, place)

    def _comprehension(
        self,
        node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp,
        scope: Scope,
        place: UseContext,
    ) -> None:
        inner = scope.inner()
        for loop in node.generators:
            self.visit(loop.iter, scope if loop is node.generators[0] else inner, place)
            self.loop_variable(loop.target, loop.iter, inner, place)
            for test in loop.ifs:
                self.visit(test, inner, place)
                place = guarded(place, inner.term(test))
        self.visit_all([node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt], inner, place)


def _has_alternatives(node: ast.Tuple | ast.List | ast.Dict) -> bool:
    """Whether it holds several lambdas, of which other code may call just one."""
    return (
        sum(isinstance(one, ast.Lambda) for one in (node.values if isinstance(node, ast.Dict) else node.elts))
        > 1
    )


def _completed(partial: ast.Call) -> ast.Call:
    """Return the call that a `functools.partial` makes, with whatever else it is given then."""
    callee, *arguments = partial.args
    more = ast.Constant(None)
    call = ast.Call(
        callee, [*arguments, ast.Starred(more, ast.Load())], [*partial.keywords, ast.keyword(None, more)]
    )
    return ast.copy_location(call, partial)


def _module_name(arguments: list[ast.expr]) -> str | None:
    match arguments:
        case [ast.Constant(str(name))] if _is_dotted(name):
            return name
    return None


def _is_dotted(name: str) -> bool:
    return all(map(str.isidentifier, name.split(".")))


def guarded(place: UseContext, *guards: Term) -> UseContext:
    """Return the place with these guards added."""
    return (
        UseContext((*place.guards, *(g for g in guards if g not in place.guards)), place.within)
        if guards
        else place
    )


def binding_conditions(place: UseContext) -> tuple[Term, ...]:
    """Return the conditions under which an assignment runs. Inside `try`, it may not be reached."""
    guards = [guard for guard in place.guards if guard.kind != "premise"]
    found = tuple(guard for guard in guards if guard.kind not in ("caught", "explained"))
    return (MAY_RAISE,) if guards and not found else found


def local(name: str, instance_of: str | None = None, *, is_typed: bool = False) -> Binding:
    """Return the binding of a local variable whose value is not known. If it `is_typed`, its class may be."""
    return Binding(value=Term("local", name, (OTHER,) if is_typed else ()), type=instance_of)


def parameters(declared: ast.arguments) -> list[ast.arg]:
    starred = filter(None, (declared.vararg, declared.kwarg))
    return [*declared.posonlyargs, *declared.args, *declared.kwonlyargs, *starred]


def is_private(name: str) -> bool:
    return name.startswith("_") and not name.endswith("__")


def _may_probe(term: Term) -> bool:
    """Whether the term depends on more than the function's own variables."""
    if term.kind == "call" and term.parts[0].text.endswith((".isinstance", ".len")):
        return False
    return term.kind in ("name", "has", "caught", "explained", "probe") or any(map(_may_probe, term.parts))


def _joins_string(pair: Sequence[ast.expr], scope: Scope) -> bool:
    """Whether a union is like `"A" | None` or `int | "A"`, which always fail. `typing`'s forms accept a string."""
    strings = [isinstance(node, ast.Constant) and isinstance(node.value, str) for node in pair]
    plain = [isinstance(node, ast.Constant) or features.class_named(node, scope) is not None for node in pair]
    return any(strings) and all(plain)
