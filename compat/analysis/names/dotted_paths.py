"""Follows a dotted path through a release: first its modules, then their attributes."""

import re
from dataclasses import replace

from compat.analysis.names import compiled, modules, side_effects
from compat.analysis.names.execution import Execution
from compat.analysis.names.resolver import Resolver
from compat.analysis.names.values import Attribute, External, Module, Namespace, Value
from compat.analysis.names.verdicts import ABSENT, Answer, ImportPath, Verdict, present, unknown
from compat.analysis.source.layout import added_folders, with_parents

_LARGEST_RAISING_MODULE = 4096  # a larger module is not read just to see whether it only raises


def answer(resolver: Resolver, need: ImportPath) -> Answer:
    """Tell whether the release has the module and the attributes of a need, and if not, which part fails."""
    try:
        value: Value = None
        for at in with_parents(need.module):
            if at not in resolver.modules_found:
                resolver.modules_found[at] = _module(resolver, at, value)
            if (verdict := resolver.modules_found[at]).state != "present":
                outside = verdict.state == "absent" and not resolver.is_in_package(at)
                return Answer(
                    verdict.state, at, verdict.reason, verdict.unlisted, is_module=True, is_outside=outside
                )
            value = verdict.value
        return _attributes(resolver, need, value)
    except RecursionError:
        return Answer("unknown", str(need), "its imports are nested too deeply")


def _attributes(resolver: Resolver, need: ImportPath, value: Value) -> Answer:
    """Look up the need's attributes in turn, for as long as each is taken from a module."""
    run = Execution(import_system=resolver, namespace=Namespace(module="", package=""))
    at, among_computed = need.module, False
    for name in need.attributes:
        if not isinstance(owner := run.resolve(value), Module):
            return Answer("present", among_computed=among_computed, is_cut_short=True)
        at, verdict = f"{at}.{name}", attribute(resolver, owner.name, name)
        if verdict.state != "present":
            is_computed = verdict.state == "unknown" and resolver.lookup(owner.name, name).state == "unknown"
            not_in_source = is_computed and _is_untraced(resolver, owner.name, name)
            return Answer(verdict.state, at, verdict.reason, verdict.unlisted, not_in_source=not_in_source)
        value, among_computed = verdict.value, bool(resolver.runtime(owner.name).computed)
    return Answer("present", among_computed=among_computed)


def attribute(resolver: Resolver, module: str, name: str) -> Verdict:
    """Tell whether a module has a name, allowing for its binaries and for what other modules write into it."""
    verdict = resolver.lookup(module, name)
    if verdict.in_binary:
        verdict = resolver.with_binaries(module, name)
    if verdict.state == "absent":
        return side_effects.may_set(resolver.release, resolver.lineage_of(module), module, name)
    return replace(verdict, unlisted=False) if verdict.unread else verdict


def _is_untraced(resolver: Resolver, module: str, name: str) -> bool:
    namespace, source = resolver.runtime(module), resolver.release.layout.find(module).source
    may_be_starred = namespace.stars and not name.startswith("_")
    if not source or namespace.problem or may_be_starred or modules.replacement(namespace) is not None:
        return False
    trace = rf"""(?:def |class |self\.|["'.]){re.escape(name)}(?:["'(:]| =)|\s{re.escape(name)} *[:=]"""
    is_lazy = "__getattr__" in namespace.names
    return not is_lazy and not re.search(trace.encode(), resolver.release.content(source))


def _module(resolver: Resolver, module: str, parent: Value) -> Verdict:
    release = resolver.release
    files, above = release.layout.find(module), module.rpartition(".")[0]
    if files.exists:
        is_small = files.source and release.members[files.source].size < _LARGEST_RAISING_MODULE
        return ABSENT if is_small and resolver.runtime(module).raises else present(Module(module))
    if not above:
        texts = [release.content(member).decode(errors="replace") for member in release.layout.path_files]
        may_add = any(module in text or added_folders(text) for text in texts)
        return unknown("a .pth file in the wheel may add it") if may_add else ABSENT
    for namespace in resolver.lineage_of(above):
        if module in namespace.registered:
            return present(namespace.registered[module])
    if parent != Module(above):
        return unknown(f"{above} is an alias of another object")
    return _without_file(resolver, module)


def _without_file(resolver: Resolver, module: str) -> Verdict:
    layout, (above, _, name) = resolver.release.layout, module.rpartition(".")
    outer, importers = layout.find(above), resolver.lineage_of(above)
    if not outer.source and not outer.is_namespace:
        if layout.find(module).stub or resolver.declared(above, name).state == "present":
            return present(Module(module))
        return unknown(f"{above} is compiled", unlisted=bool(outer.stub))
    if (layout.find(module).stub and layout.compiled) or _is_native(resolver, importers[-1], name):
        return unknown(f"native code may register {module}")
    for namespace in importers:
        if any(map(module.startswith, namespace.hooked_prefixes)):
            return unknown(hooked_by(namespace.module))
        instance = modules.replacement(namespace)
        if isinstance(instance, Module | External | Attribute) or (
            instance and namespace.package != namespace.module
        ):
            return unknown(f"{namespace.module} replaces itself with another object")
    return side_effects.may_register(resolver.release, importers, module)


def hooked_by(package: str) -> str:
    """Give the reason why a module without a file is unknown below a package that changes its path or adds a hook."""
    return f"{package} changes how modules are found"


def _is_native(resolver: Resolver, package: Namespace, name: str) -> bool:
    """Whether the package takes the name from a compiled module, or all names from one that may have it."""
    find, value = resolver.release.layout.find, package.names.get(name)
    named = (
        isinstance(value, Attribute) and isinstance(value.owner, Module) and find(value.owner.name).compiled
    )
    sources = (find(star.module) for star in package.stars)
    is_starred = any(files.compiled and not (files.source or files.stub) for files in sources)
    return bool(named) or (is_starred and compiled.may_spell(resolver.release, name))
