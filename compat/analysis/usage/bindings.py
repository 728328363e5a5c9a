"""Finds the uses in assignments and imports, and binds the names that they give."""

import ast
import re
from dataclasses import replace

from compat.analysis.names.verdicts import ImportPath
from compat.analysis.source.layout import resolve_relative
from compat.analysis.source.parsing import shared_names
from compat.analysis.stdlib import table
from compat.analysis.usage import (
    assignments,
    data_tests,
    dictionaries,
    features,
    guards,
    references,
    starred,
)
from compat.analysis.usage.expressions import (
    ExpressionScanner,
    binding_conditions,
    guarded,
)
from compat.analysis.usage.records import (
    FALSE,
    TRUE,
    Keyword,
    Term,
    Use,
    UseContext,
    negated,
)
from compat.analysis.usage.scopes import Binding, Scope

_CLASS = r"[A-Z]+[a-z]\w*"
_ALIAS = re.compile(rf"_?{_CLASS} = {_CLASS}(?: \| {_CLASS})+")
_WITHOUT_BACKPORT = Term("not", parts=(Term("declared", "eval-type-backport"),))


class BindingScanner(ExpressionScanner):
    """Adds assignments and imports to the expressions. The file scanner adds blocks and definitions."""

    def __init__(self, source: str, tree: ast.Module, module: str, is_package: bool) -> None:
        super().__init__(module, is_package)
        self._tree = tree
        self._shared = shared_names(source, "global") | shared_names(source, "nonlocal")
        self._postponed = False
        """Whether annotations are left as text."""
        self._in_model = False

    def _assign(self, node: ast.Expr | ast.Assign | ast.AnnAssign, scope: Scope, place: UseContext) -> None:
        targets = (
            node.targets
            if isinstance(node, ast.Assign)
            else [node.target]
            if isinstance(node, ast.AnnAssign)
            else []
        )
        if node.value and _is_alias(node):
            self.visit_type(node.value, scope, place)
        elif node.value:
            self.visit(node.value, scope, place)
        pairs = [pair for one in targets if node.value for pair in assignments.unpacked(one, node.value)]
        made = {
            one: self._binding(one.id, value, scope, place)
            for one, value in pairs
            if isinstance(one, ast.Name)
        }
        for target, value in pairs:
            if isinstance(target, ast.Attribute) or (scope.is_class and isinstance(target, ast.Name)):
                self._flag(guards.last_name(target), scope.term(value), place)
            if isinstance(target, ast.Name):
                binding = made[target]
                if isinstance(node, ast.AnnAssign) and not binding.objects and not _is_alias(node):
                    typed = references.annotated(binding, node.annotation, scope)
                    objects = tuple(references.under(typed.objects, binding_conditions(place)))
                    binding = replace(binding, objects=objects, items=typed.items)
                scope.bind(target.id, binding, binding_conditions(place))
            elif not dictionaries.add_item(target, scope, binding_conditions(place)):
                self.visit(target, scope, place)
        if isinstance(node, ast.AnnAssign) and (scope.is_class or scope.outer is None):
            if not self._postponed:
                self.annotation(node.annotation, scope, place)
            elif self._in_model and scope.is_class:
                self._field(node.annotation, scope, place)

    def _flag(self, name: str, value: Term, place: UseContext) -> None:
        for test in data_tests.tests_behind(value, binding_conditions(place)):
            self.scan.flags.setdefault(name, set()).add(test)

    def _binding(self, name: str, value: ast.expr, scope: Scope, place: UseContext) -> Binding:
        conditions, keys = binding_conditions(place), dictionaries.keys_of(value, scope)
        objects = tuple(references.under(references.objects_of(value, scope), conditions))
        is_shared = name in self._shared and name not in scope.shared  # another function may bind it again
        return Binding(
            value=scope.term(value),
            objects=references.uncertain(objects) if is_shared else objects,
            keys=keys and tuple(Keyword(key.name, (*key.guards, *conditions)) for key in keys),
            type=features.type_of(value, scope),
            is_type=not isinstance(value, ast.Constant) and features.is_type(value, scope),
            typing_only=FALSE in place.guards,
        )

    def _field(self, annotation: ast.expr, scope: Scope, place: UseContext) -> None:
        """Scan a model field's annotation. Only its syntax counts, since unbound names are resolved later."""
        probe = ExpressionScanner(self.root)
        probe.annotation(annotation, scope, guarded(place, _WITHOUT_BACKPORT))
        self.scan.uses += (
            u for u in probe.scan.uses if u.kind == "union" or u.detail.endswith("__class_getitem__")
        )

    def _import(self, node: ast.Import | ast.ImportFrom, scope: Scope, place: UseContext) -> None:
        needs = self._needs(node)
        if isinstance(node, ast.ImportFrom) and not needs:
            self.record("escape", node, place, detail="." * node.level + (node.module or ""))
        for alias, need in zip(node.names, needs, strict=False):
            line = node.lineno
            self.scan.uses.append(Use("import", line, place, need.module, need.attributes))
            self._postponed |= need == ImportPath("__future__", ("annotations",))
            if alias.name == "*":
                self._star(need.module, scope, place)
                continue
            name = alias.asname or alias.name.partition(".")[0]
            origin = ImportPath(name) if isinstance(node, ast.Import) and not alias.asname else need
            binding = self._imported(origin, place)
            if alias.asname and isinstance(node, ast.ImportFrom) and binding.is_own:
                self._mention(alias.name, place)
            scope.bind(name, binding, binding_conditions(place))

    def _imported(self, origin: ImportPath, place: UseContext) -> Binding:
        never = negated(TRUE)  # a plain False would be a switch that users may set
        return Binding(
            value=never if origin.attributes == ("TYPE_CHECKING",) else Term("name", str(origin)),
            origin=origin,
            guards=tuple(guard for guard in place.guards if guard.kind not in ("caught", "explained")),
            is_own=origin.module.partition(".")[0] == self.root,
            typing_only=FALSE in place.guards,
        )

    def _star(self, module: str, scope: Scope, place: UseContext) -> None:
        """Bind the names that can come from nowhere else. A package also gets the names of its submodules."""
        self.scan.stars.append(module)
        top = module.partition(".")[0]
        is_followed = scope.follows_objects and not table.is_module(top)
        if is_followed and not (top == self.root and self.package == scope.module):
            for name in sorted(starred.starred_names(self._tree)):
                binding = self._imported(ImportPath(module, (name,)), place)
                scope.bindings[name] = replace(binding, is_starred=True)

    def _needs(self, node: ast.Import | ast.ImportFrom) -> list[ImportPath]:
        if isinstance(node, ast.Import):
            return [ImportPath(alias.name) for alias in node.names]
        module = resolve_relative(node.module, node.level, self.package)
        return [ImportPath(module, () if a.name == "*" else (a.name,)) for a in node.names] if module else []

    def _assume_imported(self, node: ast.Import | ast.ImportFrom, scope: Scope) -> None:
        """Guard the names imported under `try`: wherever one is used, its import has worked."""
        for alias, need in zip(node.names, self._needs(node), strict=False):
            if binding := scope.bindings.get(name := alias.asname or alias.name.partition(".")[0]):
                scope.bindings[name] = replace(binding, guards=(*binding.guards, scope.has(need)))


def _is_alias(node: ast.Expr | ast.Assign | ast.AnnAssign) -> bool:
    """Whether it defines an alias of a union: it says `TypeAlias`, or all its names look like classes."""
    if not isinstance(node.value, ast.BinOp) or isinstance(node, ast.Expr):
        return False
    if isinstance(node, ast.AnnAssign):
        return ast.unparse(node.annotation).strip("'").endswith("TypeAlias")
    return bool(_ALIAS.fullmatch(ast.unparse(node)))
