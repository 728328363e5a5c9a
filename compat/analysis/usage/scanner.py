"""Finds what one Python file uses, with the conditions under which each use is reached."""

import ast
import contextlib
import re
from collections.abc import Sequence
from dataclasses import replace

from compat.analysis.names.verdicts import ImportPath
from compat.analysis.source import pruning
from compat.analysis.source.annotations import alternatives
from compat.analysis.source.parsing import TOO_DEEP, FunctionNode, Unparsable, decode, is_type_checking, parse
from compat.analysis.usage import (
    data_paths,
    dataclass_defaults,
    dictionaries,
    features,
    guards,
    handlers,
    path_values,
    references,
)
from compat.analysis.usage.bindings import BindingScanner
from compat.analysis.usage.expressions import (
    binding_conditions,
    guarded,
    local,
    parameters,
)
from compat.analysis.usage.records import (
    AWAITED,
    CALL,
    FALSE,
    INSTANCE,
    NONE,
    OTHER,
    SUPER,
    Extent,
    Reference,
    Scan,
    Term,
    Use,
    UseContext,
    conjunction,
    negated,
)
from compat.analysis.usage.scopes import MAY_RAISE, Binding, Scope, size

_OWN_FOLDER = re.compile(r"""__file__|__path__|sys\.path.*["']\.""")
# Libraries that evaluate the annotations of their classes, even where Python leaves them as text.
_EVALUATING_BASES = {"pydantic.BaseModel", "pydantic_settings.BaseSettings", "sqlmodel.SQLModel"}


def scan(content: bytes, module: str, *, is_package: bool, extent: Extent) -> Scan:
    """Scan one file. If it does not parse, the result holds only the problem."""
    try:
        source = decode(content)
        tree = _tree(source, module, extent)
        scanner = _Scanner(source, tree, module, is_package, extent in ("foreign", "objects"))
        found = scanner.run()
        found.may_add_own_folder = "sys.path" in found.defined and bool(_OWN_FOLDER.search(source))
        if extent != "foreign" and (
            scanner.names_files or any(word in content for word in path_values.STARTS)
        ):
            file = module.replace(".", "/") + ("/__init__.py" if is_package else ".py")
            found.uses += data_paths.uses(tree, file, scanner.places)
        return found
    except Unparsable as problem:
        return Scan(problem=(problem.line, str(problem)))
    except RecursionError:
        return Scan(problem=(1, TOO_DEEP))


def _varies(module: str, name: str) -> bool:
    return features.varies((module, name))


def _tree(source: str, module: str, extent: Extent) -> ast.Module:
    with contextlib.suppress(Unparsable):  # a statement may have been cut in two
        if extent == "imports":
            return parse(pruning.keep_imports(source, _varies))
        if extent == "foreign":
            return parse(pruning.keep_foreign(source, module.partition(".")[0], _varies))
    return parse(source)


