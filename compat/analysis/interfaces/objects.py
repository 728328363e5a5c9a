"""Follows paths and expressions to the functions, classes and instances of one wheel."""

import abc
import ast
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from compat.analysis.interfaces import absence, documented, patches, syntax
from compat.analysis.interfaces.model import (
    DATA,
    Base,
    Class,
    Data,
    Function,
    Instance,
    Missing,
    Object,
    Outside,
    Super,
    linearised,
)
from compat.analysis.names import dotted_paths
from compat.analysis.names.execution import Execution
from compat.analysis.names.resolver import Resolver
from compat.analysis.names.values import Attribute, Defined, Either, External, Module, Namespace, Value
from compat.analysis.names.verdicts import ImportPath
from compat.analysis.source.annotations import alternatives
from compat.analysis.source.layout import with_parents
from compat.analysis.source.parsing import FunctionNode, dotted_name
from compat.analysis.stdlib import table
from compat.analysis.usage.records import AWAITED, CALL, INSTANCE, SUPER

_MAX_DEPTH = 12
_EMPTY_BASES = re.compile(r"builtins\.object|abc\.ABC|typing(?:_extensions)?\.(?:Generic|Protocol)")
_PROPERTY = re.compile(r".*property|setter|getter|deleter", re.I)
_KEEPS_RESULT = {
    *("staticmethod", "classmethod", "property", "cached_property"),
    *("overload", "lru_cache", "cache", "abstractmethod", "final"),
}


