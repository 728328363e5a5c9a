"""Looks up a name in a module of one release, on one target."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from compat.analysis.names import compiled, expressions, lazy, modules, stars, statements
from compat.analysis.names.containers import module_named
from compat.analysis.names.execution import Execution, StepLimitExceeded
from compat.analysis.names.release import Release
from compat.analysis.names.targets import AlikeTargets
from compat.analysis.names.values import (
    DELETED,
    UNKNOWN,
    Attribute,
    Collection,
    Deferred,
    Defined,
    External,
    Globals,
    Module,
    Namespace,
    Value,
)
from compat.analysis.names.verdicts import ABSENT, Verdict, any_of, present, unknown
from compat.analysis.source.layout import with_parents
from compat.analysis.source.parsing import Unparsable
from compat.model.targets import Target

_MAX_IMPORT_DEPTH = 12
_BINDS_ALL = re.compile(rb"""__all__(?:[ \t]*[:=]|["']\])""")


class Resolver:
    """Looks up names in the modules of one release, for one target.

    A name is present when some path through the module's code that the target can take binds it.
    It is absent only when every way to bind it has been ruled out.
    """

    def __init__(self, release: Release, target: Target) -> None:
        self.release = release
        self.targets = AlikeTargets(target)
        self._namespaces: dict[str, Namespace] = {}
        self._verdicts: dict[tuple[str, str, bool], Verdict] = {}
        self.modules_found: dict[str, Verdict] = {}
        self._provisional: dict[tuple[str, str, bool], Verdict] = {}
        """Verdicts reached within the current lookup, which a cycle may have cut short."""
        self._in_progress: set[tuple[str, str, bool]] = set()
        self._importing: list[Namespace] = []
        self._deferred: dict[Deferred, Value] = {}
        self._reads_binaries = False

    def close(self) -> None:
        """Free the namespaces now. They refer to themselves, so the collector would keep them for long."""
        for namespace in self._namespaces.values():
            namespace.names.clear()
            namespace.definitions = ()

    def with_binaries(self, module: str, name: str) -> Verdict:
        """Look the name up again, now searching compiled modules too. They are large, so they come last."""
        self._reads_binaries, verdicts, self._verdicts = True, self._verdicts, {}
        try:
            return self.lookup(module, name)
        finally:
            self._reads_binaries, self._verdicts = False, verdicts

    def lookup(self, module: str, name: str, *, on_demand: bool = True) -> Verdict:
        """Tell whether the module has the name. Without `on_demand`, only its dictionary counts."""
        if (module, name, on_demand) in self._in_progress:
            return self.lookup(module, name, on_demand=False) if on_demand else ABSENT
        key = (module, name, on_demand)
        if key in self._verdicts:
            return self._verdicts[key]
        if self._in_progress and key in self._provisional:
            return self._provisional[key]
        if not self._in_progress:
            self._provisional = {}
        settled = not self._in_progress and not self._importing
        self._in_progress.add(key)
        try:
            verdict = self._lookup(module, name, on_demand)
        finally:
            self._in_progress.remove(key)
        (self._verdicts if settled else self._provisional)[key] = verdict
        return verdict

    def _lookup(self, module: str, name: str, on_demand: bool) -> Verdict:
        files = self.release.layout.find(module)
        if not files.source:
            return self._without_source(module, name)
        namespace = self.runtime(module)
        found = self._bound(namespace, name)
        if found.state == "present":
            return self._beside_submodule(namespace, name, found)
        found = any_of([found, *self._added(namespace, name)])
        if found.state == "present" or not namespace.finished:
            return any_of([found, unknown(f"{module} imports itself")])
        dynamic = self._on_demand(namespace, name) if on_demand else None
        if dynamic and dynamic.state == "present":
            return dynamic
        if dynamic is None and found is ABSENT:
            return (
                unknown(f"{module} lists it in __all__ or a stub, but does not bind it")
                if self._lists(namespace, name)
                else ABSENT
            )
        found = ABSENT if dynamic is lazy.REFUSED else any_of([found, dynamic or ABSENT])
        if found is ABSENT:
            return (
                unknown(f"{module} declares it only for type checkers")
                if name in self._type_checking(namespace).names
                else ABSENT
            )
        declared = any_of([self._bound(self._type_checking(namespace), name), self.declared(module, name)])
        if declared.state == "present":
            return declared
        unlisted = found.unlisted or declared.unlisted or bool(files.stub)
        return replace(found, unlisted=unlisted, unread=found.unread or declared.unread)

    def _lists(self, namespace: Namespace, name: str) -> bool:
        """Whether `__all__` or the stub has the name, which suggests that other code binds it."""
        stub = self._namespace(namespace.module, self.release.layout.find(namespace.module).stub)
        exports = namespace.names.get("__all__")
        if isinstance(exports, Deferred):
            exports = self._evaluated(exports)
        is_defined = isinstance(stub.names.get(name), Defined) and not name.startswith("_")
        names_submodule = (
            namespace.package == namespace.module and name.islower() and not self.release.layout.compiled
        )
        return is_defined or (
            isinstance(exports, Collection) and name in exports.entries and not names_submodule
        )

    def _beside_submodule(self, namespace: Namespace, name: str, found: Verdict) -> Verdict:
        """Drop the value if a submodule has the same name, since the one imported last wins."""
        own = Module(f"{namespace.module}.{name}")
        is_ambiguous = isinstance(found.value, Module) and found.value != own and self.has_file(own.name)
        return present() if is_ambiguous else found

    def _without_source(self, module: str, name: str) -> Verdict:
        files = self.release.layout.find(module)
        if self.has_file(f"{module}.{name}"):
            return present(Module(f"{module}.{name}"))
        if files.is_namespace and not files.stub:
            return ABSENT if self.is_in_package(module) else unknown(f"{module} is a namespace package")
        found = self.declared(module, name)
        if found.state == "present" or found.unread:
            return found
        if not files.compiled:
            return unknown(
                f"{module} has no source or binary, so other code must create it", unlisted=bool(files.stub)
            )
        if self._reads_binaries and not name.startswith("__"):
            stub = self._namespace(module, files.stub).names.items()
            functions = [key for key, value in stub if isinstance(value, Defined) and not value.is_class]
            if compiled.lacks(self.release, files.compiled, name, functions):
                return ABSENT
        return Verdict(
            state="unknown", reason=f"{module} is compiled", unlisted=bool(files.stub), in_binary=True
        )

    def _bound(self, namespace: Namespace, name: str) -> Verdict:
        """Look for a statement or a star import of the module that binds the name."""
        value = namespace.names.get(name, DELETED)
        later = namespace.stars[namespace.stars_before.get(name, 0) if name in namespace.names else 0 :]
        if value is not DELETED and not (later and isinstance(value, Module | Attribute)):
            return present(value)
        if value is not DELETED and len(self._in_progress) > 1:
            return present(value)
        found = any_of(stars.exported(self, star, name) for star in reversed(later))
        if found.state == "present" and isinstance(value, Module) and found.value != value:
            return present()  # a computed `__all__` may seem to hold more than it does
        return found if found.state == "present" or value is DELETED else present(value)

    def _added(self, namespace: Namespace, name: str) -> Iterator[Verdict]:
        """Look for the name as a submodule, as a patch by a parent package, and among computed names."""
        module = namespace.module
        if self.has_file(f"{module}.{name}"):
            yield present(Module(f"{module}.{name}"))
            return
        importers = self.lineage_of(module)
        takes_submodules = namespace.package == module and modules.replacement(namespace) is None
        for importer in importers:
            if f"{module}.{name}" in importer.registered:
                yield present(importer.registered[f"{module}.{name}"])
            near = (
                prefix
                for prefix in importer.hooked_prefixes
                if importer is namespace or len(prefix) > len(module)
            )
            if takes_submodules and any(map(f"{module}.{name}".startswith, near)):
                yield unknown(f"{importer.module} changes how modules are found")
        for part in [namespace, *(n.patches[module] for n in importers if module in n.patches)]:
            if part is not namespace:
                yield self._bound(part, name)
            if any(map(name.startswith, part.computed)):
                yield unknown(part.problem or f"names are added to {module} under computed keys")

    def _on_demand(self, namespace: Namespace, name: str) -> Verdict | None:
        if (instance := modules.replacement(namespace)) is not None:
            return lazy.from_replacement(self, namespace, instance, name)
        if (getter := namespace.names.get("__getattr__", DELETED)) is not DELETED:
            return lazy.from_getattr(self, namespace, getter, name)
        return None

    def declared(self, module: str, name: str) -> Verdict:
        """Tell whether the module's stub declares the name."""
        stub = self.release.layout.find(module).stub
        if not stub:
            return ABSENT
        if problem := self._namespace(module, stub).problem:
            return Verdict(state="unknown", reason=problem, unread=True)
        found = self._bound(self._namespace(module, stub), name)
        if found.state != "present" and self.release.layout.find(f"{module}.{name}").stub:
            return present(Module(f"{module}.{name}"))
        return found

    def for_type_checkers(self, module: str, name: str) -> Value:
        """Return what the module binds to the name under `if TYPE_CHECKING`, or else what its stub does."""
        typed = self._type_checking(self.runtime(module)).names
        return typed[name] if name in typed else self.declared(module, name).value

    def lineage_of(self, module: str) -> list[Namespace]:
        """Return the namespaces of the module's parent packages, and then its own."""
        return [self.runtime(name) for name in with_parents(module)]

    def runtime(self, module: str) -> Namespace:
        """Return the namespace that importing the module gives."""
        return self._namespace(module, self.release.layout.find(module).source)

    def _type_checking(self, namespace: Namespace) -> Namespace:
        key = f"{namespace.module}:typed"
        if key not in self._namespaces:
            type_checking = Namespace(module=namespace.module, package=namespace.package, is_stub=True)
            self._namespaces[key] = type_checking
            modules.fill(type_checking, namespace.type_checking, self)
        return self._namespaces[key]

    def _namespace(self, module: str, member: str | None) -> Namespace:
        if member is None:
            return Namespace(module=module, package=module, finished=True)
        namespace = self._namespaces.get(member) or self._shared(member) or self._import(module, member)
        if self._importing and not namespace.for_any_target:
            self._importing[-1].for_any_target = False
        return namespace

    def _shared(self, member: str) -> Namespace | None:
        """Take the namespace from the resolver of another target, if this one would come to the same."""
        for targets, namespace in self.release.namespaces.get(member, ()):
            if namespace.for_any_target or self.targets.narrow_to(targets):
                return self._namespaces.setdefault(member, namespace)
        return None

    def _import(self, module: str, member: str) -> Namespace:
        is_package = member.rpartition("/")[2].startswith("__init__.")
        package = module if is_package else module.rpartition(".")[0]
        namespace = Namespace(module=module, package=package, is_stub=member.endswith(".pyi"))
        if len(self._importing) > _MAX_IMPORT_DEPTH:
            return namespace
        self._namespaces[member] = namespace
        outer, self._in_progress = (self._in_progress, self._provisional), set()
        self._importing.append(namespace)
        try:
            body, namespace.function_globals = self.release.outline(member)
            namespace.binds_all_once = len(_BINDS_ALL.findall(self.release.content(member))) == 1
            modules.fill(namespace, body, self)
        except Unparsable as problem:
            namespace.problem = f"{member} does not parse: {problem}"
            namespace.bind(UNKNOWN)
            namespace.hooked_prefixes.add(module + ".")
            namespace.finished = True
        finally:
            self._importing.pop()
            self._in_progress, self._provisional = outer
        self.release.namespaces.setdefault(member, []).append((self.targets.members, namespace))
        return namespace

    # The `ImportSystem` protocol.

    def owns(self, module: str) -> bool:
        """Whether the module is one of this release's, or would be if it existed."""
        return self.has_file(module) or self.is_in_package(module)

    def is_in_package(self, module: str) -> bool:
        """Whether the module or one of its parents has a source or compiled file in this release."""
        return any(
            files.source or files.compiled for files in map(self.release.layout.find, with_parents(module))
        )

    def has_file(self, module: str) -> bool:
        return self.release.layout.find(module).exists

    def resolve(self, value: Value, run: Execution) -> Value:
        """Return the value, with a deferred attribute looked up."""
        return self._resolve(value, run, set())

    def _resolve(self, value: Value, run: Execution, seen: set[Attribute]) -> Value:
        while isinstance(value, Attribute):
            if value in seen:  # as after `from . import a` in a module that the package takes names from
                submodule = f"{value.owner.name}.{value.name}" if isinstance(value.owner, Module) else ""
                return Module(submodule) if submodule and self.has_file(submodule) else UNKNOWN
            seen.add(value)
            owner = self._resolve(value.owner, run, set(seen))
            if isinstance(owner, External):
                return External(f"{owner.dotted}.{value.name}")
            if not isinstance(owner, Module):
                return UNKNOWN
            if value.name in ("__dict__", "__name__"):
                return Globals(owner.name) if value.name == "__dict__" else owner.name
            value = self.attribute(owner.name, value.name, run)[1]
        if isinstance(value, Deferred):
            return self._evaluated(value)
        return module_named(value.name, run) if isinstance(value, Module) else value

    def _evaluated(self, deferred: Deferred) -> Value:
        if self._importing:
            self._importing[-1].for_any_target = False
        if deferred not in self._deferred:
            self._deferred[deferred] = UNKNOWN  # in case it is defined by itself
            module = deferred.frame.namespace.module
            own = Execution(
                import_system=self, namespace=Namespace(module=module, package=""), follows_all_calls=True
            )
            with contextlib.suppress(StepLimitExceeded):
                self._deferred[deferred] = own.resolve(
                    expressions.evaluate(deferred.node, deferred.frame, own)
                )
        return self._deferred[deferred]

    def attribute(self, module: str, name: str, run: Execution) -> tuple[bool | None, Value]:
        """Return whether the module has the name (None if unknown), and its value."""
        verdict = self.lookup(module, name)
        growing = module != run.namespace.module and not self.runtime(module).finished
        value = UNKNOWN if growing and isinstance(verdict.value, Collection | Deferred) else verdict.value
        return {"present": True, "absent": False, "unknown": None}[verdict.state], value

    def invoke(
        self, function: Defined, arguments: Sequence[Value], keywords: Mapping[str, Value], run: Execution
    ) -> Value:
        return statements.invoke(function, arguments, keywords, run)