class _Scanner(BindingScanner):
    """Walks the statements of one module, and tracks the guards and the names in scope."""

    def __init__(
        self, source: str, tree: ast.Module, module: str, is_package: bool, with_objects: bool
    ) -> None:
        super().__init__(source, tree, module, is_package)
        self._pragmas = guards.of_pragmas(source)
        self._globals = Scope(module=module, probes=self.scan.probes, follows_objects=with_objects)
        self._bodies: list[tuple[FunctionNode, Scope, UseContext]] = []
        self._returns: list[tuple[tuple[Term, ...], Term]] = []
        self._models: set[str] = set()
        self._deferred: set[tuple[str, ...]] = set()
        """The generators and coroutine functions, whose call runs none of their code."""
        self.places: dict[ast.AST, UseContext] = {}
        """The context of each statement."""

    def run(self) -> Scan:
        self._block(self._tree.body, self._globals, UseContext())
        self.scan.values |= {name: b.value for name, b in self._globals.bindings.items() if b.value != OTHER}
        for function, scope, place in self._bodies:  # these see all that the module binds, and add more
            self._body(function, scope, place)
        if self.scan.stars:  # any name may come from there
            self.scan.uses = [use for use in self.scan.uses if not _is_builtin_name(use)]
        else:
            bound = (use for scope, use in self.unbound if scope.find(use.detail) and not use.place.within)
            self.scan.uses += bound
        self.scan.calls = {name: at for name, at in self.scan.calls.items() if (name,) not in self._deferred}
        for places in self.scan.mentions.values():
            if UseContext() in places:
                places.intersection_update({UseContext()})
        return self.scan

    def _block(self, body: Sequence[ast.stmt], scope: Scope, place: UseContext) -> UseContext:
        """Scan a block, and return the place after it."""
        for statement in body:
            place = guarded(place, *self._statement(statement, scope, place))
            if isinstance(statement, ast.Return | ast.Raise | ast.Continue | ast.Break):
                break
        return place

    def _statement(self, node: ast.stmt, scope: Scope, place: UseContext) -> Sequence[Term]:
        """Scan a statement, and return the guards that hold once control has passed it."""
        self.places[node] = place
        match node:
            case ast.Expr() | ast.Assign() | ast.AnnAssign():
                self._assign(node, scope, place)
                if isinstance(node.value, ast.Yield | ast.YieldFrom):
                    self._deferred.add(place.within)
                return guards.of_check(node.value, scope) if node.value else ()
            case ast.If():
                return self._if(node, scope, place)
            case ast.Import() | ast.ImportFrom():
                self._import(node, scope, place)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self._function(node, scope, place)
            case ast.ClassDef():
                self._class(node, scope, place)
            case ast.Try() | ast.TryStar():
                return self._try(node, scope, place)
            case ast.With() | ast.AsyncWith():
                self._with(node, scope, place)
            case ast.For():
                self.visit(node.iter, scope, place)
                references.doubt_rebound(node, scope)
                self.loop_variable(node.target, node.iter, scope, place)
                after = self._block(node.body, scope, place)
                self._block(node.orelse, scope, place)
                if after != place and any(isinstance(part, ast.Return) for part in ast.walk(node)):
                    return after.guards  # a search that found nothing
            case ast.Return():
                self.visit_all(filter(None, [node.value]), scope, place)
                if place.within:
                    self._flag(place.within[-1], result := scope.term(node.value), place)
                    if len(place.within) == 1 and len(self._returns) < 5:
                        self._returns.append((place.guards, result))
            case ast.Assert():
                self.visit(node.test, scope, place)
                return [scope.term(node.test)]
            case ast.AugAssign(
                target=ast.Attribute(owner, name)
            ):  # it reads the attribute, and so is no shim
                read = ast.copy_location(ast.Attribute(owner, name, ast.Load()), node)
                self.visit_all([read, node.value], scope, place)
            case ast.Global() | ast.Nonlocal():
                scope.shared.update(node.names)
                if isinstance(node, ast.Global):
                    self.scan.values |= {name: Term("local", name) for name in node.names}
            case _:
                self._compound(node, scope, place)
        return ()

    def _compound(self, node: ast.AST, scope: Scope, place: UseContext) -> None:
        """Scan a loop, a `match` or any other statement that has no method of its own."""
        if isinstance(node, ast.While):
            references.doubt_rebound(node, scope)
        if isinstance(node, ast.AugAssign) and isinstance(node.op, ast.BitOr):
            self._operator(ast.copy_location(ast.BinOp(node.target, node.op, node.value), node), scope, place)
            if dictionaries.merge(node, scope, binding_conditions(place)):
                self.visit(node.value, scope, place)
                return
        for field, value in ast.iter_fields(node):
            if field in ("body", "orelse"):
                self._block(value, scope, place)
            elif isinstance(node, ast.Match) and field == "cases":
                for case, test in zip(value, guards.of_cases(node, scope), strict=True):
                    self._compound(case, scope, guarded(place, test))
            elif field == "pattern":
                for part in ast.walk(value):
                    if isinstance(part, ast.MatchValue | ast.MatchClass):
                        self.visit(part.value if isinstance(part, ast.MatchValue) else part.cls, scope, place)
                names = (getattr(part, "name", None) for part in ast.walk(value))
                scope.bindings |= {name: local(name) for name in names if name}
            elif not (field in ("value", "type_params") and type(node).__name__ == "TypeAlias"):
                items = value if isinstance(value, list) else [value]
                self.visit_all((item for item in items if isinstance(item, ast.AST)), scope, place)

    def _if(self, node: ast.If, scope: Scope, place: UseContext) -> list[Term]:
        self.visit(node.test, scope, place)
        checking = is_type_checking(node.test)
        test = scope.term(node.test)
        when, otherwise = (
            ([test], [negated(test)]) if checking is None else ([FALSE], []) if checking else ([], [FALSE])
        )
        after_body = self._block(node.body, scope, guarded(place, *when))
        after_else = self._block(node.orelse, scope, guarded(place, *otherwise))
        if guards.always_exits(node.body) != guards.always_exits(node.orelse):
            return list((after_else if guards.always_exits(node.body) else after_body).guards)
        branches = [conjunction(after.guards[len(place.guards) :]) for after in (after_body, after_else)]
        narrowed = len(after_body.guards) + len(after_else.guards) > 2 * len(place.guards) + len(
            when + otherwise
        )
        return [either] if narrowed and size(either := Term("or", parts=tuple(branches))) < 80 else []

    def _try(self, node: ast.Try | ast.TryStar, scope: Scope, place: UseContext) -> list[Term]:
        imports = [part for part in node.body if isinstance(part, ast.Import | ast.ImportFrom)]
        passed, failed = handlers.outcomes(
            node, [need for part in imports for need in self._needs(part)], scope
        )
        catches_names = any("NameError" in handlers.caught_by(handler) for handler in node.handlers)
        inside = guarded(place, *handlers.catching(node))
        for statement in node.body:
            is_probe = catches_names and handlers.reads_unbound_name(statement, scope)
            inside = guarded(inside, *self._statement(statement, scope, inside))
            if is_probe:
                inside = guarded(inside, Term("probe", "try"))
            if isinstance(statement, ast.Import | ast.ImportFrom) and node.handlers:
                self._assume_imported(statement, scope)
                inside = guarded(
                    inside, *handlers.shown_by(node, list(map(scope.has, self._needs(statement))))
                )
        self._block(node.orelse, scope, guarded(place, *handlers.shown_by(node, passed)))
        for handler in node.handlers:
            self.visit_all(filter(None, [handler.type]), scope, guarded(place, failed))
            if handler.name:
                scope.bindings[handler.name] = local(handler.name, "builtins.BaseException")
            self._block(handler.body, scope, guarded(place, failed))
        self._block(node.finalbody, scope, place)
        if node.handlers and guards.always_exits(node.orelse or node.body):
            return [negated(conjunction(passed or [MAY_RAISE]))]
        leaves = node.handlers and all(guards.always_exits(one.body) for one in node.handlers)
        return handlers.shown_by(node, passed) if leaves else []

    def _with(self, node: ast.With | ast.AsyncWith, scope: Scope, place: UseContext) -> None:
        for item in node.items:
            self.visit(item.context_expr, scope, place)
            if isinstance(item.optional_vars, ast.Name):
                made = features.type_of(item.context_expr, scope)
                kept = (
                    made
                    if made in ("tarfile.TarFile", "zipfile.ZipFile") or "Executor" in (made or "")
                    else None
                )
                enter = ("__enter__", CALL) if isinstance(node, ast.With) else ("__aenter__", AWAITED)
                entered = references.extended(references.objects_of(item.context_expr, scope), *enter)
                objects = tuple(references.under(entered, binding_conditions(place)))
                name = item.optional_vars.id
                scope.bindings[name] = replace(local(name, kept, is_typed=not kept), objects=objects)
            elif item.optional_vars:
                self.visit(item.optional_vars, scope, place)
            place = guarded(place, *guards.of_context(item.context_expr))
        self._block(node.body, scope, place)

    def _function(self, node: FunctionNode, scope: Scope, place: UseContext) -> None:
        self.visit_all(
            [*node.decorator_list, *node.args.defaults, *filter(None, node.args.kw_defaults)], scope, place
        )
        if not self._postponed:
            for annotation in filter(
                None, [*(arg.annotation for arg in parameters(node.args)), node.returns]
            ):
                self.annotation(annotation, scope, place)
        gates = guards.of_decorators(node.decorator_list, scope)
        gates += [term for line, term in self._pragmas.items() if node.lineno <= line < node.body[0].lineno]
        # A handler around a definition does not cover its calls.
        kept = [guard for guard in place.guards if guard.kind not in ("caught", "explained")]
        within = place.within or ((scope.name,) if scope.is_class else ())
        self._bodies.append(
            (node, scope, UseContext((*kept, *gates, *guards.of_docstring(node)), (*within, node.name)))
        )
        self.scan.defined.add(node.name)
        if scope is self._globals and _is_patch(node):
            self.scan.defined.add(f".{node.name}")
        if scope is self._globals and not place.guards:
            self.scan.functions.add(node.name)
        if guards.checks_the_installation(node):
            self.scan.flags.setdefault(node.name, set()).add(Term("probe", "available"))
        dictionaries.forget_captured(node, scope)
        if scope.outer and not scope.is_class:
            scope.captured |= {
                name: one for name, one in scope.bindings.items() if name not in scope.captured
            }
        if scope.subclass:
            self.record(
                "method", node, UseContext((*kept, *gates), (*within, node.name)), scope.subclass, node.name
            )
        scope.bind(
            node.name, Binding(is_own=True, typing_only=FALSE in place.guards), binding_conditions(place)
        )

    def _body(self, node: FunctionNode, outer: Scope, place: UseContext) -> None:
        scope = outer.inner()
        declared = parameters(node.args)
        for argument in declared:
            starred = argument in (node.args.vararg, node.args.kwarg)
            instance_of = None if starred else features.class_named(argument.annotation, outer)
            annotation = None if starred else argument.annotation
            is_typed = any(not features.is_standard(one, outer) for one in alternatives(annotation))
            scope.bindings[argument.arg] = references.annotated(
                local(argument.arg, instance_of, is_typed=is_typed), annotation, outer
            )
        if node.args.kwarg:
            scope.bindings[node.args.kwarg.arg] = replace(local(node.args.kwarg.arg), keys=())
        if outer.is_class and outer.outer is self._globals:
            _bind_receiver(node, ImportPath(f"{outer.module}.{outer.name}"), scope)
        elif outer.is_class:  # whose `super()` is not that of a method around it
            scope.bindings[references.SUPER_CALL] = Binding()
        if isinstance(node, ast.AsyncFunctionDef):
            self._deferred.add(place.within)
        self._returns = []
        self._block(node.body, scope, place)
        references.doubt_captured(scope)
        if outer is self._globals and 0 < len(self._returns) < 5:
            result = NONE
            may_end = isinstance(node.body[-1], ast.If) and not guards.always_exits(node.body)
            for conditions, value in reversed(self._returns):
                own = binding_conditions(UseContext(conditions[len(place.guards) :]))
                result = (
                    Term("choice", parts=(conjunction(own), value, result))
                    if own and (result != NONE or may_end)
                    else value
                )
            if size(result) < 80 and result.kind != "other":
                names = tuple(Term("local", argument.arg) for argument in declared)
                self.scan.values[f"{node.name}()"] = Term("tuple", parts=(*names, result))

    def _class(self, node: ast.ClassDef, scope: Scope, place: UseContext) -> None:
        self.visit_all([*node.decorator_list, *node.bases, *node.keywords], scope, place)
        bases = {str(scope.path(base) or ast.unparse(base)) for base in node.bases}
        if bases & (_EVALUATING_BASES | self._models):
            self._models.add(node.name)
        inner = scope.inner(is_class=True)
        inner.name = node.name
        if node.bases and scope is self._globals:
            inner.subclass = f"{scope.module}.{node.name}"
            self.record("class", node, UseContext(binding_conditions(place), (node.name,)), inner.subclass)
        before, self._in_model = self._in_model, node.name in self._models
        waiting = len(self._bodies)
        self._block(node.body, inner, place)
        self._in_model = before
        gates = guards.of_decorators(node.decorator_list, scope)
        premises = list(guards.of_constructor(node, scope))
        self._bodies[waiting:] = [
            (body, at, guarded(where, *gates, *(premises if at is inner and _needs_instance(body) else ())))
            for body, at, where in self._bodies[waiting:]
        ]
        plain = not node.keywords and all(base.partition(".")[0] in ("builtins", "typing") for base in bases)
        for name, default in dataclass_defaults.rejected_defaults(node, inner):
            self.record("default", default, place, detail=name)
        unhashable = dataclass_defaults.is_unhashable(node, scope)
        binding = Binding(
            is_own=True, is_type=plain, is_unhashable=unhashable, typing_only=FALSE in place.guards
        )
        scope.bind(node.name, binding, binding_conditions(place))