class Objects:
    """Finds the objects of one release, on one target. It is not thread-safe."""

    def __init__(self, resolver: Resolver, *, follows_out: bool = False) -> None:
        """With `follows_out`, it also reads class variables and plain properties for other distributions' objects."""
        self.resolver = resolver
        self._follows_out = follows_out
        self._run = Execution(import_system=resolver, namespace=Namespace(module="", package=""))
        self._classes: dict[ast.stmt, Class | Data] = {}
        self._orders: dict[Class, list[Base]] = {}
        self._steps: dict[tuple[Object, str], Object] = {}
        self._starts: dict[str, Object] = {}
        self._shown: dict[str, dict[str, list[str]]] = {}
        self._patched: dict[str, dict[str, list[str]]] = {}
        self._depth = 0

    def start(self, dotted: str) -> Object:
        """Find what an import of this dotted name gives."""
        if dotted not in self._starts:
            names = with_parents(dotted)
            module = next(filter(self.resolver.has_file, reversed(names[:-1] or names)), None)
            found: Object = Module(module) if module else Outside(ImportPath(dotted))
            for name in dotted.split(".")[module.count(".") + 1 :] if module else ():
                found = self.step(found, name)
            if isinstance(found, Outside):  # the import statement has already read all of it
                found = Outside(ImportPath(str(found.path)))
            self._starts[dotted] = found
        return self._starts[dotted]

    def keywords_shown(self, module: str, name: str) -> set[str]:
        """Find the keywords that the module's top package passes to functions of this name, or documents."""
        top = module.partition(".")[0]
        if top not in self._shown:
            self._shown[top] = documented.keywords_shown(self.resolver, top)
        return set(self._shown[top].get(name, ()))

    def step(self, owner: Object, step: str) -> Object:
        """Take one step of a path. `Missing` stays as it is."""
        if isinstance(owner, Outside):
            return owner.then(step)
        if isinstance(owner, Data | Missing):
            return DATA if isinstance(owner, Data) else owner
        if (owner, step) not in self._steps:
            if self._depth > _MAX_DEPTH:
                return DATA
            self._steps[owner, step] = DATA  # in case it is defined by itself
            self._depth += 1
            try:
                self._steps[owner, step] = self._step(owner, step)
            finally:
                self._depth -= 1
        return self._steps[owner, step]

    def _step(self, owner: Module | Class | Instance | Super | Function, step: str) -> Object:
        if step in (CALL, AWAITED) and isinstance(owner, Function):
            is_async = isinstance(owner.nodes[0], ast.AsyncFunctionDef)
            return self._result(owner) if is_async == (step == AWAITED) else DATA
        if step == INSTANCE and isinstance(owner, Instance):
            return Instance(owner.cls)
        if step in (CALL, AWAITED, INSTANCE, SUPER):
            if isinstance(owner, Class) and step != AWAITED:
                is_exact = step == CALL and not self.defining(owner, "__new__")
                return Super(owner, owner) if step == SUPER else Instance(owner, is_exact)
            return DATA
        if isinstance(owner, Module):
            return self._attribute(owner.name, step)
        return DATA if isinstance(owner, Function) else self._member(owner, step)

    # Names and expressions.

    def _attribute(self, module: str, name: str) -> Object:
        verdict = dotted_paths.attribute(self.resolver, module, name)
        if verdict.state != "present":
            absent, files = verdict.state == "absent", self.resolver.release.layout.find(module)
            is_gone = absent or not (
                files.source and files.stub
            )  # such a stub often omits computed variables
            return Missing(
                is_absent=absent,
                is_proved=absent,
                is_gone=is_gone,
                in_stub=verdict.unlisted,
                reason=verdict.reason,
            )
        found = self._of_value(verdict.value)
        if found is DATA and not isinstance(verdict.value, Either):  # lazy, or compiled with a stub
            return self._of_value(self.resolver.for_type_checkers(module, name))
        return found

    def _of_value(self, value: Value) -> Object:
        match value := self._run.resolve(value):
            case Module():
                return value
            case External(dotted):
                return Outside(ImportPath(dotted))
            case Either(parts):  # of a name and its stand-in for when an import fails, the name
                real = [part for part in parts if part not in (None, External("builtins.object"))]
                return self._of_value(real[0]) if len(real) == 1 else DATA
            case Defined() if value.is_class:
                return self._class(value.definition, value.frame.namespace)
            case Defined():
                return _function(value)
        return DATA

    def _class(self, definition: ast.stmt, namespace: Namespace) -> Class | Data:
        if definition not in self._classes:
            found = syntax.class_syntax(definition)
            self._classes[definition] = Class(found, namespace) if found else DATA
        return self._classes[definition]

    def evaluate(self, node: ast.expr, namespace: Namespace, inside: Function | None = None) -> Object:
        """Find what an expression stands for, at the top of a module or inside one of its functions."""
        match node:
            case ast.Name(id=name):
                local = self._local(name, inside) if inside else None
                return local or self._global(name, namespace)
            case ast.Attribute():
                found = self.step(self.evaluate(node.value, namespace, inside), node.attr)
                return DATA if isinstance(found, Missing) else found
            case ast.Call(func=ast.Name(id="super"), args=arguments) if inside and inside.owner:
                is_own = not arguments or ast.unparse(arguments[0]) == inside.owner.name
                return Super(inside.receiver or inside.owner, inside.owner) if is_own else DATA
            case ast.Call():
                return self.step(self.evaluate(node.func, namespace, inside), CALL)
            case ast.BoolOp(op=ast.Or(), values=[*_, default]) if self._follows_out:
                return _presumed(self.evaluate(default, namespace, inside))
        return DATA

    def _global(self, name: str, namespace: Namespace) -> Object:
        if name in namespace.names:
            return self._of_value(namespace.names[name])
        if table.feature("builtins", name):
            return Outside(ImportPath(f"builtins.{name}"))
        typed = self._of_value(self.resolver.for_type_checkers(namespace.module, name))
        return self._of_value(Attribute(Module(namespace.module), name)) if typed is DATA else typed

    def _local(self, name: str, function: Function) -> Object | None:
        """Find a variable that the function binds just once. Return None if it is not one of its own."""
        node = function.nodes[0]
        declared = [one for one in ast.walk(node.args) if isinstance(one, ast.arg) and one.arg == name]
        binders = syntax.binders(node).get(name, [])
        if len(declared) + len(binders) != 1:
            return DATA if declared or binders else None
        if declared and function.receiver and name in ("self", "cls"):
            return Instance(function.receiver) if name == "self" else function.receiver
        if declared:
            return self.of_annotation(declared[0].annotation, function.namespace)
        match binders[0]:
            case ast.FunctionDef() as inner:
                return Function((inner,), function.namespace)
            case ast.alias() as alias if self._follows_out:
                plain = (one.names for one in syntax.own_nodes(node.body) if isinstance(one, ast.Import))
                return (
                    self.start(alias.name if alias.asname else name)
                    if any(alias in one for one in plain)
                    else DATA
                )
            case ast.Assign(targets=[ast.Name()], value=ast.Call(func=callee)):
                return self.step(self.evaluate(callee, function.namespace), CALL)
        return DATA

    def of_annotation(self, annotation: ast.expr | None, namespace: Namespace) -> Object:
        """Find the instance that an annotation describes, if it names one class."""
        if len(types := alternatives(annotation)) != 1:
            return DATA
        named = types[0].value if isinstance(types[0], ast.Subscript) else types[0]
        return self.step(self.evaluate(named, namespace), INSTANCE)

    def _result(self, function: Function) -> Object:
        """Find what a function returns: by its annotation, or else by the `return` statements that tell."""
        node = function.nodes[0]
        results = syntax.returned(node) if syntax.decorator_names(node) <= _KEEPS_RESULT else []
        if (
            function.receiver
            and set(map(dotted_name, results)) == {"self"}
            and "self" not in syntax.binders(node)
        ):
            return Instance(function.receiver, function.is_exact)
        if node.returns is None:
            each = [self.evaluate(result, function.namespace, function) for result in results]
            if isinstance(found := _only(each), Instance):
                return Instance(found.cls)
            return _presumed(found) if DATA in each else found
        if len({ast.dump(one.returns) if one.returns else "" for one in function.nodes}) > 1:
            return DATA
        if function.receiver and syntax.returns_its_class(node):
            return Instance(function.receiver)
        return self.of_annotation(node.returns, function.namespace)

    # Classes.

    def order(self, cls: Class) -> list[Base]:
        """Return the method resolution order, without `object` and other bases that have no members to speak of."""
        if cls not in self._orders:
            self._orders[cls] = [cls, DATA]  # in case it is named like its base
            bases: list[Base] = []
            for node in cls.syntax.node.bases:
                base = self.evaluate(node.value if isinstance(node, ast.Subscript) else node, cls.namespace)
                if not (isinstance(base, Outside) and _EMPTY_BASES.fullmatch(str(base.path))):
                    bases.append(base if isinstance(base, Class | Outside) and base is not cls else DATA)
            lines: list[list[Base]] = [
                self.order(base) if isinstance(base, Class) else [base] for base in bases
            ]
            self._orders[cls] = [cls, *linearised([*lines, bases])]
        return self._orders[cls]

    def defining(self, cls: Class, name: str) -> list[Class]:
        """List the classes of this wheel in the resolution order whose bodies bind the name."""
        return [one for one in self.order(cls) if isinstance(one, Class) and name in one.syntax.members]

    def _member(self, owner: Class | Instance | Super, name: str) -> Object:
        cls = owner if isinstance(owner, Class) else owner.cls
        order = self.order(cls)
        if isinstance(owner, Super):
            order = order[order.index(owner.start) + 1 :] if owner.start in order else [DATA]
        classes = [one for one in order if isinstance(one, Class)]
        if self._is_patched(classes, name):
            return DATA
        if isinstance(owner, Instance) and any(name in one.syntax.instance_names for one in classes):
            return self._instance_attribute(cls, classes, name)
        for at, base in enumerate(order):
            if isinstance(base, Class) and name in base.syntax.members:
                return self._class_attribute(owner, cls, base, name)
            if isinstance(base, Outside) and _is_third_party(base):
                rest = order[at + 1 :]
                if any(isinstance(one, Outside) and _is_third_party(one) for one in rest):
                    return Missing(
                        reason="one of its base classes may derive from another, and so come first"
                    )
                is_partial = any(not isinstance(one, Class) or name in one.syntax.members for one in rest)
                is_partial |= any(one.syntax.is_dynamic or one.namespace.is_stub for one in classes)
                steps = [] if isinstance(owner, Class) else [CALL if isinstance(owner, Super) else INSTANCE]
                return base.then(*steps, name, is_partial=is_partial)
            if isinstance(base, Outside) and (standard := absence.standard_members(str(base.path))):
                if name in standard:
                    return DATA
            elif not isinstance(base, Class):
                return Missing(reason=f"{cls.name} has a base class that was not read")
        if not classes or hasattr(type, name) or name.startswith("__"):
            return DATA
        if isinstance(owner, Class) and any(self._metaclass_has(one, name) for one in classes):
            return DATA
        metaclasses = (meta for one in classes for meta in self._metaclass(one) if isinstance(meta, Class))
        if any(re.search(rf"""["']{name}["']""", one.syntax.text) for one in metaclasses):
            return Missing(reason=f"the metaclass of {cls.name} may add it")
        found = absence.lacking(self.resolver.release, owner, classes, name, self.evaluate)
        return found if len(classes) == len(order) else replace(found, is_proved=False)

    def _metaclass(self, cls: Class) -> list[Object]:
        """List the metaclass that the class's own statement names, if any."""
        named = (one.value for one in cls.syntax.node.keywords if one.arg == "metaclass")
        return [self.evaluate(node, cls.namespace) for node in named]

    def _metaclass_has(self, cls: Class, name: str) -> bool:
        """Whether the class gets the member from its metaclass. Each class with a base may have `ABCMeta`."""
        found = self._metaclass(cls)
        classes = [one for one in found if isinstance(one, Class)]
        is_defined = any(self.defining(one, name) or self.defining(one, "__getattr__") for one in classes)
        return is_defined or (bool(found or cls.syntax.node.bases) and hasattr(abc.ABCMeta, name))

    def _is_patched(self, classes: Sequence[Class], name: str) -> bool:
        for one in classes:
            top = one.namespace.module.partition(".")[0]
            if top not in self._patched:
                self._patched[top] = patches.patched_members(self.resolver, top)
            if patches.is_among(one, name, self._patched[top].get(name, ())):
                return True
        return False

    def _class_attribute(self, owner: Class | Instance | Super, cls: Class, base: Class, name: str) -> Object:
        statements = base.syntax.members[name]
        if isinstance(last := statements[-1], ast.ClassDef):
            return self._class(last, base.namespace)
        if isinstance(last, ast.AnnAssign) and isinstance(owner, Instance):
            return self.of_annotation(last.annotation, base.namespace)
        if isinstance(last, ast.Assign) and len(statements) == 1 and self._follows_out:
            return self._class_variable(cls, self.evaluate(last.value, base.namespace))
        methods = [one for one in statements if isinstance(one, FunctionNode)]
        if len(methods) < len(statements):
            return DATA
        decorators = syntax.decorator_names(methods[0])
        is_bound = "staticmethod" not in decorators and ("classmethod" in decorators or owner is not cls)
        if any(map(_PROPERTY.fullmatch, decorators)):
            found = self.of_annotation(methods[0].returns, base.namespace) if is_bound else DATA
            if is_bound and not methods[0].returns and self._follows_out:
                found = _if_foreign(self._result(Function((methods[0],), base.namespace, base, cls)))
            return Data(is_property=True) if found is DATA else found
        nodes = tuple(methods) if base.namespace.is_stub else (methods[-1],)
        is_exact = isinstance(owner, Instance) and owner.is_exact
        return Function(nodes, base.namespace, base, cls, is_bound, is_exact)

    def _class_variable(self, cls: Class, value: Object) -> Object:
        """Find what reading it gives. A function would be bound, and a dependency's base may turn fields into data."""
        if not isinstance(value, Outside) or not _is_third_party(value):
            return DATA
        if not _is_outside_instance(value):
            return value if str(value.path).rpartition(".")[2][:1].isupper() else DATA
        is_plain = all(isinstance(one, Class) and absence.is_closed(one) for one in self.order(cls))
        return _presumed(value) if is_plain else DATA

    def _instance_attribute(self, cls: Class, classes: Sequence[Class], name: str) -> Object:
        """Find what methods assign to an attribute of `self`, if all of them agree."""
        found: list[Object] = []
        for base in classes:
            for statement in base.syntax.members.get(name, ()):
                if isinstance(statement, ast.AnnAssign):
                    return self.of_annotation(statement.annotation, base.namespace)
                if not isinstance(statement, ast.Assign):
                    return DATA
            for method, assignment in base.syntax.assignments(name):
                if isinstance(assignment, ast.AnnAssign):
                    return self.of_annotation(assignment.annotation, base.namespace)
                if not isinstance(assignment.value, ast.Constant):
                    inside = Function((method,), base.namespace, base, cls)
                    found.append(self.evaluate(assignment.value, base.namespace, inside))
        one = DATA if DATA in found else _only(found)
        if _is_outside_instance(one):
            return one
        return Instance(one.cls) if isinstance(one, Instance) else DATA