def _bind_receiver(method: FunctionNode, owner: ImportPath, scope: Scope) -> None:
    """Bind `self` or `cls`, and `super()`, in a method of a top-level class."""
    decorators = {ast.unparse(decorator) for decorator in method.decorator_list}
    first = [*method.args.posonlyargs, *method.args.args][:1]
    if not first or "staticmethod" in decorators or method.name in ("__new__", "__init_subclass__"):
        return
    on_class = "classmethod" in decorators
    receiver = owner if on_class else ImportPath(owner.module, (INSTANCE,))
    if on_class or first[0].arg == "self" or method.name.endswith("__"):
        scope.bindings[first[0].arg] = replace(
            local(first[0].arg, is_typed=True), objects=(Reference(receiver),)
        )
        parent = Reference(ImportPath(owner.module, (SUPER,)))
        scope.bindings[references.SUPER_CALL] = Binding(objects=(parent,))


def _is_patch(function: FunctionNode) -> bool:
    """Whether it is a method outside its class, which a decorator adds to the class that `self` names."""
    first = function.args.args[:1]
    return bool(function.decorator_list and first and first[0].arg in ("self", "cls") and first[0].annotation)


def _needs_instance(method: FunctionNode) -> bool:
    return method.name != "__init__" and [one.arg for one in method.args.args[:1]] == ["self"]


def _is_builtin_name(use: Use) -> bool:
    return use.kind == "feature" and use.module == "builtins" and use.detail.isidentifier()