def _is_third_party(base: Outside) -> bool:
    return not table.is_module(base.path.module.partition(".")[0])


def _if_foreign(found: Object) -> Object:
    return found if isinstance(found, Outside) and _is_third_party(found) else DATA


def _presumed(found: Object) -> Object:
    """Take another distribution's instance as one that a value may be, among others that are not known."""
    return found.then(INSTANCE) if isinstance(found, Outside) and _is_outside_instance(found) else DATA


def _is_outside_instance(found: Object) -> bool:
    return isinstance(found, Outside) and found.path.attributes[-1:] in ((CALL,), (INSTANCE,))


def _function(defined: Defined) -> Function | Data:
    namespace, node = defined.frame.namespace, syntax.node_of(defined.definition)
    if not isinstance(node, FunctionNode):
        return DATA
    if "overload" not in syntax.decorator_names(node):
        return Function((node,), namespace)
    overloads = [syntax.node_of(one) for one in namespace.definitions if one.name == node.name]
    nodes = tuple(one for one in overloads if isinstance(one, FunctionNode))
    return Function(nodes, namespace) if node in nodes and namespace.is_stub else DATA


def _only(candidates: Iterable[Object]) -> Object:
    """Return the one object that is known among the candidates, if there is just one."""
    known = {replace(one, is_exact=False) if isinstance(one, Instance) else one for one in candidates} - {
        DATA
    }
    return known.pop() if len(known) == 1 else DATA
